package write

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/google/go-cmp/cmp"

	"github.com/holonomy-go/holonomy/adapters/kms/local"
	"github.com/holonomy-go/holonomy/adapters/storage/file"
	"github.com/holonomy-go/holonomy/app/internal/datafile"
	"github.com/holonomy-go/holonomy/app/internal/objects"
	"github.com/holonomy-go/holonomy/app/internal/schema"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/dek"
	"github.com/holonomy-go/holonomy/internal/access"
	"github.com/holonomy-go/holonomy/ports"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var people = must(contract.Parse([]byte(`{"name": "people", "columns": [
	{"name": "id", "type": "int64"}, {"name": "country", "type": "string"},
	{"name": "email", "type": "string", "tags": ["pii"]}]}`)))

func batchOf(rows string) arrow.RecordBatch {
	batch, _, err := array.RecordFromJSON(memory.NewGoAllocator(), schema.Arrow(people.Columns),
		strings.NewReader(rows), array.WithMultipleDocs())
	return must(batch, err)
}

// A site is an empty directory, and a plan for writing people to it.
type site struct {
	*testing.T
	root ports.Location
	plan Plan
}

func newSite(t *testing.T) *site {
	root := must(ports.ParseLocation(t.TempDir(), "")).Join("")
	settings := access.KeySettings{KeyID: "default", FooterKeyID: "default"}
	protection, _, err := access.Protect(people, nil, settings, root)
	keys := dek.NewKeyring(local.New(filepath.Join(t.TempDir(), "keyring"), nil), dek.Options{Now: time.Now})
	t.Cleanup(keys.Close)
	mem := memory.NewCheckedAllocator(memory.NewGoAllocator())
	t.Cleanup(func() { mem.AssertSize(t, 0) })
	return &site{t, root, Plan{
		Protection: must(protection, err), RowGroupBytes: 1 << 20,
		Keys: keys, Target: root, Allocator: mem, Stop: func(error) {},
	}}
}

func (s *site) ok(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) place(name string) Place { return Place{Store: file.New(), At: s.root.Join(name)} }

func (s *site) layout(fileBytes int64) Layout {
	place := func(directory string, n int) Place { return s.place(fmt.Sprint(directory, n)) }
	return Layout{FileBytes: fileBytes, Place: place}
}

// files counts temporary files too.
func (s *site) files() (n int) {
	s.ok(filepath.WalkDir(s.root.FilePath(), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			n++
		}
		return err
	}))
	return n
}

// check compares what was reported with what was stored.
func (s *site) check(w Written) *datafile.File {
	s.Helper()
	client := objects.NewPool(map[string]ports.ObjectStore{"file": file.New()}, 4, 1<<20).NewClient()
	f := must(datafile.Open(s.Context(), must(client.Open(s.Context(), w.At)), s.plan.Keys.Open))
	if f.Size != w.Bytes || f.Footer.Rows != w.Rows {
		s.Errorf("%d bytes and %d rows were stored, and %+v reported", f.Size, f.Footer.Rows, w)
	}
	return f
}

func statsOf(w Written) map[string]string {
	all := map[string]string{}
	for _, s := range w.Stats {
		bounds := "none"
		if s.Bounds.Min != nil {
			bounds = s.Type.Format(*s.Bounds.Min) + ".." + s.Type.Format(*s.Bounds.Max)
		}
		all[s.Path.String()] = fmt.Sprintf("%s, %d null", bounds, s.Nulls)
	}
	return all
}

func TestAFileReportsAllButItsEncryptedColumns(t *testing.T) {
	for _, encryptFooter := range []bool{false, true} {
		s := newSite(t)
		s.plan.EncryptFooter = encryptFooter
		f := must(Create(t.Context(), s.plan, s.place("f")))
		for _, group := range []string{
			`{"id": 5, "email": "a@secret"} {"id": -3}`, `{"email": "b@secret"}`, `{"id": 9} {"id": 0}`,
		} {
			s.ok(f.Write(batchOf(group)))
			s.ok(f.Flush())
		}
		if _, err := os.Stat(s.root.Join("f").FilePath()); err == nil {
			t.Error("the file is there before its commit")
		}
		written := must(f.Commit())
		if groups := s.check(written).Footer.Groups(); groups != 3 || written.Rows != 5 {
			t.Errorf("got %d rows in %d groups", written.Rows, groups)
		}
		want := map[string]string{"id": "-3..9, 1 null", "country": "none, 5 null"}
		if diff := cmp.Diff(want, statsOf(written)); diff != "" {
			t.Error(diff)
		}
		if strings.Contains(string(must(os.ReadFile(written.At.FilePath()))), "@secret") {
			t.Error("an encrypted value can be read")
		}
	}
}

