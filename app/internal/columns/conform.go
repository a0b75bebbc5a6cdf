// Package columns works on Arrow arrays: it brings them to a contract's plain
// types, cuts them to size, and tests their values.
package columns

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/encoded"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/holonomy-go/holonomy/app/internal/parallel"
)

// A selection picks rows of an array: n of them from start or, if at is not
// nil, those that it lists. There, -1 stands for a null.
type selection struct {
	start, n int
	at       []int
	// isCopied forbids sharing a buffer, which would still hold the rows that are not picked.
	isCopied bool
}

func listed(at []int) selection { return selection{n: len(at), at: at} }

func (s selection) index(i int) int {
	if s.at != nil {
		return s.at[i]
	}
	return s.start + i
}

// mapped returns the selection that f makes of the rows that are not null.
func (s selection) mapped(arr arrow.Array, f func(row int) int) selection {
	at := make([]int, s.n)
	for i := range at {
		if at[i] = s.index(i); at[i] >= 0 && arr.IsValid(at[i]) {
			at[i] = f(at[i])
		} else {
			at[i] = -1
		}
	}
	return listed(at)
}

// Conform returns n rows of a batch, from start, in the plain types of schema
// to. Columns and fields match by name, and absent ones become null. The types
// must match too, as [contract.Contract.Match] has it. It copies only what is
// not already laid out in the right way.
//
// In the result, lists hold no items but those of their valid rows.
func Conform(mem memory.Allocator, to *arrow.Schema, batch arrow.RecordBatch, start, n int) (arrow.RecordBatch, error) {
	return conform(mem, to, batch, selection{start: start, n: n})
}

func conform(mem memory.Allocator, to *arrow.Schema, batch arrow.RecordBatch, rows selection) (arrow.RecordBatch, error) {
	if rows.at == nil && !rows.isCopied && rows.n > 0 && rows.n == int(batch.NumRows()) && isFlatAs(to, batch) {
		return array.NewRecordBatch(to, batch.Columns(), batch.NumRows()), nil
	}
	return build(to, rows.n, func(i int) arrow.ArrayData {
		return take(mem, to.Field(i).Type, columnNamed(batch, to.Field(i).Name), rows)
	})
}

// isFlatAs reports whether a batch has just the columns of a schema, in its order, and none of them is nested.
func isFlatAs(to *arrow.Schema, batch arrow.RecordBatch) bool {
	if int(batch.NumCols()) != to.NumFields() {
		return false
	}
	for i, column := range batch.Columns() {
		f := to.Field(i)
		_, isNested := f.Type.(arrow.NestedType)
		isSameType := f.Type == column.DataType() || arrow.TypeEqual(f.Type, column.DataType())
		if isNested || !isSameType || f.Name != batch.ColumnName(i) || column.Len() != int(batch.NumRows()) {
			return false
		}
		if column.Data().NullN() == array.UnknownNullCount { // counting would write to an array that others may use
			return false
		}
	}
	return true
}

