// Package file keeps objects in the local file system.
//
// An object is a regular file, or a symbolic link to one. A write goes to a
// temporary file, named .holonomy-<random>.tmp, which is synced and then takes
// the target's name. Only a process that is killed leaves one behind.
package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/holonomy-go/holonomy/ports"
)

// A Store is the [ports.ObjectStore] for locations with the scheme "file".
type Store struct{ private bool }

// New returns a Store.
func New() *Store { return &Store{} }

// NewPrivate returns a Store whose new files only their owner can read.
func NewPrivate() *Store { return &Store{private: true} }

// ReadTail implements [ports.ObjectStore].
func (*Store) ReadTail(ctx context.Context, at ports.Location, n int64) (ports.Object, []byte, error) {
	if n <= 0 {
		return ports.Object{}, nil, ports.Errorf(ports.ErrInvalid, "cannot read the last %d bytes of %s", n, at)
	}
	f, object, err := open(ctx, at)
	if err != nil {
		return ports.Object{}, nil, err
	}
	defer func() { _ = f.Close() }()
	tail := make([]byte, min(n, object.Size))
	if err := readAt(f, object.Version, object.Size-int64(len(tail)), tail); err != nil {
		return ports.Object{}, nil, err
	}
	return object, tail, nil
}

// ReadRange implements [ports.ObjectStore].
func (*Store) ReadRange(ctx context.Context, at ports.Location, version string, offset int64, p []byte) error {
	f, object, err := open(ctx, at)
	if errors.Is(err, ports.ErrNotFound) {
		return changed(at.FilePath())
	} else if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	switch {
	case object.Version != version:
		return changed(f.Name())
	case offset < 0 || offset > object.Size-int64(len(p)):
		return ports.Errorf(ports.ErrInvalid, "cannot read %d bytes at offset %d of %s, which has %d", len(p), offset, f.Name(), object.Size)
	}
	return readAt(f, version, offset, p)
}

// readAt looks at the version afterwards, since other programs rewrite files in place.
func readAt(f *os.File, version string, offset int64, p []byte) error {
	_, readErr := f.ReadAt(p, offset)
	info, err := f.Stat()
	if errors.Is(readErr, io.EOF) || err == nil && versionOf(info) != version {
		return changed(f.Name())
	}
	return failure("reading", f.Name(), errors.Join(readErr, err))
}

func open(ctx context.Context, at ports.Location) (*os.File, ports.Object, error) {
	name, err := pathOf(ctx, at)
	if err != nil {
		return nil, ports.Object{}, err
	}
	// This comes first because opening a named pipe blocks.
	if err := checkObject(name); err != nil {
		return nil, ports.Object{}, err
	}
	f, err := os.Open(name)
	if absent(err) {
		return nil, ports.Object{}, notFound(name)
	} else if err != nil {
		return nil, ports.Object{}, failure("reading", name, err)
	}
	info, err := f.Stat()
	if err != nil {
		return nil, ports.Object{}, failure("reading", name, errors.Join(err, f.Close()))
	}
	return f, describe(at, info), nil
}

// Move implements [ports.ObjectStore]. Between file systems, or from a
// symbolic link, it copies and then deletes.
func (s *Store) Move(ctx context.Context, from, to ports.Location) error {
	name, err := pathOf(ctx, from)
	if err != nil {
		return err
	}
	if err := checkObject(name); err != nil {
		return err
	}
	source, err := followLinks(name)
	if err != nil {
		return failure("moving", name, err)
	}
	target, _, err := targetOf(ctx, to)
	if err != nil || source == target {
		return err
	}
	if err := makeDirs(filepath.Dir(target)); err != nil {
		return failure("writing", target, err)
	}
	// A relative link would lead somewhere else from its new place.
	if _, err := os.Readlink(name); err != nil {
		if renamed, err := moveByRename(ctx, name, target); renamed || err != nil {
			return err
		}
	}
	// A replacement between the copy and the deletion would be lost.
	return withoutReplacements(ctx, func() error {
		if err := s.copy(ctx, from, to); err != nil {
			return err
		}
		return s.Delete(ctx, from)
	}, filepath.Dir(source))
}

// moveByRename does nothing, and reports so, if the names are on different file systems.
func moveByRename(ctx context.Context, name, target string) (renamed bool, err error) {
	fromDir, toDir := filepath.Dir(name), filepath.Dir(target)
	err = withoutReplacements(ctx, func() error {
		err := os.Rename(name, target)
		if renamed = err == nil; renamed {
			return nil
		}
		if _, statErr := os.Lstat(name); absent(statErr) { // somebody else was quicker
			return notFound(name)
		}
		if crossesDevices(err) {
			return nil
		}
		return failure("moving", name, err)
	}, fromDir, toDir)
	if !renamed {
		return false, err
	}
	return true, failure("moving", name, errors.Join(syncDir(toDir), syncDir(fromDir)))
}

func (s *Store) copy(ctx context.Context, from, to ports.Location) error {
	f, _, err := open(ctx, from)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	u, err := s.Create(ctx, to, ports.CreateOptions{})
	if err != nil {
		return err
	}
	if _, err = io.Copy(u, f); err == nil {
		err = u.Commit()
	}
	return errors.Join(err, u.Abort())
}

// Delete implements [ports.ObjectStore]. Of a symbolic link it removes the link
// alone. It leaves a directory, which is not an object.
func (*Store) Delete(ctx context.Context, at ports.Location) error {
	name, err := pathOf(ctx, at)
	if err != nil {
		return err
	}
	if err := checkObject(name); errors.Is(err, ports.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	remove := func() error {
		if err := os.Remove(name); !absent(err) {
			return failure("deleting", name, err)
		}
		return nil
	}
	if err := withoutReplacements(ctx, remove, filepath.Dir(name)); err != nil {
		return err
	}
	return failure("deleting", name, syncDir(filepath.Dir(name)))
}

// pathOf is the first step of every call, so it looks at the context too.
func pathOf(ctx context.Context, at ports.Location) (string, error) {
	if at.Scheme != "file" || at.Path == "" {
		return "", ports.Errorf(ports.ErrInvalid, "%s is not a local path", at)
	}
	return at.FilePath(), ctx.Err()
}

func checkObject(name string) error {
	switch info, err := os.Stat(name); {
	case absent(err):
		return notFound(name)
	case err != nil:
		return failure("reading", name, err)
	case info.IsDir():
		return ports.Errorf(ports.ErrNotFound, "%s is a directory, not a file", name)
	case !info.Mode().IsRegular():
		return irregular(name)
	}
	return nil
}

func describe(at ports.Location, info fs.FileInfo) ports.Object {
	return ports.Object{Location: at, Size: info.Size(), Version: versionOf(info), Modified: info.ModTime()}
}

func versionOf(info fs.FileInfo) string {
	return fmt.Sprintf("%x-%x-%x", fileID(info), info.ModTime().UnixNano(), info.Size())
}

func absent(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) }
