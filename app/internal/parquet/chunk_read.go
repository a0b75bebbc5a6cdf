package parquet

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/holonomy-go/holonomy/app/internal/parquet/compress"
	"github.com/holonomy-go/holonomy/app/internal/parquet/encoding"
	"github.com/holonomy-go/holonomy/app/internal/parquet/format"
	"github.com/holonomy-go/holonomy/internal/recycle"
)

var errPage = corrupt("a page is damaged: %v", encoding.ErrMalformed)

// levelStep is how many level entries are decoded at a time.
const levelStep = 16 << 10

// A chunkReader decodes a chunk a number of rows at a time.
type chunkReader struct {
	pages  pageReader
	values valueDecoder
	unread int64 // entries in the pages still to come

	// row is the next to be read, and the pages before wanted need no decoding.
	row, wanted int64
	// If the chunk is narrowed, pages reads run, and runs come after that.
	run  *pageRun
	runs []*pageRun

	// The current page.
	storage    []byte
	left       int // entries not yet handed out
	defsDecode encoding.RLE[uint8]
	repsDecode encoding.RLE[uint8]
	ahead      []uint8 // repetition levels decoded in the search for a row's end
	aheadStore []uint8

	// The result of the last read.
	defs, reps []uint8
}

func newChunkReader(c *Chunk, fetch Fetch, mem memory.Allocator) *chunkReader {
	return &chunkReader{
		pages: newPageReader(c, fetch), values: valueDecoder{leaf: c.leaf, mem: mem},
		unread: c.meta.NumValues, runs: c.runs,
	}
}

// longestFirst is the order of work in which no processor waits long for another's last column.
func longestFirst(a, b *chunkReader) int {
	return cmp.Compare(b.pages.meta.TotalUncompressedSize, a.pages.meta.TotalUncompressedSize)
}

