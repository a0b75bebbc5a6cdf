package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/holonomy-go/holonomy/app/internal/caller"
	"github.com/holonomy-go/holonomy/app/internal/parallel"
	"github.com/holonomy-go/holonomy/ports"
)

// SweepOptions govern one sweep.
type SweepOptions struct {
	// OlderThan is how long an upload must have gone without a write. The default
	// is 24 hours. Zero takes every upload, even one that is being written.
	OlderThan *time.Duration
	// DryRun discards nothing, and is not audited.
	DryRun bool
	// Purpose and UserContext are audited, as in [WriteOptions].
	Purpose, UserContext string
}

// A SweepVerdict is what a sweep did with an upload.
type SweepVerdict string

// The verdicts of a sweep.
const (
	// SweepDiscarded means that the upload is gone.
	SweepDiscarded SweepVerdict = "discarded"
	// SweepStale means that it is old enough and still there: this was a dry run, or discarding failed.
	SweepStale SweepVerdict = "stale"
	// SweepRecent means that it was left, because it may still be in use.
	SweepRecent SweepVerdict = "recent"
	// SweepUndated means that it was left, because the store does not tell its age.
	SweepUndated SweepVerdict = "undated"
)

// A SweptUpload is an unfinished upload that a sweep found.
type SweptUpload struct {
	// URI is the upload's target, or a local temporary file.
	URI   string `json:"uri"`
	ID    string `json:"id"`
	Bytes int64  `json:"bytes"`
	// Modified is the time of the newest write, or zero if it is unknown.
	Modified time.Time    `json:"modified,omitzero"`
	Verdict  SweepVerdict `json:"verdict"`
}

const sweepRequests = 8

// Sweep discards what killed writers have left below a directory or a prefix.
// It never touches a committed file. It returns every unfinished upload that it
// found, also along with an error: one that cannot be discarded does not stop it.
func (e *Engine) Sweep(ctx context.Context, uri string, opts SweepOptions) (swept []SweptUpload, err error) {
	action, age := "sweep", 24*time.Hour
	if opts.DryRun {
		action = unaudited
	}
	if opts.OlderThan != nil {
		age = *opts.OlderThan
	}
	claim := caller.Claim{Purpose: opts.Purpose, UserContext: opts.UserContext}
	err = e.do(ctx, action, claim, func(op *operation) error {
		store, found, err := findUnfinished(op, uri, age)
		if err != nil {
			return err
		}
		swept = make([]SweptUpload, len(found))
		for i, u := range found {
			swept[i] = SweptUpload{u.Location.String(), u.ID, u.Size, u.Modified, judgeUpload(u, age, e.config.Now())}
		}
		if opts.DryRun {
			return nil
		}
		if err := op.intend(); err != nil {
			return err
		}
		return discardStale(op.ctx, store, found, swept)
	})
	return swept, err
}

// findUnfinished takes the whole list first, since discarding could disturb its pages.
func findUnfinished(
	op *operation, uri string, age time.Duration,
) (store ports.ObjectStore, found []ports.Unfinished, err error) {
	dir, err := op.locate(uri)
	if err != nil {
		return nil, nil, err
	}
	if age < 0 {
		return nil, nil, ports.Errorf(ports.ErrInvalid, "the age cannot be negative; an age of 0 takes every upload")
	}
	if store, err = op.objects.Store(dir); err != nil {
		return nil, nil, err
	}
	for u, err := range store.ListUnfinished(op.ctx, dir) {
		if err != nil {
			return nil, nil, err
		}
		found = append(found, u)
	}
	slices.SortFunc(found, func(a, b ports.Unfinished) int {
		return cmp.Or(cmp.Compare(a.Location.Path, b.Location.Path), cmp.Compare(a.ID, b.ID))
	})
	return store, found, nil
}

func judgeUpload(u ports.Unfinished, age time.Duration, now time.Time) SweepVerdict {
	switch {
	case age == 0: // whatever the store's clock says
		return SweepStale
	case u.Modified.IsZero():
		return SweepUndated
	case now.Sub(u.Modified) < age:
		return SweepRecent
	}
	return SweepStale
}

func discardStale(ctx context.Context, store ports.ObjectStore, found []ports.Unfinished, swept []SweptUpload) error {
	failures := make([]error, len(found))
	err := parallel.Limit(len(found), sweepRequests, func(i int) error {
		if swept[i].Verdict == SweepStale {
			if failures[i] = store.Discard(ctx, found[i]); failures[i] == nil {
				swept[i].Verdict = SweepDiscarded
			}
		}
		return context.Cause(ctx)
	})
	failures = slices.DeleteFunc(failures, func(err error) bool { return err == nil })
	if err != nil || len(failures) == 0 {
		return err
	}
	if more := len(failures) - 1; more > 0 {
		return errors.Join(failures[0], fmt.Errorf("and %d more could not be discarded", more))
	}
	return failures[0]
}
