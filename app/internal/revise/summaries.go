package revise

import (
	"context"
	"fmt"
	"sync"

	"github.com/holonomy-go/holonomy/app/internal/lake"
	"github.com/holonomy-go/holonomy/ports"
)

// A summary is a _metadata file, which has the statistics and the offsets of every file below it.
type summary struct {
	at     ports.Location
	remove func() error
}

func (r *run) noteSummaries(ctx context.Context, datasets []*lake.Dataset) {
	for _, d := range datasets {
		for _, at := range d.Summaries {
			remove := sync.OnceValue(func() error { return r.removeSummary(ctx, at) })
			r.summaries = append(r.summaries, summary{at, remove})
		}
	}
}

func (r *run) removeSummary(ctx context.Context, at ports.Location) error {
	const reason = "since it repeats the old files' statistics"
	if r.DryRun {
		r.Finder.Warn(fmt.Sprintf("%s would be removed, %s", at, reason))
		return nil
	}
	store, err := r.Finder.Objects.Store(at)
	if err != nil {
		return err
	}
	r.Finder.Warn(fmt.Sprintf("%s is removed, %s", at, reason))
	return store.Delete(ctx, at)
}

// removeSummariesOf comes before a file changes, since a rerun may not know that it has.
func (r *run) removeSummariesOf(f *lake.File) error {
	for _, s := range r.summaries {
		if !lake.Summarizes(s.at, f.At) {
			continue
		}
		if err := s.remove(); err != nil {
			return err
		}
	}
	return nil
}
