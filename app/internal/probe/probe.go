// Package probe finds out what a store does, before a commit relies on it.
package probe

import (
	"context"
	"crypto/rand"
	"errors"

	"github.com/holonomy-go/holonomy/ports"
)

// IfAbsent reports whether the store honours [ports.CreateOptions.IfAbsent], and
// neither ignores nor refuses it. It makes an object in dir, and removes it.
//
// The object appears while the conditional upload is open, as a rival's would. So
// a store that only looks before it writes does not pass.
func IfAbsent(ctx context.Context, store ports.ObjectStore, dir ports.Location) (bool, error) {
	at := dir.Join("_probe-" + rand.Text())
	// An empty object with such a name does no harm if it stays.
	defer func() { _ = store.Delete(context.WithoutCancel(ctx), at) }()

	conditional, refusal := store.Create(ctx, at, ports.CreateOptions{IfAbsent: true})
	if refusal == nil {
		defer func() { _ = conditional.Abort() }()
	}
	// What also stops a plain write says nothing about the condition.
	plain, err := store.Create(ctx, at, ports.CreateOptions{})
	if err != nil {
		return false, err
	}
	if err := plain.Commit(); err != nil {
		return false, errors.Join(err, plain.Abort())
	}
	if refusal == nil {
		refusal = conditional.Commit()
	}
	switch {
	case errors.Is(refusal, ports.ErrExists):
		return true, nil
	case errors.Is(refusal, ports.ErrInvalid), errors.Is(refusal, errors.ErrUnsupported):
		return false, nil
	}
	return false, refusal
}