// advance loads pages until one has entries, or none is left.
func (r *chunkReader) advance() error {
	for r.left == 0 && r.unread > 0 && !r.endsRun() {
		header, body, err := r.pages.next()
		switch {
		case err != nil, r.passOver(header):
		case header.Type == format.DictionaryPage && header.Dictionary != nil:
			// The dictionary outlives the page, so it gets storage of its own.
			if body, err = r.pages.inflate(new([]byte), body, int(header.UncompressedSize)); err == nil {
				err = r.values.setDictionary(body, int(header.Dictionary.NumValues))
			}
		case header.Type == format.DataPage && header.Data != nil:
			err = r.startV1(header, body)
		case header.Type == format.DataPageV2 && header.DataV2 != nil:
			err = r.startV2(header, body)
		case header.Type == format.DictionaryPage, header.Type == format.DataPage, header.Type == format.DataPageV2:
			err = corrupt("a page header is damaged: it does not fit the page's type")
		default:
			err = r.pages.beyondUs("it has a page of type number %d", header.Type)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// pageMemory holds decompressed pages, so that each row group need not take fresh memory for them.
var pageMemory recycle.Allocator

func (r *chunkReader) makeRoom(header format.PageHeader) {
	size := int(header.UncompressedSize)
	if size > cap(r.storage) && compress.Codec(r.pages.meta.Codec) != compress.None {
		pageMemory.Free(r.storage)
		r.storage = pageMemory.Allocate(size)
	}
}

func (r *chunkReader) close() {
	r.values.release()
	pageMemory.Free(r.storage)
	r.storage = nil
}

func (r *chunkReader) startV1(header format.PageHeader, body []byte) error {
	r.makeRoom(header)
	body, err := r.pages.inflate(&r.storage, body, int(header.UncompressedSize))
	if err != nil {
		return err
	}
	cut := func(highest uint8, used format.Encoding) (levels []byte) {
		switch {
		case highest == 0:
		case used != format.RLE:
			err = unsupported("its levels are in encoding number %d", used)
		default:
			var ok bool
			if levels, body, ok = cutLengthPrefixed(body); !ok {
				err = errPage
			}
		}
		return levels
	}
	n, h := r.values.leaf.node, header.Data
	reps := cut(n.rep, h.RepEncoding)
	defs := cut(n.def, h.DefEncoding)
	if err != nil {
		return err
	}
	return r.start(h.NumValues, h.Encoding, reps, defs, body)
}

func cutLengthPrefixed(b []byte) (value, rest []byte, ok bool) {
	if len(b) < lengthBytes || uint64(binary.LittleEndian.Uint32(b)) > uint64(len(b)-lengthBytes) {
		return nil, nil, false
	}
	end := lengthBytes + int(binary.LittleEndian.Uint32(b))
	return b[lengthBytes:end], b[end:], true
}

func (r *chunkReader) startV2(header format.PageHeader, body []byte) (err error) {
	r.makeRoom(header)
	reps, defs, values, err := r.pages.splitV2(&r.storage, header, body)
	if err != nil {
		return err
	}
	return r.start(header.DataV2.NumValues, header.DataV2.Encoding, reps, defs, values)
}

// splitV2 returns the parts of a version 2 page, decompressed into *storage if they need it.
func (r *pageReader) splitV2(
	storage *[]byte, header format.PageHeader, body []byte,
) (reps, defs, values []byte, err error) {
	h := header.DataV2
	levels := int64(h.RepLength) + int64(h.DefLength)
	if h.RepLength < 0 || h.DefLength < 0 || levels > int64(min(len(body), int(header.UncompressedSize))) {
		return nil, nil, nil, errPage
	}
	values = body[levels:]
	if h.Compressed == nil || *h.Compressed || r.producer.alwaysCompresses() {
		values, err = r.inflate(storage, values, int(header.UncompressedSize)-int(levels))
	}
	return body[:h.RepLength], body[h.RepLength:levels], values, err
}

func (r *chunkReader) start(entries int32, used format.Encoding, reps, defs, values []byte) error {
	if entries < 0 || int64(entries) > r.unread {
		return corrupt("its pages hold more values than its metadata says")
	}
	if err := r.checkRows(int(entries), reps); err != nil {
		return err
	}
	n := r.values.leaf.node
	r.left, r.unread = int(entries), r.unread-int64(entries)
	r.repsDecode = encoding.NewRLE[uint8](reps, uint(bits.Len8(n.rep)))
	r.defsDecode = encoding.NewRLE[uint8](defs, uint(bits.Len8(n.def)))
	return r.values.setPage(used, values, r.left)
}

// read decodes the levels and values of the next rows.
func (r *chunkReader) read(rows int) error {
	n := r.values.leaf.node
	places := max(rows, len(r.reps)+len(r.reps)/32) // lists are likely to be as long as the last time
	r.defs, r.reps = r.defs[:0], r.reps[:0]
	r.values.begin(places)
	r.row += int64(rows)
	for done := false; !done; {
		if err := r.advance(); err != nil {
			return err
		}
		if r.left == 0 {
			break
		}
		entries := min(rows, r.left)
		if n.rep == 0 {
			rows -= entries
			done = rows == 0
		} else {
			var err error
			if entries, done, err = r.readRepetitions(&rows); err != nil {
				return err
			}
		}
		present := entries
		if n.def > 0 {
			var defs []uint8
			r.defs, defs = encoding.Extend(r.defs, entries)
			if r.defsDecode.Read(defs) != nil {
				return errPage
			}
			present = bytes.Count(defs, []byte{n.def})
		}
		if err := r.values.read(present); err != nil {
			return err
		}
		r.left -= entries
	}
	if rows > 0 {
		return corrupt("it has fewer rows than its row group")
	}
	return nil
}

// readRepetitions takes entries up to the start of the first row that is not
// wanted, and counts rows down. A row may go on in the next page.
func (r *chunkReader) readRepetitions(rows *int) (entries int, done bool, err error) {
	if len(r.ahead) == 0 {
		r.aheadStore, r.ahead = encoding.Extend(r.aheadStore[:0], min(r.left, levelStep))
		if r.repsDecode.Read(r.ahead) != nil || (len(r.reps) == 0 && r.ahead[0] != 0) {
			return 0, false, errPage
		}
	}
	entries = len(r.ahead)
	if starts := bytes.Count(r.ahead, []byte{0}); starts <= *rows {
		*rows -= starts
	} else {
		entries, done = startOfRow(r.ahead, *rows), true
		*rows = 0
	}
	r.reps, r.ahead = append(r.reps, r.ahead[:entries]...), r.ahead[entries:]
	if len(r.reps) > maxBatchBytes/max(8, r.values.width()) {
		return 0, false, errTooLarge
	}
	return entries, done, nil
}

var errTooLarge = unsupported("a few of its rows unpack to more than %d MiB", maxBatchBytes>>20)

// finish checks that every entry has been read.
func (r *chunkReader) finish() error {
	if r.left > 0 || (r.unread > 0 && r.run == nil) {
		return corrupt("it has more rows than its row group")
	}
	return nil
}
