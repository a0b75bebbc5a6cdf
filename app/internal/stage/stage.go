// Package stage writes one source of a job as files: its good rows by partition, and
// its bad rows to a quarantine. Making those files count is left to the job.
package stage

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/holonomy-go/holonomy/app/internal/check"
	"github.com/holonomy-go/holonomy/app/internal/delta"
	"github.com/holonomy-go/holonomy/app/internal/input"
	"github.com/holonomy-go/holonomy/app/internal/parallel"
	"github.com/holonomy-go/holonomy/app/internal/suppress"
	"github.com/holonomy-go/holonomy/app/internal/write"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/internal/access"
)

// A Layout says how a source is to be cut into files.
type Layout struct {
	write.Layout
	// PartitionBy names the columns that go into directories' names and not into the files.
	PartitionBy []string
	// Quarantine, if set, is the file for bad rows, of which there may be a share of MaxInvalid.
	Quarantine *write.Place
	MaxInvalid float64
	// ForTable stores the good rows in the types that a Delta table has.
	ForTable bool
}

// Output is what has been staged.
type Output struct {
	Files []write.DataFile
	// Rows are in the Files. The quarantine file exists only if some are Quarantined.
	Rows, Quarantined int64
	// Suppressed are in neither, since they have been erased for good.
	Suppressed int64
	// Gained is how many more rows all these are than the source had, because of a transform.
	Gained int64
}

// A Plan is all that is decided before the source is opened.
type Plan struct {
	contract   *contract.Contract
	layout     Layout
	files      write.Plan
	quarantine *access.Quarantine // nil if a bad row fails the source
}

// NewPlan takes the plan for a file that would hold every column.
func NewPlan(whole write.Plan, keys access.KeySettings, layout Layout) (p *Plan, err error) {
	p = &Plan{contract: whole.Contract, layout: layout, files: whole}
	p.files.Protection, err = whole.PartitionedBy(layout.PartitionBy)
	if err != nil {
		return nil, err
	}
	if layout.ForTable {
		p.files.Contract.Columns, err = delta.Stored(p.files.Contract.Columns) // PartitionedBy has made a copy
		if err != nil {
			return nil, err
		}
	}
	if layout.Quarantine != nil {
		p.quarantine, err = whole.Quarantine(keys, layout.Quarantine.At)
		if err != nil {
			return nil, err
		}
	}
	return p, nil
}

// QuarantineKeyIDs lists the master keys that bad rows would be under.
func (p *Plan) QuarantineKeyIDs() []string {
	if p.quarantine == nil {
		return nil
	}
	return p.quarantine.KeyIDs()
}

// Run stages all of a source, which the quarantine calls by name. If it fails, it removes its files.
func (p *Plan) Run(ctx context.Context, in *input.Input, name string, sieve *suppress.Sieve) (out Output, err error) {
	s := &staging{Plan: p, sieve: sieve, good: write.NewPartitioner(ctx, p.files, p.layout.Layout)}
	if p.quarantine != nil {
		s.bad = write.NewQuarantine(ctx, p.files, p.quarantine, *p.layout.Quarantine, name)
	}
	err = parallel.Try(func() (err error) {
		out, err = s.run(ctx, in)
		return err
	})
	if err != nil {
		return Output{}, errors.Join(err, s.discard())
	}
	return out, nil
}

// A staging is one source on its way into files.
type staging struct {
	*Plan
	sieve *suppress.Sieve
	good  *write.Partitioner
	bad   *write.Quarantine // may be nil
}

func (s *staging) run(ctx context.Context, in *input.Input) (Output, error) {
	opts := check.Options{Allocator: s.files.Allocator, RowGroupBytes: s.layout.PartBytes(s.files)}
	if s.bad != nil {
		opts.Reject = s.sieve.Rejecting(s.bad.Write)
	}
	checker, err := check.New(s.contract, opts)
	if err != nil {
		return Output{}, err
	}
	checker.ExpectDirectoryValues(in.At)
	checker.ExpectDirectoryValues(s.files.Target)
	if err := in.Drain(ctx, checker, in.RowsPastViolation(), s.sieve.Accepting(s.good.Write)); err != nil {
		return Output{}, err
	}
	if err := checker.Finish(); err != nil {
		return Output{}, err
	}
	if err := s.checkShareOfBadRows(checker.Report()); err != nil {
		return Output{}, err
	}
	out, err := s.commit(checker.Report().RowsChecked)
	if err != nil {
		return Output{}, err
	}
	return out, s.sieve.CheckCurrent(ctx)
}

func (s *staging) checkShareOfBadRows(report *contract.ViolationError) error {
	if s.bad == nil || float64(s.bad.Rows()) <= s.layout.MaxInvalid*float64(report.RowsChecked) {
		return nil
	}
	return fmt.Errorf("%d of %d rows are bad, which is more than the %g%% that may be quarantined: %w",
		s.bad.Rows(), report.RowsChecked, math.Round(1e4*s.layout.MaxInvalid)/100, report)
}

func (s *staging) commit(rowsRead int64) (out Output, err error) {
	out.Files, err = s.good.Commit()
	if err != nil {
		return Output{}, err
	}
	for _, f := range out.Files {
		out.Rows += f.Rows
	}
	if s.bad != nil {
		written, err := s.bad.Commit()
		if err != nil {
			return Output{}, err
		}
		out.Quarantined = written.Rows
	}
	out.Suppressed = s.sieve.Dropped()
	if out.Rows+out.Quarantined+out.Suppressed != rowsRead {
		return Output{}, fmt.Errorf("internal error: of %d rows, %d were written, %d quarantined and %d suppressed",
			rowsRead, out.Rows, out.Quarantined, out.Suppressed)
	}
	return out, nil
}

func (s *staging) discard() error {
	err := s.good.Discard()
	if s.bad != nil {
		err = errors.Join(err, s.bad.Discard())
	}
	return err
}
