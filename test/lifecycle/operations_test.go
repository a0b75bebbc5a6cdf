package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/app/batch"
	"github.com/holonomy-go/holonomy/ports"
)

// An operation is what one process does.
type operation struct {
	name string
	// run is called beside its rivals.
	run func(context.Context, *app.Engine) error
	// record, if set, tells the model of an attempt, once all its rivals have ended.
	record func(*attempt)
	// check, if set, follows an attempt that succeeded, once the table has been found to match the model.
	check func(*attempt)
	// mayRefuse, if set, knows a documented error that needs neither a fault nor a rival.
	mayRefuse func(error) bool
	// endsHistory is set if it removes files that older versions need.
	endsHistory bool
	// isRerun is set if it is tried again until it succeeds.
	isRerun bool
}

// successes are what a run must have counted.
var successes = []string{
	"source loaded", "source replaced", "source reloaded", "source removed", "files compacted", "key replaced",
	"column encrypted", "rows erased", "rows suppressed", "files restored", "files vacuumed",
}

func (l *life) randomOperation() operation {
	choices := []func() operation{l.load, l.load, l.load, l.reload, l.compact, l.restore, l.restore}
	if l.step%5 > 1 { // in the other steps a history grows, so that there is something to restore
		choices = append(choices, l.vacuum, l.vacuum, l.erase, l.erase, l.erase, l.replaceKey, l.protectColumn)
	}
	return pick(l.random, choices)()
}

// deliver changes one source. Its rows may be those of people who have been erased.
func (l *life) deliver(source int) {
	l.lastPerson += 2
	e := &edition{}
	for i := range 3 + l.random.IntN(5) {
		l.lastID++
		r := row{id: l.lastID, country: "DE", person: nobody}
		if i > 0 {
			r.country = pick(l.random, []string{"DE", "FR"})
			r.person = max(1, l.lastPerson-person(l.random.IntN(6)))
			r.isBad = l.random.IntN(4) == 0
		}
		e.rows = append(e.rows, r)
	}
	if source > 0 && l.random.IntN(5) == 0 { // with no source at all, nothing is removed
		e = nil
	}
	l.landed[source] = e
	l.land(source, e)
}

func (l *life) load() operation {
	l.deliver(l.random.IntN(sources))
	return l.job("load", batch.Reload{})
}

func (l *life) reload() operation { return l.job("reload", batch.Reload{All: true}) }

func (l *life) job(name string, reload batch.Reload) operation {
	job := batch.Job{
		Name: "people", Source: filepath.Join(l.dir, "landing", "*.csv"), Target: l.table, Table: "delta",
		PartitionBy: []string{"country"}, Quarantine: l.quarantine, MaxInvalid: 1,
		Replace: true, RemoveMissing: true, Reload: reload,
	}
	run := func(ctx context.Context, e *app.Engine) error {
		report, err := batch.Run(ctx, e, []batch.Job{job}, batch.Options{})
		if report == nil {
			return err
		}
		for _, source := range report.Sources {
			l.counts.add("source "+string(source.Status), 1)
			l.counts.add("rows suppressed", int(source.RowsSuppressed))
			if source.Error != "" {
				err = fmt.Errorf("%w; %s", err, source.Error)
			}
		}
		return err
	}
	record := func(a *attempt) {
		for source, e := range l.landed {
			l.changes = append(l.changes, change{a.span, a.err == nil, func(s state) state {
				s[source] = e
				return s
			}})
		}
	}
	return operation{name: name, run: run, record: record, isRerun: true}
}

func (l *life) compact() operation {
	run := func(ctx context.Context, e *app.Engine) error {
		done, err := e.CompactTable(ctx, l.table, app.CompactOptions{})
		if err == nil {
			l.counts.add("files compacted", done.FilesRemoved)
		}
		return err
	}
	return operation{name: "compact", run: run, mayRefuse: l.isRefusalOfPlaintext}
}

// isRefusalOfPlaintext is for a column that has become sensitive, and that encrypt has not yet reached.
func (l *life) isRefusalOfPlaintext(err error) bool {
	return l.encryptedNotes < l.sensitiveNotes && strings.Contains(err.Error(), "plaintext")
}

