package parquet

import (
	"bytes"
	"fmt"
	"reflect"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	theirs "github.com/apache/arrow-go/v18/parquet"
	theirFiles "github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/holonomy-go/holonomy/app/internal/arrowtest"
	"github.com/holonomy-go/holonomy/app/internal/parquet/compress"
	"github.com/holonomy-go/holonomy/app/internal/schema"
	"github.com/holonomy-go/holonomy/domain/contract"
)

func pick[T any](g *arrowtest.Gen, choices ...T) T { return choices[g.IntN(len(choices))] }

// nestedColumns returns columns of which at least one has children.
func nestedColumns(g *arrowtest.Gen, depth int) []contract.Column {
	for {
		columns := g.Columns(1+g.IntN(4), depth)
		for _, c := range columns {
			if len(c.Children) > 0 {
				return columns
			}
		}
	}
}

func randomOptions(g *arrowtest.Gen, columns []contract.Column) WriterOptions {
	opts := WriterOptions{
		Columns:       columns,
		Codec:         pick(g, compress.None, compress.Snappy, compress.Zstd),
		RowGroupBytes: pick[int64](g, 1, 4<<10, 1<<30),
		FooterKey:     pick(g, nil, keyNumber(0), keyNumber(0)),
		EncryptFooter: pick(g, false, true),
	}
	for range contract.Leaves(columns) {
		opts.LeafKeys = append(opts.LeafKeys, pick(g, nil, keyNumber(1), keyNumber(2)))
	}
	return opts
}

// randomBatches returns slices of batches, some of them empty, and each column's values.
func randomBatches(g *arrowtest.Gen, columns []contract.Column) ([]arrow.RecordBatch, [][]any) {
	var batches []arrow.RecordBatch
	values := make([][]any, len(columns))
	for range 1 + g.IntN(4) {
		skipped := g.IntN(10)
		end := skipped + pick(g, 0, 1, g.IntN(20), g.IntN(600))
		batch, all := g.Batch(columns, end+g.IntN(3))
		batches = append(batches, batch.NewSlice(int64(skipped), int64(end)))
		for i := range values {
			values[i] = append(values[i], all[i][skipped:end]...)
		}
	}
	return batches, values
}

func TestRandomNestedSchemasComeBack(t *testing.T) {
	for seed := range uint64(300) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			g := arrowtest.New(seed, mem)
			g.Plain = true
			columns := nestedColumns(g, 1+g.IntN(6))
			batches, want := randomBatches(g, columns)
			file := write(t, randomOptions(g, columns), batches...)

			f, err := Open(file, int64(len(file)), selfKeys)
			if err != nil {
				t.Fatal(err)
			}
			expectSameShape(t, f.Columns, columns)
			expectValues(t, file, pick[int64](g, 1, 100, 1<<30), want)
			expectArrowGoAgrees(t, file, columns, want)
		})
	}
}

func expectSameShape(t *testing.T, got, want []contract.Column) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("got %v, want %v", schema.Arrow(got), schema.Arrow(want))
	}
	for i, c := range want {
		if got[i].Name != c.Name || got[i].Type != c.Type || got[i].Required != c.Required {
			t.Fatalf("got %v, want %v", schema.Arrow(got), schema.Arrow(want))
		}
		expectSameShape(t, got[i].Children, c.Children)
	}
}

// expectArrowGoAgrees compares the columns whose types arrow-go gives back unchanged. Of a wide
// file it compares only the last, because arrow-go takes long over each.
func expectArrowGoAgrees(t *testing.T, file []byte, columns []contract.Column, want [][]any) {
	t.Helper()
	props := theirs.NewReaderProperties(mem)
	props.FileDecryptProps = theirs.NewFileDecryptionProperties(
		theirs.WithKeyRetriever(theirKeys{}), theirs.WithPlaintextAllowed())
	opened, err := theirFiles.NewParquetReader(bytes.NewReader(file), theirFiles.WithReadProps(props))
	if err != nil {
		t.Fatal(err)
	}
	reader, err := pqarrow.NewFileReader(opened, pqarrow.ArrowReadProperties{}, mem)
	if err != nil {
		t.Fatal(err)
	}
	var groups []int
	for group := range opened.NumRowGroups() {
		groups = append(groups, group)
	}
	leaves := map[int]bool{}
	for leaf := range opened.MetaData().Schema.NumColumns() {
		leaves[leaf] = true
	}
	for i, c := range columns {
		if !isAllCommon(c) || i < len(columns)-100 {
			continue
		}
		field, err := reader.GetFieldReader(t.Context(), i, leaves, groups)
		if err != nil {
			t.Fatal(err)
		}
		column, err := reader.ReadColumn(groups, field)
		if err != nil {
			t.Fatal(err)
		}
		var got []any
		for _, chunk := range column.Chunks() {
			got = append(got, arrowtest.Values(chunk)...)
		}
		if !reflect.DeepEqual(got, want[i]) {
			t.Errorf("arrow-go reads other values in column %d, of type %v", i, schema.Type(c))
		}
	}
}

func isAllCommon(column contract.Column) bool {
	for path, c := range contract.Walk([]contract.Column{column}) {
		if !isCommon(path, c.Type) {
			return false
		}
	}
	return true
}
