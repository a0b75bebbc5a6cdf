package check

import (
	"hash/maphash"
	"math/bits"
)

const (
	shardCount = 256
	// A shard grows by half when it is fuller than this, so a key takes from 12 to 18 bytes. The
	// garbage collector lets the heap double, so the mean must stay below 16 to keep the promise of 32.
	fullestPercent = 85
)

// A keySet remembers keys by their hashes alone, under seeds that are random and never stored. With 88
// bits to a hash, the chance that any two of a billion keys are taken for one is 2 in a billion.
// It grows a shard at a time, so that it is never held twice.
type keySet struct {
	seeds  [2]maphash.Seed
	shards [shardCount]shard
}

// A keyHash stands for a key. Its tag is never 0.
type keyHash struct {
	rest  uint64
	tag   uint16
	shard uint8
}

// A shard is a table with linear probing. The tags are apart, so that a probe reads little memory.
type shard struct {
	tags  []uint16 // 0 in a free slot
	rests []uint64
	count int
}

func newKeySet() *keySet {
	s := &keySet{seeds: [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}}
	for i := range s.shards {
		s.shards[i].resize(16 + i%8) // unlike sizes keep them from all growing at once
	}
	return s
}

func (s *keySet) hash(key []byte) keyHash {
	first := maphash.Bytes(s.seeds[0], key)
	return keyHash{rest: maphash.Bytes(s.seeds[1], key), tag: max(1, uint16(first)), shard: uint8(first >> 56)}
}

// has also returns the slot for add, if the key is new.
func (s *keySet) has(h keyHash) (found bool, slot int) { return s.shards[h.shard].find(h.tag, h.rest) }

// add takes the slot from a call of has, with no other add since.
func (s *keySet) add(h keyHash, slot int) {
	t := &s.shards[h.shard]
	t.tags[slot] = h.tag
	t.rests[slot] = h.rest
	t.count++
	if 100*t.count > fullestPercent*len(t.tags) {
		t.resize(len(t.tags) + len(t.tags)/2)
	}
}

// home keeps the order of the hashes, so that resize moves through memory in one direction.
func (t *shard) home(rest uint64) int {
	slot, _ := bits.Mul64(rest, uint64(len(t.tags)))
	return int(slot)
}

func (t *shard) find(tag uint16, rest uint64) (found bool, slot int) {
	tags := t.tags
	for slot = t.home(rest); tags[slot] != 0; {
		if tags[slot] == tag && t.rests[slot] == rest {
			return true, slot
		}
		slot++
		if slot == len(tags) {
			slot = 0
		}
	}
	return false, slot
}

func (t *shard) resize(slots int) {
	old := *t
	t.tags = make([]uint16, slots)
	t.rests = make([]uint64, slots)
	for i, tag := range old.tags {
		if tag != 0 {
			_, slot := t.find(tag, old.rests[i])
			t.tags[slot] = tag
			t.rests[slot] = old.rests[i]
		}
	}
}
