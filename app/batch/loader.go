package batch

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"sync"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/app/internal/friend"
	"github.com/holonomy-go/holonomy/app/internal/jobstate"
	"github.com/holonomy-go/holonomy/app/internal/parallel"
	"github.com/holonomy-go/holonomy/app/internal/probe"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/policy"
	"github.com/holonomy-go/holonomy/internal/remedy"
	"github.com/holonomy-go/holonomy/ports"
)

// Load brings one source into the target. It can be repeated, interrupted and
// run twice at once, and the target still gets each row once. It lists the
// target if the source was loaded before, so use a [Loader] for many sources.
func Load(ctx context.Context, e *app.Engine, job Job, source string) (Outcome, error) {
	return NewLoader(e).Load(ctx, job, source)
}

// A Loader loads the sources of one run, and lists and tests each target once for
// them all. It is safe for concurrent use. Make a new one for each run: it does
// not see what has become of a target's files since it listed them.
type Loader struct {
	// RunID goes into the audit records of every source. It is random, unless it is set before the first load.
	RunID string
	// Policy is used unless the registry has one. Set it before the first load.
	Policy *policy.Policy

	engine      *app.Engine
	listings    memo[partFiles]
	conditional memo[bool]
	deletable   memo[bool]
	quarantines memo[badRows]
	notes       memo[bool]
	tables      memo[*tableTarget]
	landed      sync.Map // of *memo[landed], by landing
	turns       sync.Map // of *sync.Mutex, by target and source
}

// NewLoader returns a Loader that works through e.
func NewLoader(e *app.Engine) *Loader { return &Loader{RunID: rand.Text(), engine: e} }

// Load is as the function [Load].
func (l *Loader) Load(ctx context.Context, job Job, source string) (Outcome, error) {
	outcome := Outcome{Job: job.Name, Source: source, Status: Failed}
	err := parallel.Try(func() error {
		d, err := l.open(ctx, job)
		if err != nil {
			return err
		}
		u := &unit{dataset: d, loader: l}
		if u.source, err = job.locate(source); err != nil {
			return err
		}
		if job.OneRunAtATime { // the store may not keep two jobs of this run apart either
			key := [2]string{contract.Canonical(d.target), contract.Canonical(u.source)}
			turn, _ := l.turns.LoadOrStore(key, new(sync.Mutex))
			turn.(*sync.Mutex).Lock()
			defer turn.(*sync.Mutex).Unlock()
		}
		load := u.load
		if d.table != nil {
			load = u.loadIntoTable
		}
		r, status, err := load(friend.Of(l.engine).Loading(ctx, job.Name, l.RunID, u.source))
		if err != nil {
			return err
		}
		outcome.Status = status
		outcome.RowsRead = r.Written + r.Quarantined + r.Suppressed
		outcome.noteGained(r.Gained)
		outcome.RowsWritten = r.Written
		outcome.RowsQuarantined = r.Quarantined
		outcome.RowsSuppressed = r.Suppressed
		outcome.Files = len(r.Files) + r.TableFiles
		outcome.Warning = strings.Join(u.warnings, "; ")
		friend.Of(l.engine).Warn(ctx, u.warnings...)
		return nil
	})
	if err != nil {
		outcome.Error = err.Error()
		outcome.Remedies = remedy.Of(err)
	}
	return outcome, err
}

// open finds out what kind of target a job has.
func (l *Loader) open(ctx context.Context, job Job) (*dataset, error) {
	d, err := openDataset(l.engine, job)
	if err != nil {
		return nil, err
	}
	d.policy = l.Policy
	found, err := l.tables.get(d.target, func() (*tableTarget, error) {
		return openTableTarget(ctx, l.engine, d.target)
	})
	if err == nil && (job.Table != "" || found.exists()) {
		d.table = found
	}
	return d, err
}

// recordOptions returns how a record is made in a target, or refuses the job.
func (l *Loader) recordOptions(ctx context.Context, d *dataset) (ports.CreateOptions, error) {
	if err := l.checkDeletes(ctx, d); err != nil {
		return ports.CreateOptions{}, err
	}
	honoured, err := l.conditional.get(d.target, func() (bool, error) {
		return probe.IfAbsent(ctx, d.store, d.target.Join(ownDir))
	})
	if err != nil {
		return ports.CreateOptions{}, fmt.Errorf("testing the target's store: %w", err)
	}
	if !honoured && !d.job.OneRunAtATime {
		return ports.CreateOptions{}, ports.Errorf(ports.ErrInvalid,
			"the store of %s ignores or refuses conditional writes (If-None-Match), so two runs at once would "+
				"load rows twice; if runs never overlap, give the job one_run_at_a_time: true", d.target)
	}
	return ports.CreateOptions{IfAbsent: honoured}, nil
}

// noteQuarantine tells whoever erases from the target, or encrypts it, where its bad rows are.
func (l *Loader) noteQuarantine(ctx context.Context, d *dataset) error {
	if d.quarantine == nil {
		return nil
	}
	at, text := jobstate.NoteQuarantine(d.target, *d.quarantine, d.remember(*d.quarantine, d.job.Quarantine))
	_, err := l.notes.get(at, func() (bool, error) { return true, d.put(ctx, at, text, ports.CreateOptions{}) })
	return err
}

// A memo keeps an answer for each directory. It does not keep a failure.
type memo[T any] struct {
	entries sync.Map // of *memoEntry[T]
}

type memoEntry[T any] struct {
	mu     sync.Mutex
	answer *T
}

func (m *memo[T]) get(dir ports.Location, ask func() (T, error)) (T, error) {
	stored, _ := m.entries.LoadOrStore(dir, new(memoEntry[T]))
	entry := stored.(*memoEntry[T])
	entry.mu.Lock()
	defer entry.mu.Unlock()
	if entry.answer == nil {
		answer, err := ask()
		if err != nil {
			return answer, err
		}
		entry.answer = &answer
	}
	return *entry.answer, nil
}
