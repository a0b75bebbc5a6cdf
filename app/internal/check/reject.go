package check

import (
	"cmp"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/holonomy-go/holonomy/app/internal/columns"
	"github.com/holonomy-go/holonomy/app/internal/source"
	"github.com/holonomy-go/holonomy/domain/contract"
)

// A BadRow is what is known against one row of a part.
type BadRow struct {
	// Index is its place in the part, and Row its number in the source. Line is 0 if there is none.
	Index     int
	Row, Line int64
	// Reasons hold no value.
	Reasons []string
	Faults  []source.Fault
}

// badRows gathers the faults and the failures of a part that has n rows.
func (c *Checker) badRows(from origin, n int, failures []columns.Failure) []BadRow {
	bad := map[int]BadRow{}
	note := func(row int, column string, rule contract.Rule, detail string, faults ...source.Fault) {
		r := bad[row]
		r.Index = row - from.start
		r.Row = c.report.RowsChecked + int64(row) + 1
		if from.Lines != nil {
			r.Line = from.Lines[row]
		}
		if rule == contract.RuleUnexpectedColumn { // its name comes from the data, and the reason is plaintext
			column = ""
		}
		if reason := cmp.Or(column, "the row") + " " + detail; !slices.Contains(r.Reasons, reason) {
			r.Reasons = append(r.Reasons, reason)
		}
		r.Faults = append(r.Faults, faults...)
		bad[row] = r
	}
	first, _ := slices.BinarySearchFunc(from.Faults, from.start, func(f source.Fault, row int) int {
		return f.Row - row
	})
	for _, f := range from.Faults[first:] {
		if f.Row >= from.start+n {
			break
		}
		note(f.Row, f.Column, f.Rule, f.Detail, f)
	}
	for _, f := range failures {
		for _, row := range f.Rows {
			note(row, f.Path.String(), f.Rule, f.Detail)
		}
	}
	return slices.SortedFunc(maps.Values(bad), func(a, b BadRow) int { return a.Index - b.Index })
}

// sift rejects the bad rows of a part, and gives accept the others.
func (c *Checker) sift(part arrow.RecordBatch, bad []BadRow, accept Accept) error {
	if len(bad) == 0 {
		return accept(part)
	}
	c.rejected += int64(len(bad))
	if err := c.opts.Reject(part, bad); err != nil {
		return err
	}
	var others []int
	for row := range int(part.NumRows()) {
		if len(bad) > 0 && bad[0].Index == row {
			bad = bad[1:]
		} else {
			others = append(others, row)
		}
	}
	if others == nil {
		return nil
	}
	good, err := columns.Take(c.opts.Allocator, part.Schema(), part, others)
	if err != nil {
		return err
	}
	defer good.Release()
	return accept(good)
}
