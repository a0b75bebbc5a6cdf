package app

import (
	"context"

	"github.com/holonomy-go/holonomy/app/internal/friend"
	"github.com/holonomy-go/holonomy/app/internal/stage"
)

// jobSteps are the operations that package batch builds jobs from. It gets them
// with friend.Of, which no other program can.
type jobSteps struct{ e *Engine }

type forJobs = friend.Handle[jobSteps]

// Preview decides a dataset's contract and keys, as Stage would, and writes nothing.
func (j jobSteps) Preview(
	ctx context.Context, dataset string, opts WriteOptions, layout stage.Layout,
) (result WriteResult, err error) {
	err = j.e.do(ctx, unaudited, opts.claim(), func(op *operation) error {
		plan, _, err := j.plan(op, dataset, opts, layout)
		if err == nil {
			result = plan.result
		}
		return err
	})
	return result, err
}

// Stage writes a source as files for a dataset, under that dataset's contract, and
// leaves it to the job to make them count. If it fails, it removes them.
func (j jobSteps) Stage(
	ctx context.Context, src Source, dataset string, opts WriteOptions, layout stage.Layout,
) (output stage.Output, err error) {
	err = j.e.do(ctx, "write", opts.claim(), func(op *operation) error {
		op.quiet.Store(true) // the preview has given the warnings that every source would
		plan, staging, err := j.plan(op, dataset, opts, layout)
		op.quiet.Store(false)
		if err != nil {
			return err
		}
		in, err := j.e.openSourceFor(op, plan, src, opts)
		if err != nil {
			return err
		}
		defer in.Close()
		if err := op.intend(); err != nil {
			return err
		}
		output, err = staging.Run(op.ctx, in, src.name())
		op.audit.noteRows(output.Rows + output.Quarantined)
		return err
	})
	return output, err
}

func (j jobSteps) plan(
	op *operation, dataset string, opts WriteOptions, layout stage.Layout,
) (*writePlan, *stage.Plan, error) {
	at, err := op.locate(dataset)
	if err != nil {
		return nil, nil, err
	}
	plan, err := j.e.planWrite(op, at.Join(""), dataset, opts)
	if err != nil {
		return nil, nil, err
	}
	staging, err := stage.NewPlan(plan.Plan, j.e.keySettings(), layout)
	if err != nil {
		return nil, nil, err
	}
	op.audit.noteKeys(staging.QuarantineKeyIDs()...)
	return plan, staging, nil
}
