package app

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/holonomy-go/holonomy/ports"
)

// Write checks one batch and stores it as a file, whole or not at all.
func (e *Engine) Write(ctx context.Context, batch arrow.RecordBatch, target string, opts WriteOptions) (*WriteResult, error) {
	w, err := e.NewWriter(ctx, target, opts)
	if err != nil {
		return nil, err
	}
	if err := w.WriteBatch(batch); err != nil {
		return nil, err // the Writer has cleaned up
	}
	return w.Commit()
}

// A Writer streams batches into one file, in bounded memory. The file appears
// at [Writer.Commit]. If the Writer fails, is closed first, or its context ends,
// nothing appears and nothing is left behind. One that is just dropped is
// aborted when it is collected, or when its Engine is closed.
type Writer struct {
	mu sync.Mutex // orders WriteBatch and Commit
	*pipeline
}

// NewWriter finds the contract, the policy and the keys for a target, and starts
// its upload. ctx governs the whole write. Defer [Writer.Close].
func (e *Engine) NewWriter(ctx context.Context, target string, opts WriteOptions) (*Writer, error) {
	w := &Writer{}
	_, err := e.start(ctx, "write", opts.Purpose, opts.UserContext, func(op *operation) error {
		plan, err := op.planWrite(target, opts)
		if err == nil {
			w.pipeline, err = op.startPipeline(plan)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	runtime.AddCleanup(w, w.op.cancel, fmt.Errorf("the Writer was dropped, and so %w", ErrClosed))
	return w, nil
}

// WriteBatch checks a batch and queues it. Afterwards the caller may release the
// batch, or fill its memory again. Any error fails the Writer for good.
func (w *Writer) WriteBatch(batch arrow.RecordBatch) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.committing {
		return ports.Errorf(ports.ErrInvalid, "WriteBatch was called after Commit")
	}
	if batch == nil {
		return w.fail(ports.Errorf(ports.ErrInvalid, "WriteBatch was given a nil batch"))
	}
	if err := cmp.Or(w.addBorrowed(batch), w.gate.violations()); err != nil {
		return w.fail(err)
	}
	return nil
}

// Commit finishes the file and makes it visible. It returns a result along with
// an error in one case: the file is there, but its outcome could not be audited.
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
