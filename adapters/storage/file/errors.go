package file

import (
	"errors"
	"io/fs"
	"os"
	"syscall"

	"github.com/holonomy-go/holonomy/ports"
)

func notFound(name string) error { return ports.Errorf(ports.ErrNotFound, "%s does not exist", name) }

func exists(name string) error { return ports.Errorf(ports.ErrExists, "%s already exists", name) }

func changed(name string) error {
	return ports.Errorf(ports.ErrChanged, "%s was changed or removed while it was being read; read it again", name)
}

func notReplaced(name string) error {
	return ports.Errorf(ports.ErrChanged, "%s was changed or removed since it was read, so it was not replaced", name)
}

func irregular(name string) error {
	return ports.Errorf(ports.ErrInvalid, "%s is a device, a pipe or a socket; name a regular file", name)
}

// failure gives the system's error a kind, which is never [ports.ErrNotFound],
// and the user's name for the file in place of a temporary one. It keeps nil.
func failure(doing, name string, err error) error {
	if err == nil {
		return nil
	}
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		err = e.Err
	} else if e, ok := errors.AsType[*os.LinkError](err); ok {
		err = e.Err
	}
	kind := ports.ErrUnavailable
	switch {
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS):
		kind = ports.ErrDenied
	case errors.Is(err, syscall.ENAMETOOLONG), errors.Is(err, syscall.ENOTDIR), errors.Is(err, syscall.ELOOP):
		kind = ports.ErrInvalid
	}
	return ports.Errorf(kind, "%s %s: %w", doing, name, err)
}
