// Package ipc reads Arrow IPC data that nobody has vouched for.
//
// Arrow's own reader believes the lengths in a message, takes a cut stream for a
// whole one, and quotes values in its errors. This package frames and checks
// each message before Arrow sees it, and checks each batch afterwards.
package ipc

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	_ "github.com/apache/arrow-go/v18/arrow/extensions" // so that a UUID is read as one
	arrowipc "github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/holonomy-go/holonomy/ports"
)

// DecodeSchema reads one schema message with its length prefix, which is what
// the ARROW:schema entry of a Parquet footer holds once its base64 is decoded.
func DecodeSchema(message []byte) (*arrow.Schema, error) {
	r, err := NewReader(bytes.NewReader(message), memory.DefaultAllocator)
	if err != nil {
		return nil, ports.Errorf(ports.ErrCorrupt, "the stored Arrow schema cannot be read: %v", err)
	}
	defer r.Close()
	return r.Schema(), nil
}

// A Reader yields the batches of an IPC file or stream.
type Reader struct {
	messages *messages
	decoder  *arrowipc.Reader
	err      error
}

// NewReader reads as far as the schema. It does not need to seek, except in a
// large file whose dictionaries follow its batches, as Polars writes them.
func NewReader(r io.Reader, mem memory.Allocator) (*Reader, error) {
	m := &messages{frames: newFrames(r), missing: map[int64]bool{}}
	decoder, err := arrowipc.NewReaderFromMessageReader(m, arrowipc.WithAllocator(mem), arrowipc.WithEnsureNativeEndian(true))
	if errors.Is(m.err, io.EOF) {
		return nil, damaged("it ends before its schema")
	} else if err != nil {
		return nil, cmp.Or(m.err, damaged("its schema cannot be decoded"))
	}
	return &Reader{messages: m, decoder: decoder}, nil
}

// Schema returns the schema of every batch.
func (r *Reader) Schema() *arrow.Schema { return r.decoder.Schema() }

// Next returns a batch that is valid but for the UTF-8 of its strings, which the
// caller releases, or io.EOF after the end marker. Once it has failed it keeps failing.
func (r *Reader) Next() (arrow.RecordBatch, error) {
	if r.err != nil {
		return nil, r.err
	}
	if !r.decoder.Next() {
		r.err = cmp.Or(r.messages.err, damaged("a batch cannot be decoded"))
		return nil, r.err
	}
	var batch arrow.RecordBatch
	batch, r.err = validatedBatch(r.decoder.RecordBatch())
	return batch, r.err
}

// Close frees what the Reader holds. Batches that it has returned stay valid.
func (r *Reader) Close() {
	if r.decoder != nil {
		r.decoder.Release()
		r.decoder, r.err = nil, io.ErrClosedPipe
	}
}

func validatedBatch(batch arrow.RecordBatch) (_ arrow.RecordBatch, err error) {
	columns := make([]arrow.Array, batch.NumCols())
	for i, column := range batch.Columns() {
		if columns[i], err = validated(column, batch.ColumnName(i), batch.NumRows()); err != nil {
			return nil, err
		}
		defer columns[i].Release()
	}
	return array.NewRecordBatch(batch.Schema(), columns, batch.NumRows()), nil
}

// validated never passes Arrow's own message on, because that can quote a value.
func validated(column arrow.Array, name string, rows int64) (valid arrow.Array, err error) {
	inconsistent := func() error { return damaged("the buffers of column %q do not fit together", name) }
	defer func() {
		if recover() != nil {
			valid, err = nil, inconsistent()
		}
	}()
	data := mendNulls(column.Data())
	defer data.Release()
	raw := asBytes(data)
	defer raw.Release()
	twin := array.MakeFromData(raw)
	defer twin.Release()
	if err = array.ValidateFull(twin); err == nil && int64(data.Len()) == rows {
		return array.MakeFromData(data), nil
	}
	if err != nil && strings.Contains(err.Error(), "not valid utf8") {
		return nil, damaged("column %q has a string that is not UTF-8", name)
	}
	return nil, inconsistent()
}

// asBytes retypes strings in the usual layouts as binary. Arrow would check their
// UTF-8 one by one, and the contract's checks do it much faster, naming the rows.
func asBytes(data arrow.ArrayData) arrow.ArrayData {
	dt := data.DataType()
	var children []arrow.ArrayData
	var fields []arrow.Field
	if id := dt.ID(); id == arrow.STRUCT || id == arrow.LIST || id == arrow.LARGE_LIST {
		for i, field := range dt.(arrow.NestedType).Fields() {
			child := asBytes(data.Children()[i])
			defer child.Release()
			field.Type = child.DataType()
			children, fields = append(children, child), append(fields, field)
		}
	}
	switch dt.ID() {
	case arrow.STRING:
		dt = arrow.BinaryTypes.Binary
	case arrow.LARGE_STRING:
		dt = arrow.BinaryTypes.LargeBinary
	case arrow.STRUCT:
		dt = arrow.StructOf(fields...)
	case arrow.LIST:
		dt = arrow.ListOfField(fields[0])
	case arrow.LARGE_LIST:
		dt = arrow.LargeListOfField(fields[0])
	default:
		data.Retain()
		return data
	}
	return array.NewData(dt, data.Len(), data.Buffers(), children, data.NullN(), data.Offset())
}

// mendNulls gives arrays of the null type, at any depth, the empty buffer that
// Arrow's decoder leaves out and its validation demands.
func mendNulls(data arrow.ArrayData) *array.Data {
	if data.DataType().ID() == arrow.NULL {
		return array.NewData(arrow.Null, data.Len(), []*memory.Buffer{nil}, nil, data.Len(), 0)
	}
	children := make([]arrow.ArrayData, len(data.Children()))
	for i, child := range data.Children() {
		children[i] = mendNulls(child)
		defer children[i].Release()
	}
	mended := array.NewData(data.DataType(), data.Len(), data.Buffers(), children, data.NullN(), data.Offset())
	if dictionary, _ := data.Dictionary().(*array.Data); dictionary != nil {
		dictionary = mendNulls(dictionary)
		defer dictionary.Release()
		mended.SetDictionary(dictionary)
	}
	return mended
}

func damaged(format string, args ...any) error {
	return ports.Errorf(ports.ErrCorrupt, "the Arrow data is damaged: "+format+"; export or copy it again", args...)
}
