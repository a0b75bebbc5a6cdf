package parquet

import (
	"fmt"
	"math"
	"math/bits"

	"github.com/holonomy-go/holonomy/app/internal/parquet/format"
	"github.com/holonomy-go/holonomy/domain/scalar"
)

var empty = &format.Empty{}

// leafElement says how a scalar type is stored. Parquet has no seconds, no
// date64 and no durations: they are stored as milliseconds, days and plain
// integers, and the Arrow schema in the footer restores them.
func leafElement(t scalar.Type) (e format.SchemaElement) {
	set := func(physical format.Type, logical *format.LogicalType, converted ...format.ConvertedType) {
		e.Type, e.Logical = &physical, logical
		if len(converted) > 0 {
			e.Converted = &converted[0]
		}
	}
	clock := &format.TimeType{AdjustedToUTC: t.Timezone != "", Unit: []format.TimeUnit{
		{Millis: empty}, {Millis: empty}, {Micros: empty}, {Nanos: empty},
	}[t.Unit]}
	switch t.Kind {
	case scalar.Null:
		set(format.Int32, &format.LogicalType{Null: empty})
	case scalar.Boolean:
		set(format.Boolean, nil)
	case scalar.Int32:
		set(format.Int32, nil)
	case scalar.Int64, scalar.Duration:
		set(format.Int64, nil)
	case scalar.Int8, scalar.Int16:
		size := t.Kind - scalar.Int8
		set(format.Int32, &format.LogicalType{Integer: &format.IntType{BitWidth: 8 << size, Signed: true}}, format.Sint8+format.ConvertedType(size))
	case scalar.Uint8, scalar.Uint16, scalar.Uint32, scalar.Uint64:
		size := t.Kind - scalar.Uint8
		set(integerOf(size == 3), &format.LogicalType{Integer: &format.IntType{BitWidth: 8 << size}}, format.Uint8+format.ConvertedType(size))
	case scalar.Float16:
		set(format.FixedLenByteArray, &format.LogicalType{Float16: empty})
		e.TypeLength = 2
	case scalar.Float32:
		set(format.Float, nil)
	case scalar.Float64:
		set(format.Double, nil)
	case scalar.Decimal:
		set(integerOf(t.Precision > 9), &format.LogicalType{Decimal: &format.DecimalType{Scale: t.Scale, Precision: t.Precision}}, format.Decimal)
		e.Scale, e.Precision = &t.Scale, t.Precision
		if t.Precision > 18 {
			*e.Type, e.TypeLength = format.FixedLenByteArray, int32(math.Ceil((float64(t.Precision)*math.Log2(10)+1)/8))
		}
	case scalar.String:
		set(format.ByteArray, &format.LogicalType{String: empty}, format.UTF8)
	case scalar.UUID:
		set(format.FixedLenByteArray, &format.LogicalType{UUID: empty})
		e.TypeLength = 16
	case scalar.Date32, scalar.Date64:
		set(format.Int32, &format.LogicalType{Date: empty}, format.Date)
	case scalar.Time:
		set(integerOf(t.Unit > scalar.Millisecond), &format.LogicalType{Time: clock})
		e.Converted = convertedClock(format.TimeMillis, format.TimeMicros, t.Unit)
	case scalar.Timestamp:
		set(format.Int64, &format.LogicalType{Timestamp: clock})
		e.Converted = convertedClock(format.TimestampMillis, format.TimestampMicros, t.Unit)
	default:
		set(format.ByteArray, nil)
	}
	return e
}

// convertedClock returns nil for nanoseconds, which have no converted type. The
// others stand for UTC, but the format requires them of local times too.
func convertedClock(millis, micros format.ConvertedType, unit scalar.Unit) *format.ConvertedType {
	switch unit {
	case scalar.Nanosecond:
		return nil
	case scalar.Microsecond:
		return &micros
	}
	return &millis
}

func integerOf(wide bool) format.Type {
	if wide {
		return format.Int64
	}
	return format.Int32
}

// logicalOf returns an element's logical type, from whichever form it has.
func logicalOf(e *format.SchemaElement) (l format.LogicalType) {
	if e.Logical != nil && *e.Logical != (format.LogicalType{Other: e.Logical.Other}) {
		return *e.Logical
	}
	if e.Converted == nil {
		return l
	}
	millis, micros := format.TimeUnit{Millis: empty}, format.TimeUnit{Micros: empty}
	switch c := *e.Converted; c {
	case format.UTF8:
		l.String = empty
	case format.Enum:
		l.Enum = empty
	case format.JSON:
		l.JSON = empty
	case format.Map, format.MapKeyValue:
		l.Map = empty
	case format.List:
		l.List = empty
	case format.Date:
		l.Date = empty
	case format.Decimal:
		l.Decimal = &format.DecimalType{Precision: e.Precision}
		if e.Scale != nil {
			l.Decimal.Scale = *e.Scale
		}
	case format.TimeMillis:
		l.Time = &format.TimeType{AdjustedToUTC: true, Unit: millis}
	case format.TimeMicros:
		l.Time = &format.TimeType{AdjustedToUTC: true, Unit: micros}
	case format.TimestampMillis:
		l.Timestamp = &format.TimeType{AdjustedToUTC: true, Unit: millis}
	case format.TimestampMicros:
		l.Timestamp = &format.TimeType{AdjustedToUTC: true, Unit: micros}
	case format.Uint8, format.Uint16, format.Uint32, format.Uint64:
		l.Integer = &format.IntType{BitWidth: 8 << (c - format.Uint8)}
	case format.Sint8, format.Sint16, format.Sint32, format.Sint64:
		l.Integer = &format.IntType{BitWidth: 8 << (c - format.Sint8), Signed: true}
	}
	return l
}

