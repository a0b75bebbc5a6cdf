package app

import (
	"context"

	"github.com/holonomy-go/holonomy/app/internal/caller"
	"github.com/holonomy-go/holonomy/app/internal/datafile"
	"github.com/holonomy-go/holonomy/app/internal/friend"
	"github.com/holonomy-go/holonomy/app/internal/rewrite"
	"github.com/holonomy-go/holonomy/app/internal/stage"
	"github.com/holonomy-go/holonomy/app/internal/table"
	"github.com/holonomy-go/holonomy/app/internal/write"
	"github.com/holonomy-go/holonomy/internal/access"
	"github.com/holonomy-go/holonomy/ports"
)

// jobSteps are the operations that package batch builds jobs from. It gets them
// with friend.Of, which no other program can.
type jobSteps struct{ e *Engine }

type forJobs = friend.Handle[jobSteps]

// A jobPlan is what is decided for a dataset's files.
type jobPlan struct {
	Result     WriteResult
	Protection access.Protection
	Author     table.Author
}

// jobWork says what an operation is a part of. It is zero outside a job.
type jobWork struct{ job, runID, source string }

type jobWorkKey struct{}

func jobWorkOf(ctx context.Context) jobWork {
	work, _ := ctx.Value(jobWorkKey{}).(jobWork)
	return work
}

// Loading returns a context whose operations are audited as the load of one source.
func (jobSteps) Loading(ctx context.Context, job, runID string, source ports.Location) context.Context {
	return context.WithValue(ctx, jobWorkKey{}, jobWork{job, runID, source.String()})
}

// Preview decides a dataset's contract and keys, as Stage would, and writes nothing.
// A job gives its warnings once, by one preview that is not quiet.
func (j jobSteps) Preview(
	ctx context.Context, dataset string, opts WriteOptions, layout stage.Layout, quiet bool,
) (decided jobPlan, err error) {
	err = j.e.do(ctx, unaudited, opts.claim(), func(op *operation) error {
		op.quiet.Store(quiet)
		plan, _, err := j.plan(op, dataset, opts, layout)
		if err == nil {
			decided = jobPlan{plan.result, plan.Protection, op.author()}
		}
		return err
	})
	return decided, err
}

// Stage writes a source as files for a dataset, under that dataset's contract, and
// leaves it to the job to make them count. If it fails, it removes them.
func (j jobSteps) Stage(
	ctx context.Context, src Source, dataset string, opts WriteOptions, layout stage.Layout,
) (output stage.Output, decided jobPlan, err error) {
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
		decided = jobPlan{plan.result, plan.Protection, op.author()}
		output, err = staging.Run(op.ctx, in, src.name(), plan.sieve)
		if err == nil {
			output.Gained = in.Step.RowsGained()
		}
		op.audit.noteRows(output.Rows + output.Quarantined)
		return err
	})
	return output, decided, err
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

// OpenTable returns the table at a job's target, which may not exist.
func (j jobSteps) OpenTable(ctx context.Context, root ports.Location) (*table.Table, error) {
	warn := func(warning string) { j.e.config.Logger.WarnContext(ctx, warning) }
	return table.Open(ctx, root, table.Options{Objects: j.e.stores.NewClient(), Now: j.e.config.Now, Warn: warn})
}

// DropRows is how a job takes a source's old rows out of a file that was merged with others.
func (j jobSteps) DropRows(purpose string) table.DropRows {
	return func(
		ctx context.Context, from ports.Location, drop []rewrite.Range, to write.Place,
	) (written write.Written, err error) {
		err = j.e.do(ctx, "rewrite", caller.Claim{Purpose: purpose}, func(op *operation) error {
			op.audit.noteJob(jobWork{runID: jobWorkOf(ctx).runID}) // one commit serves many sources
			op.audit.noteTarget(from.String())
			request, err := j.e.planSameFile(op, from)
			if err != nil {
				return err
			}
			if err := op.intend(); err != nil {
				return err
			}
			request.Drop = drop
			request.Place = to
			written, err = rewrite.File(op.ctx, request)
			op.audit.noteRows(written.Rows)
			return err
		})
		return written, err
	}
}

// planSameFile plans to write a file again under the master keys that it has.
func (e *Engine) planSameFile(op *operation, at ports.Location) (r rewrite.Request, err error) {
	object, err := op.objects.Open(op.ctx, at)
	if err != nil {
		return r, err
	}
	r = rewrite.Request{Keys: e.keys.Open, Plan: e.upkeepPlan(op, at)}
	r.Source, err = datafile.Open(op.ctx, object, r.Keys)
	if err != nil {
		return r, err
	}
	r.Plan.Protection, err = rewrite.SameProtection(r.Source)
	if err != nil {
		return r, err
	}
	r.Plan.Bound.Dataset = r.Plan.Contract.Name
	op.audit.noteProtection(r.Plan.Protection)
	return r, nil
}
