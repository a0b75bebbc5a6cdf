package batch_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/holonomy-go/holonomy/adapters/audit"
	"github.com/holonomy-go/holonomy/adapters/kms/local"
	"github.com/holonomy-go/holonomy/adapters/storage/file"
	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/app/batch"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/ports"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A site is a job's directory, and an Engine whose store can die.
type site struct {
	*testing.T
	ports.ObjectStore
	ports.KMS
	engine *app.Engine
	job    batch.Job
	// lives is how many more changes the store takes. After that all fail, as if the process were dead.
	lives, wraps atomic.Int64
}

var errDead = errors.New("dead")

func (s *site) change(do func() error) error {
	if s.lives.Add(-1) < 0 {
		return errDead
	}
	return do()
}

type mortalUpload struct {
	ports.Upload
	s *site
}

func (u mortalUpload) Commit() error { return u.s.change(u.Upload.Commit) }

func (s *site) Create(ctx context.Context, at ports.Location, opts ports.CreateOptions) (ports.Upload, error) {
	upload, err := s.ObjectStore.Create(ctx, at, opts)
	return mortalUpload{upload, s}, err
}

func (s *site) Move(ctx context.Context, from, to ports.Location) error {
	return s.change(func() error { return s.ObjectStore.Move(ctx, from, to) })
}

func (s *site) Delete(ctx context.Context, at ports.Location) error {
	return s.change(func() error { return s.ObjectStore.Delete(ctx, at) })
}

func (s *site) Wrap(ctx context.Context, id string, key []byte, bound ports.KeyContext) (string, error) {
	s.wraps.Add(1)
	return s.KMS.Wrap(ctx, id, key, bound)
}

func newSite(t *testing.T) *site {
	s := &site{T: t, ObjectStore: file.New(), KMS: local.New(t.TempDir(), nil)}
	s.lives.Store(1 << 60)
	mem := memory.NewCheckedAllocator(memory.NewGoAllocator())
	s.engine = must(app.New(app.Config{KMS: s, KeyID: "default", Stores: map[string]ports.ObjectStore{"file": s}, Audit: audit.NewStream(io.Discard), Allocator: mem}))
	t.Cleanup(func() { _ = s.engine.Close(); mem.AssertSize(t, 0) })
	s.job = batch.Job{
		Name: "j", Dir: filepath.Join(t.TempDir(), "[site]"), Source: "in/**/*.csv", Target: "out", PartitionBy: []string{"k"}, MaxInvalid: 0.5,
		Contract: must(contract.Parse([]byte(`{"name": "c", "columns": [{"name": "id", "type": "int64", "required": true},
			{"name": "k", "type": "string"}, {"name": "pay", "type": "int32", "range": {"min": 0}, "key_id": "hr", "tags": ["money"]}]}`))),
	}
	return s
}

func (s *site) path(name string) string { return filepath.Join(s.job.Dir, name) }

func (s *site) land(name string, rows ...string) {
	path := s.path("in/" + name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte("id,k,pay\n"+strings.Join(rows, "\n")), 0o600)); err != nil {
		s.Fatal(err)
	}
}

func (s *site) run() (statuses string, err error) {
	report, err := batch.Run(s.Context(), s.engine, []batch.Job{s.job}, batch.Options{})
	if report != nil {
		for _, o := range report.Sources {
			statuses += fmt.Sprintf("%s %d+%d;", o.Status, o.RowsWritten, o.RowsQuarantined)
			if o.Error != "" {
				s.Log(o.Error)
			}
		}
	}
	return statuses, err
}

func (s *site) runs(want string) {
	s.Helper()
	if got, err := s.run(); got != want || (err != nil) != strings.Contains(want, "failed") {
		s.Errorf("got %s and %v, want %s", got, err, want)
	}
}

