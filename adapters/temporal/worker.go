package temporal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/app/batch"
	"github.com/holonomy-go/holonomy/internal/remedy"
	"github.com/holonomy-go/holonomy/ports"
)

// WorkerOptions govern [NewWorker].
type WorkerOptions struct {
	TaskQueue string
	// Concurrency is how many sources are loaded at once: 4 by default.
	Concurrency int
	// Dirs are the local directories that jobs may read and write. With none, a
	// job can name no local file, and so none that holds the worker's own secrets.
	Dirs []string
}

// NewWorker returns a worker that loads sources through engine. It refuses
// http:// and https:// locations, whose hosts would see its credentials.
func NewWorker(c client.Client, engine *app.Engine, opts WorkerOptions) (worker.Worker, error) {
	a, err := newActivities(engine, opts.Dirs)
	if err != nil {
		return nil, err
	}
	w := worker.New(c, opts.TaskQueue, worker.Options{
		MaxConcurrentActivityExecutionSize: cmp.Or(opts.Concurrency, 4),
		// Otherwise the SDK holds a heartbeat back until four fifths of its timeout have passed.
		MaxHeartbeatThrottleInterval: 100 * time.Millisecond,
		WorkerStopTimeout:            10 * time.Second,
	})
	a.fetch = func(ctx context.Context, holderID string) ([]byte, error) { return fetchSecret(ctx, c, holderID) }
	a.register(w)
	return w, nil
}

type activities struct {
	plan func(context.Context, batch.Job) ([]string, error)
	load func(context.Context, batch.Job, string) (batch.Outcome, error)
	dirs []ports.Location

	engine *app.Engine
	fetch  func(ctx context.Context, holderID string) ([]byte, error)

	// last spares a listing for each page. The cursor is a name, so it does no
	// harm that another worker's listing may be newer.
	mu   sync.Mutex
	last listing
}

type listing struct {
	run, job string
	sources  []string
}

func newActivities(engine *app.Engine, dirs []string) (*activities, error) {
	a := &activities{
		plan: func(ctx context.Context, job batch.Job) ([]string, error) { return batch.Plan(ctx, engine, job) },
		load: (&loaders{engine: engine}).load,

		engine: engine,
	}
	for _, dir := range dirs {
		at, err := ports.ParseLocation(dir, "")
		if err != nil || at.Scheme != "file" {
			return nil, cmp.Or(err, ports.Errorf(ports.ErrInvalid, "%s is not a local directory", at))
		}
		a.dirs = append(a.dirs, at.Join(""))
	}
	return a, nil
}

type registry interface {
	RegisterWorkflowWithOptions(any, workflow.RegisterOptions)
	RegisterActivityWithOptions(any, activity.RegisterOptions)
}

func (a *activities) register(r registry) {
	for _, edition := range []string{"", secondEdition} {
		r.RegisterWorkflowWithOptions(runPage, workflow.RegisterOptions{Name: runName + edition})
		r.RegisterActivityWithOptions(a.checkJobs, activity.RegisterOptions{Name: checkName + edition})
		r.RegisterActivityWithOptions(a.listPage, activity.RegisterOptions{Name: listName + edition})
		r.RegisterActivityWithOptions(a.loadSource, activity.RegisterOptions{Name: loadName + edition})
	}
	r.RegisterActivityWithOptions(a.findDuplicates, activity.RegisterOptions{Name: duplicatesName})
	r.RegisterWorkflowWithOptions(runEncrypt, workflow.RegisterOptions{Name: encryptName})
	r.RegisterWorkflowWithOptions(runErase, workflow.RegisterOptions{Name: eraseName})
	r.RegisterActivityWithOptions(a.encryptShare, activity.RegisterOptions{Name: encryptShareName})
	r.RegisterActivityWithOptions(a.eraseShare, activity.RegisterOptions{Name: eraseShareName})
}

func (a *activities) checkJobs(ctx context.Context, run string, jobs []batch.Job) error {
	return attend(ctx, func() error {
		err := checkSize(jobs)
		for i := 0; err == nil && i < len(jobs); i++ {
			_, err = a.sources(ctx, run, jobs[i])
			if errors.Is(err, batch.ErrTooFewSources) { // that job fails in its turn, and the others go on
				err = nil
			}
		}
		return err
	})
}

