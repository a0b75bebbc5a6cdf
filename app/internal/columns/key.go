package columns

import (
	"encoding/binary"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/holonomy-go/holonomy/domain/scalar"
)

// KeyAt returns a function that gives a row's values in the named scalar columns of a plain batch, or
// false if one is null. Two rows have the same bytes only if SQL holds them equal. The next call reuses them.
func KeyAt(batch arrow.RecordBatch, names []string) func(row int) ([]byte, bool) {
	var withNulls []arrow.Array
	var appenders []func(key []byte, row int) []byte
	for _, name := range names {
		arr := columnNamed(batch, name)
		if arr.DataType().ID() == arrow.NULL {
			return func(int) ([]byte, bool) { return nil, false }
		}
		if arr.NullN() > 0 {
			withNulls = append(withNulls, arr)
		}
		appenders = append(appenders, keyAppender(arr))
	}
	var key []byte
	return func(row int) ([]byte, bool) {
		for _, arr := range withNulls {
			if arr.IsNull(row) {
				return nil, false
			}
		}
		key = key[:0]
		for _, appendValue := range appenders {
			key = appendValue(key, row)
		}
		return key, true
	}
}

func keyAppender(arr arrow.Array) func(key []byte, row int) []byte {
	switch a := arr.(type) {
	case *array.Float16:
		return func(key []byte, row int) []byte { return appendFloat(key, scalar.Half(a.Value(row).Uint16())) }
	case *array.Float32:
		return func(key []byte, row int) []byte { return appendFloat(key, float64(a.Value(row))) }
	case *array.Float64:
		return func(key []byte, row int) []byte { return appendFloat(key, a.Value(row)) }
	}
	stored := textAt(arr)
	return func(key []byte, row int) []byte {
		text := stored(row)
		key = binary.AppendUvarint(key, uint64(len(text)))
		return append(key, text...)
	}
}

// appendFloat has one spelling for both zeros, and one for every NaN.
func appendFloat(key []byte, v float64) []byte {
	switch {
	case v == 0:
		v = 0
	case math.IsNaN(v):
		v = math.NaN()
	}
	return binary.LittleEndian.AppendUint64(key, math.Float64bits(v))
}
