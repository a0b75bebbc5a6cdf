package file

import (
	"context"
	"os"
	"path/filepath"

	"github.com/holonomy-go/holonomy/ports"
)

// CreateReplacement implements [ports.Replacer]. Like Create, it writes through a symbolic
// link and keeps the file's permissions.
//
// The commit is atomic against the calls of any Store on this machine, or on Windows in this
// process. Other programs do not take its lock.
func (s *Store) CreateReplacement(ctx context.Context, at ports.Location, version string) (ports.Upload, error) {
	name, err := pathOf(ctx, at)
	if err != nil {
		return nil, err
	}
	target, old, err := targetOf(ctx, at)
	if err != nil {
		return nil, err
	}
	if old == nil || versionOf(old) != version {
		return nil, notReplaced(name)
	}
	u, err := startUpload(ctx, target, replacementPrefix, old.Mode().Perm())
	if err != nil {
		return nil, err
	}
	u.place = func() error { return u.replace(name, version) }
	return u, nil
}

// KeepsOldVersions implements [ports.VersionKeeper]. It cannot see a file system's snapshots.
func (*Store) KeepsOldVersions(ctx context.Context, at ports.Location) (bool, error) {
	_, err := pathOf(ctx, at)
	return false, err
}

// replace looks at name as well as the target, since name may be a link that has gone.
func (u *upload) replace(name, version string) error {
	dir := filepath.Dir(u.target)
	unlock, err := lockForReplacement(u.ctx, dir)
	if absent(err) {
		return notReplaced(name)
	} else if err != nil {
		return lockFailure(dir, err)
	}
	defer unlock()
	for _, path := range []string{name, u.target} {
		switch info, err := os.Stat(path); {
		case absent(err), err == nil && versionOf(info) != version:
			return notReplaced(name)
		case err != nil:
			return failure("writing", name, err)
		}
	}
	return u.rename()
}
