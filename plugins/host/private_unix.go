//go:build unix

package host

import (
	"io/fs"
	"os"
	"syscall"
)

// isPrivate reports whether dir is a directory that only this user can enter.
func isPrivate(dir string) bool {
	info, err := os.Lstat(dir)
	if err != nil {
		return false
	}
	isOurs := int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid()
	return isOurs && info.Mode()&(fs.ModeType|0o077) == fs.ModeDir
}
