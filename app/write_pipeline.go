package app

import (
	"context"
	"errors"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/holonomy-go/holonomy/app/internal/columns"
	"github.com/holonomy-go/holonomy/app/internal/parallel"
	"github.com/holonomy-go/holonomy/app/internal/parquet"
	"github.com/holonomy-go/holonomy/app/internal/source"
	"github.com/holonomy-go/holonomy/ports"
)

// A pipeline is a write in progress, in three stages that overlap: the caller
// checks, one goroutine encodes, and one uploads. It does not refer to its
// Writer, so that a dropped one can be collected.
type pipeline struct {
	op      *operation
	gate    *gate
	batches chan arrow.RecordBatch
	// committing is set once batches is closed.
	committing bool

	done          chan struct{} // closed once the rest is set
	result        *WriteResult
	err, abortErr error
}

// startPipeline hands the ending of the operation to the pipeline, unless it fails.
func (op *operation) startPipeline(plan *writePlan) (*pipeline, error) {
	gate, err := op.newGate(plan.contract)
	if err != nil {
		return nil, err
	}
	gate.expectDirectoryValues(plan.target)
	if err := op.intend(); err != nil {
		return nil, err
	}
	encoded := make(chan [][]byte) // encoding stays at most a row group ahead of the upload
	file, err := op.newFile(plan, func(parts [][]byte) error { return parallel.Send(op.ctx, encoded, parts) })
	if err != nil {
		return nil, err
	}
	upload, err := plan.store.Create(op.ctx, plan.target, ports.CreateOptions{IfAbsent: plan.noClobber})
	if err != nil {
		return nil, err
	}
	p := &pipeline{op: op, gate: gate, batches: make(chan arrow.RecordBatch), done: make(chan struct{})}
	go p.run(plan.result, file, encoded, upload)
	return p, nil
}

// add queues a batch whose memory nobody will overwrite.
func (p *pipeline) add(batch source.Batch) error { return p.pass(batch, p.queue) }

// addBorrowed is done with a batch's memory when it returns. The encoder takes a
// part only once it has finished the one before, so only the last must be copied.
func (p *pipeline) addBorrowed(batch arrow.RecordBatch) error {
	rowsLeft := batch.NumRows()
	return p.pass(source.Batch{Rows: batch}, func(part arrow.RecordBatch) error {
		rowsLeft -= part.NumRows()
		if rowsLeft > 0 {
			return p.queue(part)
		}
		own, err := columns.Copy(p.op.config.Allocator, part)
		if err != nil {
			return err
		}
		defer own.Release()
		return p.queue(own)
	})
}

func (p *pipeline) pass(batch source.Batch, accept func(arrow.RecordBatch) error) error {
	if err := context.Cause(p.op.ctx); err != nil {
		return err
	}
	return parallel.Try(func() error { return p.gate.pass(batch, accept) })
}

func (p *pipeline) queue(part arrow.RecordBatch) error {
	part.Retain()
	err := parallel.Send(p.op.ctx, p.batches, part)
	if err != nil {
		part.Release()
	}
	return err
}

func (p *pipeline) commit() (*WriteResult, error) {
	if err := p.gate.missedDirectoryValue(); err != nil {
		return nil, p.fail(err)
	}
	if !p.committing {
		p.committing = true
		close(p.batches)
	}
	<-p.done
	return p.result, p.err
}

// fail stops the write, unless it has stopped already, and returns why it did.
func (p *pipeline) fail(err error) error {
	p.op.cancel(err)
	<-p.done
	return p.err
}

func (p *pipeline) run(result WriteResult, file *parquet.Writer, encoded chan [][]byte, upload ports.Upload) {
	defer close(p.done)
	var wg sync.WaitGroup
	stage := func(work func() error) {
		wg.Go(func() {
			if err := parallel.Try(work); err != nil {
				p.op.cancel(err)
			}
		})
	}
	stage(func() error { return p.encode(file, encoded, &result) })
	stage(func() error { return p.store(encoded, upload) })
	wg.Wait()

	err := context.Cause(p.op.ctx)
	if err == nil {
		err = parallel.Try(upload.Commit)
	}
	if err == nil {
		p.result, p.op.record.Rows = &result, result.Rows
	} else if p.abortErr = parallel.Try(upload.Abort); p.abortErr != nil {
		err = errors.Join(err, p.abortErr)
	}
	p.err = p.op.end(err)
}

func (p *pipeline) encode(file *parquet.Writer, encoded chan<- [][]byte, result *WriteResult) error {
	for {
		batch, ok, err := parallel.Receive(p.op.ctx, p.batches)
		if err != nil {
			return err
		}
		if !ok {
			if err = file.Close(); err == nil {
				result.Bytes = file.Size()
				close(encoded)
			}
			return err
		}
		result.Rows += batch.NumRows()
		err = file.Write(batch)
		if batch.Release(); err != nil {
			return err
		}
	}
}

func (p *pipeline) store(encoded <-chan [][]byte, upload ports.Upload) error {
	for {
		parts, ok, err := parallel.Receive(p.op.ctx, encoded)
		if !ok {
			return err
		}
		for i, part := range parts {
			if _, err := upload.Write(part); err != nil {
				return err
			}
			parts[i] = nil // let it be collected while the rest is sent
		}
	}
}