// restore also tries versions from before an erasure or a vacuum.
func (l *life) restore() operation {
	known := slices.Sorted(maps.Keys(l.versions))
	back := pick(l.random, []int{1, 1, 1, 2, 3, versionsRemembered})
	version := known[max(0, len(known)-1-back)]
	old := l.versions[version]
	run := func(ctx context.Context, e *app.Engine) error {
		done, err := e.RestoreTable(ctx, l.table, version, app.TableOptions{})
		if err == nil {
			l.counts.add("files restored", done.FilesAdded)
		}
		return err
	}
	record := func(a *attempt) {
		l.changes = append(l.changes, change{a.span, a.err == nil, func(state) state { return old }})
	}
	isGone := func(err error) bool { return version < l.oldestKept && errors.Is(err, ports.ErrNotFound) }
	return operation{name: fmt.Sprint("restore ", version), run: run, record: record, mayRefuse: isGone}
}

func (l *life) vacuum() operation {
	run := func(ctx context.Context, e *app.Engine) error {
		done, err := e.VacuumTable(ctx, l.table, app.VacuumOptions{OlderThan: new(time.Duration(0))})
		if err == nil {
			l.counts.add("files vacuumed", len(done.Files))
		}
		return err
	}
	return operation{name: "vacuum", run: run, endsHistory: true}
}

// erase takes someone who is in the table, or is about to be.
func (l *life) erase() operation {
	rows := slices.DeleteFunc(append(l.settled.rows(), l.landed.rows()...), func(r row) bool {
		return r.person == nobody || l.mayBeErased(r.person, now())
	})
	if len(rows) == 0 {
		return l.load()
	}
	return l.erasureOf(pick(l.random, rows).person)
}

func (l *life) erasureOf(p person) operation {
	run := func(ctx context.Context, e *app.Engine) error {
		opts := app.EraseOptions{Column: "email", Values: []string{p.email()}, Suppress: true}
		report, err := e.Erase(ctx, l.table, opts)
		if err == nil {
			l.counts.add("rows erased", int(report.RowsErased))
		}
		return withFailedFiles(err, report)
	}
	record := func(a *attempt) {
		e, hasBegun := l.erasures[p]
		if !hasBegun || a.start.Before(e.start) {
			e.start = a.start
		}
		if !e.isDone {
			e.end = a.end
			e.isDone = a.err == nil
		}
		l.erasures[p] = e
	}
	op := operation{name: "erase " + p.name(), run: run, record: record, endsHistory: true, isRerun: true}
	op.check = func(a *attempt) { l.hasStrays[p] = l.checkLeft(a, l.filesWith(p)) }
	return op
}

func (l *life) replaceKey() operation {
	l.oldKeys = append(l.oldKeys, l.config.KeyID)
	l.lastKey++
	l.config.KeyID = fmt.Sprint("key-", l.lastKey)
	return l.encrypt("key replaced")
}

// protectColumn waits for a while between columns, so that they last for a life.
func (l *life) protectColumn() operation {
	if l.sensitiveNotes == len(notes) || l.step < l.sensitiveNotes*l.steps/len(notes) {
		return l.replaceKey()
	}
	l.sensitiveNotes++
	l.publishContract(l.sensitiveNotes)
	return l.encrypt("column encrypted")
}

// encrypt goes by the keys and the contract of the step in which it runs, which for a rerun is a later one.
func (l *life) encrypt(success string) operation {
	run := func(ctx context.Context, e *app.Engine) error {
		opts := app.EncryptOptions{ReplaceKeys: map[string]string{}}
		for _, old := range l.oldKeys {
			opts.ReplaceKeys[old] = l.config.KeyID
		}
		report, err := e.Encrypt(ctx, l.table, opts)
		if err == nil {
			l.counts.add(success, 1)
		}
		return withFailedFiles(err, report)
	}
	check := func(a *attempt) {
		l.encryptedNotes = l.sensitiveNotes
		if !l.checkLeft(a, l.unprotectedFiles()) {
			l.oldKeys = nil
		}
	}
	return operation{name: "encrypt", run: run, check: check, endsHistory: true, isRerun: true}
}

func withFailedFiles(err error, report *app.RewriteReport) error {
	if err == nil || report == nil {
		return err
	}
	return fmt.Errorf("%w: %v", err, report.Failed)
}
