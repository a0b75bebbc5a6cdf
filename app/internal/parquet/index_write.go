package parquet

import (
	"slices"
	"unicode/utf8"

	"github.com/holonomy-go/holonomy/app/internal/parquet/format"
	"github.com/holonomy-go/holonomy/domain/scalar"
)

// maxIndexBoundBytes is where a string's bound is cut in a column index, which has two for every page.
const maxIndexBoundBytes = 64

// A pageSummary gathers what a chunk's statistics and its page index say of its data pages.
type pageSummary struct {
	extremes  extremes
	nulls     int64
	rows      int64
	firstRows []int64
	bounds    format.ColumnIndex
	// isUnbounded is set if some page has no bounds. The chunk then has no column index.
	isUnbounded bool
}

// add takes a page's values as PLAIN, where each need be only once.
func (s *pageSummary) add(l *Leaf, plain []byte, rows, nulls int) {
	s.firstRows = append(s.firstRows, s.rows)
	s.rows += int64(rows)
	s.nulls += int64(nulls)
	var own extremes
	own.update(l, plain)
	s.extremes.merge(l, own)
	least, greatest, ok := indexBounds(l, own)
	s.isUnbounded = s.isUnbounded || !ok
	s.bounds.NullPages = append(s.bounds.NullPages, !own.any)
	s.bounds.Min = append(s.bounds.Min, least)
	s.bounds.Max = append(s.bounds.Max, greatest)
	s.bounds.NullCounts = append(s.bounds.NullCounts, int64(nulls))
}

// columnIndex may return nil.
func (s *pageSummary) columnIndex() *format.ColumnIndex {
	if s.isUnbounded {
		return nil
	}
	return new(s.bounds)
}

// indexBounds are empty for a page of nulls.
func indexBounds(l *Leaf, e extremes) (least, greatest []byte, ok bool) {
	if !e.any {
		return nil, nil, true
	}
	if l.Physical != format.ByteArray {
		s := e.statistics(l, 0)
		return s.Min, s.Max, s.Min != nil
	}
	isText := l.Type.Kind == scalar.String
	least = append([]byte{}, cutBound(e.least, isText)...) // a copy, which keeps no long value alive
	greatest, ok = upperBound(e.greatest, isText)
	return least, greatest, ok
}

// cutBound cuts text between characters, since a bound must be a value of its column's type.
func cutBound(value []byte, isText bool) []byte {
	end := min(len(value), maxIndexBoundBytes)
	for isText && end > 0 && end < len(value) && !utf8.RuneStart(value[end]) {
		end--
	}
	return value[:end]
}

// upperBound returns a short value that is no less, if there is one.
func upperBound(value []byte, isText bool) ([]byte, bool) {
	if len(value) <= maxIndexBoundBytes {
		return value, true
	}
	prefix := append([]byte{}, cutBound(value, isText)...)
	for len(prefix) > 0 {
		last := len(prefix) - 1
		if !isText {
			if prefix[last] < 0xff {
				prefix[last]++
				return prefix, true
			}
			prefix = prefix[:last]
			continue
		}
		r, size := utf8.DecodeLastRune(prefix)
		prefix = prefix[:len(prefix)-size]
		if r != utf8.RuneError && utf8.ValidRune(r+1) {
			return utf8.AppendRune(prefix, r+1), true
		}
	}
	return nil, false
}

// A storedIndex is a chunk's page index, encoded, and sealed if the chunk is. Either half may be nil.
type storedIndex struct{ bounds, offsets []byte }

// storeIndex takes nil for a half that the chunk does not have.
func (c *chunkWriter) storeIndex(bounds *format.ColumnIndex, pages []format.PageLocation) (stored storedIndex) {
	if pages == nil { // bounds mean nothing without their pages
		return stored
	}
	stored.offsets = c.module(format.Append(nil, format.OffsetIndex{Pages: pages}), moduleOffsetIndex)
	if bounds != nil {
		stored.bounds = c.module(format.Append(nil, bounds), moduleColumnIndex)
	}
	return stored
}

// module seals a part of the chunk that is no page, if the chunk has a key.
func (c *chunkWriter) module(plain []byte, m module) []byte {
	if c.key == nil {
		return plain
	}
	c.key.Spend(1)
	return c.sealer.seal(nil, plain, c.at.aad(m))
}

// placeIndexes returns what goes before the footer, and enters it there. As in parquet-java's
// files, all the column indexes come first, and then all the offset indexes.
//
// A plaintext footer gives no offset for a sealed index, and so other readers pass over it. Otherwise
// arrow-rs, which has DataFusion and delta-rs on it, takes it for Thrift and refuses the whole file.
// Leaving out the length instead would make arrow-go refuse it.
func (w *Writer) placeIndexes() (stored []byte) {
	place := func(entry *format.ColumnChunk, index []byte) (offset int64, length int32) {
		if index == nil {
			return 0, 0
		}
		offset = w.offset + int64(len(stored))
		stored = append(stored, index...)
		stored = append(stored, checksumOf(index)...)
		if entry.Crypto != nil && !w.encryptsFooter() {
			offset = 0
		}
		return offset, int32(len(index))
	}
	entries := chunkEntries(&w.meta)
	for i, entry := range entries {
		entry.ColumnIndexOffset, entry.ColumnIndexLength = place(entry, w.indexes[i].bounds)
	}
	for i, entry := range entries {
		entry.OffsetIndexOffset, entry.OffsetIndexLength = place(entry, w.indexes[i].offsets)
	}
	return stored
}

// findIndexOffsets fills in those that [Writer.placeIndexes] leaves out: an index and its checksum end
// where the next index begins. A copy has its first writer's name, so any file may be one.
func (f *File) findIndexOffsets() {
	end := f.dataEnd
	fill := func(entry *format.ColumnChunk, offset *int64, length int32) {
		if length <= 0 {
			return
		}
		if entry.Crypto != nil && *offset == 0 {
			*offset = end - checksumBytes - int64(length)
		}
		end = *offset
	}
	entries := chunkEntries(&f.meta)
	for _, entry := range slices.Backward(entries) {
		fill(entry, &entry.OffsetIndexOffset, entry.OffsetIndexLength)
	}
	for _, entry := range slices.Backward(entries) {
		fill(entry, &entry.ColumnIndexOffset, entry.ColumnIndexLength)
	}
}

func chunkEntries(meta *format.FileMetaData) (entries []*format.ColumnChunk) {
	for _, group := range meta.RowGroups {
		for i := range group.Columns {
			entries = append(entries, &group.Columns[i])
		}
	}
	return entries
}
