package columns

import (
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

func TestAFootprintHasWholeBuffersOnceAndEveryArray(t *testing.T) {
	body := memory.NewBufferBytes(make([]byte, 1<<20))
	schema := arrow.NewSchema([]arrow.Field{{Name: "n", Type: arrow.PrimitiveTypes.Int64}}, nil)
	var f Footprint
	for i := range 100 {
		buffers := []*memory.Buffer{nil, memory.SliceBuffer(body, 8*i, 8)}
		column := array.MakeFromData(array.NewData(arrow.PrimitiveTypes.Int64, 1, buffers, nil, 0, 0))
		f.Add(array.NewRecordBatch(schema, []arrow.Array{column}, 1))
	}
	if want := int64(1<<20 + 100*arrayOverhead); f.Bytes() != want {
		t.Errorf("got %d, want %d", f.Bytes(), want)
	}
}
