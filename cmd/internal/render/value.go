package render

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/extensions"

	"github.com/holonomy-go/holonomy/domain/scalar"
	"github.com/holonomy-go/holonomy/ports"
)

// An appender appends the spelling of value i.
type appender func(dst []byte, i int) []byte

// A column spells the values of an array.
type column struct {
	arrow.Array
	// text spells a value that is not null. A nested one is JSON.
	text appender
	// bare is set if that text is JSON as it stands.
	bare bool
	// hasNulls and allNull save asking the array about each value.
	hasNulls, allNull bool
}

func (c *column) isNull(i int) bool { return c.hasNulls && (c.allNull || c.IsNull(i)) }

func columnsOf(batch arrow.RecordBatch) ([]column, error) {
	columns := make([]column, batch.NumCols())
	for i, a := range batch.Columns() {
		var err error
		if columns[i], err = columnOf(a); err != nil {
			return nil, fmt.Errorf("column %q %w", batch.ColumnName(i), err)
		}
	}
	return columns, nil
}

func columnOf(a arrow.Array) (c column, err error) {
	c.Array, c.allNull = a, a.DataType().ID() == arrow.NULL
	c.hasNulls = c.allNull || a.NullN() > 0
	if c.text = numberText(a); c.text != nil {
		c.bare = true
	} else if c.text = stringText(a); c.text == nil {
		c.bare = true
		c.text, err = nestedText(a)
	}
	return c, err
}

func signed[T ~int8 | ~int16 | ~int32 | ~int64](value func(int) T) appender {
	return func(dst []byte, i int) []byte { return strconv.AppendInt(dst, int64(value(i)), 10) }
}

func unsigned[T uint8 | uint16 | uint32 | uint64](value func(int) T) appender {
	return func(dst []byte, i int) []byte { return strconv.AppendUint(dst, uint64(value(i)), 10) }
}

// numberText covers the types that JSON writes with no quotes.
func numberText(a arrow.Array) appender {
	switch a := a.(type) {
	case *array.Null:
		return func(dst []byte, _ int) []byte { return dst }
	case *array.Boolean:
		return func(dst []byte, i int) []byte { return strconv.AppendBool(dst, a.Value(i)) }
	case *array.Int8:
		return signed(a.Value)
	case *array.Int16:
		return signed(a.Value)
	case *array.Int32:
		return signed(a.Value)
	case *array.Int64:
		return signed(a.Value)
	case *array.Duration:
		return signed(a.Value)
	case *array.Uint8:
		return unsigned(a.Value)
	case *array.Uint16:
		return unsigned(a.Value)
	case *array.Uint32:
		return unsigned(a.Value)
	case *array.Uint64:
		return unsigned(a.Value)
	case *array.Float16:
		return func(dst []byte, i int) []byte { return appendFloat(dst, fromHalf(a.Value(i).Uint16()), 32) }
	case *array.Float32:
		return func(dst []byte, i int) []byte { return appendFloat(dst, float64(a.Value(i)), 32) }
	case *array.Float64:
		return func(dst []byte, i int) []byte { return appendFloat(dst, a.Value(i), 64) }
	case *array.Decimal128:
		scale := int(a.DataType().(arrow.DecimalType).GetScale())
		return func(dst []byte, i int) []byte { return placePoint(appendInt128(dst, a.Value(i)), len(dst), scale) }
	case *array.Decimal256:
		scale := int(a.DataType().(arrow.DecimalType).GetScale())
		return func(dst []byte, i int) []byte {
			return placePoint(a.Value(i).BigInt().Append(dst, 10), len(dst), scale)
		}
	}
	return nil
}

