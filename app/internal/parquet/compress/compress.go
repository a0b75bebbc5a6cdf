// Package compress applies Parquet's compression codecs to whole pages.
package compress

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// A Codec is numbered as in parquet.thrift.
type Codec int32

// The codecs. All can be read and written. New files have those that [Named] knows.
const (
	None      Codec = 0
	Snappy    Codec = 1
	Gzip      Codec = 2
	Brotli    Codec = 4
	HadoopLZ4 Codec = 5
	Zstd      Codec = 6
	RawLZ4    Codec = 7
)

// Named returns the codec for "snappy", "zstd", "gzip" or "none".
func Named(name string) (Codec, bool) {
	codec, ok := map[string]Codec{"snappy": Snappy, "zstd": Zstd, "gzip": Gzip, "none": None}[name]
	return codec, ok
}

// IsKnown reports whether c is one of the codecs above. LZO, for one, is not.
func (c Codec) IsKnown() bool {
	return slices.Contains([]Codec{None, Snappy, Gzip, Brotli, HadoopLZ4, Zstd, RawLZ4}, c)
}

// The zstd constructors fail only on bad options.
var (
	zstdEncoder = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false), zstd.WithZeroFrames(true))
		return e
	})
	zstdDecoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderConcurrency(0))
		return d
	})
	gzipWriters = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}
)

// Append compresses src onto the end of dst. The codec must be known.
func (c Codec) Append(dst, src []byte) []byte {
	switch c {
	case Snappy:
		dst = slices.Grow(dst, s2.MaxEncodedLen(len(src)))
		return dst[:len(dst)+len(s2.EncodeSnappy(dst[len(dst):cap(dst)], src))]
	case Zstd:
		return zstdEncoder().EncodeAll(src, dst)
	case Gzip:
		out, w := bytes.NewBuffer(dst), gzipWriters.Get().(*gzip.Writer)
		defer gzipWriters.Put(w)
		w.Reset(out)
		_, _ = w.Write(src) // a bytes.Buffer does not fail
		_ = w.Close()
		return out.Bytes()
	case Brotli:
		const quickLevel = 2
		out := bytes.NewBuffer(dst)
		w := brotli.NewWriterLevel(out, quickLevel)
		_, _ = w.Write(src)
		_ = w.Close()
		return out.Bytes()
	case RawLZ4:
		return appendLZ4(dst, src)
	case HadoopLZ4:
		return appendHadoopLZ4(dst, src)
	}
	return append(dst, src...)
}

func appendLZ4(dst, src []byte) []byte {
	dst = slices.Grow(dst, lz4.CompressBlockBound(len(src)))
	n, _ := lz4.CompressBlock(src, dst[len(dst):cap(dst)], nil) // with that much room it does not fail
	return dst[:len(dst)+n]
}

// appendHadoopLZ4 gives each block one chunk, which is all that Arrow reads, and keeps it within Hadoop's buffer.
func appendHadoopLZ4(dst, src []byte) []byte {
	for block := range slices.Chunk(src, 128<<10) {
		dst = binary.BigEndian.AppendUint32(dst, uint32(len(block)))
		sizeAt := len(dst)
		dst = appendLZ4(append(dst, 0, 0, 0, 0), block)
		binary.BigEndian.PutUint32(dst[sizeAt:], uint32(len(dst)-sizeAt-4))
	}
	return dst
}

var errSize = errors.New("it is not the size that its header says")

// Decompress fills dst, which has the page's stated size, or fails.
func (c Codec) Decompress(dst, src []byte) error {
	if len(dst) == 0 { // some writers store nothing at all for an empty page
		return nil
	}
	n, err := c.decompress(dst[:len(dst):len(dst)], src)
	if err == nil && n != len(dst) {
		return errSize
	}
	return err
}

func (c Codec) decompress(dst, src []byte) (int, error) {
	switch c {
	case Snappy:
		if n, err := s2.DecodedLen(src); err != nil || n != len(dst) {
			return 0, errSize
		}
		out, err := s2.Decode(dst, src)
		return len(out), err
	case Zstd:
		out, err := zstdDecoder().DecodeAll(src, dst[:0])
		return len(out), err
	case Gzip:
		r, err := gzip.NewReader(bytes.NewReader(src))
		if err != nil {
			return 0, err
		}
		return readAll(dst, r)
	case Brotli:
		return readAll(dst, brotli.NewReader(bytes.NewReader(src)))
	case HadoopLZ4:
		if hadoopBlocks(dst, src) {
			return len(dst), nil
		}
		fallthrough // old versions of Arrow wrote a bare block under this codec's number
	case RawLZ4:
		return lz4.UncompressBlock(src, dst)
	}
	return 0, fmt.Errorf("compression codec %d: %w", c, errors.ErrUnsupported)
}

// readAll also reads the end of the stream, where its checksum is.
func readAll(dst []byte, r io.Reader) (int, error) {
	n, err := io.ReadFull(r, dst)
	if err != nil {
		return n, err
	}
	extra, err := io.Copy(io.Discard, io.LimitReader(r, 1))
	return n + int(extra), err
}

// hadoopBlocks decodes Hadoop's framing. A block is its unpacked size and then
// as many chunks as fill it, each of them LZ4 after its packed size.
func hadoopBlocks(dst, src []byte) bool {
	for len(src) > 0 {
		size, rest, ok := cutSize(src)
		if !ok || size > uint64(len(dst)) {
			return false
		}
		if src, ok = hadoopChunks(dst[:size], rest); !ok {
			return false
		}
		dst = dst[size:]
	}
	return len(dst) == 0
}

// hadoopChunks fills one block, and returns what follows it.
func hadoopChunks(block, src []byte) ([]byte, bool) {
	for len(block) > 0 {
		size, rest, ok := cutSize(src)
		if !ok || size > uint64(len(rest)) {
			return nil, false
		}
		n, err := lz4.UncompressBlock(rest[:size], block)
		if err != nil {
			return nil, false
		}
		block = block[n:]
		src = rest[size:]
	}
	return src, true
}

func cutSize(src []byte) (size uint64, rest []byte, ok bool) {
	if len(src) < 4 {
		return 0, nil, false
	}
	return uint64(binary.BigEndian.Uint32(src)), src[4:], true
}
