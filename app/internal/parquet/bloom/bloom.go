// Package bloom is Parquet's split-block Bloom filter.
package bloom

import (
	"encoding/binary"
	"math/bits"

	"github.com/cespare/xxhash/v2"
)

const (
	// BlockBytes divides the length of every filter.
	BlockBytes = 32
	// MaxBytes is the largest filter that Arrow and parquet-java read.
	MaxBytes = 128 << 20
	// leastBitsPerValue makes a filter wrong about 1 absent value in 200, or fewer.
	leastBitsPerValue = 12
)

// salts are from the specification.
var salts = [8]uint32{0x47b6137b, 0x44974d91, 0x8824ad5b, 0xa2b7289d, 0x705495c7, 0x2df1424b, 0x9efc4947, 0x5c6bfb31}

// A Filter is the bitset as it is stored: one block or more.
type Filter []byte

// New returns an empty filter for so many distinct values. Its length is a power of two, as Arrow demands.
func New(values int) Filter {
	wanted := max(BlockBytes, min(MaxBytes, uint64(values)*leastBitsPerValue/8))
	return make(Filter, 1<<bits.Len64(wanted-1))
}

// Hash takes a value as PLAIN has it, but for the length before a BYTE_ARRAY.
func Hash(plain []byte) uint64 { return xxhash.Sum64(plain) }

func (f Filter) block(hash uint64) *[BlockBytes]byte {
	index := (hash >> 32) * uint64(len(f)/BlockBytes) >> 32
	return (*[BlockBytes]byte)(f[index*BlockBytes:])
}

// Add takes a value's [Hash].
func (f Filter) Add(hash uint64) {
	block := f.block(hash)
	for i := range salts {
		word := block[4*i:][:4]
		binary.LittleEndian.PutUint32(word, binary.LittleEndian.Uint32(word)|bit(hash, i))
	}
}

// MayHave is false only for a hash that was never added.
func (f Filter) MayHave(hash uint64) bool {
	block := f.block(hash)
	for i := range salts {
		if binary.LittleEndian.Uint32(block[4*i:])&bit(hash, i) == 0 {
			return false
		}
	}
	return true
}

func bit(hash uint64, word int) uint32 { return 1 << (uint32(hash) * salts[word] >> 27) }
