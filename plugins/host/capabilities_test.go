package host_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/holonomy-go/holonomy/adapters/storage/file"
	"github.com/holonomy-go/holonomy/ports"
	"github.com/holonomy-go/holonomy/test/contract"
)

// A versionedStore claims to keep the old versions of what is named "kept".
type versionedStore struct{ *file.Store }

func (versionedStore) KeepsOldVersions(_ context.Context, at ports.Location) (bool, error) {
	return filepath.Base(at.Path) == "kept", nil
}

func TestCapabilitiesCrossTheLink(t *testing.T) {
	store := open(t, options("capable", t.TempDir())).Storage()
	fixture := contract.StorageFixture{Store: store, Dir: location(t.TempDir()), NoService: true}
	for _, c := range contract.Storage(fixture) {
		if !strings.Contains(c.Name, "replace") {
			continue
		}
		if unsupported, err := c.Try(t.Context()); unsupported || err != nil {
			t.Errorf("%s: unsupported is %t, and the error %v", c.Name, unsupported, err)
		}
	}
	for name, want := range map[string]bool{"kept": true, "other": false} {
		if got := must(store.(ports.VersionKeeper).KeepsOldVersions(t.Context(), location(name))); got != want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestWhatIsNotAnnouncedIsUnsupported(t *testing.T) {
	dir := t.TempDir()
	store := open(t, options("plugin", t.TempDir())).Storage()
	_, err := store.(ports.Replacer).CreateReplacement(t.Context(), location(filepath.Join(dir, "f")), "1")
	expectError(t, err, errors.ErrUnsupported, "plugin test cannot replace")
	_, err = store.(ports.VersionKeeper).KeepsOldVersions(t.Context(), location(dir))
	expectError(t, err, errors.ErrUnsupported, "plugin test cannot tell")
	if left := must(os.ReadDir(dir)); len(left) > 0 {
		t.Errorf("an upload was started: %v", left)
	}
}
