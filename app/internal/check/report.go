package check

import (
	"slices"

	"github.com/holonomy-go/holonomy/app/internal/columns"
	"github.com/holonomy-go/holonomy/app/internal/source"
	"github.com/holonomy-go/holonomy/domain/contract"
)

// A cell is a column in a row of a batch, or with no column the whole row.
type cell struct {
	row    int
	column string
}

// noteFaults reports the text that could not be read, and returns where it was.
func (c *Checker) noteFaults(batch source.Batch) map[cell]bool {
	faulty := map[cell]bool{}
	for _, f := range batch.Faults {
		faulty[cell{f.Row, f.Column}] = true
		v := contract.Violation{Column: f.Column, Rule: f.Rule, Detail: f.Detail, Remedies: f.Remedies}
		c.note(v, []int{f.Row}, batch.Lines)
	}
	return faulty
}

// noteFailure counts f's rows from the start of the batch, and takes out the
// nulls that stand for text that could not be read.
func (c *Checker) noteFailure(f *columns.Failure, from origin) {
	column := f.Path.String()
	for i := range f.Rows {
		f.Rows[i] += from.start
	}
	f.Rows = slices.DeleteFunc(f.Rows, func(row int) bool {
		return f.Rule == contract.RuleRequired && (from.faulty[cell{row, column}] || from.faulty[cell{row, ""}])
	})
	if len(f.Rows) == 0 || c.unusable[f.Path[0]] {
		return
	}
	if f.Rule == contract.RuleValue {
		c.beyondRows = true
	}
	c.note(contract.Violation{Column: column, Rule: f.Rule, Detail: f.Detail}, slices.Clone(f.Rows), from.Lines)
}

func (c *Checker) note(v contract.Violation, rows []int, lines []int64) {
	v.Count = int64(len(rows))
	rows = slices.Compact(rows)
	for _, row := range rows[:min(len(rows), contract.MaxRowsListed)] {
		v.Rows = append(v.Rows, c.report.RowsChecked+int64(row)+1)
		if lines != nil {
			v.Lines = append(v.Lines, lines[row])
		}
	}
	c.report.Add(v)
}