func unitOf(t *format.TimeType) (unit scalar.Unit, name string) {
	switch {
	case t.Unit.Millis != nil:
		return scalar.Millisecond, "milliseconds"
	case t.Unit.Micros != nil:
		return scalar.Microsecond, "microseconds"
	case t.Unit.Nanos != nil:
		return scalar.Nanosecond, "nanoseconds"
	}
	return 0, ""
}

// leafType returns the type of a stored column and the name of its annotation.
// An annotation that is unknown, or does not fit the physical type, is ignored,
// as the format asks: the values are then read as they are stored.
func leafType(e *format.SchemaElement) (t scalar.Type, annotation string) {
	physical, l := *e.Type, logicalOf(e)
	fixed := func(width int32) bool { return physical == format.FixedLenByteArray && e.TypeLength == width }
	kind := func(k scalar.Kind) scalar.Type { return scalar.Type{Kind: k} }
	switch {
	case l.Null != nil:
		return kind(scalar.Null), "Null"
	case l.String != nil && physical == format.ByteArray:
		return kind(scalar.String), "String"
	case l.Enum != nil && physical == format.ByteArray:
		return kind(scalar.String), "Enum"
	case l.JSON != nil && physical == format.ByteArray:
		return kind(scalar.String), "JSON"
	case l.UUID != nil && fixed(16):
		return kind(scalar.UUID), "UUID"
	case l.Float16 != nil && fixed(2):
		return kind(scalar.Float16), "Float16"
	case l.Date != nil && physical == format.Int32:
		return kind(scalar.Date32), "Date"
	case l.Decimal != nil && (physical == format.Int32 || physical == format.Int64 || physical >= format.ByteArray):
		d := l.Decimal
		if 0 < d.Precision && d.Precision <= scalar.MaxPrecision && 0 <= d.Scale && d.Scale <= d.Precision {
			return scalar.Type{Kind: scalar.Decimal, Precision: d.Precision, Scale: d.Scale}, fmt.Sprintf("Decimal(%d, %d)", d.Precision, d.Scale)
		}
	case l.Integer != nil && physical == integerOf(l.Integer.BitWidth == 64):
		if width := uint8(l.Integer.BitWidth); width >= 8 && width <= 64 && bits.OnesCount8(width) == 1 {
			size := scalar.Kind(bits.TrailingZeros8(width) - 3)
			if l.Integer.Signed {
				return kind(scalar.Int8 + size), fmt.Sprintf("Int%d", width)
			}
			return kind(scalar.Uint8 + size), fmt.Sprintf("UInt%d", width)
		}
	case l.Time != nil:
		if unit, name := unitOf(l.Time); name != "" && physical == integerOf(unit > scalar.Millisecond) {
			return scalar.Type{Kind: scalar.Time, Unit: unit}, "Time(" + name + ")"
		}
	case l.Timestamp != nil && physical == format.Int64:
		if unit, name := unitOf(l.Timestamp); name != "" && l.Timestamp.AdjustedToUTC {
			return scalar.Type{Kind: scalar.Timestamp, Unit: unit, Timezone: "UTC"}, "Timestamp(" + name + ", UTC)"
		} else if name != "" {
			return scalar.Type{Kind: scalar.Timestamp, Unit: unit}, "Timestamp(" + name + ")"
		}
	}
	return []scalar.Type{
		kind(scalar.Boolean), kind(scalar.Int32), kind(scalar.Int64),
		{Kind: scalar.Timestamp, Unit: scalar.Nanosecond, Timezone: "UTC"},
		kind(scalar.Float32), kind(scalar.Float64), kind(scalar.Binary), kind(scalar.Binary),
	}[physical], "None"
}

// restore returns the type that a stored one was written from, according to
// the Arrow schema in the footer, if the two agree.
func restore(l *Leaf, origin scalar.Type) scalar.Type {
	stored := l.stored
	switch {
	case stored.Kind == scalar.Int64 && origin.Kind == scalar.Duration,
		stored.Kind == scalar.Date32 && origin.Kind == scalar.Date64,
		stored.Kind == scalar.Binary && l.width == 16 && origin.Kind == scalar.UUID,
		stored.Kind == scalar.Binary && l.width == 2 && origin.Kind == scalar.Float16:
		if origin.Unit <= scalar.Nanosecond {
			return origin
		}
	case stored.Kind == origin.Kind:
		if origin.Unit <= scalar.Nanosecond && (l.Physical == format.Int96 || (stored.Unit == scalar.Millisecond && origin.Unit == scalar.Second)) {
			stored.Unit = origin.Unit
		}
		if _, err := origin.Location(); err == nil && (l.Physical == format.Int96 || (stored.Timezone != "" && origin.Timezone != "")) {
			stored.Timezone = origin.Timezone
		}
	}
	return stored
}
