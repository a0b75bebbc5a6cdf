package app

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/holonomy-go/holonomy/app/internal/caller"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/policy"
	"github.com/holonomy-go/holonomy/ports"
)

var errNoRegistry = ports.Errorf(ports.ErrInvalid,
	"no registry is configured; set HOLONOMY_POLICY_BUCKET to a bucket or a directory")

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
		c, err = governingContract(op, at, target)
		return err
	})
	return c, err
}

func governingContract(op *operation, at ports.Location, typed string) (*contract.Contract, error) {
	c, err := op.rules.Registered(op.ctx, at.Join(""), typed)
	if c == nil && err == nil {
		return nil, ports.Errorf(ports.ErrNotFound,
			"the registry has no contract for %s or any of its parents", contract.Canonical(at))
	}
	op.warnOnce(c.Warning())
	return c, err
}

// A RegisteredContract is a line of [Engine.Contracts].
type RegisteredContract struct {
	Target  string `json:"target"`
	Name    string `json:"name"`
	Version string `json:"version"`
	// Error says why the document cannot be used.
	Error string `json:"error,omitempty"`
}

// Contracts lists the registry's contracts, by target, and warns of any that cannot be used.
// The error is [errors.ErrUnsupported] if the registry is no [ports.ContractLister].
func (e *Engine) Contracts(ctx context.Context) (list []RegisteredContract, err error) {
	err = e.do(ctx, unaudited, caller.Claim{}, func(op *operation) error {
		documents, err := listContracts(op.ctx, e.config.Registry)
		if err != nil {
			return err
		}
		list = []RegisteredContract{}
		for _, document := range documents {
			if !strings.HasPrefix(document.Target, historyScheme) {
				list = append(list, describeContract(op, document))
			}
		}
		slices.SortStableFunc(list, func(a, b RegisteredContract) int { return strings.Compare(a.Target, b.Target) })
		return nil
	})
	return list, err
}

func listContracts(ctx context.Context, registry ports.Registry) ([]ports.ListedContract, error) {
	if registry == nil {
		return nil, errNoRegistry
	}
	if lister, ok := registry.(ports.ContractLister); ok {
		documents, err := lister.Contracts(ctx)
		if !errors.Is(err, errors.ErrUnsupported) {
			return documents, err
		}
	}
	return nil, ports.Errorf(errors.Join(errors.ErrUnsupported, ports.ErrInvalid),
		"this registry cannot list its contracts; if it is kept in a bucket, set registry.provider to builtin")
}

func describeContract(op *operation, document ports.ListedContract) RegisteredContract {
	var c *contract.Contract
	err := document.Err
	if err == nil {
		c, err = contract.Parse(document.Document)
	}
	if err != nil {
		op.warnOf(fmt.Errorf("the registry's contract for %s: %w", document.Target, err))
		return RegisteredContract{Target: document.Target, Error: err.Error()}
	}
	op.warnOnce(c.Warning())
	return RegisteredContract{Target: document.Target, Name: c.Name, Version: c.Version}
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