// rows returns a dataset's rows as sorted JSON, or none if it has no file.
func (s *site) rows(dir string, columns ...string) []string {
	s.Helper()
	rows, err := s.engine.Read(s.Context(), s.path(dir)+"/", app.ReadOptions{Columns: columns})
	if errors.Is(err, ports.ErrNotFound) {
		return nil
	} else if err != nil {
		s.Fatal(err)
	}
	defer rows.Release()
	var text strings.Builder
	for rows.Next() {
		_ = array.RecordToJSON(rows.RecordBatch(), &text)
	}
	if rows.Err() != nil {
		s.Fatal(rows.Err())
	}
	return slices.Sorted(slices.Values(strings.Split(strings.TrimSpace(text.String()), "\n")))
}

func (s *site) has(ids ...int) {
	s.Helper()
	var want []string
	for _, id := range ids {
		want = append(want, fmt.Sprintf(`{"id":%d}`, id))
	}
	if slices.Sort(want); !slices.Equal(s.rows("out", "id"), want) {
		s.Errorf("got %v, want %v", s.rows("out", "id"), want)
	}
}

func (s *site) filesIn(dir string) (n int) {
	_ = filepath.WalkDir(s.path(dir), func(_ string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			n++
		}
		return nil
	})
	return n
}

func TestReruns(t *testing.T) {
	s := newSite(t)
	s.land("a.csv", "1,x,1", "2,y,2")
	s.land("deep/b.csv", "3,x,1", "4,y,-1")
	s.land("_partial.csv", "9,x,1")
	s.runs("loaded 2+0;failed 0+0;")
	s.has(1, 2)

	s.land("a.csv", "1,x,1", "2,y,2") // touched, and the same
	s.land("deep/b.csv", "3,x,1")
	s.runs("skipped 2+0;loaded 1+0;")
	s.land("a.csv", "5,z,1")
	_, err := s.run()
	if s.has(1, 2, 3); !errors.Is(err, batch.ErrSourceChanged) {
		t.Errorf("got %v", err)
	}
	s.job.Replace = true
	s.runs("replaced 1+0;skipped 1+0;")
	s.has(3, 5)

	// The tree moves, and then a source vanishes.
	moved := s.job.Dir + " moved"
	if err := errors.Join(os.Rename(s.job.Dir, moved), os.Remove(filepath.Join(moved, "in/a.csv"))); err != nil {
		t.Fatal(err)
	}
	s.job.Dir = moved
	s.runs("skipped 1+0;")
	s.has(3, 5)
	if s.wraps.Load() != 2 || s.filesIn("out/_holonomy/staging") != 0 {
		t.Errorf("%d wraps for 2 master keys, and %d staged files", s.wraps.Load(), s.filesIn("out/_holonomy/staging"))
	}
}

// TestADeathAtAnyStep stops a replacement after 0 changes to the store, then 1, then 2.
func TestADeathAtAnyStep(t *testing.T) {
	for lives, finished := int64(0), false; !finished; lives++ {
		s := newSite(t)
		s.job.Replace, s.job.Quarantine = true, "bad"
		s.land("a.csv", "1,x,1", "2,y,1", "3,y,-1")
		s.runs("loaded 2+1;")
		s.land("a.csv", "1,x,1", "4,z,1", "5,z,-1")
		s.lives.Store(lives)
		_, err := s.run()
		finished = err == nil
		if rows := s.rows("out", "id"); len(slices.Compact(slices.Clone(rows))) != len(rows) {
			t.Errorf("after %d changes a row is there twice: %v", lives, rows)
		}
		s.lives.Store(1 << 60)
		if _, err := s.run(); err != nil {
			t.Fatal(lives, err)
		}
		s.has(1, 4)
		if bad, left := s.rows("bad", "id"), s.filesIn("out/_holonomy/staging")+s.filesIn("bad/_holonomy"); !slices.Equal(bad, []string{`{"id":5}`}) || left != 0 {
			t.Errorf("after %d changes the quarantine has %v, and %d files are left", lives, bad, left)
		}
	}
}

