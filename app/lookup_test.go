package app_test

import (
	"fmt"
	"os"
	"slices"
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
