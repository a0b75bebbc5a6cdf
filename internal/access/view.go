package access

import (
	"errors"
	"slices"

	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/filter"
	"github.com/holonomy-go/holonomy/domain/policy"
	"github.com/holonomy-go/holonomy/ports"
)

const minHashSecret = 16

// A Query is what a reader asks of the files.
type Query struct {
	// Columns are names or dotted paths. The default is all that can be read.
	Columns []string
	Where   *filter.Filter
	// NullOnDenied reads a leaf whose key the KMS denies as nulls.
	NullOnDenied bool
}

// A View is how a read turns the stored columns into what its reader gets. In
// order: the policy's filters see true values, then come the masks, and then the
// reader's filter sees only what the reader could. It does not change.
type View struct {
	// Stored are the top-level columns concerned: the reader's, and then those that are only tested.
	Stored []contract.Column
	// Allowed has the policy's filter for each of the survey's schemas, or nil.
	Allowed []*filter.Predicate
	// Masks has the mask of each column, at any depth, that is not shown as it is, by its path's key.
	Masks map[string]policy.Mask
	// Masked are the Stored columns, with the types that their masks give them.
	Masked []contract.Column
	// Where is the reader's filter, or nil.
	Where *filter.Predicate
	// Shown are what the reader gets of the Masked columns.
	Shown []contract.Column
	// LeftOut are the encrypted columns that a read with no keys does without.
	LeftOut []string

	survey       *Survey
	selection    selection
	nullOnDenied bool
	// shapes are the leaves that are fetched only to tell where the columns round them are null.
	shapes map[string]bool
}

// View leaves out the columns that are neither named nor tested, so the files may
// disagree about those. Before it reads anything, the caller must ask [View.Check].
func (s *Survey) View(q Query) (*View, error) {
	v := &View{survey: s, nullOnDenied: q.NullOnDenied, Masks: map[string]policy.Mask{}}
	all := s.names()
	names := q.Columns
	if len(names) == 0 {
		asked := slices.DeleteFunc(slices.Clone(all), func(name string) bool { return s.unasked[name] })
		names, v.LeftOut = s.readable(asked)
	}
	named, err := topLevelNames(names, all)
	if err != nil {
		return nil, err
	}
	v.Stored, err = s.Schemas.Unify(slices.Concat(named, s.onlyTested(named, q.Where)))
	if err != nil {
		return nil, err
	}
	v.selection, err = selectLeaves(names, v.Stored, all)
	if err != nil {
		return nil, err
	}
	v.Allowed, err = s.rowFilters(v.Stored)
	if err != nil {
		return nil, err
	}
	v.Masked = applyMasks(nil, v.Stored, v.Masks, func(leaf contract.Path) policy.Mask {
		mask := policy.Plaintext.And(s.masks[leaf.Key()])
		isSeen := v.selection[leaf.Key()] || (q.Where != nil && q.Where.Mentions(leaf[0]))
		if mask == policy.Hash && !isSeen { // there is no need to hash it
			return policy.Redact
		}
		return mask
	})
	if q.Where != nil {
		v.Where, err = q.Where.Bind(v.Masked)
		if err != nil {
			return nil, InRequest(err)
		}
	}
	v.shapes = map[string]bool{}
	v.addShapes(nil, v.Stored)
	v.Shown = v.selection.narrow(nil, v.Masked)
	if q.NullOnDenied {
		for _, leaf := range s.Encrypted {
			makeNullable(v.Shown, leaf.Path)
		}
	}
	return v, nil
}

// readable leaves the encrypted columns out of a read with no keys, unless there are no others.
func (s *Survey) readable(all []string) (names, leftOut []string) {
	for _, name := range all {
		if s.grant.noVerify && s.encryptsPartOf(name) {
			leftOut = append(leftOut, name)
		} else {
			names = append(names, name)
		}
	}
	if names == nil {
		return all, nil
	}
	return names, leftOut
}

func (s *Survey) onlyTested(named []string, where *filter.Filter) (tested []string) {
	filters := slices.Concat(s.grant.access.Global, s.grant.access.Selective)
	if where != nil {
		filters = append(filters, where)
	}
	for _, name := range s.Schemas.Names() {
		mentions := func(f *filter.Filter) bool { return f.Mentions(name) }
		if slices.ContainsFunc(filters, mentions) && !slices.Contains(named, name) {
			tested = append(tested, name)
		}
	}
	return tested
}

