package batch

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/app/internal/budget"
	"github.com/holonomy-go/holonomy/app/internal/friend"
	"github.com/holonomy-go/holonomy/domain/policy"
	"github.com/holonomy-go/holonomy/internal/remedy"
)

// memoryBudget is shared by the sources that are loaded together.
const memoryBudget = 768 << 20

// budgetFor keeps a third back if rows are partitioned, since a source then takes half as much again as its share.
func budgetFor(jobs []Job) *budget.Budget {
	if slices.ContainsFunc(jobs, func(job Job) bool { return len(job.PartitionBy) > 0 }) {
		return budget.New(memoryBudget * 2 / 3)
	}
	return budget.New(memoryBudget)
}

// Options govern [Run].
type Options struct {
	// DryRun plans the jobs, says what would become of each source and tries the KMS. It loads nothing.
	DryRun bool
	// Policy is used unless the registry has one.
	Policy *policy.Policy
	// Progress, if set, is called once the jobs are planned and then after each source, one call at a time.
	Progress func(done, total int)
}

// A Report says what a run did.
type Report struct {
	// RunID is in the run's audit records. A dry run has none.
	RunID string `json:"run_id,omitempty"`
	// StartedAt and FinishedAt are in UTC.
	StartedAt  time.Time `json:"started_at"`
	FinishedAt time.Time `json:"finished_at"`
	Jobs       []Preview `json:"jobs"`
	// Sources are in the order of their jobs, and then of their names.
	Sources []Outcome `json:"sources"`
	// Warnings are about the sources. They have been logged too.
	Warnings []string `json:"warnings,omitempty"`
}

// Run plans every job, and then loads their sources. If a job cannot be planned,
// nothing is loaded. A source that fails does not stop the others: Run then
// returns the report, which has the causes, along with an error that counts the failures
// and wraps the first. A job with too few sources counts as one source that failed.
func Run(ctx context.Context, e *app.Engine, jobs []Job, opts Options) (*Report, error) {
	now := friend.Of(e).Now
	startedAt := now()
	report, err := run(ctx, e, jobs, opts)
	if report != nil {
		report.StartedAt = startedAt
		report.FinishedAt = now()
	}
	return report, err
}

func run(ctx context.Context, e *app.Engine, jobs []Job, opts Options) (*Report, error) {
	if err := CheckOverlap(jobs); err != nil {
		return nil, err
	}
	report, total := &Report{Sources: []Outcome{}}, 0
	loader := NewLoader(e)
	loader.Policy = opts.Policy
	for _, job := range jobs {
		p, err := loader.preview(ctx, job)
		if err != nil {
			return nil, fmt.Errorf("job %q: %w", job.Name, err)
		}
		report.Jobs, total = append(report.Jobs, *p), total+len(p.Sources)
		if p.shortfall != nil {
			total++
		}
	}
	if opts.DryRun {
		return report, loader.dryRun(ctx, jobs, report)
	}
	report.RunID = loader.RunID
	// Elsewhere the first source that has to be loaded finds this out, so that an idle run writes nothing.
	for _, p := range report.Jobs {
		if p.newTarget == nil || len(p.Sources) == 0 {
			continue
		}
		if _, err := loader.recordOptions(ctx, p.newTarget); err != nil {
			return nil, fmt.Errorf("job %q: %w", p.Job, err)
		}
	}
	var (
		wg           sync.WaitGroup
		mu           sync.Mutex
		done, failed int
		started      int
	)
	progress := func() {
		if opts.Progress != nil {
			opts.Progress(done, total)
		}
	}
	progress()
	memory := budgetFor(jobs)
	outcomes, errs := make([]Outcome, total), make([]error, total)
	for j, p := range report.Jobs {
		if p.shortfall != nil {
			outcomes[started] = jobs[j].failure(p.shortfall)
			errs[started] = p.shortfall
			started++
			mu.Lock()
			done++
			failed++
			mu.Unlock()
		}
		for _, source := range p.Sources {
			share, err := memory.Admit(ctx, p.sizes[source])
			if err != nil {
				break
			}
			i := started
			started++
			wg.Go(func() {
				defer share.Release()
				outcomes[i], errs[i] = loader.Load(share.Context(ctx), jobs[j], source)
				mu.Lock()
				defer mu.Unlock()
				if done++; errs[i] != nil {
					failed++
				}
				progress()
			})
		}
	}
	wg.Wait()
	if report.Sources = outcomes[:started]; started < total {
		return report, context.Cause(ctx)
	}
	report.Warnings = loader.warningsOf(ctx, jobs, report.Sources)
	if failed > 0 {
		return report, &failures{failed, total, cmp.Or(errs...)}
	}
	return report, nil
}

// failures has the kind of the first error, and leaves the texts to the report.
type failures struct {
	failed, total int
	first         error
}

func (f *failures) Error() string { return fmt.Sprintf("%d of %d sources failed", f.failed, f.total) }
func (f *failures) Unwrap() error { return f.first }

// Remedies are left to the report too.
func (f *failures) Remedies() remedy.Set { return "" }
