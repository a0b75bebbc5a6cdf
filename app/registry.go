package app

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"

	"github.com/holonomy-go/holonomy/app/internal/caller"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/policy"
	"github.com/holonomy-go/holonomy/ports"
)

var errNoRegistry = ports.Errorf(ports.ErrInvalid, "no registry is configured; set HOLONOMY_POLICY_BUCKET to a bucket or a directory")

// PublishContract makes a contract govern all writes to target and below it. If
// target is empty it is the contract's own. The result is the name under which
// the contract is published.
func (e *Engine) PublishContract(ctx context.Context, c *contract.Contract, target string) (published string, err error) {
	err = e.do(ctx, "publish", caller.Claim{}, func(op *operation) error {
		if err := c.Validate(); err != nil {
			return err
		}
		if target = cmp.Or(target, c.Target); target == "" {
			return ports.Errorf(ports.ErrInvalid, `contract %q has no "target", and none was given`, c.Name)
		}
		at, err := op.locate(target)
		if err != nil {
			return err
		}
		if e.config.Registry == nil {
			return errNoRegistry
		}
		op.audit.noteContract(c.Name)
		published = contract.Canonical(at)
		e.warnOfOlderFiles(op, at, target, c)
		if err := op.intend(); err != nil {
			return err
		}
		compact, _ := c.MarshalJSON() // a valid contract always encodes
		var document bytes.Buffer
		if err := json.Indent(&document, compact, "", "  "); err != nil {
			return err
		}
		return e.config.Registry.PublishContract(op.ctx, published, document.Bytes())
	})
	return published, err
}

// Contract returns the registry's contract for a target, or for its nearest
// parent that has one. If there is none the error is [ports.ErrNotFound].
func (e *Engine) Contract(ctx context.Context, target string) (c *contract.Contract, err error) {
	err = e.do(ctx, unaudited, caller.Claim{}, func(op *operation) error {
		at, err := op.locate(target)
		if err != nil {
			return err
		}
		if e.config.Registry == nil {
			return errNoRegistry
		}
		c, err = op.rules.Registered(op.ctx, at.Join(""), target)
		if c == nil && err == nil {
			return ports.Errorf(ports.ErrNotFound, "the registry has no contract for %s or any of its parents", contract.Canonical(at))
		}
		return err
	})
	return c, err
}

// Policy returns the registry's policy, checked as it is for a read or a write.
// If there is none the error is [ports.ErrNotFound].
func (e *Engine) Policy(ctx context.Context) (p *policy.Policy, err error) {
	err = e.do(ctx, unaudited, caller.Claim{}, func(op *operation) error {
		if e.config.Registry == nil {
			return errNoRegistry
		}
		p, err = op.rules.Policy(op.ctx, nil)
		if p == nil && err == nil {
			return ports.Errorf(ports.ErrNotFound, "the registry has no policy")
		}
		return err
	})
	return p, err
}

// PublishPolicy replaces the registry's policy. It refuses one that this Engine
// would not accept, or that has a lower sequence than the one it replaces.
func (e *Engine) PublishPolicy(ctx context.Context, p *policy.Policy) error {
	return e.do(ctx, "publish", caller.Claim{}, func(op *operation) error {
		op.audit.noteTarget("policy")
		if e.config.Registry == nil {
			return errNoRegistry
		}
		if err := op.rules.MayPublish(op.ctx, p); err != nil {
			return err
		}
		if err := op.intend(); err != nil {
			return err
		}
		return e.config.Registry.PublishPolicy(op.ctx, p.Document())
	})
}
