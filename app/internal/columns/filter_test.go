package columns

import (
	"fmt"
	"strings"
	"testing"

	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/filter"
)

func filterOf(c *contract.Contract, text string) Filter {
	return NewFilter(must(must(filter.Parse(text)).Bind(c.Columns)))
}

func TestJoinedComparisonsKeepTheRulesForNulls(t *testing.T) {
	table := columnOf(`"type": "int8"`)
	batch := batchOf(table, `[-1, 2, 3, null]`)
	for text, want := range map[string]string{
		`c = -1`:                              "[1 0 0 0]",
		`c = 255`:                             "[0 0 0 0]",
		`c <> 2.5`:                            "[1 1 1 0]",
		`c = -1 or c = 2`:                     "[1 1 0 0]",
		`c = -1 or c = null or c = 3`:         "[1 0 1 0]",
		`c = -1 or c is null or c = 3`:        "[1 0 1 1]",
		`c <> -1 and c <> 2`:                  "[0 0 1 0]",
		`c <> -1 and c <> null`:               "[0 0 0 0]",
		`not (c = -1 or c = null or c = 2)`:   "[0 0 0 0]",
		`not (c <> -1 and c <> null)`:         "[1 0 0 0]",
		`c <> -1 or c <> 2`:                   "[1 1 1 0]",
		`(c = 2 or c = 3) and c in (3, -1)`:   "[0 0 1 0]",
		`c = 2 or (c <> 2 and c <> 3) or c=9`: "[1 1 0 0]",
	} {
		pass := make([]byte, batch.NumRows())
		filterOf(table, text)(t.Context(), batch, pass)
		if got := fmt.Sprintf("%d", pass); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func BenchmarkManyComparisons(b *testing.B) {
	spell := func(n int, format, separator string) string {
		terms := make([]string, n)
		for i := range terms {
			terms[i] = fmt.Sprintf(format, 7*i)
		}
		return strings.Join(terms, separator)
	}
	table := columnOf(`"type": "int64"`)
	batch := batchOf(table, "["+spell(1<<16, "%d", ",")+"]")
	for _, c := range [][2]string{
		{"in", "c in (" + spell(300, "%d", ",") + ")"},
		{"or", spell(300, "c = %d", " or ")},
		{"and", spell(300, "c <> %d", " and ")},
		{"mixed", "c > 5 and (c is null or " + strings.Repeat("(", 150) + spell(151, "c = %d", ") or ") + ")"},
		{"one", "c = 7"},
	} {
		b.Run(c[0], func(b *testing.B) {
			passes, pass := filterOf(table, c[1]), make([]byte, batch.NumRows())
			for b.Loop() {
				passes(b.Context(), batch, pass)
			}
		})
	}
}
