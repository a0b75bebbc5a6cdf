package parquet

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	theirs "github.com/apache/arrow-go/v18/parquet"
	theirCodecs "github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/holonomy-go/holonomy/app/internal/arrowtest"
	"github.com/holonomy-go/holonomy/app/internal/parquet/compress"
	"github.com/holonomy-go/holonomy/app/internal/parquet/format"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/scalar"
)

var mem = memory.NewGoAllocator()

// In these tests a key's metadata is the key.
func selfKeys(metadata []byte) ([]byte, error) { return slices.Clone(metadata), nil }

type theirKeys struct{}

func (theirKeys) GetKey(metadata []byte) string { return string(metadata) }

func keyNumber(n int) *Key {
	key := bytes.Repeat([]byte{byte('a' + n)}, 32)
	return &Key{Bytes: key, Metadata: key, Spend: func(int) {}}
}

func write(t testing.TB, opts WriterOptions, batches ...arrow.RecordBatch) (file []byte) {
	t.Helper()
	w, err := NewWriter(opts, func(parts [][]byte) error {
		file = append(file, slices.Concat(parts...)...)
		return nil
	})
	for _, batch := range batches {
		if err == nil {
			err = w.Write(batch)
		}
	}
	if err = errors.Join(err, w.Close()); err != nil {
		t.Fatal(err)
	}
	return file
}

// scan decodes a whole file, holding at most window bytes of each chunk at first.
func scan(file []byte, window int64, visit func(arrow.RecordBatch) error) error {
	f, err := Open(file, int64(len(file)), selfKeys)
	if err != nil {
		return err
	}
	for group := range f.Groups() {
		var chunks []*Chunk
		for leaf := range f.Leaves {
			c, err := f.Chunk(group, leaf, selfKeys)
			if err != nil {
				return err
			}
			c.Data, chunks = slices.Clone(file[c.Offset:][:min(c.Length, window)]), append(chunks, c)
		}
		g := f.Decode(group, chunks, func(offset int64, p []byte) error { copy(p, file[offset:]); return nil }, mem)
		for err == nil {
			var batch arrow.RecordBatch
			if batch, err = g.Next(); err == nil {
				err = errors.Join(array.ValidateRecord(batch), visit(batch))
			}
		}
		if g.Close(); !errors.Is(err, io.EOF) {
			return err
		}
		err = nil
	}
	return nil
}

func expectValues(t *testing.T, file []byte, window int64, want [][]any) {
	t.Helper()
	got := make([][]any, len(want))
	err := scan(file, window, func(batch arrow.RecordBatch) error {
		for i, column := range batch.Columns() {
			got[i] = append(got[i], arrowtest.Values(column)...)
		}
		return nil
	})
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("error %v, or other values", err)
	}
}

// isCommon reports whether arrow-go writes a type and gives it back unchanged.
func isCommon(path contract.Path, t scalar.Type) bool {
	switch t.Kind {
	case scalar.Float16:
		return len(path) == 1
	case scalar.Duration, scalar.Date64, scalar.Null:
		return false
	case scalar.Date32:
		return true
	}
	return !t.Kind.IsTemporal() || t.Unit != scalar.Second
}

// common returns random data in the types that arrow-go writes and gives back unchanged.
func common(seed uint64, rows int) ([]contract.Column, arrow.RecordBatch, [][]any) {
	g := arrowtest.New(seed, mem)
	g.Plain = true
	columns := g.Columns(1+g.IntN(4), 2)
	for path, c := range contract.Walk(columns) {
		if !isCommon(path, c.Type) {
			c.Type = scalar.Type{Kind: scalar.Int64}
		}
	}
	batch, values := g.Batch(columns, 1+g.IntN(rows))
	return columns, batch, values
}

func TestArrowGoReadsOurFiles(t *testing.T) {
	for seed := range uint64(60) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			columns, batch, want := common(seed, 4000)
			opts := WriterOptions{Columns: columns, Codec: compress.Snappy, RowGroupBytes: 1 << 20, FooterKey: keyNumber(0), EncryptFooter: seed%2 == 0}
			for i := range contract.Leaves(columns) {
				opts.LeafKeys = append(opts.LeafKeys, []*Key{keyNumber(1), nil, keyNumber(2)}[i%3])
			}
			file := write(t, opts, batch)
			expectValues(t, file, 50, want)

			props := theirs.NewReaderProperties(mem)
			props.FileDecryptProps = theirs.NewFileDecryptionProperties(theirs.WithKeyRetriever(theirKeys{}))
			table, err := pqarrow.ReadTable(t.Context(), bytes.NewReader(file), props, pqarrow.ArrowReadProperties{}, mem)
			if err != nil {
				t.Fatal(err)
			}
			for i := range want {
				if !reflect.DeepEqual(arrowtest.Values(table.Column(i).Data().Chunk(0)), want[i]) {
					t.Errorf("column %d, of type %v, differs", i, batch.Column(i).DataType())
				}
			}
		})
	}
}

