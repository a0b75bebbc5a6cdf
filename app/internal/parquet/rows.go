package parquet

import (
	"cmp"
	"slices"
)

// Rows are ranges that are in order, and that neither touch nor are empty.
type Rows []Range

// Plus adds a range that starts no earlier than the last. It also takes in a gap of up to so many rows before it.
func (r Rows) Plus(next Range, gap int64) Rows {
	if last := len(r) - 1; last >= 0 && next.Start-r[last].End <= gap {
		r[last].End = max(r[last].End, next.End)
		return r
	}
	return append(r, next)
}

// Count returns the number of rows.
func (r Rows) Count() (n int64) {
	for _, each := range r {
		n += each.End - each.Start
	}
	return n
}

// Or returns the rows that are in either.
func (r Rows) Or(other Rows) (either Rows) {
	all := slices.Concat(r, other)
	slices.SortFunc(all, func(a, b Range) int { return cmp.Compare(a.Start, b.Start) })
	for _, each := range all {
		either = either.Plus(each, 0)
	}
	return either
}

// And returns the rows that are in both.
func (r Rows) And(other Rows) (both Rows) {
	for len(r) > 0 && len(other) > 0 {
		shared := Range{Start: max(r[0].Start, other[0].Start), End: min(r[0].End, other[0].End)}
		if shared.Start < shared.End {
			both = append(both, shared)
		}
		if r[0].End < other[0].End {
			r = r[1:]
		} else {
			other = other[1:]
		}
	}
	return both
}

// AllRows returns those of a row group.
func (f *File) AllRows(group int) Rows {
	if f.GroupRows(group) == 0 {
		return nil
	}
	return Rows{{End: f.GroupRows(group)}}
}
