package app_test

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"go.uber.org/goleak"

	"github.com/holonomy-go/holonomy/adapters/kms/local"
	"github.com/holonomy-go/holonomy/adapters/registry/bucket"
	"github.com/holonomy-go/holonomy/adapters/storage/file"
	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/app/internal/schema"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/ports"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A world is an Engine over real local adapters, with every call to a port
// recorded and open to failure.
type world struct {
	*app.Engine
	t   testing.TB
	dir string // holds targets and nothing else
	mem *memory.CheckedAllocator

	kms      ports.KMS
	registry ports.Registry
	store    ports.ObjectStore

	// before, if set, is called ahead of each call to a port, and can fail it.
	before   atomic.Pointer[func(call string) error]
	mu       sync.Mutex
	calls    []string
	records  []ports.AuditRecord
	warnings bytes.Buffer
}

func newWorld(t testing.TB, adjust ...func(*app.Config)) *world {
	w := &world{t: t, dir: t.TempDir(), mem: memory.NewCheckedAllocator(new(spoiling)), store: file.New()}
	w.kms = local.New(filepath.Join(t.TempDir(), "keyring"), nil)
	w.registry = bucket.New(w.store, must(ports.ParseLocation(t.TempDir(), "")))
	w.reopen(adjust...)
	return w
}

// reopen gives the world a new Engine, which has no cached keys.
func (w *world) reopen(adjust ...func(*app.Config)) {
	config := app.Config{
		KMS: spyKMS{w}, Registry: spyRegistry{w.registry, w}, Audit: spyAudit{w}, KeyID: "default", Allocator: w.mem,
		Stores: map[string]ports.ObjectStore{"file": spyStore{w.store, w}},
		Logger: slog.New(slog.NewTextHandler(&w.warnings, nil)),
	}
	for _, f := range adjust {
		f(&config)
	}
	engine := must(app.New(config))
	w.Engine = engine
	w.t.Cleanup(func() {
		if err := engine.Close(); err != nil {
			w.t.Error(err)
		}
		w.mem.AssertSize(w.t, 0)
	})
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (w *world) path(name string) string { return filepath.Join(w.dir, name) }

func (w *world) call(name string) error {
	w.mu.Lock()
	w.calls = append(w.calls, name)
	w.mu.Unlock()
	if before := w.before.Load(); before != nil {
		return (*before)(name)
	}
	return nil
}

func (w *world) intercept(f func(call string) error) { w.before.Store(&f) }

// count returns the number of calls whose names begin with prefix.
func (w *world) count(prefix string) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(w.calls), func(c string) bool { return !strings.HasPrefix(c, prefix) }))
}

// outcomes lists the audit records as "action outcome".
func (w *world) outcomes() (list []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, r := range w.records {
		list = append(list, r.Action+" "+r.Outcome)
	}
	return list
}

// files lists all that is below the targets' directory, temporary files too.
func (w *world) files() (names []string) {
	err := filepath.WalkDir(w.dir, func(path string, _ fs.DirEntry, err error) error {
		if path != w.dir {
			names = append(names, filepath.ToSlash(must(filepath.Rel(w.dir, path))))
		}
		return err
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		w.t.Fatal(err)
	}
	return names
}

func parseContract(columns string) *contract.Contract {
	return must(contract.Parse([]byte(`{"name": "test", "columns": [` + columns + `]}`)))
}

var (
	users = parseContract(`{"name": "id", "type": "int64", "required": true},
		{"name": "email", "type": "string", "tags": ["pii"]},
		{"name": "salary", "type": "int32", "key_id": "hr"}`)
	userRows = `{"email":"a@example.com","id":1,"salary":10}` + "\n" + `{"email":null,"id":2,"salary":20}` + "\n"
)

// batchOf reads JSON Lines in the plain types of a contract, with every column nullable.
func batchOf(c *contract.Contract, rows string) arrow.RecordBatch {
	var nullable func([]contract.Column) []contract.Column
	nullable = func(columns []contract.Column) (out []contract.Column) {
		for _, c := range columns {
			c.Required, c.Children = c.Name == "key", nullable(c.Children)
			out = append(out, c)
		}
		return out
	}
	batch, _, err := array.RecordFromJSON(memory.NewGoAllocator(), schema.Arrow(nullable(c.Columns)),
		strings.NewReader(rows), array.WithMultipleDocs())
	return must(batch, err)
}

func (w *world) put(name string, c *contract.Contract, rows string) *app.WriteResult {
	w.t.Helper()
	result, err := w.Write(w.t.Context(), batchOf(c, rows), w.path(name), app.WriteOptions{Contract: c})
	if err != nil {
		w.t.Fatal(err)
	}
	return result
}

// get reads a file as JSON Lines, with each row's keys in alphabetical order.
func (w *world) get(name string, opts app.ReadOptions) (string, error) {
	rows, err := w.Read(w.t.Context(), w.dir+"/"+name, opts)
	if err != nil {
		return "", err
	}
	defer rows.Release()
	var text strings.Builder
	for rows.Next() {
		if err := array.RecordToJSON(rows.RecordBatch(), &text); err != nil {
			return "", err
		}
	}
	return text.String(), rows.Err()
}

func (w *world) expectRows(name string, opts app.ReadOptions, want string) {
	w.t.Helper()
	if got, err := w.get(name, opts); err != nil || got != want {
		w.t.Errorf("reading %s: got error %v and\n%s\nwant\n%s", name, err, got, want)
	}
}

func expectError(t testing.TB, err, kind error, parts ...string) {
	t.Helper()
	if err == nil || (kind != nil && !errors.Is(err, kind)) {
		t.Fatalf("got error %v, want one of kind %v", err, kind)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("error %q does not say %q", err, part)
		}
	}
}

