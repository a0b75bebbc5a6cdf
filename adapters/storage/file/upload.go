package file

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/holonomy-go/holonomy/ports"
)

// A temporary name leaves out the target's, which may be as long as a name can be.
var temporaryName = regexp.MustCompile(`^\.holonomy-[A-Z2-7]{26,}\.tmp$`)

const (
	temporaryPrefix   = ".holonomy-"
	replacementPrefix = temporaryPrefix + "REPLACEMENT"
)

func newTemporaryName(prefix string) string { return prefix + rand.Text() + ".tmp" }

const syncBytes = 16 << 20

var errFinished = errors.New("the upload is already committed or aborted")

// Create implements [ports.ObjectStore]. It writes through a symbolic link,
// and a file that is replaced keeps its permissions.
//
// Missing directories are made at commit. Until then the temporary file is in
// the nearest one that exists, so an aborted write has none to remove.
func (s *Store) Create(ctx context.Context, at ports.Location, opts ports.CreateOptions) (ports.Upload, error) {
	target, old, err := targetOf(ctx, at)
	if err != nil {
		return nil, err
	}
	mode := fs.FileMode(0o666)
	if s.private {
		mode = 0o600
	}
	if old != nil {
		if opts.IfAbsent {
			return nil, exists(target)
		}
		mode = old.Mode().Perm() // so the new content is never open to more users
	}
	u, err := startUpload(ctx, target, temporaryPrefix, mode)
	if err != nil {
		return nil, err
	}
	u.place = u.overwrite
	if opts.IfAbsent {
		u.place = u.link
	}
	return u, nil
}

func startUpload(ctx context.Context, target, prefix string, mode fs.FileMode) (*upload, error) {
	name := filepath.Join(nearestDir(filepath.Dir(target)), newTemporaryName(prefix))
	temp, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return nil, failure("writing", target, err)
	}
	u := &upload{ctx: ctx, temp: temp, target: target, syncs: make(chan error, 1)}
	u.syncs <- nil
	return u, nil
}

// targetOf returns the name that a write replaces, and the file there or nil.
func targetOf(ctx context.Context, at ports.Location) (string, fs.FileInfo, error) {
	name, err := pathOf(ctx, at)
	if err != nil {
		return "", nil, err
	}
	if at.IsDir() {
		return "", nil, isDirectory(name)
	}
	old, err := replaceable(name)
	if err != nil {
		return "", nil, err
	}
	target, err := followLinks(name)
	return target, old, failure("writing", name, err)
}

func replaceable(name string) (fs.FileInfo, error) {
	switch info, err := os.Stat(name); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, failure("writing", name, err)
	case info.IsDir():
		return nil, isDirectory(name)
	case !info.Mode().IsRegular():
		return nil, irregular(name)
	default:
		return info, nil
	}
}

func isDirectory(name string) error {
	return ports.Errorf(ports.ErrInvalid, "%s is a directory; name a file inside it", name)
}

type upload struct {
	ctx    context.Context
	temp   *os.File
	target string
	place  func() error // gives the temporary file the target's name

	err  error // why nothing more can be written or committed
	gone bool  // the temporary name has been removed

	// A large file is synced as it is written, so that its commit has little to wait for.
	unsynced int
	syncs    chan error // holds the last sync's result, and is empty during one
}

func (u *upload) usable() error {
	if u.err == nil {
		u.err = u.ctx.Err()
	}
	return u.err
}

func (u *upload) Write(p []byte) (int, error) {
	if err := u.usable(); err != nil {
		return 0, err
	}
	n, err := u.temp.Write(p)
	if u.unsynced += n; err == nil && u.unsynced >= syncBytes && len(u.syncs) > 0 {
		u.unsynced, err = 0, <-u.syncs // the system reports a failure only once
		go func() { u.syncs <- u.temp.Sync() }()
	}
	u.err = failure("writing", u.target, err)
	return n, u.err
}

func (u *upload) Commit() error {
	for _, step := range []func() error{u.flush, u.publish} {
		if err := u.usable(); err != nil {
			return err
		}
		u.err = step()
	}
	if u.err != nil {
		return u.err
	}
	u.err, u.gone = errFinished, true
	return nil
}

func (u *upload) flush() error {
	old, err := replaceable(u.target)
	if err != nil {
		return err
	}
	// Some file systems have no owners, modes or fine times, and refuse these.
	if old != nil {
		copyOwner(u.temp, old)
		_ = u.temp.Chmod(old.Mode().Perm())
	}
	// The kernel's own stamp is milliseconds coarse and inodes are reused, so
	// two quick writes of one size could otherwise have the same version.
	_ = os.Chtimes(u.temp.Name(), time.Time{}, time.Now())
	return failure("writing", u.target, errors.Join(<-u.syncs, u.temp.Sync(), u.temp.Close()))
}

func (u *upload) publish() error {
	if err := u.place(); err != nil {
		return err
	}
	dir := filepath.Dir(u.target)
	return failure("the file is in place but may not survive a crash: syncing", dir, syncDir(dir))
}

func (u *upload) overwrite() error {
	dir := filepath.Dir(u.target)
	if err := makeDirs(dir); err != nil {
		return failure("writing", u.target, err)
	}
	return withoutReplacements(u.ctx, u.rename, dir)
}

func (u *upload) rename() error {
	return failure("writing", u.target, os.Rename(u.temp.Name(), u.target))
}

// link never replaces a file, unlike a rename, so it needs no lock.
func (u *upload) link() error {
	if err := makeDirs(filepath.Dir(u.target)); err != nil {
		return failure("writing", u.target, err)
	}
	if err := os.Link(u.temp.Name(), u.target); errors.Is(err, fs.ErrExist) {
		return exists(u.target)
	} else if err != nil {
		return failure("making the hard link that a write without replacement needs, for", u.target, err)
	}
	_ = os.Remove(u.temp.Name()) // the object is there whether or not this works
	return nil
}

func (u *upload) Abort() error {
	if u.gone {
		return nil
	}
	u.err = errFinished
	_ = u.temp.Close() // Commit may have closed it, and its content is of no interest
	if err := os.Remove(u.temp.Name()); err != nil && !absent(err) {
		return failure("removing the temporary file", u.temp.Name(), err)
	}
	u.gone = true
	return nil
}
