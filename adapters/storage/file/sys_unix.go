//go:build unix

package file

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
)

func fileID(info fs.FileInfo) uint64 { return info.Sys().(*syscall.Stat_t).Ino }

// copyOwner keeps the group, and the owner, as far as this user may.
func copyOwner(f *os.File, old fs.FileInfo) {
	stat := old.Sys().(*syscall.Stat_t)
	_ = f.Chown(-1, int(stat.Gid))
	_ = f.Chown(int(stat.Uid), -1)
}

func crossesDevices(err error) bool { return errors.Is(err, syscall.EXDEV) }

// tryLock fails with errLocked rather than wait.
func tryLock(dir string, exclusive bool) (unlock func(), err error) {
	f, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	kind := syscall.LOCK_SH
	if exclusive {
		kind = syscall.LOCK_EX
	}
	err = syscall.Flock(int(f.Fd()), kind|syscall.LOCK_NB)
	if err == nil {
		return func() { _ = f.Close() }, nil
	}
	_ = f.Close()
	if errors.Is(err, syscall.EWOULDBLOCK) || errors.Is(err, syscall.EINTR) {
		return nil, errLocked
	}
	return nil, errors.Join(errors.ErrUnsupported, err) // file systems differ in how they say so
}
