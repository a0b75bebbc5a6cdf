package parquet

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"

	"github.com/holonomy-go/holonomy/app/internal/parquet/compress"
	"github.com/holonomy-go/holonomy/app/internal/parquet/format"
	"github.com/holonomy-go/holonomy/ports"
)

// streamPages reads a chunk through storage, which it reuses. The chunk does not change.
func streamPages(c *Chunk, fetch Fetch, storage *[]byte) pageReader {
	const window = 128 << 10
	return pageReader{Chunk: new(*c), fetch: fetch, window: window, storage: storage}
}

// each visits the pages that hold a chunk's values, authenticated and still compressed.
func (r *pageReader) each(visit func(format.PageHeader, []byte) error) error {
	for unread := r.meta.NumValues; unread > 0; {
		isFirst := !r.started
		header, body, err := r.next()
		if err != nil {
			return err
		}
		var entries int32
		switch {
		case header.Type == format.DictionaryPage && !isFirst:
			return r.misplacedDictionary()
		case header.Type == format.DictionaryPage && header.Dictionary != nil:
		case header.Type == format.DataPage && header.Data != nil:
			entries = header.Data.NumValues
		case header.Type == format.DataPageV2 && header.DataV2 != nil:
			entries = header.DataV2.NumValues
		case header.Type == format.DictionaryPage, header.Type == format.DataPage, header.Type == format.DataPageV2:
			return corrupt("a page header is damaged: it does not fit the page's type")
		default:
			return r.beyondUs("it has a page of type number %d", header.Type)
		}
		if entries < 0 || int64(entries) > unread {
			return corrupt("its pages hold more values than its metadata says")
		}
		unread -= int64(entries)
		if err := visit(header, body); err != nil {
			return err
		}
	}
	return nil
}

func (c *Chunk) misplacedDictionary() error {
	return c.beyondUs("it has a dictionary that is not its first page")
}

func headerV1(entries int, used format.Encoding) format.PageHeader {
	return format.PageHeader{Type: format.DataPage, Data: &format.DataPageHeader{
		NumValues: int32(entries), Encoding: used, DefEncoding: format.RLE, RepEncoding: format.RLE,
	}}
}

func appendLengthPrefixed(dst, value []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(dst, uint32(len(value))), value...)
}

// pack compresses a new page, and writes it. It may overwrite body.
func (c *copier) pack(to *chunkWriter, header format.PageHeader, body []byte) error {
	if len(body) > maxPageBytes {
		return errLargePage
	}
	if !to.codec.IsKnown() { // a page of version 2 can be read with no codec, if its writer left it uncompressed
		return unsupported("it is compressed with codec number %d", to.codec)
	}
	header.UncompressedSize = int32(len(body))
	if to.codec != compress.None {
		c.packed = to.codec.Append(c.packed[:0], body)
		body = c.packed
	}
	if to.key == nil {
		header.CRC = new(int32(crc32.ChecksumIEEE(body)))
	}
	if !slices.Contains(to.meta.Encodings, format.RLE) {
		to.meta.Encodings = append(to.meta.Encodings, format.RLE)
	}
	return c.put(to, header, body)
}

var errLargePage = ports.Errorf(errors.ErrUnsupported,
	"a page would pass the limit of %d MiB; write the file again with smaller pages", maxPageBytes>>20)

// put writes a compressed page, and counts it in the chunk's metadata. It may overwrite body.
func (c *copier) put(to *chunkWriter, header format.PageHeader, body []byte) error {
	if len(body)+sealOverhead > maxPageBytes {
		return errLargePage
	}
	at := to.at
	if to.key != nil && at.page == maxOrdinal {
		return ports.Errorf(errors.ErrUnsupported,
			"it has more than %d pages, which is the limit when encrypted; write the file again with larger pages",
			maxOrdinal)
	}
	start, entriesBefore := c.out.offset(), to.meta.NumValues
	to.countCopied(header, start)
	var err error
	if to.key == nil {
		header.CompressedSize = int32(len(body))
		err = c.out.write(format.Append(nil, header), body)
	} else {
		headerModule, pageModule := pageModules(header.Type == format.DictionaryPage)
		header.CompressedSize = int32(len(body) + sealOverhead)
		header.CRC = nil // the tag does its work
		sealedHeader := to.sealer.seal(nil, format.Append(nil, header), at.aad(headerModule))
		head, ciphertext, tag := to.sealer.sealInPlace(body, at.aad(pageModule))
		err = c.out.write(sealedHeader, head, ciphertext, tag)
	}
	size := c.out.offset() - start
	if header.Type != format.DictionaryPage {
		c.placed = append(c.placed, format.PageLocation{Offset: start, Size: int32(size), FirstRow: entriesBefore})
	}
	to.meta.TotalCompressedSize += size
	to.meta.TotalUncompressedSize += size - int64(len(body)) + int64(header.UncompressedSize)
	return err
}

// countCopied notes a page that is stored at offset.
func (c *chunkWriter) countCopied(header format.PageHeader, offset int64) {
	switch header.Type {
	case format.DictionaryPage:
		c.countPage(header.Type, header.Dictionary.Encoding)
		c.meta.DictionaryPageOffset = offset
		return
	case format.DataPage:
		c.countPage(header.Type, header.Data.Encoding)
		c.meta.NumValues += int64(header.Data.NumValues)
	default:
		c.countPage(header.Type, header.DataV2.Encoding)
		c.meta.NumValues += int64(header.DataV2.NumValues)
	}
	if c.at.page == 0 {
		c.meta.DataPageOffset = offset
	}
	c.at.page++
}

// outputBytes is how much an output emits at once.
const outputBytes = 1 << 20

// An output fills one buffer while the other is being stored.
type output struct {
	writer           *Writer
	filling, emitted []byte
}

// offset returns where in the file the next byte goes.
func (o *output) offset() int64 { return o.writer.offset + int64(len(o.filling)) }

func (o *output) write(parts ...[]byte) error {
	for _, part := range parts {
		for len(o.filling)+len(part) >= outputBytes {
			room := outputBytes - len(o.filling)
			o.filling = append(o.filling, part[:room]...)
			part = part[room:]
			if err := o.flush(); err != nil {
				return err
			}
		}
		o.filling = append(o.filling, part...)
	}
	return nil
}

func (o *output) flush() error {
	if len(o.filling) == 0 {
		return nil
	}
	if err := o.writer.write(o.filling); err != nil {
		return err
	}
	o.filling, o.emitted = o.emitted[:0], o.filling
	return nil
}
