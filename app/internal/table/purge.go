package table

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/holonomy-go/holonomy/app/internal/delta"
	"github.com/holonomy-go/holonomy/ports"
)

const purgeOperation = "PURGE"

// Purge ends the table's history: it removes some files that the newest version does
// not have, and every older entry of the log. It fails with [ports.ErrChanged], and
// does nothing, if one of the files has come to be in the table.
func (t *Table) Purge(ctx context.Context, files []ports.Object, by Author) error {
	err := t.commit(ctx, change{by, purgeOperation, nil, func(s *delta.State) ([]delta.Action, error) {
		return t.actionsOfPurge(s, files)
	}})
	if err != nil {
		return err
	}
	if err := t.deleteAll(ctx, files, nil); err != nil {
		return err
	}
	return t.Log.DropHistory(ctx, t.State, encryptedPaths(t.State.Head), t.Now())
}

// actionsOfPurge make sure that no restore, and no writer that is still running, brings one of the files back.
func (t *Table) actionsOfPurge(s *delta.State, files []ports.Object) ([]delta.Action, error) {
	var attempts []string
	for _, f := range files {
		name := t.nameOf(f.Location)
		if s.Files[name] != nil {
			return nil, ports.Errorf(ports.ErrChanged, "another writer of %s added files meanwhile", t.Root())
		}
		attempt, isOurs := attemptOf(name)
		if isOurs && s.Tombstones[name] == nil && !slices.Contains(attempts, attempt.Token) {
			attempts = append(attempts, attempt.Token)
		}
	}
	if !s.Protocol.IsOurs() { // it may have no domains, and a commit needs some action
		return []delta.Action{{Txn: &delta.Txn{AppID: "holonomy.purge", Version: s.Version + 1}}}, nil
	}
	kept := strconv.FormatInt(s.Version+1, 10)
	actions := []delta.Action{{Domain: &delta.Domain{Name: keptDomain, Configuration: kept}}}
	if attempts != nil {
		actions = append(actions, abandon(s, attempts))
	}
	return actions, nil
}

// LogShowsEncrypted reports whether any version in the log has statistics of a column that the table encrypts.
func (t *Table) LogShowsEncrypted(ctx context.Context) (bool, error) {
	encrypted := encryptedPaths(t.State.Head)
	shows := func(a delta.Action) bool { return a.Add != nil && a.Add.Describes(encrypted) }
	found, oldest, err := t.searchHistory(ctx, shows)
	if found || err != nil || oldest == 0 || len(encrypted) == 0 {
		return found, err
	}
	first, err := t.Log.Load(ctx, delta.Options{Version: &oldest, FilesOnly: true})
	if errors.Is(err, ports.ErrNotFound) { // the oldest checkpoint is a later one
		first, err = t.State, nil
	}
	if err != nil {
		return false, err
	}
	for _, add := range first.Files {
		if add.Describes(encrypted) {
			return true, nil
		}
	}
	return false, nil
}

// LogOutlivesFiles reports whether the log tells of a file that is no longer
// stored. Nobody can then say whose values its statistics show.
func (t *Table) LogOutlivesFiles(ctx context.Context, isStored func(name string) bool) (bool, error) {
	found, _, err := t.searchHistory(ctx, func(a delta.Action) bool {
		if a.Remove == nil {
			return false
		}
		name, _ := t.Log.NameOf(a.Remove.Path)
		return !isStored(name)
	})
	return found, err
}

// searchHistory also counts as a find anything older than a purge, which was cut short or which a slow writer
// outlasted. Otherwise it returns the oldest commit's version.
func (t *Table) searchHistory(
	ctx context.Context, isWanted func(delta.Action) bool,
) (found bool, oldest int64, err error) {
	oldest = t.State.Version
	isPurged := false
	for commit, err := range t.Log.History(ctx, t.State.Version) {
		if err != nil {
			return false, 0, err
		}
		if isPurged || slices.ContainsFunc(commit.Actions, isWanted) {
			return true, 0, nil
		}
		isPurged = delta.InfoOf(commit.Actions).Operation == purgeOperation
		oldest = commit.Version
	}
	if !isPurged {
		return false, oldest, nil
	}
	listing, err := t.Log.List(ctx)
	if err != nil {
		return false, 0, err
	}
	return len(listing.Before(oldest)) > 0, oldest, nil
}
