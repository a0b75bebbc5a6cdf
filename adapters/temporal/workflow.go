package temporal

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	sdk "go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/holonomy-go/holonomy/app/batch"
	"github.com/holonomy-go/holonomy/ports"
)

// Histories hold these names.
const (
	runName   = "holonomy.Run"
	checkName = "holonomy.Check"
	listName  = "holonomy.List"
	loadName  = "holonomy.Load"

	duplicatesName = "holonomy.Duplicates"
)

// By default Temporal refuses a payload of 2 MiB and a message of 4 MiB, and
// warns of a history of 10 MiB or 10,240 events. A source takes up to 6 events.
const (
	maxJobBytes    = 256 << 10
	maxFailures    = 100
	pageSources    = 1000
	pageNameBytes  = 256 << 10
	pageInputBytes = 4 << 20
	atOnceSources  = 500
	atOnceBytes    = 2 << 20

	maxAttempts = 10
)

// A run is the workflow's input, and all that it carries from one page of sources to the next.
type run struct {
	Jobs             []batch.Job   `json:"jobs"`
	HeartbeatTimeout time.Duration `json:"heartbeat_timeout,omitempty"`

	// The sources of Jobs[Job] are done up to and including After.
	Job     int      `json:"job,omitempty"`
	After   name     `json:"after,omitempty"`
	Summary *Summary `json:"summary,omitempty"`
	// HasNew is set once Jobs[Job] has loaded rows that may be copies.
	HasNew bool `json:"has_new,omitempty"`
}

// A name is a location that survives JSON even if it is not UTF-8.
type name string

func (n name) MarshalText() ([]byte, error) {
	quoted := strconv.Quote(string(n))
	return []byte(quoted[1 : len(quoted)-1]), nil
}

func (n *name) UnmarshalText(text []byte) error {
	s, err := strconv.Unquote(`"` + string(text) + `"`)
	*n = name(s)
	return err
}

type page struct {
	Sources []name `json:"sources"`
	More    bool   `json:"more,omitempty"`
	// AtOnce is how many may be scheduled together.
	AtOnce int `json:"at_once"`
}

func encodedSize(v any) int {
	text, _ := json.Marshal(v) // what fails here fails again when it is sent
	return len(text)
}

func checkSize(jobs []batch.Job) error {
	if len(jobs) == 0 {
		return ports.Errorf(ports.ErrInvalid, "there is no job to run")
	}
	if size := encodedSize(jobs); size > maxJobBytes {
		return ports.Errorf(ports.ErrInvalid, "the jobs and their contracts take %d KiB, and at most %d can be submitted; "+
			"split the file, or publish the contracts to the registry and leave them out", size>>10, maxJobBytes>>10)
	}
	return nil
}

func withRetries(ctx workflow.Context, heartbeatTimeout time.Duration) workflow.Context {
	return workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		// A source may be of any size, so it is the heartbeat that finds a dead worker.
		StartToCloseTimeout: 7 * 24 * time.Hour,
		HeartbeatTimeout:    cmp.Or(heartbeatTimeout, 30*time.Second),
		RetryPolicy:         &sdk.RetryPolicy{InitialInterval: time.Second, MaximumInterval: time.Minute, MaximumAttempts: maxAttempts},
		// A workflow cannot end while results keep arriving, so the activities must be cancelled first.
		WaitForCancellation: true,
	})
}

// runPage is the workflow. It loads one page of sources, and continues as new for the next.
func runPage(ctx workflow.Context, r run) (*Summary, error) {
	ctx = withRetries(ctx, r.HeartbeatTimeout)
	id := workflow.GetInfo(ctx).FirstRunID
	if r.Summary == nil {
		startedAt := workflow.Now(ctx).UTC()
		if err := workflow.ExecuteActivity(ctx, r.named(checkName), id, r.Jobs).Get(ctx, nil); err != nil {
			return nil, r.stop(ctx, err)
		}
		runID := workflow.GetInfo(ctx).WorkflowExecution.ID
		r.Summary = &Summary{RunID: runID, StartedAt: startedAt, Failures: []Failure{}}
		for _, job := range r.Jobs {
			r.Summary.Jobs = append(r.Summary.Jobs, batch.Totals{Job: job.Name})
		}
	}
	var p page
	if err := workflow.ExecuteActivity(ctx, r.named(listName), id, r.Jobs[r.Job], r.After).Get(ctx, &p); err != nil {
		if kind, _ := describe(err); kind != tooFewKind {
			return nil, r.stop(ctx, err)
		}
		r.fail(r.Jobs[r.Job].Source, err)
	}
	r.load(ctx, p)
	if !p.More && ctx.Err() == nil {
		r.warnOfDuplicates(ctx)
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if p.More {
		r.After = p.Sources[len(p.Sources)-1]
	} else if r.Job, r.After = r.Job+1, ""; r.Job == len(r.Jobs) {
		r.Summary.FinishedAt = workflow.Now(ctx).UTC()
		return r.end()
	}
	return nil, workflow.NewContinueAsNewError(ctx, r.named(runName), r)
}

func (r *run) load(ctx workflow.Context, p page) {
	outcomes, errs := make([]batch.Outcome, len(p.Sources)), make([]error, len(p.Sources))
	selector, pending := workflow.NewSelector(ctx), 0
	for i, source := range p.Sources {
		if pending == p.AtOnce {
			selector.Select(ctx)
		}
		if ctx.Err() != nil {
			break
		}
		pending++
		loading := workflow.ExecuteActivity(ctx, r.named(loadName), r.Jobs[r.Job], source)
		selector.AddFuture(loading, func(f workflow.Future) {
			errs[i] = f.Get(ctx, &outcomes[i])
			pending--
		})
	}
	for pending > 0 {
		selector.Select(ctx)
	}
	for i, o := range outcomes {
		if errs[i] != nil {
			r.fail(string(p.Sources[i]), errs[i])
			continue
		}
		r.Summary.Jobs[r.Job].Add(o)
		r.HasNew = r.HasNew || (o.Files > 0 && (o.Status == batch.Loaded || o.Status == batch.Replaced))
		if o.Warning != "" {
			r.warn(o.Warning)
		}
	}
}

// fail counts a source of the current job.
func (r *run) fail(source string, err error) {
	totals := &r.Summary.Jobs[r.Job]
	totals.Add(batch.Outcome{Status: batch.Failed})
	if len(r.Summary.Failures) < maxFailures {
		kind, text := describe(err)
		r.Summary.Failures = append(r.Summary.Failures, Failure{
			Job: clip(totals.Job), Source: clip(source), Kind: kind, Error: text, Remedies: remediesOf(err),
		})
	}
}

// end fails the workflow if a source failed, so that Temporal's own tools show it.
func (r *run) end() (*Summary, error) {
	var failed, total int64
	for _, t := range r.Summary.Jobs {
		failed, total = failed+t.Failed, total+t.Loaded+t.Skipped+t.Failed+t.Removed
	}
	if failed == 0 {
		return r.Summary, nil
	}
	return nil, sdk.NewNonRetryableApplicationError(fmt.Sprintf("%d of %d sources failed", failed, total), r.Summary.Failures[0].Kind, nil, r.Summary)
}

// stop ends a run whose sources cannot be listed, with the summary so far, which may be nil.
func (r *run) stop(ctx workflow.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if r.Summary != nil {
		r.Summary.FinishedAt = workflow.Now(ctx).UTC()
	}
	kind, text := describe(err)
	return sdk.NewNonRetryableApplicationError(text, kind, nil, r.Summary, remediesOf(err))
}
