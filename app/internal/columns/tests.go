package columns

import (
	"context"
	"math"
	"math/big"
	"slices"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/decimal256"

	"github.com/holonomy-go/holonomy/app/internal/automaton"
	"github.com/holonomy-go/holonomy/app/internal/schema"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/scalar"
)

// A test sets pass to 1 or 0 for each value of a plain array, which is not
// empty. What it says of a null means nothing.
type test func(arr arrow.Array, pass []byte)

func flag(b bool) byte {
	if b {
		return 1
	}
	return 0
}

func eachText(ok func(string) bool) test {
	return func(arr arrow.Array, pass []byte) {
		text := textAt(arr)
		for i := range pass {
			pass[i] = flag(ok(text(i)))
		}
	}
}

func eachFloat(ok func(float64) bool) test {
	return func(arr arrow.Array, pass []byte) {
		switch a := arr.(type) {
		case *array.Float16:
			for i, v := range a.Values() {
				pass[i] = flag(ok(scalar.Half(v.Uint16())))
			}
		case *array.Float32:
			for i, v := range a.Values() {
				pass[i] = flag(ok(float64(v)))
			}
		case *array.Float64:
			for i, v := range a.Values() {
				pass[i] = flag(ok(v))
			}
		}
	}
}

func eachBool(ifFalse, ifTrue bool) test {
	return func(arr arrow.Array, pass []byte) {
		bools := arr.(*array.Boolean)
		for i := range pass {
			pass[i] = flag((bools.Value(i) && ifTrue) || (!bools.Value(i) && ifFalse))
		}
	}
}

// within passes the values in a range. NaN is in none.
func within(t scalar.Type, r scalar.Range) test {
	switch {
	case t.Kind == scalar.Boolean:
		return eachBool(r.Contains(scalar.Bool(false)), r.Contains(scalar.Bool(true)))
	case t.Kind.IsFloat():
		least, greatest := r.Floats()
		return eachFloat(func(v float64) bool { return least <= v && v <= greatest })
	case !t.Kind.IsExact():
		return eachText(func(v string) bool { return r.Contains(scalar.Value{Bytes: v}) })
	}
	least, greatest := r.Units(t)
	if least.Cmp(greatest) > 0 {
		return func(_ arrow.Array, pass []byte) { clear(pass) }
	}
	switch plainWidth(t) {
	case 1:
		return integersWithin[uint8](least, greatest)
	case 2:
		return integersWithin[uint16](least, greatest)
	case 4:
		return integersWithin[uint32](least, greatest)
	case 8:
		return integersWithin[uint64](least, greatest)
	case 16:
		return decimalsWithin(decimal128.FromBigInt(least), decimal128.FromBigInt(greatest))
	}
	return decimalsWithin(decimal256.FromBigInt(least), decimal256.FromBigInt(greatest))
}

func plainWidth(t scalar.Type) int { return width(schema.Type(contract.Column{Type: t})) }

// twosComplement returns the bytes of n as Arrow stores it.
func twosComplement(n *big.Int, width int) []byte {
	b := new(big.Int).Mod(n, new(big.Int).Lsh(big.NewInt(1), uint(8*width))).FillBytes(make([]byte, width))
	slices.Reverse(b)
	return b
}

// integersWithin serves signed integers too: counted from the least value, with
// wrapping, exactly those in the range are no further away than the greatest.
func integersWithin[T uint8 | uint16 | uint32 | uint64](least, greatest *big.Int) test {
	low := arrow.GetData[T](twosComplement(least, 8))[0]
	span := arrow.GetData[T](twosComplement(greatest, 8))[0] - low
	return func(arr arrow.Array, pass []byte) {
		for i, v := range arrow.GetData[T](fixedBytes(arr)) {
			pass[i] = flag(v-low <= span)
		}
	}
}

func decimalsWithin[T interface {
	decimal128.Num | decimal256.Num
	Less(T) bool
}](least, greatest T) test {
	return func(arr arrow.Array, pass []byte) {
		for i, v := range arrow.GetData[T](fixedBytes(arr)) {
			pass[i] = flag(!v.Less(least) && !greatest.Less(v))
		}
	}
}

