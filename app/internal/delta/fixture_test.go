package delta

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/holonomy-go/holonomy/adapters/storage/file"
	"github.com/holonomy-go/holonomy/app/internal/objects"
	"github.com/holonomy-go/holonomy/app/internal/write"
	"github.com/holonomy-go/holonomy/ports"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func quoted(text string) string { return string(must(json.Marshal(text))) }

func field(name, spelledType string) string {
	return fmt.Sprintf(`{"name": %q, "type": %s, "nullable": true, "metadata": {}}`, name, spelledType)
}

func structOf(fields ...string) string {
	return `{"type": "struct", "fields": [` + strings.Join(fields, ", ") + `]}`
}

const plainProtocol = `{"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}}`

var (
	plainMetadata = `{"metaData": {"id": "t", "format": {"provider": "parquet", "options": {}}, "schemaString": ` +
		quoted(structOf(field("id", `"long"`))) + `, "partitionColumns": [], "configuration": {}}}`
	creation = plainProtocol + "\n" + plainMetadata + "\n"
)

func add(path string) string {
	return `{"add": {"path": ` + quoted(path) + `, "partitionValues": {}, "size": 1, "dataChange": true}}` + "\n"
}

func remove(path string) string {
	return `{"remove": {"path": ` + quoted(path) + `, "deletionTimestamp": 1, "dataChange": true}}` + "\n"
}

func needing(feature string) string {
	return fmt.Sprintf(`{"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, `+
		`"readerFeatures": [%q], "writerFeatures": [%[1]q]}}`+"\n", feature)
}

func actionsIn(text string) []Action { return must(parseCommit(strings.NewReader(text), maxActions)) }

func fileOf(version int, kind string) string { return fmt.Sprintf("%020d.%s", version, kind) }

func partKind(part, of int) string { return fmt.Sprintf("checkpoint.%010d.%010d.parquet", part, of) }

// A testLog is a log on disk, whose files a test makes one by one.
type testLog struct {
	*Log
	t testing.TB
}

// newLog has a version for each text.
func newLog(t testing.TB, commits ...string) testLog {
	pool := objects.NewPool(map[string]ports.ObjectStore{"file": file.New()}, 4, 1<<20)
	root := must(ports.ParseLocation(t.TempDir(), "")).Join("")
	l := testLog{&Log{Objects: pool.NewClient(), Root: root}, t}
	for version, text := range commits {
		l.put(fileOf(version, "json"), text)
	}
	return l
}

func (l testLog) path(name string) string { return l.Root.Join(Dir + name).FilePath() }

func (l testLog) put(name, text string) {
	l.t.Helper()
	err := errors.Join(os.MkdirAll(filepath.Dir(l.path(name)), 0o700), os.WriteFile(l.path(name), []byte(text), 0o600))
	if err != nil {
		l.t.Fatal(err)
	}
}

func (l testLog) putCheckpoint(version int, kind, actions string) {
	l.t.Helper()
	place := write.Place{Store: file.New(), At: l.Root.Join(Dir + fileOf(version, kind))}
	if err := writeActions(l.t.Context(), place, actionsIn(actions)); err != nil {
		l.t.Fatal(err)
	}
}

func (l testLog) deleteCommits(versions ...int) {
	l.t.Helper()
	for _, version := range versions {
		if err := os.Remove(l.path(fileOf(version, "json"))); err != nil {
			l.t.Fatal(err)
		}
	}
}

func (l testLog) load() *State { return must(l.Load(l.t.Context(), Options{})) }

func summary(s *State) string {
	return fmt.Sprintf("%d: %s", s.Version, strings.Join(slices.Sorted(maps.Keys(s.Files)), " "))
}

// expect loads a version, or the newest, as a reader and as a writer does. want is "version: names".
func (l testLog) expect(version *int64, want string) {
	l.t.Helper()
	for _, filesOnly := range []bool{true, false} {
		s, err := l.Load(l.t.Context(), Options{Version: version, FilesOnly: filesOnly})
		if err != nil {
			l.t.Errorf("got %v, want %q", err, want)
		} else if summary(s) != want {
			l.t.Errorf("files only is %t: got %q, want %q", filesOnly, summary(s), want)
		}
	}
}

func (l testLog) expectRefusal(version *int64, kind error, part string) {
	l.t.Helper()
	for _, filesOnly := range []bool{true, false} {
		_, err := l.Load(l.t.Context(), Options{Version: version, FilesOnly: filesOnly})
		expectError(l.t, err, kind, part)
	}
}

func expectError(t testing.TB, err, kind error, part string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), part) {
		t.Errorf("got %v, want an error of kind %q that says %q", err, kind, part)
	}
}

func at(version int64) *int64 { return &version }