func (a *activities) listPage(ctx context.Context, run string, job batch.Job, after name) (p page, err error) {
	err = attend(ctx, func() error {
		sources, err := a.sources(ctx, run, job)
		p = cut(sources, string(after), encodedSize(job))
		return err
	})
	return p, err
}

// cut returns the next page. Each source's activity has a copy of the job, so a large job has short pages.
func cut(sources []string, after string, jobBytes int) (p page) {
	first, found := slices.BinarySearch(sources, after)
	if found {
		first++
	}
	most, nameBytes := min(pageSources, max(1, pageInputBytes/jobBytes)), 0
	for _, source := range sources[first:] {
		if p.More = len(p.Sources) == most || nameBytes >= pageNameBytes; p.More {
			break
		}
		p.Sources, nameBytes = append(p.Sources, name(source)), nameBytes+encodedSize(name(source))
	}
	p.AtOnce = min(atOnceSources, max(1, atOnceBytes/jobBytes))
	return p
}

func (a *activities) sources(ctx context.Context, run string, job batch.Job) (sources []string, err error) {
	key := fmt.Sprintf("%q", []string{job.Name, job.Dir, job.Source, job.Target, job.Quarantine})
	a.mu.Lock()
	last := a.last
	a.mu.Unlock()
	if last.run == run && last.job == key {
		return last.sources, nil
	}
	if err = a.admit(job, job.Source); err == nil {
		sources, err = a.plan(ctx, job)
	}
	if err != nil {
		return nil, fmt.Errorf("job %q: %w", job.Name, err)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.last = listing{run, key, sources}
	return sources, nil
}

func (a *activities) loadSource(ctx context.Context, job batch.Job, source name) (outcome batch.Outcome, err error) {
	err = attend(ctx, func() (err error) {
		if err = a.admit(job, string(source)); err == nil {
			outcome, err = a.load(ctx, job, string(source))
		}
		return err
	}, "Source", string(source))
	outcome.Job, outcome.Source, outcome.Error = "", "", "" // the history has the first two, and must not have the third
	outcome.Warning = textForHistory(outcome.Warning)
	return outcome, err
}

// admit is asked by every activity, since whoever can reach the queue can schedule any of them.
func (a *activities) admit(job batch.Job, source string) error {
	for _, uri := range []string{source, job.Source, job.Target, job.Quarantine} {
		if uri == "" {
			continue
		}
		at, err := ports.ParseLocation(uri, job.Dir)
		if err != nil {
			return err
		}
		if err := a.allow(at); err != nil {
			return err
		}
	}
	return nil
}

func (a *activities) allow(at ports.Location) error {
	holds := func(dir ports.Location) bool { return strings.HasPrefix(at.Join("").Path, dir.Path) }
	switch {
	case at.Scheme == "http" || at.Scheme == "https":
		return ports.Errorf(ports.ErrInvalid, "a worker refuses %s, whose host would see its credentials; "+
			"write s3://bucket/key, and give the worker a storage.endpoint", at)
	case at.Scheme == "file" && !slices.ContainsFunc(a.dirs, holds):
		err := ports.Errorf(ports.ErrInvalid,
			"%s is not in a directory that this worker allows; "+
				"use an object store, or start the workers with that directory allowed", at.FilePath())
		return remedy.With(err, remedy.AllowDir)
	}
	return nil
}

// attend sends heartbeats while work runs. It logs work's error, and returns what the history may have of it.
func attend(ctx context.Context, work func() error, details ...any) error {
	done := make(chan struct{})
	var beating sync.WaitGroup
	defer beating.Wait()
	defer close(done)
	beating.Go(func() {
		for tick := time.Tick(activity.GetInfo(ctx).HeartbeatTimeout / 4); ; {
			select {
			case <-done:
				return
			case <-tick:
				activity.RecordHeartbeat(ctx)
			}
		}
	})
	err := work()
	if err == nil {
		return nil
	}
	if remedies := remedy.Of(err); remedies != "" {
		details = append(details, remedy.LogKey, remedies)
	}
	activity.GetLogger(ctx).Warn(err.Error(), details...)
	// A worker that is stopping must leave its sources to another, however the interruption showed.
	if ctx.Err() != nil {
		err = fmt.Errorf("the attempt was interrupted: %w", ctx.Err())
	}
	return forHistory(err)
}
