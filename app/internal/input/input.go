// Package input feeds a source's batches to a checker. The source is read on a
// goroutine of its own, so that reading overlaps checking, and a silent pipe
// cannot hold up a cancellation.
package input

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/holonomy-go/holonomy/app/internal/check"
	"github.com/holonomy-go/holonomy/app/internal/columns"
	"github.com/holonomy-go/holonomy/app/internal/mapping"
	"github.com/holonomy-go/holonomy/app/internal/parallel"
	"github.com/holonomy-go/holonomy/app/internal/source"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/internal/access"
	"github.com/holonomy-go/holonomy/ports"
)

// An Input is a source that is being read. Its owner must close it.
type Input struct {
	// At is where it is stored, or zero for a stream.
	At ports.Location
	// IsTable is set for a Delta table.
	IsTable bool
	// Encrypted are the leaves that are encrypted in it.
	Encrypted []access.EncryptedLeaf
	// Step maps its batches, and belongs to the goroutine until they have all been drained.
	Step *mapping.Step

	name string // "" if its errors name the file themselves
	stop context.CancelFunc
	// mayBlock is set if the goroutine may be stuck in a caller's Reader.
	mayBlock bool

	// The goroutine sets err, and then closes batches.
	batches chan source.Batch
	err     error
}

// Open starts to read a file from its beginning. It is called on the Input's goroutine.
type Open func(context.Context) (source.Reader, error)

// FromFile starts on a stored file or, if at is zero, on a stream.
func FromFile(ctx context.Context, name string, at ports.Location, step *mapping.Step, open Open) *Input {
	in := &Input{At: at, Step: step, name: name, mayBlock: at == ports.Location{}}
	in.start(ctx, open)
	return in
}

// FromRows takes over the rows of a read. interrupt must make their Next return.
func FromRows(
	ctx context.Context, rows array.RecordReader, interrupt func(), step *mapping.Step, mem memory.Allocator,
) *Input {
	in := &Input{Step: step}
	in.start(ctx, func(ctx context.Context) (source.Reader, error) {
		context.AfterFunc(ctx, interrupt)
		return &rowsReader{rows: rows, mem: mem}, nil
	})
	return in
}

// errExited is for an embedder's code that calls runtime.Goexit, which must not pass for the end of the rows.
var errExited = errors.New("the goroutine that read the source was ended before its last row")

func (in *Input) start(ctx context.Context, open Open) {
	ctx, in.stop = context.WithCancel(ctx)
	in.batches = make(chan source.Batch)
	go func() {
		defer close(in.batches)
		in.err = errExited // unless the next call returns
		in.err = parallel.Try(func() error { return in.feed(ctx, open) })
	}()
}

func (in *Input) feed(ctx context.Context, open Open) error {
	r, err := open(ctx)
	if err != nil {
		return err
	}
	defer r.Close()
	for {
		batch, err := r.Next()
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is a file that is cut short
			return nil
		} else if err != nil {
			return err
		}
		err = in.Step.Map(ctx, batch, func(mapped source.Batch) error { return in.send(ctx, mapped) })
		batch.Rows.Release()
		if err != nil {
			return err
		}
	}
}

func (in *Input) send(ctx context.Context, batch source.Batch) error {
	batch.Rows.Retain()
	err := parallel.Send(ctx, in.batches, batch)
	if err != nil {
		batch.Rows.Release()
	}
	return err
}

// RowsPastViolation is how far a write checks the source past its first violation,
// to make the report worth having without holding up the failure for long.
func (in *Input) RowsPastViolation() int64 {
	if in.mayBlock { // its next rows may be long in coming
		return 0
	}
	return 1_000_000
}

// Drain passes every batch through a checker to accept. After a violation it goes
// on for about moreRows, and then returns the checker's report.
func (in *Input) Drain(ctx context.Context, checker *check.Checker, moreRows int64, accept check.Accept) error {
	for {
		batch, ok, err := parallel.Receive(ctx, in.batches)
		if err != nil {
			return err
		}
		if !ok {
			return cmp.Or(in.failure(), checker.Violations())
		}
		rows := batch.Rows.NumRows()
		err = parallel.Try(func() error { return checker.Check(ctx, batch, accept) })
		batch.Rows.Release()
		if err != nil {
			return err
		}
		if violations := checker.Violations(); violations != nil {
			moreRows -= rows
			if moreRows <= 0 {
				return violations
			}
		}
	}
}

func (in *Input) failure() error {
	_, isViolation := errors.AsType[*contract.ViolationError](in.err)
	if in.err == nil || isViolation || in.name == "" {
		return in.err
	}
	return fmt.Errorf("reading %s: %w", in.name, in.err)
}

// Close stops the reading, and waits for that unless it may take for ever.
func (in *Input) Close() {
	in.stop()
	if in.mayBlock {
		return
	}
	for batch := range in.batches {
		batch.Rows.Release()
	}
}

// A rowsReader starts with an empty batch, so that the schema of a file with no
// rows is checked too.
type rowsReader struct {
	rows    array.RecordReader
	mem     memory.Allocator
	started bool
}

func (r *rowsReader) Next() (source.Batch, error) {
	if !r.started {
		r.started = true
		return source.Batch{Rows: columns.Empty(r.mem, r.rows.Schema())}, nil
	}
	if !r.rows.Next() {
		return source.Batch{}, cmp.Or(r.rows.Err(), io.EOF)
	}
	rows := r.rows.RecordBatch()
	rows.Retain()
	return source.Batch{Rows: rows}, nil
}

func (r *rowsReader) Close() { r.rows.Release() }
