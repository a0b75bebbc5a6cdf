package rules

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"

	"github.com/holonomy-go/holonomy/domain/policy"
	"github.com/holonomy-go/holonomy/internal/access"
	"github.com/holonomy-go/holonomy/ports"
)

// Policy returns the registry's policy, or else the caller's, or else nil, once it can be trusted.
func (f *Finder) Policy(ctx context.Context, passed *policy.Policy) (*policy.Policy, error) {
	central, err := f.registeredPolicy(ctx)
	if err != nil {
		return nil, err
	}
	if central != nil && passed != nil {
		f.Warn("the registry has a policy, so the one that was passed is ignored")
	}
	p := cmp.Or(central, passed)
	warning, err := access.Trust(p, f.PolicyKey, f.Now())
	if err != nil {
		return nil, err
	}
	if warning != "" {
		f.Warn(warning)
	}
	if err := f.checkSequence(ctx, p, true); err != nil {
		return nil, err
	}
	return p, nil
}

func (f *Finder) registeredPolicy(ctx context.Context) (*policy.Policy, error) {
	if f.Registry == nil {
		return nil, nil
	}
	document, err := f.Registry.Policy(ctx)
	p, err := parseRegistered(document, err, policy.Parse, "the registry's policy")
	if document != nil && err != nil && f.PolicyKey != nil {
		return nil, ports.Errorf(ports.ErrDenied, "a policy that cannot be verified is not used: %v", err)
	}
	return p, err
}

// checkSequence refuses a signed policy that is older than one that this user has seen.
func (f *Finder) checkSequence(ctx context.Context, p *policy.Policy, remember bool) error {
	if f.PolicyKey == nil {
		return nil
	}
	var sequence int64 // advancing to 0 only asks
	if remember {
		sequence = p.Sequence()
	}
	highest, err := f.Sequences.Advance(ctx, hex.EncodeToString(f.PolicyKey), sequence)
	if err != nil {
		return fmt.Errorf("noting the policy's sequence: %w", err)
	}
	return access.NotOlder(p, highest)
}

// MayPublish refuses a policy that would not be trusted, that is older than the
// registry's, or that cannot be compared with it.
func (f *Finder) MayPublish(ctx context.Context, p *policy.Policy) error {
	if f.PolicyKey != nil {
		if err := p.Verify(f.PolicyKey, f.Now()); err != nil {
			return err
		}
	}
	if err := f.mayReplace(ctx, p); err != nil {
		return err
	}
	return f.checkSequence(ctx, p, false) // the new sequence counts once it is published
}

func (f *Finder) mayReplace(ctx context.Context, p *policy.Policy) error {
	published, err := f.Registry.Policy(ctx)
	if errors.Is(err, ports.ErrNotFound) || errors.Is(err, fs.ErrNotExist) { // publishing makes a registry's directory
		return nil
	}
	if err != nil {
		return fmt.Errorf("the registry's policy could not be read, so it is not replaced: %w", err)
	}
	warning, err := access.MayReplace(published, p, f.PolicyKey)
	if warning != "" {
		f.Warn(warning)
	}
	return err
}
