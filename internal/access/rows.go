package access

import (
	"fmt"
	"slices"

	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/filter"
	"github.com/holonomy-go/holonomy/domain/policy"
)

// rowFilters returns the policy's filter for each schema.
func (s *Survey) rowFilters(unified []contract.Column) (filters []*filter.Predicate, err error) {
	for _, group := range s.Schemas.Groups {
		allowed, err := rowsAllowed(s.grant.access, group.Columns(), unified)
		if err != nil {
			return nil, denied("a row filter of principal %q cannot be applied to %s: %v",
				s.grant.Principal(), group.Files[0], err)
		}
		filters = append(filters, allowed)
	}
	return filters, nil
}

// rowsAllowed returns the filter for files with the columns own, or nil.
func rowsAllowed(access *policy.Access, own, unified []contract.Column) (*filter.Predicate, error) {
	var parts []*filter.Predicate
	for i, f := range slices.Concat(access.Global, access.Selective) {
		missing := f.Missing(own)
		if missing != nil && i < len(access.Global) {
			return nil, fmt.Errorf("it has no column %q", missing.String())
		}
		if missing != nil {
			continue
		}
		part, err := f.Bind(only(own, unified))
		if err != nil {
			return nil, err
		}
		parts = append(parts, part)
	}
	if parts == nil {
		return nil, nil
	}
	return filter.AllOf(parts...), nil
}

// only keeps of the unified columns those that own has, so that a filter never
// tests a namesake in another letter case, which is null in such files.
func only(own, unified []contract.Column) (kept []contract.Column) {
	for _, c := range unified {
		i := slices.IndexFunc(own, func(o contract.Column) bool { return o.Name == c.Name })
		if i < 0 {
			continue
		}
		if own[i].Type.Kind.IsNested() {
			c.Children = only(own[i].Children, c.Children)
		}
		kept = append(kept, c)
	}
	return kept
}
