package batch_test

import (
	"context"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/ports"
)

// newTableSite has a job that makes a table, replaces changed sources and quarantines bad rows.
func newTableSite(t *testing.T) *site {
	s := newSite(t)
	s.job.Table = "delta"
	s.job.Replace = true
	s.job.Quarantine = "bad"
	return s
}

// A storeCall is about to be made. Its method is the store's, or "Commit" for an upload's.
type storeCall struct {
	method string
	at     ports.Location
}

func (c storeCall) makesVersion() bool {
	return c.method == "Commit" && strings.Contains(c.at.Path, "/_delta_log/") && strings.HasSuffix(c.at.Path, ".json")
}

// An interceptedStore leaves it to around whether a call is made, and what its answer is.
type interceptedStore struct {
	ports.ObjectStore
	around func(call storeCall, do func() error) error
}

// intercepted returns the site as another process has it, whose calls to the store go through around.
func (s *site) intercepted(around func(call storeCall, do func() error) error) *site {
	return s.through(interceptedStore{s.ObjectStore, around})
}

// beforeItCommits returns a process in which something happens just before it first makes a version.
func (s *site) beforeItCommits(meanwhile func()) *site {
	var once sync.Once
	return s.intercepted(func(call storeCall, do func() error) error {
		if call.makesVersion() {
			once.Do(meanwhile)
		}
		return do()
	})
}

func (s interceptedStore) Create(
	ctx context.Context, at ports.Location, opts ports.CreateOptions,
) (ports.Upload, error) {
	upload, err := s.ObjectStore.Create(ctx, at, opts)
	return interceptedUpload{upload, s, at}, err
}

type interceptedUpload struct {
	ports.Upload
	store interceptedStore
	at    ports.Location
}

func (u interceptedUpload) Commit() error {
	return u.store.around(storeCall{"Commit", u.at}, u.Upload.Commit)
}

func (s interceptedStore) ReadTail(
	ctx context.Context, at ports.Location, n int64,
) (o ports.Object, tail []byte, err error) {
	err = s.around(storeCall{"ReadTail", at}, func() (err error) {
		o, tail, err = s.ObjectStore.ReadTail(ctx, at, n)
		return err
	})
	return o, tail, err
}

func (s interceptedStore) List(ctx context.Context, dir ports.Location) iter.Seq2[ports.Object, error] {
	if err := s.around(storeCall{"List", dir}, func() error { return nil }); err != nil {
		return func(yield func(ports.Object, error) bool) { yield(ports.Object{}, err) }
	}
	return s.ObjectStore.List(ctx, dir)
}

func (s interceptedStore) Move(ctx context.Context, from, to ports.Location) error {
	return s.around(storeCall{"Move", from}, func() error { return s.ObjectStore.Move(ctx, from, to) })
}

func (s interceptedStore) Delete(ctx context.Context, at ports.Location) error {
	return s.around(storeCall{"Delete", at}, func() error { return s.ObjectStore.Delete(ctx, at) })
}

// A fault is what goes wrong at one call to the store.
type fault struct {
	// lands makes the call before it fails, and lasts fails every later call too.
	lands, lasts bool
	// meetsReads is unset if the fault at a read would leave the store as some other case does.
	meetsReads bool
}

var faults = map[string]fault{
	"a death":       {lasts: true},
	"a failure":     {meetsReads: true},
	"a lost answer": {lands: true},
}

// atEachCall prepares a site once. It then lets try have a copy of it, along with a process
// that meets a fault at its first call to the store, then at its second, until one meets none.
func atEachCall(t *testing.T, prepare func(*site), try func(s, faulty *site)) {
	prepared := newTableSite(t)
	prepare(prepared)
	for name, f := range faults {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for n, wasMet := int64(1), true; wasMet; n++ {
				s := prepared.copyFor(t)
				var calls atomic.Int64
				var victim storeCall
				try(s, s.intercepted(func(call storeCall, do func() error) error {
					isRead := call.method == "ReadTail" || call.method == "List"
					if isRead && !f.meetsReads && calls.Load() < n {
						return do()
					}
					i := calls.Add(1)
					if i == n {
						victim = call
					}
					if i < n || (i > n && !f.lasts) {
						return do()
					}
					if f.lands {
						_ = do()
					}
					return errDead
				}))
				if t.Failed() {
					t.Fatalf("that was at call %d, %v", n, victim)
				}
				wasMet = calls.Load() >= n
			}
		})
	}
}

func (s *site) copyFor(t *testing.T) *site {
	moved := &site{T: t, ObjectStore: s.ObjectStore, KMS: s.KMS, job: s.job}
	moved.job.Dir = t.TempDir()
	moved.ok(os.CopyFS(moved.job.Dir, os.DirFS(s.job.Dir)))
	return moved.through(s.ObjectStore)
}

// ids returns a dataset's in order, as "1 2 3".
func (s *site) ids(dir string) string {
	s.Helper()
	return strings.NewReplacer(`{"id":`, "", "}", "").Replace(strings.Join(s.rows(dir, "id"), " "))
}

// holds takes the ids of the table's rows and of the quarantine's.
func (s *site) holds(good, bad string) {
	s.Helper()
	if s.ids("out") != good || s.ids("bad") != bad {
		s.Errorf("the table has [%s] and the quarantine [%s], want [%s] and [%s]",
			s.ids("out"), s.ids("bad"), good, bad)
	}
}

func (s *site) holdsOneOf(versions ...string) {
	s.Helper()
	if got := s.ids("out"); !slices.Contains(versions, got) {
		s.Errorf("the table has [%s], want one of %q", got, versions)
	}
}

// succeeds runs the job, whatever its sources' statuses are.
func (s *site) succeeds() {
	s.Helper()
	if statuses, err := s.run(); err != nil {
		s.Errorf("got %s and %v", statuses, err)
	}
}

// dataFiles counts those in the target, whether or not its log names them.
func (s *site) dataFiles() int {
	return len(must(fs.Glob(os.DirFS(s.job.Dir), "out/k=*/*.parquet")))
}

func (s *site) version() int64 {
	return must(s.engine.TableHistory(s.Context(), s.path("out")))[0].Version
}

func (s *site) compact() (*app.TableChange, error) {
	return s.engine.CompactTable(s.Context(), s.path("out"), app.CompactOptions{})
}

func (s *site) convert() (*app.TableChange, error) {
	return s.engine.ConvertTable(s.Context(), s.path("out"), app.TableOptions{})
}

func (s *site) restore(version int64) (*app.TableChange, error) {
	return s.engine.RestoreTable(s.Context(), s.path("out"), version, app.TableOptions{})
}

// vacuum keeps only the newest version.
func (s *site) vacuum() (*app.VacuumResult, error) {
	return s.engine.VacuumTable(s.Context(), s.path("out"), app.VacuumOptions{OlderThan: new(time.Duration(0))})
}

// setColumns gives the job a contract with id, k and these.
func (s *site) setColumns(others string) {
	s.job.Contract = must(contract.Parse(fmt.Appendf(nil, `{"name": "c", "columns": [
		{"name": "id", "type": "int64", "required": true}, {"name": "k", "type": "string"}, %s]}`, others)))
}
