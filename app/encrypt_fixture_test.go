package app_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/holonomy-go/holonomy/adapters/kms/local"
	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/app/batch"
	"github.com/holonomy-go/holonomy/app/internal/delta"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/ports"
)

// An estate is a world that keeps a dataset in t, its job's sources in in, and its bad rows in bad.
// Every e-mail address in it begins with MARKER.
type estate struct {
	*world
	keyring string
	job     batch.Job
}

// clientsWith returns a contract whose column email has these properties too.
func clientsWith(email string) *contract.Contract {
	return parseContract(`{"name": "id", "type": "int64", "required": true}, {"name": "k", "type": "string"},
		{"name": "email", "type": "string"` + email + `}, {"name": "pay", "type": "int32", "range": {"min": 0}}`)
}

var (
	openClients   = clientsWith("")
	taggedClients = clientsWith(`, "tags": ["pii"]`)
	keyedClients  = clientsWith(`, "tags": ["pii"], "key_id": "mail"`)
)

func newEstate(t testing.TB) *estate {
	e := &estate{world: newWorld(t)}
	e.useKeyring(t.TempDir())
	e.job = batch.Job{
		Name: "j", Dir: e.dir, Source: "in/*.csv", Target: "t", Quarantine: "bad", MaxInvalid: 0.5, Replace: true,
		PartitionBy: []string{"k"}, Compression: "none", Contract: openClients,
	}
	return e
}

func (e *estate) useKeyring(dir string) {
	e.keyring = dir
	e.kms = local.New(dir, nil)
	e.restart()
}

// restart gives the estate an Engine with no cached key.
func (e *estate) restart(adjust ...func(*app.Config)) {
	watch := func(c *app.Config) { c.Stores["file"] = estateStore{spyStore{e.store, e.world}} }
	e.reopen(append([]func(*app.Config){watch}, adjust...)...)
}

func (e *estate) copyFor(t testing.TB) *estate {
	copied := &estate{world: newWorld(t), job: e.job}
	copied.job.Dir = copied.dir
	copied.useKeyring(e.keyring)
	copied.ok(os.CopyFS(copied.dir, os.DirFS(e.dir)))
	return copied
}

func (e *estate) ok(err error) {
	e.t.Helper()
	if err != nil {
		e.t.Fatal(err)
	}
}

func clientRow(id int) string {
	return fmt.Sprintf(`{"email":"MARKER%d@x","id":%[1]d,"k":"x","pay":1}`+"\n", id)
}

// land makes a source with a row for each id, in partition x or y. One that is negative is a bad row.
func (e *estate) land(name string, ids ...int) {
	text := "id,k,email,pay\n"
	for i, id := range ids {
		text += fmt.Sprintf("%d,%c,MARKER%[1]d@x,%[1]d\n", id, "xy"[i%2])
	}
	e.plant("in/"+name, text)
}

func (e *estate) tryLoad() (statuses string, err error) {
	report, err := batch.Run(e.t.Context(), e.Engine, []batch.Job{e.job}, batch.Options{})
	if report != nil {
		for _, outcome := range report.Sources {
			statuses += string(outcome.Status) + ";"
		}
	}
	return statuses, err
}

func (e *estate) loads(want string) {
	e.t.Helper()
	if got, err := e.tryLoad(); got != want || err != nil {
		e.t.Fatalf("the job gave %s and %v (%v), want %s", got, err, errors.Unwrap(err), want)
	}
}

// loadUntil runs the job, which fails at each call that begins so.
func (e *estate) loadUntil(fatal string) {
	e.t.Helper()
	defer e.failCalls(fatal, ports.ErrUnavailable)()
	if _, err := e.tryLoad(); err == nil {
		e.t.Fatal("the job has not failed")
	}
}

// failCalls fails those that begin so, until mend is called.
func (e *estate) failCalls(prefix string, failure error) (mend func()) {
	e.intercept(func(call string) error {
		if strings.HasPrefix(call, prefix) {
			return failure
		}
		return nil
	})
	return func() { e.before.Store(nil) }
}

// holds reads a dataset, whose rows must have these ids and their own addresses.
func (e *estate) holds(name string, ids ...int) {
	e.t.Helper()
	var want []string
	for _, id := range ids {
		want = append(want, fmt.Sprintf(`{"email":"MARKER%d@x","id":%[1]d}`+"\n", id))
	}
	slices.Sort(want)
	got, err := e.get(name, app.ReadOptions{Columns: []string{"id", "email"}})
	if err != nil || !slices.Equal(slices.Sorted(strings.Lines(got)), want) {
		e.t.Errorf("%s gave error %v and\n%swant the ids %v", name, err, got, ids)
	}
}

func underContract(c *contract.Contract) app.EncryptOptions { return app.EncryptOptions{Contract: c} }

