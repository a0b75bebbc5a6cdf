package parquet

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/holonomy-go/holonomy/app/internal/parquet/format"
	"github.com/holonomy-go/holonomy/domain/scalar"
)

// maxStatisticBytes keeps long strings out of the footer.
const maxStatisticBytes = 256

// extremes are the least and the greatest value in a chunk, as PLAIN with no length.
type extremes struct {
	least, greatest []byte
	any, nan        bool
}

func (e *extremes) update(l *Leaf, plain []byte) {
	if len(plain) == 0 {
		return
	}
	unsigned := l.Type.Kind.IsUnsigned()
	switch {
	case l.Physical == format.Boolean:
		updateNumbers[uint8](e, plain)
	case l.Physical == format.Int32 && unsigned:
		updateNumbers[uint32](e, plain)
	case l.Physical == format.Int32:
		updateNumbers[int32](e, plain)
	case l.Physical == format.Int64 && unsigned:
		updateNumbers[uint64](e, plain)
	case l.Physical == format.Int64:
		updateNumbers[int64](e, plain)
	case l.Physical == format.Float:
		updateNumbers[float32](e, plain)
	case l.Physical == format.Double:
		updateNumbers[float64](e, plain)
	case l.Physical == format.ByteArray:
		e.updateStrings(plain)
	case l.Type.Kind == scalar.Float16:
		e.updateFixed(plain, l.width, func(a, b []byte) int {
			x, y := scalar.Half(binary.LittleEndian.Uint16(a)), scalar.Half(binary.LittleEndian.Uint16(b))
			e.nan = e.nan || math.IsNaN(x)
			return cmp.Compare(x, y)
		})
	case l.Type.Kind == scalar.Decimal:
		e.updateFixed(plain, l.width, func(a, b []byte) int { return cmp.Or(cmp.Compare(int8(a[0]), int8(b[0])), bytes.Compare(a, b)) })
	default:
		e.updateFixed(plain, l.width, bytes.Compare)
	}
}

// merge takes in the extremes of some other values.
func (e *extremes) merge(l *Leaf, other extremes) {
	if !other.any {
		return
	}
	e.nan = e.nan || other.nan
	if l.width == 0 {
		e.update(l, appendLengthPrefixed(appendLengthPrefixed(nil, other.least), other.greatest))
	} else {
		e.update(l, slices.Concat(other.least, other.greatest))
	}
}

func (e *extremes) set(least, greatest []byte) {
	e.least, e.greatest, e.any = append([]byte{}, least...), append([]byte{}, greatest...), true
}

func updateNumbers[T uint8 | int32 | uint32 | int64 | uint64 | float32 | float64](e *extremes, plain []byte) {
	values := view[T](plain)
	least, greatest := values[0], values[0]
	if e.any {
		least, greatest = view[T](e.least)[0], view[T](e.greatest)[0]
	}
	for _, v := range values {
		if v >= least && v <= greatest {
			continue
		}
		if v < least {
			least = v
		} else if v > greatest {
			greatest = v
		} else {
			e.nan = true
		}
	}
	e.set(bytesOf([]T{least}), bytesOf([]T{greatest}))
}

func (e *extremes) updateFixed(plain []byte, width int, compare func(a, b []byte) int) {
	least, greatest := plain[:width], plain[:width]
	if e.any {
		least, greatest = e.least, e.greatest
	}
	for v := range slices.Chunk(plain, width) {
		if compare(v, least) < 0 {
			least = v
		} else if compare(v, greatest) > 0 {
			greatest = v
		}
	}
	e.set(least, greatest)
}

func (e *extremes) updateStrings(plain []byte) {
	least, greatest := e.least, e.greatest
	if !e.any {
		least = plain[lengthBytes:][:binary.LittleEndian.Uint32(plain)]
		greatest = least
	}
	low, high := prefixOf(least), prefixOf(greatest)
	for len(plain) > 0 {
		v := plain[lengthBytes:][:binary.LittleEndian.Uint32(plain)]
		plain = plain[lengthBytes+len(v):]
		// The first eight bytes settle nearly every comparison.
		prefix := prefixOf(v)
		if prefix <= low && bytes.Compare(v, least) < 0 {
			least, low = v, prefix
		} else if prefix >= high && bytes.Compare(v, greatest) > 0 {
			greatest, high = v, prefix
		}
	}
	e.set(least, greatest)
}

func prefixOf(v []byte) uint64 {
	if cap(v) < 8 {
		v = append(make([]byte, 0, 8), v...)
	}
	return binary.BigEndian.Uint64(v[:8]) &^ (math.MaxUint64 >> (8 * uint(len(v))))
}

// statistics leaves out the extremes of a chunk that has a NaN: engines that
// sort NaN last would skip its rows on the word of a maximum that ignores it.
func (e *extremes) statistics(l *Leaf, nulls int64) *format.Statistics {
	s := &format.Statistics{NullCount: &nulls}
	if !e.any || e.nan || max(len(e.least), len(e.greatest)) > maxStatisticBytes {
		return s
	}
	s.Min, s.Max = e.least, e.greatest
	if l.Type.Kind.IsFloat() { // the format asks for -0 as a minimum and +0 as a maximum
		setSignOfZero(s.Min, 0x80)
		setSignOfZero(s.Max, 0)
	}
	return s
}

func setSignOfZero(float []byte, sign byte) {
	last := len(float) - 1
	if float[last]&0x7f == 0 && bytes.Count(float[:last], []byte{0}) == last {
		float[last] = sign
	}
}
