package contract

import (
	"errors"
	"sync/atomic"

	"github.com/holonomy-go/holonomy/ports"
)

// needsReplacer ends the case unless the store can replace. A plugin's has the method either way.
func (p place) needsReplacer() {
	replacer, ok := p.store.(ports.Replacer)
	p.needs(ok)
	upload, err := replacer.CreateReplacement(p.ctx, p.dir.Join("absent"), "none")
	p.needs(!errors.Is(err, errors.ErrUnsupported))
	if err == nil {
		p.succeeds("Abort", upload.Abort())
	}
}

// putOld makes the object f, and returns its version.
func (p place) putOld() string {
	p.put("f", []byte("old"))
	return p.holds("f", []byte("old")).Version
}

// replace replaces f, and calls meanwhile just before the commit.
func (p place) replace(version string, content []byte, meanwhile func()) error {
	upload, err := p.store.(ports.Replacer).CreateReplacement(p.ctx, p.dir.Join("f"), version)
	if err != nil {
		return err
	}
	defer func() { p.succeeds("Abort", upload.Abort()) }()
	if _, err := upload.Write(content); err != nil {
		return err
	}
	meanwhile()
	return upload.Commit()
}

func (p place) replaces() {
	p.needsReplacer()
	for _, size := range []int{10, large} {
		content := randomBytes(size)
		p.succeeds("replacing", p.replace(p.putOld(), content, func() { p.holds("f", []byte("old")) }))
		version := p.holds("f", content).Version
		p.succeeds("replacing a replacement", p.replace(version, nil, func() {}))
		p.holds("f", nil)
	}
}

func (p place) keepsChanges() {
	p.needsReplacer()
	for _, size := range []int{10, large} {
		version := p.putOld()
		err := p.replace(version, make([]byte, size), func() { p.put("f", []byte("new")) })
		p.fails("replacing an object that changes meanwhile", err, ports.ErrChanged)
		p.fails("replacing an old version", p.replace(version, nil, func() {}), ports.ErrChanged)
		p.fails("replacing an empty version", p.replace("", nil, func() {}), ports.ErrChanged)
		p.holds("f", []byte("new"))
	}
}

func (p place) keepsRemovals() {
	p.needsReplacer()
	for _, size := range []int{10, large} {
		version := p.putOld()
		remove := func() { p.succeeds("Delete", p.store.Delete(p.ctx, p.dir.Join("f"))) }
		p.fails("replacing an object that is deleted meanwhile", p.replace(version, make([]byte, size), remove),
			ports.ErrChanged)
		p.fails("replacing an absent object", p.replace(version, nil, func() {}), ports.ErrChanged)
		p.has("after a refused replacement")
	}
	move := func() { p.succeeds("Move", p.store.Move(p.ctx, p.dir.Join("f"), p.dir.Join("g"))) }
	p.fails("replacing an object that is moved meanwhile", p.replace(p.putOld(), nil, move), ports.ErrChanged)
	p.has("after a move and a refused replacement", "g")
	p.that(p.unfinished() == nil, "a refused and aborted replacement is still listed as unfinished")
}

func (p place) picksOneReplacement() {
	p.needsReplacer()
	version := p.putOld()
	uploads := make([]ports.Upload, 8)
	for i := range uploads {
		upload, err := p.store.(ports.Replacer).CreateReplacement(p.ctx, p.dir.Join("f"), version)
		p.succeeds("CreateReplacement", err)
		defer func() { _ = upload.Abort() }()
		_, err = upload.Write([]byte{byte(i)})
		p.succeeds("Write", err)
		uploads[i] = upload
	}
	var wins, winner atomic.Int32
	p.together(len(uploads), func(c *checker, i int) {
		if err := uploads[i].Commit(); err != nil {
			c.fails("a replacement that loses", err, ports.ErrChanged)
			return
		}
		wins.Add(1)
		winner.Store(int32(i))
	})
	p.that(wins.Load() == 1, "%d replacements of one version succeeded", wins.Load())
	p.holds("f", []byte{byte(winner.Load())})
}

func (p place) tellsVersions() {
	keeper, ok := p.store.(ports.VersionKeeper)
	p.needs(ok)
	ofDir, err := keeper.KeepsOldVersions(p.ctx, p.dir)
	p.needs(!errors.Is(err, errors.ErrUnsupported))
	p.succeeds("KeepsOldVersions of a missing directory", err)
	p.putOld()
	ofObject, err := keeper.KeepsOldVersions(p.ctx, p.dir.Join("f"))
	p.succeeds("KeepsOldVersions of an object", err)
	p.that(ofDir == ofObject, "KeepsOldVersions is %t of a directory, and %t of an object in it", ofDir, ofObject)
}
