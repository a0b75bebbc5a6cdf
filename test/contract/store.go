package contract

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/holonomy-go/holonomy/ports"
)

// A StorageFixture is an object store, and what is needed to try it.
type StorageFixture struct {
	Store ports.ObjectStore
	// Dir is where the cases may write. Each uses a new directory below it, and
	// deletes its objects.
	Dir ports.Location
	// Unreachable is the same adapter, set to a service that is down. It may be
	// nil only with NoService, which says that there is none to lose.
	Unreachable ports.ObjectStore
	NoService   bool
}

// large is past the size at which a store is likely to send an object in parts.
const large = 40<<20 + 123

// Storage returns the cases of the ObjectStore port, and of its optional capabilities.
func Storage(f StorageFixture) []Case {
	in := func(check func(place)) func(*checker) {
		return func(c *checker) {
			p := place{c, f.Store, f.Dir.Join("holonomy-check-" + strings.ToLower(rand.Text()[:8]))}
			defer p.clean()
			check(p)
		}
	}
	return append([]Case{
		{"objects come back", in(place.roundTrips)},
		{"nothing shows before the commit", in(place.hidesUploads)},
		{"an abort leaves nothing", in(place.aborts)},
		{"a cancelled upload cannot commit", in(place.cancels)},
		{"only if absent", in(place.ifAbsent)},
		{"a read is pinned to its version", in(place.pins)},
		{"absence is reported", in(place.absence)},
		{"names are kept and listed", in(place.lists)},
		{"objects move", in(place.moves)},
		{"unfinished uploads can be discarded", in(place.discards)},
		{"calls can overlap", in(place.overlaps)},
		{"an unchanged object is replaced", in(place.replaces)},
		{"a changed object is not replaced", in(place.keepsChanges)},
		{"a removed object is not replaced", in(place.keepsRemovals)},
		{"one of several replacements wins", in(place.picksOneReplacement)},
		{"it tells whether old versions are kept", in(place.tellsVersions)},
	}, outage(f.Unreachable, f.NoService, func(c *checker) {
		_, _, err := f.Unreachable.ReadTail(c.ctx, f.Dir.Join("absent"), 1)
		c.fails("ReadTail during an outage", err, ports.ErrUnavailable)
		err = nil
		for _, err = range f.Unreachable.List(c.ctx, f.Dir) {
		}
		c.fails("List during an outage", err, ports.ErrUnavailable)
	})...)
}

// A place is one case's directory.
type place struct {
	*checker
	store ports.ObjectStore
	dir   ports.Location
}

func (p place) clean() {
	for o, err := range p.store.List(p.ctx, p.dir) {
		if err == nil {
			_ = p.store.Delete(p.ctx, o.Location) // the case's own verdict matters more
		}
	}
}

// start returns an upload that has been given content, in writes that reuse a buffer.
func (p place) start(ctx context.Context, name string, content []byte) ports.Upload {
	upload, err := p.store.Create(ctx, p.dir.Join(name), ports.CreateOptions{})
	p.succeeds("Create", err)
	var buffer []byte
	for part := range slices.Chunk(content, 3<<20+1) {
		buffer = append(buffer[:0], part...)
		n, err := upload.Write(buffer)
		p.that(err == nil && n == len(part), "Write took %d of %d bytes: %v", n, len(part), err)
		clear(buffer)
	}
	return upload
}

func (p place) put(name string, content []byte) {
	upload := p.start(p.ctx, name, content)
	p.succeeds("Commit", upload.Commit())
	p.succeeds("Abort after Commit", upload.Abort())
}

func (p place) holds(name string, want []byte) ports.Object {
	const tail = 100
	o, end, err := p.store.ReadTail(p.ctx, p.dir.Join(name), tail)
	p.succeeds("ReadTail of "+name, err)
	p.that(o.Size == int64(len(want)) && bytes.Equal(end, want[max(0, len(want)-tail):]), "%s has %d bytes and should have %d, or its tail differs", name, o.Size, len(want))
	p.that(o.Version != "", "%s has no version", name)
	if len(want) > 2 {
		middle := make([]byte, len(want)-2)
		p.succeeds("ReadRange", p.store.ReadRange(p.ctx, p.dir.Join(name), o.Version, 1, middle))
		p.that(bytes.Equal(middle, want[1:len(want)-1]), "ReadRange gave other bytes than %s was given", name)
	}
	return o
}

// has checks the whole directory.
func (p place) has(when string, want ...string) {
	var got []string
	for o, err := range p.store.List(p.ctx, p.dir) {
		p.succeeds("List", err)
		got = append(got, strings.TrimPrefix(o.Location.String(), p.dir.Join("").String()))
	}
	for i, name := range want {
		want[i] = strings.TrimPrefix(p.dir.Join(name).String(), p.dir.Join("").String())
	}
	slices.Sort(got)
	p.that(slices.Equal(got, slices.Sorted(slices.Values(want))), "%s, List gives %q and should give %q", when, got, want)
}

func (p place) lacks(when, name string) {
	_, _, err := p.store.ReadTail(p.ctx, p.dir.Join(name), 1)
	p.fails("ReadTail "+when, err, ports.ErrNotFound)
}

func (p place) unfinished() (uploads []ports.Unfinished) {
	for u, err := range p.store.ListUnfinished(p.ctx, p.dir) {
		p.succeeds("ListUnfinished", err)
		uploads = append(uploads, u)
	}
	return uploads
}

func (p place) roundTrips() {
	for _, size := range []int{0, 1, 1000, large} {
		content := randomBytes(size)
		p.put("f", content)
		p.holds("f", content)
	}
}

