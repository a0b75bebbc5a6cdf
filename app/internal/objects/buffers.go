package objects

import (
	"slices"
	"sync"
	"weak"
)

// leastRecycled is the size below which a new buffer costs less than the search for an old one.
const leastRecycled = 256 << 10

// spares are the buffers that one operation has finished with. They may hold what it has decrypted, so no
// other gets them. They are held weakly, so that an operation that pauses does not keep their memory.
type spares struct {
	mu      sync.Mutex
	buffers []weak.Pointer[[]byte]
}

// Buffer returns room for [Object.Read] to fill. It may hold bytes of the same operation's earlier reads.
func (o *Object) Buffer(size int64) []byte {
	if size < leastRecycled {
		return make([]byte, size)
	}
	if spare := o.client.spares.take(int(size)); spare != nil {
		return spare
	}
	return make([]byte, size, size+size/32) // the next row group may be a little larger
}

// Recycle takes back what [Object.Buffer] gave, once nothing refers to it.
func (o *Object) Recycle(buffer []byte) {
	if cap(buffer) < leastRecycled {
		return
	}
	s := &o.client.spares
	s.mu.Lock()
	defer s.mu.Unlock()
	s.buffers = append(s.buffers, weak.Make(&buffer))
}

// take returns nil unless a buffer fits with little waste.
func (s *spares) take(size int) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.buffers = slices.DeleteFunc(s.buffers, func(p weak.Pointer[[]byte]) bool { return p.Value() == nil })
	for i, p := range s.buffers {
		if buffer := p.Value(); buffer != nil && size <= cap(*buffer) && cap(*buffer) <= size+size/4 {
			s.buffers = slices.Delete(s.buffers, i, i+1)
			return (*buffer)[:size]
		}
	}
	return nil
}
