package revise

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/holonomy-go/holonomy/app/internal/lake"
	"github.com/holonomy-go/holonomy/ports"
)

// stillness is how long an unfinished upload must not have grown, to be taken for a killed writer's.
const stillness = 2 * time.Second

// uploads are those that were unfinished at some moment. A killed writer's hold rows,
// and cannot be searched, so they are discarded. If its writer is only slow, that write fails whole.
type uploads struct {
	since time.Time
	byDir map[ports.Location][]ports.Unfinished
}

// watchUploads is left to the last share, which would otherwise take those of the others.
func (r *run) watchUploads(ctx context.Context, root ports.Location, datasets []*lake.Dataset) uploads {
	u := uploads{byDir: map[ports.Location][]ports.Unfinished{}}
	if r.DryRun || r.Share < r.Shares-1 || !datasets[0].Root.IsDir() {
		return u
	}
	dirs := []ports.Location{root.Join("")}
	for _, d := range datasets {
		dirs = append(dirs, d.Quarantines...)
	}
	for _, dir := range dirs {
		if found := r.listUnfinished(ctx, dir); len(found) > 0 {
			u.byDir[dir] = found
		}
	}
	u.since = r.Finder.Now()
	return u
}

func (r *run) listUnfinished(ctx context.Context, dir ports.Location) (found []ports.Unfinished) {
	store, err := r.Finder.Objects.Store(dir)
	if err != nil {
		return nil // listing its files has failed already
	}
	for upload, err := range store.ListUnfinished(ctx, dir) {
		if err != nil {
			r.Finder.Warn(fmt.Sprintf("what killed writers left below %s could not be listed, and stays: %v", dir, err))
			return nil
		}
		if strings.HasPrefix(upload.Location.Path, dir.Path) {
			found = append(found, upload)
		}
	}
	return found
}

func (r *run) discardDead(ctx context.Context, u uploads) {
	if len(u.byDir) == 0 {
		return
	}
	select {
	case <-time.After(stillness - r.Finder.Now().Sub(u.since)):
	case <-ctx.Done():
		return
	}
	discarded := 0
	for dir, before := range u.byDir {
		store, _ := r.Finder.Objects.Store(dir) // it has listed them
		for _, upload := range r.listUnfinished(ctx, dir) {
			isStill := func(old ports.Unfinished) bool { return old.ID == upload.ID && old.Size == upload.Size }
			if !slices.ContainsFunc(before, isStill) {
				continue
			}
			if err := store.Discard(ctx, upload); err != nil {
				r.fail(upload.Location, err)
			} else {
				discarded++
			}
		}
	}
	if discarded > 0 {
		r.Finder.Warn(fmt.Sprintf("unfinished uploads that had stopped growing were discarded: %d; "+
			"if one had a writer that was only slow, its write fails and must be run again", discarded))
	}
}
