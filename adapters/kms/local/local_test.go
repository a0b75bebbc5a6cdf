package local

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/holonomy-go/holonomy/ports"
)

var (
	_ ports.KMS = (*KMS)(nil)

	secret = []byte("0123456789abcdef0123456789abcdef")
	bound  = ports.KeyContext{Identity: "ana", Purpose: "etl", Dataset: "users"}
)

// goldenWrapped is secret, under "alias/pii" of testdata/keyring-v1. Both stand
// for data that users hold: never regenerate them.
const goldenWrapped = "local:v1:721f7ccbafa72fb2:0gciAD0FZFkTOcpn_Eqcp7U3dIrTZK_F5wFs3V3_QFTVHayILP3-fz6kHJKZoUi7asx_0tui5HdnEflG"

func wrap(t *testing.T, k *KMS, id string) string {
	t.Helper()
	wrapped, err := k.Wrap(t.Context(), id, secret, bound)
	if err != nil {
		t.Fatal(err)
	}
	return wrapped
}

func wantSecret(t *testing.T, k *KMS, id, wrapped string) {
	t.Helper()
	if got, err := k.Unwrap(t.Context(), id, wrapped, bound); err != nil || !bytes.Equal(got, secret) {
		t.Errorf("unwrapping under %.20q: got %q, %v", id, got, err)
	}
}

func entries(t *testing.T, dir string) []os.DirEntry {
	t.Helper()
	list, err := os.ReadDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	return list
}

func TestGoldenKeyring(t *testing.T) {
	wantSecret(t, New("testdata/keyring-v1", nil), "alias/pii", goldenWrapped)
}

func TestFirstUse(t *testing.T) {
	var log bytes.Buffer
	dir := filepath.Join(t.TempDir(), "a", "keyring")
	k := New(dir, slog.New(slog.NewTextHandler(&log, nil)))
	first, second := wrap(t, k, "default"), wrap(t, k, "default")
	if first == second {
		t.Error("a nonce was repeated")
	}
	wantSecret(t, New(dir, nil), "default", first)
	if s := log.String(); strings.Count(s, "level=WARN") != 1 || !strings.Contains(s, "back up") {
		t.Errorf("want one notice, got %q", s)
	}
	if runtime.GOOS == "windows" {
		return
	}
	for path, want := range map[string]os.FileMode{dir: 0o700, k.path("default"): 0o600} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != want {
			t.Errorf("%s: got %v, %v", path, info, err)
		}
	}
	if err := os.Chmod(k.path("default"), 0o644); err != nil {
		t.Fatal(err)
	}
	wantSecret(t, k, "default", first)
	wantSecret(t, k, "default", second)
	if strings.Count(log.String(), "chmod 600") != 1 {
		t.Errorf("want one warning about the mode, got %q", log.String())
	}
}

func TestEveryIDHasItsOwnKeyInsideTheKeyring(t *testing.T) {
	root := t.TempDir()
	k := New(filepath.Join(root, "keyring"), nil)
	long := strings.Repeat("é", 5000)
	ids := []string{"alias/pii", "alias_pii", "Alias/PII", "../x", "/x", `..\x`, ".", "..", "con", "a\x00b", "\xff", long, long + "2"}
	names := map[string]bool{}
	for _, id := range ids {
		wantSecret(t, k, id, wrap(t, k, id))
		names[strings.ToLower(k.path(id))] = true
	}
	if len(names) != len(ids) || len(entries(t, k.dir)) != len(ids) || len(entries(t, root)) != 1 {
		t.Errorf("the keyring holds %v, and its parent %v", entries(t, k.dir), entries(t, root))
	}
}