func TestRivalRuns(t *testing.T) {
	s := newSite(t)
	var ids []int
	for i := range 20 {
		s.land(fmt.Sprint(i, ".csv"), fmt.Sprint(2*i, ",x,1"), fmt.Sprint(2*i+1, ",y,1"))
		ids = append(ids, 2*i, 2*i+1)
	}
	var wg sync.WaitGroup
	for range 3 {
		wg.Go(func() {
			if got, err := s.run(); err != nil {
				t.Error(got, errors.Unwrap(err))
			}
		})
	}
	wg.Wait()
	s.has(ids...)
}

func TestPartitionValuesComeBack(t *testing.T) {
	for _, values := range [][]string{{"../x", "a/b", "a=b", "", "größe", "__HIVE_DEFAULT_PARTITION__", "%41", ".."}, {"1", "2"}} {
		s := newSite(t)
		rows, want := []string{"99,,1"}, []string{`{"id":99,"k":null}`}
		for i, v := range values {
			rows, want = append(rows, fmt.Sprintf("%d,%q,1", i, v)), append(want, fmt.Sprintf(`{"id":%d,"k":%q}`, i, v))
		}
		s.land("a.csv", rows...)
		s.runs(fmt.Sprintf("loaded %d+0;", len(rows)))
		if slices.Sort(want); !slices.Equal(s.rows("out", "id", "k"), want) || len(must(os.ReadDir(s.job.Dir))) != 2 {
			t.Errorf("got %v, want %v", s.rows("out", "id", "k"), want)
		}
		s.land("b.csv", "1,"+strings.Repeat("é", 130)+",1")
		s.runs(fmt.Sprintf("skipped %d+0;failed 0+0;", len(rows)))
	}
}

func TestFilesAreRolled(t *testing.T) {
	s := newSite(t)
	s.job.FileBytes, s.job.PartitionBy = 4<<10, nil
	var rows []string
	var ids []int
	for i := range 3000 {
		rows, ids = append(rows, fmt.Sprintf("%d,%x,%d", i, uint64(i)*0x9e3779b97f4a7c15, i)), append(ids, i)
	}
	s.land("a.csv", rows...)
	s.runs("loaded 3000+0;")
	if s.has(ids...); s.filesIn("out") < 10 {
		t.Errorf("there are %d files", s.filesIn("out"))
	}
}

func TestQuarantine(t *testing.T) {
	s := newSite(t)
	s.job.Quarantine, s.job.Compression = "out/_bad", "none"
	s.land("a.csv", "1,x,1", "2,MARKER,-1", "", "3,x,MARKER", "4,x,1", "5,MARKER", "6,x,1")
	s.land("b.csv", "7,x,-1")
	s.runs("loaded 3+3;failed 0+0;")
	s.has(1, 4, 6)
	want := []string{
		`{"_line":3,"_raw":null,"_row":2,"_text":{"id":null,"k":null,"pay":null},"k":"MARKER","pay":-1}`,
		`{"_line":5,"_raw":null,"_row":3,"_text":{"id":null,"k":null,"pay":"MARKER"},"k":"x","pay":null}`,
		`{"_line":7,"_raw":"5,MARKER","_row":5,"_text":{"id":null,"k":null,"pay":null},"k":null,"pay":null}`,
	}
	if got := s.rows("out/_bad", "k", "pay", "_row", "_line", "_text", "_raw"); !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
	if reasons := s.rows("out/_bad", "_reason"); reasons[1] != `{"_reason":"pay is outside the range"}` {
		t.Errorf("got %v", reasons)
	}
	files := must(filepath.Glob(strings.ReplaceAll(s.path("out/_bad/*.parquet"), "[", `\[`)))
	if len(files) != 1 || strings.Contains(string(must(os.ReadFile(files[0]))), "MARKER") {
		t.Errorf("%v is not one file with no value in plaintext", files)
	}
	for _, c := range must(s.engine.Inspect(t.Context(), files[0])).Columns {
		if isPay := strings.HasSuffix(c.Name, "pay") || c.Name == "_raw"; isPay != (c.KeyID == "hr") || (isPay && c.Tags[0] != "money") {
			t.Errorf("got %+v", c)
		}
	}
}

