package check

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/holonomy-go/holonomy/app/internal/schema"
	"github.com/holonomy-go/holonomy/app/internal/source"
	"github.com/holonomy-go/holonomy/domain/contract"
)

// checkAll gives a checker some batches, each as JSON rows, and finishes it.
func checkAll(t *testing.T, rules string, reject Reject, batches ...string) *contract.ViolationError {
	t.Helper()
	c, err := contract.Parse([]byte(rules))
	if err != nil {
		t.Fatal(err)
	}
	const aFewRows = 256
	checker, err := New(c, Options{Allocator: memory.DefaultAllocator, RowGroupBytes: aFewRows, Reject: reject})
	if err != nil {
		t.Fatal(err)
	}
	for _, batch := range batches {
		text := strings.NewReader("[" + batch + "]")
		rows, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema.Arrow(c.Columns), text)
		if err != nil {
			t.Fatal(err)
		}
		err = checker.Check(t.Context(), source.Batch{Rows: rows}, func(arrow.RecordBatch) error { return nil })
		rows.Release()
		if err != nil {
			t.Fatal(err)
		}
	}
	_ = checker.Finish() // what it finds is in the report
	return checker.Report()
}

func TestWhatBreaksARule(t *testing.T) {
	one := func(spec string) string { return `{"name": "t", "columns": [{"name": "a", ` + spec + `}]}` }
	const keyed = `{"name": "t", "primary_key": ["a", "b"],
		"columns": [{"name": "a", "type": "string"}, {"name": "b", "type": "string"}]}`
	for _, c := range []struct {
		name, contract, rows string
		rule                 contract.Rule
		bad                  []int64
	}{
		{"nulls", one(`"type": "int8", "unique": true`), `{}, {}, {"a": 0}, {"a": 0}`, "unique", []int64{4}},
		{"case counts", one(`"type": "string", "unique": true`), `{"a": "x"}, {"a": "X"}, {"a": ""}, {}`, "", nil},
		{
			"booleans", one(`"type": "boolean", "unique": true`),
			`{"a": true}, {"a": false}, {"a": true}`, "unique", []int64{3},
		},
		{
			"floats", one(`"type": "float32", "unique": true`),
			`{"a": 0}, {"a": "-0"}, {"a": "NaN"}, {"a": "NaN"}, {"a": 1}`, "unique", []int64{2, 4},
		},
		{"only nulls", one(`"type": "null", "unique": true`), `{}, {}`, "", nil},
		{
			"the parts of a key stay apart", keyed,
			`{"a": "ab", "b": "c"}, {"a": "a", "b": "bc"}, {"a": "ab", "b": "c"}`, "primary_key", []int64{3},
		},
		{"and in order", keyed, `{"a": "x", "b": "y"}, {"a": "y", "b": "x"}`, "", nil},
		{"a key is never null", keyed, `{"a": "x"}, {"a": "x"}`, "required", []int64{1, 2}},
		{
			"characters", one(`"type": "string", "length": {"min": 2, "max": 3}`),
			`{"a": "é"}, {"a": "ééé"}, {"a": "abcd"}, {}, {"a": "ab"}`, "length", []int64{1, 3},
		},
		{
			"whole words", one(`"type": "string", "allowed_values": ["a.b", "", "x|y"]`),
			`{"a": "a.b"}, {"a": "axb"}, {"a": ""}, {"a": "x"}, {"a": "x|y"}, {"a": "a.b\n"}, {"a": "é"}`,
			"allowed_values", []int64{2, 4, 6, 7},
		},
		{"bytes", one(`"type": "binary", "length": {"max": 1}`), `{"a": "w6k="}, {"a": "YQ=="}`, "length", []int64{1}},
		{
			"items", one(`"type": "list", "items": {"type": "int8"}, "length": {"min": 1}`),
			`{"a": []}, {"a": [null]}, {}`, "length", []int64{1},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			var rule contract.Rule
			var bad []int64
			for _, v := range checkAll(t, c.contract, nil, c.rows).Violations {
				rule = v.Rule
				bad = append(bad, v.Rows...)
			}
			if rule != c.rule || !slices.Equal(bad, c.bad) {
				t.Errorf("got %s at rows %v, want %s at %v", rule, bad, c.rule, c.bad)
			}
		})
	}
}

