package encoding

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestEveryWidthRoundTrips(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for width := uint(1); width <= 64; width++ {
		wide, narrow := []int64{}, []uint32{}
		for range 1 + r.IntN(200) {
			v := r.Uint64() >> (64 - width)
			for range 1 + r.IntN(2)*r.IntN(2)*r.IntN(100) {
				wide, narrow = append(wide, int64(v)), append(narrow, uint32(v))
			}
		}
		if got, rest, err := DecodeDelta[int64](nil, AppendDelta(nil, wide), len(wide)); err != nil || len(rest) > 0 || !slices.Equal(got, wide) {
			t.Errorf("deltas of %d bits: %v", width, err)
		}
		decoder := NewRLE[uint32](AppendRLE(nil, narrow, min(width, 32)), min(width, 32))
		got := make([]uint32, len(narrow))
		for part := range slices.Chunk(got, 1+r.IntN(50)) {
			if err := decoder.Read(part); err != nil {
				t.Fatal(err)
			}
		}
		if !slices.Equal(got, narrow) {
			t.Errorf("runs of %d bits differ", width)
		}
	}
}

func TestLevelsUnpackFromAnyPlace(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for width := uint(1); width <= 8; width++ {
		levels := make([]uint8, 300)
		for i := range levels {
			levels[i] = uint8(r.Uint64() >> (64 - width))
		}
		packed := appendPacked(nil, levels, width)
		for start := range levels {
			got := make([]uint8, 1+r.IntN(len(levels)-start))
			unpack(got, packed, uint(start)*width, width)
			if !slices.Equal(got, levels[start:][:len(got)]) {
				t.Fatalf("levels of %d bits differ from number %d on", width, start)
			}
			if width == 1 && !slices.Equal(AppendBits([]byte{7}, got), appendPacked([]byte{7}, got, 1)) {
				t.Fatalf("%d bits are packed wrongly", len(got))
			}
		}
	}
}

func FuzzDecoders(f *testing.F) {
	f.Add(AppendRLE(nil, []uint32{1, 2, 3}, 2), uint8(2))
	f.Add(append(AppendDelta(AppendDelta(nil, []int32{0, 1}), []int32{2, 1}), "abc"...), uint8(0))
	f.Fuzz(func(t *testing.T, data []byte, width uint8) {
		const limit = 1000
		decoder := NewRLE[uint32](data, uint(width))
		_ = decoder.Read(make([]uint32, limit))
		values, _, _ := DecodeDelta[int64](nil, data, limit)
		plain, _ := AppendDeltaStrings(nil, data, width%2 == 0, int(width/2), limit, limit)
		if len(values) > limit || len(plain) > limit+4 {
			t.Errorf("got %d values and %d bytes", len(values), len(plain))
		}
	})
}
