package app

import (
	"context"
	"errors"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/holonomy-go/holonomy/app/internal/columns"
	"github.com/holonomy-go/holonomy/app/internal/parallel"
	"github.com/holonomy-go/holonomy/app/internal/scan"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/internal/access"
	"github.com/holonomy-go/holonomy/internal/remote"
	"github.com/holonomy-go/holonomy/ports"
)

func (g gatewaySteps) Describe(ctx context.Context, r remote.Request) (schema *arrow.Schema, _ error) {
	op, err := g.start(ctx, "describe", r, func(op *operation, at ports.Location, grant access.Grant) error {
		// No value is read, so the audit record has no columns.
		s, _, err := g.plan(op, at, grant, r, noRows{})
		if err == nil {
			schema = s.Schema()
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return schema, op.end(nil)
}

// noRows is the memory of a scan that is only planned.
type noRows struct{ scan.Memory }

func (g gatewaySteps) plan(
	op *operation, at ports.Location, grant access.Grant, r remote.Request, shared scan.Memory,
) (_ *scan.Scan, _ scan.Summary, err error) {
	if r.Limit != nil && *r.Limit < 0 {
		return nil, scan.Summary{}, access.InRequest(errNegativeLimit)
	}
	request := g.engine.scanOptions(op, r.Location, grant)
	request.Shared = shared
	request.FootersAreSecret = true
	request.Limit = r.Limit
	request.Query, err = queryOf(ReadOptions{Columns: r.Columns, Where: r.Where})
	if err != nil {
		return nil, scan.Summary{}, err
	}
	files, err := takeSnapshot(op, at, false, nil)
	if err != nil {
		return nil, scan.Summary{}, err
	}
	return scan.Plan(op.ctx, files, request)
}

func (g gatewaySteps) Read(ctx context.Context, r remote.Request, to remote.Client) error {
	var s *scan.Scan
	var plan remote.Plan
	op, err := g.start(ctx, "read", r, func(op *operation, at ports.Location, grant access.Grant) (err error) {
		var summary scan.Summary
		s, summary, err = g.plan(op, at, grant, r, to)
		op.audit.noteScan(summary)
		if err != nil {
			return err
		}
		if limit, capped := grant.Limit(r.Limit); capped {
			plan.Cap = limit
		}
		return op.intend()
	})
	if err != nil {
		return err
	}
	plan.Schema = s.Schema()
	plan.MessageBytes = messageBytes(s.Columns())
	plan.Bytes = s.Footprint()
	d := &delivery{client: to, packer: columns.NewPacker(memory.NewGoAllocator(), plan.MessageBytes)}
	defer d.packer.Release()
	err = parallel.Try(func() error { return d.run(op.ctx, s, plan) })
	if errors.Is(err, context.Canceled) && op.ctx.Err() != nil {
		err = context.Cause(op.ctx)
	}
	op.audit.noteRows(d.sent)
	return op.end(err)
}

// messageBytes grows with the columns, each of which costs something in every message. It
// stays below the 4 MiB that is all that some gRPC clients take.
func messageBytes(shown []contract.Column) int64 {
	leaves := int64(len(contract.Leaves(shown)))
	return min(max(512<<10, leaves<<12), 3<<20)
}

// A delivery takes a scan's rows to a client.
type delivery struct {
	client remote.Client
	packer *columns.Packer
	// taken rows have come from the scan, and sent ones have also left the packer.
	taken, sent int64
}

func (d *delivery) run(ctx context.Context, s *scan.Scan, plan remote.Plan) error {
	if err := d.client.Begin(plan); err != nil {
		return err
	}
	for {
		_, err := s.Resume(ctx, d.taken, d.pack)
		d.client.GiveAll()
		isPaused := errors.Is(err, remote.ErrPause)
		if err != nil && !isPaused {
			return err
		}
		if err := d.send(); err != nil {
			return err
		}
		if !isPaused {
			return d.client.Ready()
		}
	}
}

func (d *delivery) pack(batch arrow.RecordBatch) error {
	defer batch.Release()
	for start := 0; start < int(batch.NumRows()); {
		rows, err := d.packer.Add(batch, start)
		if err != nil {
			return err
		}
		d.taken += int64(rows)
		start += rows
		if isFull := start < int(batch.NumRows()); isFull {
			if err := d.send(); err != nil {
				return err
			}
		}
	}
	return nil
}

// send leaves the rows in the packer if it fails.
func (d *delivery) send() error {
	if err := d.client.Ready(); err != nil {
		return err
	}
	if batch := d.packer.Take(); batch != nil {
		d.sent += batch.NumRows()
		d.client.Send(batch)
	}
	return nil
}
