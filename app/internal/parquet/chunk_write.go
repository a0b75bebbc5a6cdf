package parquet

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"math/bits"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/errgroup"

	"github.com/holonomy-go/holonomy/app/internal/parallel"
	"github.com/holonomy-go/holonomy/app/internal/parquet/bloom"
	"github.com/holonomy-go/holonomy/app/internal/parquet/compress"
	"github.com/holonomy-go/holonomy/app/internal/parquet/encoding"
	"github.com/holonomy-go/holonomy/app/internal/parquet/format"
	"github.com/holonomy-go/holonomy/ports"
)

// A page ends once it has this many bytes of values, or this many entries.
const (
	pageBytes   = 512 << 10
	pageEntries = 128 << 10
)

// A chunkWriter turns one leaf's levels and values into finished pages.
type chunkWriter struct {
	leaf   *Leaf
	codec  compress.Codec
	key    *Key // nil for plaintext
	sealer *sealer
	at     place
	// isLookedUp gives each chunk a Bloom filter.
	isLookedUp bool
	// helpers, if set, finish pages while the next are gathered.
	helpers *errgroup.Group

	// The page being gathered.
	defs, reps []uint8
	plain      []byte
	entries    int
	values     int

	// The chunk so far.
	encoder        valueEncoder
	dictionaryPage page
	pages          []*page
	meta           format.ColumnMetaData
	summary        pageSummary
	hashes         valueHashes
	filter         bloom.Filter // set by endPages
	rawBytes       int64
}

// A page is finished: it has its header, and is compressed and sealed.
type page struct {
	data         []byte
	uncompressed int // the length that data would have with no codec
}

