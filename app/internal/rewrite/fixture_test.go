package rewrite

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"
	theirs "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"go.uber.org/goleak"

	"github.com/holonomy-go/holonomy/adapters/kms/local"
	"github.com/holonomy-go/holonomy/adapters/storage/file"
	"github.com/holonomy-go/holonomy/app/internal/arrowtest"
	"github.com/holonomy-go/holonomy/app/internal/datafile"
	"github.com/holonomy-go/holonomy/app/internal/objects"
	"github.com/holonomy-go/holonomy/app/internal/parquet"
	"github.com/holonomy-go/holonomy/app/internal/write"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/dek"
	"github.com/holonomy-go/holonomy/domain/policy"
	"github.com/holonomy-go/holonomy/internal/access"
	"github.com/holonomy-go/holonomy/ports"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var mem = memory.NewGoAllocator()

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func pick[T any](g *arrowtest.Gen, choices ...T) T { return choices[g.IntN(len(choices))] }

// A lake is a directory and a keyring.
type lake struct {
	t     testing.TB
	dir   string
	store ports.ObjectStore
	keys  *dek.Keyring
}

func newLake(t testing.TB) *lake {
	keys := dek.NewKeyring(local.New(filepath.Join(t.TempDir(), "keyring"), nil), dek.Options{Now: time.Now})
	t.Cleanup(keys.Close)
	return &lake{t: t, dir: t.TempDir(), store: file.New(), keys: keys}
}

func (l *lake) at(name string) ports.Location {
	return must(ports.ParseLocation(filepath.Join(l.dir, name), ""))
}

func (l *lake) bytes(name string) []byte { return must(os.ReadFile(filepath.Join(l.dir, name))) }

func (l *lake) put(name string, content []byte) {
	if err := os.WriteFile(filepath.Join(l.dir, name), content, 0o600); err != nil {
		l.t.Fatal(err)
	}
}

func (l *lake) object(name string) *objects.Object {
	pool := objects.NewPool(map[string]ports.ObjectStore{"file": l.store}, 16, parquet.MaxFooterBytes)
	return must(pool.NewClient().Open(l.t.Context(), l.at(name)))
}

func (l *lake) open(name string) *datafile.File {
	return must(datafile.Open(l.t.Context(), l.object(name), l.keys.Open))
}

func (l *lake) plan(p access.Protection) write.Plan {
	return write.Plan{Protection: p, Keys: l.keys, Target: l.at(""), Stop: func(error) {}}
}

func (l *lake) request(from, to string, p access.Protection, drop ...Range) Request {
	place := write.Place{Store: l.store, At: l.at(to)}
	return Request{Source: l.open(from), Keys: l.keys.Open, Plan: l.plan(p), Drop: drop, Place: place}
}

func (l *lake) rewrite(from, to string, p access.Protection, drop ...Range) write.Written {
	l.t.Helper()
	written, err := File(l.t.Context(), l.request(from, to, p, drop...))
	if err != nil {
		l.t.Fatal(err)
	}
	return written
}

func (l *lake) same(name string) access.Protection { return must(SameProtection(l.open(name))) }

// write makes a file as Holonomy does.
func (l *lake) write(name string, plan write.Plan, batches ...arrow.RecordBatch) {
	f := must(write.Create(l.t.Context(), plan, write.Place{Store: l.store, At: l.at(name)}))
	for _, batch := range batches {
		if err := f.Write(batch); err != nil {
			l.t.Fatal(err)
		}
	}
	must(f.Commit())
}

// writeTheirs makes a file with arrow-go.
func (l *lake) writeTheirs(name string, batch arrow.RecordBatch, props ...theirs.WriterProperty) {
	var out bytes.Buffer
	arrowProps := pqarrow.NewArrowWriterProperties(pqarrow.WithStoreSchema())
	w := must(pqarrow.NewFileWriter(batch.Schema(), &out, theirs.NewWriterProperties(props...), arrowProps))
	if err := errors.Join(w.Write(batch), w.Close()); err != nil {
		l.t.Fatal(err)
	}
	l.put(name, out.Bytes())
}

// protection encrypts the leaves that encrypts picks.
func protection(columns []contract.Column, encrypts func(leaf int) bool) access.Protection {
	p := access.Protection{Contract: &contract.Contract{Name: "people", Version: "1.0.0", Columns: columns}}
	for i, leaf := range contract.Leaves(columns) {
		planned := policy.LeafKey{Leaf: leaf}
		if encrypts(i) {
			planned.Encrypted = true
			planned.MasterKeyID = "pii"
			p.FooterKeyID = "footer"
		}
		p.Leaves = append(p.Leaves, planned)
	}
	return p
}

func every(int) bool { return true }
func none(int) bool  { return false }

// values returns each column's values.
func (l *lake) values(name string) [][]any {
	ctx, f := l.t.Context(), l.open(name)
	values := make([][]any, len(f.Footer.Columns))
	for group := range f.Footer.Groups() {
		var chunks []*parquet.Chunk
		for leaf := range f.Leaves {
			chunks = append(chunks, must(f.Footer.Chunk(group, leaf, datafile.Keys(l.keys.Open).In(ctx))))
		}
		rows := f.Decode(ctx, group, chunks, mem)
		for batch, err := rows.Next(); !errors.Is(err, io.EOF); batch, err = rows.Next() {
			for i, column := range must(batch, err).Columns() {
				values[i] = append(values[i], arrowtest.Values(column)...)
			}
		}
		rows.Close()
	}
	return values
}

func (l *lake) expectValues(name string, want [][]any) {
	l.t.Helper()
	if !reflect.DeepEqual(l.values(name), want) {
		l.t.Errorf("%s has other values", name)
	}
}

type theirKeys struct{ *dek.Keyring }

func (k theirKeys) GetKey(metadata []byte) string {
	return string(must(k.Open(context.Background(), metadata)))
}

// theirTable reads a file with arrow-go.
func (l *lake) theirTable(name string) arrow.Table {
	props := theirs.NewReaderProperties(mem)
	props.FileDecryptProps = theirs.NewFileDecryptionProperties(
		theirs.WithKeyRetriever(theirKeys{l.keys}), theirs.WithPlaintextAllowed())
	content := bytes.NewReader(l.bytes(name))
	return must(pqarrow.ReadTable(l.t.Context(), content, props, pqarrow.ArrowReadProperties{}, mem))
}

func tableValues(table arrow.Table) [][]any {
	values := make([][]any, table.NumCols())
	for i := range values {
		for _, chunk := range table.Column(i).Data().Chunks() {
			values[i] = append(values[i], arrowtest.Values(chunk)...)
		}
	}
	return values
}

func without(columns [][]any, drop []Range) [][]any {
	kept := make([][]any, len(columns))
	for i, values := range columns {
		var start int64
		for _, rows := range drop {
			kept[i] = append(kept[i], values[start:rows.Start]...)
			start = rows.End
		}
		kept[i] = append(kept[i], values[start:]...)
	}
	return kept
}
