package columns

import (
	"iter"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/encoded"
)

const (
	// MaxPartBytes is the most of a batch that is cast, checked and encoded at a time.
	// A dictionary can stand for far more than its own size.
	MaxPartBytes = 8 << 20
	// MaxRowBytes is the limit for a part of one row.
	MaxRowBytes = 120 << 20
)

// A Part is a range of a batch's rows.
type Part struct {
	Start, Rows int
	// Bytes is about what the rows take in plain types.
	Bytes int64
}

// Split cuts a batch into parts of at most maxBytes, or else of one row. It
// measures what [Conform] would make of them for schema to: a dictionary's values
// count as often as they are used, and absent columns as their nulls.
func Split(batch arrow.RecordBatch, to *arrow.Schema, maxBytes int64) iter.Seq[Part] {
	const mostRows = 64 << 10
	return func(yield func(Part) bool) {
		size, total := sumOf(to.Fields(), func(name string) arrow.Array { return columnNamed(batch, name) }), int(batch.NumRows())
		for p := (Part{Rows: mostRows}); p.Start < total; p.Start, p.Rows = p.Start+p.Rows, min(2*p.Rows, mostRows) {
			for p.Rows = min(p.Rows, total-p.Start); ; p.Rows = int(max(1, int64(p.Rows)*maxBytes/p.Bytes)) {
				if p.Bytes = size(p.Start, p.Start+p.Rows); p.Bytes <= maxBytes || p.Rows == 1 {
					break
				}
			}
			if !yield(p) {
				return
			}
		}
	}
}

// A sizer returns the bytes in the rows from start up to end.
type sizer func(start, end int) int64

func sumOf(fields []arrow.Field, named func(string) arrow.Array) sizer {
	var each int64
	var sizers []sizer
	for _, f := range fields {
		each += rowBytes(f.Type)
		if _, fixed := storage(f.Type).(arrow.FixedWidthDataType); !fixed {
			sizers = append(sizers, contentOf(f.Type, named(f.Name)))
		}
	}
	return func(start, end int) int64 {
		n := each * int64(end-start)
		for _, size := range sizers {
			n += size(start, end)
		}
		return n
	}
}

func rowByRow(arr arrow.Array, size func(row int) int64) sizer {
	return func(start, end int) (n int64) {
		for row := start; row < end; row++ {
			if arr.IsValid(row) {
				n += size(row)
			}
		}
		return n
	}
}

// rowBytes is what every row of a plain type takes, null or not.
func rowBytes(dt arrow.DataType) (n int64) {
	switch t := storage(dt).(type) {
	case *arrow.StructType:
		for _, f := range t.Fields() {
			n += rowBytes(f.Type)
		}
		return n
	case arrow.FixedWidthDataType:
		return int64(t.Bytes())
	}
	return 4 // an offset
}

func sizeOf(to arrow.DataType, arr arrow.Array) sizer {
	each, content := rowBytes(to), contentOf(to, arr)
	return func(start, end int) int64 { return each*int64(end-start) + content(start, end) }
}

// contentOf measures the text and the items that come on top of [rowBytes].
func contentOf(to arrow.DataType, arr arrow.Array) sizer {
	nothing := func(int, int) int64 { return 0 }
	if _, fixed := storage(to).(arrow.FixedWidthDataType); fixed || arr == nil || arr.Len() == 0 {
		return nothing
	}
	switch a := arr.(type) {
	case array.ExtensionArray:
		return contentOf(to, a.Storage())
	case *array.Dictionary:
		return entriesContent(to, a)
	case *array.RunEndEncoded:
		size := contentOf(to, a.Values())
		return rowByRow(arr, func(row int) int64 {
			run := encoded.FindPhysicalIndex(a.Data(), a.Offset()+row)
			return size(run, run+1)
		})
	case *array.Struct:
		whole, each := sumOf(to.(*arrow.StructType).Fields(), func(name string) arrow.Array { return fieldNamed(a, name) }), rowBytes(to)
		return func(start, end int) int64 { return whole(start, end) - each*int64(end-start) }
	case array.ListLike:
		return itemsOf(to.(arrow.ListLikeType), a)
	case array.BinaryLike:
		return func(start, end int) int64 {
			return a.ValueOffset64(end-1) + int64(a.ValueLen(end-1)) - a.ValueOffset64(start)
		}
	case array.ViewLike:
		return rowByRow(arr, func(row int) int64 { return int64(a.ValueHeader(row).Len()) })
	case *array.FixedSizeBinary:
		return func(start, end int) int64 { return int64(width(a.DataType())) * int64(end-start) }
	}
	return nothing
}

func entriesContent(to arrow.DataType, arr *array.Dictionary) sizer {
	const atOnce = 1024
	size := contentOf(to, arr.Dictionary())
	sizeOfEntry := func(entry int) int64 { return size(entry, entry+1) }
	if texts, ok := arr.Dictionary().(*array.String); ok && texts.Len() > 0 {
		offsets := texts.ValueOffsets()
		sizeOfEntry = func(entry int) int64 { return int64(offsets[entry+1] - offsets[entry]) }
	}
	var entries []int
	return func(start, end int) (n int64) {
		for ; start < end; start += atOnce {
			entries = entriesOf(arr, selection{start: start, n: min(atOnce, end-start)}, entries)
			for _, entry := range entries {
				if entry >= 0 {
					n += sizeOfEntry(entry)
				}
			}
		}
		return n
	}
}

func itemsOf(to arrow.ListLikeType, list array.ListLike) sizer {
	var items sizer
	if m, ok := to.(*arrow.MapType); ok {
		pairs := list.ListValues().(*array.Struct)
		keys, values := sizeOf(m.KeyType(), pairs.Field(0)), sizeOf(m.ItemType(), pairs.Field(1))
		items = func(start, end int) int64 { return keys(start, end) + values(start, end) }
	} else {
		items = sizeOf(to.Elem(), list.ListValues())
	}
	span := func(first, last int) int64 {
		start, _ := list.ValueOffsets(first)
		if _, end := list.ValueOffsets(last); end > start {
			return items(int(start), int(end))
		}
		return 0
	}
	if id := list.DataType().ID(); id == arrow.LIST_VIEW || id == arrow.LARGE_LIST_VIEW {
		return rowByRow(list, func(row int) int64 { return span(row, row) })
	}
	return func(start, end int) int64 { return span(start, end-1) }
}
