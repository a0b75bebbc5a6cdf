package recycle

import (
	"context"
	"testing"
)

func TestMemoryIsUsedAgainOnlyIfAskedAndUntilAnInterrupt(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	if IfAsked(ctx) != nil {
		t.Fatal("an allocator came unasked")
	}
	mem := IfAsked(Asking(ctx))
	usesAgain := func() bool {
		for range 20 { // a pool may drop any one buffer
			b := mem.Allocate(smallest)
			mem.Free(b)
			if &mem.Allocate(smallest)[0] == &b[0] {
				return true
			}
		}
		return false
	}
	if !usesAgain() {
		t.Error("no buffer was used again")
	}
	interrupt()
	if usesAgain() {
		t.Error("a buffer was used again after the interrupt")
	}
}