func TestARejectedRowTakesNoFurtherKey(t *testing.T) {
	const rules = `{"name": "t", "primary_key": ["id"], "columns": [{"name": "id", "type": "int32"},
		{"name": "code", "type": "string", "unique": true}, {"name": "n", "type": "int8", "range": {"min": 1}}]}`
	take := func(taken map[int]bool, key int) bool {
		isFree := !taken[key]
		taken[key] = true
		return isFree
	}
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		var batches []string
		var want, got []int64
		var row int64
		ids, codes := map[int]bool{}, map[int]bool{}
		for range 5 {
			var rows []string
			for range 1 + random.IntN(60) {
				id, code, n := random.IntN(150), random.IntN(150), random.IntN(4)
				rows = append(rows, fmt.Sprintf(`{"id": %d, "code": "c%d", "n": %d}`, id, code, n))
				row++
				if n == 0 || !take(ids, id) || !take(codes, code) {
					want = append(want, row)
				}
			}
			batches = append(batches, strings.Join(rows, ","))
		}
		_ = checkAll(t, rules, func(_ arrow.RecordBatch, bad []BadRow) error {
			for _, r := range bad {
				got = append(got, r.Row)
			}
			return nil
		}, batches...)
		if !slices.Equal(got, want) {
			t.Fatalf("seed %d: rejected %v, want %v", seed, got, want)
		}
	}
}

func TestRejectedRowsDoNotCountTowardsMinRows(t *testing.T) {
	const rules = `{"name": "t", "min_rows": 2, "columns": [{"name": "a", "type": "int8", "required": true}]}`
	drop := func(arrow.RecordBatch, []BadRow) error { return nil }
	for rows, isEnough := range map[string]bool{``: false, `{"a": 1}, {}`: false, `{"a": 1}, {}, {"a": 2}`: true} {
		report := checkAll(t, rules, drop, rows)
		isShort := slices.ContainsFunc(report.Violations, func(v contract.Violation) bool {
			return v.Rule == "min_rows"
		})
		if isShort == isEnough {
			t.Errorf("[%s] got %v", rows, report)
		}
	}
}

func TestAKeySetForgetsNothingAndStaysSmall(t *testing.T) {
	const parts, partRows = 60, 5000
	add := func(s *keySet, part int64) []int {
		builder := array.NewInt64Builder(memory.DefaultAllocator)
		for row := range int64(partRows) {
			builder.Append(part*partRows + row)
		}
		repeats, err := s.add([]arrow.Array{builder.NewArray()}, make([]bool, partRows))
		if err != nil {
			t.Fatal(err)
		}
		return repeats
	}
	s := newKeySet(1)
	for part := range int64(parts) {
		if repeats := add(s, part); repeats != nil {
			t.Fatalf("part %d has the rows %v before it is added", part, repeats)
		}
		const byChance = 1
		if part >= 20 && int64(sizeOf(s)) > (bytesPerKey/2+byChance)*s.count() {
			t.Fatalf("%d keys take %d bytes", s.count(), sizeOf(s))
		}
	}
	for part := range int64(parts) {
		if repeats := add(s, part); len(repeats) != partRows {
			t.Fatalf("only %d keys of part %d are left", len(repeats), part)
		}
	}
	other := newKeySet(1)
	if add(other, parts-1); other.hashes[0] == s.hashes[0] {
		t.Error("two sets give a key the same hash")
	}
}

func sizeOf(s *keySet) (bytes int) {
	for _, t := range &s.shards {
		bytes += cap(t.slots) * int(unsafe.Sizeof(slot{}))
	}
	return bytes
}

func BenchmarkPrimaryKey(b *testing.B) {
	const batches, batchRows = 61, 1 << 16
	c, err := contract.Parse([]byte(`{name: t, primary_key: [id], columns: [{name: id, type: int64}]}`))
	if err != nil {
		b.Fatal(err)
	}
	builder := array.NewRecordBuilder(memory.DefaultAllocator, schema.Arrow(c.Columns))
	var all []arrow.RecordBatch
	for id := range int64(batches * batchRows) {
		builder.Field(0).(*array.Int64Builder).Append(id)
		if (id+1)%batchRows == 0 {
			all = append(all, builder.NewRecordBatch())
		}
	}
	for b.Loop() {
		checker, _ := New(c, Options{Allocator: memory.DefaultAllocator, RowGroupBytes: 64 << 20})
		for _, rows := range all {
			if err := checker.Check(b.Context(), source.Batch{Rows: rows}, nil); err != nil {
				b.Fatal(err)
			}
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*batches*batchRows), "ns/row")
}