// build makes a batch from columns that are made in parallel.
func build(to *arrow.Schema, rows int, column func(i int) arrow.ArrayData) (arrow.RecordBatch, error) {
	columns := make([]arrow.Array, to.NumFields())
	defer func() {
		for _, c := range columns {
			if c != nil {
				c.Release()
			}
		}
	}()
	err := parallel.Limit(len(columns), parallel.Workers(int64(rows)*int64(len(columns))), func(i int) error {
		data := column(i)
		defer data.Release()
		columns[i] = array.MakeFromData(data)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return array.NewRecordBatch(to, columns, int64(rows)), nil
}

// columnNamed and fieldNamed return nil for one that is absent.
func columnNamed(batch arrow.RecordBatch, name string) arrow.Array {
	if found := batch.Schema().FieldIndices(name); len(found) > 0 {
		return batch.Column(found[0])
	}
	return nil
}

func fieldNamed(arr *array.Struct, name string) arrow.Array {
	if i, ok := arr.DataType().(*arrow.StructType).FieldIdx(name); ok {
		return arr.Field(i)
	}
	return nil
}

// take returns some rows of arr, which may be nil, in the plain type to.
func take(mem memory.Allocator, to arrow.DataType, arr arrow.Array, rows selection) arrow.ArrayData {
	if rows.n == 0 || arr == nil || arr.Len() == 0 || arr.DataType().ID() == arrow.NULL || to.ID() == arrow.NULL {
		return nulls(mem, to, rows.n)
	}
	switch a := arr.(type) {
	case array.ExtensionArray:
		return take(mem, to, a.Storage(), rows)
	case *array.Dictionary:
		if to.ID() == arrow.DICTIONARY {
			return takeIndices(mem, a, rows)
		}
		return take(mem, to, a.Dictionary(), listed(entriesOf(a, rows, nil)))
	case *array.RunEndEncoded:
		run := func(row int) int { return encoded.FindPhysicalIndex(a.Data(), a.Offset()+row) }
		return take(mem, to, a.Values(), rows.mapped(a, run))
	}
	mayShare := rows.at == nil && !rows.isCopied
	if _, nested := to.(arrow.NestedType); !nested && mayShare && sameLayout(to, arr.DataType()) {
		data := arr.Data()
		unknown := array.UnknownNullCount
		if data.NullN() == 0 {
			unknown = 0
		}
		return array.NewData(to, rows.n, data.Buffers(), nil, unknown, data.Offset()+rows.start)
	}
	valid, nullCount := validity(mem, arr, rows)
	buffers, children := []*memory.Buffer{valid}, []arrow.ArrayData(nil)
	switch to := to.(type) {
	case *arrow.StructType:
		children = takeFields(mem, to, arr.(*array.Struct), rows)
	case arrow.ListLikeType:
		offsets, items := takeLists(mem, to, arr.(array.ListLike), rows)
		buffers, children = append(buffers, offsets), append(children, items)
	default:
		buffers = append(buffers, takeValues(mem, to, arr, rows)...)
	}
	return assemble(to, rows.n, nullCount, buffers, children)
}

// assemble makes an array that takes over its parts.
func assemble(dt arrow.DataType, length, nullCount int, buffers []*memory.Buffer, children []arrow.ArrayData) arrow.ArrayData {
	data := array.NewData(dt, length, buffers, children, nullCount, 0)
	for _, b := range buffers {
		if b != nil {
			b.Release()
		}
	}
	for _, child := range children {
		child.Release()
	}
	return data
}

// Zeroed returns a buffer of zeros. An allocator may hand out used memory.
func Zeroed(mem memory.Allocator, size int) *memory.Buffer {
	b := memory.NewResizableBuffer(mem)
	b.Resize(size)
	clear(b.Bytes())
	return b
}

func bitmap(mem memory.Allocator, bits int) *memory.Buffer { return Zeroed(mem, (bits+7)/8) }

func nulls(mem memory.Allocator, dt arrow.DataType, n int) arrow.ArrayData {
	var children []arrow.ArrayData
	switch t := dt.(type) {
	case *arrow.NullType:
		return array.NewData(dt, n, []*memory.Buffer{nil}, nil, n, 0)
	case *arrow.StructType:
		for _, f := range t.Fields() {
			children = append(children, nulls(mem, f.Type, n))
		}
	case arrow.ListLikeType:
		children = append(children, nulls(mem, t.Elem(), 0))
	}
	var buffers []*memory.Buffer
	for _, spec := range dt.Layout().Buffers {
		switch spec.Kind {
		case arrow.KindBitmap:
			buffers = append(buffers, bitmap(mem, n))
		default: // with room for the last offset
			buffers = append(buffers, Zeroed(mem, (n+1)*max(0, spec.ByteWidth)))
		}
	}
	return assemble(dt, n, n, buffers, children)
}

// validity returns nil if none of the rows is null.
func validity(mem memory.Allocator, arr arrow.Array, rows selection) (valid *memory.Buffer, nullCount int) {
	if rows.at == nil && arr.Data().NullN() == 0 {
		return nil, 0
	}
	valid = bitmap(mem, rows.n)
	bits, from, offset := valid.Bytes(), arr.NullBitmapBytes(), arr.Data().Offset()
	for i := range rows.n {
		if row := rows.index(i); row >= 0 && (len(from) == 0 || bitutil.BitIsSet(from, offset+row)) {
			bitutil.SetBit(bits, i)
		} else {
			nullCount++
		}
	}
	if nullCount == 0 {
		valid.Release()
		return nil, 0
	}
	return valid, nullCount
}

func takeFields(mem memory.Allocator, to *arrow.StructType, arr *array.Struct, rows selection) (children []arrow.ArrayData) {
	for _, f := range to.Fields() {
		children = append(children, take(mem, f.Type, fieldNamed(arr, f.Name), rows))
	}
	return children
}

func takeLists(mem memory.Allocator, to arrow.ListLikeType, arr array.ListLike, rows selection) (offsets *memory.Buffer, items arrow.ArrayData) {
	offsets = Zeroed(mem, (rows.n+1)*arrow.Int32SizeBytes)
	ends := arrow.GetData[int32](offsets.Bytes())[1:]
	picked, done := adjacentLists(ends, arr, rows) // a range, for as long as the lists follow one another
	for i := done; i < len(ends); i++ {
		if row := rows.index(i); row >= 0 && arr.IsValid(row) {
			start, end := arr.ValueOffsets(row)
			picked = picked.plus(int(start), int(end))
		}
		ends[i] = int32(picked.n)
	}
	picked.isCopied = rows.isCopied
	pairsType, isMap := to.(*arrow.MapType)
	if !isMap {
		return offsets, take(mem, to.Elem(), arr.ListValues(), picked)
	}
	pairs := arr.ListValues().(*array.Struct) // whose fields can have any names
	return offsets, assemble(to.Elem(), picked.n, 0, []*memory.Buffer{nil}, []arrow.ArrayData{
		take(mem, pairsType.KeyType(), pairs.Field(0), picked),
		take(mem, pairsType.ItemType(), pairs.Field(1), picked),
	})
}

// adjacentLists is the quick start of takeLists. It fills ends for a range of rows,
// up to the first null that has items, and returns the items and the number of rows.
func adjacentLists(ends []int32, arr array.ListLike, rows selection) (items selection, done int) {
	list, ok := arr.(interface{ Offsets() []int32 })
	id := arr.DataType().ID()
	if !ok || rows.at != nil || (id != arrow.LIST && id != arrow.MAP) {
		return selection{}, 0
	}
	offsets := list.Offsets()[arr.Data().Offset()+rows.start:][:len(ends)+1]
	first, hasNulls := offsets[0], arr.Data().NullN() != 0
	valid, firstBit := arr.NullBitmapBytes(), arr.Data().Offset()+rows.start
	for ; done < len(ends); done++ {
		start, end := offsets[done], offsets[done+1]
		if end < start || (hasNulls && len(valid) > 0 && bitutil.BitIsNotSet(valid, firstBit+done) && end > start) {
			break
		}
		ends[done] = end - first
	}
	return selection{}.plus(int(first), int(offsets[done])), done
}

// plus adds the rows from start up to end.
func (s selection) plus(start, end int) selection {
	switch {
	case start == end:
		return s
	case s.n == 0:
		return selection{start: start, n: end - start}
	case s.at == nil && start == s.start+s.n:
		return selection{start: s.start, n: end - s.start}
	}
	for i := len(s.at); i < s.n; i++ {
		s.at = append(s.at, s.start+i)
	}
	for row := start; row < end; row++ {
		s.at = append(s.at, row)
	}
	return listed(s.at)
}

// Empty returns a batch with no rows.
func Empty(mem memory.Allocator, schema *arrow.Schema) arrow.RecordBatch {
	builder := array.NewRecordBuilder(mem, schema)
	defer builder.Release()
	return builder.NewRecordBatch()
}
