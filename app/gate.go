package app

import (
	"context"
	"regexp"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/holonomy-go/holonomy/app/internal/columns"
	"github.com/holonomy-go/holonomy/app/internal/schema"
	"github.com/holonomy-go/holonomy/app/internal/source"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/ports"
)

const (
	// partBytes is how much of a batch is checked and encoded at a time.
	partBytes   = 8 << 20
	maxRowBytes = 120 << 20
)

// A gate checks a stream of batches against a contract. After the first
// violation it lets nothing through, and only adds to its report.
type gate struct {
	ctx       context.Context
	contract  *contract.Contract
	schema    *arrow.Schema
	checker   *columns.Checker
	mem       memory.Allocator
	partBytes int64
	report    contract.ViolationError
	// sift, if set, takes the bad rows out of a part, so that only what is wrong
	// with a whole column, or cannot be stored even in a quarantine, stops the rest.
	sift    func(part arrow.RecordBatch, bad map[int]*badRow, accept func(arrow.RecordBatch) error) error
	stopped bool
	// awaited are the columns that a directory's name has a value for, and no row yet.
	awaited map[string]ports.Location

	// What was learnt from the last schema.
	matched  *arrow.Schema
	unusable map[string]bool // columns whose values cannot be checked
}

func (op *operation) newGate(c *contract.Contract) (*gate, error) {
	checker, err := columns.NewChecker(c)
	return &gate{
		ctx: op.ctx, contract: c, schema: schema.Arrow(c.Columns), checker: checker, mem: op.config.Allocator,
		partBytes: min(partBytes, op.config.RowGroupBytes/4+1), report: contract.ViolationError{Contract: c.Name},
	}, err
}

// violations returns what has been found so far, or nil.
func (g *gate) violations() error {
	if len(g.report.Violations) == 0 || (g.sift != nil && !g.stopped) {
		return nil
	}
	report := g.report
	return &report
}

// pass checks a batch, and hands it to accept in parts of plain types, which
// accept must retain to keep. accept may be nil. A violation is not among its errors.
func (g *gate) pass(batch source.Batch, accept func(arrow.RecordBatch) error) error {
	g.match(batch.Rows.Schema())
	rows := g.usable(batch.Rows)
	defer rows.Release()
	faulty := g.noteFaults(batch)
	for part := range columns.Split(rows, g.schema, g.partBytes) {
		if part.Bytes > maxRowBytes {
			return ports.Errorf(ports.ErrInvalid, "row %d is larger than the limit of %d MiB", g.report.RowsChecked+int64(part.Start)+1, maxRowBytes>>20)
		}
		plain, err := columns.Conform(g.mem, g.schema, rows, part.Start, part.Rows)
		if err != nil {
			return err
		}
		g.noteValues(plain)
		failures, err := g.checker.Check(g.ctx, plain)
		for i := range failures {
			g.noteFailure(&failures[i], part.Start, batch.Lines, faulty)
		}
		switch {
		case err != nil || accept == nil || g.violations() != nil:
		case g.sift != nil:
			err = g.sift(plain, g.badRows(batch, part.Start, part.Rows, failures), accept)
		default:
			err = accept(plain)
		}
		if plain.Release(); err != nil {
			return err
		}
	}
	g.report.RowsChecked += rows.NumRows()
	return nil
}

var unnamedIndex = regexp.MustCompile(`^__(index_level_\d+|null_dask_index)__$`)

// isUnnamedIndex knows the columns in which pandas and Dask save a frame's row labels.
func isUnnamedIndex(c contract.Column) bool { return unnamedIndex.MatchString(c.Name) }

func (g *gate) match(s *arrow.Schema) {
	if s == g.matched || (g.matched != nil && s.Equal(g.matched)) {
		return
	}
	actual := schema.Columns(s.Fields())
	found := g.contract.Match(slices.DeleteFunc(slices.Clone(actual), func(c contract.Column) bool {
		return isUnnamedIndex(c) && !g.schema.HasField(c.Name)
	}))
	g.report.Add(found...)
	g.matched, g.unusable, g.stopped = s, map[string]bool{}, g.stopped || len(found) > 0
	if len(found) == 0 {
		return
	}
	for _, c := range g.contract.Columns {
		var namesakes []contract.Column
		for _, i := range s.FieldIndices(c.Name) {
			namesakes = append(namesakes, actual[i])
		}
		alone := contract.Contract{Columns: []contract.Column{c}}
		g.unusable[c.Name] = len(alone.Match(namesakes)) > 0
	}
}

// usable leaves out the columns that do not match, so that the others are still checked.
func (g *gate) usable(batch arrow.RecordBatch) arrow.RecordBatch {
	if len(g.unusable) == 0 {
		batch.Retain()
		return batch
	}
	var fields []arrow.Field
	var arrays []arrow.Array
	for i, f := range batch.Schema().Fields() {
		if unusable, known := g.unusable[f.Name]; known && !unusable {
			fields, arrays = append(fields, f), append(arrays, batch.Column(i))
		}
	}
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), arrays, batch.NumRows())
}

// A cell is a column in a row of a batch, or with no column the whole row.
type cell struct {
	row    int
	column string
}

func (g *gate) noteFaults(batch source.Batch) map[cell]bool {
	faulty := map[cell]bool{}
	for _, f := range batch.Faults {
		faulty[cell{f.Row, f.Column}] = true
		g.note(contract.Violation{Column: f.Column, Rule: f.Rule, Detail: f.Detail}, []int{f.Row}, batch.Lines)
	}
	return faulty
}

// noteFailure counts f's rows from the start of the batch, and takes out the
// nulls that stand for text that could not be read.
func (g *gate) noteFailure(f *columns.Failure, start int, lines []int64, faulty map[cell]bool) {
	column := f.Path.String()
	for i := range f.Rows {
		f.Rows[i] += start
	}
	f.Rows = slices.DeleteFunc(f.Rows, func(row int) bool {
		return f.Rule == contract.RuleRequired && (faulty[cell{row, column}] || faulty[cell{row, ""}])
	})
	if len(f.Rows) > 0 && !g.unusable[f.Path[0]] {
		g.stopped = g.stopped || f.Rule == contract.RuleValue
		g.note(contract.Violation{Column: column, Rule: f.Rule, Detail: f.Detail}, slices.Clone(f.Rows), lines)
	}
}

func (g *gate) note(v contract.Violation, rows []int, lines []int64) {
	v.Count = int64(len(rows))
	rows = slices.Compact(rows)
	for _, row := range rows[:min(len(rows), contract.MaxRowsListed)] {
		v.Rows = append(v.Rows, g.report.RowsChecked+int64(row)+1)
		if lines != nil {
			v.Lines = append(v.Lines, lines[row])
		}
	}
	g.report.Add(v)
}
