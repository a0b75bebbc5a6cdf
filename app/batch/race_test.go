package batch_test

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/holonomy-go/holonomy/adapters/audit"
	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/app/batch"
	"github.com/holonomy-go/holonomy/ports"
)

// A hookedStore lets a test act in the middle of a run. Any hook may be nil.
type hookedStore struct {
	ports.ObjectStore
	create func(at ports.Location, opts ports.CreateOptions) (ports.Upload, error)
	move   func(from, to ports.Location) error
	list   func(dir ports.Location)
}

func (h hookedStore) Create(ctx context.Context, at ports.Location, opts ports.CreateOptions) (ports.Upload, error) {
	if h.create != nil {
		return h.create(at, opts)
	}
	return h.ObjectStore.Create(ctx, at, opts)
}

func (h hookedStore) Move(ctx context.Context, from, to ports.Location) error {
	if h.move != nil {
		return h.move(from, to)
	}
	return h.ObjectStore.Move(ctx, from, to)
}

func (h hookedStore) List(ctx context.Context, dir ports.Location) iter.Seq2[ports.Object, error] {
	if h.list != nil {
		h.list(dir)
	}
	return h.ObjectStore.List(ctx, dir)
}

// through returns the same site as another process has it, with a store of its own.
func (s *site) through(store ports.ObjectStore) *site {
	stores := map[string]ports.ObjectStore{"*": store}
	engine := must(app.New(app.Config{KMS: s, KeyID: "default", Stores: stores, Audit: audit.NewStream(io.Discard)}))
	s.Cleanup(func() { _ = engine.Close() })
	return &site{T: s.T, ObjectStore: store, KMS: s.KMS, engine: engine, job: s.job}
}

