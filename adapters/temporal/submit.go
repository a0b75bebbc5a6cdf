// Package temporal runs batch jobs on Temporal workers, with one activity for each source.
//
// [NewWorker] lends an Engine to a task queue, and [Submit] runs jobs there. The
// plan and the unit of work are those of package batch, so the rows are the same
// as from [batch.Run], and either can finish what the other began. [Encrypt] and
// [Erase] divide a lake's files among the same workers.
package temporal

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.temporal.io/sdk/client"
	sdk "go.temporal.io/sdk/temporal"

	"github.com/holonomy-go/holonomy/app/batch"
	"github.com/holonomy-go/holonomy/internal/remedy"
	"github.com/holonomy-go/holonomy/ports"
)

// SubmitOptions govern [Submit], [Encrypt] and [Erase].
type SubmitOptions struct {
	TaskQueue string
	// HeartbeatTimeout is how long a worker may be silent before its sources go to another: 30 seconds by default.
	HeartbeatTimeout time.Duration
	// Started, if set, is called once the server has the workflow.
	Started func(workflowID string)
}

// A Summary says what a run did. Its size does not depend on the number of sources.
type Summary struct {
	// RunID is in the workers' audit records. It is the workflow's id.
	RunID string `json:"run_id,omitempty"`
	// StartedAt and FinishedAt are the server's, in UTC.
	StartedAt  time.Time `json:"started_at,omitzero"`
	FinishedAt time.Time `json:"finished_at,omitzero"`

	Jobs []batch.Totals `json:"jobs"`
	// Failures are the first 100, in the order of their jobs and then of their names.
	Failures []Failure `json:"failures"`
	// Warnings are the first 100 of those about the sources. The workers have logged them all.
	Warnings []string `json:"warnings,omitempty"`
}

// A Failure is a source that was not loaded. The worker's log has the error in full.
type Failure struct {
	Job    string `json:"job"`
	Source string `json:"source"`
	Kind   string `json:"kind"`
	Error  string `json:"error"`
	// Remedies is what Error advises. It serves Holonomy's own commands, and may change in any release.
	Remedies remedy.Set `json:"remedies,omitempty"`
}

// Submit runs jobs and waits for them. If a job cannot be planned, nothing is
// loaded. A source that fails does not stop the others: Submit then returns the
// summary along with an error of the first one's kind. If ctx ends, the run goes on.
func Submit(ctx context.Context, c client.Client, jobs []batch.Job, opts SubmitOptions) (*Summary, error) {
	for _, job := range jobs {
		if job.Feeds != nil || job.Transform != nil {
			return nil, ports.Errorf(ports.ErrInvalid, "job %q has Feeds or a Transform, and Go code cannot be sent "+
				"to a worker; run it in this process, with batch.Run", job.Name)
		}
	}
	if err := checkSize(jobs); err != nil {
		return nil, err
	}
	for _, job := range jobs { // a location that holds a credential must be refused before it is in the history
		uris := append([]string{job.Source, job.Target, cmp.Or(job.Quarantine, job.Target)}, job.Reload.Sources...)
		for _, uri := range uris {
			if _, err := ports.ParseLocation(uri, job.Dir); err != nil {
				return nil, fmt.Errorf("job %q: %w", job.Name, err)
			}
		}
	}
	if err := batch.CheckOverlap(jobs); err != nil {
		return nil, err
	}
	input := run{Jobs: jobs, HeartbeatTimeout: opts.HeartbeatTimeout}
	execution, err := start(ctx, c, input.named(runName), input, opts)
	if err != nil {
		return nil, err
	}
	return conclude(func(result any) error { return execution.Get(ctx, result) })
}

func newID() string { return "holonomy-" + strings.ToLower(rand.Text()) }

func start(
	ctx context.Context, c client.Client, workflowName string, input any, opts SubmitOptions,
) (client.WorkflowRun, error) {
	where := client.StartWorkflowOptions{ID: newID(), TaskQueue: opts.TaskQueue}
	execution, err := c.ExecuteWorkflow(ctx, where, workflowName, input)
	if err != nil {
		return nil, fmt.Errorf("starting the workflow: %w", err)
	}
	if opts.Started != nil {
		opts.Started(where.ID)
	}
	return execution, nil
}

func conclude(get func(result any) error) (*Summary, error) { return concludeAs[Summary](get) }

// concludeAs turns a workflow's end back into a summary and an error of this module's kinds.
func concludeAs[T any](get func(result any) error) (summary *T, err error) {
	err = get(&summary)
	failure, ok := errors.AsType[*sdk.ApplicationError](err)
	if !ok {
		return summary, err
	}
	var remedies remedy.Set
	if failure.HasDetails() {
		if err := failure.Details(&summary, &remedies); err != nil {
			return nil, fmt.Errorf("reading the summary: %w", err)
		}
	}
	return summary, remedy.With(restore(failure.Type(), failure.Message()), remedies.List()...)
}
