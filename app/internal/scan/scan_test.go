package scan

import (
	"context"
	"errors"
	"fmt"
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
	"github.com/holonomy-go/holonomy/app/internal/objects"
	"github.com/holonomy-go/holonomy/app/internal/schema"
	"github.com/holonomy-go/holonomy/app/internal/snapshot"
	"github.com/holonomy-go/holonomy/app/internal/write"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/dek"
	"github.com/holonomy-go/holonomy/domain/filter"
	"github.com/holonomy-go/holonomy/domain/policy"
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

// A lake has files, and the options for a scan of them that nothing governs.
type lake struct {
	*testing.T
	Options
	root    ports.Location
	keyring *dek.Keyring
}

func newLake(t *testing.T) *lake {
	keyring := dek.NewKeyring(local.New(filepath.Join(t.TempDir(), "keyring"), nil), dek.Options{Now: time.Now})
	t.Cleanup(keyring.Close)
	mem := memory.NewCheckedAllocator(memory.NewGoAllocator())
	t.Cleanup(func() { mem.AssertSize(t, 0) })
	return &lake{T: t, root: must(ports.ParseLocation(t.TempDir(), "")).Join(""), keyring: keyring, Options: Options{
		Objects: objects.NewPool(map[string]ports.ObjectStore{"file": file.New()}, 4, 1<<20).NewClient(),
		Keys:    keyring.Open, Grant: must(access.Authorize(nil, access.Reader{})),
		Registered: func(context.Context, ports.Location) (*contract.Contract, error) { return nil, nil },
		Allocator:  mem, Warn: func(string) {},
	}}
}

// put writes a file with a row group for each text.
func (l *lake) put(name string, groups ...string) {
	at := l.root.Join(name)
	protection, _, err := access.Protect(people, nil, access.KeySettings{KeyID: "default", FooterKeyID: "default"}, at)
	plan := write.Plan{Protection: must(protection, err), RowGroupBytes: 1 << 20, Keys: l.keyring, Target: at}
	f := must(write.Create(l.Context(), plan, write.Place{Store: file.New(), At: at}))
	for _, rows := range groups {
		if err := errors.Join(f.Write(batchOf(rows)), f.Flush()); err != nil {
			l.Fatal(err)
		}
	}
	must(f.Commit())
}

func (l *lake) plan(names, columns, where string) (*Scan, Summary, error) {
	files := &snapshot.Snapshot{Root: l.root}
	for name := range strings.FieldsSeq(names) {
		files.Files = append(files.Files, &snapshot.File{At: l.root.Join(name), Name: name})
	}
	opts := l.Options
	opts.Query.Columns = strings.Fields(columns)
	if where != "" {
		opts.Query.Where = must(filter.Parse(where))
	}
	return Plan(l.Context(), files, opts)
}

// read returns the cells, row by row, with spaces between them.
func (l *lake) read(names, columns, where string) (string, Counts, error) {
	s, _, err := l.plan(names, columns, where)
	if err != nil {
		return "", Counts{}, err
	}
	var cells []string
	rows, err := s.Run(l.Context(), func(batch arrow.RecordBatch) error {
		defer batch.Release()
		for row := range int(batch.NumRows()) {
			for _, column := range batch.Columns() {
				cells = append(cells, strings.Clone(column.ValueStr(row)))
			}
		}
		return nil
	})
	if int(rows)*s.Schema().NumFields() != len(cells) {
		l.Errorf("%d rows were counted, and %d cells delivered", rows, len(cells))
	}
	return strings.Join(cells, " "), s.Counts(), err
}

func smallLake(t *testing.T) *lake {
	l := newLake(t)
	l.put("day=1/a", `{"id": 1, "country": "DE", "email": "a@x"} {"id": 2, "country": "FR"}`, `{"id": 3}`)
	l.put("day=2/a", `{"id": 4, "country": "DE", "email": "d@x"}`)
	return l
}

const both = "day=1/a day=2/a"

func TestAScanReadsTheFilesThatItIsGiven(t *testing.T) {
	l := smallLake(t)
	for _, c := range []struct {
		files, columns, where, want string
		counts                      Counts
	}{
		{"day=2/a", "", "", "4 DE d@x 2", Counts{1, 1, 0}},
		{"day=2/a day=1/a", "id", "", "4 1 2 3", Counts{2, 3, 0}},
		{both, "day id", "id >= 3", "1 3 2 4", Counts{2, 2, 1}},
		{both, "id", "email = 'd@x'", "4", Counts{2, 1, 2}},
		{both + " day=3/never-opened", "id", "day = 2", "4", Counts{1, 1, 0}},
		{both, "id", "day = 9", "", Counts{1, 0, 2}},
	} {
		got, counts, err := l.read(c.files, c.columns, c.where)
		if err != nil || got != c.want || counts != c.counts {
			t.Errorf("%+v: got %q, %+v, %v", c, got, counts, err)
		}
	}
}

func TestPruningAndLimitsLoseNoRow(t *testing.T) {
	l, r := newLake(t), rand.New(rand.NewPCG(1, 2))
	var ids []int
	for _, name := range []string{"a", "b", "c"} {
		groups := make([]string, 8)
		for i := range groups {
			least := r.IntN(90)
			for range 1 + r.IntN(6) {
				ids = append(ids, least+r.IntN(10))
				groups[i] += fmt.Sprintf(`{"id": %d}`, ids[len(ids)-1])
			}
		}
		l.put(name, groups...)
	}
	for range 100 {
		from, to, limit := r.IntN(60), 30+r.IntN(70), r.IntN(len(ids))
		where := fmt.Sprintf("id >= %d and id < %d", from, to)
		if r.IntN(4) == 0 {
			where = ""
		}
		var want []string
		for _, id := range ids {
			if len(want) < limit && (where == "" || from <= id && id < to) {
				want = append(want, fmt.Sprint(id))
			}
		}
		l.Limit = new(int64(limit))
		got, _, err := l.read("a b c", "id", where)
		if diff := cmp.Diff(strings.Join(want, " "), got); err != nil || diff != "" {
			t.Fatalf("%q, at most %d: %v\n%s", where, limit, err, diff)
		}
	}
}

func TestThePolicyFiltersThenMasksAndThenTheReaderFilters(t *testing.T) {
	l := smallLake(t)
	p := must(policy.Parse([]byte(`{"principals": {"p": {"global_row_filters": ["email = 'a@x'"]}}}`)))
	l.Grant = must(access.Authorize(p, access.Reader{Verified: true, Principals: []string{"p"}}))
	for where, want := range map[string]string{"": "1 ***", "email = '***'": "1 ***", "email = 'a@x'": ""} {
		if got, _, err := l.read(both, "id email", where); err != nil || got != want {
			t.Errorf("%q: got %q, %v", where, got, err)
		}
	}
	_, summary, err := l.plan(both, "id", "")
	want := Summary{
		Columns: []string{"id", "email"}, Masks: map[string]string{"email": "REDACT"}, FooterKeys: []string{"default"},
		Tested:    []string{"email"},
		Encrypted: []access.EncryptedLeaf{{Path: contract.Path{"email"}, KeyIDs: []string{"default"}}},
	}
	if diff := cmp.Diff(want, summary); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestAScanWithoutKeys(t *testing.T) {
	l := smallLake(t)
	l.Keys = NoKeys
	if _, _, err := l.read(both, "id", ""); !errors.Is(err, ErrEncrypted) {
		t.Errorf("got %v", err)
	}
	l.Keys = nil
	l.Grant = must(access.Authorize(nil, access.Reader{NoVerify: true}))
	if got, _, err := l.read("day=2/a", "", ""); err != nil || got != "4 DE 2" {
		t.Errorf("got %q, %v", got, err)
	}
	_, summary, err := l.plan(both, "email", "")
	if !errors.Is(err, ports.ErrDenied) || len(summary.Encrypted) != 1 {
		t.Errorf("got %+v, %v", summary, err)
	}
}

func TestOneBadFileFailsThePlan(t *testing.T) {
	l := smallLake(t)
	if _, _, err := l.plan(both+" day=3/gone", "", ""); !errors.Is(err, ports.ErrChanged) {
		t.Errorf("got %v", err)
	}
	path := l.root.Join("day=2/a").FilePath()
	altered := strings.ReplaceAll(string(must(os.ReadFile(path))), "people", "peoplf")
	if err := os.WriteFile(path, []byte(altered), 0o600); err != nil {
		t.Fatal(err)
	}
	_, _, err := l.plan(both, "id", "")
	if !errors.Is(err, ports.ErrCorrupt) || !strings.Contains(err.Error(), "day=2/a") {
		t.Errorf("got %v", err)
	}
}

func TestAScanStopsAtItsCallersError(t *testing.T) {
	s, _, err := smallLake(t).plan(both, "", "")
	full, calls := errors.New("full"), 0
	rows, err := must(s, err).Run(t.Context(), func(batch arrow.RecordBatch) error {
		batch.Release()
		calls++
		return full
	})
	if !errors.Is(err, full) || rows != 0 || calls != 1 {
		t.Errorf("got %v after %d rows and %d calls", err, rows, calls)
	}
}
