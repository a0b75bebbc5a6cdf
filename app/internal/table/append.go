package table

import (
	"context"
	"errors"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/holonomy-go/holonomy/app/internal/delta"
	"github.com/holonomy-go/holonomy/app/internal/parallel"
	"github.com/holonomy-go/holonomy/app/internal/write"
)

// An Appender adds rows to a table, in one commit. It serves one goroutine at a time,
// and its owner must call Commit and, unless that succeeds, Abort.
type Appender struct {
	ctx     context.Context
	table   *Table
	shape   Shape
	by      Author
	attempt Attempt
	files   *write.Partitioner
	// mayCount is set once the files must stay.
	mayCount bool
}

// Append takes the plan of a write whose protection is the shape's. ctx governs all of it.
func (t *Table) Append(ctx context.Context, plan write.Plan, s Shape, by Author) (a *Appender, err error) {
	plan.Protection, err = s.PartitionedBy(s.PartitionBy)
	if err != nil {
		return nil, err
	}
	if err := t.CheckWritable(ctx); err != nil {
		return nil, err
	}
	a = &Appender{ctx: ctx, table: t, shape: s, by: by, attempt: NewAttempt("", 0)}
	place := func(directory string, n int) write.Place { return t.Place(a.attempt, directory, n) }
	a.files = write.NewPartitioner(ctx, plan, write.Layout{Place: place})
	return a, nil
}

// Write takes a checked batch.
func (a *Appender) Write(batch arrow.RecordBatch) error { return a.files.Write(batch) }

// Commit adds up the rows and bytes of the new files.
func (a *Appender) Commit() (total write.Written, err error) {
	files, err := a.files.Commit()
	if err != nil {
		return total, err
	}
	actions := func(s *delta.State) ([]delta.Action, error) {
		if err := errors.Join(a.table.MustExist(), a.attempt.checkNotAbandoned(s)); err != nil {
			return nil, err
		}
		head, err := a.table.fit(s.Head, a.shape)
		if err != nil {
			return nil, err
		}
		adds, err := a.table.addsOf(head, a.shape, files, "")
		return append(headActions(s.Head, head), adds...), err
	}
	panicked := parallel.Try(func() error {
		err = a.table.commit(a.ctx, change{a.by, "WRITE", map[string]string{"mode": "Append"}, actions})
		return nil
	})
	if panicked != nil { // which a store may do after the commit
		err = OfUnknownOutcome(panicked)
	}
	a.mayCount = err == nil || MayCount(err)
	for _, f := range files {
		total.Rows += f.Rows
		total.Bytes += f.Bytes
	}
	return total, err
}

// Abort removes the files, unless their commit may count.
func (a *Appender) Abort() error {
	if a.mayCount {
		return nil
	}
	return a.files.Discard()
}