func TestUnwrapRefuses(t *testing.T) {
	k, other, absent := New(t.TempDir(), nil), New(t.TempDir(), nil), New(filepath.Join(t.TempDir(), "none"), nil)
	wrapped := wrap(t, k, "a")
	wrap(t, k, "b")
	wrap(t, other, "a")
	if err := os.Link(k.path("a"), k.path("copy")); err != nil {
		t.Fatal(err)
	}
	for name, tc := range map[string]struct {
		kms         *KMS
		id, wrapped string
		bound       ports.KeyContext
		kind        error
		text        string
	}{
		"no context":      {k, "a", wrapped, ports.KeyContext{}, ports.ErrCorrupt, "altered"},
		"another purpose": {k, "a", wrapped, ports.KeyContext{Identity: "ana", Purpose: "ml", Dataset: "users"}, ports.ErrCorrupt, "altered"},
		"cut":             {k, "a", wrapped[:30], bound, ports.ErrCorrupt, "altered"},
		"another id":      {k, "copy", wrapped, bound, ports.ErrCorrupt, "altered"},
		"another key":     {k, "b", wrapped, bound, ports.ErrDenied, "fingerprint"},
		"another keyring": {other, "a", wrapped, bound, ports.ErrDenied, "wrong keyring"},
		"another KMS":     {k, "a", "vault:v1:abcd", bound, ports.ErrDenied, "kms.provider"},
		"unknown key":     {k, "c", wrapped, bound, ports.ErrNotFound, k.dir},
		"absent keyring":  {absent, "a", wrapped, bound, ports.ErrNotFound, absent.dir},
		"no directory":    {New("", nil), "a", wrapped, bound, ports.ErrDenied, "kms.keyring"},
	} {
		_, err := tc.kms.Unwrap(t.Context(), tc.id, tc.wrapped, tc.bound)
		if !errors.Is(err, tc.kind) || !strings.Contains(err.Error(), tc.text) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if len(entries(t, k.dir)) != 3 || len(entries(t, filepath.Dir(absent.dir))) != 0 {
		t.Error("Unwrap created something")
	}
}

func TestWrapRefuses(t *testing.T) {
	k := New(t.TempDir(), nil)
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	try := func(ctx context.Context, k *KMS, id string, key []byte, want error) {
		t.Helper()
		if _, err := k.Wrap(ctx, id, key, bound); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
	try(cancelled, k, "a", secret, context.Canceled)
	try(t.Context(), k, "", secret, ports.ErrInvalid)
	try(t.Context(), k, "a", secret[:15], ports.ErrInvalid)
	try(t.Context(), New("", nil), "a", secret, ports.ErrInvalid)
	if len(entries(t, k.dir)) != 0 {
		t.Error("a refused call made a key")
	}
}

func goldenFile(t testing.TB) string {
	data, err := os.ReadFile(New("testdata/keyring-v1", nil).path("alias/pii"))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestADamagedKeyIsNeverReplaced(t *testing.T) {
	k, good := New(t.TempDir(), nil), goldenFile(t)
	for content, want := range map[string]string{
		"":                 "damaged",
		good[:len(good)-9]: "damaged",
		strings.Replace(good, `"fingerprint":"`, `"fingerprint":"0`, 1): "damaged",
		strings.Replace(good, `"version":1`, `"version":2`, 1):          "upgrade",
	} {
		if err := os.WriteFile(k.path("a"), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := k.Wrap(t.Context(), "a", secret, bound)
		after, _ := os.ReadFile(k.path("a"))
		kind := map[string]error{"damaged": ports.ErrCorrupt, "upgrade": errors.ErrUnsupported}[want]
		if !errors.Is(err, kind) || !strings.Contains(err.Error(), want) || string(after) != content {
			t.Errorf("%q: got %v and the file %q", content, err, after)
		}
	}
}

const racedKeys = 20

// TestMain makes the test binary a second process for TestProcessesRace.
func TestMain(m *testing.M) {
	dir := os.Getenv("LOCAL_KMS_TEST_KEYRING")
	if dir == "" {
		os.Exit(m.Run())
	}
	for i := range racedKeys {
		wrapped, err := New(dir, nil).Wrap(context.Background(), fmt.Sprint(i), secret, bound)
		if err != nil {
			panic(err)
		}
		fmt.Println(wrapped)
	}
}

func TestProcessesRace(t *testing.T) {
	k := New(filepath.Join(t.TempDir(), "keyring"), nil)
	var outputs [6][]byte
	var wg sync.WaitGroup
	for i := range outputs {
		wg.Go(func() {
			cmd := exec.CommandContext(t.Context(), os.Args[0])
			cmd.Env, cmd.Stderr = append(os.Environ(), "LOCAL_KMS_TEST_KEYRING="+k.dir), os.Stderr
			var err error
			if outputs[i], err = cmd.Output(); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	for _, output := range outputs {
		for i, wrapped := range strings.Fields(string(output)) {
			wantSecret(t, k, fmt.Sprint(i), wrapped)
		}
	}
	if got := entries(t, k.dir); len(got) != racedKeys {
		t.Errorf("the keyring holds %v", got)
	}
}

func TestTheLoserOfARaceKeepsTheWinnersKey(t *testing.T) {
	k := New(t.TempDir(), nil)
	wrapped := wrap(t, k, "a")
	if err := k.create(t.Context(), "a"); err != nil {
		t.Fatal(err)
	}
	wantSecret(t, k, "a", wrapped)
}

func FuzzUnwrap(f *testing.F) {
	f.Add(goldenWrapped)
	f.Add(goldenWrapped + "\n")
	k := New("testdata/keyring-v1", nil)
	f.Fuzz(func(t *testing.T, wrapped string) {
		_, err := k.Unwrap(t.Context(), "alias/pii", wrapped, bound)
		if refused := errors.Is(err, ports.ErrCorrupt) || errors.Is(err, ports.ErrDenied); refused == (wrapped == goldenWrapped) {
			t.Errorf("got %v", err)
		}
	})
}

func FuzzKeyFile(f *testing.F) {
	f.Add([]byte(goldenFile(f)))
	f.Fuzz(func(t *testing.T, data []byte) {
		if master, err := parseKeyFile(data); err == nil && !strings.Contains(goldenWrapped, ":"+master.fingerprint+":") {
			t.Error("a changed key was accepted")
		}
	})
}