type spyKMS struct{ w *world }

func (s spyKMS) Wrap(ctx context.Context, id string, key []byte, bound ports.KeyContext) (string, error) {
	if err := s.w.call("kms.Wrap " + id); err != nil {
		return "", err
	}
	return s.w.kms.Wrap(ctx, id, key, bound)
}

func (s spyKMS) Unwrap(ctx context.Context, id, wrapped string, bound ports.KeyContext) ([]byte, error) {
	if err := s.w.call("kms.Unwrap " + id); err != nil {
		return nil, err
	}
	return s.w.kms.Unwrap(ctx, id, wrapped, bound)
}

type spyAudit struct{ w *world }

func (s spyAudit) Record(_ context.Context, r ports.AuditRecord) error {
	if err := s.w.call("audit " + r.Outcome); err != nil {
		return err
	}
	s.w.mu.Lock()
	defer s.w.mu.Unlock()
	s.w.records = append(s.w.records, r)
	return nil
}

type spyRegistry struct {
	ports.Registry
	w *world
}

func (s spyRegistry) Contract(ctx context.Context, target string) ([]byte, error) {
	if err := s.w.call("registry.Contract"); err != nil {
		return nil, err
	}
	return s.Registry.Contract(ctx, target)
}

func (s spyRegistry) Policy(ctx context.Context) ([]byte, error) {
	if err := s.w.call("registry.Policy"); err != nil {
		return nil, err
	}
	return s.Registry.Policy(ctx)
}

type spyStore struct {
	ports.ObjectStore
	w *world
}

func (s spyStore) Create(ctx context.Context, at ports.Location, opts ports.CreateOptions) (ports.Upload, error) {
	if err := s.w.call("store.Create"); err != nil {
		return nil, err
	}
	upload, err := s.ObjectStore.Create(ctx, at, opts)
	return spyUpload{upload, s.w}, err
}

func (s spyStore) ReadTail(ctx context.Context, at ports.Location, n int64) (ports.Object, []byte, error) {
	if err := s.w.call("store.ReadTail"); err != nil {
		return ports.Object{}, nil, err
	}
	return s.ObjectStore.ReadTail(ctx, at, n)
}

func (s spyStore) ReadRange(ctx context.Context, at ports.Location, version string, offset int64, p []byte) error {
	if err := s.w.call("store.ReadRange"); err != nil {
		return err
	}
	return s.ObjectStore.ReadRange(ctx, at, version, offset, p)
}

type spyUpload struct {
	ports.Upload
	w *world
}

func (s spyUpload) Write(p []byte) (int, error) {
	if err := s.w.call("store.Write"); err != nil {
		return 0, err
	}
	return s.Upload.Write(p)
}

func (s spyUpload) Commit() error {
	if err := s.w.call("store.Commit"); err != nil {
		return err
	}
	return s.Upload.Commit()
}

// spoiling overwrites what is freed, as an allocator that uses memory again would, so that a late use shows.
type spoiling struct{ memory.GoAllocator }

func (*spoiling) Free(b []byte) {
	for i := range b {
		b[i] = '#'
	}
}