func (p place) hidesUploads() {
	p.put("old", []byte("old"))
	for _, size := range []int{10, large} {
		replacing, creating := p.start(p.ctx, "old", randomBytes(size)), p.start(p.ctx, "new", randomBytes(size))
		defer func() { _, _ = replacing.Abort(), creating.Abort() }()
		p.holds("old", []byte("old"))
		p.lacks("before the commit", "new")
		p.has("before the commit", "old")
	}
}

func (p place) aborts() {
	p.put("old", []byte("old"))
	for name, size := range map[string]int{"old": 10, "new": large} {
		upload := p.start(p.ctx, name, randomBytes(size))
		p.succeeds("Abort", upload.Abort())
		p.succeeds("a second Abort", upload.Abort())
		p.fails("Commit after Abort", upload.Commit())
	}
	p.holds("old", []byte("old"))
	p.has("after an abort", "old")
	p.that(p.unfinished() == nil, "an aborted upload is still listed as unfinished")
}

func (p place) cancels() {
	p.put("old", nil)
	for _, size := range []int{10, large} {
		ctx, cancel := context.WithCancel(p.ctx)
		upload := p.start(ctx, "f", randomBytes(size))
		cancel()
		p.fails("Commit with a cancelled context", upload.Commit())
		p.succeeds("Abort with a cancelled context", upload.Abort())
	}
	p.has("after a cancelled upload", "old")
	p.that(p.unfinished() == nil, "a cancelled and aborted upload is still listed as unfinished")
}

func (p place) ifAbsent() {
	create := func(name string, size int, meanwhile func()) error {
		upload, err := p.store.Create(p.ctx, p.dir.Join(name), ports.CreateOptions{IfAbsent: true})
		if err != nil {
			return err
		}
		if _, err = upload.Write(make([]byte, size)); err == nil {
			meanwhile()
			err = upload.Commit()
		}
		p.succeeds("Abort", upload.Abort())
		return err
	}
	p.succeeds("creating an absent object", create("f", 5, func() {}))
	p.fails("creating an object that exists", create("f", 6, func() {}), ports.ErrExists)
	p.holds("f", make([]byte, 5))
	for _, size := range []int{10, large} {
		name := fmt.Sprint(size)
		p.fails("creating an object that appears meanwhile", create(name, size, func() { p.put(name, []byte("first")) }), ports.ErrExists)
		p.holds(name, []byte("first"))
	}
}

func (p place) pins() {
	p.put("f", []byte("first"))
	first := p.holds("f", []byte("first"))
	p.fails("ReadRange past the end", p.store.ReadRange(p.ctx, p.dir.Join("f"), first.Version, 3, make([]byte, 3)))
	p.put("f", []byte("other"))
	p.fails("ReadRange of a replaced version", p.store.ReadRange(p.ctx, p.dir.Join("f"), first.Version, 0, make([]byte, 5)), ports.ErrChanged)
	second := p.holds("f", []byte("other"))
	p.succeeds("Delete", p.store.Delete(p.ctx, p.dir.Join("f")))
	p.fails("ReadRange of a deleted version", p.store.ReadRange(p.ctx, p.dir.Join("f"), second.Version, 0, make([]byte, 5)), ports.ErrChanged)
}

func (p place) absence() {
	p.has("in a missing directory")
	p.lacks("of an absent object", "f")
	p.succeeds("Delete of an absent object", p.store.Delete(p.ctx, p.dir.Join("f")))
	p.put("d/f", []byte("x"))
	p.lacks("of a directory", "d")
}

func (p place) lists() {
	names := []string{"a b+c", "k=%2F/deep/er", "größe 京", "q?x#y&z", "_hidden"}
	for _, name := range names {
		p.put(name, []byte(name))
		p.holds(name, []byte(name))
	}
	neighbour := p
	neighbour.dir.Path += "-next"
	defer neighbour.clean()
	neighbour.put("f", nil)
	p.has("after writing", names...)
	for range p.store.List(p.ctx, p.dir) {
		break // a list that goes on would panic
	}
}

func (p place) moves() {
	p.put("a b", []byte("moved"))
	p.put("d/c+%", []byte("replaced"))
	p.succeeds("Move", p.store.Move(p.ctx, p.dir.Join("a b"), p.dir.Join("d/c+%")))
	p.holds("d/c+%", []byte("moved"))
	p.has("after a move", "d/c+%")
	p.fails("Move of an absent object", p.store.Move(p.ctx, p.dir.Join("a b"), p.dir.Join("e")), ports.ErrNotFound)
}

func (p place) discards() {
	p.put("f", []byte("old"))
	upload := p.start(p.ctx, "f", randomBytes(large))
	defer func() { _ = upload.Abort() }()
	left := p.unfinished() // a store that holds an upload in memory has none
	// On SeaweedFS, parts that are all still arriving bring an aborted upload back.
	for wait := 0; len(left) > 0 && left[0].Size == 0 && wait < 200; wait++ {
		time.Sleep(50 * time.Millisecond)
		left = p.unfinished()
	}
	for _, u := range left {
		p.succeeds("Discard", p.store.Discard(p.ctx, u))
		p.succeeds("a second Discard", p.store.Discard(p.ctx, u))
	}
	if left != nil {
		p.that(upload.Commit() != nil, "a discarded upload was committed")
	}
	p.holds("f", []byte("old"))
}

func (p place) overlaps() {
	p.together(12, func(c *checker, i int) {
		p, name, content := place{c, p.store, p.dir}, fmt.Sprint(i), randomBytes(100_000)
		p.put(name, content)
		p.holds(name, content)
	})
}