func TestAFileOfNoRows(t *testing.T) {
	s := newSite(t)
	written := must(must(Create(t.Context(), s.plan, s.place("f"))).Commit())
	s.check(written)
	want := map[string]string{"id": "none, 0 null", "country": "none, 0 null"}
	if diff := cmp.Diff(want, statsOf(written)); diff != "" {
		t.Error(diff)
	}
}

// A very long value has no statistics, so the bounds of the other row groups say nothing of the file.
func TestBoundsHoldEveryValueOrAreLeftOut(t *testing.T) {
	s := newSite(t)
	f := must(Create(t.Context(), s.plan, s.place("f")))
	for _, country := range []string{"a", strings.Repeat("z", 1<<16), "b"} {
		s.ok(f.Write(batchOf(fmt.Sprintf(`{"country": %q}`, country))))
		s.ok(f.Flush())
	}
	if got := statsOf(must(f.Commit()))["country"]; got != "none, 0 null" {
		t.Errorf("got %.40s", got)
	}
}

func TestACancelledFileLeavesNothing(t *testing.T) {
	s := newSite(t)
	ctx, cancel := context.WithCancel(t.Context())
	f := must(Create(ctx, s.plan, s.place("f")))
	s.ok(f.Write(batchOf(`{"id": 1}`)))
	s.ok(f.Flush())
	cancel()
	if _, err := f.Commit(); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	s.ok(f.Abort())
	if s.files() != 0 {
		t.Error("a file is left")
	}
}

func TestEachRowGoesToItsPartition(t *testing.T) {
	countries := []string{`null`, `"a/b"`, `"0"`, `"1"`, `"2"`, `"3"`, `"4"`, `"5"`, `"6"`, `"7"`, `"8"`}
	directories := map[string]string{`null`: "__HIVE_DEFAULT_PARTITION__", `"a/b"`: "a%2Fb"}
	for seed := range uint64(6) {
		r, s := rand.New(rand.NewPCG(seed, 1)), newSite(t)
		s.plan.Protection = must(s.plan.PartitionedBy([]string{"country"}))
		p := NewPartitioner(t.Context(), s.plan, s.layout(int64(seed%2))) // a byte, or the default
		want, ids := map[string]int64{}, map[string]int64{}
		for range 3 {
			var rows strings.Builder
			for range 1 + r.IntN(30) {
				id := r.IntN(len(countries))
				fmt.Fprintf(&rows, `{"id": %d, "country": %s}`, id, countries[id])
				name, isEscaped := directories[countries[id]]
				if !isEscaped {
					name = strings.Trim(countries[id], `"`)
				}
				want["country="+name+"/"]++
				ids["country="+name+"/"] = int64(id)
			}
			s.ok(p.Write(batchOf(rows.String())))
		}
		files, got := must(p.Commit()), map[string]int64{}
		for n, f := range files {
			got[f.Directory] += f.Rows
			if s.check(f.Written).Has("country") || f.At != s.root.Join(fmt.Sprint(f.Directory, n)) {
				t.Errorf("seed %d: file %d is at %s, or has the partition's column", seed, n, f.At)
			}
			id := ids[f.Directory]
			hasOnlyItsRows := statsOf(f.Written)["id"] == fmt.Sprintf("%d..%[1]d, 0 null", id)
			if !hasOnlyItsRows || (f.Values["country"] == nil) != (id == 0) {
				t.Errorf("seed %d: %s has %v and %v", seed, f.At, statsOf(f.Written), f.Values)
			}
		}
		if diff := cmp.Diff(want, got); diff != "" || s.files() != len(files) {
			t.Errorf("seed %d: %d files of %d were reported\n%s", seed, len(files), s.files(), diff)
		}
		if isCut := len(files) > len(want); isCut != (seed%2 == 1) {
			t.Errorf("seed %d: %d files in %d partitions", seed, len(files), len(want))
		}
	}
}

func TestDiscardRemovesOnlyItsOwnFiles(t *testing.T) {
	s := newSite(t)
	taken := s.root.Join("2").FilePath()
	s.ok(os.WriteFile(taken, []byte("theirs"), 0o600))
	p := NewPartitioner(t.Context(), s.plan, Layout{FileBytes: 1, Place: func(_ string, n int) Place {
		return Place{Store: file.New(), At: s.root.Join(fmt.Sprint(n)), IfAbsent: true}
	}})
	s.ok(p.Write(batchOf(`{"id": 0}`)))
	s.ok(p.Write(batchOf(`{"id": 1}`)))
	if err := p.Write(batchOf(`{"id": 2}`)); !errors.Is(err, ports.ErrExists) {
		t.Errorf("got %v", err)
	}
	s.ok(p.Discard())
	if s.files() != 1 || string(must(os.ReadFile(taken))) != "theirs" {
		t.Errorf("%d files are left", s.files())
	}
}
