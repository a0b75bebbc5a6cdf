package file

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/holonomy-go/holonomy/ports"
)

// A replacement locks its directory while it checks the version and renames. Whatever else
// takes a name from a file shares that lock, so those calls never wait for each other.
// A lock ends with its process, and leaves nothing on disk.

const (
	lockPause = time.Millisecond
	lockLimit = time.Minute
	// triesPerLook is how often a shared lock is tried before a look at who may hold it.
	triesPerLook = 20
)

var errLocked = errors.New("another process keeps it locked")

// lockForReplacement keeps every other change by a Store out of dir, until unlock is called.
func lockForReplacement(ctx context.Context, dir string) (unlock func(), err error) {
	deadline := time.Now().Add(lockLimit)
	for {
		unlock, err := tryLock(dir, true)
		if !errors.Is(err, errLocked) {
			return unlock, err
		}
		if err := pause(ctx, deadline); err != nil {
			return nil, err
		}
	}
}

// withoutReplacements calls change while no replacement can be committed in any of dirs.
func withoutReplacements(ctx context.Context, change func() error, dirs ...string) error {
	for _, dir := range dirs {
		unlock, err := lockShared(ctx, dir)
		if err != nil {
			return lockFailure(dir, err)
		}
		defer unlock()
	}
	return change()
}

// lockShared does without the lock where a replacement cannot have it either: on a file system
// that has no locks, and while another program holds it, as in `flock DIR COMMAND`.
func lockShared(ctx context.Context, dir string) (unlock func(), err error) {
	deadline := time.Now().Add(lockLimit)
	for tries := 1; ; tries++ {
		unlock, err := tryLock(dir, false)
		if err == nil {
			return unlock, nil
		}
		if !errors.Is(err, errLocked) || tries%triesPerLook == 0 && !mayHaveReplacement(dir) {
			return func() {}, nil
		}
		if err := pause(ctx, deadline); err != nil {
			return nil, err
		}
	}
}

func mayHaveReplacement(dir string) bool {
	entries, err := os.ReadDir(dir)
	return err != nil || slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		return strings.HasPrefix(entry.Name(), replacementPrefix)
	})
}

// pause stands in for a blocking lock, which a context could not end.
func pause(ctx context.Context, deadline time.Time) error {
	if time.Now().After(deadline) {
		return errLocked
	}
	time.Sleep(lockPause)
	return ctx.Err()
}

func lockFailure(dir string, err error) error {
	switch {
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return err
	case errors.Is(err, errors.ErrUnsupported):
		return ports.Errorf(errors.ErrUnsupported, "the file system of %s has no locks, which a replacement needs", dir)
	}
	return failure("locking", dir, err)
}