// scratch is what a chunkWriter needs only during a call. It is shared, so that
// thousands of columns do not each keep their own.
type scratch struct {
	at           []int32
	indices      []uint32
	body, packed []byte
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// add takes whole rows.
func (c *chunkWriter) add(arr arrow.Array, in entries) error {
	s := scratches.Get().(*scratch)
	defer scratches.Put(s)
	n, count := c.leaf.node, len(in.at)
	if in.at == nil {
		count = arr.Len()
	}
	s.at, _ = encoding.Extend(s.at[:0], count)
	var defs []uint8
	if n.def > 0 {
		c.defs, defs = encoding.Extend(c.defs, count)
		encoding.Fill(defs, n.def)
	}
	if n.rep > 0 {
		c.reps = append(c.reps, in.reps...)
	}
	if in.at == nil {
		for i := range s.at {
			s.at[i] = int32(i)
		}
	} else {
		s.at = s.at[:0]
		for i, at := range in.at {
			if at >= 0 {
				s.at = append(s.at, at)
			} else {
				defs[i] = in.defs[i]
			}
		}
	}
	before := len(c.plain)
	c.plain = appendPlain(c.plain, c.leaf, arr, s.at)
	c.entries, c.values = c.entries+count, c.values+len(s.at)
	// A null counts as the room that it takes when it is read.
	c.rawBytes += int64(len(c.plain) - before + (count-len(s.at))*max(arrowWidth(c.leaf.Type), 1))
	if len(c.plain) >= pageBytes || c.entries >= pageEntries {
		return c.endPage(s, false)
	}
	return nil
}

func (c *chunkWriter) endPage(s *scratch, last bool) error {
	s.body = appendLevels(s.body[:0], c.reps, c.leaf.node.rep)
	s.body = appendLevels(s.body, c.defs, c.leaf.node.def)
	c.plain = slices.Grow(c.plain, encoding.Slack)
	used := c.encoder.encode(s, c.leaf, c.plain, c.values, last)
	// Half the limit leaves room for a codec that makes a page larger.
	if len(s.body) > maxPageBytes/2 || c.entries > maxPageBytes/2 {
		return ports.Errorf(ports.ErrInvalid, "column %q: a row is larger than the limit of %d MiB", c.leaf.Path.String(), maxPageBytes>>21)
	}
	if c.at.page = len(c.pages); c.at.page == maxOrdinal {
		return ports.Errorf(ports.ErrInvalid, "column %q: a row group holds at most %d pages; lower write.row_group_size", c.leaf.Path.String(), maxOrdinal)
	}
	header := format.PageHeader{Type: format.DataPage, Data: &format.DataPageHeader{
		NumValues: int32(c.entries), Encoding: used, DefEncoding: format.RLE, RepEncoding: format.RLE,
	}}
	c.countPage(header.Type, used)
	c.summarize(s, used)
	c.pages = append(c.pages, c.finishSoon(s, header))
	c.meta.NumValues += int64(c.entries)
	c.defs, c.reps, c.plain, c.entries, c.values = c.defs[:0], c.reps[:0], c.plain[:0], 0, 0
	return nil
}

// summarize notes the page that has just been encoded. A dictionary's values are hashed once, when the chunk ends.
func (c *chunkWriter) summarize(s *scratch, used format.Encoding) {
	values := c.plain
	dictionary, size := c.encoder.dictionaryPage()
	isIndexed := used == format.RLEDictionary
	if isIndexed && size < c.values/2 { // it is quicker to compare each distinct value once
		s.packed = appendChosen(s.packed[:0], c.leaf, dictionary, size, s.indices)
		values = s.packed
	}
	c.summary.add(c.leaf, values, rowsIn(c.entries, c.reps), c.entries-c.values)
	if c.isLookedUp && !isIndexed {
		c.hashes.add(c.leaf, c.plain, c.values)
	}
}

// rowsIn counts the rows that begin among some entries. reps is empty for a leaf that is in no list.
func rowsIn(entries int, reps []uint8) int {
	if len(reps) == 0 {
		return entries
	}
	return bytes.Count(reps, []byte{0})
}

func appendLevels(dst []byte, levels []uint8, highest uint8) []byte {
	if highest == 0 {
		return dst
	}
	start := len(dst)
	dst = encoding.AppendRLE(append(dst, 0, 0, 0, 0), levels, uint(bits.Len8(highest)))
	binary.LittleEndian.PutUint32(dst[start:], uint32(len(dst)-start-lengthBytes))
	return dst
}

// finishSoon takes s.body, and returns a page that is set once the helpers are done.
func (c *chunkWriter) finishSoon(s *scratch, header format.PageHeader) *page {
	p, at := new(page), c.at
	if c.helpers == nil {
		*p = c.finish(s, at, header, s.body)
		return p
	}
	own := scratches.Get().(*scratch)
	own.body, s.body = s.body, own.body
	c.helpers.Go(func() (err error) {
		defer parallel.Catch(&err)
		defer scratches.Put(own)
		*p = c.finish(own, at, header, own.body)
		return nil
	})
	return p
}

// finish compresses a page, and then seals it or gives it a checksum. It may run on any goroutine.
func (c *chunkWriter) finish(s *scratch, at place, header format.PageHeader, body []byte) page {
	header.UncompressedSize = int32(len(body))
	if c.codec != compress.None {
		s.packed = c.codec.Append(s.packed[:0], body)
		body = s.packed
	}
	var data []byte
	if c.key == nil {
		header.CompressedSize, header.CRC = int32(len(body)), new(int32(crc32.ChecksumIEEE(body)))
		data = append(format.Append(nil, header), body...)
	} else {
		headerModule, pageModule := pageModules(header.Type == format.DictionaryPage)
		header.CompressedSize = int32(len(body) + sealOverhead)
		data = c.sealer.seal(nil, format.Append(nil, header), at.aad(headerModule))
		data = c.sealer.seal(slices.Grow(data, len(body)+sealOverhead), body, at.aad(pageModule))
	}
	return page{data, len(data) - len(body) + int(header.UncompressedSize)}
}

func pageModules(dictionary bool) (header, page module) {
	if dictionary {
		return moduleDictionaryPageHeader, moduleDictionaryPage
	}
	return moduleDataPageHeader, moduleDataPage
}

func (c *chunkWriter) countPage(kind format.PageType, used format.Encoding) {
	if c.key != nil {
		c.key.Spend(2) // for the header and the body
	}
	if !slices.Contains(c.meta.Encodings, used) {
		c.meta.Encodings = append(c.meta.Encodings, used)
	}
	for i, seen := range c.meta.EncodingStats {
		if seen.PageType == kind && seen.Encoding == used {
			c.meta.EncodingStats[i].Count++
			return
		}
	}
	c.meta.EncodingStats = append(c.meta.EncodingStats, format.PageEncodingStats{PageType: kind, Encoding: used, Count: 1})
}

// endPages finishes the last data page, and the dictionary page and the Bloom filter if there are any.
func (c *chunkWriter) endPages() error {
	s := scratches.Get().(*scratch)
	defer scratches.Put(s)
	if c.entries > 0 {
		if err := c.endPage(s, true); err != nil {
			return err
		}
	}
	values, count := c.encoder.dictionaryPage()
	if c.isLookedUp {
		c.hashes.add(c.leaf, values, count)
		c.filter = c.hashes.filter()
		c.hashes = nil
	}
	if count > 0 {
		header := format.PageHeader{Type: format.DictionaryPage, Dictionary: &format.DictionaryPageHeader{NumValues: int32(count)}}
		c.countPage(header.Type, format.Plain)
		c.dictionaryPage = c.finish(s, c.at, header, values)
	}
	return nil
}

// take returns the chunk, which is to be stored at offset, and starts the next.
func (c *chunkWriter) take(offset int64) (parts [][]byte, _ endedChunk) {
	meta := c.meta
	meta.Type, meta.Path, meta.Codec = c.leaf.Physical, c.leaf.StoredPath, int32(c.codec)
	meta.Encodings = append(meta.Encodings, format.RLE)
	meta.DataPageOffset = offset + int64(len(c.dictionaryPage.data))
	meta.Statistics = c.summary.extremes.statistics(c.leaf, c.summary.nulls)
	ended := endedChunk{meta: &meta, filter: c.filter}
	ended.index = c.storeIndex(c.summary.columnIndex(), c.locations(meta.DataPageOffset))
	if c.dictionaryPage.data != nil {
		meta.DictionaryPageOffset, c.pages = offset, slices.Insert(c.pages, 0, &c.dictionaryPage)
	}
	for _, p := range c.pages {
		parts = append(parts, p.data)
		meta.TotalCompressedSize += int64(len(p.data))
		meta.TotalUncompressedSize += int64(p.uncompressed)
	}
	c.meta, c.pages, c.dictionaryPage, c.rawBytes = format.ColumnMetaData{}, nil, page{}, 0
	c.summary, c.filter = pageSummary{}, nil
	c.encoder.reset()
	if cap(c.plain) > 4*pageBytes { // or every column could come to hold its worst page
		c.plain = nil
	}
	return parts, ended
}

// locations says where the data pages are, if the first is at offset.
func (c *chunkWriter) locations(offset int64) (pages []format.PageLocation) {
	for i, p := range c.pages {
		size := int32(len(p.data))
		pages = append(pages, format.PageLocation{Offset: offset, Size: size, FirstRow: c.summary.firstRows[i]})
		offset += int64(size)
	}
	return pages
}
