package table

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strconv"

	"github.com/holonomy-go/holonomy/app/internal/delta"
	"github.com/holonomy-go/holonomy/app/internal/jobstate"
	"github.com/holonomy-go/holonomy/app/internal/parallel"
	"github.com/holonomy-go/holonomy/ports"
)

// Changes count what a commit did.
type Changes struct{ FilesAdded, FilesRemoved int }

func changesOf(actions []delta.Action) (c Changes) {
	for _, a := range actions {
		if a.Add != nil {
			c.FilesAdded++
		} else if a.Remove != nil {
			c.FilesRemoved++
		}
	}
	return c
}

// Restore makes a new version with the files, the schema and the job records of an old one.
func (t *Table) Restore(ctx context.Context, version int64, by Author) (changes Changes, err error) {
	old, err := t.Log.Load(ctx, delta.Options{Version: &version})
	if err != nil {
		return changes, err
	}
	parameters := map[string]string{"version": strconv.FormatInt(version, 10)}
	err = t.commit(ctx, change{by, "RESTORE", parameters, func(s *delta.State) ([]delta.Action, error) {
		files, err := t.restoreFiles(ctx, s, old)
		if err != nil {
			return nil, err
		}
		records, err := t.restoreRecords(s, old)
		if err != nil {
			return nil, err
		}
		changes = changesOf(files)
		// The protocol never goes back, and a column that has come to be encrypted stays so.
		head := withEncrypted(delta.Head{Protocol: s.Protocol, Metadata: old.Metadata}, encryptedPaths(s.Head))
		head, err = withStatsColumns(head)
		return slices.Concat(headActions(s.Head, head), files, records), err
	}})
	return changes, err
}

func (t *Table) restoreFiles(ctx context.Context, s, old *delta.State) (actions []delta.Action, err error) {
	var returning []string
	for _, name := range old.Names() {
		if s.Files[name] == nil {
			add := *old.Files[name]
			add.DataChange = true
			actions = append(actions, delta.Action{Add: &add})
			returning = append(returning, name)
		}
	}
	for _, name := range s.Names() {
		if old.Files[name] == nil {
			actions = append(actions, s.Files[name].Removal(t.now(), true))
		}
	}
	vacuumed := ports.Errorf(ports.ErrNotFound, "version %d of %s cannot be restored, since files that it needs "+
		"have been vacuumed; choose a later one", old.Version, t.Root())
	if len(returning) > 0 && old.Version < oldestKept(s) {
		return nil, vacuumed
	}
	return actions, parallel.Limit(len(returning), t.Objects.MaxRequests(), func(i int) error {
		_, _, err := t.store.ReadTail(ctx, t.Root().Join(returning[i]), 1)
		if errors.Is(err, ports.ErrNotFound) {
			return vacuumed
		}
		return err
	})
}

// restoreRecords gives each changed record a new generation, so that a load which began before cannot count.
func (t *Table) restoreRecords(s, old *delta.State) (actions []delta.Action, err error) {
	for _, id := range sourceIDs(s) {
		now, err := t.recordIn(s, id)
		if err != nil {
			return nil, err
		}
		then, err := t.recordIn(old, id)
		if err != nil {
			return nil, err
		}
		if then == nil {
			then = &jobstate.Record{
				Format: now.Format, Unloaded: true, Job: now.Job, Source: now.Source, SourceAt: now.SourceAt,
			}
		}
		then.Generation = now.Generation
		then.Replaces = now.Replaces
		then.LacksBadRows = now.LacksBadRows
		if reflect.DeepEqual(then, now) {
			continue
		}
		then.Generation++
		then.Replaces = now.AsReplaced()
		then.LacksBadRows = then.Quarantined > 0
		actions = append(actions, recordAction(id, then))
	}
	return actions, nil
}
