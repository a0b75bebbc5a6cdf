package temporal

import (
	"context"
	"fmt"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/workflow"

	"github.com/holonomy-go/holonomy/app/batch"
)

// warnOfDuplicates ends a job that has loaded something new. It comes once, since it reads every source's record.
func (r *run) warnOfDuplicates(ctx workflow.Context) {
	if !r.HasNew {
		return
	}
	r.HasNew = false
	if workflow.GetVersion(ctx, duplicatesName, workflow.DefaultVersion, 1) == workflow.DefaultVersion {
		return // the history is from before there was such an activity
	}
	job := r.Jobs[r.Job]
	var warnings []string
	if err := workflow.ExecuteActivity(ctx, duplicatesName, job).Get(ctx, &warnings); err != nil {
		_, text := describe(err)
		warnings = []string{fmt.Sprintf("job %q could not look for copies among its sources: %s", clip(job.Name), text)}
	}
	r.warn(warnings...)
}

func (r *run) warn(warnings ...string) {
	room := maxFailures - len(r.Summary.Warnings)
	r.Summary.Warnings = append(r.Summary.Warnings, warnings[:min(len(warnings), room)]...)
}

// findDuplicates has a Loader of its own, which sees what the other workers have committed to a table.
func (a *activities) findDuplicates(ctx context.Context, job batch.Job) (warnings []string, err error) {
	err = attend(ctx, func() (err error) {
		if err := a.admit(job, job.Source); err != nil {
			return err
		}
		loader := batch.NewLoader(a.engine)
		loader.RunID = activity.GetInfo(ctx).WorkflowExecution.ID
		warnings, err = loader.Duplicates(ctx, job)
		return err
	})
	for i, warning := range warnings {
		activity.GetLogger(ctx).Warn(warning)
		warnings[i] = textForHistory(warning)
	}
	return warnings[:min(len(warnings), maxFailures)], err
}
