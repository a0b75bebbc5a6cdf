package compress

import (
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/pierrec/lz4/v4"
)

var page = bytes.Repeat([]byte("holonomy "), 100)

func TestAPageMustHaveItsStatedSize(t *testing.T) {
	for _, codec := range []Codec{Snappy, Gzip, Zstd} {
		packed := codec.Append([]byte("x"), page)[1:]
		for _, size := range []int{len(page) - 1, len(page), len(page) + 1} {
			got := make([]byte, size)
			if err := codec.Decompress(got, packed); (err == nil) != (size == len(page)) || (err == nil && !bytes.Equal(got, page)) {
				t.Errorf("codec %d into %d bytes: %v", codec, size, err)
			}
		}
		if err := codec.Decompress(nil, nil); err != nil {
			t.Errorf("codec %d, an empty page: %v", codec, err)
		}
	}
}

func TestBothFormsOfTheOldLZ4(t *testing.T) {
	block := make([]byte, lz4.CompressBlockBound(len(page)))
	n, _ := lz4.CompressBlock(page, block, nil)
	frame := append(binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, uint32(len(page))), uint32(n)), block[:n]...)
	for copies, packed := range map[int][]byte{1: block[:n], 2: bytes.Repeat(frame, 2)} {
		got := make([]byte, copies*len(page))
		if err := HadoopLZ4.Decompress(got, packed); err != nil || !bytes.Equal(got, bytes.Repeat(page, copies)) {
			t.Errorf("%d copies: %v", copies, err)
		}
	}
}

// hadoopBlock has one chunk for each copy of the page.
func hadoopBlock(copies int) []byte {
	chunk := make([]byte, lz4.CompressBlockBound(len(page)))
	n, _ := lz4.CompressBlock(page, chunk, nil)
	block := binary.BigEndian.AppendUint32(nil, uint32(copies*len(page)))
	for range copies {
		block = append(binary.BigEndian.AppendUint32(block, uint32(n)), chunk[:n]...)
	}
	return block
}

func TestHadoopBlocksOfSeveralChunks(t *testing.T) {
	packed := append(hadoopBlock(3), hadoopBlock(2)...)
	got := make([]byte, 5*len(page))
	// Hadoop ends a stream with an empty block if its last write was cut into chunks.
	for _, src := range [][]byte{packed, append(bytes.Clone(packed), hadoopBlock(0)...)} {
		if err := HadoopLZ4.Decompress(got, src); err != nil || !bytes.Equal(got, bytes.Repeat(page, 5)) {
			t.Errorf("error %v, or other bytes", err)
		}
	}
	for length := range len(packed) {
		if HadoopLZ4.Decompress(got, packed[:length]) == nil {
			t.Errorf("the first %d bytes passed for all", length)
		}
	}
}

func FuzzHadoopLZ4(f *testing.F) {
	f.Add(hadoopBlock(2), uint16(2*len(page)))
	f.Fuzz(func(t *testing.T, src []byte, size uint16) {
		dst := make([]byte, int(size)+1)
		_ = HadoopLZ4.Decompress(dst[:size], src)
		if dst[size] != 0 {
			t.Error("it wrote beyond the page")
		}
	})
}
