// Package dryrun marks the context of a call that only tries a KMS, so that one
// which makes its master keys on first use makes none.
package dryrun

import (
	"context"
	"errors"
)

// ErrWouldMakeKey is such a KMS's answer for a master key that it does not have yet.
var ErrWouldMakeKey = errors.New("the master key has yet to be made")

type key struct{}

// Mark returns a context for which [Is] is true.
func Mark(ctx context.Context) context.Context { return context.WithValue(ctx, key{}, true) }

// Is reports whether a call is only a trial.
func Is(ctx context.Context) bool { return ctx.Value(key{}) != nil }