// stringText covers the types that JSON writes as strings.
func stringText(a arrow.Array) appender {
	switch a := a.(type) {
	case *array.String:
		return func(dst []byte, i int) []byte { return append(dst, a.Value(i)...) }
	case *array.Binary:
		return func(dst []byte, i int) []byte { return base64.StdEncoding.AppendEncode(dst, a.Value(i)) }
	case *extensions.UUIDArray:
		return func(dst []byte, i int) []byte { return append(dst, a.Value(i).String()...) }
	case *array.Date32:
		return func(dst []byte, i int) []byte { return appendDate(dst, int64(a.Value(i))) }
	case *array.Date64:
		return func(dst []byte, i int) []byte {
			if ms := int64(a.Value(i)); ms%(1000*secondsPerDay) != 0 { // not a valid date, but not to be hidden
				return appendTimestamp(dst, ms, arrow.Millisecond, nil)
			}
			return appendDate(dst, int64(a.Value(i))/(1000*secondsPerDay))
		}
	case *array.Time32:
		unit := a.DataType().(*arrow.Time32Type).Unit
		return func(dst []byte, i int) []byte { return appendTime(dst, int64(a.Value(i)), unit) }
	case *array.Time64:
		unit := a.DataType().(*arrow.Time64Type).Unit
		return func(dst []byte, i int) []byte { return appendTime(dst, int64(a.Value(i)), unit) }
	case *array.Timestamp:
		t := a.DataType().(*arrow.TimestampType)
		zone, err := scalar.Type{Timezone: t.TimeZone}.Location()
		if err != nil {
			zone = time.UTC // the instant is the same in any zone
		} else if t.TimeZone == "" {
			zone = nil
		}
		return func(dst []byte, i int) []byte { return appendTimestamp(dst, int64(a.Value(i)), t.Unit, zone) }
	}
	return nil
}

func nestedText(a arrow.Array) (appender, error) {
	switch a := a.(type) {
	case *array.Map:
		return mapText(a)
	case *array.List:
		return listText(a)
	case *array.Struct:
		fields := make([]column, a.NumField())
		for i := range fields {
			var err error
			if fields[i], err = columnOf(a.Field(i)); err != nil {
				return nil, err
			}
		}
		return objectText(a.DataType().(*arrow.StructType).Fields(), fields), nil
	}
	return nil, ports.Errorf(ports.ErrInvalid, "has type %s, which has no spelling as text; say --format arrow", a.DataType())
}

// appendFloat writes the shortest text that reads back to f.
func appendFloat(dst []byte, f float64, size int) []byte {
	switch abs := math.Abs(f); {
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case abs != 0 && (abs < 1e-6 || abs >= 1e21):
		return strconv.AppendFloat(dst, f, 'e', -1, size)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, size)
}

// fromHalf decodes a float16. Arrow's conversion gets the smallest values wrong.
func fromHalf(bits uint16) float64 {
	exponent, fraction := int(bits>>10&31), float64(bits&1023)
	var f float64
	switch {
	case exponent == 0:
		f = math.Ldexp(fraction, -24)
	case exponent < 31:
		f = math.Ldexp(1024+fraction, exponent-25)
	case fraction == 0:
		f = math.Inf(1)
	default:
		return math.NaN()
	}
	if bits>>15 == 1 {
		return -f
	}
	return f
}

func appendInt128(dst []byte, n decimal128.Num) []byte {
	if low := int64(n.LowBits()); n.HighBits() == low>>63 {
		return strconv.AppendInt(dst, low, 10)
	}
	return n.BigInt().Append(dst, 10)
}

// placePoint divides the integer that starts at dst[start] by ten to the scale.
func placePoint(dst []byte, start, scale int) []byte {
	switch {
	case scale == 0:
		return dst
	case scale < 0 || scale > scalar.MaxPrecision:
		return strconv.AppendInt(append(dst, 'e'), int64(-scale), 10)
	case dst[start] == '-':
		start++
	}
	if missing := scale + 1 - (len(dst) - start); missing > 0 {
		dst = slices.Insert(dst, start, bytes.Repeat([]byte("0"), missing)...)
	}
	return slices.Insert(dst, len(dst)-scale, '.')
}
