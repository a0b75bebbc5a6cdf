package app_test

import (
	"bytes"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/holonomy-go/holonomy/app"
)

// Each column's values, in order and then some that it cannot hold. A value is
// known by its text.
var whereColumns = []struct {
	name, typeName string
	values, others []string
}{
	{"i", "int8", []string{"-128", "-1", "0", "5", "127"}, []string{"-1000", "0.5", "300"}},
	{"u", "uint64", []string{"0", "1", "9223372036854775807", "9223372036854775808", "18446744073709551615"}, []string{"-1"}},
	{"w", "uint32", []string{"0", "2147483647", "2147483648", "4294967295"}, nil},
	{"d", "decimal(25,2)", []string{"-300.00", "-0.01", "0.00", "2.55", "2.56"}, []string{"2.555"}},
	{"f", "float64", []string{"-Inf", "-1.5", "-0", "0", "2", "+Inf", "NaN"}, []string{"1"}},
	{"s", "string", []string{"", "a", "a" + strings.Repeat("z", 300), "b", "é"}, []string{"aa"}},
}

func compareTexts(typeName, a, b string) int {
	if typeName == "string" {
		return strings.Compare(a, b)
	}
	order := func(text string) *big.Rat {
		if n, ok := new(big.Rat).SetString(text); ok {
			return n
		}
		return new(big.Rat).SetFloat64(map[string]float64{"-Inf": -1e99, "+Inf": 1e99, "NaN": math.MaxFloat64}[text])
	}
	return order(a).Cmp(order(b))
}

// In SQL's logic AND is the least, OR the greatest and NOT the negative.
const no, unknown, yes = -1, 0, 1

type whereRow map[string]string

// randomCondition returns SQL, and a plain evaluation of it for one row.
func randomCondition(r *rand.Rand, depth int) (string, func(whereRow) int) {
	if depth > 0 && r.IntN(3) > 0 {
		leftSQL, left := randomCondition(r, depth-1)
		rightSQL, right := randomCondition(r, depth-1)
		switch r.IntN(3) {
		case 0:
			return "(" + leftSQL + " AND " + rightSQL + ")", func(row whereRow) int { return min(left(row), right(row)) }
		case 1:
			return "(" + leftSQL + " or " + rightSQL + ")", func(row whereRow) int { return max(left(row), right(row)) }
		}
		return "NOT " + leftSQL, func(row whereRow) int { return -left(row) }
	}
	c := whereColumns[r.IntN(len(whereColumns))]
	comparison := func(holds ...int) (string, func(whereRow) int) {
		literals := slices.DeleteFunc(slices.Concat(c.values, c.others), func(v string) bool { return strings.ContainsAny(v, "IN") })
		literal := literals[r.IntN(len(literals))]
		if r.IntN(15) == 0 {
			return "NULL", func(whereRow) int { return unknown }
		}
		return map[bool]string{true: "'" + literal + "'", false: literal}[c.typeName == "string"], func(row whereRow) int {
			if v, ok := row[c.name]; !ok {
				return unknown
			} else if slices.Contains(holds, compareTexts(c.typeName, v, literal)) {
				return yes
			}
			return no
		}
	}
	not, sign := "", 1
	if r.IntN(2) == 0 {
		not, sign = "NOT ", -1
	}
	switch r.IntN(6) {
	case 0:
		return c.name + " IS " + not + "NULL", func(row whereRow) int { _, ok := row[c.name]; return map[bool]int{true: no, false: yes}[ok] * sign }
	case 1:
		aSQL, a := comparison(0)
		bSQL, b := comparison(0)
		return fmt.Sprintf("%s %sIN (%s, %s)", c.name, not, aSQL, bSQL), func(row whereRow) int { return sign * max(a(row), b(row)) }
	case 2:
		aSQL, a := comparison(0, 1)
		bSQL, b := comparison(-1, 0)
		return fmt.Sprintf("%s %sBETWEEN %s AND %s", c.name, not, aSQL, bSQL), func(row whereRow) int { return sign * min(a(row), b(row)) }
	}
	op := r.IntN(6)
	literal, holds := comparison([][]int{{0}, {-1, 1}, {-1}, {-1, 0}, {1}, {0, 1}}[op]...)
	if r.IntN(4) == 0 {
		return literal + []string{"=", "!=", ">", ">=", "<", "<="}[op] + c.name, holds
	}
	return c.name + []string{"=", "<>", "<", "<=", ">", ">="}[op] + literal, holds
}