func (s *site) ok(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// only returns the path of the one file that matches.
func (s *site) only(pattern string) string {
	s.Helper()
	names := must(fs.Glob(os.DirFS(s.job.Dir), pattern))
	if len(names) != 1 {
		s.Fatalf("%s matches %v", pattern, names)
	}
	return s.path(names[0])
}

func (s *site) fails(kind error, says string) {
	s.Helper()
	report, err := batch.Run(s.Context(), s.engine, []batch.Job{s.job}, batch.Options{})
	if !errors.Is(err, kind) || errors.Is(err, ports.ErrCorrupt) {
		s.Fatalf("got %v (%v), want %v", err, errors.Unwrap(err), kind)
	}
	text := err.Error()
	if report != nil {
		text = errors.Unwrap(err).Error()
	}
	if !strings.Contains(text, says) {
		s.Errorf("%q does not say %q", text, says)
	}
}

func TestTwoTargetsShareAQuarantine(t *testing.T) {
	s := newSite(t)
	s.job.Quarantine = "bad"
	s.land("a.csv", "1,x,1", "2,x,-1")
	other := s.through(s.ObjectStore)
	other.job.Name, other.job.Target = "other", "elsewhere"
	slow := s.through(hookedStore{ObjectStore: s.ObjectStore, move: func(from, to ports.Location) error {
		if strings.HasSuffix(from.Path, "bad") {
			other.runs("loaded 1+1;")
			if _, err := os.Stat(from.FilePath()); err != nil {
				t.Error("the other job removed this one's bad rows")
			}
		}
		return s.Move(t.Context(), from, to)
	}})
	slow.runs("loaded 1+1;")
	other.runs("skipped 1+1;")
	s.runs("skipped 1+1;")
	if got := s.rows("bad", "id"); len(got) != 2 || s.filesIn("bad/_holonomy") != 0 {
		t.Errorf("the quarantine has %v, and %d staged files", got, s.filesIn("bad/_holonomy"))
	}
}

// stagedInFormat1 interrupts a load before any move, and keeps its bad rows where format 1 has them.
func (s *site) stagedInFormat1() (badRows string) {
	die := func(_, _ ports.Location) error { return errDead }
	dying := s.through(hookedStore{ObjectStore: s.ObjectStore, move: die})
	dying.runs("failed 0+0;")
	record := s.only(s.job.Target + "/_holonomy/state/*/1.json")
	text, id := string(must(os.ReadFile(record))), filepath.Base(filepath.Dir(record))
	for _, name := range must(fs.Glob(os.DirFS(s.path("bad")), "_holonomy/staging/*/*-bad")) {
		if strings.Contains(text, name) {
			old := "_holonomy/staging/" + id + "/" + filepath.Base(name)
			badRows = s.path("bad/" + old)
			s.ok(os.MkdirAll(filepath.Dir(badRows), 0o700))
			s.ok(os.Rename(s.path("bad/"+name), badRows))
			text = strings.NewReplacer(name, old, `"format": 2`, `"format": 1`).Replace(text)
		}
	}
	s.ok(os.WriteFile(record, []byte(text), 0o600))
	return badRows
}

func TestTwoTargetsResumeBadRowsOfFormat1(t *testing.T) {
	s := newSite(t)
	s.job.Quarantine = "bad"
	s.land("a.csv", "1,x,1", "2,x,-1")
	other := s.through(s.ObjectStore)
	other.job.Name, other.job.Target = "other", "elsewhere"
	s.stagedInFormat1()
	other.stagedInFormat1()
	s.runs("resumed 1+1;")
	other.runs("resumed 1+1;")
	if got := s.rows("bad", "id"); len(got) != 2 {
		t.Errorf("the quarantine has %v", got)
	}
}

func TestALoadWhoseStagedFileIsGoneIsDoneAgain(t *testing.T) {
	s := newSite(t)
	s.job.Quarantine = "bad"
	s.land("a.csv", "1,x,1", "2,x,-1")
	s.ok(os.Remove(s.stagedInFormat1()))

	s.land("a.csv", "3,x,1")
	s.fails(batch.ErrSourceChanged, "on_change: replace")
	s.ok(os.Remove(s.path("in/a.csv")))
	s.fails(ports.ErrNotFound, "put the source back")

	s.land("a.csv", "1,x,1", "2,x,-1")
	s.runs("replaced 1+1;")
	s.runs("skipped 1+1;")
	s.has(1)
	if got := s.rows("bad", "id"); len(got) != 1 {
		t.Errorf("the quarantine has %v", got)
	}
	s.ok(os.Remove(s.path("in/a.csv")))
	s.runs("")
}

func TestAMoveThatIsOvertakenByAReplacement(t *testing.T) {
	for name, c := range map[string]struct {
		lands bool
		err   error
		want  string
	}{
		"finds its file gone":     {false, ports.ErrChanged, "skipped 1+0;"},
		"is refused":              {false, ports.ErrInvalid, "skipped 1+0;"},
		"lands":                   {true, nil, "skipped 1+0;"},
		"lands, and its run dies": {true, errDead, "failed 0+0;"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.job.Replace = true
			s.land("a.csv", "1,x,1")
			ctx, kill := context.WithCancel(t.Context())
			defer kill()
			slow := s.through(hookedStore{ObjectStore: s.ObjectStore, move: func(from, to ports.Location) error {
				content := must(os.ReadFile(from.FilePath()))
				s.land("a.csv", "22,x,1")
				s.runs("replaced 1+0;")
				if errors.Is(c.err, errDead) {
					kill()
				}
				if c.lands {
					return errors.Join(c.err, os.WriteFile(to.FilePath(), content, 0o600))
				}
				return c.err
			}})
			outcome, err := batch.Load(ctx, slow.engine, s.job, "in/a.csv")
			if !strings.HasPrefix(c.want, string(outcome.Status)) || errors.Is(err, ports.ErrCorrupt) {
				t.Errorf("got %+v, want %s", outcome, c.want)
			}
			if err == nil {
				s.has(22)
			}
			s.runs("skipped 1+0;")
			s.has(22)
		})
	}
}

