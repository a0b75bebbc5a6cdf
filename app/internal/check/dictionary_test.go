package check

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/google/go-cmp/cmp"

	"github.com/holonomy-go/holonomy/app/internal/arrowtest"
	"github.com/holonomy-go/holonomy/app/internal/columns"
	"github.com/holonomy-go/holonomy/app/internal/schema"
	"github.com/holonomy-go/holonomy/app/internal/source"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/scalar"
)

func orPanic[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func textContract(rules string) *contract.Contract {
	const start = `{"name": "t", "columns": [{"name": "a", "type": "string"`
	return orPanic(contract.Parse([]byte(start + rules + `}]}`)))
}

func fromJSON(dt arrow.DataType, text string) arrow.Array {
	arr, _, err := array.FromJSON(memory.DefaultAllocator, dt, strings.NewReader(text))
	return orPanic(arr, err)
}

func encodedBatch(dictionary, indices arrow.Array) source.Batch {
	dt := &arrow.DictionaryType{IndexType: indices.DataType(), ValueType: dictionary.DataType()}
	fields := []arrow.Field{{Name: "a", Type: dt, Nullable: true}}
	arrays := []arrow.Array{array.NewDictionaryArray(dt, indices, dictionary)}
	return source.Batch{Rows: array.NewRecordBatch(arrow.NewSchema(fields, nil), arrays, int64(indices.Len()))}
}

func TestOnlyTheEntriesThatRowsHaveBreakRules(t *testing.T) {
	rules := textContract(`, "required": true, "regex": "^[a-z]+$"`)
	checker := orPanic(New(rules, Options{Allocator: memory.DefaultAllocator, RowGroupBytes: 1 << 20}))
	first := fromJSON(arrow.BinaryTypes.String, `["good", "BAD", null, "UNUSED"]`)
	second := fromJSON(arrow.BinaryTypes.String, `["BAD", "good"]`)
	for _, c := range []struct {
		dictionary arrow.Array
		indices    string
	}{{first, `[0, 0]`}, {first, `[1, 2, null, 1]`}, {first, `[0, 1]`}, {second, `[1, 0]`}, {first, `[0]`}} {
		batch := encodedBatch(c.dictionary, fromJSON(arrow.PrimitiveTypes.Int8, c.indices))
		if err := checker.Check(t.Context(), batch, nil); err != nil {
			t.Fatal(err)
		}
	}
	got := map[contract.Rule][]int64{}
	for _, v := range checker.Report().Violations {
		got[v.Rule] = v.Rows
	}
	want := map[contract.Rule][]int64{contract.RuleRequired: {4, 5}, contract.RuleRegex: {3, 6, 8, 10}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func addRules(r *rand.Rand, to []contract.Column) {
	for i := range to {
		c := &to[i]
		c.Required = c.Required || r.IntN(4) == 0
		if c.Type.Kind == scalar.String {
			c.Regex, c.MaxLength = "^[^a-c]*$", 5
		}
		addRules(r, c.Children)
	}
}

func TestEncodedRowsAreJudgedAsPlainOnesAre(t *testing.T) {
	mem := memory.NewCheckedAllocator(memory.NewGoAllocator())
	defer mem.AssertSize(t, 0)
	type outcome struct {
		Report    *contract.ViolationError
		Good      [][]any
		Bad       []int
		Validated []contract.Violation
	}
	judge := func(c *contract.Contract, batch arrow.RecordBatch) (out outcome) {
		reject := func(_ arrow.RecordBatch, bad []BadRow) error {
			for _, row := range bad {
				out.Bad = append(out.Bad, row.Index)
			}
			return nil
		}
		checker := orPanic(New(c, Options{Allocator: mem, RowGroupBytes: 1 << 30, Reject: reject}))
		for range 2 {
			err := checker.Check(t.Context(), source.Batch{Rows: batch}, func(part arrow.RecordBatch) error {
				for _, column := range part.Columns() {
					out.Good = append(out.Good, arrowtest.Values(column))
				}
				return nil
			})
			if err != nil {
				t.Fatal(err)
			}
		}
		out.Report = checker.Report()
		validator := orPanic(New(c, Options{Allocator: mem, RowGroupBytes: 500}))
		if err := validator.Check(t.Context(), source.Batch{Rows: batch}, nil); err != nil {
			t.Fatal(err)
		}
		out.Validated = validator.Report().Violations
		slices.SortFunc(out.Validated, func(a, b contract.Violation) int {
			return strings.Compare(fmt.Sprint(a), fmt.Sprint(b))
		})
		return out
	}
	for seed := range uint64(300) {
		g := arrowtest.New(seed, mem)
		c := &contract.Contract{Name: "t", Columns: g.Columns(2, 2)}
		encoded, _ := g.Batch(c.Columns, 30)
		addRules(g.Rand, c.Columns)
		plain := orPanic(columns.Conform(mem, schema.Arrow(c.Columns), encoded, 0, 30))
		if diff := cmp.Diff(judge(c, plain), judge(c, encoded)); diff != "" {
			t.Errorf("seed %d: -plain +encoded:\n%s", seed, diff)
		}
		plain.Release()
		g.Release()
	}
}

func BenchmarkDictionaries(b *testing.B) {
	const email = `, "regex": "^[^@ ]+@[^@ ]+$"`
	for _, c := range []struct {
		name, rules            string
		entries, batches, rows int
	}{
		{"small", email, 100, 4, 1 << 18},
		{"medium", email, 100_000, 4, 1 << 18},
		{"large and shared", email, 1 << 20, 2000, 100},
		{"large and shared with no rules", "", 1 << 20, 2000, 100},
		{"large with no rules", "", 1 << 20, 4, 1 << 18},
	} {
		texts := array.NewStringBuilder(memory.DefaultAllocator)
		for i := range c.entries {
			texts.Append(fmt.Sprintf("somebody.%d@example.com", i))
		}
		dictionary := texts.NewArray()
		var batches []source.Batch
		for range c.batches {
			indices := array.NewInt32Builder(memory.DefaultAllocator)
			for range c.rows {
				indices.Append(rand.Int32N(int32(c.entries)))
			}
			batches = append(batches, encodedBatch(dictionary, indices.NewArray()))
		}
		run := func(b *testing.B, accept Accept) {
			opts := Options{Allocator: memory.DefaultAllocator, RowGroupBytes: 1 << 30}
			for b.Loop() {
				checker := orPanic(New(textContract(c.rules), opts))
				for _, batch := range batches {
					if err := checker.Check(b.Context(), batch, accept); err != nil || checker.Violations() != nil {
						b.Fatal(err, checker.Violations())
					}
				}
			}
		}
		b.Run(c.name+"/validate", func(b *testing.B) { run(b, nil) })
		b.Run(c.name+"/write", func(b *testing.B) { run(b, func(arrow.RecordBatch) error { return nil }) })
	}
}

func TestADictionaryThatIsFilledAgainIsCheckedAgain(t *testing.T) {
	c, err := contract.Parse([]byte(`{name: t, columns: [{name: a, type: string, regex: "^good$"}]}`))
	if err != nil {
		t.Fatal(err)
	}
	checker, err := New(c, Options{Allocator: memory.DefaultAllocator, RowGroupBytes: 1 << 20})
	if err != nil {
		t.Fatal(err)
	}
	words := &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: arrow.BinaryTypes.String}
	schema := arrow.NewSchema([]arrow.Field{{Name: "a", Type: words}}, nil)
	rows, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader(`[{"a": "good"}]`))
	if err != nil {
		t.Fatal(err)
	}
	for _, word := range []string{"good", "evil"} {
		copy(rows.Column(0).Data().Dictionary().Buffers()[2].Bytes(), word)
		if err := checker.Check(t.Context(), source.Batch{Rows: rows}, nil); err != nil {
			t.Fatal(err)
		}
	}
	if checker.Violations() == nil {
		t.Error("the second word passed")
	}
}
