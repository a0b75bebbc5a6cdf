package columns

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/google/go-cmp/cmp"

	"github.com/holonomy-go/holonomy/app/internal/arrowtest"
	"github.com/holonomy-go/holonomy/app/internal/schema"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/filter"
	"github.com/holonomy-go/holonomy/domain/policy"
	"github.com/holonomy-go/holonomy/internal/access"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func checkedAllocator(t *testing.T) memory.Allocator {
	mem := memory.NewCheckedAllocator(memory.NewGoAllocator())
	t.Cleanup(func() { mem.AssertSize(t, 0) })
	return mem
}

// columnOf takes the JSON of a column, but for its name, which is c.
func columnOf(rest string) *contract.Contract {
	return must(contract.Parse([]byte(`{"name": "t", "columns": [{"name": "c", ` + rest + `}]}`)))
}

// batchOf takes the values of column c as a JSON list.
func batchOf(c *contract.Contract, values string) arrow.RecordBatch {
	to := schema.Arrow(c.Columns)
	arr, _, err := array.FromJSON(memory.NewGoAllocator(), to.Field(0).Type, strings.NewReader(values))
	return array.NewRecordBatch(to, []arrow.Array{must(arr, err)}, int64(arr.Len()))
}

func jsonOf(arr arrow.Array) string {
	return strings.Join(strings.Fields(string(must(arr.MarshalJSON()))), "")
}

const secret = "0123456789abcdef"

func hashOf(text string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(text))
	return fmt.Sprintf(`"%x"`, mac.Sum(nil))
}

func maskerOf(columns []contract.Column, masks string) *Masker {
	p := must(policy.Parse([]byte(`{"principals": {"p": {"column_masks": {` + masks + `}}}}`)))
	survey := access.NewSurvey(must(access.Authorize(p, access.Reader{Verified: true, Principals: []string{"p"}})))
	f := access.File{Signed: true}
	for _, leaf := range contract.Leaves(columns) {
		f.Leaves = append(f.Leaves, access.Leaf{Path: leaf.Path})
	}
	survey.Add("f", f, columns, 1)
	return NewMasker(must(survey.View(access.Query{})), []byte(secret))
}

const pair = `"type": "struct", "fields": [{"name": "a", "type": "int32", "range": {"min": 0}},
	{"name": "b", "type": "string"}]`

func TestMasks(t *testing.T) {
	for _, c := range []struct{ column, masks, values, want string }{
		{`"type": "string"`, `"c": "PLAINTEXT"`, `["a", null]`, `["a",null]`},
		{`"type": "string"`, `"c": "REDACT"`, `["a", null]`, `["***","***"]`},
		{`"type": "int32"`, `"c": "REDACT"`, `[1, null]`, `[null,null]`},
		{`"type": "string"`, `"c": "HASH"`, `["a", null, ""]`, "[" + hashOf("a") + ",null," + hashOf("") + "]"},
		{`"type": "int8"`, `"c": "HASH"`, `[-7]`, "[" + hashOf("-7") + "]"},
		{`"type": "int64"`, `"c": "HASH"`, `[-7]`, "[" + hashOf("-7") + "]"},
		{`"type": "date32"`, `"c": "HASH"`, `["2024-02-29"]`, "[" + hashOf("2024-02-29") + "]"},
		{pair, `"c.b": "REDACT"`, `[{"a": 1, "b": "x"}, null]`, `[{"a":1,"b":"***"},null]`},
		{pair, `"c": "REDACT"`, `[{"a": 1, "b": "x"}, null]`, `[null,null]`},
	} {
		table := columnOf(c.column)
		masked := must(maskerOf(table.Columns, c.masks).Apply(checkedAllocator(t), batchOf(table, c.values)))
		if got := jsonOf(masked.Column(0)); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
		masked.Release()
	}
}

// plainBatch returns random rows as Conform leaves them. The caller releases the batch.
func plainBatch(g *arrowtest.Gen, mem memory.Allocator, columns []contract.Column, rows int) arrow.RecordBatch {
	defer g.Release()
	batch, _ := g.Batch(columns, rows)
	return must(Conform(mem, schema.Arrow(columns), batch, 0, rows))
}

func valuesOf(batch arrow.RecordBatch) (values [][]any) {
	for _, column := range batch.Columns() {
		values = append(values, arrowtest.Values(column))
	}
	return values
}

func TestWhatIsRedactedDoesNotDependOnTheValues(t *testing.T) {
	mem := checkedAllocator(t)
	for seed := range uint64(100) {
		g := arrowtest.New(seed, mem)
		columns := g.Columns(4, 3)
		masked := func(masks string) (before, after [][]any) {
			batch := plainBatch(g, mem, columns, 20)
			defer batch.Release()
			result := must(maskerOf(columns, masks).Apply(mem, batch))
			defer result.Release()
			return valuesOf(batch), valuesOf(result)
		}
		_, one := masked(`"*": "REDACT"`)
		_, other := masked(`"*": "REDACT"`)
		if diff := cmp.Diff(one, other); diff != "" {
			t.Fatalf("seed %d, redacted: %s", seed, diff)
		}
		if diff := cmp.Diff(masked(`"*": "PLAINTEXT"`)); diff != "" {
			t.Fatalf("seed %d, in plaintext: %s", seed, diff)
		}
		before, after := masked(`"*": "HASH"`)
		for i := range before {
			for row := range before[i] {
				if (before[i][row] == nil) != (after[i][row] == nil) {
					t.Fatalf("seed %d: hashing changed whether row %d of column %d is null", seed, row, i)
				}
			}
		}
	}
}

