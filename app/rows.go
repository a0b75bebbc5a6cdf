package app

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/holonomy-go/holonomy/app/internal/parallel"
	"github.com/holonomy-go/holonomy/app/internal/scan"
)

// Rows is a read in progress. It is an [array.RecordReader]: call Next until it
// returns false, and then check Err, because a failure ends the rows just as
// their end does.
type Rows struct {
	*stream
	refs    atomic.Int64
	current arrow.RecordBatch
	err     error
}

var _ array.RecordReader = (*Rows)(nil)

// A stream is the part of Rows that its goroutine refers to, so that dropped
// Rows can be collected.
type stream struct {
	op      *operation
	scan    *scan.Scan
	batches chan arrow.RecordBatch // closed once outcome is set
	outcome error
}

var errReleased = fmt.Errorf("the Rows were %w", ErrClosed)

func newRows(op *operation, s *scan.Scan) *Rows {
	st := &stream{op: op, scan: s, batches: make(chan arrow.RecordBatch)}
	go st.run()
	r := &Rows{stream: st}
	r.refs.Store(1)
	runtime.AddCleanup(r, op.cancel, errReleased)
	return r
}

// run owns the operation, and ends it.
func (s *stream) run() {
	defer close(s.batches)
	rows, err := s.scan.Run(s.op.ctx, s.deliver)
	if errors.Is(err, context.Canceled) && s.op.ctx.Err() != nil {
		err = context.Cause(s.op.ctx)
	}
	s.op.audit.noteRows(rows)
	s.op.audit.noteNulled(s.scan.Nulled())
	s.outcome = s.op.end(err)
}

func (s *stream) deliver(batch arrow.RecordBatch) error {
	err := parallel.Send(s.op.ctx, s.batches, batch)
	if err != nil {
		batch.Release()
	}
	return err
}

// interrupt may be called from any goroutine.
func (s *stream) interrupt() { s.op.cancel(errReleased) }

// Schema returns the schema of every batch.
func (r *Rows) Schema() *arrow.Schema { return r.scan.Schema() }

// Next moves to the next batch.
func (r *Rows) Next() (ok bool) {
	if r.current != nil {
		r.current.Release()
	}
	if r.current, ok = <-r.batches; !ok {
		r.err = r.outcome
	}
	return ok
}

// RecordBatch returns the current batch. Retain it to keep it past the next call of Next.
func (r *Rows) RecordBatch() arrow.RecordBatch { return r.current }

// Record is [Rows.RecordBatch], under the older name that Arrow's interface asks for.
func (r *Rows) Record() arrow.RecordBatch { return r.current }

// Err returns why Next returned false, or nil if all rows were read.
func (r *Rows) Err() error { return r.err }

// Retain adds a reference.
func (r *Rows) Retain() { r.refs.Add(1) }

// Release drops a reference. Dropping the last one ends the read.
func (r *Rows) Release() {
	if r.refs.Add(-1) == 0 {
		r.interrupt()
		for r.Next() {
		}
	}
}

// ReadStats say what a read has cost.
type ReadStats struct {
	// Files leaves out those that a filter ruled out by their directories.
	Files int `json:"files"`
	// RowGroups were fetched, and RowGroupsSkipped ruled out by their statistics, indexes or Bloom filters.
	RowGroups        int64 `json:"row_groups"`
	RowGroupsSkipped int64 `json:"row_groups_skipped"`
	// Requests and Bytes count reads of files, and not a store's own retries.
	Requests int64 `json:"requests"`
	Bytes    int64 `json:"bytes"`
	KMSCalls int64 `json:"kms_calls"`
}

// Stats returns the cost so far.
func (r *Rows) Stats() ReadStats {
	counts := r.scan.Counts()
	requests, bytes := r.op.objects.Usage()
	return ReadStats{
		Files: counts.Files, RowGroups: counts.RowGroups, RowGroupsSkipped: counts.Skipped,
		Requests: requests, Bytes: bytes, KMSCalls: r.op.kmsCalls.Load(),
	}
}
