package app

import (
	"context"

	"github.com/holonomy-go/holonomy/app/internal/caller"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/drift"
	"github.com/holonomy-go/holonomy/domain/policy"
)

// DiffContracts lists the changes from one contract to another, and says which
// are breaking. It judges encryption as a write would: under the registry's
// policy, or else under passed, which may be nil.
func (e *Engine) DiffContracts(ctx context.Context, from, to *contract.Contract, passed *policy.Policy) (edits []drift.Edit, err error) {
	err = e.do(ctx, unaudited, caller.Claim{}, func(op *operation) error {
		for _, c := range []*contract.Contract{from, to} {
			if err := c.Validate(); err != nil {
				return err
			}
			op.warnOnce(c.Warning())
		}
		rules, err := op.rules.Policy(op.ctx, passed)
		if err != nil {
			return err
		}
		edits, err = drift.Diff(from, to, rules, e.config.KeyID)
		if err == nil {
			warnOfNewlyEncrypted(op, from, to, rules)
		}
		return err
	})
	return edits, err
}

// DiffWithRegistry lists what [Engine.PublishContract] would change, and publishes nothing. An empty target
// is the contract's own. If the registry has no contract for it the error is [ports.ErrNotFound].
func (e *Engine) DiffWithRegistry(
	ctx context.Context, c *contract.Contract, target string, passed *policy.Policy,
) (edits []drift.Edit, err error) {
	err = e.do(ctx, unaudited, caller.Claim{}, func(op *operation) error {
		at, typed, err := e.registryTarget(op, c, target)
		if err != nil {
			return err
		}
		op.warnOnce(c.Warning())
		registered, err := governingContract(op, at, typed)
		if err != nil {
			return err
		}
		rules, err := op.rules.Policy(op.ctx, passed)
		if err != nil {
			return err
		}
		edits, err = drift.DiffPublished(registered, c, rules, e.config.KeyID)
		if err == nil {
			warnOfNewlyEncrypted(op, registered, c, rules)
		}
		return err
	})
	return edits, err
}
