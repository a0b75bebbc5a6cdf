package filter

import (
	"math"
	"slices"

	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/scalar"
)

// Stats are what is known of a column in a group of rows. The zero value knows nothing.
type Stats struct {
	// Bounds contains every value but NaN. Its ends need not be values, as when
	// a long string was cut short.
	Bounds          scalar.Range
	NoNull, AllNull bool
	NoNaN           bool
}

// Constant returns the Stats of a column that is v in every row, or null if v is nil.
func Constant(v *scalar.Value) Stats {
	if v != nil && math.IsNaN(v.Float) {
		return Stats{NoNull: true}
	}
	return Stats{Bounds: scalar.Range{Min: v, Max: v}, NoNull: v != nil, AllNull: v == nil, NoNaN: true}
}

// MayMatch returns false only if no row that the statistics describe can meet the predicate.
// statsOf gives a column's statistics in the units of the type that it is passed.
func (p *Predicate) MayMatch(statsOf func(contract.Path, scalar.Type) Stats) bool {
	switch p.Op {
	case All:
		return !slices.ContainsFunc(p.Parts, func(part *Predicate) bool { return !part.MayMatch(statsOf) })
	case Any:
		return slices.ContainsFunc(p.Parts, func(part *Predicate) bool { return part.MayMatch(statsOf) })
	}
	s := statsOf(p.Column, p.Type)
	least, greatest := s.Bounds.Min, s.Bounds.Max
	switch {
	case p.Op == IsNull && !p.Negated:
		return !s.NoNull
	case p.Op == IsNull || s.AllNull:
		return !s.AllNull
	case least == nil || greatest == nil, p.Negated && p.Type.Kind.IsFloat() && !s.NoNaN:
		return true
	case p.Op == In && p.Negated:
		return scalar.Compare(*least, *greatest) != 0 || !p.hasValueIn(s.Bounds)
	case p.Op == In:
		return p.hasValueIn(s.Bounds)
	case p.Negated: // the range has an upper bound only
		return !p.Range.Contains(*greatest)
	}
	return p.Range.Contains(*least)
}
