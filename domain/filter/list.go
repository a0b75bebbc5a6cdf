package filter

import (
	"slices"
	"sort"
	"sync"

	"github.com/holonomy-go/holonomy/domain/scalar"
)

// A valueOrder has the places of a list's values, from the least value to the greatest.
// It is worked out when it is first needed.
type valueOrder struct {
	once   sync.Once
	places []int32
}

// hasValueIn reports whether one of the values of an IN is within some bounds, which have a Min.
func (p *Predicate) hasValueIn(bounds scalar.Range) bool {
	p.order.once.Do(p.sortValues)
	places := p.order.places
	first := sort.Search(len(places), func(i int) bool { return compare(p.Values[places[i]], *bounds.Min) >= 0 })
	return first < len(places) && bounds.Contains(p.Values[places[first]])
}

func (p *Predicate) sortValues() {
	places := make([]int32, len(p.Values))
	for i := range places {
		places[i] = int32(i)
	}
	slices.SortFunc(places, func(a, b int32) int { return compare(p.Values[a], p.Values[b]) })
	p.order.places = places
}

// compare is [scalar.Compare], without its allocations for whole numbers.
func compare(a, b scalar.Value) int {
	if a.Units != nil && a.Units.IsInt() && b.Units.IsInt() {
		return a.Units.Num().Cmp(b.Units.Num())
	}
	return scalar.Compare(a, b)
}
