package batch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/holonomy-go/holonomy/app/internal/parallel"
	"github.com/holonomy-go/holonomy/app/internal/table"
	"github.com/holonomy-go/holonomy/ports"
)

// filesAtOnce is how many of a source's files are moved or deleted together.
const filesAtOnce = 8

// each visits a record's files with their directory and its store.
func (u *unit) each(r *record, visit func(ports.ObjectStore, ports.Location, move) error) error {
	return parallel.Limit(len(r.Files), filesAtOnce, func(i int) (err error) {
		dir := u.target
		if r.Quarantine != "" && i == len(r.Files)-1 {
			if dir, err = u.job.locate(r.Quarantine); err != nil {
				return err
			}
			// A record is in the store, and must not lead requests to a host of its choice.
			// The scheme counts, since a bucket can have the name of a host.
			named := func(at *ports.Location) bool { return at != nil && at.Scheme == dir.Scheme && at.Host == dir.Host }
			if dir.Host != "" && !named(&u.target) && !named(u.quarantine) {
				return ports.Errorf(ports.ErrInvalid, "an earlier load of %s has rows in the quarantine %s, which the job no longer names; name it again", u.source, dir)
			}
		}
		store, err := u.engine.Store(dir)
		if err != nil {
			return err
		}
		return visit(store, dir, r.Files[i])
	})
}

// errSuperseded means that a rival has made a newer record of the source.
var errSuperseded = table.ErrSuperseded

// A missingFile is in a source's newest record, and not in the store.
type missingFile struct{ at ports.Location }

func (m missingFile) Error() string { return m.at.String() + " is missing" }

// finish removes the old rows before it publishes the new, so that none is there twice.
func (u *unit) finish(ctx context.Context, r *record) error {
	if r.Generation > 1 {
		old, err := u.readRecord(ctx, u.id, r.Generation-1)
		if err != nil {
			return err
		}
		if err := u.withdraw(ctx, old); err != nil {
			return err
		}
	}
	err := u.each(r, func(store ports.ObjectStore, dir ports.Location, m move) error {
		return publish(ctx, store, dir.Join(m.Staged), dir.Join(m.Final))
	})
	if err := u.unlessSuperseded(ctx, r, err); err != nil {
		return err
	}
	if err := u.sweep(ctx, r); err != nil {
		return err
	}
	return u.put(ctx, u.stateAt(u.id, r.Generation, doneSuffix), nil, ports.CreateOptions{})
}

// publish moves a file that a rival may be moving too. Stores differ in the error that this gives.
func publish(ctx context.Context, store ports.ObjectStore, staged, final ports.Location) error {
	moveErr := store.Move(ctx, staged, final)
	if moveErr == nil {
		return nil
	}
	// A file leaves the first place only once it is in the second, so they are looked at in that order.
	if _, _, err := store.ReadTail(ctx, staged, 1); !errors.Is(err, ports.ErrNotFound) {
		return explainMove(ctx, store, final, moveErr)
	}
	_, _, err := store.ReadTail(ctx, final, 1)
	if errors.Is(err, ports.ErrNotFound) {
		return missingFile{staged}
	}
	return err
}

// explainMove tells if a move that failed has published its file all the same.
func explainMove(ctx context.Context, store ports.ObjectStore, final ports.Location, moveErr error) error {
	if _, _, err := store.ReadTail(ctx, final, 1); err != nil {
		return moveErr
	}
	return fmt.Errorf("%s is published, but its staged copy is still there: %w; "+
		"the next run finishes this source, and loads no row twice", final, moveErr)
}

// unlessSuperseded returns outcome if r is still the newest record. Otherwise it withdraws r,
// since a move may have landed after the rival removed the old rows, and returns errSuperseded.
func (u *unit) unlessSuperseded(ctx context.Context, r *record, outcome error) error {
	generation, _, err := u.newest(ctx, u.id)
	switch {
	case err != nil:
		return err
	case generation <= r.Generation:
		return outcome
	}
	return cmp.Or(u.withdraw(ctx, r), errSuperseded)
}

// withdraw removes the published files of a record that is no longer the newest.
func (u *unit) withdraw(ctx context.Context, r *record) error {
	return u.each(r, func(store ports.ObjectStore, dir ports.Location, m move) error {
		// The sweep leaves alone the directory in which format 1 stages every target's bad rows.
		if r.Format == 1 && dir != u.target {
			if err := store.Delete(ctx, dir.Join(m.Staged)); err != nil {
				return err
			}
		}
		return store.Delete(ctx, dir.Join(m.Final))
	})
}

// clear removes the staged files of an attempt that has made no record.
func (u *unit) clear(ctx context.Context, r *record) error {
	return u.each(r, func(store ports.ObjectStore, dir ports.Location, m move) error {
		return store.Delete(ctx, dir.Join(m.Staged))
	})
}

// sweep removes what other attempts at r's generation, or an earlier one, have left. It spares the kept files.
func (u *unit) sweep(ctx context.Context, r *record, kept ...move) error {
	var dirs []ports.Location
	if u.table == nil {
		dirs = append(dirs, u.target.Join(stagingDir+u.id+"/"))
	}
	if u.quarantine != nil {
		dirs = append(dirs, u.quarantineStaging(u.id))
	}
	for _, dir := range dirs {
		store, err := u.engine.Store(dir)
		if err != nil {
			return err
		}
		names, err := u.list(ctx, dir)
		for name := range names {
			number, _, _ := strings.Cut(name, "-")
			isKept := slices.ContainsFunc(kept, func(m move) bool { return path.Base(m.Staged) == name })
			if n, _ := strconv.Atoi(number); n <= r.Generation && !isKept && err == nil {
				err = store.Delete(ctx, dir.Join(name))
			}
		}
		if err != nil {
			return err
		}
		u.discardUploads(ctx, r, store, dir)
	}
	return nil
}

// discardUploads ignores errors: uploads hold no rows that count, and listing them can take a
// permission that writing does not. An upload need not tell its generation. So all are spared
// once a rival has finished r, which has swept already and may now be writing the next.
func (u *unit) discardUploads(ctx context.Context, r *record, store ports.ObjectStore, dir ports.Location) {
	var uploads []ports.Unfinished
	for upload, err := range store.ListUnfinished(ctx, dir) {
		if err == nil {
			uploads = append(uploads, upload)
		}
	}
	if len(uploads) == 0 || u.isFinished(ctx, r) {
		return
	}
	for _, upload := range uploads {
		_ = store.Discard(ctx, upload)
	}
}

// isFinished is false if that cannot be told, as of a table's source with no bad rows.
func (u *unit) isFinished(ctx context.Context, r *record) bool {
	if u.table == nil {
		generation, done, _ := u.newest(ctx, u.id)
		return generation > r.Generation || done
	}
	err := u.each(r, func(store ports.ObjectStore, dir ports.Location, m move) error {
		_, _, err := store.ReadTail(ctx, dir.Join(m.Staged), 1)
		return err
	})
	return errors.Is(err, ports.ErrNotFound)
}
