package lifecycle

import (
	"context"
	"iter"
	"math/rand/v2"
	"path"
	"sync"
	"sync/atomic"
	"time"

	"github.com/holonomy-go/holonomy/adapters/storage/file"
	"github.com/holonomy-go/holonomy/ports"
)

var errInjected = ports.Errorf(ports.ErrUnavailable, "an injected fault")

// The kinds of fault.
const (
	kill       = "kill"        // this call and all later ones fail, and the context is dropped
	failure    = "failure"     // the call is not made
	lostAnswer = "lost answer" // the call is made, and seems to fail
	stall      = "stall"       // the call waits until every rival has ended or stalled
)

var faultKinds = []string{kill, failure, lostAnswer, stall}

// A fault meets one process, at one call to its store.
type fault struct {
	kind string
	// countdown is of the calls until then. With onlyChanges it leaves out those that change nothing.
	countdown   atomic.Int64
	onlyChanges bool
	isMet       atomic.Bool

	dropContext  func()
	awaitRivals  func()
	stalledCalls sync.RWMutex
}

// randomFault returns one that never comes for some processes.
func randomFault(random *rand.Rand) *fault {
	f := &fault{kind: pick(random, faultKinds)}
	f.onlyChanges = f.kind == lostAnswer || random.IntN(3) > 0
	calls := 80
	if f.onlyChanges {
		calls = 20
	}
	if random.IntN(4) > 0 {
		f.countdown.Store(int64(1 + random.IntN(calls)))
	}
	return f
}

// hasHarmed reports whether a call has failed.
func (f *fault) hasHarmed() bool { return f.isMet.Load() && f.kind != stall }

func (f *fault) around(isChange bool, call func() error) error {
	if f.kind == kill && f.isMet.Load() {
		return errInjected
	}
	if (f.onlyChanges && !isChange) || f.countdown.Add(-1) != 0 {
		f.stalledCalls.RLock()
		defer f.stalledCalls.RUnlock()
		return call()
	}
	f.isMet.Store(true)
	switch f.kind {
	case kill:
		f.dropContext()
	case lostAnswer:
		_ = call()
	case stall:
		f.stalledCalls.Lock()
		f.awaitRivals()
		f.stalledCalls.Unlock()
		return call()
	}
	return errInjected
}

// A faultyStore is the local disk, but leaves it to around whether a call is made and what its answer is.
type faultyStore struct {
	disk   *file.Store
	around func(isChange bool, call func() error) error
	trace  *trace
}

// A trace is what a store has seen its process do.
type trace struct {
	discarded atomic.Bool
	// lastListing is when it last began to list the whole table.
	lastListing atomic.Pointer[time.Time]
}

func (s faultyStore) Create(ctx context.Context, at ports.Location, opts ports.CreateOptions) (ports.Upload, error) {
	return s.upload(func() (ports.Upload, error) { return s.disk.Create(ctx, at, opts) })
}

func (s faultyStore) CreateReplacement(ctx context.Context, at ports.Location, version string) (ports.Upload, error) {
	return s.upload(func() (ports.Upload, error) { return s.disk.CreateReplacement(ctx, at, version) })
}

func (s faultyStore) upload(create func() (ports.Upload, error)) (ports.Upload, error) {
	u := faultyUpload{store: s}
	err := s.around(true, func() (err error) {
		u.upload, err = create()
		return err
	})
	if err != nil {
		return nil, err
	}
	return u, nil
}

func (s faultyStore) ReadTail(
	ctx context.Context, at ports.Location, n int64,
) (o ports.Object, tail []byte, err error) {
	err = s.around(false, func() (err error) {
		o, tail, err = s.disk.ReadTail(ctx, at, n)
		return err
	})
	return o, tail, err
}

func (s faultyStore) ReadRange(ctx context.Context, at ports.Location, version string, offset int64, p []byte) error {
	return s.around(false, func() error { return s.disk.ReadRange(ctx, at, version, offset, p) })
}

func (s faultyStore) List(ctx context.Context, dir ports.Location) iter.Seq2[ports.Object, error] {
	return faultyListing(s, func(yield func(ports.Object, error) bool) {
		if path.Base(dir.Path) == tableName {
			s.trace.lastListing.Store(new(time.Now()))
		}
		s.disk.List(ctx, dir)(yield)
	})
}

func (s faultyStore) ListUnfinished(ctx context.Context, dir ports.Location) iter.Seq2[ports.Unfinished, error] {
	return faultyListing(s, s.disk.ListUnfinished(ctx, dir))
}

func faultyListing[T any](s faultyStore, listing iter.Seq2[T, error]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		if err := s.around(false, func() error { return nil }); err != nil {
			yield(*new(T), err)
			return
		}
		listing(yield)
	}
}

func (s faultyStore) Move(ctx context.Context, from, to ports.Location) error {
	return s.around(true, func() error { return s.disk.Move(ctx, from, to) })
}

func (s faultyStore) Delete(ctx context.Context, at ports.Location) error {
	return s.around(true, func() error { return s.disk.Delete(ctx, at) })
}

func (s faultyStore) Discard(ctx context.Context, upload ports.Unfinished) error {
	s.trace.discarded.Store(true)
	return s.around(true, func() error { return s.disk.Discard(ctx, upload) })
}

// A killed process cannot abort its faultyUpload, so the temporary file stays.
type faultyUpload struct {
	store  faultyStore
	upload ports.Upload
}

func (u faultyUpload) Write(p []byte) (int, error) { return u.upload.Write(p) }
func (u faultyUpload) Commit() error               { return u.store.around(true, u.upload.Commit) }
func (u faultyUpload) Abort() error                { return u.store.around(false, u.upload.Abort) }
