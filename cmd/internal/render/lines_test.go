package render

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

func readerOf(t testing.TB, b *array.RecordBuilder) func() array.RecordReader {
	batch := b.NewRecordBatch()
	return func() array.RecordReader {
		rows, err := array.NewRecordReader(batch.Schema(), []arrow.RecordBatch{batch, batch})
		if err != nil {
			t.Fatal(err)
		}
		return rows
	}
}

func TestLongBatchesKeepTheirOrderUpToAFault(t *testing.T) {
	b := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema([]arrow.Field{field("s", stringType)}, nil))
	var csv, jsonl strings.Builder
	for i := range 50_000 {
		text := fmt.Sprint(i, strings.Repeat("x", i%50))
		if i == 40_000 {
			text = "\xff"
		} else if i < 40_000 {
			fmt.Fprintf(&jsonl, "{\"s\":%q}\n", text)
		}
		fmt.Fprintln(&csv, text)
		b.Field(0).(*array.StringBuilder).Append(text)
	}
	rows := readerOf(t, b)
	var out strings.Builder
	if _, err := Rows(&out, "csv", rows(), Options{}); err != nil || out.String() != "s\n"+csv.String()+csv.String() {
		t.Errorf("CSV differs, with the error %v", err)
	}
	out.Reset()
	if _, err := Rows(&out, "jsonl", rows(), Options{}); !errors.Is(err, errNotUTF8) || out.String() != jsonl.String() {
		t.Errorf("JSON Lines differs, with the error %v", err)
	}
}

func BenchmarkLines(b *testing.B) {
	builder := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema([]arrow.Field{
		field("id", arrow.PrimitiveTypes.Int64), field("time", arrow.FixedWidthTypes.Timestamp_us),
		field("price", arrow.PrimitiveTypes.Float64), field("name", stringType), field("email", stringType),
	}, nil))
	for i := range int64(1 << 16) {
		builder.Field(0).(*array.Int64Builder).Append(i)
		builder.Field(1).(*array.TimestampBuilder).Append(arrow.Timestamp(1.7e15 + rand.Int64N(1e13)))
		builder.Field(2).(*array.Float64Builder).Append(float64(rand.IntN(100_000)) / 100)
		builder.Field(3).(*array.StringBuilder).Append(fmt.Sprint("Somebody ", i))
		builder.Field(4).(*array.StringBuilder).Append(fmt.Sprintf("somebody.%d@example.com", i))
	}
	rows := readerOf(b, builder)
	for _, format := range []string{"csv", "jsonl"} {
		b.Run(format, func(b *testing.B) {
			for b.Loop() {
				if _, err := Rows(io.Discard, format, rows(), Options{}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
