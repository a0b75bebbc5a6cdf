package table

import (
	"context"
	"time"

	"github.com/holonomy-go/holonomy/app/internal/delta"
)

// A Version is what one commit says of itself.
type Version struct {
	Number int64
	Time   time.Time
	// Operation is Delta's word for it. Its parameters are left out: another engine's can quote values.
	Operation, Engine string
	By                Author
	Changes
}

// History returns the versions that are still in the log, newest first.
func (t *Table) History(ctx context.Context) (versions []Version, err error) {
	for commit, err := range t.Log.History(ctx, t.State.Version) {
		if err != nil {
			return nil, err
		}
		info := delta.InfoOf(commit.Actions)
		versions = append(versions, Version{
			Number: commit.Version, Time: commit.Time.UTC(), Operation: info.Operation, Engine: info.Engine,
			By: Author{Name: info.UserName, Purpose: info.Purpose}, Changes: changesOf(commit.Actions),
		})
	}
	return versions, nil
}
