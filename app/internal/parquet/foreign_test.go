package parquet

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/holonomy-go/holonomy/app/internal/parquet/format"
	"github.com/holonomy-go/holonomy/ports"
)

// A foreign describes a file of another writer, right or wrong. Its one leaf is
// the required column "c", or else "s.c".
type foreign struct {
	leaf     format.SchemaElement
	inStruct bool
	// values are each in PLAIN. With indices they are a dictionary, and otherwise the rows.
	values  [][]byte
	indices []byte

	editPage   func(header *format.PageHeader, body []byte) []byte
	editFooter func(*format.FileMetaData)
}

func plainNumber[T int32 | int64](v T) []byte { return bytesOf([]T{v}) }

func plainText(text string) []byte {
	return append(binary.LittleEndian.AppendUint32(nil, uint32(len(text))), text...)
}

func appendPage(file []byte, header format.PageHeader, body []byte) []byte {
	header.CompressedSize = int32(len(body))
	return append(format.Append(file, header), body...)
}

func (o foreign) bytes() []byte {
	file := []byte(magicPlain)
	body := slices.Concat(o.values...)
	page := &format.DataPageHeader{NumValues: int32(len(o.values)), DefEncoding: format.RLE, RepEncoding: format.RLE}
	chunk := &format.ColumnMetaData{Type: *o.leaf.Type, Path: []string{"c"}}
	if o.indices != nil {
		chunk.DictionaryPageOffset = int64(len(file))
		file = appendPage(file, format.PageHeader{
			Type: format.DictionaryPage, UncompressedSize: int32(len(body)),
			Dictionary: &format.DictionaryPageHeader{NumValues: page.NumValues},
		}, body)
		page.NumValues = int32(len(o.indices))
		page.Encoding = format.RLEDictionary
		body = []byte{8} // the width of an index; then a run of one for each
		for _, index := range o.indices {
			body = append(body, 2, index)
		}
	}
	rows := int64(page.NumValues)
	header := format.PageHeader{UncompressedSize: int32(len(body)), Data: page}
	if o.editPage != nil {
		body = o.editPage(&header, body)
	}
	chunk.NumValues = rows
	chunk.DataPageOffset = int64(len(file))
	file = appendPage(file, header, body)
	chunk.TotalCompressedSize = int64(len(file) - len(magicPlain))

	elements := []format.SchemaElement{{Name: "schema", NumChildren: 1}}
	if o.inStruct {
		elements = append(elements, format.SchemaElement{Name: "s", NumChildren: 1, Repetition: new(format.Required)})
	}
	o.leaf.Name = "c"
	o.leaf.Repetition = new(format.Required)
	meta := format.FileMetaData{
		Schema: append(elements, o.leaf), NumRows: rows, CreatedBy: "another version 1.0.0",
		RowGroups:    []format.RowGroup{{NumRows: rows, Columns: []format.ColumnChunk{{MetaData: chunk}}}},
		ColumnOrders: []format.ColumnOrder{{TypeDefined: empty}},
	}
	if o.editFooter != nil {
		o.editFooter(&meta)
	}
	footer := format.Append(nil, meta)
	file = binary.LittleEndian.AppendUint32(append(file, footer...), uint32(len(footer)))
	return append(file, magicPlain...)
}

func (o foreign) open(t *testing.T) *File {
	t.Helper()
	file := o.bytes()
	f, err := Open(file, int64(len(file)), nil)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

// decode starts on the file's leaf, as f describes it.
func (o foreign) decode(t *testing.T, f *File) *Group {
	t.Helper()
	c, err := f.Chunk(0, 0, nil)
	if err != nil {
		t.Fatal(err)
	}
	c.Data = o.bytes()[c.Offset:][:c.Length]
	g := f.Decode(0, []*Chunk{c}, nil, mem)
	t.Cleanup(g.Close)
	return g
}

// leafArray returns all the values of a small file.
func leafArray(g *Group) (arrow.Array, error) {
	batch, err := g.Next()
	if err != nil {
		return nil, err
	}
	if _, err := g.Next(); !errors.Is(err, io.EOF) {
		return nil, errors.New("there is a second batch")
	}
	if s, ok := batch.Column(0).(*array.Struct); ok {
		return s.Field(0), nil
	}
	return batch.Column(0), nil
}

// expectRefusal checks that err says the words, and does not call the file damaged.
func expectRefusal(t *testing.T, err error, words ...string) {
	t.Helper()
	if !errors.Is(err, errors.ErrUnsupported) || errors.Is(err, ports.ErrCorrupt) {
		t.Fatalf("got %v, want a refusal that is not damage", err)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("%q does not say %q", err, word)
		}
	}
}