// oneOf passes the listed values.
func oneOf(t scalar.Type, values []scalar.Value) test {
	if t.Kind == scalar.Boolean {
		has := func(b bool) bool {
			return slices.ContainsFunc(values, func(v scalar.Value) bool { return scalar.Compare(v, scalar.Bool(b)) == 0 })
		}
		return eachBool(has(false), has(true))
	}
	if len(values) == 1 && t.Kind.IsExact() && t.Holds(values[0]) {
		return within(t, scalar.Range{Min: &values[0], Max: &values[0]})
	}
	if len(values) == 1 && !t.Kind.IsExact() && !t.Kind.IsFloat() {
		return eachText(func(v string) bool { return v == values[0].Bytes })
	}
	floats, texts := map[float64]bool{}, map[string]bool{}
	for _, v := range values {
		switch {
		case t.Kind.IsFloat():
			floats[v.Float] = true
		case !t.Kind.IsExact():
			texts[v.Bytes] = true
		case t.Holds(v):
			texts[string(twosComplement(v.Units.Num(), plainWidth(t)))] = true
		}
	}
	if t.Kind.IsFloat() {
		return eachFloat(func(v float64) bool { return floats[v] })
	}
	return eachText(func(v string) bool { return texts[v] })
}

// lengthWithin counts a string's characters, a binary's bytes, or the items of a list or a map.
func lengthWithin(least, most int64) test {
	return func(arr arrow.Array, pass []byte) {
		length := lengthAt(arr)
		for i := range pass {
			n := length(i)
			pass[i] = flag(least <= n && n <= most)
		}
	}
}

func lengthAt(arr arrow.Array) func(row int) int64 {
	switch a := arr.(type) {
	case *array.String:
		return func(row int) int64 { return int64(utf8.RuneCountInString(a.Value(row))) }
	case array.ListLike:
		return func(row int) int64 {
			start, end := a.ValueOffsets(row)
			return end - start
		}
	}
	bytes := textAt(arr)
	return func(row int) int64 { return int64(len(bytes(row))) }
}

func matches(pattern string) (func(context.Context, arrow.Array, []byte), error) {
	m, err := automaton.Compile(pattern)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, arr arrow.Array, pass []byte) {
		a := arr.(*array.String)
		all, offsets := a.ValueBytes(), a.ValueOffsets()
		for i := range pass {
			pass[i] = flag(m.Match(ctx, all[offsets[i]-offsets[0]:offsets[i+1]-offsets[0]]))
		}
	}, nil
}

// isUTF8 checks all the text at once, and then that no value starts inside a character.
func isUTF8(arr arrow.Array, pass []byte) {
	a := arr.(*array.String)
	all, offsets := a.ValueBytes(), a.ValueOffsets()
	if !utf8.Valid(all) || slices.ContainsFunc(offsets, func(offset int32) bool {
		at := int(offset - offsets[0])
		return at < len(all) && !utf8.RuneStart(all[at])
	}) {
		eachText(utf8.ValidString)(arr, pass)
		return
	}
	for i := range pass {
		pass[i] = 1
	}
}

// storable returns a test for the values that Arrow can hold in a type and
// Parquet cannot, or nil if there are none, and what is wrong with such a value.
func storable(t scalar.Type) (test, string) {
	const millisPerDay = 24 * 60 * 60 * 1000
	switch {
	case t.Kind == scalar.String:
		return isUTF8, "is not UTF-8; use the type binary for other bytes"
	case t.Kind == scalar.Decimal:
		return within(t, scalar.Range{}), "has more digits than " + t.Name() + " holds"
	case t.Kind == scalar.Time:
		return within(t, scalar.Range{}), "is not a time of day"
	case t.Kind == scalar.Timestamp && t.Unit == scalar.Second:
		return integersWithin[uint64](big.NewInt(math.MinInt64/1000), big.NewInt(math.MaxInt64/1000)), "is too far from 1970 for Parquet's milliseconds"
	case t.Kind == scalar.Date64:
		return func(arr arrow.Array, pass []byte) {
			for i, v := range arr.(*array.Date64).Values() {
				pass[i] = flag(v == arrow.Date64(int32(v/millisPerDay))*millisPerDay)
			}
		}, "is not a whole day that Parquet's dates can hold; use a timestamp"
	}
	return nil, ""
}
