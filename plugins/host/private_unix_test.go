//go:build unix

package host

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestASocketIsOfferedOnlyInAPrivateDirectory(t *testing.T) {
	dir, err := os.MkdirTemp("", "bulk") //nolint:usetesting // a test's own is too long for a socket
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	open, link := filepath.Join(dir, "open"), filepath.Join(dir, "link")
	if err := errors.Join(os.Mkdir(open, 0o700), os.Chmod(open, 0o777), os.Symlink(dir, link)); err != nil {
		t.Fatal(err)
	}
	for socketDir, want := range map[string]bool{dir: true, open: false, link: false} {
		c := &call{process: &process{socketDir: socketDir}, ctx: t.Context()}
		_, offer := c.offerBulk()
		offer.withdraw()
		if offered := offer.listener != nil; offered != want {
			t.Errorf("%s: offered is %v", socketDir, offered)
		}
	}
}