func TestARowUnderSeveralKeysIsWithheld(t *testing.T) {
	s := newSite(t)
	s.job.Quarantine, s.job.Contract.Columns[0].KeyID = "bad", "ids"
	s.land("a.csv", "1,x,1", "2,x")
	if s.runs("loaded 1+1;"); s.rows("bad", "_line", "_raw")[0] != `{"_line":3,"_raw":null}` {
		t.Error(s.rows("bad"))
	}
}

func TestSourcesOfOneName(t *testing.T) {
	s := newSite(t)
	s.job.Replace, s.job.Target = true, s.path("out")
	first := s.job.Dir
	s.land("a.csv", "1,x,1")
	s.runs("loaded 1+0;")
	s.job.Source = s.path("in/a.csv") // another spelling of the same file
	s.runs("skipped 1+0;")
	if err := os.Remove(s.job.Source); err != nil {
		t.Fatal(err)
	}
	s.job.Dir, s.job.Source = t.TempDir(), "in/*"
	s.land("a.csv", "2,x,1")
	s.runs("failed 0+0;")
	s.job.Source = s.path("in/a.csv")
	s.runs("loaded 1+0;")
	s.job.Source = "in/*"
	s.runs("skipped 1+0;")
	s.job.Source = s.path("in/a.csv")
	s.job.Dir = first // an absolute path does not depend on where the job is
	s.runs("skipped 1+0;")
	s.has(1, 2)
}

func TestAColumnInADirectorysNameIsNotLost(t *testing.T) {
	s := newSite(t)
	s.land("k=x/a.csv", "1,x,1")
	s.land("k=y/a.csv", "2,,1")
	s.runs("loaded 1+0;failed 0+0;")
}

func TestJobsThatAreRefused(t *testing.T) {
	for says, adjust := range map[string]func(*batch.Job){
		"values would be in the path": func(j *batch.Job) { j.PartitionBy = []string{"pay"} },
		"not in contract":             func(j *batch.Job) { j.PartitionBy = []string{"K"} },
		"keep them apart":             func(j *batch.Job) { j.Quarantine = "in" },
		"part of the target":          func(j *batch.Job) { j.Quarantine = "out/bad" },
	} {
		s := newSite(t)
		s.land("a.csv", "1,x,1")
		adjust(&s.job)
		if _, err := s.run(); !errors.Is(err, ports.ErrInvalid) || !strings.Contains(err.Error(), says) || s.filesIn("") != 1 {
			t.Errorf("got %v, want %s", err, says)
		}
	}
}

func TestARecordCannotTurnABucketIntoAHost(t *testing.T) {
	s := newSite(t)
	s.engine = must(app.New(app.Config{KMS: s, KeyID: "default", Stores: map[string]ports.ObjectStore{"*": s}, Audit: audit.NewStream(io.Discard)}))
	s.job.Replace, s.job.Quarantine = true, "bad"
	s.land("a.csv", "1,x,1", "2,x,-1")
	s.runs("loaded 1+1;")
	record := must(fs.Glob(os.DirFS(s.job.Dir), "out/_holonomy/state/*/1.json"))[0]
	edited := strings.Replace(string(must(os.ReadFile(s.path(record)))), `"./bad"`, `"web://lake/bad"`, 1)
	if err := os.WriteFile(s.path(record), []byte(edited), 0o600); err != nil {
		t.Fatal(err)
	}
	s.job.Quarantine = "bucket://lake/bad"
	s.land("a.csv", "30,x,1")
	if outcome, _ := batch.Load(t.Context(), s.engine, s.job, "in/a.csv"); !strings.Contains(outcome.Error, "no longer names") {
		t.Errorf("got %+v, want the record's quarantine refused", outcome)
	}
}

// TestGoldenState resumes a load that was interrupted with state of format 1. Never rewrite it.
func TestGoldenState(t *testing.T) {
	s := newSite(t)
	if err := os.CopyFS(s.job.Dir, os.DirFS("testdata/format1")); err != nil {
		t.Fatal(err)
	}
	s.runs("resumed 2+0;")
	s.runs("skipped 2+0;")
	s.has(1, 2)
}
