package access

import (
	"cmp"
	"errors"
	"slices"

	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/policy"
	"github.com/holonomy-go/holonomy/internal/calendar"
	"github.com/holonomy-go/holonomy/ports"
)

// ErrUnprotected means that a file has in plaintext what the rules say is encrypted.
var ErrUnprotected = errors.New("the file is older than that rule, or was replaced")

// A File is what a footer says about a file's protection.
type File struct {
	Leaves []Leaf
	// Partitions are the columns that its directories stand for, as leaves.
	Partitions []Leaf
	Periods    []calendar.Period
	// Signed is set if the footer is signed or encrypted.
	Signed bool
	// Registered is the registry's contract for the file's location, or nil.
	Registered *contract.Contract
}

// A Leaf is one stored column of a file.
type Leaf struct {
	Path      contract.Path
	Tags      []string
	Encrypted bool
	KeyID     string // "" if the key metadata is not ours to read
}

// Admit refuses a file that has in plaintext what must be encrypted. Anyone who
// can write to the store can make such a file, with no key, in a real one's place.
// The unsigned source of a write is let in, and what is wrong with it is returned as excused.
func (g Grant) Admit(f File) (excused, err error) {
	err = g.checkProtection(f)
	if g.forWrite && !f.Signed {
		return err, nil
	}
	return nil, err
}

// Sensitive returns the leaves that are encrypted, or that the rules say should be. Either rule may be nil.
func Sensitive(p *policy.Policy, registered *contract.Contract, leaves []Leaf) (paths []contract.Path) {
	demands := demandsOf(registered)
	for _, leaf := range leaves {
		if leaf.Encrypted || p.Requires(demands.withTags(leaf)) {
			paths = append(paths, leaf.Path)
		}
	}
	return paths
}

func (g Grant) checkProtection(f File) error {
	demands := demandsOf(f.Registered)
	for _, leaf := range f.Leaves {
		if !leaf.Encrypted && g.policy.Requires(demands.withTags(leaf)) {
			return ports.Errorf(ports.ErrCorrupt,
				"column %q is plaintext in it, and the policy or the registry's contract says that it is encrypted: %w",
				leaf.Path.String(), ErrUnprotected)
		}
	}
	if f.Signed || f.Registered == nil {
		return nil
	}
	if slices.ContainsFunc(contract.Leaves(f.Registered.Columns), g.policy.Requires) {
		return ports.Errorf(ports.ErrCorrupt,
			"it is not signed, and the registry's contract %q has encrypted columns: %w",
			f.Registered.Name, ErrUnprotected)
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
		c := d[contract.Fold(path[:depth+1].Key())]
		if c == nil {
			continue
		}
		said.Tags = append(said.Tags, c.Tags...)
		said.Encrypt = said.Encrypt || c.Encrypt || c.KeyID != ""
		said.KeyID = cmp.Or(c.KeyID, said.KeyID)
	}
	return said
}

// withTags adds the tags that the file itself has for the leaf.
func (d demands) withTags(leaf Leaf) contract.Leaf {
	said := d.on(leaf.Path)
	said.Tags = append(said.Tags, leaf.Tags...)
	return said
}

// NewlyEncrypted names the leaves for whose sake a read under one contract would refuse
// a file that was written under another: it has them in plaintext, or is not signed. p may be nil.
func NewlyEncrypted(from, to *contract.Contract, p *policy.Policy) (names []string) {
	old := demandsOf(from)
	wasSigned := slices.ContainsFunc(contract.Leaves(from.Columns), p.Requires)
	for _, leaf := range contract.Leaves(to.Columns) {
		wasPlaintext := old[contract.Fold(leaf.Path.Key())] != nil && !p.Requires(old.on(leaf.Path))
		if p.Requires(leaf) && (wasPlaintext || !wasSigned) {
			names = append(names, leaf.Path.String())
		}
	}
	return names
}
