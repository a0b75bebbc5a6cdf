package columns

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/holonomy-go/holonomy/app/internal/schema"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/scalar"
)

// Formatted gives the values of a plain batch's column as [scalar.Type.Format] does. The path leads through structs.
func Formatted(batch arrow.RecordBatch, path contract.Path, t scalar.Type) func(row int) (text string, isValid bool) {
	arr := columnNamed(batch, path[0])
	null := make([]byte, batch.NumRows())
	markNulls(arr, null)
	for _, name := range path[1:] {
		arr = fieldNamed(arr.(*array.Struct), name)
		markNulls(arr, null)
	}
	if !slices.Contains(null, 0) {
		return func(int) (string, bool) { return "", false }
	}
	stored := textAt(arr)
	return func(row int) (string, bool) {
		if null[row] == 1 {
			return "", false
		}
		return t.Format(schema.Value(t, []byte(stored(row)))), true
	}
}