func TestChecks(t *testing.T) {
	for _, c := range []struct {
		column, values string
		rule           contract.Rule
		rows           []int
	}{
		{`"type": "int32", "required": true`, `[1, null, 3, null]`, contract.RuleRequired, []int{1, 3}},
		{`"type": "int8", "range": {"min": -1, "max": 1}`, `[-128, -1, null, 1, 2]`, contract.RuleRange, []int{0, 4}},
		{`"type": "uint8", "range": {"min": 200}`, `[0, 200, 255]`, contract.RuleRange, []int{0}},
		{`"type": "float64", "range": {"min": 0}`, `[-0.5, 0, "NaN"]`, contract.RuleRange, []int{0, 2}},
		{`"type": "decimal(5,2)", "range": {"max": "1.50"}`, `["1.50", "1.51", "-9"]`, contract.RuleRange, []int{1}},
		{`"type": "string", "regex": "^a+$"`, `["aa", null, "ab", ""]`, contract.RuleRegex, []int{2, 3}},
		{`"type": "string", "allowed_values": ["a"]`, `["a", "A", null]`, contract.RuleAllowedValues, []int{1}},
		{`"type": "time_s"`, `[0, 86399, 86400, -1]`, contract.RuleValue, []int{2, 3}},
		{pair, `[null, {"a": -1}, {"a": 0}]`, contract.RuleRange, []int{1}},
		{
			`"type": "list", "items": {"type": "int32", "range": {"max": 5}}`, `[[1], [], null, [6, 2, 7], [9]]`,
			contract.RuleRange, []int{3, 3, 4},
		},
	} {
		table := columnOf(c.column)
		found := must(must(NewChecker(table)).Check(t.Context(), batchOf(table, c.values), nil))
		if len(found) != 1 || found[0].Rule != c.rule || !cmp.Equal(found[0].Rows, c.rows) {
			t.Errorf("%+v: got %+v", c, found)
		}
	}
}

func filtered(t *testing.T, table *contract.Contract, values, where string) string {
	batch := batchOf(table, values)
	keep := NewFilter(must(must(filter.Parse(where)).Bind(table.Columns)))
	kept := must(keep.Apply(t.Context(), checkedAllocator(t), batch.Schema(), batch))
	defer kept.Release()
	return jsonOf(kept.Column(0))
}

func TestFilters(t *testing.T) {
	for _, c := range []struct{ column, values, where, want string }{
		{`"type": "string"`, `["a", "b", null, ""]`, "c != 'a'", `["b",""]`},
		{`"type": "string"`, `["a", "b", null]`, "c is null or c in ('b', 'z')", `["b",null]`},
		{`"type": "boolean"`, `[true, false, null]`, "c = false", `[false]`},
		{`"type": "uint8"`, `[0, 255]`, "c > 300", `[]`},
		{`"type": "date32"`, `["2024-01-01", "2024-01-02"]`, "c > '2024-01-01'", `["2024-01-02"]`},
		{pair, `[null, {"a": 1, "b": "x"}, {"a": 2}]`, "c.a != 2", `[{"a":1,"b":"x"}]`},
	} {
		if got := filtered(t, columnOf(c.column), c.values, c.where); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

// randomCondition returns a filter on c, and what it says of a value that is not null.
func randomCondition(r *rand.Rand, depth int) (string, func(int) bool) {
	if depth == 0 {
		n := r.IntN(300) - 150 // beyond an int8 too
		operator := []string{"<", "<=", "=", "!=", ">=", ">"}[r.IntN(6)]
		return fmt.Sprintf("c %s %d", operator, n), func(v int) bool {
			holds := map[string]bool{"<": v < n, "<=": v <= n, "=": v == n, "!=": v != n, ">=": v >= n, ">": v > n}
			return holds[operator]
		}
	}
	left, inLeft := randomCondition(r, depth-1)
	right, inRight := randomCondition(r, r.IntN(depth))
	switch r.IntN(3) {
	case 0:
		return "not (" + left + ")", func(v int) bool { return !inLeft(v) }
	case 1:
		return "(" + left + " and " + right + ")", func(v int) bool { return inLeft(v) && inRight(v) }
	}
	return "(" + left + " or " + right + ")", func(v int) bool { return inLeft(v) || inRight(v) }
}

func TestRandomFiltersKeepTheRowsThatMeetThem(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		table := columnOf(fmt.Sprintf(`"type": "int%d"`, 8<<r.IntN(4)))
		where, holds := randomCondition(r, r.IntN(4))
		all, kept := []string{"null"}, []string{}
		for v := -128; v < 128; v++ {
			all = append(all, fmt.Sprint(v))
			if holds(v) {
				kept = append(kept, fmt.Sprint(v))
			}
		}
		got := filtered(t, table, "["+strings.Join(all, ",")+"]", where)
		if diff := cmp.Diff("["+strings.Join(kept, ",")+"]", got); diff != "" {
			t.Fatalf("%s: %s", where, diff)
		}
	}
}

func wipe(data arrow.ArrayData) {
	for _, buffer := range data.Buffers() {
		if buffer != nil {
			clear(buffer.Bytes())
		}
	}
	for _, child := range data.Children() {
		wipe(child)
	}
}

func TestACopyOutlivesChangesToItsOriginal(t *testing.T) {
	mem := checkedAllocator(t)
	for seed := range uint64(200) {
		g := arrowtest.New(seed, mem)
		batch := plainBatch(g, mem, g.Columns(4, 3), g.IntN(40))
		want := fmt.Sprintf("%q", valuesOf(batch))
		own := must(Copy(mem, batch))
		for _, column := range batch.Columns() {
			wipe(column.Data())
		}
		batch.Release()
		if diff := cmp.Diff(want, fmt.Sprintf("%q", valuesOf(own))); diff != "" {
			t.Errorf("seed %d: %s", seed, diff)
		}
		own.Release()
	}
}
