package parquet

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestLevelsCompareEightAtATime(t *testing.T) {
	for least := range 129 {
		for level := range 256 {
			levels := []uint8{255, uint8(level), 0, uint8(level), 127, 128, uint8(level), 1}
			flags := atLeast(eightAt(levels, 0), uint8(least))
			for i, l := range levels {
				if got := byte(flags >> (8 * i)); got != flag(int(l) >= least) {
					t.Fatalf("%d against %d gives %d", l, least, got)
				}
			}
		}
	}
}

func TestLevelsGiveWhatTheyDoOneAtATime(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for entries := 1; entries < 700; entries += 1 + entries/20 {
		r, n := new(chunkReader), &node{slot: uint8(random.IntN(2)), def: 2, rep: uint8(random.IntN(2))}
		var wantPresent []byte
		var wantOffsets []int32
		items, rows := int32(0), 0
		for i := range entries {
			def, rep := uint8(random.IntN(5)), uint8(random.IntN(4))
			r.defs, r.reps = append(r.defs, def), append(r.reps, rep)
			if def >= n.slot && rep <= n.rep {
				wantPresent, wantOffsets = append(wantPresent, flag(def >= n.def)), append(wantOffsets, items)
			}
			items += int32(flag(def > n.def && rep <= n.rep+1))
			if rep == 0 {
				if got := startOfRow(r.reps, rows); got != i {
					t.Fatalf("row %d starts at %d, not %d", rows, i, got)
				}
				rows++
			}
		}
		places := len(wantPresent)
		if !bytes.Contains(wantPresent, []byte{0}) {
			wantPresent = nil
		}
		if got, ok := r.presence(new(scratch), n, places); !ok || !bytes.Equal(got, wantPresent) {
			t.Fatalf("%d entries: got %v, %v, want %v", entries, got, ok, wantPresent)
		}
		if _, ok := r.presence(new(scratch), n, places+1); ok {
			t.Fatalf("%d entries: a missing place is accepted", entries)
		}
		offsets := make([]int32, places+1)
		if got := r.listOffsets(offsets, n); got != int(items) || !slices.Equal(offsets, append(wantOffsets, items)) {
			t.Fatalf("%d entries: got %d items at %v, want %d at %v", entries, got, offsets, items, wantOffsets)
		}
	}
}
