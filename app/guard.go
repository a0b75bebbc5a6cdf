package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/holonomy-go/holonomy/app/internal/parquet"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/policy"
	"github.com/holonomy-go/holonomy/ports"
)

// ErrUnprotected means that a file has in plaintext what the rules say is encrypted.
// It may be older than the rule, or forged, and so it comes with [ports.ErrCorrupt].
var ErrUnprotected = errors.New("the file is older than that rule, or was replaced")

// A guard decides whether a file can be believed, and what its reader may see.
type guard struct {
	policy   *policy.Policy
	noVerify bool
	asSource bool
	warned   sync.Once

	// authorize sets access, once. Until then, and where the policy has no
	// principals, that has no Principal and hides nothing.
	authorize func() error
	access    *policy.Access
}

// newGuard does not yet ask a write's source for a token: only an encrypted one is a governed read.
func (op *operation) newGuard(opts ReadOptions, asSource bool) (g *guard, err error) {
	g = &guard{noVerify: opts.NoVerify, asSource: asSource, access: &policy.Access{}}
	authenticate := sync.OnceValues(op.authenticate)
	g.authorize = sync.OnceValue(func() error {
		held, err := authenticate()
		if err != nil {
			return err
		}
		access, err := op.authorize(g.policy, held, opts)
		g.access = cmp.Or(access, g.access)
		return err
	})
	if !asSource {
		_, err = authenticate()
	}
	if err == nil {
		g.policy, err = op.resolvePolicy(opts.Policy)
	}
	if err == nil && !asSource {
		err = g.authorize()
	}
	return g, err
}

// keys returns how a read gets its keys, or nil if it uses none.
func (g *guard) keys(ctx context.Context, op *operation) parquet.Keys {
	if g.noVerify {
		return nil
	}
	return func(metadata []byte) ([]byte, error) {
		if err := g.authorize(); err != nil {
			return nil, err
		}
		return op.keys.Open(ctx, metadata)
	}
}

func (op *operation) fileKeys(ctx context.Context) parquet.Keys {
	return func(metadata []byte) ([]byte, error) { return op.keys.Open(ctx, metadata) }
}

// admit refuses a file that has in plaintext what must be encrypted. Anyone who
// can write to the store can make such a file, with no key, in a real one's place.
func (g *guard) admit(op *operation, f *dataFile, typed string) error {
	registered, err := op.registered(f.Location, typed)
	if err != nil {
		return err
	}
	f.registered = registered
	err = g.check(f.footer, f.leaves, registered)
	if err != nil && g.asSource && !f.footer.Signed {
		g.warned.Do(func() {
			op.warn(fmt.Sprintf("%s is taken as a source, though a read would refuse it: %v", f.Location, err))
		})
		return nil
	}
	return err
}

func (g *guard) check(f *parquet.File, leaves []protection, registered *contract.Contract) error {
	demands := demandsOf(registered)
	for i, leaf := range f.Leaves {
		if leaves[i].encrypted {
			continue
		}
		said := demands.on(leaf.Path)
		said.Tags = append(said.Tags, leaves[i].tags...)
		if g.policy.Requires(said) {
			return ports.Errorf(ports.ErrCorrupt,
				"column %q is plaintext in it, and the policy or the registry's contract says that it is encrypted: %w",
				leaf.Path.String(), ErrUnprotected)
		}
	}
	if !f.Signed && registered != nil && slices.ContainsFunc(contract.Leaves(registered.Columns), g.policy.Requires) {
		return ports.Errorf(ports.ErrCorrupt,
			"it is not signed, and the registry's contract %q has encrypted columns: %w", registered.Name, ErrUnprotected)
	}
	return nil
}

// demands are a registered contract's columns, by folded path.
type demands map[string]*contract.Column

func demandsOf(c *contract.Contract) demands {
	columns := demands{}
	if c != nil {
		for path, column := range contract.Walk(c.Columns) {
			columns[contract.Fold(path.Key())] = column
		}
	}
	return columns
}

// on returns what the contract says of a file's leaf.
func (d demands) on(path contract.Path) contract.Leaf {
	said := contract.Leaf{Path: path}
	for depth := range path {
		if c := d[contract.Fold(path[:depth+1].Key())]; c != nil {
			said.Tags, said.Encrypt = append(said.Tags, c.Tags...), said.Encrypt || c.Encrypt || c.KeyID != ""
		}
	}
	return said
}

// maskOf takes tags from the contract and the footer together. Anyone could
// have written those of an unsigned footer, so they can only hide more.
func (g *guard) maskOf(declared contract.Leaf, p protection, signed bool) policy.Mask {
	both := declared
	both.Tags = slices.Concat(declared.Tags, p.tags)
	if signed {
		return g.access.Mask(both, p.encrypted)
	}
	return max(g.access.Mask(both, p.encrypted), g.access.Mask(declared, p.encrypted))
}
