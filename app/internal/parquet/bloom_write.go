package parquet

import (
	"encoding/binary"

	"github.com/holonomy-go/holonomy/app/internal/parquet/bloom"
	"github.com/holonomy-go/holonomy/app/internal/parquet/format"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/scalar"
)

// chooseFilters takes the columns whose leaves the Writer's chunks are.
func (w *Writer) chooseFilters(columns []contract.Column) {
	chunks := w.chunks
	for _, c := range contract.Walk(columns) {
		kind := c.Type.Kind
		if kind.IsNested() {
			continue
		}
		misleads := chunks[0].key == nil && misleadsDuckDB(c.Type)
		chunks[0].isLookedUp = c.Lookup && kind != scalar.Boolean && kind != scalar.Null && !misleads
		chunks = chunks[1:]
	}
}

// misleadsDuckDB is true where DuckDB 1.5 hashes something other than the stored value, and so would lose rows:
// the escaped spelling of bytes, and the wider float that it makes of a half or of a long decimal.
func misleadsDuckDB(t scalar.Type) bool {
	const mostDigits = 38
	return t.Kind == scalar.Binary || t.Kind == scalar.Float16 || (t.Kind == scalar.Decimal && t.Precision > mostDigits)
}

// valueHashes are those of a chunk, in parts. A filter cannot be made before their number is known.
type valueHashes [][]uint64

// add takes count PLAIN values.
func (h *valueHashes) add(l *Leaf, plain []byte, count int) {
	hashes := make([]uint64, count)
	for i := range hashes {
		size := l.width
		if size == 0 {
			size = int(binary.LittleEndian.Uint32(plain))
			plain = plain[lengthBytes:]
		}
		hashes[i] = bloom.Hash(plain[:size])
		plain = plain[size:]
	}
	*h = append(*h, hashes)
}

func (h valueHashes) filter(l *Leaf) bloom.Filter {
	count := 0
	for _, part := range h {
		count += len(part)
	}
	filter := bloom.New(count)
	for _, part := range h {
		for _, hash := range part {
			filter.Add(hash)
		}
	}
	for _, twin := range floatTwins[l.Physical] {
		filter.Add(bloom.Hash(twin))
	}
	return filter
}

// floatTwins are the two zeros and the usual NaN. An engine may look for one, and hold it equal to other bits.
var floatTwins = map[format.Type][][]byte{
	format.Float:  {{0, 0, 0, 0}, {0, 0, 0, 0x80}, {0, 0, 0xc0, 0x7f}},
	format.Double: {{0, 0, 0, 0, 0, 0, 0, 0}, {0, 0, 0, 0, 0, 0, 0, 0x80}, {0, 0, 0, 0, 0, 0, 0xf8, 0x7f}},
}

// storeFilter returns a chunk's Bloom filter, which may be nil, as it is to be stored at offset, and enters it in meta.
func (c *chunkWriter) storeFilter(filter bloom.Filter, offset int64, meta *format.ColumnMetaData) [][]byte {
	if filter == nil {
		return nil
	}
	standard := format.BloomChoice{Standard: empty}
	header := format.BloomFilterHeader{
		NumBytes: int32(len(filter)), Algorithm: standard, Hash: standard, Compression: standard,
	}
	head := c.module(format.Append(nil, header), moduleBloomFilterHeader)
	bits := c.module(filter, moduleBloomFilterBitset)
	meta.BloomFilterOffset = offset
	meta.BloomFilterLength = int32(len(head) + len(bits))
	return [][]byte{head, bits, checksumOf(head, bits)}
}
