package table

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/holonomy-go/holonomy/app/internal/delta"
	"github.com/holonomy-go/holonomy/app/internal/jobstate"
	"github.com/holonomy-go/holonomy/app/internal/write"
	"github.com/holonomy-go/holonomy/domain/partition"
	"github.com/holonomy-go/holonomy/ports"
)

// sourceDomain, with a source's id, names its record in the log. Checkpoints keep it.
const sourceDomain = "holonomy.source."

// ErrSuperseded means that a rival has made a newer record of the source.
var ErrSuperseded = errors.New("another run has replaced the source")

// Record returns a source's record, or nil.
func (t *Table) Record(id string) (*jobstate.Record, error) { return t.recordIn(t.State, id) }

func (t *Table) recordIn(s *delta.State, id string) (*jobstate.Record, error) {
	text, isThere := s.Domains[sourceDomain+id]
	if !isThere {
		return nil, nil
	}
	return jobstate.Parse([]byte(text), id, fmt.Sprintf("the record of source %s in the log of %s", id, t.Root()))
}

// SourceIDs lists the sources that have a record.
func (t *Table) SourceIDs() []string { return sourceIDs(t.State) }

func sourceIDs(s *delta.State) (ids []string) {
	for _, name := range slices.Sorted(maps.Keys(s.Domains)) {
		if id, isSource := strings.CutPrefix(name, sourceDomain); isSource {
			ids = append(ids, id)
		}
	}
	return ids
}

func recordAction(id string, r *jobstate.Record) delta.Action {
	text, _ := json.Marshal(r) // strings and numbers always encode
	return delta.Action{Domain: &delta.Domain{Name: sourceDomain + id, Configuration: string(text)}}
}

// Create makes the table for a job, unless a rival has. It refuses a directory that holds anything else.
func (t *Table) Create(ctx context.Context, s Shape, by Author) error {
	return t.commit(ctx, change{by, "CREATE TABLE", nil, func(state *delta.State) ([]delta.Action, error) {
		if state.Exists() {
			return nil, nil
		}
		if err := t.CheckEmpty(ctx); err != nil || state.Exists() {
			return nil, err
		}
		head, err := t.fit(state.Head, s)
		return headActions(state.Head, head), err
	}})
}

// CheckEmpty refuses a directory with files or job state that a new table would hide.
func (t *Table) CheckEmpty(ctx context.Context) error {
	for o, err := range t.store.List(ctx, t.Root()) {
		if err != nil {
			return err
		}
		name := t.nameOf(o.Location)
		if partition.Hidden(name) && !strings.HasPrefix(name, jobstate.StateDir) {
			continue
		}
		if err := t.Log.Refresh(ctx, t.State); err != nil || t.State.Exists() { // the file is a rival's
			return err
		}
		return ports.Errorf(ports.ErrInvalid, "%s is a directory with files, such as %s, and not a Delta table; "+
			"convert it to one, or choose an empty target", t.Root(), name)
	}
	return nil
}

// A Load is a source whose files have been written. With a record that unloads it, it has no shape and no files.
type Load struct {
	Attempt Attempt
	// Record has the attempt's generation.
	Record *jobstate.Record
	Shape  Shape
	Files  []write.DataFile
	// Err is set by [Table.CommitLoads] if the load does not count.
	Err error
}

// CommitLoads makes several sources' rows appear, and their old rows go, in one commit.
// A load that cannot be part of it does not stop the others.
func (t *Table) CommitLoads(ctx context.Context, loads []*Load, by Author, dropRows DropRows) {
	remover := &remover{table: t, dropRows: dropRows, attempt: NewAttempt("", 0), rewritten: map[string]write.Written{}}
	parameters := map[string]string{"mode": "Append", "job": loads[0].Record.Job}
	err := t.commit(ctx, change{by, "WRITE", parameters, func(s *delta.State) ([]delta.Action, error) {
		for _, l := range loads {
			l.Err = nil
		}
		for {
			actions, sources := t.actionsOfLoads(s, loads)
			parameters["sources"] = strconv.Itoa(len(sources))
			removals, blamed, err := remover.actions(ctx, s, sources)
			if blamed == nil {
				return append(actions, removals...), err
			}
			for _, l := range loads {
				if l.Err == nil && blamed[l.Attempt.Source] {
					l.Err = err
				}
			}
		}
	}})
	for _, l := range loads {
		if l.Err == nil {
			l.Err = err
		}
	}
	if !MayCount(err) {
		remover.discardUnused(ctx)
	}
}

// actionsOfLoads passes over the loads that have failed, and fails those that no longer fit the table.
func (t *Table) actionsOfLoads(s *delta.State, loads []*Load) (actions []delta.Action, sources map[string]bool) {
	sources = map[string]bool{}
	head := s.Head
	for _, l := range loads {
		if l.Err == nil && sources[l.Attempt.Source] {
			l.Err = ErrSuperseded
		}
		if l.Err != nil {
			continue
		}
		var own []delta.Action
		head, own, l.Err = t.actionsOfLoad(s, head, l)
		if l.Err == nil {
			actions = append(actions, own...)
			sources[l.Attempt.Source] = true
		}
	}
	return append(headActions(s.Head, head), actions...), sources
}

// actionsOfLoad returns head as it is along with an error.
func (t *Table) actionsOfLoad(s *delta.State, head delta.Head, l *Load) (delta.Head, []delta.Action, error) {
	last, err := t.Record(l.Attempt.Source)
	if err != nil {
		return head, nil, err
	}
	generation := 0
	if last != nil {
		generation = last.Generation
	}
	if generation != l.Attempt.Generation-1 {
		return head, nil, ErrSuperseded
	}
	if err := errors.Join(t.MustExist(), l.Attempt.checkNotAbandoned(s)); err != nil {
		return head, nil, err
	}
	if l.Record.Unloaded {
		return head, []delta.Action{recordAction(l.Attempt.Source, l.Record)}, nil
	}
	fitted, err := t.fit(head, l.Shape)
	if err != nil {
		return head, nil, err
	}
	adds, err := t.addsOf(fitted, l.Shape, l.Files, l.Attempt.Source)
	if err != nil {
		return head, nil, err
	}
	return fitted, append(adds, recordAction(l.Attempt.Source, l.Record)), nil
}
