package table

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/holonomy-go/holonomy/app/internal/delta"
	"github.com/holonomy-go/holonomy/app/internal/rewrite"
	"github.com/holonomy-go/holonomy/ports"
)

func sourceOfEachRow(list runs) (sources []string) {
	for _, r := range list {
		sources = append(sources, slices.Repeat([]string{r.source}, int(r.rows))...)
	}
	return sources
}

func TestRunsFollowTheRowsThatAreLeft(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		list := runs{{"a", random.Int64N(4)}}
		for range random.IntN(6) {
			list = append(list, run{[]string{"", "a", "b"}[random.IntN(3)], random.Int64N(4)})
		}
		if parsed, err := runsOf(&delta.Add{Tags: list.tags()}); err != nil || !slices.Equal(parsed, list) {
			t.Fatalf("%v came back as %v, %v", list, parsed, err)
		}

		rows := sourceOfEachRow(list)
		others := slices.DeleteFunc(slices.Clone(rows), func(source string) bool { return source == "a" })
		left := list.without(list.rangesOf(map[string]bool{"a": true}))
		if !slices.Equal(sourceOfEachRow(left), others) {
			t.Fatalf("%v without a is %v", list, left)
		}

		var dropped []rewrite.Range
		var want []string
		for i, source := range rows {
			row, last := int64(i), len(dropped)-1
			switch {
			case random.IntN(3) == 0:
				want = append(want, source)
			case last >= 0 && dropped[last].End == row:
				dropped[last].End++
			default:
				dropped = append(dropped, rewrite.Range{Start: row, End: row + 1})
			}
		}
		if left := list.without(dropped); !slices.Equal(sourceOfEachRow(left), want) {
			t.Fatalf("%v without %v is %v", list, dropped, left)
		}
	}
}

func TestDamagedRunsAreRefused(t *testing.T) {
	for _, text := range []string{"a", "a:", "a:-1", "a:1,", "a:1:2", "a:9223372036854775807"} {
		if _, err := runsOf(&delta.Add{Tags: map[string]string{sourcesTag: text}}); !errors.Is(err, ports.ErrCorrupt) {
			t.Errorf("%q gave %v", text, err)
		}
	}
}
