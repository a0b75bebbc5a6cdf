package app

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/holonomy-go/holonomy/app/internal/caller"
	"github.com/holonomy-go/holonomy/app/internal/datafile"
	"github.com/holonomy-go/holonomy/app/internal/stage"
	"github.com/holonomy-go/holonomy/app/internal/table"
	"github.com/holonomy-go/holonomy/internal/dryrun"
	"github.com/holonomy-go/holonomy/ports"
)

// Now is the Engine's time, in UTC.
func (j jobSteps) Now() time.Time { return j.e.config.Now().UTC() }

// Warn logs a job's own warnings.
func (j jobSteps) Warn(ctx context.Context, warnings ...string) {
	for _, warning := range warnings {
		j.e.config.Logger.WarnContext(ctx, warning)
	}
}

// TryKeys has the KMS wrap a throwaway key under each master key that Stage would use. It returns those that worked.
func (j jobSteps) TryKeys(
	ctx context.Context, dataset string, opts WriteOptions, layout stage.Layout,
) (worked []string, err error) {
	err = j.e.do(dryrun.Mark(ctx), unaudited, opts.claim(), func(op *operation) error {
		op.quiet.Store(true) // the preview has given the plan's warnings
		plan, staging, err := j.plan(op, dataset, opts, layout)
		op.quiet.Store(false)
		if err != nil {
			return err
		}
		keyIDs := slices.Concat(plan.KeyIDs(), staging.QuarantineKeyIDs())
		slices.Sort(keyIDs)
		var refusals []error
		for _, keyID := range slices.Compact(keyIDs) {
			_, err := j.e.keys.Wrap(op.ctx, keyID, throwawayKey(), plan.Bound)
			switch {
			case errors.Is(err, dryrun.ErrWouldMakeKey):
				op.warn(fmt.Sprintf("the keyring has no master key %q yet, so a run would make it", keyID))
			case err != nil:
				refusals = append(refusals, err)
			default:
				worked = append(worked, keyID)
			}
		}
		return errors.Join(refusals...)
	})
	return worked, err
}

func throwawayKey() []byte {
	key := make([]byte, 32)
	_, _ = rand.Read(key) // it never fails
	return key
}

// CountRows reads a stored file's footer, and needs a key only if that is encrypted.
func (j jobSteps) CountRows(ctx context.Context, at ports.Location, purpose string) (rows int64, err error) {
	err = j.e.do(ctx, unaudited, caller.Claim{Purpose: purpose}, func(op *operation) error {
		object, err := op.objects.Open(op.ctx, at)
		if err != nil {
			return err
		}
		file, err := datafile.Peek(op.ctx, object, j.e.keys.Open)
		if err == nil {
			rows = file.Footer.Rows
		}
		return err
	})
	return rows, err
}

// Unload audits the removal of a source from a dataset, which commit makes count.
// The rows are those that it was loaded with.
func (j jobSteps) Unload(
	ctx context.Context, dataset ports.Location, purpose string, rows int64, commit func(table.Author) error,
) error {
	return j.e.do(ctx, "unload", caller.Claim{Purpose: purpose}, func(op *operation) error {
		op.audit.noteTarget(dataset.String())
		op.audit.noteRows(rows)
		if err := op.intend(); err != nil {
			return err
		}
		return commit(op.author())
	})
}
