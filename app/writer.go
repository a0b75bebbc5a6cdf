package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/holonomy-go/holonomy/app/internal/check"
	"github.com/holonomy-go/holonomy/app/internal/columns"
	"github.com/holonomy-go/holonomy/app/internal/mapping"
	"github.com/holonomy-go/holonomy/app/internal/parallel"
	"github.com/holonomy-go/holonomy/app/internal/schema"
	"github.com/holonomy-go/holonomy/app/internal/source"
	"github.com/holonomy-go/holonomy/app/internal/suppress"
	"github.com/holonomy-go/holonomy/app/internal/table"
	"github.com/holonomy-go/holonomy/app/internal/write"
	"github.com/holonomy-go/holonomy/internal/remote"
	"github.com/holonomy-go/holonomy/ports"
)

// A Writer streams batches into one file or one commit of a Delta table, in bounded memory. That appears
// at [Writer.Commit]. If the Writer fails, is closed first, or its context ends,
// nothing appears and nothing is left behind. One that is just dropped is
// aborted when it is collected, or when its Engine is closed.
type Writer struct {
	mu     sync.Mutex // orders WriteBatch and Commit
	step   *mapping.Step
	schema *arrow.Schema
	*writing
}

// NewWriter finds the contract, the policy and the keys for a target, and starts
// its upload. ctx governs the whole write. Defer [Writer.Close].
func (e *Engine) NewWriter(ctx context.Context, target string, opts WriteOptions) (*Writer, error) {
	w := &Writer{}
	op, err := e.start(ctx, "write", opts.claim(), func(op *operation) error {
		plan, err := e.planTarget(op, target, opts)
		if err != nil {
			return err
		}
		return w.start(e, op, plan, opts.Mapping, op.warn)
	})
	if err != nil {
		return nil, err
	}
	runtime.AddCleanup(w, op.cancel, fmt.Errorf("the Writer was dropped, and so %w", ErrClosed))
	return w, nil
}

func (w *Writer) start(e *Engine, op *operation, plan *writePlan, m *Mapping, warn func(string)) (err error) {
	w.schema = schema.Arrow(plan.Contract.Columns)
	w.step, err = e.newStep(plan.Contract, m.options(), warn)
	if err != nil {
		return err
	}
	w.writing, err = e.startWriting(op, plan)
	return err
}

// Schema has the columns of the contract that applies, in their plain Arrow types.
func (w *Writer) Schema() *arrow.Schema { return w.schema }

// WriteBatch checks a batch and queues it. Afterwards the caller may release the
// batch, or fill its memory again. Any error fails the Writer for good.
// A batch whose schema has the metadata holonomy.cast=true is cast, as with [Mapping].
func (w *Writer) WriteBatch(batch arrow.RecordBatch) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.committing {
		return ports.Errorf(ports.ErrInvalid, "WriteBatch was called after Commit")
	}
	if batch == nil {
		return w.fail(ports.Errorf(ports.ErrInvalid, "WriteBatch was given a nil batch"))
	}
	err := parallel.Try(func() error { return w.mapAndAdd(batch) })
	if err := cmp.Or(err, w.checker.Violations()); err != nil {
		return w.fail(err)
	}
	return nil
}

func (w *Writer) mapAndAdd(batch arrow.RecordBatch) error {
	if err := context.Cause(w.op.ctx); err != nil {
		return err
	}
	if asked, _ := batch.Schema().Metadata().GetValue(castKey); asked == "true" {
		return w.step.MapAndCast(w.op.ctx, source.Batch{Rows: batch}, w.addBorrowed)
	}
	return w.step.Map(w.op.ctx, source.Batch{Rows: batch}, w.addBorrowed)
}

// Commit finishes the file and makes it visible. It returns a result along with an error if the file
// is there, but its outcome could not be audited or an erasure suppressed values during the commit.
// If an append to a table fails and its rows may be there all the same, the error has no kind.
func (w *Writer) Commit() (*WriteResult, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.commit()
}

// Close aborts the write unless it has been committed. It may be called at any
// time, from any goroutine. It fails only if something could not be cleaned up.
func (w *Writer) Close() error {
	_ = w.fail(fmt.Errorf("the Writer was %w", ErrClosed))
	return w.abortErr
}

// A writing is a write in progress. The caller's goroutine checks, and that of run
// encodes. It does not refer to its Writer, so that a dropped one can be collected.
type writing struct {
	op       *operation
	pipeline write.Pipeline
	mem      memory.Allocator

	// These belong to the caller's goroutine.
	checker    *check.Checker
	sieve      *suppress.Sieve // which run reads once the last batch has come
	committing bool
	// admit, if set, sees a borrowed part before the sieve does, so that its answer tells of no erasure.
	admit func(part arrow.RecordBatch) error

	done          chan struct{} // closed by run once the rest is set
	result        *WriteResult
	err, abortErr error
}

