package batch

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/holonomy-go/holonomy/app/internal/friend"
	"github.com/holonomy-go/holonomy/app/internal/table"
	"github.com/holonomy-go/holonomy/ports"
)

// Reload picks sources to load again under today's contract, though they have not changed. Their new rows and
// bad rows take the place of the old. A source is refused if that would bring back rows that have been erased.
type Reload struct {
	// Quarantined takes those that have rows in the quarantine.
	Quarantined bool `json:"quarantined,omitempty"`
	All         bool `json:"all,omitempty"`
	// Sources are the locations of files. A relative one starts at the job's Dir.
	Sources []string `json:"sources,omitempty"`
}

func (r Reload) takes(last *record) bool {
	return !last.Unloaded && (r.All || (r.Quarantined && last.Quarantined > 0))
}

func (j Job) reloadsByName(source ports.Location) bool {
	return slices.ContainsFunc(j.Reload.Sources, func(name string) bool {
		at, err := j.locate(name)
		return err == nil && at == source
	})
}

func (u *unit) wantsReload(last *record) bool {
	return !u.isOvertaken && (u.job.Reload.takes(last) || u.job.reloadsByName(u.source))
}

// isReload is false if the source has changed meanwhile, and so is replaced.
func (u *unit) isReload(next *record) bool {
	return u.reloading != nil && u.reloading.SHA256 == next.SHA256
}

// checkErasures judges a reload whose files are written, and do not count yet. An erasure leaves no note, so it
// goes by the rows that the last load has lost. The reload must have suppressed as many more than that load did.
func (u *unit) checkErasures(ctx context.Context, next *record) error {
	if u.reloading == nil {
		return nil
	}
	erased, err := u.erasedRows(ctx, u.reloading)
	if err != nil {
		return err
	}
	moreSuppressed := next.Suppressed - u.reloading.Suppressed
	returning := erased - max(0, moreSuppressed)
	switch {
	case moreSuppressed < 0 && u.isReload(next):
		return ports.Errorf(ports.ErrInvalid, "%s is not reloaded, since that would bring back rows that its last "+
			"load suppressed: %d; see that the job still reads the column that they were suppressed by, or take "+
			"the rows out of the source and say on_change: replace", u.source, -moreSuppressed)
	case returning <= 0:
	case u.isReload(next):
		return ports.Errorf(ports.ErrInvalid, "%s is not reloaded, since that would bring back rows that have been "+
			"erased: %d; erase the values again and suppress them, or take the rows out of the source and say "+
			"on_change: replace", u.source, returning)
	default:
		u.warn("%s has changed and is replaced, which brings back the rows that have been erased from it (%d) "+
			"if it still has them; erase the values again and suppress them", u.source, returning)
	}
	return nil
}

// erasedRows counts the rows of a finished load that are no longer stored.
func (u *unit) erasedRows(ctx context.Context, r *record) (int64, error) {
	var stored atomic.Int64
	if u.table != nil {
		rows, err := u.table.rowsOf(ctx, u.id)
		if err != nil {
			return 0, err
		}
		stored.Add(rows)
	}
	err := u.each(r, func(_ ports.ObjectStore, dir ports.Location, m move) error {
		rows, err := friend.Of(u.engine).CountRows(ctx, dir.Join(m.Final), u.job.Purpose)
		isBadRows := r.Quarantine != "" && m == r.Files[len(r.Files)-1]
		if isBadRows && errors.Is(err, ports.ErrNotFound) { // people clear a quarantine away
			u.warn("the bad rows of %s are no longer in the quarantine, so nothing shows whether one was erased; "+
				"if one was, erase it again and suppress its value", u.source)
			stored.Add(r.Quarantined)
			return nil
		}
		stored.Add(rows)
		return err
	})
	return r.Written + r.Quarantined - stored.Load(), err
}

// rowsOf counts a source's rows in the newest version.
func (t *tableTarget) rowsOf(ctx context.Context, id string) (rows int64, err error) {
	err = t.with(func(current *table.Table) (err error) {
		if err := current.Log.Refresh(ctx, current.State); err != nil {
			return err
		}
		if t.rows == nil || t.rowsAt != current.State.Version {
			t.rows, err = current.RowsBySource()
			t.rowsAt = current.State.Version
		}
		rows = t.rows[id]
		return err
	})
	return rows, err
}
