package parquet

import (
	"encoding/binary"
	"hash/crc32"
	"slices"

	"github.com/holonomy-go/holonomy/app/internal/parquet/format"
	"github.com/holonomy-go/holonomy/domain/filter"
)

const (
	// maxIndexBytes is enough for thousands of pages. A chunk with a longer index is read without it.
	maxIndexBytes = 256 << 10
	checksumBytes = 4
)

// checksumOf returns what follows each index and Bloom filter in our files, outside the length that the
// footer gives it. Parquet has no checksum for them, and one changed bit could hide a row.
func checksumOf(parts ...[]byte) []byte {
	var sum uint32
	for _, part := range parts {
		sum = crc32.Update(sum, crc32.IEEETable, part)
	}
	return binary.LittleEndian.AppendUint32(nil, sum)
}

// HasOwnIndexes reports whether Holonomy wrote the file. Damage to its indexes and Bloom filters is then noticed.
func (f *File) HasOwnIndexes() bool { return f.producer.isHolonomy() }

// apart locates an index or a Bloom filter, with its checksum. It returns nil for none.
func (c *Chunk) apart(offset, length, limit int64) *Piece {
	if offset <= 0 || length <= 0 || length > limit {
		return nil
	}
	if c.producer.isHolonomy() {
		length += checksumBytes
	}
	if length > c.dataEnd-offset {
		return nil
	}
	return &Piece{Offset: offset, Length: length}
}

// withoutChecksum takes the Data of a piece from [Chunk.apart].
func (c *Chunk) withoutChecksum(stored []byte) ([]byte, error) {
	if !c.producer.isHolonomy() {
		return stored, nil
	}
	end := len(stored) - checksumBytes
	if !slices.Equal(stored[end:], checksumOf(stored[:end])) {
		return nil, errUnusable
	}
	return stored[:end], nil
}

func (c *Chunk) decodeIndex(stored []byte, m module, into any) error {
	stored, err := c.withoutChecksum(stored)
	if err != nil {
		return err
	}
	return c.decodeModule(stored, m, into)
}

// unusable returns nil where a read can do without an index or a Bloom filter, and give the same rows.
// What we have sealed fails only if the file was changed, and that is never passed over.
func (c *Chunk) unusable() error {
	if c.sealer != nil && c.producer.isHolonomy() {
		return c.wrap(errAuthentication)
	}
	return nil
}

// OffsetIndex locates what [Chunk.SetOffsetIndex] needs. It returns nil if there is nothing to fetch.
func (c *Chunk) OffsetIndex() *Piece {
	if c.locations != nil || (c.leaf.node.rep > 0 && !c.producer.startsPagesWithRows()) {
		return nil
	}
	return c.apart(c.entry.OffsetIndexOffset, int64(c.entry.OffsetIndexLength), maxIndexBytes)
}

// SetOffsetIndex lets [Chunk.Narrow] leave out pages. It overwrites stored.
func (c *Chunk) SetOffsetIndex(stored []byte) error {
	var index format.OffsetIndex
	if c.decodeIndex(stored, moduleOffsetIndex, &index) != nil {
		return c.unusable()
	}
	if c.isCoveredBy(index.Pages) {
		c.locations = index.Pages
	}
	return nil
}

// isCoveredBy reports whether some pages follow one another up to the chunk's end, and share out its rows.
// Whether each has the rows that it should is checked when it is read.
func (c *Chunk) isCoveredBy(pages []format.PageLocation) bool {
	if len(pages) == 0 || pages[0].FirstRow != 0 || pages[0].Offset < c.meta.DataPageOffset {
		return false
	}
	end, lastRow := pages[0].Offset, int64(-1)
	for _, page := range pages {
		if page.Offset != end || page.Size <= 0 || page.FirstRow <= lastRow {
			return false
		}
		end += int64(page.Size)
		lastRow = page.FirstRow
	}
	return end == c.Offset+c.Length && lastRow < c.rows
}

func (c *Chunk) rowsOfPage(page int) Range {
	rows := Range{Start: c.locations[page].FirstRow, End: c.rows}
	if page+1 < len(c.locations) {
		rows.End = c.locations[page+1].FirstRow
	}
	return rows
}

// ColumnIndex locates what [Chunk.PageStats] needs. It returns nil if there is none that can be believed.
func (c *Chunk) ColumnIndex() *Piece {
	// Julian timestamps change their order round a leap day that only their calendar has.
	if c.leaf.node.rep > 0 || c.producer.hasWrongStatistics(c.leaf) || c.leaf.calendar != gregorian {
		return nil
	}
	return c.apart(c.entry.ColumnIndexOffset, int64(c.entry.ColumnIndexLength), maxIndexBytes)
}

// PageStats are what a column index says of one page.
type PageStats struct {
	Rows  Range
	Stats filter.Stats
}

// PageStats overwrites stored. It returns nil if the column index, or the offset index before it, was of no use.
func (c *Chunk) PageStats(stored []byte) ([]PageStats, error) {
	var index format.ColumnIndex
	if c.decodeIndex(stored, moduleColumnIndex, &index) != nil {
		return nil, c.unusable()
	}
	count := len(c.locations)
	if len(index.NullPages) != count || len(index.Min) != count || len(index.Max) != count {
		return nil, nil
	}
	var pages []PageStats
	for i := range count {
		rows := c.rowsOfPage(i)
		var stats format.Statistics
		if len(index.NullCounts) == count {
			stats.NullCount = &index.NullCounts[i]
		}
		// A writer with no bounds for a page may leave them empty, or call the page null though its count says not.
		if !index.NullPages[i] && len(index.Max[i]) > 0 {
			stats.Min, stats.Max = index.Min[i], index.Max[i]
		}
		page := PageStats{Rows: rows, Stats: c.statsFrom(&stats, rows.End-rows.Start)}
		if page.Stats.AllNull != index.NullPages[i] {
			page.Stats = filter.Stats{}
		}
		pages = append(pages, page)
	}
	return pages, nil
}
