package app

import (
	"errors"
	"fmt"
	"slices"

	"github.com/holonomy-go/holonomy/app/internal/columns"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/filter"
	"github.com/holonomy-go/holonomy/domain/policy"
	"github.com/holonomy-go/holonomy/ports"
)

const minHashSecret = 16

// A view is how a read turns the stored columns into what its caller gets. In
// order: the policy's filters see true values, then come the masks, and then the
// caller's filter sees only what the caller could.
type view struct {
	// stored are the top-level columns concerned: the caller's, and then those that are only tested.
	stored []contract.Column
	// selection has the leaves of those that the caller gets.
	selection selection
	masker    *columns.Masker
	// allowed has the policy's filter for each of the survey's groups, or nil.
	allowed []*filter.Predicate
	where   *filter.Predicate
}

// view leaves out the columns that are neither named nor tested, so files may disagree about those.
func (d *dataset) view(names []string, where *filter.Filter) (v *view, err error) {
	access := d.guard.access
	filters := slices.Concat(access.Global, access.Selective)
	if where != nil {
		filters = append(filters, where)
	}
	all := d.survey.Names()
	tops, err := topLevelNames(names, all)
	if err != nil {
		return nil, err
	}
	taken := map[string]bool{}
	for _, name := range tops {
		taken[name] = true
	}
	tested := slices.DeleteFunc(slices.Clone(all), func(name string) bool {
		return taken[name] || !slices.ContainsFunc(filters, func(f *filter.Filter) bool { return f.Mentions(name) })
	})
	v = &view{}
	if v.stored, err = d.survey.Unify(slices.Concat(tops, tested)); err != nil {
		return nil, err
	}
	if v.selection, err = selectLeaves(names, v.stored, all); err != nil {
		return nil, err
	}
	for _, group := range d.survey.Groups {
		allowed, err := rowsAllowed(access, group.Columns(), v.stored)
		if err != nil {
			return nil, ports.Errorf(ports.ErrDenied, "a row filter of principal %q cannot be applied to %s: %v", access.Principal, group.Files[0], err)
		}
		v.allowed = append(v.allowed, allowed)
	}
	v.masker = columns.NewMasker(v.stored, func(path contract.Path) policy.Mask {
		m := max(policy.Plaintext, d.masks[path.Key()])
		// What only the policy tests is never shown, so there is no need to hash it.
		if m == policy.Hash && !taken[path[0]] && (where == nil || !where.Mentions(path[0])) {
			return policy.Redact
		}
		return m
	}, d.op.config.HashSecret)
	if where != nil {
		v.where, err = where.Bind(v.masker.Columns)
	}
	return v, err
}

// rowsAllowed returns the filter for files with the columns own, or nil.
func rowsAllowed(access *policy.Access, own, unified []contract.Column) (*filter.Predicate, error) {
	all := &filter.Predicate{Op: filter.All}
	for i, f := range slices.Concat(access.Global, access.Selective) {
		if missing := f.Missing(own); missing != nil && i < len(access.Global) {
			return nil, fmt.Errorf("it has no column %q", missing.String())
		} else if missing == nil {
			part, err := f.Bind(only(own, unified))
			if err != nil {
				return nil, err
			}
			all.Parts = append(all.Parts, part)
		}
	}
	if all.Parts == nil {
		return nil, nil
	}
	return all, nil
}

// only keeps of the unified columns those that own has, so that a filter never
// tests a namesake in another letter case, which is null in such files.
func only(own, unified []contract.Column) (kept []contract.Column) {
	for _, c := range unified {
		if i := slices.IndexFunc(own, func(o contract.Column) bool { return o.Name == c.Name }); i >= 0 {
			if own[i].Type.Kind.IsNested() {
				c.Children = only(own[i].Children, c.Children)
			}
			kept = append(kept, c)
		}
	}
	return kept
}

func (v *view) filtersRows() bool {
	return slices.ContainsFunc(v.allowed, func(p *filter.Predicate) bool { return p != nil })
}

// policyTests reports whether a policy filter needs a leaf.
func (v *view) policyTests(leaf contract.Path) bool {
	return slices.ContainsFunc(v.allowed, func(p *filter.Predicate) bool { return p != nil && p.Tests(leaf) })
}

// needs reports whether a leaf of one of the stored columns must be fetched.
func (v *view) needs(leaf contract.Path) bool {
	forCaller := v.selection[leaf.Key()] || (v.where != nil && v.where.Tests(leaf))
	return (forCaller && v.masker.Masks[leaf.Key()] != policy.Redact) || v.policyTests(leaf)
}

// masks lists the masks that apply, by column.
func (v *view) masks() map[string]string {
	masks := map[string]string{}
	for _, leaf := range contract.Leaves(v.stored) {
		if m := v.masker.Masks[leaf.Path.Key()]; m != 0 {
			masks[leaf.Path.String()] = m.String()
		}
	}
	return masks
}

// check refuses a view that cannot be given as the policy asks.
func (v *view) check(d *dataset) error {
	for column, mask := range v.masks() {
		if mask == policy.Hash.String() && len(d.op.config.HashSecret) < minHashSecret {
			return ports.Errorf(ports.ErrInvalid, "the policy hashes column %q, which needs a secret of at least %d bytes; set HOLONOMY_HASH_SECRET or policy.hash_secret_file", column, minHashSecret)
		}
	}
	access := d.guard.access
	if d.guard.asSource && (len(v.masker.Masks) > 0 || v.filtersRows() || (access.Cap != nil && *access.Cap < d.rows)) {
		return ports.Errorf(ports.ErrDenied, "principal %q sees this source masked, filtered or capped, so writing it again would lose data; use a role that sees all of it", access.Principal)
	}
	return nil
}

// forgives reports whether a leaf whose key cannot be had may be read as nulls.
func (s *scan) forgives(leaf contract.Path, err error) bool {
	return s.nullOnDenied && errors.Is(err, ports.ErrDenied) && !s.view.policyTests(leaf)
}
