package batch

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"

	"github.com/holonomy-go/holonomy/app/internal/budget"
	"github.com/holonomy-go/holonomy/app/internal/friend"
	"github.com/holonomy-go/holonomy/app/internal/snapshot"
	"github.com/holonomy-go/holonomy/app/internal/table"
	"github.com/holonomy-go/holonomy/app/internal/write"
	"github.com/holonomy-go/holonomy/internal/access"
	"github.com/holonomy-go/holonomy/internal/disk"
	"github.com/holonomy-go/holonomy/ports"
)

// In a table, a source's record is in the log, and its data files are written in their
// final places. One commit adds them, removes its old rows and makes the record. Only the
// file of bad rows is staged, and is moved into the quarantine after the commit.

// previewTable refuses a job that the table cannot take. It returns the sources whose bad rows
// are still to be published or withdrawn, since they may no longer be there to be listed.
func (l *Loader) previewTable(ctx context.Context, d *dataset, p access.Protection) (interrupted []string, err error) {
	var ids []string
	err = d.table.with(func(t *table.Table) error {
		ids = t.SourceIDs()
		shape, err := jobShape(t, d.job, p)
		if err == nil {
			err = t.Check(shape)
		}
		if err != nil || t.State.Exists() {
			return err
		}
		return errors.Join(snapshot.RefuseInside(ctx, d.store, d.target, disk.WithoutLinks(d.target)),
			t.CheckEmpty(ctx))
	})
	if err != nil || d.quarantine == nil {
		return nil, err
	}
	found, err := l.badRowsIn(ctx, d)
	for _, id := range ids {
		r, _ := d.table.record(id) // a damaged one fails its own source
		if r == nil || r.Job != d.job.Name || (!found.hasStaged(r) && !found.hasReplaced(r)) {
			continue
		}
		if at, err := d.job.locate(r.Source); err == nil {
			interrupted = append(interrupted, at.String())
		}
	}
	return interrupted, err
}

func jobShape(t *table.Table, job Job, p access.Protection) (table.Shape, error) {
	shape, err := t.ShapeOf(p, job.PartitionBy)
	shape.KeepsState = true
	return shape, err
}

// loadIntoTable starts again each time that a rival has made a record first.
func (u *unit) loadIntoTable(ctx context.Context) (*record, Status, error) {
	u.table.working.Add(1)
	defer u.table.working.Add(-1)
	for {
		s, err := u.identify(ctx)
		if err != nil {
			return nil, "", err
		}
		u.id = s.id
		next, status, err := u.examineInTable(ctx, s.last)
		if next == nil || err != nil {
			return s.last, status, err
		}
		err = u.commitToTable(ctx, next)
		if !errors.Is(err, errSuperseded) {
			u.warnIfEmptied(s.last, next)
			return next, status, err
		}
		u.startAgain()
	}
}

// examineInTable returns the record to make, or nil if last stands, and what the source's status will be.
func (u *unit) examineInTable(ctx context.Context, last *record) (next *record, status Status, err error) {
	if last == nil {
		next, err = u.describe(ctx, nil)
		return next, Loaded, err
	}
	resumed, err := u.tidyBadRows(ctx, last)
	if err != nil {
		return nil, "", err
	}
	next, err = u.follow(ctx, last)
	switch {
	case err != nil:
		return nil, "", err
	case next == nil && resumed:
		return nil, Resumed, nil
	case next == nil:
		return nil, Skipped, nil
	}
	next.Replaces = last.AsReplaced()
	return next, u.statusOf(last, next), nil
}

func (u *unit) commitToTable(ctx context.Context, r *record) error {
	if err := u.loader.checkDeletes(ctx, u.dataset); err != nil {
		return err
	}
	if err := u.prepareTable(ctx); err != nil {
		return err
	}
	if r.Unloaded {
		return u.removeFromTable(ctx, r)
	}
	if err := u.loader.noteQuarantine(ctx, u.dataset); err != nil {
		return err
	}
	load, by, err := u.writeForTable(ctx, r)
	if err == nil {
		budget.Release(ctx) // so that other sources can join the commit
		err = u.table.commit(ctx, load, by)
	}
	if err == nil {
		return u.publishBadRows(ctx, r)
	}
	if table.MayCount(err) {
		return err
	}
	for _, f := range load.Files {
		u.table.table.Discard(ctx, f.At)
	}
	if u.isSupersededInTable(ctx, r) { // the winner has cleared the staged bad rows away, whatever error that gave
		err = errSuperseded
	}
	return errors.Join(err, u.clear(ctx, r))
}

func (u *unit) isSupersededInTable(ctx context.Context, r *record) bool {
	// Else the load's own error stands.
	_ = u.table.with(func(t *table.Table) error { return t.Log.Refresh(ctx, t.State) })
	last, _ := u.table.record(u.id)
	return last != nil && last.Generation >= r.Generation
}

// prepareTable makes the table before any file is written, so that a killed run leaves a table and no directory.
func (u *unit) prepareTable(ctx context.Context) error {
	layout, err := u.layout("", "")
	if err != nil {
		return err
	}
	return u.table.with(func(t *table.Table) error {
		if u.job.OneRunAtATime {
			t.AllowAnyStore()
		}
		if t.State.Exists() {
			return t.CheckWritable(ctx)
		}
		decided, err := friend.Of(u.engine).Preview(ctx, u.target.String(), u.writeOptions(), layout, true)
		if err != nil {
			return err
		}
		shape, err := jobShape(t, u.job, decided.Protection)
		if err != nil {
			return err
		}
		return t.Create(ctx, shape, decided.Author)
	})
}

