package parquet

import (
	"errors"
	"slices"

	"github.com/holonomy-go/holonomy/app/internal/parquet/compress"
	"github.com/holonomy-go/holonomy/app/internal/parquet/format"
	"github.com/holonomy-go/holonomy/ports"
)

// An Entry is a key and its value in a footer.
type Entry = format.KeyValue

// Entries returns a copy of the footer's entries.
func (f *File) Entries() []Entry { return slices.Clone(f.meta.KeyValues) }

// A Range is some rows. End is the first row after them.
type Range struct{ Start, End int64 }

// A Source is a file whose pages are read in order, by one goroutine.
type Source struct {
	Footer *File
	Keys   Keys
	// Fetch is called for little at a time, so it should read ahead.
	Fetch Fetch
	// FetchApart reads page indexes and Bloom filters, which lie apart from the pages.
	FetchApart Fetch
}

// NewWriterLike starts a file that has the schema of source, and takes its rows by
// [Writer.Copy]. Of opts it uses only the keys. Its buffers take turns: by the time
// that a call of emit returns, emit must be done with the parts of the call before.
//
// The file keeps the name of source's writer, whose pages and statistics it holds.
// Every reader goes by that name to know what to distrust.
func NewWriterLike(source *File, entries []Entry, opts WriterOptions, emit func([][]byte) error) (*Writer, error) {
	w := &Writer{opts: opts, emit: emit, offset: int64(len(magicPlain))}
	w.meta = format.FileMetaData{
		Version: source.meta.Version, Schema: source.meta.Schema, KeyValues: entries,
		CreatedBy: source.meta.CreatedBy, ColumnOrders: source.meta.ColumnOrders,
	}
	w.footerBytes = len(format.Append(nil, w.meta))
	if err := w.startChunks(source.Leaves); err != nil {
		return nil, err
	}
	return w, nil
}

// Copy writes the rows of the file that [NewWriterLike] was given, but for those in
// drop, which must be rising and apart. A chunk keeps its page index and its Bloom
// filter, which are made anew if it changes. The statistics in pages' headers are left out.
func (w *Writer) Copy(from Source, drop []Range) error {
	c := &copier{source: from, writer: w, out: output{writer: w}, elements: leafElements(from.Footer.meta.Schema)}
	if len(drop) > 0 {
		c.sharesDictionary = from.Footer.sharedDictionaries()
	}
	var first int64
	for group := range from.Footer.Groups() {
		rows := Range{first, first + from.Footer.GroupRows(group)}
		for len(drop) > 0 && drop[0].End <= rows.Start {
			drop = drop[1:]
		}
		if err := c.copyGroup(group, within(drop, rows)); err != nil {
			return err
		}
		first = rows.End
	}
	return c.out.flush()
}

// within returns the parts of some ranges that are in rows, counted from the start of rows.
func within(ranges []Range, rows Range) (parts []Range) {
	for _, r := range ranges {
		if r.Start >= rows.End {
			break
		}
		if part := (Range{max(r.Start, rows.Start), min(r.End, rows.End)}); part.Start < part.End {
			parts = append(parts, Range{part.Start - rows.Start, part.End - rows.Start})
		}
	}
	return parts
}

func leafElements(schema []format.SchemaElement) []format.SchemaElement {
	return slices.DeleteFunc(slices.Clone(schema[1:]), func(e format.SchemaElement) bool { return e.NumChildren > 0 })
}

// A copier writes one chunk after another, and holds a page at a time.
type copier struct {
	source   Source
	writer   *Writer
	out      output
	elements []format.SchemaElement // of the leaves
	// sharesDictionary is nil if the file loses no rows.
	sharesDictionary []bool

	// placed are the data pages of the chunk in hand, with entries in place of rows.
	placed []format.PageLocation

	fetched, inflated, body, packed []byte
}

