package objects

import (
	"runtime"
	"runtime/debug"
	"testing"
)

func TestABufferGoesBackOnlyToItsOwnOperation(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	pool := NewPool(nil, 1, 0)
	mine, theirs := &Object{client: pool.NewClient()}, &Object{client: pool.NewClient()}
	const size = 4 * leastRecycled
	used := mine.Buffer(size)
	used[0] = 1
	mine.Recycle(used)
	if theirs.Buffer(size)[0] != 0 {
		t.Error("another operation got the buffer")
	}
	if mine.Buffer(size / 2)[0] != 0 || mine.Buffer(2 * size)[0] != 0 {
		t.Error("the buffer was used for a very different size")
	}
	if again := mine.Buffer(size + 1); len(again) != size+1 || again[0] != 1 {
		t.Error("the buffer was not used again")
	}
	if mine.Buffer(size)[0] != 0 {
		t.Error("the buffer was given out twice")
	}
	mine.Recycle(used)
	runtime.GC()
	if mine.Buffer(size)[0] != 0 {
		t.Error("a spare buffer outlived a collection")
	}
}
