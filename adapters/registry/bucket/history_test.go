package bucket

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/holonomy-go/holonomy/ports"
)

func appendMark(current []byte) ([]byte, error) {
	return append(current[:len(current):len(current)], 'x'), nil
}

func TestRivalsLoseNoUpdate(t *testing.T) {
	const rivals = 6
	dir := filepath.Join(t.TempDir(), "new")
	var all sync.WaitGroup
	for range rivals {
		r := inDirectory(t, dir)
		all.Go(func() {
			if _, err := r.UpdateContract(t.Context(), "t", appendMark); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	document, err := inDirectory(t, dir).Contract(t.Context(), "t")
	kept, _ := filepath.Glob(filepath.Join(dir, "history", "*", "*.json"))
	if err != nil || len(document) != rivals || len(kept) != rivals-1 {
		t.Errorf("got %q, %v, and the versions %q", document, err, kept)
	}
}

func TestARivalIsSeenBeforeItIsReplaced(t *testing.T) {
	r := inDirectory(t, t.TempDir())
	var seen []string
	_, err := r.UpdateContract(t.Context(), "t", func(current []byte) ([]byte, error) {
		seen = append(seen, string(current))
		if len(seen) < 3 {
			is(t, r.PublishContract(t.Context(), "t", []byte(strings.Repeat("r", len(seen)))), nil)
		}
		return []byte("mine"), nil
	})
	is(t, err, nil)
	if diff := cmp.Diff([]string{"", "r", "rr"}, seen); diff != "" {
		t.Error(diff)
	}
}

// The names here are a stored format.
func TestTheHistoryAndTheList(t *testing.T) {
	dir := t.TempDir()
	r := inDirectory(t, dir)
	long := "s3://lake/" + strings.Repeat("a", 300)
	for _, target := range []string{"s3://lake/", long} {
		kept, err := r.UpdateContract(t.Context(), target, appendMark)
		if err != nil || kept != "" {
			t.Fatalf("got %q, %v", kept, err)
		}
	}
	published := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	is(t, os.Chtimes(filepath.Join(dir, "czM6Ly9sYWtlLw.json"), published, published), nil)
	const name = "history/czM6Ly9sYWtlLw/20260102T030405.000Z-2d711642b726b044.json"
	kept, err := r.UpdateContract(t.Context(), "s3://lake/", appendMark)
	old, _ := os.ReadFile(filepath.Join(dir, name))
	if err != nil || !strings.HasSuffix(kept, name) || string(old) != "x" {
		t.Errorf("got %q, %v, and there %q", kept, err, old)
	}
	_, err = r.UpdateContract(t.Context(), "s3://lake/", func([]byte) ([]byte, error) { return nil, ports.ErrDenied })
	is(t, err, ports.ErrDenied)

	for _, other := range []string{policyName, "README.md", "notes.json", "czM6Ly9iLw.yaml"} {
		is(t, os.WriteFile(filepath.Join(dir, other), nil, 0o600), nil)
	}
	listed, err := r.Contracts(t.Context())
	is(t, err, nil)
	got := map[string]string{}
	for _, entry := range listed {
		got[entry.Target] = string(entry.Document)
		if entry.Err != nil {
			got[entry.Target] = "unusable"
		}
	}
	if diff := cmp.Diff(map[string]string{"s3://lake/": "xx", long: "x", "s3://b/": "unusable"}, got); diff != "" {
		t.Error(diff)
	}
	_, err = inDirectory(t, filepath.Join(dir, "absent")).Contracts(t.Context())
	is(t, err, ports.ErrInvalid)
}

func TestAStoreWithNoConditionsStillKeepsTheOldVersion(t *testing.T) {
	store := &memory{objects: map[string][]byte{}}
	r := New(store, ports.Location{Scheme: "s3", Host: "b", Path: "/"})
	for range 2 {
		_, err := r.UpdateContract(t.Context(), "t", appendMark)
		is(t, err, nil)
	}
	if len(store.objects) != 2 || string(store.objects["/dA.json"]) != "xx" {
		t.Errorf("got %q", store.objects)
	}
	for _, store.failAt = range []string{"read", "create", "write"} {
		_, err := r.UpdateContract(t.Context(), "t", appendMark)
		if !errors.Is(err, ports.ErrUnavailable) || string(store.objects["/dA.json"]) != "xx" {
			t.Errorf("with a failed %s: got %v and %q", store.failAt, err, store.objects)
		}
	}
}

// The registry has version 2 of a contract whose name is a hash, and version 1 in its history. Never rewrite it.
func TestTheGoldenHistory(t *testing.T) {
	dir := t.TempDir()
	is(t, os.CopyFS(dir, os.DirFS("testdata/history1")), nil)
	r := inDirectory(t, dir)
	target := "s3://lake/" + strings.Repeat("a", 200) + "/"
	listed, err := r.Contracts(t.Context())
	if err != nil || len(listed) != 1 || listed[0].Target != target {
		t.Fatalf("got %+v, %v", listed, err)
	}
	_, err = r.UpdateContract(t.Context(), target, appendMark)
	is(t, err, nil)
	kept, _ := filepath.Glob(filepath.Join(dir, "history", "*", "*.json"))
	if len(kept) != 2 || filepath.Dir(kept[0]) != filepath.Dir(kept[1]) {
		t.Errorf("got %q, want version 2 beside version 1", kept)
	}
}
