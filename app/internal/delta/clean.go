package delta

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/holonomy-go/holonomy/domain/contract"
)

// Describes reports whether the file's statistics say anything of one of the columns.
func (a *Add) Describes(columns []contract.Path) bool {
	if len(columns) == 0 {
		return false
	}
	s := a.ParseStats()
	return slices.ContainsFunc(columns, func(c contract.Path) bool {
		return lookUp(s.Min, c) != nil || lookUp(s.Max, c) != nil || lookUp(s.Nulls, c) != nil
	})
}

// DropHistory leaves a log that begins at s, with a checkpoint that has no removed
// file and no statistics of the hidden columns.
func (l *Log) DropHistory(ctx context.Context, s *State, hidden []contract.Path, now time.Time) error {
	clear(s.Tombstones)
	for name, add := range s.Files {
		if add.Describes(hidden) {
			bare := *add
			bare.Stats = nil
			s.Files[name] = &bare
		}
	}
	if err := l.Checkpoint(ctx, s, now); err != nil {
		return err
	}
	// A slow writer may add a checkpoint after the first listing, and still find its commit there.
	for range 2 {
		listing, err := l.List(ctx)
		if err != nil {
			return err
		}
		if err := l.deleteInOrder(ctx, listing.Before(s.Version)); err != nil {
			return l.wrap(err)
		}
	}
	return nil
}

func (l *Log) deleteInOrder(ctx context.Context, files []VersionedFile) error {
	store, err := l.Objects.Store(l.Root)
	if err != nil {
		return err
	}
	// A writer takes a file of the log for proof that all the later ones are there, so the oldest go first.
	// A version's commit goes after its other files, since it is what shows that the work is unfinished.
	rank := func(f VersionedFile) int {
		if f.At == l.commitAt(f.Version) {
			return 1
		}
		return 0
	}
	slices.SortFunc(files, func(a, b VersionedFile) int {
		return cmp.Or(cmp.Compare(a.Version, b.Version), cmp.Compare(rank(a), rank(b)))
	})
	for _, f := range files {
		if err := store.Delete(ctx, f.At); err != nil {
			return err
		}
	}
	return nil
}
