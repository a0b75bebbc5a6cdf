// Package mapping is the step between a source and its contract. In order, it renames and leaves
// out columns, adds those that are in the names of the source's directories, calls an embedder's
// transform, leaves out extra columns, and casts. What still does not fit is for the checks to refuse.
package mapping

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/holonomy-go/holonomy/app/internal/budget"
	"github.com/holonomy-go/holonomy/app/internal/cast"
	"github.com/holonomy-go/holonomy/app/internal/source"
	"github.com/holonomy-go/holonomy/domain/contract"
)

// Options govern a Step.
type Options struct {
	Names source.Names
	// IsText is set if the reader of the text has applied Names already.
	IsText bool
	Cast   bool
	// Transform may be nil. It is as an app.Transform.
	Transform func(context.Context, arrow.RecordBatch) (arrow.RecordBatch, error)

	Allocator memory.Allocator
	Warn      func(string)
}

// Next is given mapped rows. It must retain them to keep them.
type Next func(source.Batch) error

// A Step maps the batches of one source. It serves one goroutine at a time.
type Step struct {
	opts     Options
	contract *contract.Contract
	// wanted has the contract's top-level columns by their names, and folded by [contract.Fold] of those.
	wanted, folded map[string]*contract.Column

	directories []directoryColumn
	// warned are the extra columns that a warning has named.
	warned      map[string]bool
	warnedBytes int
	gained      int64
}

// New refuses names that contradict one another.
func New(c *contract.Contract, opts Options) (*Step, error) {
	if err := opts.Names.Validate(); err != nil {
		return nil, err
	}
	s := &Step{
		opts: opts, contract: c, warned: map[string]bool{},
		wanted: map[string]*contract.Column{}, folded: map[string]*contract.Column{},
	}
	for i, column := range c.Columns {
		s.wanted[column.Name] = &c.Columns[i]
		s.folded[contract.Fold(column.Name)] = &c.Columns[i]
	}
	return s, nil
}

// Map gives next what becomes of a batch, in any number of parts.
func (s *Step) Map(ctx context.Context, batch source.Batch, next Next) error {
	return s.mapBatch(ctx, batch, s.opts.Cast, next)
}

// MapAndCast is Map for a batch that is cast whatever the options say.
func (s *Step) MapAndCast(ctx context.Context, batch source.Batch, next Next) error {
	return s.mapBatch(ctx, batch, true, next)
}

func (s *Step) mapBatch(ctx context.Context, batch source.Batch, casts bool, next Next) error {
	named, err := s.rename(batch.Rows)
	if err != nil {
		return err
	}
	defer named.Release()
	batch.Rows, err = s.addDirectoryColumns(named)
	if err != nil {
		return err
	}
	defer batch.Rows.Release()
	fit := func(rows arrow.RecordBatch) error { return s.fit(ctx, rows, casts, next) }
	switch {
	case s.opts.Transform != nil:
		return s.transform(ctx, batch, fit, next)
	case s.opts.IsText: // which has been read as the contract's columns
		return next(batch)
	}
	return fit(batch.Rows)
}

// fit leaves out the extra columns, and casts the rest.
func (s *Step) fit(ctx context.Context, rows arrow.RecordBatch, casts bool, next Next) error {
	rows, err := s.dropExtras(rows)
	if err != nil {
		return err
	}
	defer rows.Release()
	if !casts {
		return next(source.Batch{Rows: rows})
	}
	return cast.Batch(budget.Allocator(ctx, s.opts.Allocator), rows, s.contract.Columns, next)
}