// writeForTable returns, also along with an error, a load with the files that it has left.
func (u *unit) writeForTable(ctx context.Context, r *record) (*table.Load, table.Author, error) {
	load := &table.Load{Attempt: table.NewAttempt(u.id, r.Generation), Record: r}
	attempt := strconv.Itoa(r.Generation) + "-" + load.Attempt.Token
	layout, err := u.layout(u.id, attempt)
	if err != nil {
		return load, table.Author{}, err
	}
	layout.Place = func(directory string, n int) write.Place { return u.table.table.Place(load.Attempt, directory, n) }
	steps := friend.Of(u.engine)
	staged, decided, err := steps.Stage(ctx, u.job.sourceAt(u.source), u.target.String(), u.writeOptions(), layout)
	if err != nil {
		return load, table.Author{}, err
	}
	load.Files = staged.Files
	r.TableFiles = len(staged.Files)
	u.noteRows(r, staged, layout, fmt.Sprintf("part-%s-%s-t%s.parquet", u.id[:prefixDigits], attempt, u.owner()))
	err = u.table.with(func(t *table.Table) (err error) {
		load.Shape, err = jobShape(t, u.job, decided.Protection)
		return err
	})
	return load, decided.Author, errors.Join(err, u.checkUnchanged(ctx, r), u.checkErasures(ctx, r))
}

// owner stands for one source of one table, in a quarantine that others may share.
func (u *unit) owner() (owner string) {
	_ = u.table.with(func(t *table.Table) error {
		owner = hashOf(t.State.Metadata.ID + u.id)[:16]
		return nil
	})
	return owner
}

// publishBadRows removes the old bad rows before it publishes the new, so that none is there twice.
func (u *unit) publishBadRows(ctx context.Context, r *record) error {
	if err := u.withdrawReplaced(ctx, r); err != nil {
		return err
	}
	// Only r's own staged file tells a rerun that work is left, so the others go first.
	if err := u.sweep(ctx, r, r.Files...); err != nil {
		return err
	}
	err := u.each(r, func(store ports.ObjectStore, dir ports.Location, m move) error {
		return publish(ctx, store, dir.Join(m.Staged), dir.Join(m.Final))
	})
	next := *r
	next.Generation++
	if len(r.Files) > 0 && u.isSupersededInTable(ctx, &next) { // the move may have landed after a rival's clearing
		return u.withdrawIfReplaced(ctx, r)
	}
	return err
}

func (u *unit) withdrawReplaced(ctx context.Context, r *record) error {
	if r.Replaces == nil || (len(r.Files) > 0 && r.Files[0] == r.Replaces.Files[0]) {
		return nil
	}
	return u.withdraw(ctx, r.Replaces)
}

// withdrawIfReplaced keeps the bad rows of a record that a restore has brought back.
func (u *unit) withdrawIfReplaced(ctx context.Context, r *record) error {
	last, err := u.table.record(u.id)
	if err != nil || (len(last.Files) > 0 && last.Files[0] == r.Files[0]) {
		return err
	}
	return u.withdraw(ctx, r)
}

// badRows are the files of a quarantine, as they were at some time in this run.
type badRows struct {
	names   map[string]bool
	byOwner map[string][]partFile
}

func (b badRows) hasStaged(r *record) bool { return len(r.Files) > 0 && b.names[r.Files[0].Staged] }

func (b badRows) hasReplaced(r *record) bool {
	return r.Replaces != nil && b.names[r.Replaces.Files[0].Final]
}

var tableBadRowsName = regexp.MustCompile(`^part-[0-9a-f]{8}-([0-9]{1,9})-[a-z2-7]{12}-t([0-9a-f]{16})\.parquet$`)

func (l *Loader) badRowsIn(ctx context.Context, d *dataset) (badRows, error) {
	return l.quarantines.get(*d.quarantine, func() (found badRows, err error) {
		found.names, err = d.list(ctx, *d.quarantine)
		found.byOwner = map[string][]partFile{}
		for name := range found.names {
			if match := tableBadRowsName.FindStringSubmatch(name); match != nil {
				generation, _ := strconv.Atoi(match[1]) // nine digits fit
				found.byOwner[match[2]] = append(found.byOwner[match[2]], partFile{name: name, generation: generation})
			}
		}
		return found, err
	})
}

// tidyBadRows finishes what a killed run left in the quarantine, and reports whether r's own file was still staged.
func (u *unit) tidyBadRows(ctx context.Context, r *record) (resumed bool, err error) {
	if u.quarantine == nil {
		return false, nil
	}
	found, err := u.loader.badRowsIn(ctx, u.dataset)
	if err != nil {
		return false, err
	}
	store, err := u.engine.Store(*u.quarantine)
	if err != nil {
		return false, err
	}
	for _, f := range found.byOwner[u.owner()] {
		isCurrent := len(r.Files) > 0 && r.Files[0].Final == f.name
		if f.generation < r.Generation && !isCurrent {
			if err := store.Delete(ctx, u.quarantine.Join(f.name)); err != nil {
				return false, err
			}
		}
	}
	isStaged := found.hasStaged(r)
	if !isStaged && len(r.Files) > 0 && !found.names[r.Files[0].Final] { // the record may be newer than the listing
		_, _, err := store.ReadTail(ctx, u.quarantine.Join(r.Files[0].Staged), 1)
		if err != nil && !errors.Is(err, ports.ErrNotFound) {
			return false, err
		}
		isStaged = err == nil
	}
	if isStaged {
		return true, u.publishBadRows(ctx, r)
	}
	if found.hasReplaced(r) {
		return false, u.withdrawReplaced(ctx, r)
	}
	return false, nil
}
