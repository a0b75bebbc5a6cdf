package cast

import (
	"encoding/binary"
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/float16"

	"github.com/holonomy-go/holonomy/app/internal/schema"
	"github.com/holonomy-go/holonomy/domain/scalar"
)

// An outcome is what became of one value.
type outcome uint8

const (
	kept outcome = iota
	wouldChange
	// mayBeRounded is a float so large that several integers are stored as it.
	mayBeRounded
)

func keptIf(ok bool) outcome {
	if ok {
		return kept
	}
	return wouldChange
}

// A converter is given the bytes that Arrow stores for a value, and fills those of the new one.
type converter func(dst, src []byte) outcome

// converterOf is for numbers and temporal types.
func converterOf(from, to scalar.Type) converter {
	switch {
	case from.Kind.IsFloat() && to.Kind.IsFloat():
		return func(dst, src []byte) outcome { return keptIf(putFloat(dst, schema.Float(src))) }
	case from.Kind.IsFloat():
		return floatToExact(from, to)
	case to.Kind.IsFloat():
		return exactToFloat(from)
	}
	r := newRescaler(from, to)
	isSigned := !from.Kind.IsUnsigned()
	return func(dst, src []byte) outcome {
		if n, ok := smallInteger(src, isSigned); ok {
			return keptIf(r.putSmall(dst, n))
		}
		return keptIf(r.put(dst, new(big.Rat).SetInt(schema.Units(src, isSigned))))
	}
}

func floatToExact(from, to scalar.Type) converter {
	r := newRescaler(scalar.Type{Kind: scalar.Int64}, to)
	firstUncertain := map[scalar.Kind]float64{
		scalar.Float16: 1 << 11, scalar.Float32: 1 << 24, scalar.Float64: 1 << 53,
	}[from.Kind]
	return func(dst, src []byte) outcome {
		switch v := schema.Float(src); {
		case math.IsNaN(v) || math.IsInf(v, 0):
			return wouldChange
		case math.Abs(v) >= firstUncertain:
			return mayBeRounded
		case v == math.Trunc(v):
			return keptIf(r.putSmall(dst, int64(v)))
		default:
			return keptIf(to.Kind == scalar.Decimal && r.put(dst, asDecimal(v)))
		}
	}
}

// asDecimal takes the float that is nearest to 19.99 for 19.99, which is how it is printed and
// hashed. No two numbers of up to 15 digits share a float, so nothing is guessed.
func asDecimal(v float64) *big.Rat {
	text := strconv.FormatFloat(v, 'e', -1, 64)
	digits, _, _ := strings.Cut(strings.TrimPrefix(text, "-"), "e")
	if len(digits) > 15+len(".") {
		return new(big.Rat).SetFloat64(v)
	}
	n, _ := new(big.Rat).SetString(text) // a finite float always parses
	return n
}

func exactToFloat(from scalar.Type) converter {
	unit := unitOf(from)
	isSigned := !from.Kind.IsUnsigned()
	return func(dst, src []byte) outcome {
		if n, ok := smallInteger(src, isSigned); ok && from.Scale == 0 && -1<<53 <= n && n <= 1<<53 {
			return keptIf(putFloat(dst, float64(n)))
		}
		value := new(big.Rat).SetInt(schema.Units(src, isSigned))
		v, isExact := value.Mul(value, unit).Float64()
		return keptIf(isExact && putFloat(dst, v))
	}
}

// putFloat reports whether a float of dst's width holds v.
func putFloat(dst []byte, v float64) bool {
	switch len(dst) {
	case 2:
		binary.LittleEndian.PutUint16(dst, halfBits(v))
	case 4:
		binary.LittleEndian.PutUint32(dst, math.Float32bits(float32(v)))
	default:
		binary.LittleEndian.PutUint64(dst, math.Float64bits(v))
	}
	return math.IsNaN(v) || schema.Float(dst) == v
}

