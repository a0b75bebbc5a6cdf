package check

import (
	"hash/maphash"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/holonomy-go/holonomy/app/internal/columns"
)

const (
	shardCount = 256
	// bytesPerKey is the limit that users are given. The garbage collector lets the heap double, so a set gets half.
	bytesPerKey = 32
	// A shard grows by half when it is fuller than this, so that a key takes 15 bytes on average.
	fullestPercent = 82
)

// A keySet remembers keys by their hashes alone, under seeds that are random and never stored. With 88
// bits to a hash, the chance that any two of a billion keys are taken for one is 2 in a billion.
// It grows a shard at a time, so that it is never held twice.
type keySet struct {
	// seeds are different for each column of the key, so that their hashes can be added up.
	seeds  [][2]maphash.Seed
	shards [shardCount]shard
	count  int64
	// touched only keeps the reads of prefetch from being optimised away.
	touched uint16
}

// A keyHash stands for a row's key.
type keyHash struct {
	high, low uint64
	hasNull   bool
}

// A shard is a table with linear probing.
type shard struct {
	slots []slot
	count int
}

// A slot has the 80 bits of a hash that do not choose the shard, without padding. Its tag is 0 if it is free.
type slot struct {
	tag uint16
	low [4]uint16
}

func newKeySet(columns int) *keySet {
	s := &keySet{}
	for range columns {
		s.seeds = append(s.seeds, [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()})
	}
	for i := range s.shards {
		s.shards[i].slots = make([]slot, 16+i%8) // unlike sizes keep them from all growing at once
	}
	return s
}

// hash takes the key's columns, and reuses the memory of hashes.
func (s *keySet) hash(hashes []keyHash, key []arrow.Array) []keyHash {
	hashes = slices.Grow(hashes[:0], key[0].Len())[:key[0].Len()]
	clear(hashes)
	for i, arr := range key {
		textAt := columns.KeyAt(arr)
		mayBeNull := arr.NullN() > 0
		for row := range hashes {
			h, text := &hashes[row], textAt(row)
			h.high += maphash.String(s.seeds[i][0], text)
			h.low += maphash.String(s.seeds[i][1], text)
			h.hasNull = h.hasNull || (mayBeNull && arr.IsNull(row))
		}
	}
	return hashes
}

func (s *keySet) shardOf(h keyHash) *shard { return &s.shards[h.high>>56] }

func (h keyHash) tag() uint16 { return max(1, uint16(h.high)) }

func (h keyHash) slot() slot {
	low := [4]uint16{uint16(h.low), uint16(h.low >> 16), uint16(h.low >> 32), uint16(h.low >> 48)}
	return slot{h.tag(), low}
}

func (s *slot) lowBits() uint64 {
	return uint64(s.low[0]) | uint64(s.low[1])<<16 | uint64(s.low[2])<<32 | uint64(s.low[3])<<48
}

// prefetch reads where some keys belong. These reads overlap, which those of find cannot.
func (s *keySet) prefetch(hashes []keyHash) {
	var touched uint16
	for _, h := range hashes {
		t := s.shardOf(h)
		home := t.home(h.low)
		touched += t.slots[home].tag + t.slots[min(home+6, len(t.slots)-1)].tag
	}
	s.touched = touched
}

// find returns nil if the set has the key, and else the slot for add.
func (s *keySet) find(h keyHash) *slot {
	t := s.shardOf(h)
	tag := h.tag()
	for i := t.home(h.low); ; i++ {
		if i == len(t.slots) {
			i = 0
		}
		switch at := &t.slots[i]; {
		case at.tag == 0:
			return at
		case at.tag == tag && at.lowBits() == h.low:
			return nil
		}
	}
}

// add takes the slot from a call of find, with no other add since.
func (s *keySet) add(h keyHash, free *slot) {
	*free = h.slot()
	s.count++
	t := s.shardOf(h)
	t.count++
	if 100*t.count > fullestPercent*len(t.slots) {
		t.grow()
	}
}

// home keeps the order of the hashes, so that grow moves through memory in one direction.
func (t *shard) home(low uint64) int {
	home, _ := bits.Mul64(low, uint64(len(t.slots)))
	return int(home)
}

func (t *shard) grow() {
	old := t.slots
	t.slots = make([]slot, len(old)+len(old)/2)
	for i := range old {
		if old[i].tag == 0 {
			continue
		}
		at := t.home(old[i].lowBits())
		for t.slots[at].tag != 0 {
			at++
			if at == len(t.slots) {
				at = 0
			}
		}
		t.slots[at] = old[i]
	}
}
