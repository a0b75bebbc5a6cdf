package source

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/memory"
)

func TestKeysThatRowsLackAreNullsAroundABrokenRow(t *testing.T) {
	c := columns(t, "n:int8", "s:string", `{"name": "l", "type": "list", "items": {"type": "struct", "fields": [
		{"name": "a", "type": "int8"}, {"name": "b", "type": "string"}]}}`)
	check(t, JSONL, c, map[string]reading{"sparse": {
		text: `{}
			{"l": [{"a": 1}, null, {}]}
			{"s": "lost", "l": [{}, {"b": "lost"
			{}
			{"n": 2, "l": [{"b": "x"}]}
			{"s": "y"}
			{}`,
		rows: list(`null null null`, `null null [{"a":1,"b":null},null,{"a":null,"b":null}]`, `null null null`,
			`null null null`, `2 null [{"a":null,"b":"x"}]`, `null "y" null`, `null null null`),
		faults: list("3  row"),
	}})
}

// wideRows gives each row so many keys, of so many columns.
func wideRows(rows, keys, width int, inOrder bool) string {
	var text strings.Builder
	order := rand.Perm(width)
	if inOrder {
		slices.Sort(order)
	}
	for row := range rows {
		separator := "{"
		for i := range keys {
			fmt.Fprintf(&text, `%s"column_%d":%d`, separator, order[(row*keys+i)%width], i)
			separator = ","
		}
		text.WriteString("}\n")
	}
	return text.String()
}

func BenchmarkJSONShapes(b *testing.B) {
	for _, width := range []int{100, 1000, 4000, 16_000} {
		var specs []string
		for i := range width {
			specs = append(specs, fmt.Sprintf("column_%d:int64", i))
		}
		c := columns(b, specs...)
		for _, shape := range [][2]string{
			{"dense", wideRows(1e6/width, width, width, true)},
			{"shuffled", wideRows(1e6/width, width, width, false)},
			{"sparse", wideRows(2000, 20, width, false)},
		} {
			b.Run(fmt.Sprintf("read/%s/%d", shape[0], width), func(b *testing.B) {
				for b.Loop() {
					r, err := Open(strings.NewReader(shape[1]), JSONL, c, Options{}, memory.DefaultAllocator)
					if err != nil {
						b.Fatal(err)
					}
					batch, err := r.Next()
					for ; err == nil; batch, err = r.Next() {
						batch.Rows.Release()
					}
					r.Close()
					if !errors.Is(err, io.EOF) {
						b.Fatal(err)
					}
				}
			})
			b.Run(fmt.Sprintf("draft/%s/%d", shape[0], width), func(b *testing.B) {
				for b.Loop() {
					if _, _, err := Infer(strings.NewReader(shape[1]), JSONL, Options{}); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
