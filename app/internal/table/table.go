// Package table makes Holonomy's changes to a Delta table: appends, a job's loads,
// and the upkeep of convert, restore, compact and vacuum. Each change is one commit,
// worked out again on the newest state whenever a rival has committed first.
package table

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/holonomy-go/holonomy/app/internal/delta"
	"github.com/holonomy-go/holonomy/app/internal/objects"
	"github.com/holonomy-go/holonomy/app/internal/probe"
	"github.com/holonomy-go/holonomy/ports"
)

// Options are what a Table is given.
type Options struct {
	Objects *objects.Client
	Now     func() time.Time
	Warn    func(string)
}

// A Table is the Delta table at a location, or the one that is to be made there.
// It serves one goroutine at a time.
type Table struct {
	Options
	Log *delta.Log
	// State is the newest that has been seen.
	State *delta.State

	store ports.ObjectStore
	// isConditional is what the store has shown of creating an object only if it is absent, once asked.
	isConditional *bool
	hasNoRival    bool
}

// An Author is who makes a commit, and why.
type Author struct{ Name, Purpose string }

// Open reads the log below root, which ends with a slash.
func Open(ctx context.Context, root ports.Location, opts Options) (t *Table, err error) {
	t = &Table{Options: opts, Log: &delta.Log{Objects: opts.Objects, Root: root}}
	t.store, err = opts.Objects.Store(root)
	if err != nil {
		return nil, err
	}
	t.State, err = t.Log.Load(ctx, delta.Options{})
	if err != nil {
		return nil, err
	}
	return t, nil
}

// HasLog reports whether there is anything where a table at root would have its log.
func HasLog(ctx context.Context, client *objects.Client, root ports.Location) (bool, error) {
	store, err := client.Store(root)
	if err != nil {
		return false, err
	}
	return holdsAnything(ctx, store, root.Join(delta.Dir))
}

func holdsAnything(ctx context.Context, store ports.ObjectStore, dir ports.Location) (bool, error) {
	for _, err := range store.List(ctx, dir) {
		return err == nil, err
	}
	return false, nil
}

// Root ends with a slash.
func (t *Table) Root() ports.Location { return t.Log.Root }

// MustExist returns an error if there is no table yet.
func (t *Table) MustExist() error {
	if t.State.Exists() {
		return nil
	}
	return ports.Errorf(ports.ErrNotFound, "%s is not a Delta table: it has no %s", t.Root(), delta.Dir)
}

// AllowAnyStore promises that no other writer runs at the same time.
func (t *Table) AllowAnyStore() { t.hasNoRival = true }

// CheckWritable refuses a table, or a store, on which a commit would not be safe.
func (t *Table) CheckWritable(ctx context.Context) error {
	if err := t.State.CheckWritable(); err != nil {
		return fmt.Errorf("the Delta table %s: %w", t.Root(), err)
	}
	if t.isConditional == nil {
		honoured, err := probe.IfAbsent(ctx, t.store, t.Root())
		if err != nil {
			return fmt.Errorf("testing the table's store: %w", err)
		}
		t.isConditional = &honoured
	}
	if !*t.isConditional && !t.hasNoRival {
		return ports.Errorf(ports.ErrInvalid, "the store of %s ignores or refuses conditional writes (If-None-Match), "+
			"so one commit could overwrite another; only a job with one_run_at_a_time: true writes a table there",
			t.Root())
	}
	return nil
}

// A change is one commit.
type change struct {
	by         Author
	operation  string
	parameters map[string]string
	// actions works the commit out on the newest state. With none, nothing is committed.
	actions func(*delta.State) ([]delta.Action, error)
}

func (t *Table) commit(ctx context.Context, c change) error {
	const mostTries = 200
	for try := range mostTries {
		err := t.tryCommit(ctx, c)
		if !errors.Is(err, delta.ErrConflict) {
			return err
		}
		pause := rand.N(time.Duration(min(try+1, 20)) * 10 * time.Millisecond)
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return ports.Errorf(ports.ErrChanged, "other writers of %s were first %d times in a row", t.Root(), mostTries)
}

func (t *Table) tryCommit(ctx context.Context, c change) error {
	if err := t.Log.Refresh(ctx, t.State); err != nil {
		return err
	}
	if err := t.CheckWritable(ctx); err != nil {
		return err
	}
	actions, err := c.actions(t.State)
	if err != nil || len(actions) == 0 {
		return err
	}
	info := delta.Info{
		Timestamp: t.now(), Operation: c.operation, Parameters: c.parameters,
		UserName: c.by.Name, Purpose: c.by.Purpose, Engine: "Holonomy",
	}
	if err := t.Log.Commit(ctx, t.State, info, actions, *t.isConditional); err != nil {
		return err
	}
	if t.State.CheckpointIsDue() {
		if err := t.Log.Checkpoint(ctx, t.State, t.Now()); err != nil {
			t.Warn(fmt.Sprintf("version %d is committed, and has no checkpoint: %v", t.State.Version, err))
		}
	}
	return nil
}

// now is in milliseconds, as the log's times are.
func (t *Table) now() int64 { return t.Now().UnixMilli() }

// MayCount reports whether a commit that failed with err may count all the same, so that its files must stay.
func MayCount(err error) bool { return errors.Is(err, delta.ErrUnknownOutcome) }

// OfUnknownOutcome is for an error after which nobody can tell whether a commit was made.
func OfUnknownOutcome(err error) error { return fmt.Errorf("%w: %w", delta.ErrUnknownOutcome, err) }
