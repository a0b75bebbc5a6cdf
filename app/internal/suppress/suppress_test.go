package suppress

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/holonomy-go/holonomy/adapters/storage/file"
	"github.com/holonomy-go/holonomy/app/internal/objects"
	"github.com/holonomy-go/holonomy/app/internal/schema"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/ports"
)

// goldenDir has a list that every later release must keep to.
const goldenDir = "testdata/format1/"

var (
	secret = []byte("0123456789abcdef")
	client = objects.NewPool(map[string]ports.ObjectStore{"file": file.New()}, 8, 0).NewClient()
	golden = must(os.ReadFile(goldenDir + fileName))
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func rootAt(dir string) ports.Location { return must(ports.ParseLocation(dir, "")).Join("") }

func TestTheGoldenListKeepsRowsOut(t *testing.T) {
	c := must(contract.Parse([]byte(`{"name": "c", "columns": [{"name": "n", "type": "int64"},
		{"name": "Email", "type": "string"},
		{"name": "customer", "type": "struct", "fields": [{"name": "id", "type": "int16"}]}]}`)))
	mem := memory.NewCheckedAllocator(memory.NewGoAllocator())
	defer mem.AssertSize(t, 0)
	batch, _, _ := array.RecordFromJSON(mem, schema.Arrow(c.Columns), strings.NewReader(`[
		{"n": 1, "Email": "ann@example.org"}, {"n": 2, "Email": "7"}, {"n": 3, "Email": "renée@example.org"}, {"n": 4},
		{"n": 5, "customer": {"id": 7}}, {"n": 6, "customer": {"id": 300}}, {"n": 7, "customer": {"id": -300}}]`))
	defer batch.Release()
	roots := []ports.Location{rootAt(goldenDir)}
	load := Load{Objects: client, Roots: roots, Contract: c, Secret: secret, Allocator: mem}
	sieve := must(new(Cache).NewSieve(t.Context(), load))
	var kept []int64
	err := sieve.Accepting(func(part arrow.RecordBatch) error {
		kept = append(kept, part.Column(0).(*array.Int64).Int64Values()...)
		return nil
	})(batch)
	if err != nil || !slices.Equal(kept, []int64{2, 4, 6}) || sieve.Dropped() != 4 {
		t.Errorf("kept %v and dropped %d, with %v", kept, sieve.Dropped(), err)
	}
}

func TestTheGoldenListIsMadeAgain(t *testing.T) {
	root := rootAt(t.TempDir())
	err := errors.Join(
		Add(t.Context(), client, root, secret, contract.Path{"email"}, []string{"renée@example.org"}),
		Add(t.Context(), client, root, secret, contract.Path{"customer", "id"}, []string{"7", "-300", "7"}),
		Add(t.Context(), client, root, secret, contract.Path{"email"},
			[]string{"ann@example.org", "renée@example.org"}),
	)
	if made, _ := os.ReadFile(root.Join(fileName).FilePath()); err != nil || !bytes.Equal(made, golden) {
		t.Errorf("got %v and %s", err, made)
	}
}

func TestRivalsLoseNoValue(t *testing.T) {
	root := rootAt(t.TempDir())
	var wg sync.WaitGroup
	for i := range 12 {
		wg.Go(func() {
			texts := []string{"shared", strconv.Itoa(i / 2)}
			if err := Add(t.Context(), client, root, secret, contract.Path{"c"}, texts); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if n := must(new(Cache).load(t.Context(), client, root)).count(); n != 7 {
		t.Errorf("the list has %d values", n)
	}
}

func TestAListThatCannotBeBelievedIsRefused(t *testing.T) {
	const zeros = "AAAAAAAAAAAAAAAAAAAAAA=="
	listOf := func(column string) string { return `{"format": 1, "columns": [` + column + `]}` }
	for text, kind := range map[string]error{
		"":                             ports.ErrCorrupt,
		"{}":                           ports.ErrCorrupt,
		string(golden[:len(golden)-3]): ports.ErrCorrupt,
		listOf(""):                     ports.ErrCorrupt,
		listOf(`{"path": ["c"]}`):      ports.ErrCorrupt,

		listOf(`{"hashes": "` + zeros + `"}`):                                    ports.ErrCorrupt,
		listOf(`{"path": ["c"], "hashes": "AAAA"}`):                              ports.ErrCorrupt,
		listOf(`{"path": ["c"], "hashes": "` + strings.Repeat("A", 43) + `=" }`): ports.ErrCorrupt,
		`{"format": 2, "columns": "otherwise"}`:                                  errors.ErrUnsupported,
	} {
		if _, err := parse([]byte(text), ports.Location{}); !errors.Is(err, kind) {
			t.Errorf("%s gave %v", text, err)
		}
	}
}

// FuzzParse checks that a list which is accepted finds a value that is added, and loses no hash by that.
func FuzzParse(f *testing.F) {
	f.Add(golden, "bob@example.org")
	f.Add([]byte(`{"format": 1, "columns": [{"path": [""], "hashes": "AAAAAAAAAAAAAAAAAAAAAA=="}]}`), "")
	f.Fuzz(func(t *testing.T, text []byte, value string) {
		l, err := parse(text, ports.Location{})
		if err != nil {
			return
		}
		sieve := &Sieve{hasher: newHasher(secret, "values")}
		want := l.count()
		if !sieve.has(l.Columns[0], value) {
			want++
		}
		l.add(sieve.hasher, l.Columns[0].Path, []string{value})
		if l.count() != want || l.Columns[0].isDamaged() || !sieve.has(l.Columns[0], value) {
			t.Errorf("the list is now %+v", l)
		}
	})
}
