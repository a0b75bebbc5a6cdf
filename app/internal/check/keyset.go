package check

import (
	"hash/maphash"
	"math"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/holonomy-go/holonomy/app/internal/columns"
	"github.com/holonomy-go/holonomy/app/internal/parallel"
)

const (
	shardCount = 256
	// bytesPerKey is the limit that users are given. The garbage collector lets the heap double, so a set gets half.
	bytesPerKey = 32
	// A shard doubles when it would be fuller than this, so that a key takes 16 bytes on average.
	fullestPercent = 90
)

// A keySet remembers keys by their hashes alone, under seeds that are random and never stored. With 88
// bits to a hash, the chance that any two of a billion keys are taken for one is 2 in a billion.
//
// It is larger than a processor's caches, so a part's keys are added a shard at a time.
// It also grows a shard at a time, and so is never held twice.
type keySet struct {
	// seeds are different for each column of the key, so that their hashes can be added up.
	seeds  [][2]maphash.Seed
	shards [shardCount]shard
	hashes [][2]uint64 // of the part in hand
}

// A shard is a table with linear probing.
type shard struct {
	slots []slot
	count int
	// arrivals are the keys of the part in hand, in the order of their rows.
	arrivals []arrival
	repeats  []int
	// touched only keeps the reads of prefetch from being optimised away.
	touched uint16
}

// A slot has the 80 bits of a hash that do not choose the shard, without padding. Its tag is 0 if it is free.
type slot struct {
	tag uint16
	low [4]uint16
}

type arrival struct {
	low uint64
	row int32
	tag uint16
}

func newKeySet(columns int) *keySet {
	s := &keySet{}
	for range columns {
		s.seeds = append(s.seeds, [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()})
	}
	for i := range s.shards {
		// Sizes that are spread over one doubling keep the shards from all growing at once.
		s.shards[i].slots = make([]slot, int(16*math.Exp2(float64(i)/shardCount)))
	}
	return s
}

func (s *keySet) count() (keys int64) {
	for i := range s.shards {
		keys += int64(s.shards[i].count)
	}
	return keys
}

// add takes a key's columns, and returns in order the rows whose key was there already. It passes over the skipped.
func (s *keySet) add(key []arrow.Array, skipped []bool) (repeats []int, err error) {
	s.hash(key)
	for row, h := range s.hashes {
		if !skipped[row] {
			t := &s.shards[h[0]>>56]
			t.arrivals = append(t.arrivals, arrival{low: h[1], row: int32(row), tag: max(1, uint16(h[0]))})
		}
	}
	err = parallel.Limit(shardCount, parallel.Workers(int64(len(s.hashes))), func(i int) error {
		s.shards[i].addArrivals()
		return nil
	})
	for i := range s.shards {
		repeats = append(repeats, s.shards[i].repeats...)
	}
	slices.Sort(repeats)
	return repeats, err
}

func (s *keySet) hash(key []arrow.Array) {
	rows := key[0].Len()
	s.hashes = slices.Grow(s.hashes[:0], rows)[:rows]
	clear(s.hashes)
	for i, arr := range key {
		textAt, seeds := columns.KeyAt(arr), s.seeds[i]
		for row := range s.hashes {
			text := textAt(row)
			s.hashes[row][0] += maphash.String(seeds[0], text)
			s.hashes[row][1] += maphash.String(seeds[1], text)
		}
	}
}

func (t *shard) addArrivals() {
	for 100*(t.count+len(t.arrivals)) > fullestPercent*len(t.slots) {
		t.grow()
	}
	t.prefetch()
	t.repeats = t.repeats[:0]
	for _, a := range t.arrivals {
		at := t.find(a.tag, a.low)
		if at.tag != 0 {
			t.repeats = append(t.repeats, int(a.row))
			continue
		}
		at.tag = a.tag
		at.low = [4]uint16{uint16(a.low), uint16(a.low >> 16), uint16(a.low >> 32), uint16(a.low >> 48)}
		t.count++
	}
	t.arrivals = t.arrivals[:0]
}

// prefetch reads where the arrivals belong. These reads overlap, which those of find cannot.
func (t *shard) prefetch() {
	var touched uint16
	for _, a := range t.arrivals {
		home := t.home(a.low)
		touched += t.slots[home].tag + t.slots[min(home+6, len(t.slots)-1)].tag
	}
	t.touched = touched
}

// find returns the slot that has a hash, or else the free one where it belongs.
func (t *shard) find(tag uint16, low uint64) *slot {
	slots := t.slots
	for i := t.home(low); ; i++ {
		if i == len(slots) {
			i = 0
		}
		if at := &slots[i]; at.tag == 0 || (at.tag == tag && at.lowBits() == low) {
			return at
		}
	}
}

// home keeps the order of the hashes, so that grow moves through memory in one direction.
func (t *shard) home(low uint64) int {
	home, _ := bits.Mul64(low, uint64(len(t.slots)))
	return int(home)
}

func (t *shard) grow() {
	old := t.slots
	t.slots = make([]slot, 2*len(old))
	clear(t.slots) // a new page that is read before it is written faults twice
	for i := range old {
		if s := &old[i]; s.tag != 0 {
			*t.find(s.tag, s.lowBits()) = *s
		}
	}
}

func (s *slot) lowBits() uint64 {
	return uint64(s.low[0]) | uint64(s.low[1])<<16 | uint64(s.low[2])<<32 | uint64(s.low[3])<<48
}
