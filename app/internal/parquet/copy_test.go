package parquet

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	theirs "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/holonomy-go/holonomy/app/internal/parquet/format"
	"github.com/holonomy-go/holonomy/ports"
)

func sourceOf(f *File, file []byte) Source {
	fetch := func(offset int64, p []byte) error {
		copy(p, file[offset:])
		return nil
	}
	return Source{Footer: f, Keys: selfKeys, Fetch: fetch, FetchApart: fetch}
}

func copyOf(from Source, opts WriterOptions, drop ...Range) (file []byte, err error) {
	w, err := NewWriterLike(from.Footer, from.Footer.Entries(), opts, func(parts [][]byte) error {
		file = append(file, slices.Concat(parts...)...)
		return nil
	})
	if err != nil {
		return nil, err
	}
	if err := w.Copy(from, drop); err != nil {
		return nil, err
	}
	err = w.Close()
	return file, err
}

func openSource(t testing.TB, file []byte) Source {
	t.Helper()
	f, err := Open(file, int64(len(file)), selfKeys)
	if err != nil {
		t.Fatal(err)
	}
	return sourceOf(f, file)
}

// theirWords is a file of one column, "word".
func theirWords(t *testing.T, props ...theirs.WriterProperty) []byte {
	b := array.NewStringBuilder(mem)
	b.AppendValues(slices.Repeat([]string{"c", "a", "b"}, 20), nil)
	words := arrow.NewSchema([]arrow.Field{{Name: "word", Type: b.Type(), Nullable: true}}, nil)
	var file bytes.Buffer
	w, err := pqarrow.NewFileWriter(words, &file, theirs.NewWriterProperties(props...), pqarrow.DefaultWriterProps())
	if err != nil {
		t.Fatal(err)
	}
	batch := array.NewRecordBatch(words, []arrow.Array{b.NewArray()}, 60)
	if err := errors.Join(w.Write(batch), w.Close()); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func TestACopyKeepsWhatWeDoNotUse(t *testing.T) {
	from := openSource(t, theirWords(t))
	old := &from.Footer.meta
	old.CreatedBy = "parquet-cpp-arrow version 5.0.0"
	old.KeyValues = []format.KeyValue{{Key: sparkLegacyKey}}
	old.RowGroups[0].SortingColumns = []format.SortingColumn{{Descending: true}}
	old.Schema[1].FieldID = new(int32(0))
	old.Schema[1].Converted = nil
	old.Schema[1].Logical = new(format.LogicalType)
	geometry := []byte{0x0c, 2 * 17, 0x18, 3, 'c', 'r', 's', 0, 0}
	if _, err := format.Decode(geometry, old.Schema[1].Logical); err != nil {
		t.Fatal(err)
	}
	from.Footer.Leaves[0].Annotation = "None"

	file, err := copyOf(from, WriterOptions{}, Range{0, 1})
	if err != nil {
		t.Fatal(err)
	}
	f := openSource(t, file).Footer
	if !reflect.DeepEqual(f.meta.Schema, old.Schema) || !bytes.Contains(file, geometry) {
		t.Errorf("got schema %+v", f.meta.Schema)
	}
	group := f.meta.RowGroups[0]
	if f.meta.CreatedBy != old.CreatedBy || !slices.Equal(group.SortingColumns, old.RowGroups[0].SortingColumns) {
		t.Errorf("got %+v", f.meta)
	}
	if !bytes.Contains(file, []byte(sparkLegacyKey+"\x18\x00")) {
		t.Error("an empty value became none, which Spark takes for no entry")
	}
	if stats := group.Columns[0].MetaData.Statistics; stats.Min != nil || stats.Max != nil {
		t.Error("a type of unknown order has bounds")
	}
	if !bytes.Contains(file, []byte("c\x01\x00\x00\x00a\x01\x00\x00\x00b")) {
		t.Error("the dictionary has another order, which is that of an ordered category")
	}
}

func TestACopyWritesNoPageUnderACodecThatItLacks(t *testing.T) {
	const lzo = 3
	file := theirWords(t, theirs.WithDataPageVersion(theirs.DataPageV2), theirs.WithDictionaryDefault(false))
	from := openSource(t, file)
	from.Footer.meta.RowGroups[0].Columns[0].MetaData.Codec = lzo
	_, encrypting := copyOf(from, WriterOptions{FooterKey: keyNumber(0), LeafKeys: []*Key{keyNumber(1)}})
	_, erasing := copyOf(from, WriterOptions{}, Range{0, 1})
	for _, err := range []error{encrypting, erasing} {
		if !errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("got %v", err)
		}
	}
}

func TestAuthenticateCoversPageIndexes(t *testing.T) {
	key := string(keyNumber(0).Bytes)
	encryption := theirs.NewFileEncryptionProperties(key, theirs.WithFooterKeyMetadata(key))
	file := theirWords(t, theirs.WithEncryptionProperties(encryption), theirs.WithPageIndexEnabled(true))
	from := openSource(t, file)
	if err := from.Authenticate(); err != nil {
		t.Fatal(err)
	}
	if from.Footer.meta.RowGroups[0].Columns[0].ColumnIndexOffset == 0 {
		t.Fatal("the file has no index")
	}
	for at := int64(len(magicPlain)); at < from.Footer.dataEnd; at++ {
		file[at]++
		if err := from.Authenticate(); !errors.Is(err, ports.ErrCorrupt) {
			t.Errorf("byte %d of %d: got %v", at, from.Footer.dataEnd, err)
		}
		file[at]--
	}
}

// FuzzCopy holds that a copy never panics, and that it can be read if its source can.
func FuzzCopy(f *testing.F) {
	for seed := range uint64(12) {
		file, _ := theirFile(f, seed, 20)
		f.Add(file, uint8(seed%3))
	}
	f.Fuzz(func(t *testing.T, file []byte, dropped uint8) {
		footer, err := Open(file, int64(len(file)), selfKeys)
		if err != nil || footer.Rows > 1<<16 {
			return
		}
		leafKeys := slices.Repeat([]*Key{keyNumber(1)}, len(footer.Leaves))
		opts := WriterOptions{FooterKey: keyNumber(0), LeafKeys: leafKeys}
		copied, err := copyOf(sourceOf(footer, file), opts, Range{0, min(int64(dropped), footer.Rows)})
		accept := func(arrow.RecordBatch) error { return nil }
		if err != nil || scan(file, 1<<20, accept) != nil {
			return
		}
		if err := scan(copied, 1<<20, accept); err != nil {
			t.Fatal(err)
		}
	})
}
