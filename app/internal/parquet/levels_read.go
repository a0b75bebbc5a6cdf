package parquet

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/holonomy-go/holonomy/app/internal/parquet/encoding"
)

// Levels are compared eight at a time, as the bytes of a word. The result is a word of flags, each 1 or 0.
const eightOnes = 0x0101010101010101

// eightAt returns the levels from i on, and zeros past their end.
func eightAt(levels []uint8, i int) uint64 {
	if i+8 <= len(levels) {
		return binary.LittleEndian.Uint64(levels[i : i+8 : i+8])
	}
	var word uint64
	for last := len(levels) - 1; last >= i; last-- {
		word = word<<8 | uint64(levels[last])
	}
	return word
}

// atLeast flags the levels that are least or more. A schema is too shallow for least to pass 128.
func atLeast(levels uint64, least uint8) uint64 {
	return ((levels | eightOnes<<7) - eightOnes*uint64(least) | levels) >> 7 & eightOnes
}

// placesOf flags the entries that have a place in n's array, of which left remain.
func placesOf(n *node, defs, reps uint64, left int) uint64 {
	places := atLeast(defs, n.slot) &^ atLeast(reps, n.rep+1)
	if left < 8 {
		places &= 1<<(8*left&63) - 1
	}
	return places
}

// startOfRow returns the index of the entry that starts a row, counted from 0. The levels must have that row.
func startOfRow(reps []uint8, row int) int {
	const stride = 256
	at := 0
	for ; at+stride <= len(reps); at += stride {
		starts := bytes.Count(reps[at:at+stride], []byte{0})
		if starts > row {
			break
		}
		row -= starts
	}
	for ; reps[at] != 0 || row > 0; at++ {
		row -= int(flag(reps[at] == 0))
	}
	return at
}

// presence returns 1 or 0 for each of n's places, or nil if all have a value.
// It reports whether there are as many places as there should be.
func (r *chunkReader) presence(s *scratch, n *node, length int) (present []byte, ok bool) {
	if len(r.reps) == 0 && r.values.count == length { // a flat leaf with no nulls
		return nil, true
	}
	if len(r.reps) == 0 && n.leaf != nil && n.def == 1 && n.slot == 0 { // the levels are the flags
		return r.defs, len(r.defs) == length && r.values.count+bytes.Count(r.defs, []byte{0}) == length
	}
	places, values := r.countPlaces(n)
	if places != length || (n.leaf != nil && values != r.values.count) {
		return nil, false
	}
	if values == length {
		return nil, true
	}
	s.body, present = encoding.Extend(s.body[:0], length+8)
	r.markPresent(present, n)
	return present[:length], true
}

// countPlaces counts n's places, and those of them that have a value.
func (r *chunkReader) countPlaces(n *node) (places, values int) {
	for i := 0; i < len(r.defs); i += 8 {
		defs, reps := eightAt(r.defs, i), eightAt(r.reps, i)
		isPlace := placesOf(n, defs, reps, len(r.defs)-i)
		places += bits.OnesCount64(isPlace)
		values += bits.OnesCount64(isPlace & atLeast(defs, n.def))
	}
	return places, values
}

// markPresent sets a flag for each of n's places. present has eight bytes to spare.
func (r *chunkReader) markPresent(present []byte, n *node) {
	for i, at := 0, 0; i < len(r.defs); i += 8 {
		defs, reps := eightAt(r.defs, i), eightAt(r.reps, i)
		isPlace := placesOf(n, defs, reps, len(r.defs)-i)
		flags := atLeast(defs, n.def)
		// The entries with no place are cut out, the last first.
		for others := isPlace ^ eightOnes; others != 0; {
			before := uint64(1)<<((bits.Len64(others)-1)&63) - 1
			flags, others = flags&before|flags>>8&^before, others&before
		}
		binary.LittleEndian.PutUint64(present[at:], flags)
		at += bits.OnesCount64(isPlace)
	}
}

func flag(b bool) byte {
	if b {
		return 1
	}
	return 0
}

// listOffsets fills a list's offsets, and returns the number of its items.
func (r *chunkReader) listOffsets(offsets []int32, n *node) int {
	places, items := 0, int32(0)
	for i := 0; i < len(r.defs); i += 8 {
		defs, reps := eightAt(r.defs, i), eightAt(r.reps, i)
		isPlace := placesOf(n, defs, reps, len(r.defs)-i)
		isItem := atLeast(defs, n.def+1) &^ atLeast(reps, n.rep+2)
		for range 8 {
			offsets[places] = items
			places, items = places+int(isPlace&1), items+int32(isItem&1)
			isPlace, isItem = isPlace>>8, isItem>>8
		}
	}
	offsets[places] = items
	return int(items)
}
