package app

import (
	"cmp"
	"context"

	"github.com/holonomy-go/holonomy/app/internal/caller"
	"github.com/holonomy-go/holonomy/ports"
)

// KeyOptions say who wraps or unwraps a key, and why.
type KeyOptions struct {
	Purpose, UserContext string
}

// WrapKey wraps a key as the key metadata of a file holds it. It is for another
// program's KMS client, and applies no contract or policy.
func (e *Engine) WrapKey(ctx context.Context, keyID string, key []byte, opts KeyOptions) (wrapped string, err error) {
	err = e.withKey(ctx, "wrap", keyID, opts, func(op *operation, keyID string) (err error) {
		if n := len(key); n != 16 && n != 24 && n != 32 {
			return ports.Errorf(ports.ErrInvalid, "a key has 16, 24 or 32 bytes, and this one has %d", n)
		}
		wrapped, err = e.keys.Wrap(op.ctx, keyID, key, ports.KeyContext{
			Identity: op.caller.Name, Purpose: op.caller.Purpose,
		})
		return err
	})
	if err != nil {
		return "", err
	}
	return wrapped, nil
}

// UnwrapKey reverses [Engine.WrapKey]. Only the KMS's permissions govern it.
func (e *Engine) UnwrapKey(ctx context.Context, keyID, wrapped string, opts KeyOptions) (key []byte, err error) {
	err = e.withKey(ctx, "unwrap", keyID, opts, func(op *operation, keyID string) (err error) {
		key, err = e.keys.Unwrap(op.ctx, keyID, wrapped)
		return err
	})
	if err != nil {
		clear(key)
		return nil, err
	}
	return key, nil
}

func (e *Engine) withKey(ctx context.Context, action, keyID string, opts KeyOptions, call func(*operation, string) error) error {
	claim := caller.Claim{Purpose: opts.Purpose, UserContext: opts.UserContext}
	return e.do(ctx, action, claim, func(op *operation) error {
		if keyID = cmp.Or(keyID, e.config.KeyID); keyID == "" {
			return ports.Errorf(ports.ErrInvalid, "no master key was named, and kms.key_id is not set")
		}
		op.audit.noteKeys(keyID)
		if err := op.intend(); err != nil {
			return err
		}
		return call(op, keyID)
	})
}
