package recycle

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow/memory"
)

type askingKey struct{}

// Asking marks the context with which an Engine is opened, so that the Engine uses an [Allocator].
func Asking(ctx context.Context) context.Context { return context.WithValue(ctx, askingKey{}, true) }

// IfAsked returns nil unless ctx comes from [Asking].
func IfAsked(ctx context.Context) memory.Allocator {
	if ctx.Value(askingKey{}) == nil {
		return nil
	}
	return &untilDone{ctx: ctx}
}

// untilDone takes nothing back once ctx has ended. An interrupted write may still be sending
// a released buffer, which must not be filled with values that are yet to be masked.
type untilDone struct {
	Allocator
	ctx context.Context
}

func (u *untilDone) Free(b []byte) {
	if u.ctx.Err() == nil {
		u.Allocator.Free(b)
	}
}