func (e *estate) tryEncrypt(name string, opts app.EncryptOptions) (*app.RewriteReport, error) {
	return e.Encrypt(e.t.Context(), e.path(name), opts)
}

func (e *estate) encrypts(name string, opts app.EncryptOptions) *app.RewriteReport {
	e.t.Helper()
	report, err := e.tryEncrypt(name, opts)
	if err != nil {
		e.t.Fatalf("encrypt gave %v and %+v", err, report)
	}
	return report
}

// finds verifies a location, and takes the kinds of its findings in alphabetical order, each once.
func (e *estate) finds(name string, opts app.VerifyOptions, want ...string) *app.VerifyReport {
	e.t.Helper()
	report, err := e.Verify(e.t.Context(), e.path(name), opts)
	if report == nil || (err == nil) != (len(report.Findings) == 0) {
		e.t.Fatalf("verify gave %v and %+v", err, report)
	}
	var kinds []string
	for _, f := range report.Findings {
		kinds = append(kinds, f.Kind)
	}
	slices.Sort(kinds)
	if !slices.Equal(slices.Compact(kinds), want) {
		e.t.Errorf("verify found %+v, want %q", report.Findings, want)
	}
	return report
}

// stored returns the content of every file but the sources.
func (e *estate) stored() map[string]string {
	contents := map[string]string{}
	for _, name := range e.files() {
		if content, err := os.ReadFile(e.path(name)); err == nil && !strings.HasPrefix(name, "in/") {
			contents[name] = string(content)
		}
	}
	return contents
}

func (e *estate) expectStored(want map[string]string) {
	e.t.Helper()
	if diff := cmp.Diff(want, e.stored()); diff != "" {
		e.t.Errorf("the files have changed:\n%.2000s", diff)
	}
}

// exposed lists the files that show an address. It decodes a checkpoint, which is compressed.
func (e *estate) exposed() (names []string) {
	for name, content := range e.stored() {
		if strings.HasSuffix(name, ".checkpoint.parquet") {
			content += must(e.get(name, app.ReadOptions{}))
		}
		if strings.Contains(content, "MARKER") {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// expectProtected searches every byte, and then has every page authenticated.
func (e *estate) expectProtected(name string, c *contract.Contract) {
	e.t.Helper()
	if names := e.exposed(); names != nil {
		e.t.Errorf("there is an address in %q", names)
	}
	e.finds(name, app.VerifyOptions{Contract: c, Deep: true})
}

func (e *estate) destroyKey(keyID string) {
	e.t.Helper()
	for _, entry := range must(os.ReadDir(e.keyring)) {
		if strings.HasPrefix(entry.Name(), keyID+"-") {
			e.ok(os.Remove(path.Join(e.keyring, entry.Name())))
			e.restart()
			return
		}
	}
	e.t.Fatalf("there is no key %q", keyID)
}

func (e *estate) tableHead() delta.Head {
	return must(e.deltaLog("t").Load(e.t.Context(), delta.Options{})).Head
}

// A wrappingLedger notes the keys that it unwraps. Once retired, it refuses them, as if that
// version of the master key had been destroyed.
type wrappingLedger struct {
	ports.KMS
	seen      sync.Map
	isRetired atomic.Bool
}

func (l *wrappingLedger) retire() { l.isRetired.Store(true) }

func (l *wrappingLedger) Unwrap(ctx context.Context, id, wrapped string, bound ports.KeyContext) ([]byte, error) {
	if !l.isRetired.Load() {
		l.seen.Store(wrapped, true)
	} else if _, isOld := l.seen.Load(wrapped); isOld {
		return nil, ports.Errorf(ports.ErrDenied, "that version of the key is destroyed")
	}
	return l.KMS.Unwrap(ctx, id, wrapped, bound)
}

// An estateShape is a dataset with plaintext addresses.
type estateShape struct {
	name string
	ids  []int
	make func(*estate)
}

var estateShapes = map[string]estateShape{
	"a file":                 {"t/f.parquet", []int{1, 2}, (*estate).makeFile},
	"a directory":            {"t", []int{1, 2}, (*estate).makeSparkDirectory},
	"a job's directory":      {"t", []int{1, 2, 4}, (*estate).makeJobsDirectory},
	"a job's table":          {"t", []int{1, 2, 4}, (*estate).makeJobsTable},
	"another engine's table": {"t", []int{2, 3}, (*estate).makeForeignTable},
}

func forEachEstateShape(t *testing.T, test func(*testing.T, *estate, estateShape)) {
	for name, shape := range estateShapes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := newEstate(t)
			shape.make(e)
			if e.exposed() == nil {
				t.Fatal("the search finds no address to begin with")
			}
			test(t, e, shape)
		})
	}
}