// halfBits is right for every value that a float16 holds. Arrow's own loses the subnormal ones.
func halfBits(v float64) uint16 {
	const quietNaN, sign = 0x7e00, 0x8000
	switch {
	case math.IsNaN(v):
		return quietNaN
	case math.Abs(v) >= 0x1p-14:
		return float16.New(float32(v)).Uint16()
	case math.Signbit(v):
		return sign | uint16(-v*0x1p24)
	}
	return uint16(v * 0x1p24)
}

// unitOf returns what 1 stands for in an exact type: a number, or so many seconds.
func unitOf(t scalar.Type) *big.Rat {
	switch {
	case t.Kind == scalar.Date32:
		return big.NewRat(secondsPerDay, 1)
	case t.Kind == scalar.Date64:
		return big.NewRat(1, 1000)
	case t.Kind.IsTemporal():
		return big.NewRat(1, t.Unit.PerSecond())
	}
	unit, _ := new(big.Rat).SetString("1e" + strconv.Itoa(-int(t.Scale))) // the scale is bounded
	return unit
}

const secondsPerDay = 24 * 60 * 60

// A rescaler stores a number of one type's units as another's, if that is whole and in range.
type rescaler struct {
	ratio           *big.Rat
	least, greatest *big.Int
	// step is what every stored number is a multiple of.
	step int64

	// These are the same as far as 64 bits reach. times is 0 if the ratio is beyond that.
	times, over, low, high int64
}

func newRescaler(from, to scalar.Type) *rescaler {
	r := &rescaler{ratio: new(big.Rat).Quo(unitOf(from), unitOf(to)), step: 1, low: math.MinInt64, high: math.MaxInt64}
	r.least, r.greatest = to.Limits()
	if to.Kind == scalar.Date64 {
		r.step = secondsPerDay * 1000
	}
	if r.ratio.Num().IsInt64() && r.ratio.Denom().IsInt64() {
		r.times = r.ratio.Num().Int64()
		r.over = r.ratio.Denom().Int64()
	}
	if r.least.IsInt64() {
		r.low = r.least.Int64()
	}
	if r.greatest.IsInt64() {
		r.high = r.greatest.Int64()
	}
	return r
}

// putSmall is put, without an allocation for all but the largest numbers.
func (r *rescaler) putSmall(dst []byte, n int64) bool {
	scaled := n * r.times
	if r.times == 0 || (r.times > 1 && scaled/r.times != n) {
		return r.put(dst, big.NewRat(n, 1))
	}
	if r.over > 1 {
		if scaled%r.over != 0 {
			return false
		}
		scaled /= r.over
	}
	if scaled < r.low || scaled > r.high || (r.step > 1 && scaled%r.step != 0) {
		return false
	}
	for i := range dst {
		dst[i] = byte(scaled)
		scaled >>= 8
	}
	return true
}

// put uses up n.
func (r *rescaler) put(dst []byte, n *big.Rat) bool {
	scaled := n.Mul(n, r.ratio).Num()
	if !n.IsInt() || scaled.Cmp(r.least) < 0 || scaled.Cmp(r.greatest) > 0 {
		return false
	}
	if r.step > 1 && scaled.Int64()%r.step != 0 {
		return false
	}
	lowest, mask := new(big.Int), big.NewInt(0xff)
	for i := range dst { // big.Int's bitwise operations are those of two's complement
		dst[i] = byte(lowest.And(scaled, mask).Uint64())
		scaled.Rsh(scaled, 8)
	}
	return true
}

// smallInteger reads an integer of any width, if an int64 holds it.
func smallInteger(src []byte, isSigned bool) (n int64, ok bool) {
	if len(src) < 8 {
		if isSigned {
			n = int64(int8(src[len(src)-1])) >> 7
		}
		for i := len(src) - 1; i >= 0; i-- {
			n = n<<8 | int64(src[i])
		}
		return n, true
	}
	n = int64(binary.LittleEndian.Uint64(src))
	for _, b := range src[8:] {
		if b != byte(n>>63) {
			return 0, false
		}
	}
	return n, isSigned || n >= 0
}
