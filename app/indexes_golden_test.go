package app_test

import (
	"os"
	"slices"
	"testing"
	"time"

	"github.com/holonomy-go/holonomy/adapters/kms/local"
	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/app/internal/datafile"
	"github.com/holonomy-go/holonomy/app/internal/objects"
	"github.com/holonomy-go/holonomy/app/internal/parquet"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/dek"
	"github.com/holonomy-go/holonomy/domain/filter"
	"github.com/holonomy-go/holonomy/ports"
)

// Each file in testdata/indexes1 has a plaintext city and an encrypted email, with page indexes and Bloom
// filters. Both columns have two pages, and are "a" but for a last "c". Holonomy wrote signed.parquet and
// encrypted.parquet. PyArrow 25 wrote rewritten.parquet, and Holonomy encrypted it. Never rewrite one.
const indexedRows = 131_073

func newIndexedWorld(t *testing.T) *world {
	w := newWorld(t)
	if err := os.CopyFS(w.dir, os.DirFS("testdata/indexes1")); err != nil {
		t.Fatal(err)
	}
	w.kms = local.New("testdata/format1/keyring", nil)
	return w
}

func (w *world) openChunk(name string, leaf int) (*datafile.File, *parquet.Chunk) {
	ctx := w.t.Context()
	keys := datafile.Keys(dek.NewKeyring(w.kms, dek.Options{Now: time.Now}).Open)
	pool := objects.NewPool(map[string]ports.ObjectStore{"file": w.store}, 4, 1<<20)
	object := must(pool.NewClient().Open(ctx, must(ports.ParseLocation(w.path(name), ""))))
	f := must(datafile.Open(ctx, object, keys))
	return f, must(f.Footer.Chunk(0, leaf, keys.In(ctx)))
}

// candidates returns the rows that a leaf's indexes leave for a test of it. A read of so small a file
// would not bother with a page index, so atStake says how large to take it for.
func (w *world) candidates(name string, leaf int, test string, atStake int64) parquet.Rows {
	f, chunk := w.openChunk(name, leaf)
	columns := f.Columns(nil)
	p := must(must(filter.Parse(columns[leaf].Name + test)).Bind(columns))
	tested := datafile.Tested{contract.Path{columns[leaf].Name}.Key(): {Chunk: chunk}}
	return must(datafile.NewIndexes(1<<20).Candidates(w.t.Context(), f, 0, p, tested, atStake))
}

func TestGoldenIndexesAreUsed(t *testing.T) {
	w := newIndexedWorld(t)
	for name, firstPage := range map[string]int64{
		"signed.parquet": 114_688, "encrypted.parquet": 114_688, "rewritten.parquet": 131_072,
	} {
		lastPage := parquet.Rows{{Start: firstPage, End: indexedRows}}
		for leaf, column := range []string{"city", "email"} {
			w.expectRows(name, app.ReadOptions{Where: column + " = 'c'"}, `{"city":"c","email":"c"}`+"\n")
			if got := w.candidates(name, leaf, " = 'b'", 0); got != nil {
				t.Errorf("%s: the Bloom filter of %s leaves %v", name, column, got)
			}
			if got := w.candidates(name, leaf, " > 'b'", 1<<20); !slices.Equal(got, lastPage) {
				t.Errorf("%s: the page index of %s leaves %v", name, column, got)
			}
		}
	}
}

func TestGoldenIndexesHaveTheirChecksumsChecked(t *testing.T) {
	w := newIndexedWorld(t)
	for _, name := range []string{"signed.parquet", "encrypted.parquet"} {
		_, city := w.openChunk(name, 0)
		stored := must(os.ReadFile(w.path(name)))
		for _, piece := range []*parquet.Piece{must(city.BloomFilter(nil, 1<<20)), city.ColumnIndex()} {
			stored[piece.Offset+piece.Length-1] ^= 1
		}
		overwrite(t, w.path(name), stored)
		if got := w.candidates(name, 0, " = 'b'", 1<<20); got.Count() != indexedRows {
			t.Errorf("%s: with wrong checksums, only %v is left", name, got)
		}
	}
}
