package columns

import (
	"encoding/binary"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/holonomy-go/holonomy/domain/scalar"
)

// KeyAt returns a function that gives the values of a plain scalar array, which is not of the
// null type, as texts that are the same only if SQL holds the values equal.
func KeyAt(arr arrow.Array) func(row int) string {
	switch a := arr.(type) {
	case *array.Float16:
		return func(row int) string { return floatKey(scalar.Half(a.Value(row).Uint16())) }
	case *array.Float32:
		return func(row int) string { return floatKey(float64(a.Value(row))) }
	case *array.Float64:
		return func(row int) string { return floatKey(a.Value(row)) }
	}
	return textAt(arr)
}

// floatKey has one spelling for both zeros, and one for every NaN.
func floatKey(v float64) string {
	switch {
	case v == 0:
		v = 0
	case math.IsNaN(v):
		v = math.NaN()
	}
	return string(binary.LittleEndian.AppendUint64(nil, math.Float64bits(v)))
}
