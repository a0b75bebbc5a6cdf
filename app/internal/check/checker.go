// Package check holds a stream of batches to a contract, and hands on the rows that
// keep it, in plain types and in parts of a bounded size.
package check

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

// Accept is given rows that keep the contract. It must retain them to keep them.
type Accept func(part arrow.RecordBatch) error

// Reject is given a part, and its bad rows, which rise.
type Reject func(part arrow.RecordBatch, bad []BadRow) error

// Options govern a Checker.
type Options struct {
	Allocator memory.Allocator
	// RowGroupBytes keeps the parts well below the size at which a row group or a file ends.
	RowGroupBytes int64
	// Reject, if set, takes the bad rows. Then only what is wrong
	// with a whole column, or cannot be stored even in a quarantine, stops the rest.
	Reject Reject
}

// A Checker serves one goroutine at a time. After the first violation it lets
// nothing through, and only adds to its report.
type Checker struct {
	opts     Options
	contract *contract.Contract
	schema   *arrow.Schema
	values   *columns.Checker
	unique   []*uniqueRule
	report   contract.ViolationError
	rejected int64
	// beyondRows is set by a violation that taking out rows cannot mend.
	beyondRows bool
	// awaited are the columns that a directory's name has a value for, and no row yet.
	awaited map[string]ports.Location

	// What was learnt from the last schema.
	matched  *arrow.Schema
	unusable map[string]bool // columns whose values cannot be checked
	// unexpanded is the contract's schema, but for the dictionaries that are checked as they are.
	unexpanded *arrow.Schema
}

// New takes a valid contract.
func New(c *contract.Contract, opts Options) (*Checker, error) {
	keyed := withRequiredKey(c)
	values, err := columns.NewChecker(keyed)
	if err != nil {
		return nil, err
	}
	return &Checker{
		opts: opts, contract: keyed, schema: schema.Arrow(c.Columns), values: values, unique: uniqueRulesOf(c),
		report: contract.ViolationError{Contract: c.Name}, awaited: map[string]ports.Location{},
	}, nil
}

// Report returns all that has been found, of rejected rows too, and the number of rows checked.
func (c *Checker) Report() *contract.ViolationError { return new(c.report) }

// Violations returns what stops the stream, or nil.
func (c *Checker) Violations() error {
	if len(c.report.Violations) == 0 || (c.opts.Reject != nil && !c.beyondRows) {
		return nil
	}
	return c.Report()
}

// Check hands a batch to accept, which may be nil. A violation is not among its errors.
func (c *Checker) Check(ctx context.Context, batch source.Batch, accept Accept) error {
	c.match(batch.Rows.Schema())
	rows := c.usable(batch.Rows)
	defer rows.Release()
	if c.unexpanded == nil {
		c.unexpanded = columns.KeepingDictionaries(c.schema, rows.Schema())
	}
	faulty := c.noteFaults(batch)
	for part := range columns.Split(rows, c.schema, min(columns.MaxPartBytes, c.opts.RowGroupBytes/4+1)) {
		if part.Bytes > columns.MaxRowBytes {
			return ports.Errorf(ports.ErrInvalid, "row %d is larger than the limit of %d MiB",
				c.report.RowsChecked+int64(part.Start)+1, columns.MaxRowBytes>>20)
		}
		conformed, err := columns.Conform(c.opts.Allocator, c.unexpanded, rows, part.Start, part.Rows)
		if err != nil {
			return err
		}
		err = c.checkPart(ctx, conformed, origin{batch, part.Start, faulty}, accept)
		conformed.Release()
		if err != nil {
			return err
		}
	}
	c.report.RowsChecked += rows.NumRows()
	return nil
}

// An origin is where in a batch a part comes from.
type origin struct {
	source.Batch
	start  int
	faulty map[cell]bool
}

func (c *Checker) checkPart(ctx context.Context, unexpanded arrow.RecordBatch, from origin, accept Accept) error {
	var part arrow.RecordBatch // which stays nil if only the values are checked
	if accept != nil || len(c.unique) > 0 || len(c.awaited) > 0 {
		var err error
		if part, err = columns.Expand(c.opts.Allocator, c.schema, unexpanded); err != nil {
			return err
		}
		defer part.Release()
	}
	c.noteDirectoryValues(part)
	failures, err := c.values.Check(ctx, unexpanded, part)
	if err != nil {
		return err
	}
	for i := range failures {
		c.noteFailure(&failures[i], from)
	}
	failures, err = c.checkKeys(part, from, failures)
	if err != nil {
		return err
	}
	switch {
	case accept == nil || c.Violations() != nil:
		return nil
	case c.opts.Reject != nil:
		return c.sift(part, c.badRows(from, int(part.NumRows()), failures), accept)
	}
	return accept(part)
}

// Finish makes the checks that need all the rows.
func (c *Checker) Finish() error {
	if err := c.checkRowCount(); err != nil {
		return err
	}
	return c.checkDirectoryValues()
}

var unnamedIndex = regexp.MustCompile(`^__(index_level_\d+|null_dask_index)__$`)

// IsUnnamedIndex knows the columns in which pandas and Dask save a frame's row labels.
func IsUnnamedIndex(c contract.Column) bool { return unnamedIndex.MatchString(c.Name) }

func (c *Checker) match(s *arrow.Schema) {
	if s == c.matched || (c.matched != nil && s.Equal(c.matched)) {
		return
	}
	c.matched, c.unexpanded = s, nil
	c.unusable = map[string]bool{}
	actual := schema.Columns(s.Fields())
	found := c.contract.Match(slices.DeleteFunc(slices.Clone(actual), func(column contract.Column) bool {
		return IsUnnamedIndex(column) && !c.schema.HasField(column.Name)
	}))
	if len(found) == 0 {
		return
	}
	c.report.Add(advise(found, actual, c.contract.Columns)...)
	c.beyondRows = true
	for _, column := range c.contract.Columns {
		var namesakes []contract.Column
		for _, i := range s.FieldIndices(column.Name) {
			namesakes = append(namesakes, actual[i])
		}
		alone := contract.Contract{Columns: []contract.Column{column}}
		c.unusable[column.Name] = len(alone.Match(namesakes)) > 0
	}
}

// usable leaves out the columns that do not match, so that the others are still checked.
func (c *Checker) usable(batch arrow.RecordBatch) arrow.RecordBatch {
	if len(c.unusable) == 0 {
		batch.Retain()
		return batch
	}
	var fields []arrow.Field
	var arrays []arrow.Array
	for i, f := range batch.Schema().Fields() {
		if unusable, known := c.unusable[f.Name]; known && !unusable {
			fields = append(fields, f)
			arrays = append(arrays, batch.Column(i))
		}
	}
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), arrays, batch.NumRows())
}