func (c *copier) copyGroup(index int, drop []Range) error {
	source := &c.source.Footer.meta.RowGroups[index]
	group := format.RowGroup{NumRows: source.NumRows, SortingColumns: source.SortingColumns, FileOffset: c.out.offset()}
	for _, r := range drop {
		group.NumRows -= r.End - r.Start
	}
	if group.NumRows == 0 {
		return nil
	}
	if len(c.writer.meta.RowGroups) == maxOrdinal {
		return ports.Errorf(errors.ErrUnsupported,
			"it has more than %d row groups, which is the limit; write it again with larger ones", maxOrdinal)
	}
	group.Ordinal = new(int16(len(c.writer.meta.RowGroups)))
	var chunks []endedChunk
	for leaf, to := range c.writer.chunks {
		from, err := c.source.Footer.Chunk(index, leaf, c.source.Keys)
		if err != nil {
			return err
		}
		to.at.page = 0
		to.codec = compress.Codec(from.meta.Codec)
		to.meta = format.ColumnMetaData{Type: from.meta.Type, Path: to.leaf.StoredPath, Codec: from.meta.Codec}
		c.placed = nil
		rebuilt, err := c.copyChunk(to, from, source.NumRows, drop)
		if err != nil {
			return from.wrap(err)
		}
		ended, err := c.endChunk(to, from, rebuilt)
		if err != nil {
			return from.wrap(err)
		}
		chunks = append(chunks, ended)
	}
	filters, err := c.writer.endGroup(group, chunks)
	if err != nil {
		return err
	}
	return c.out.write(filters...)
}

// copyChunk returns nil if the pages stay as they are.
func (c *copier) copyChunk(to *chunkWriter, from *Chunk, rows int64, drop []Range) (*rebuilder, error) {
	if from.sealer != nil && to.key == nil {
		return nil, ports.Errorf(ports.ErrInvalid, "it is encrypted, and a copy would store it in plaintext")
	}
	if values := from.meta.NumValues; values < rows || (values > rows && from.leaf.node.rep == 0) {
		return nil, corrupt("its values do not fit the rows of its row group")
	}
	mayHoldDropped := c.sharesDictionary != nil && c.sharesDictionary[from.leaf.index]
	if len(drop) == 0 && !mayHoldDropped {
		return nil, c.copyPages(to, from)
	}
	s := &sieve{copier: c, to: to, from: from, rows: rows, drop: drop}
	if err := s.findUsedValues(); err != nil {
		return nil, err
	}
	if len(drop) == 0 && !slices.Contains(s.used, false) {
		return nil, c.copyPages(to, from)
	}
	return s.rebuild()
}

// copyPages changes nothing in a page, unless it is of version 2 and is to be sealed.
func (c *copier) copyPages(to *chunkWriter, from *Chunk) error {
	to.meta.Encodings = slices.Clone(from.meta.Encodings)
	to.meta.Statistics = from.meta.Statistics
	pages := streamPages(from, c.source.Fetch, &c.fetched)
	return pages.each(func(header format.PageHeader, body []byte) error {
		if header.Type == format.DataPageV2 && to.key != nil {
			return c.putAsV1(to, &pages, header, body)
		}
		return c.put(to, header, body)
	})
}

// putAsV1 is needed because Arrow seals the whole of a version 2 page, and parquet-java only its values.
func (c *copier) putAsV1(to *chunkWriter, pages *pageReader, header format.PageHeader, body []byte) error {
	reps, defs, values, err := pages.splitV2(&c.inflated, header, body)
	if err != nil {
		return err
	}
	c.body = c.body[:0]
	if to.leaf.node.rep > 0 {
		c.body = appendLengthPrefixed(c.body, reps)
	}
	if to.leaf.node.def > 0 {
		c.body = appendLengthPrefixed(c.body, defs)
	}
	c.body = append(c.body, values...)
	return c.pack(to, headerV1(int(header.DataV2.NumValues), header.DataV2.Encoding), c.body)
}
