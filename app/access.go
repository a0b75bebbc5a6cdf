package app

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/identity"
	"github.com/holonomy-go/holonomy/domain/policy"
	"github.com/holonomy-go/holonomy/ports"
)

// callToken is the key of a token that a call brings, which stands in for the ambient one.
type callToken struct{}

func withToken(ctx context.Context, token string) context.Context {
	if token == "" {
		return ctx
	}
	// A blank one stays as it is, to fail and not to fall back on the ambient one.
	if words := strings.Fields(token); len(words) > 0 {
		token = words[len(words)-1] // after any "Bearer"
	}
	return context.WithValue(ctx, callToken{}, token)
}

// authenticate returns the principals that the reader has proved, if it must prove any.
func (op *operation) authenticate() ([]string, error) {
	if op.config.Verifier == nil {
		return nil, nil
	}
	if op.token == "" {
		return nil, ports.Errorf(ports.ErrDenied, "reading needs a token; run 'holonomy auth login', or set HOLONOMY_JWT or HOLONOMY_CREDENTIAL_FILE")
	}
	claims, err := op.config.Verifier.Verify(op.ctx, op.token)
	if err != nil {
		return nil, err
	}
	op.record.Identity, op.record.Verified = identity.Resolve("", op.token).Name, true
	return identity.Principals(claims), nil
}

// authorize returns what the reader may see, or nil if the policy does not say.
func (op *operation) authorize(rules *policy.Policy, held []string, opts ReadOptions) (*policy.Access, error) {
	switch {
	case !rules.GovernsReads() && opts.Role != "":
		return nil, ports.Errorf(ports.ErrDenied, "role %q cannot be taken, since there is no policy with principals", identity.Scrub(opts.Role))
	case !rules.GovernsReads():
		return nil, nil
	case op.config.Verifier == nil:
		return nil, ports.Errorf(ports.ErrDenied, "the policy has principals, and there is no way to verify who is reading; set auth.issuer or auth.jwks_url")
	case opts.NoVerify:
		return nil, ports.Errorf(ports.ErrDenied, "the policy has principals, so a file cannot be read without verifying it")
	}
	access, err := rules.Access(held, op.record.Purpose, identity.Scrub(opts.Role))
	if err == nil {
		op.record.Principal = access.Principal
	}
	return access, err
}

// trust checks the policy that is to apply, which may be none.
func (op *operation) trust(p *policy.Policy) error {
	key, now := op.config.PolicyKey, op.config.Now()
	switch {
	case key == nil && p != nil && p.Expired(now):
		op.warn("the policy has expired; it still applies, because policy.public_key is not set")
		return nil
	case key == nil:
		return nil
	case p == nil:
		return ports.Errorf(ports.ErrDenied, "policy.public_key is set, and there is no policy; put a signed one in the registry with 'holonomy policy publish'")
	}
	if err := p.Verify(key, now); err != nil {
		return err
	}
	highest, err := op.config.Sequences.Advance(op.ctx, hex.EncodeToString(key), p.Sequence())
	if err != nil {
		return fmt.Errorf("noting the policy's sequence: %w", err)
	}
	return notOlder(p, highest)
}

func notOlder(p *policy.Policy, seen int64) error {
	if p.Sequence() < seen {
		return ports.Errorf(ports.ErrDenied, "the policy has sequence %d, and %d has been seen: it is an old one; publish one with a higher sequence", p.Sequence(), seen)
	}
	return nil
}

// Policy returns the registry's policy, checked as it is for a read or a write.
// If there is none the error is [ports.ErrNotFound].
func (e *Engine) Policy(ctx context.Context) (p *policy.Policy, err error) {
	err = e.do(ctx, "", "", "", func(op *operation) error {
		if e.config.Registry == nil {
			return errNoRegistry
		}
		if p, err = op.resolvePolicy(nil); p == nil && err == nil {
			return ports.Errorf(ports.ErrNotFound, "the registry has no policy")
		}
		return err
	})
	return p, err
}

// PublishPolicy replaces the registry's policy. It refuses one that this Engine
// would not accept, or that has a lower sequence than the one it replaces.
func (e *Engine) PublishPolicy(ctx context.Context, p *policy.Policy) error {
	return e.do(ctx, "publish", "", "", func(op *operation) error {
		if op.record.Target = "policy"; e.config.Registry == nil {
			return errNoRegistry
		}
		key := e.config.PolicyKey
		if key != nil {
			if err := p.Verify(key, e.config.Now()); err != nil {
				return err
			}
		}
		if err := op.mayReplacePolicy(p); err != nil {
			return err
		}
		if err := op.intend(); err != nil {
			return err
		}
		if key != nil {
			// Advancing to 0 only asks: the new sequence counts once it is published.
			highest, err := e.config.Sequences.Advance(op.ctx, hex.EncodeToString(key), 0)
			if err = cmp.Or(err, notOlder(p, highest)); err != nil {
				return err
			}
		}
		return e.config.Registry.PublishPolicy(op.ctx, p.Document())
	})
}

// mayReplacePolicy refuses a policy that is older than the registry's, or that cannot be compared with it.
func (op *operation) mayReplacePolicy(p *policy.Policy) error {
	document, err := op.config.Registry.Policy(op.ctx)
	if errors.Is(err, ports.ErrNotFound) || errors.Is(err, fs.ErrNotExist) { // publishing makes a registry's directory
		return nil
	} else if err != nil {
		return fmt.Errorf("the registry's policy could not be read, so it is not replaced: %w", err)
	}
	old, err := policy.Parse(document)
	if key := op.config.PolicyKey; err == nil && key != nil {
		err = old.Verify(key, time.Time{})
	}
	if err != nil { // one that is damaged or forged must not stand in the way of its cure
		op.warn(fmt.Sprintf("the policy that is being replaced is not valid, so its sequence does not count: %v", err))
		return nil
	}
	return notOlder(p, old.Sequence())
}

// DraftPolicy returns a policy to start from, with the columns of a Parquet file or dataset.
func (e *Engine) DraftPolicy(ctx context.Context, uri string) ([]byte, error) {
	found, err := e.Inspect(ctx, uri)
	if err != nil {
		return nil, err
	}
	var columns []contract.Column
	for _, c := range found.Columns {
		columns = append(columns, contract.Column{Name: c.Name, Encrypt: c.Encrypted})
	}
	for _, name := range found.Partitions {
		columns = append(columns, contract.Column{Name: name})
	}
	return policy.Draft(columns), nil
}
