package filter_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/filter"
	"github.com/holonomy-go/holonomy/domain/scalar"
)

func bound(t testing.TB, text string) *filter.Predicate {
	t.Helper()
	f, err := filter.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	p, err := f.Bind(columns)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// outline spells a predicate, with the number of values in each list.
func outline(p *filter.Predicate) string {
	if p.Column != nil {
		return fmt.Sprintf("%s%s:%d", map[bool]string{true: "!"}[p.Negated], p.Column, len(p.Values))
	}
	var parts []string
	for _, part := range p.Parts {
		parts = append(parts, outline(part))
	}
	return map[filter.Op]string{filter.All: "all", filter.Any: "any"}[p.Op] + "(" + strings.Join(parts, " ") + ")"
}

func TestComparisonsOfOneColumnBecomeOneList(t *testing.T) {
	for text, want := range map[string]string{
		`n = 1 or 2 = N or n in (3, 4)`:                  "n:4",
		`((n = 1 or n = 2) or ok) or (n = 3 or n < 0)`:   "any(n:3 ok:1 n:0)",
		`n <> 1 and ok and not (n = 2 or n in (3, 4))`:   "all(!n:4 ok:1)",
		`ok and (a.zip = 'a' or n = 1 or a.zip = 'b')`:   "all(ok:1 any(a.zip:2 n:1))",
		`n = 1 or n = null or (true and n = 2) or false`: "n:2",
		`n <> 1 and n <> null and n <> 2`:                "all(!n:2 any())",
		`n = 1 and n = 2`:                                "all(n:1 n:1)",
		`n <> 1 or n <> 2 or n = 3`:                      "any(!n:1 !n:1 n:1)",
	} {
		if got := outline(bound(t, text)); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestAllOfLeavesItsPartsAlone(t *testing.T) {
	first, second := bound(t, `n not in (1, 2, 3)`), bound(t, `ok and n <> 4`)
	got := outline(filter.AllOf(first, second)) + " " + outline(first) + " " + outline(second)
	if want := "all(!n:4 ok:1) !n:3 all(ok:1 !n:1)"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func between(least, greatest int64) func(contract.Path, scalar.Type) filter.Stats {
	stats := filter.Stats{Bounds: scalar.Range{Min: new(scalar.Int(least)), Max: new(scalar.Int(greatest))}}
	return func(contract.Path, scalar.Type) filter.Stats { return stats }
}

func TestAListInAnyOrderIsJudgedByItsBounds(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		values, list := r.Perm(30)[:1+r.IntN(10)], "7.5"
		for _, v := range values {
			list += fmt.Sprint(", ", v)
		}
		in, notIn := bound(t, "n in ("+list+")"), bound(t, "n not in ("+list+")")
		for least := range 30 {
			greatest := least + r.IntN(3)
			has := slices.ContainsFunc(values, func(v int) bool { return least <= v && v <= greatest })
			has = has || (least <= 7 && 8 <= greatest)
			stats := between(int64(least), int64(greatest))
			if in.MayMatch(stats) != has || notIn.MayMatch(stats) != (least < greatest || !has) {
				t.Fatalf("(%s) is misjudged from %d to %d", list, least, greatest)
			}
		}
	}
}

func BenchmarkLongInAgainstRowGroups(b *testing.B) {
	list := "0"
	for _, v := range rand.Perm(20_000) {
		list += fmt.Sprint(",", v)
	}
	for b.Loop() {
		p := bound(b, "n in ("+list+")")
		for group := range int64(1000) {
			if p.MayMatch(between(1e6+group, 2e6+group)) {
				b.Fatal("a row group is not ruled out")
			}
		}
	}
}
