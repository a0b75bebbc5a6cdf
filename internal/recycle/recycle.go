// Package recycle is an Arrow allocator that uses released buffers again. Fresh memory costs a page
// fault for every few KiB, and is in no cache.
//
// It is only for code that keeps nothing of a batch, not even a string, once it has released the batch.
package recycle

import (
	"math/bits"
	"sync"

	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Buffers of other sizes are left to the garbage collector.
const (
	smallest = 1 << 10
	largest  = 1 << 23
)

// Sizes are rounded up to one of eight classes between two powers of two.
const classBits = 3

// An Allocator is safe for concurrent use. What it gives out is all zeros, up to its capacity.
// The garbage collector takes what is not used again. The zero value is ready for use.
type Allocator struct {
	fresh memory.GoAllocator
	free  [24 << classBits]sync.Pool // of *[]byte
}

// classOf returns the class of a size, and the capacity of that class's buffers.
func classOf(size int) (class, capacity int) {
	shift := bits.Len(uint(size-1)) - 1 - classBits
	steps := (size-1)>>shift + 1
	return shift<<classBits + steps, steps << shift
}

// Allocate implements [memory.Allocator].
func (a *Allocator) Allocate(size int) []byte {
	if size < smallest || size > largest {
		return a.fresh.Allocate(size)
	}
	class, capacity := classOf(size)
	if used, ok := a.free[class].Get().(*[]byte); ok {
		clear((*used)[:capacity])
		return (*used)[:size]
	}
	return a.fresh.Allocate(capacity)[:size]
}

// Reallocate implements [memory.Allocator].
func (a *Allocator) Reallocate(size int, b []byte) []byte {
	if size <= cap(b) {
		return b[:size]
	}
	grown := a.Allocate(size)
	copy(grown, b)
	a.Free(b)
	return grown
}

// Free implements [memory.Allocator].
func (a *Allocator) Free(b []byte) {
	if cap(b) < smallest || cap(b) > largest {
		return
	}
	if class, capacity := classOf(cap(b)); capacity == cap(b) {
		a.free[class].Put(&b)
	}
}