// indexedFile has Bloom filters, a page for each few rows, and a filler that makes a row group worth narrowing.
func indexedFile(t *testing.T, batch arrow.RecordBatch) []byte {
	filler := array.NewBinaryBuilder(memory.DefaultAllocator, arrow.BinaryTypes.Binary)
	for range batch.NumRows() {
		filler.Append(make([]byte, 6<<10))
	}
	fields := append(batch.Schema().Fields(), arrow.Field{Name: "filler", Type: filler.Type()})
	arrays := append(slices.Clone(batch.Columns()), filler.NewArray())
	batch = array.NewRecordBatch(arrow.NewSchema(fields, nil), arrays, batch.NumRows())
	props := parquet.NewWriterProperties(
		parquet.WithPageIndexEnabled(true), parquet.WithDataPageSize(1), parquet.WithBatchSize(3),
		parquet.WithBloomFilterEnabled(true), parquet.WithBloomFilterNDV(100), parquet.WithDictionaryDefault(false),
	)
	var file bytes.Buffer
	table := array.NewTableFromRecords(batch.Schema(), []arrow.RecordBatch{batch})
	if err := pqarrow.WriteTable(table, &file, 45, props, pqarrow.DefaultWriterProps()); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

// TestFiltersAreExact compares a pruned and filtered read with a plain evaluation,
// on our files and on arrow-go's, whose statistics pass over NaN, or are missing.
func TestFiltersAreExact(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 7))
	spec := `{"name": "n", "type": "int64"}`
	for i, c := range whereColumns {
		spec += fmt.Sprintf(`, {"name": %q, "type": %q, "encrypt": %t, "lookup": true}`, c.name, c.typeName, i%2 == 0)
	}
	c := parseContract(spec)
	var rows []whereRow
	var text strings.Builder
	for n := range 90 {
		row := whereRow{}
		fmt.Fprintf(&text, `{"n": %d`, n)
		for _, c := range whereColumns {
			// Neighbours are often alike, so that statistics have something to say.
			if i := (n/3*7 + len(c.typeName) + r.IntN(4)/3) % (len(c.values) + 1); i < len(c.values) {
				row[c.name] = c.values[i]
				fmt.Fprintf(&text, `, %q: %q`, c.name, c.values[i])
			}
		}
		rows = append(rows, row)
		text.WriteString("}\n")
	}
	w := newWorld(t, func(c *app.Config) { c.RowGroupBytes = 100 })
	w.put("ours", c, text.String())
	for name, option := range map[string]parquet.WriterProperty{"theirs": parquet.WithMaxStatsSize(100), "no statistics": parquet.WithStats(false)} {
		batch := batchOf(c, text.String())
		var file bytes.Buffer
		if err := pqarrow.WriteTable(array.NewTableFromRecords(batch.Schema(), []arrow.RecordBatch{batch}), &file, 3, parquet.NewWriterProperties(option), pqarrow.DefaultWriterProps()); err != nil {
			t.Fatal(err)
		}
		overwrite(t, w.path(name), file.Bytes())
	}

	overwrite(t, w.path("indexed"), indexedFile(t, batchOf(c, text.String())))

	skipped := map[string]int64{}
	for round := range 300 {
		sql, holds := randomCondition(r, 2)
		var want, got []int64
		for n, row := range rows {
			if holds(row) == yes {
				want = append(want, int64(n))
			}
		}
		for _, name := range []string{"ours", "theirs", "no statistics", "indexed"} {
			columns := []string{"n"}
			if name == "indexed" && round%3 == 0 {
				columns = append(columns, "filler")
			}
			read := must(w.Read(t.Context(), w.path(name), app.ReadOptions{Columns: columns, Where: sql}))
			for got = nil; read.Next(); {
				got = append(got, read.RecordBatch().Column(0).(*array.Int64).Values()...)
			}
			if read.Release(); read.Err() != nil || !slices.Equal(got, want) {
				t.Fatalf("%s, in %s: got %v, %v\nwant %v", sql, name, got, read.Err(), want)
			}
			skipped[name] += read.Stats().RowGroupsSkipped
		}
	}
	if min(skipped["ours"], skipped["theirs"]) < 2*skipped["no statistics"] {
		t.Errorf("too little was pruned to prove anything: %v", skipped)
	}
}
