package file

import (
	"errors"
	"io/fs"
	"os"
	"sync"
	"syscall"
)

const errorNotSameDevice = syscall.Errno(17)

// A FileInfo has no file id here, so a version rests on the time and the size.
func fileID(fs.FileInfo) uint64 { return 0 }

// A file takes its access list from its directory, so there is nothing to copy.
func copyOwner(*os.File, fs.FileInfo) {}

func crossesDevices(err error) bool { return errors.Is(err, errorNotSameDevice) }

// A directory cannot be locked here, so one lock stands for them all, within this process.
var directories sync.RWMutex

// tryLock fails with errLocked rather than wait.
func tryLock(_ string, exclusive bool) (unlock func(), err error) {
	switch {
	case exclusive && directories.TryLock():
		return directories.Unlock, nil
	case exclusive:
		return nil, errLocked
	}
	directories.RLock() // which waits for one rename at most
	return directories.RUnlock, nil
}
