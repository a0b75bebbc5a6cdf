package parquet

import (
	"encoding/binary"
	"math"
	"math/big"
	"slices"

	"github.com/holonomy-go/holonomy/app/internal/parquet/bloom"
	"github.com/holonomy-go/holonomy/app/internal/parquet/format"
	"github.com/holonomy-go/holonomy/domain/scalar"
)

// longestBloomHeader has room for a seal, and for fields that the format may gain.
const longestBloomHeader = 128

// BloomFilter locates what [Chunk.OpenBloomFilter] needs. It returns nil if there is none that can be believed,
// or if it is longer than limit. It fetches only where the footer leaves the length out.
func (c *Chunk) BloomFilter(fetch Fetch, limit int64) (*Piece, error) {
	if c.producer.hasWrongBloomFilters() || c.producer.hasWrongStatistics(c.leaf) {
		return nil, nil
	}
	return c.locateBloomFilter(fetch, limit)
}

func (c *Chunk) locateBloomFilter(fetch Fetch, limit int64) (*Piece, error) {
	offset, length := c.meta.BloomFilterOffset, int64(c.meta.BloomFilterLength)
	if length == 0 && offset > 0 && offset < c.dataEnd {
		start := make([]byte, min(longestBloomHeader, c.dataEnd-offset))
		if err := fetch(offset, start); err != nil {
			return nil, err
		}
		_, length = c.bloomExtent(start)
	}
	return c.apart(offset, length, limit), nil
}

// bloomExtent reads a filter's header, which it overwrites, and says where the bits are. Both are 0 if it cannot.
func (c *Chunk) bloomExtent(stored []byte) (start, end int64) {
	var header format.BloomFilterHeader
	var headerBytes, overhead int
	var err error
	if c.sealer == nil {
		headerBytes, err = format.Decode(stored, &header)
	} else if len(stored) >= lengthBytes {
		headerBytes = min(len(stored), lengthBytes+int(binary.LittleEndian.Uint16(stored)))
		overhead = sealOverhead
		err = c.decodeModule(stored[:headerBytes], moduleBloomFilterHeader, &header)
	}
	isStandard := header.Algorithm.Standard != nil && header.Hash.Standard != nil && header.Compression.Standard != nil
	if err != nil || !isStandard || header.NumBytes <= 0 || header.NumBytes%bloom.BlockBytes != 0 {
		return 0, 0
	}
	return int64(headerBytes), int64(headerBytes+overhead) + int64(header.NumBytes)
}

func (c *Chunk) bloomBits(stored []byte) (bloom.Filter, error) {
	stored, err := c.withoutChecksum(stored)
	if err != nil {
		return nil, err
	}
	start, end := c.bloomExtent(stored)
	if start == 0 || end != int64(len(stored)) {
		return nil, errUnusable
	}
	return c.openModule(stored[start:], moduleBloomFilterBitset)
}

// OpenBloomFilter overwrites stored. It returns nil for a filter that is of no use.
func (c *Chunk) OpenBloomFilter(stored []byte) (bloom.Filter, error) {
	bits, err := c.bloomBits(stored)
	if err != nil {
		return nil, c.unusable()
	}
	return bits, nil
}

// BloomHashes returns the hash of each way in which the leaf may store a value. The value is in the units
// of as, which is the leaf's type or a wider one. It returns nil if a Bloom filter cannot tell.
func (l *Leaf) BloomHashes(v scalar.Value, as scalar.Type) []uint64 {
	switch kind := l.Type.Kind; {
	case kind == scalar.String, kind == scalar.Binary, kind == scalar.UUID:
		return []uint64{bloom.Hash([]byte(v.Bytes))}
	case kind == scalar.Float32, kind == scalar.Float64:
		if v.Float == 0 { // the two zeros are equal, and are stored differently
			return []uint64{l.floatHash(0), l.floatHash(math.Copysign(0, -1))}
		}
		return []uint64{l.floatHash(v.Float)}
	case !kind.IsExact(), l.calendar != gregorian, l.Physical == format.Int96, l.Physical == format.Boolean:
		return nil
	case l.Physical == format.ByteArray: // a decimal, which may have any number of bytes
		return nil
	}
	units := new(big.Rat).Quo(v.Units, new(big.Rat).SetInt(l.Type.Factor(as)))
	switch {
	case l.Type.Kind == scalar.Date64:
		units.Quo(units, big.NewRat(millisPerDay, 1))
	case l.Type.Kind != scalar.Duration && l.Type.Unit != l.stored.Unit:
		units.Mul(units, new(big.Rat).SetInt(l.Type.Factor(l.stored)))
	}
	// A number that is not whole, or does not fit, is in no row. So any hash will do for it.
	modulus := new(big.Int).Lsh(big.NewInt(1), uint(8*l.width))
	plain := new(big.Int).Mod(units.Num(), modulus).FillBytes(make([]byte, l.width))
	if l.Physical != format.FixedLenByteArray {
		slices.Reverse(plain)
	}
	return []uint64{bloom.Hash(plain)}
}

func (l *Leaf) floatHash(f float64) uint64 {
	if l.Physical == format.Float {
		return bloom.Hash(binary.LittleEndian.AppendUint32(nil, math.Float32bits(float32(f))))
	}
	return bloom.Hash(binary.LittleEndian.AppendUint64(nil, math.Float64bits(f)))
}