func (e *estate) makeFile() {
	e.put("t/f.parquet", openClients, clientRow(1)+clientRow(2))
	e.plant("t/.f.parquet.crc", "of MARKER")
}

func (e *estate) makeSparkDirectory() {
	e.put("t/year=1/a.parquet", openClients, clientRow(1))
	e.put("t/year=2/no extension", openClients, clientRow(2))
	e.plant("t/year=1/.a.parquet.crc", "of MARKER")
	e.plant("t/_metadata", "from MARKER1@x to MARKER2@x")
	e.plant("t/_SUCCESS", "")
}

func (e *estate) makeJobsDirectory() {
	e.land("a.csv", 1, 2, -3)
	e.land("b.csv", 4)
	e.loads("loaded;loaded;")
}

// makeJobsTable has a replaced source, a merged file and a checkpoint.
func (e *estate) makeJobsTable() {
	e.job.Table = "delta"
	e.land("a.csv", 9)
	e.loads("loaded;")
	e.land("a.csv", 1, 2, -3)
	e.land("b.csv", 4)
	e.loads("replaced;loaded;")
	e.compact(0)
	e.checkpoint("t")
}

// makeForeignTable was once a directory of Spark's, and has a removed file and one that was never committed.
func (e *estate) makeForeignTable() {
	bounds := func(id int) string {
		address := fmt.Sprintf("MARKER%d@x", id)
		return logBounds("email", address, address)
	}
	for id, name := range []string{"never committed", "a", "b", "c"} {
		e.put("t/"+name+".parquet", openClients, clientRow(id))
	}
	e.plant("t/.a.parquet.crc", "crc")
	e.plant("t/.b.parquet.crc", "crc")
	log := &handLog{w: e.world}
	log.declare(openClients, "", logAdd("a.parquet", "{}", bounds(1)), logAdd("b.parquet", "{}", bounds(2)))
	log.commit(logRemove("a.parquet"), logAdd("c.parquet", "{}", bounds(3)))
	e.plant("t/_delta_log/00000000000000000001.crc", bounds(3))
	e.checkpoint("t")
}

// errAnswerLost fails a call that changes the store, after the change has been made.
var errAnswerLost = ports.Errorf(ports.ErrUnavailable, "the answer was lost")

// An estateStore can replace an object, and tells its world of every call, with the name that it is about.
type estateStore struct{ spyStore }

func (s estateStore) change(method string, at ports.Location, do func() error) error {
	err := s.w.call("store." + method + " " + strings.TrimPrefix(at.Path, s.w.dir+"/"))
	if err == nil {
		return do()
	}
	if errors.Is(err, errAnswerLost) {
		_ = do()
	}
	return err
}

func changesStore(call string) bool {
	method, _, _ := strings.Cut(call, " ")
	return method == "store.Commit" || method == "store.Delete" || method == "store.Move"
}

func (s estateStore) Create(ctx context.Context, at ports.Location, opts ports.CreateOptions) (ports.Upload, error) {
	if err := s.w.call("store.Create"); err != nil {
		return nil, err
	}
	upload, err := s.ObjectStore.Create(ctx, at, opts)
	return estateUpload{spyUpload{upload, s.w}, s, at}, err
}

func (s estateStore) CreateReplacement(ctx context.Context, at ports.Location, version string) (ports.Upload, error) {
	if err := s.w.call("store.CreateReplacement"); err != nil {
		return nil, err
	}
	upload, err := s.ObjectStore.(ports.Replacer).CreateReplacement(ctx, at, version)
	return estateUpload{spyUpload{upload, s.w}, s, at}, err
}

func (s estateStore) KeepsOldVersions(ctx context.Context, at ports.Location) (bool, error) {
	return s.ObjectStore.(ports.VersionKeeper).KeepsOldVersions(ctx, at)
}

func (s estateStore) List(ctx context.Context, dir ports.Location) iter.Seq2[ports.Object, error] {
	if strings.HasPrefix(dir.Path, s.w.dir) {
		if err := s.w.call("store.List"); err != nil {
			return func(yield func(ports.Object, error) bool) { yield(ports.Object{}, err) }
		}
	}
	return s.ObjectStore.List(ctx, dir)
}

func (s estateStore) Move(ctx context.Context, from, to ports.Location) error {
	return s.change("Move", from, func() error { return s.ObjectStore.Move(ctx, from, to) })
}

func (s estateStore) Delete(ctx context.Context, at ports.Location) error {
	return s.change("Delete", at, func() error { return s.ObjectStore.Delete(ctx, at) })
}

type estateUpload struct {
	spyUpload
	store estateStore
	at    ports.Location
}

func (u estateUpload) Commit() error { return u.store.change("Commit", u.at, u.Upload.Commit) }
