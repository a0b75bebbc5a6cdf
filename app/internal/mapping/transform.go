package mapping

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/holonomy-go/holonomy/app/internal/budget"
	"github.com/holonomy-go/holonomy/app/internal/columns"
	"github.com/holonomy-go/holonomy/app/internal/parallel"
	"github.com/holonomy-go/holonomy/app/internal/schema"
	"github.com/holonomy-go/holonomy/app/internal/source"
)

// RowsGained is how many more rows the transform has returned than it was given. It is negative for fewer.
func (s *Step) RowsGained() int64 { return s.gained }

// transform gives fit what becomes of the rows that could be read. The others go straight to next:
// the transform would take their nulls for values, and nothing would tell which rows they had become.
func (s *Step) transform(ctx context.Context, batch source.Batch, fit func(arrow.RecordBatch) error, next Next) error {
	faults := batch.Faults
	for start, total := 0, int(batch.Rows.NumRows()); start < total; {
		end := total
		if len(faults) > 0 {
			end = faults[0].Row
		}
		if err := s.transformRun(ctx, batch.Rows, start, end, fit); err != nil {
			return err
		}
		start = end
		taken := 0
		for ; taken < len(faults) && faults[taken].Row <= end; taken++ {
			end = faults[taken].Row + 1
		}
		if err := s.passFaulty(batch, start, end, faults[:taken], next); err != nil {
			return err
		}
		start = end
		faults = faults[taken:]
	}
	return nil
}

func (s *Step) transformRun(
	ctx context.Context, rows arrow.RecordBatch, start, end int, fit func(arrow.RecordBatch) error,
) error {
	if start == end {
		return nil
	}
	given := rows.NewSlice(int64(start), int64(end))
	defer given.Release()
	var made arrow.RecordBatch
	err := parallel.Try(func() (err error) {
		made, err = s.opts.Transform(ctx, given)
		return err
	})
	if err != nil {
		return fmt.Errorf("the transform failed: %w", err)
	}
	s.gained -= int64(end - start)
	if made == nil {
		return nil
	}
	if made != given {
		defer made.Release()
		budget.TakeBatch(ctx, made)
	}
	s.gained += made.NumRows()
	return fit(made)
}

// passFaulty gives rows of text all the contract's columns, of which the transform may supply some.
func (s *Step) passFaulty(batch source.Batch, start, end int, faults []source.Fault, next Next) error {
	if start == end {
		return nil
	}
	rows, err := columns.Conform(s.opts.Allocator, schema.Arrow(s.contract.Columns), batch.Rows, start, end-start)
	if err != nil {
		return err
	}
	defer rows.Release()
	faults = slices.Clone(faults)
	for i := range faults {
		faults[i].Row -= start
	}
	return next(source.Batch{Rows: rows, Lines: batch.Lines[start:end], Faults: faults})
}
