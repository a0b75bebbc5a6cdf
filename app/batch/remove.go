package batch

import (
	"context"
	"errors"

	"github.com/holonomy-go/holonomy/app/internal/budget"
	"github.com/holonomy-go/holonomy/app/internal/friend"
	"github.com/holonomy-go/holonomy/app/internal/jobstate"
	"github.com/holonomy-go/holonomy/app/internal/table"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/internal/disk"
	"github.com/holonomy-go/holonomy/ports"
)

// A source is removed as it is replaced, by a record that has no files. So whoever
// finds that record finishes the removal, and of two rivals only one makes it.

// removal returns the record that unloads the source, or nil if its rows stay.
func (u *unit) removal(ctx context.Context, last *record) (*record, error) {
	if !u.job.RemoveMissing || !u.owns(last) {
		return nil, nil
	}
	if isGone, err := u.isGone(ctx); !isGone {
		return nil, err
	}
	u.removedRows = last.Written + last.Quarantined
	return &record{
		Format: jobstate.RemovalFormat, Unloaded: true, Generation: last.Generation + 1, Job: last.Job,
		Source: last.Source, SourceAt: u.source.String(), TargetAt: u.target.String(), Files: []move{},
	}, nil
}

// owns reports whether a record has rows that this very job has loaded, from where it still looks for sources.
func (u *unit) owns(r *record) bool {
	now := &record{Job: u.job.Name, Source: r.Source, SourceAt: u.source.String(), TargetAt: u.target.String()}
	if r.SourceAt != now.SourceAt && u.isTargetAt(r.TargetAt) {
		now.TargetAt = r.TargetAt // it has not moved along with the source
	}
	return !r.Unloaded && r.Job == now.Job && !areNamesakes(r, now) && u.job.covers(u.source)
}

// isTargetAt allows for links, and for a bucket's several spellings.
func (d *dataset) isTargetAt(uri string) bool {
	at, err := ports.ParseLocation(uri, "")
	return err == nil && contract.Canonical(disk.WithoutLinks(at)) == contract.Canonical(disk.WithoutLinks(d.target))
}

// isGone tells a source that has vanished from a disk or a bucket that has: a listing must
// lack it and have others, and one of those must still be there once it is not found.
func (u *unit) isGone(ctx context.Context) (bool, error) {
	found, err := u.loader.landedFor(ctx, u.dataset)
	if err != nil || found[u.source.String()] || len(found) < u.job.MinSources {
		return false, err
	}
	if isThere, err := u.exists(ctx, u.source.String()); isThere || err != nil {
		return false, err
	}
	const mostWitnesses = 8
	asked := 0
	for other := range found {
		isThere, err := u.exists(ctx, other)
		if asked++; isThere || err != nil || asked == mostWitnesses {
			return isThere, err
		}
	}
	return false, nil
}

func (d *dataset) exists(ctx context.Context, source string) (bool, error) {
	at, err := d.job.locate(source)
	if err != nil {
		return false, err
	}
	if d.job.Feeds != nil {
		return d.job.feedAt(at) != nil, nil
	}
	store, err := d.engine.Store(at)
	if err != nil {
		return false, err
	}
	_, _, err = store.ReadTail(ctx, at, 1)
	if errors.Is(err, ports.ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

// recordRemoval makes a removal count in a directory.
func (u *unit) recordRemoval(ctx context.Context, r *record) error {
	opts, err := u.loader.recordOptions(ctx, u.dataset)
	if err != nil {
		return err
	}
	return friend.Of(u.engine).Unload(ctx, u.target, u.job.Purpose, u.removedRows, func(table.Author) error {
		return u.putRecord(ctx, r, opts)
	})
}

func (u *unit) removeFromTable(ctx context.Context, r *record) error {
	budget.Release(ctx) // so that other sources can join the commit
	err := friend.Of(u.engine).Unload(ctx, u.target, u.job.Purpose, u.removedRows, func(by table.Author) error {
		return u.table.commit(ctx, &table.Load{Attempt: table.NewAttempt(u.id, r.Generation), Record: r}, by)
	})
	if err != nil {
		return err
	}
	return u.publishBadRows(ctx, r)
}
