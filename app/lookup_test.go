package app_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/app/internal/parquet"
)

func TestKeysAndLookupsHaveBloomFiltersThatSurviveCompaction(t *testing.T) {
	w := newWorld(t)
	rules := parseContract(`{"name": "id", "type": "int64"}, {"name": "code", "type": "int64", "unique": true},
		{"name": "city", "type": "string", "lookup": true}, {"name": "other", "type": "int64"}`)
	rules.PrimaryKey = []string{"id"}
	for i := range 2 {
		w.put(fmt.Sprintf("t/%d.parquet", i), rules, fmt.Sprintf(`{"id": %d, "code": %[1]d, "city": "a"}`, i))
	}
	w.convert()
	w.compact(0)
	w.vacuum(app.VacuumOptions{OlderThan: new(noRetention)})
	names := w.dataFiles()
	if len(names) != 1 {
		t.Fatalf("got %q", names)
	}
	stored := must(os.ReadFile(w.path(names[0])))
	f := must(parquet.Open(stored, int64(len(stored)), nil))
	var got []bool
	for leaf := range f.Leaves {
		got = append(got, must(f.Chunk(0, leaf, nil)).HasFilter())
	}
	if want := []bool{true, true, true, false}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// An erasure may have a million values, and to hash them all again for each small file takes most of a second.
func TestALongListIsNotLookedForInASmallRowGroupsBloomFilter(t *testing.T) {
	w := newWorld(t)
	w.put("f", parseContract(`{"name": "id", "type": "int64", "lookup": true}`), `{"id": 0}`+"\n"+`{"id": 1000}`)
	for values, want := range map[int]int64{100: 1, 101: 0} {
		var list []string
		for id := range values {
			list = append(list, fmt.Sprint(1+id))
		}
		_, stats := w.cost("f", app.ReadOptions{Where: "id IN (" + strings.Join(list, ", ") + ")"})
		if stats.RowGroupsSkipped != want {
			t.Errorf("%d values skipped %d row groups, want %d", values, stats.RowGroupsSkipped, want)
		}
	}
}
