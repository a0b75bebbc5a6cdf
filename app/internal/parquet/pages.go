package parquet

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"slices"

	"github.com/holonomy-go/holonomy/app/internal/parquet/compress"
	"github.com/holonomy-go/holonomy/app/internal/parquet/encoding"
	"github.com/holonomy-go/holonomy/app/internal/parquet/format"
	"github.com/holonomy-go/holonomy/ports"
)

// A Fetch fills p from the file. It brings what a [Chunk]'s Data lacks.
type Fetch func(offset int64, p []byte) error

// A pageReader cuts a chunk into pages, and authenticates and decrypts them.
type pageReader struct {
	*Chunk
	fetch   Fetch
	window  int    // how much to fetch at once
	buffer  []byte // fetched and not yet used
	fetched int64
	started bool
	// storage, if set, is used for every fetch. A page then lasts only until the next is asked for.
	storage *[]byte
	// isShared is set if the chunk's Data is to be decoded again, and so must not be overwritten.
	isShared bool
}

func newPageReader(c *Chunk, fetch Fetch) pageReader {
	r := pageReader{Chunk: c, fetch: fetch, window: len(c.Data), buffer: c.Data, fetched: int64(len(c.Data))}
	c.Data = nil
	return r
}

var errCutShort = corrupt("its pages end before its values do")

func (r *pageReader) left() int64 { return int64(len(r.buffer)) + r.Length - r.fetched }

// need makes the buffer at least n bytes long.
func (r *pageReader) need(n int64) error {
	if n <= int64(len(r.buffer)) {
		return nil
	}
	if n > r.left() {
		return errCutShort
	}
	grown := r.room(min(max(n, int64(r.window)), r.left()))
	more := grown[copy(grown, r.buffer):]
	if err := r.fetch(r.Offset+r.fetched, more); err != nil {
		return err
	}
	r.buffer, r.fetched = grown, r.fetched+int64(len(more))
	return nil
}

func (r *pageReader) room(size int64) []byte {
	if r.storage == nil {
		return make([]byte, size)
	}
	if int64(cap(*r.storage)) < size+tagBytes {
		// What is spare lets a page be sealed where it is, and the next be a little larger.
		*r.storage = make([]byte, size+size/16+tagBytes)
	}
	return (*r.storage)[:size]
}

func (r *pageReader) take(n int64) ([]byte, error) {
	if n < 0 || n > maxPageBytes {
		return nil, corrupt("a page claims a size that is negative or over the limit of %d MiB", maxPageBytes>>20)
	}
	if err := r.need(n); err != nil {
		return nil, err
	}
	b := r.buffer[:n]
	r.buffer = r.buffer[n:]
	if r.isShared && r.sealer != nil {
		b = slices.Clone(b)
	}
	return b, nil
}

// next returns a page's header, and its body still compressed.
func (r *pageReader) next() (header format.PageHeader, body []byte, err error) {
	headerModule, pageModule := pageModules(!r.started && r.Offset < r.meta.DataPageOffset)
	r.started = true
	if r.sealer != nil {
		err = r.sealedHeader(&header, r.at.aad(headerModule))
	} else {
		err = r.plainHeader(&header)
	}
	if err != nil {
		return header, nil, err
	}
	if int64(header.CompressedSize) <= r.left() && max(header.CompressedSize, header.UncompressedSize) > maxPageBytes {
		return header, nil, r.beyondUs("it has a page of over %d MiB", maxPageBytes>>20)
	}
	if body, err = r.take(int64(header.CompressedSize)); err != nil {
		return header, nil, err
	}
	switch {
	case header.UncompressedSize < 0:
		err = corrupt("a page claims to unpack to a negative size")
	case r.sealer != nil && r.claimsCTR:
		err = r.refuseCTR(body, r.at.aad(pageModule))
	case r.sealer != nil && header.DataV2 != nil && !isModule(body):
		err = r.refuseOpenLevels(header.DataV2, body, r.at.aad(pageModule))
	case r.sealer != nil:
		body, err = r.sealer.open(body, r.at.aad(pageModule))
	case header.CRC != nil && uint32(*header.CRC) != crc32.ChecksumIEEE(body):
		err = corrupt("a page does not match its checksum")
	}
	if header.Type != format.DictionaryPage {
		r.at.page++
	}
	return header, body, err
}

// refuseCTR never reads the page. Nothing authenticates the algorithm before an
// encrypted footer, so to read CTR would let one changed byte turn off the checks
// on any file's pages. A page that opens as GCM shows that this was tried.
func (r *pageReader) refuseCTR(body, aad []byte) error {
	if _, err := r.sealer.open(body, aad); err == nil {
		return corrupt("the file names the algorithm AES_GCM_CTR_V1, and its pages are AES_GCM_V1: it was altered")
	}
	return ports.Errorf(errors.ErrUnsupported,
		"it is encrypted with AES_GCM_CTR_V1, whose pages cannot be authenticated; write it again with AES_GCM_V1")
}

// refuseOpenLevels tells damage from the version 2 pages of parquet-java, which seals
// only their values. Anyone could change the levels, and so move values to other rows.
func (r *pageReader) refuseOpenLevels(h *format.DataPageHeaderV2, body, aad []byte) error {
	levels := int64(h.RepLength) + int64(h.DefLength)
	if levels < 0 || levels > int64(len(body)) {
		return errAuthentication
	}
	if _, err := r.sealer.open(body[levels:], aad); err != nil {
		return err
	}
	return ports.Errorf(errors.ErrUnsupported,
		"it has encrypted version 2 pages whose nulls and lists cannot be authenticated; "+
			"write it again with parquet.writer.version set to v1")
}

func (r *pageReader) sealedHeader(header *format.PageHeader, aad []byte) error {
	if err := r.need(lengthBytes); err != nil {
		return err
	}
	sealed, err := r.take(lengthBytes + int64(binary.LittleEndian.Uint32(r.buffer)))
	if err != nil {
		return err
	}
	plain, err := r.sealer.open(sealed, aad)
	if err != nil {
		return err
	}
	_, err = format.Decode(plain, header)
	return damagedHeader(err)
}

// plainHeader has to try, because only decoding a header tells its length.
func (r *pageReader) plainHeader(header *format.PageHeader) error {
	for {
		n, err := format.Decode(r.buffer, header)
		have := int64(len(r.buffer))
		if !errors.Is(err, io.ErrUnexpectedEOF) || have == r.left() || have > maxPageBytes {
			r.buffer = r.buffer[n:]
			return damagedHeader(err)
		}
		if err := r.need(min(2*have+1024, r.left())); err != nil {
			return err
		}
	}
}

func damagedHeader(err error) error {
	if err != nil {
		return corrupt("a page header is damaged: %v", err)
	}
	return nil
}

// inflate decompresses a page of the given size, into *storage if it needs any.
func (r *pageReader) inflate(storage *[]byte, body []byte, size int) ([]byte, error) {
	codec := compress.Codec(r.meta.Codec)
	if codec == compress.None {
		return body, nil
	}
	*storage, _ = encoding.Extend((*storage)[:0], size)
	if err := codec.Decompress(*storage, body); errors.Is(err, errors.ErrUnsupported) {
		return nil, unsupported("it is compressed with codec number %d", codec)
	} else if err != nil {
		return nil, corrupt("a page cannot be decompressed: %v", err)
	}
	return *storage, nil
}
