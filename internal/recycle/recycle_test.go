package recycle

import (
	"bytes"
	"testing"
	"unsafe"
)

func TestEverySizeHasAClassWithLittleWaste(t *testing.T) {
	capacities := map[int]int{}
	for size := smallest; size <= largest; size += 1 + size/1000 {
		class, capacity := classOf(size)
		if capacity < size || capacity > size+size/8 || class >= len(new(Allocator).free) {
			t.Fatalf("%d bytes are in class %d, of %d bytes", size, class, capacity)
		}
		if other, ok := capacities[class]; ok && other != capacity {
			t.Fatalf("class %d has both %d and %d bytes", class, other, capacity)
		}
		capacities[class] = capacity
		if again, _ := classOf(capacity); again != class {
			t.Fatalf("a buffer of class %d goes back to class %d", class, again)
		}
	}
}

func TestNoByteOutlivesItsBuffer(t *testing.T) {
	var a Allocator
	seen, reused := map[*byte]bool{}, 0
	for range 20 {
		for _, size := range []int{1, smallest - 1, smallest, 5000, 4900, 1 << 20, largest, largest + 1} {
			b := a.Allocate(size)
			whole := b[:cap(b)]
			if len(b) != size || uintptr(unsafe.Pointer(&b[0]))%64 != 0 {
				t.Fatalf("a buffer for %d bytes has %d, at %p", size, len(b), b)
			}
			if bytes.Count(whole, []byte{0}) != len(whole) {
				t.Fatalf("a buffer of %d bytes is not all zeros", size)
			}
			if seen[&b[0]] {
				reused++
			}
			seen[&b[0]] = size <= largest
			whole[0], whole[len(whole)/2], whole[len(whole)-1] = 1, 1, 1
			a.Free(b)
		}
	}
	if reused == 0 {
		t.Error("no buffer was used again")
	}
}

func TestAGrownBufferKeepsItsBytes(t *testing.T) {
	var a Allocator
	b := a.Allocate(2000)
	copy(b, "kept")
	for _, size := range []int{2001, 9000, 100, 20_000} {
		b = a.Reallocate(size, b)
		if len(b) != size || string(bytes.TrimRight(b, "\x00")) != "kept" {
			t.Fatalf("at %d bytes it has %d, which start with %q", size, len(b), b[:8])
		}
	}
}