// Check refuses a view that cannot be given as the policy asks.
func (v *View) Check(hashSecret []byte) error {
	grant := v.survey.grant
	if encrypted := v.Encrypted(); grant.noVerify && len(encrypted) > 0 {
		return denied("column %q is encrypted, so it cannot be read without verifying the file",
			encrypted[0].Path.String())
	}
	for _, leaf := range contract.Leaves(v.Stored) {
		if v.Masks[leaf.Path.Key()] == policy.Hash && len(hashSecret) < minHashSecret {
			return invalid("the policy hashes column %q, which needs a secret of at least %d bytes; "+
				"set HOLONOMY_HASH_SECRET or policy.hash_secret_file", leaf.Path.String(), minHashSecret)
		}
	}
	isCapped := grant.access.Cap != nil && *grant.access.Cap < v.survey.rows
	if grant.forWrite && (len(v.Masks) > 0 || v.HidesRows() || isCapped) {
		return denied("principal %q sees this source masked, filtered or capped, so writing it again would lose data; "+
			"use a role that sees all of it", grant.Principal())
	}
	return nil
}

// HidesRows reports whether the policy filters the rows of any file.
func (v *View) HidesRows() bool {
	return slices.ContainsFunc(v.Allowed, func(p *filter.Predicate) bool { return p != nil })
}

func (v *View) policyTests(leaf contract.Path) bool {
	return slices.ContainsFunc(v.Allowed, func(p *filter.Predicate) bool { return p != nil && p.Tests(leaf) })
}

// Needs reports whether a leaf must be fetched. The key of one that need not is never asked for.
func (v *View) Needs(leaf contract.Path) bool {
	return (v.readerWants(leaf) && !v.redacts(leaf)) || v.policyTests(leaf) || v.shapes[leaf.Key()]
}

func (v *View) readerWants(leaf contract.Path) bool {
	return v.selection[leaf.Key()] || (v.Where != nil && v.Where.Tests(leaf))
}

func (v *View) redacts(column contract.Path) bool { return hidesAll(v.Masks[column.Key()]) }

// addShapes fetches one visible leaf of each nested column of which only redacted
// parts are wanted. Otherwise that column would be null in every row.
func (v *View) addShapes(parent contract.Path, columns []contract.Column) {
	for _, c := range columns {
		path := parent.Child(c.Name)
		if !c.Type.Kind.IsNested() || v.redacts(path) {
			continue
		}
		v.addShapes(path, c.Children)
		var leaves []contract.Path
		for _, leaf := range contract.Leaves(c.Children) {
			leaves = append(leaves, slices.Concat(path, leaf.Path))
		}
		if slices.ContainsFunc(leaves, v.readerWants) && !slices.ContainsFunc(leaves, v.Needs) {
			visible := slices.DeleteFunc(leaves, v.redacts)
			v.shapes[visible[0].Key()] = true
		}
	}
}

// Encrypted returns the encrypted leaves that must be fetched.
func (v *View) Encrypted() (leaves []EncryptedLeaf) {
	for _, leaf := range v.survey.Encrypted {
		if v.Needs(leaf.Path) {
			leaves = append(leaves, leaf)
		}
	}
	return leaves
}

// MaskNames lists the masks that apply, by leaf.
func (v *View) MaskNames() map[string]string {
	names := map[string]string{}
	for _, leaf := range contract.Leaves(v.Stored) {
		if mask := v.Masks[leaf.Path.Key()]; mask != 0 {
			names[leaf.Path.String()] = mask.String()
		}
	}
	return names
}

// ReadsAsNulls reports whether a leaf whose key cannot be had, for the reason err, may be read as nulls.
func (v *View) ReadsAsNulls(leaf contract.Path, err error) bool {
	return v.nullOnDenied && errors.Is(err, ports.ErrDenied) && !v.policyTests(leaf)
}

// HidesStatistics reports whether the reader's filter must do without a column's
// statistics, since what is skipped can be seen, and would tell of hidden values.
// Those of a plaintext column tell no more than a plaintext footer does.
func (v *View) HidesStatistics(column contract.Path, footerEncrypted bool) bool {
	if v.HidesRows() && footerEncrypted {
		return true
	}
	if (v.HidesRows() || v.nullOnDenied) && v.survey.encryptsPartOf(column[0]) {
		return true
	}
	return v.IsMasked(column)
}

// IsMasked reports whether a mask applies to one of the Stored columns, at any depth, or to a part of it.
func (v *View) IsMasked(column contract.Path) bool {
	top := slices.IndexFunc(v.Stored, func(c contract.Column) bool { return c.Name == column[0] })
	return slices.ContainsFunc(contract.Leaves(v.Stored[top:top+1]), func(l contract.Leaf) bool {
		return l.Path.Within(column) && v.Masks[l.Path.Key()] != 0
	})
}
