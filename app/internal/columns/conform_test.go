package columns

import (
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// A reader who asks for a map's keys alone gets values of the null type.
func TestAMapKeepsOnlyItsKeys(t *testing.T) {
	mapOf := func(values arrow.DataType) *arrow.Schema {
		field := arrow.Field{Name: "m", Type: arrow.MapOf(arrow.BinaryTypes.String, values), Nullable: true}
		return arrow.NewSchema([]arrow.Field{field}, nil)
	}
	parse := func(schema *arrow.Schema, value string) arrow.RecordBatch {
		text := `[{"m": [{"key": "k", "value": ` + value + `}]}, {"m": null}]`
		batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader(text))
		if err != nil {
			t.Fatal(err)
		}
		return batch
	}
	got, err := Conform(memory.DefaultAllocator, mapOf(arrow.Null), parse(mapOf(arrow.PrimitiveTypes.Int8), "1"), 0, 2)
	if err != nil {
		t.Fatal(err)
	}
	if want := parse(mapOf(arrow.Null), "null"); !array.RecordEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
