package parquet

import (
	"slices"

	"github.com/holonomy-go/holonomy/app/internal/parquet/encoding"
	"github.com/holonomy-go/holonomy/app/internal/parquet/format"
	"github.com/holonomy-go/holonomy/domain/scalar"
)

func outOfRange(t scalar.Type) error {
	return invalidValue("a value does not fit the column's type, %s", t.Name())
}

// convert fills dst with Arrow values of a fixed width, and returns the PLAIN values after them.
func convert(dst, plain []byte, l *Leaf) (rest []byte, err error) {
	width := arrowWidth(l.Type)
	if l.Physical == format.ByteArray { // a decimal
		for value := range slices.Chunk(dst, width) {
			var stored []byte
			var ok bool
			if stored, plain, ok = cutLengthPrefixed(plain); !ok || len(stored) == 0 {
				return nil, errPage
			}
			if !widenDecimal(value, stored, true) {
				return nil, outOfRange(l.Type)
			}
		}
		return plain, nil
	}
	count := len(dst) / width
	if count > len(plain)/l.width {
		return nil, errPage
	}
	src, rest, ok := plain[:count*l.width], plain[count*l.width:], true
	switch kind := l.Type.Kind; {
	case kind == scalar.Null:
	case kind == scalar.Int8:
		ok = narrow(view[int8](dst), view[int32](src))
	case kind == scalar.Uint8:
		ok = narrow(dst, view[int32](src))
	case kind == scalar.Int16:
		ok = narrow(view[int16](dst), view[int32](src))
	case kind == scalar.Uint16:
		ok = narrow(view[uint16](dst), view[int32](src))
	case kind == scalar.Date64:
		for i, days := range view[int32](src) {
			view[int64](dst)[i] = int64(days) * millisPerDay
		}
	case kind == scalar.Decimal:
		for i := 0; i < count && ok; i++ {
			ok = widenDecimal(dst[i*width:][:width], src[i*l.width:][:l.width], l.Physical == format.FixedLenByteArray)
		}
	case l.Physical == format.Int96:
		if err := convertInt96(view[int64](dst), src, l.Type); err != nil {
			return nil, err
		}
	case l.Type.Unit == l.stored.Unit || kind == scalar.Duration:
		copy(dst, src)
	case width == 4:
		ok = toSeconds(view[int32](dst), view[int32](src))
	default:
		ok = toSeconds(view[int64](dst), view[int64](src))
	}
	if !ok {
		return nil, outOfRange(l.Type)
	}
	return rest, toGregorian(dst, l)
}

func narrow[D int8 | uint8 | int16 | uint16](dst []D, src []int32) bool {
	var lost int32
	for i, v := range src {
		dst[i] = D(v)
		lost |= int32(D(v)) ^ v
	}
	return lost == 0
}

func toSeconds[T int32 | int64](dst, millis []T) bool {
	var lost T
	for i, v := range millis {
		dst[i] = v / 1000
		lost |= v % 1000
	}
	return lost == 0
}

// widenDecimal turns a two's complement number of any length into Arrow's.
func widenDecimal(dst, stored []byte, bigEndian bool) bool {
	extra := stored[:max(0, len(stored)-len(dst))]
	n := copy(dst, stored[len(extra):])
	if bigEndian {
		slices.Reverse(dst[:n])
	}
	sign := byte(int8(dst[n-1]) >> 7)
	if sign == 0 {
		clear(dst[n:])
	} else {
		encoding.Fill(dst[n:], sign)
	}
	return !slices.ContainsFunc(extra, func(b byte) bool { return b != sign })
}
