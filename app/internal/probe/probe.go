// Package probe finds out what a store does, before a commit relies on it.
package probe

import (
	"context"
	"crypto/rand"
	"errors"

	"github.com/holonomy-go/holonomy/app/internal/objects"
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

// Replace reports whether the store is a [ports.Replacer] that honours its condition.
// It makes an object in dir, and removes it.
//
// The object is deleted while its replacement is open, as a job would delete it.
func Replace(ctx context.Context, store ports.ObjectStore, dir ports.Location) (bool, error) {
	replacer, ok := store.(ports.Replacer)
	if !ok {
		return false, nil
	}
	at := dir.Join("_probe-" + rand.Text())
	defer func() { _ = store.Delete(context.WithoutCancel(ctx), at) }()
	if err := objects.Put(ctx, store, at, []byte("probe"), ports.CreateOptions{}); err != nil {
		return false, err
	}
	object, _, err := store.ReadTail(ctx, at, 1)
	if err != nil {
		return false, err
	}
	replacement, refusal := replacer.CreateReplacement(ctx, at, object.Version)
	if refusal == nil {
		defer func() { _ = replacement.Abort() }()
		if err := store.Delete(ctx, at); err != nil {
			return false, err
		}
		refusal = replacement.Commit()
	}
	switch {
	case errors.Is(refusal, ports.ErrChanged):
		return true, nil
	case errors.Is(refusal, ports.ErrInvalid), errors.Is(refusal, errors.ErrUnsupported):
		return false, nil
	}
	return false, refusal
}