func TestARerunRemovesStrayFilesAndNoOthers(t *testing.T) {
	s := newSite(t)
	s.job.Replace, s.job.Quarantine = true, "bad"
	s.land("a.csv", "1,x,1", "2,x,-1")
	s.runs("loaded 1+1;")
	data, bad := s.only("out/k=x/*"), s.only("bad/*.parquet")
	oldData, oldBad := must(os.ReadFile(data)), must(os.ReadFile(bad))
	s.land("a.csv", "33,x,1")
	s.runs("replaced 1+0;")

	// Other jobs load the same source: into a target inside this one, and with the same quarantine.
	other := s.through(s.ObjectStore)
	other.job.Target = "out/k=inner"
	s.land("a.csv", "4,x,1", "5,x,-1")
	other.runs("loaded 1+1;")
	s.land("a.csv", "33,x,1")
	prefix := filepath.Base(data)[:len("part-12345678-")]
	unrecorded := s.path("out/k=x/" + prefix + "2-aaaaaaaaaaaa-00000.parquet")
	kept := []string{
		s.only("out/k=inner/k=x/*"), s.only("bad/*.parquet"), s.only("out/k=x/*"),
		s.path("out/k=x/" + prefix + "mine.parquet"), s.path("out/k=x/" + prefix + "3-aaaaaaaaaaaa-00000.parquet"),
	}
	for _, name := range slices.Concat(kept[3:], []string{data, unrecorded}) {
		s.ok(os.WriteFile(name, oldData, 0o600))
	}
	s.ok(os.WriteFile(bad, oldBad, 0o600))

	s.runs("skipped 1+0;")
	for _, name := range slices.Concat(kept, []string{data, bad, unrecorded}) {
		if _, err := os.Stat(name); (err == nil) != slices.Contains(kept, name) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestSourcesWhoseFilesShareAPrefix(t *testing.T) {
	s := newSite(t)
	s.land(twinA, "1,x,1")
	s.land(twinB, "2,y,1")
	s.runs("loaded 1+0;loaded 1+0;")
	a, b := filepath.Base(s.only("out/k=x/*")), filepath.Base(s.only("out/k=y/*"))
	if n := len("part-12345678-"); a[:n] != b[:n] {
		t.Fatalf("%s and %s do not begin alike", a, b)
	}
	s.runs("skipped 1+0;skipped 1+0;")
	s.has(1, 2)
}

func TestARerunNoticesAMissingFile(t *testing.T) {
	s := newSite(t)
	s.job.Quarantine = "bad"
	s.land("a.csv", "1,x,1", "2,y,1", "3,y,-1")
	s.runs("loaded 2+1;")

	// Bad rows may be cleared away, and a file may be rewritten under its name.
	s.ok(os.Remove(s.only("bad/*.parquet")))
	s.ok(os.WriteFile(s.only("out/k=y/*"), must(os.ReadFile(s.only("out/k=x/*"))), 0o600))
	s.runs("skipped 2+1;")

	s.ok(os.Remove(s.only("out/k=y/*")))
	s.fails(ports.ErrNotFound, "on_change: replace")
	s.has(1)
	s.job.Replace = true
	s.runs("replaced 2+1;")
	s.runs("skipped 2+1;")
	s.has(1, 2)
}

func TestARerunListsItsTargetOnce(t *testing.T) {
	s := newSite(t)
	for _, name := range []string{"a.csv", "b.csv", "c.csv"} {
		s.land(name, "1,x,1")
	}
	s.runs(strings.Repeat("loaded 1+0;", 3))
	var listings atomic.Int64
	counted := s.through(hookedStore{
		ObjectStore: s.ObjectStore,
		create:      func(ports.Location, ports.CreateOptions) (ports.Upload, error) { return nil, errDead },
		list: func(dir ports.Location) {
			if strings.HasSuffix(dir.Path, "/out/") {
				listings.Add(1)
			}
		},
	})
	counted.runs(strings.Repeat("skipped 1+0;", 3))
	if listings.Load() != 1 {
		t.Errorf("the target was listed %d times", listings.Load())
	}
}

// The ids of these two sources have the same first eight digits.
const twinA, twinB = "79705.csv", "115083.csv"
