// Package budget shares memory among the sources of a run.
//
// What a source needs shows only as it is decoded: 74 KB of Parquet can hold
// millions of rows. So each starts with a small [Share], which grows with what is
// allocated for it, and its decoding waits while there is no room for that.
package budget

import (
	"context"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

const (
	// A source needs at least Least. However large it is, its own limits keep it within Most.
	Least = 32 << 20
	Most  = 384 << 20

	// A decoded byte is also copied, encoded and uploaded, and the garbage collector doubles it all.
	needForEachByte = 8
	// allocationOverhead stands for the structures around a buffer, which outweigh a small one.
	allocationOverhead = 256
)

// A Budget is safe for concurrent use. It always keeps room for its largest share
// to grow to [Most], so one source can always finish and none waits for ever.
type Budget struct {
	size int64

	mu      sync.Mutex
	shares  map[*Share]bool
	growing int           // how many wait to grow
	changed chan struct{} // closed and replaced when there may be more room
}

// New returns a Budget of so many bytes, which are at least [Most].
func New(size int64) *Budget {
	return &Budget{size: size, shares: map[*Share]bool{}, changed: make(chan struct{})}
}

// A Share is one source's part of a Budget, whose lock guards it.
type Share struct {
	budget  *Budget
	held    int64
	decoded int64
}

// Admit waits for room for a source of which so many bytes are stored. Those
// that have begun go first. The caller must release the Share.
func (b *Budget) Admit(ctx context.Context, stored int64) (*Share, error) {
	s := &Share{budget: b}
	need := needFor(stored)
	b.mu.Lock()
	defer b.mu.Unlock()
	for ctx.Err() == nil && (b.growing > 0 || !b.fits(s, need)) {
		b.wait(ctx)
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	s.held = need
	b.shares[s] = true
	return s, nil
}

func needFor(bytes int64) int64 { return min(Most, Least+needForEachByte*min(bytes, Most)) }

// fits reports whether s may hold need.
func (b *Budget) fits(s *Share, need int64) bool {
	total, largest := need, need
	for other := range b.shares {
		if other != s {
			total += other.held
			largest = max(largest, other.held)
		}
	}
	return total+Most-largest <= b.size
}

// wait lets go of the lock until something has changed, or ctx is done.
func (b *Budget) wait(ctx context.Context) {
	changed := b.changed
	b.mu.Unlock()
	defer b.mu.Lock()
	select {
	case <-changed:
	case <-ctx.Done():
	}
}

func (b *Budget) announce() {
	close(b.changed)
	b.changed = make(chan struct{})
}

// Release gives the Share back.
func (s *Share) Release() {
	b := s.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.shares, s)
	b.announce()
}

type shareKey struct{}

// Context returns a context under which [Take] and [Allocator] draw on the Share.
func (s *Share) Context(ctx context.Context) context.Context {
	return context.WithValue(ctx, shareKey{}, s)
}

// Release gives back the Share of ctx, if it has one, for a source that has nothing more to decode.
func Release(ctx context.Context) {
	if s, ok := ctx.Value(shareKey{}).(*Share); ok {
		s.Release()
	}
}

// Take waits until there is room to decode so many more bytes, or ctx is done.
// If ctx has no Share, it does nothing.
func Take(ctx context.Context, bytes int64) {
	s, ok := ctx.Value(shareKey{}).(*Share)
	if !ok {
		return
	}
	b := s.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	s.decoded += min(max(bytes, 0), Most)
	need := needFor(s.decoded)
	waited := false
	b.growing++
	for ctx.Err() == nil && need > s.held {
		if b.fits(s, need) {
			s.held = need
		} else {
			waited = true
			b.wait(ctx)
		}
	}
	b.growing--
	if waited {
		b.announce()
	}
}

// TakeBatch is Take for rows that an embedder's code has made, with memory of its own.
func TakeBatch(ctx context.Context, rows arrow.RecordBatch) {
	for _, column := range rows.Columns() {
		Take(ctx, int64(column.Data().SizeInBytes())+allocationOverhead)
	}
}

// Allocator returns mem, made to call [Take] before it allocates.
func Allocator(ctx context.Context, mem memory.Allocator) memory.Allocator {
	if ctx.Value(shareKey{}) == nil {
		return mem
	}
	return allocator{mem, ctx}
}

type allocator struct {
	memory.Allocator
	ctx context.Context
}

func (a allocator) Allocate(size int) []byte {
	Take(a.ctx, int64(size)+allocationOverhead)
	return a.Allocator.Allocate(size)
}

func (a allocator) Reallocate(size int, b []byte) []byte {
	Take(a.ctx, int64(size-len(b)))
	return a.Allocator.Reallocate(size, b)
}
