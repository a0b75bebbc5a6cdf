package columns

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Copy returns a batch that shares no memory with one that [Conform] made.
func Copy(mem memory.Allocator, batch arrow.RecordBatch) (arrow.RecordBatch, error) {
	var copies []arrow.Array
	for _, column := range batch.Columns() {
		own, err := array.Concatenate([]arrow.Array{column}, mem)
		if err != nil {
			return nil, err
		}
		defer own.Release()
		copies = append(copies, own)
	}
	return array.NewRecordBatch(batch.Schema(), copies, batch.NumRows()), nil
}