func theirFile(t testing.TB, seed uint64, rows int, more ...theirs.WriterProperty) ([]byte, [][]any) {
	_, batch, want := common(seed, rows)
	codecs := theirCodecs.Codecs
	props := []theirs.WriterProperty{
		theirs.WithDataPageSize(300), theirs.WithBatchSize(64), theirs.WithMaxRowGroupLength(700), theirs.WithDictionaryDefault(seed%3 == 0),
		theirs.WithDataPageVersion(theirs.DataPageVersion(seed % 2)),
		theirs.WithCompression([]theirCodecs.Compression{codecs.Uncompressed, codecs.Snappy, codecs.Gzip, codecs.Zstd, codecs.Uncompressed, codecs.Brotli, codecs.Lz4Raw}[seed%7]),
	}
	props = append(props, more...)
	stored, err := pqarrow.ToParquet(batch.Schema(), nil, pqarrow.DefaultWriterProps())
	if err != nil {
		t.Fatal(err)
	}
	e := theirs.Encodings
	for i := range stored.NumColumns() {
		choices := map[theirs.Type][]theirs.Encoding{
			theirs.Types.Boolean: {e.RLE}, theirs.Types.Int32: {e.DeltaBinaryPacked}, theirs.Types.Int64: {e.DeltaBinaryPacked, e.ByteStreamSplit},
			theirs.Types.Double: {e.ByteStreamSplit}, theirs.Types.ByteArray: {e.DeltaByteArray, e.DeltaLengthByteArray},
		}[stored.Column(i).PhysicalType()]
		if choices != nil && seed%3 == 1 {
			props = append(props, theirs.WithEncodingFor(stored.Column(i).Path(), choices[int(seed/3)%len(choices)]))
		}
	}
	var file bytes.Buffer
	w, err := pqarrow.NewFileWriter(batch.Schema(), &file, theirs.NewWriterProperties(props...), pqarrow.DefaultWriterProps())
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(w.Write(batch), w.Close()); err != nil {
		t.Fatal(err)
	}
	return file.Bytes(), want
}

func TestWeReadArrowGosFiles(t *testing.T) {
	for seed := range uint64(84) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			file, want := theirFile(t, seed, 1000)
			expectValues(t, file, []int64{1 << 30, 7}[seed/42], want)
		})
	}
}

func TestEncodingsFollowTheData(t *testing.T) {
	const rows = 400_000
	plain, delta, dictionary := format.Plain, format.DeltaBinaryPacked, format.RLEDictionary
	for name, tc := range map[string]struct {
		value func(i int64) int64
		want  []format.Encoding // of the data pages
	}{
		"rising":         {func(i int64) int64 { return 1e15 + 3*i }, []format.Encoding{delta}},
		"few":            {func(i int64) int64 { return i * i % 1009 << 50 }, []format.Encoding{dictionary}},
		"scattered":      {func(i int64) int64 { return i * i * i * 0x1e3779b97f4a7c15 }, []format.Encoding{plain}},
		"few, then many": {func(i int64) int64 { return max(0, i-100_000) }, []format.Encoding{dictionary, delta}},
	} {
		b := array.NewInt64Builder(mem)
		for i := range int64(rows) {
			b.Append(tc.value(i))
		}
		values := b.NewArray()
		batch := array.NewRecordBatch(arrow.NewSchema([]arrow.Field{{Name: "a", Type: values.DataType()}}, nil), []arrow.Array{values}, rows)
		file := write(t, WriterOptions{Columns: []contract.Column{{Name: "a", Type: scalar.Type{Kind: scalar.Int64}}}, RowGroupBytes: 1 << 30}, batch)
		expectValues(t, file, 1<<30, [][]any{arrowtest.Values(values)})
		f, _ := Open(file, int64(len(file)), nil)
		var got []format.Encoding
		for _, s := range f.meta.RowGroups[0].Columns[0].MetaData.EncodingStats {
			if s.PageType == format.DataPage {
				got = append(got, s.Encoding)
			}
		}
		if !slices.Equal(got, tc.want) {
			t.Errorf("%s: got encodings %v, want %v", name, got, tc.want)
		}
	}
}

func TestOlderListLayouts(t *testing.T) {
	group := func(name string, r format.Repetition, children int32, converted ...format.ConvertedType) format.SchemaElement {
		e := format.SchemaElement{Name: name, Repetition: &r, NumChildren: children}
		if converted != nil {
			e.Converted = &converted[0]
		}
		return e
	}
	leaf := func(name string, r format.Repetition) format.SchemaElement {
		return format.SchemaElement{Name: name, Repetition: &r, Type: new(format.Int32), Logical: &format.LogicalType{}}
	}
	list := group("a", format.Optional, 1, format.List)
	for want, elements := range map[string][]format.SchemaElement{
		"a.element 1 1":         {leaf("a", format.Repeated)},
		"a.element 2 1":         {list, leaf("x", format.Repeated)},
		"a.element 3 1":         {list, group("bag", format.Repeated, 1), leaf("x", format.Optional)},
		"a.element.x 2 1":       {list, group("a_tuple", format.Repeated, 1), leaf("x", format.Required)},
		"a.element.y 3 1":       {list, group("list", format.Repeated, 2), leaf("y", format.Optional), leaf("z", format.Optional)},
		"a.element.element 3 2": {list, group("array", format.Repeated, 1, format.List), leaf("array", format.Repeated)},
	} {
		tree, err := newTree(append([]format.SchemaElement{{NumChildren: 1}}, elements...), nil)
		if err != nil {
			t.Fatal(err)
		}
		if l := tree.leaves[0]; fmt.Sprint(l.Path, " ", l.node.def, " ", l.node.rep) != want {
			t.Errorf("got %v with levels %d and %d, want %s", l.Path, l.node.def, l.node.rep, want)
		}
	}
}
