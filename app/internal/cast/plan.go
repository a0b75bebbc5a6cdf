// Package cast converts typed columns to a contract's types where no value changes.
// A value that would change becomes a null and a [source.Fault], as unreadable text does.
package cast

import (
	"slices"

	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/scalar"
)

// Possible reports whether values of one type can be values of another.
func Possible(from, to scalar.Type) bool {
	switch {
	case isNumber(from):
		return isNumber(to)
	case isWallClock(from):
		return isWallClock(to)
	case from.Kind == scalar.Timestamp: // an instant is the same in every zone
		return to.Kind == scalar.Timestamp && to.Timezone != ""
	case from.Kind == scalar.Time, from.Kind == scalar.Duration:
		return to.Kind == from.Kind
	case from.Kind == scalar.Binary:
		return to.Kind == scalar.String || to.Kind == scalar.UUID
	case from.Kind == scalar.String, from.Kind == scalar.UUID:
		return to.Kind == scalar.Binary
	}
	return false
}

func isNumber(t scalar.Type) bool {
	if t.Kind == scalar.Decimal { // Arrow allows any scale, and a power of ten is worked out from it
		return -scalar.MaxPrecision <= t.Scale && t.Scale <= scalar.MaxPrecision
	}
	return t.Kind.IsInteger() || t.Kind.IsFloat()
}

func isWallClock(t scalar.Type) bool {
	return t.Kind == scalar.Date32 || t.Kind == scalar.Date64 || (t.Kind == scalar.Timestamp && t.Timezone == "")
}

// A plan casts one column, or one part of a nested column.
type plan struct {
	path contract.Path
	// from and to have one shape, and nothing in them is required. What cannot
	// be cast has the same type in both, and is left for the checks to refuse.
	from, to contract.Column
	children []*plan
	changes  bool
}

// newPlan takes a column of the data, and those of the contract that are beside it.
func newPlan(parent contract.Path, actual contract.Column, wanted []contract.Column) *plan {
	bare := contract.Column{Name: actual.Name, Type: actual.Type}
	p := &plan{path: parent.Child(actual.Name), from: bare, to: bare}
	var want contract.Column
	if i := slices.IndexFunc(wanted, func(c contract.Column) bool { return c.Name == actual.Name }); i >= 0 {
		want = wanted[i]
	}
	if !actual.Type.Same(want.Type) && Possible(actual.Type, want.Type) {
		p.to.Type = want.Type
		p.changes = true
	}
	if actual.Type.Kind != want.Type.Kind {
		want.Children = nil
	}
	for _, c := range actual.Children {
		child := newPlan(p.path, c, want.Children)
		p.children = append(p.children, child)
		p.from.Children = append(p.from.Children, child.from)
		p.to.Children = append(p.to.Children, child.to)
		p.changes = p.changes || child.changes
	}
	return p
}

// isPlain reports whether a column has a plain Arrow type: one whose parts have known types, and names of their own.
func isPlain(c contract.Column) bool {
	names := map[string]bool{}
	for _, child := range c.Children {
		if names[child.Name] || !isPlain(child) {
			return false
		}
		names[child.Name] = true
	}
	return c.Type.Kind != 0
}
