package host_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/holonomy-go/holonomy/ports"
)

func randomBytes(n int) []byte {
	data := make([]byte, n)
	_, _ = rand.Read(data)
	return data
}

func TestBytesCrossWithAndWithoutTheirSockets(t *testing.T) {
	for _, role := range []string{"plugin", "no sockets", "older handshake"} {
		t.Run(role, func(t *testing.T) {
			p := open(t, options(strings.Replace(role, "no sockets", "plugin", 1), t.TempDir()))
			socketDir := socketDirOf(t, must(order(t.Context(), p, "environment")))
			if role == "no sockets" { // as a cleaner of temporary files would
				if err := os.RemoveAll(socketDir); err != nil {
					t.Fatal(err)
				}
			}
			want, at := randomBytes(5<<20+7), location(filepath.Join(t.TempDir(), "f"))
			upload := must(p.Storage().Create(t.Context(), at, ports.CreateOptions{}))
			must(upload.Write(want[:3]))
			must(upload.Write(nil))
			must(upload.Write(want[3:]))
			if err := upload.Commit(); err != nil {
				t.Fatal(err)
			}
			object, _, err := p.Storage().ReadTail(t.Context(), at, 1)
			got := make([]byte, len(want)-1)
			err = errors.Join(err, p.Storage().ReadRange(t.Context(), at, object.Version, 1, got))
			if err != nil || !bytes.Equal(got, want[1:]) {
				t.Errorf("the bytes differ, with the error %v", err)
			}
			if left := must(filepath.Glob(filepath.Join(socketDir, "b*"))); len(left) > 0 {
				t.Errorf("sockets are left: %q", left)
			}
		})
	}
}

func socketDirOf(t *testing.T, environment string) string {
	for line := range strings.Lines(environment) {
		if dir, ok := strings.CutPrefix(line, "PLUGIN_UNIX_SOCKET_DIR="); ok {
			return strings.TrimSpace(dir)
		}
	}
	t.Fatal("the plugin has no directory")
	return ""
}

func TestALongUploadThatGoesWrongSaysWhyAndStoresNothing(t *testing.T) {
	for name, c := range map[string]struct {
		kind error
		says string
	}{
		"write is denied": {ports.ErrDenied, "as ordered"},
		"write dies":      {ports.ErrUnavailable, "crashed"},
		"write waits":     {context.Canceled, ""},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			path := filepath.Join(t.TempDir(), name)
			store := open(t, options("plugin", t.TempDir())).Storage()
			upload := must(store.Create(ctx, location(path), ports.CreateOptions{}))
			if name == "write waits" {
				must(upload.Write([]byte("first")))
				go cancel()
			}
			_, err := upload.Write(make([]byte, 32<<20))
			expectError(t, err, c.kind, c.says)
			expectError(t, upload.Commit(), c.kind, c.says)
			_ = upload.Abort() // a dead plugin cannot
			if _, err := os.Stat(path); !errors.Is(err, os.ErrNotExist) {
				t.Errorf("the file is there: %v", err)
			}
		})
	}
}

func TestALongReadThatGoesWrongSaysWhy(t *testing.T) {
	store, dir := open(t, options("plugin", t.TempDir())).Storage(), t.TempDir()
	read := func(name string) error {
		return store.ReadRange(t.Context(), location(filepath.Join(dir, name)), "", 0, make([]byte, 1<<20))
	}
	expectError(t, read("read dies"), ports.ErrUnavailable, "crashed")
	expectError(t, read("read is denied"), ports.ErrDenied, "as ordered")
}