// startWriting hands the operation to a goroutine that will end it, unless it fails.
func (e *Engine) startWriting(op *operation, plan *writePlan) (*writing, error) {
	checker, err := e.newChecker(plan.Contract)
	if err != nil {
		return nil, err
	}
	checker.ExpectDirectoryValues(plan.Target)
	if err := op.intend(); err != nil {
		return nil, err
	}
	output, err := plan.open(op)
	if err != nil {
		return nil, err
	}
	w := &writing{
		op: op, pipeline: write.NewPipeline(), mem: e.config.Allocator, checker: checker, sieve: plan.sieve,
		done: make(chan struct{}),
	}
	go w.run(output, plan)
	return w, nil
}

// An output takes checked batches. Unless its Commit succeeds, it must be aborted.
type output interface {
	Write(arrow.RecordBatch) error
	Commit() (write.Written, error)
	Abort() error
}

func (p *writePlan) open(op *operation) (output, error) {
	if p.table != nil {
		return p.table.Append(op.ctx, p.Plan, p.shape, op.author())
	}
	return write.Create(op.ctx, p.Plan, p.place)
}

// resultOf is for when the output has been committed.
func (p *writePlan) resultOf(written write.Written) *WriteResult {
	result := p.result
	result.Rows = written.Rows
	result.Bytes = written.Bytes
	result.RowsSuppressed = p.sieve.Dropped()
	if p.table != nil {
		result.TableVersion = &p.table.State.Version
	}
	return &result
}

func (w *writing) run(file output, plan *writePlan) {
	defer close(w.done)
	var written write.Written
	err := parallel.Try(func() (err error) {
		if err := w.pipeline.Run(w.op.ctx, file.Write); err != nil {
			return err
		}
		if err := w.sieve.CheckCurrent(w.op.ctx); err != nil {
			return err
		}
		written, err = file.Commit()
		return err
	})
	if err == nil {
		w.result = plan.resultOf(written)
		w.op.audit.noteRows(written.Rows)
		err = w.checkNotOvertaken()
	} else {
		w.op.cancel(err) // which stops the caller's goroutine
		w.abortErr = file.Abort()
	}
	if w.abortErr != nil {
		err = errors.Join(err, w.abortErr)
	}
	w.err = w.op.end(err)
	mayBeAppended := plan.table != nil && (w.result != nil || table.MayCount(err))
	if w.err != nil && mayBeAppended {
		w.err = errors.New(w.err.Error()) // with a kind such as ErrUnavailable, a caller would append the rows again
	}
}

// checkNotOvertaken follows the commit, during which an erasure may have searched the dataset and missed the rows.
func (w *writing) checkNotOvertaken() error {
	err := parallel.Try(func() error { return w.sieve.CheckCurrent(w.op.ctx) })
	if errors.Is(err, suppress.ErrOutdated) { // not ErrChanged, on which a caller would write the rows again
		return errors.New("the rows are written, but may hold values that an erasure suppressed at that moment; " +
			"erase them again")
	}
	if err != nil {
		w.op.warn(fmt.Sprintf("the rows are written, but an erasure may have begun meanwhile: %v", err))
	}
	return nil
}

// send queues checked rows whose memory nobody will overwrite.
func (w *writing) send(part arrow.RecordBatch) error {
	return w.pipeline.Send(w.op.ctx, part)
}

// addBorrowed is done with a batch's memory when it returns. The encoder takes a
// part only once it has finished the one before, so only the last must be copied.
func (w *writing) addBorrowed(batch source.Batch) error {
	rowsLeft := batch.Rows.NumRows()
	return w.checker.Check(w.op.ctx, batch, func(part arrow.RecordBatch) error {
		if w.admit != nil {
			if err := w.admit(part); err != nil {
				return err
			}
		}
		if remote.GivesBatches(w.op.ctx) {
			return w.sieve.Accepting(w.send)(part)
		}
		rowsLeft -= part.NumRows()
		if rowsLeft > 0 && w.sieve.IsEmpty() { // with a sieve, any part may turn out to be the last
			return w.send(part)
		}
		return w.sieve.Accepting(w.sendCopy)(part)
	})
}

func (w *writing) sendCopy(part arrow.RecordBatch) error {
	own, err := columns.Copy(w.mem, part)
	if err != nil {
		return err
	}
	defer own.Release()
	return w.send(own)
}

func (w *writing) commit() (*WriteResult, error) {
	if err := w.checker.Finish(); err != nil {
		return nil, w.fail(err)
	}
	if !w.committing {
		w.committing = true
		w.pipeline.End()
	}
	<-w.done
	return w.result, w.err
}

// fail stops the write, unless it has stopped already, and returns why it did.
func (w *writing) fail(err error) error {
	w.op.cancel(err)
	<-w.done
	return w.err
}
