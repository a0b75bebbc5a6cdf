package app_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/app/internal/delta"
	"github.com/holonomy-go/holonomy/domain/contract"
)

// edgeValues are where a log's statistics lose something, in rising order. Filters spell them alike, in single quotes.
var edgeValues = []struct {
	kind   string
	values []string
}{
	{`"int64"`, []string{`-9223372036854775808`, `0`, `9007199254740992`, `9007199254740993`, `9223372036854775807`}},
	{`"float32"`, []string{`"-Inf"`, `-0.0`, `0.1`, `16777216`, `"+Inf"`, `"NaN"`}},
	{`"float64"`, []string{`-1e300`, `0`, `5e-324`, `0.1`, `0.10000000000000002`, `"NaN"`}},
	{`"decimal(15,2)"`, []string{`-9999999999999.99`, `-0.01`, `0`, `0.10`, `1`}},
	{`"decimal(38,0)"`, []string{`-1`, `100000000000000000000`, `100000000000000000001`}},
	{`"string"`, []string{
		`""`, `"a"`, `"a?"`, `"` + strings.Repeat("a", 70) + `"`, `"aé"`, "\"a\uFFFD\"", `"a😀"`, `"b"`,
	}},
	{`"date32"`, []string{`"0001-01-01"`, `"1969-12-31"`, `"1970-01-01"`, `"9999-12-31"`}},
	{`"timestamp_us"`, []string{
		`"1969-12-31 23:59:59.998999"`, `"1969-12-31 23:59:59.999999"`, `"1970-01-01 00:00:00"`,
		`"1970-01-01 00:00:00.000999"`, `"1970-01-01 00:00:00.001001"`,
	}},
	{`"timestamp_us", "timezone": "UTC"`, []string{
		`"1900-01-01T00:00:00.000001Z"`, `"2026-01-01T00:00:00.000999Z"`, `"2026-01-01T00:00:00.001Z"`,
	}},
}

func edgeContract() *contract.Contract {
	var columns []string
	for i, c := range edgeValues {
		columns = append(columns, fmt.Sprintf(`{"name": "c%d", "type": %s}`, i, c.kind))
	}
	return parseContract(`{"name": "id", "type": "int64"}, {"name": "p", "type": "int8"},
		{"name": "s", "type": "struct", "fields": [` + strings.Join(columns, ",") + `]}`)
}

// edgeRows have values that are close to each other, so that a file can be ruled out.
func edgeRows(r *rand.Rand, firstID int) (rows string) {
	least := r.IntN(8)
	for i := range 1 + r.IntN(3) {
		var fields []string
		for j, c := range edgeValues {
			if r.IntN(4) > 0 {
				fields = append(fields, fmt.Sprintf(`"c%d": %s`, j, c.values[(least+r.IntN(2))%len(c.values)]))
			}
		}
		s := "{" + strings.Join(fields, ",") + "}"
		if r.IntN(10) == 0 {
			s = "null"
		}
		rows += fmt.Sprintf(`{"id": %d, "p": %s, "s": %s}`, firstID+i, []string{"1", "2", "null"}[least%3], s)
	}
	return rows
}

func edgeFilter(r *rand.Rand, depth int) string {
	if depth > 0 {
		form := []string{"(%s and %s)", "(%s or %s)", "not (%s or %s)"}[r.IntN(3)]
		return fmt.Sprintf(form, edgeFilter(r, depth-1), edgeFilter(r, 0))
	}
	column, values := "p", []string{"1", "2"}
	if i := r.IntN(len(edgeValues) + 1); i < len(edgeValues) {
		column, values = fmt.Sprint("s.c", i), edgeValues[i].values
	}
	value := strings.ReplaceAll(values[r.IntN(len(values))], `"`, `'`)
	if strings.Contains(value, "Inf") || strings.Contains(value, "NaN") || r.IntN(8) == 0 {
		return column + []string{" is null", " is not null"}[r.IntN(2)]
	}
	return column + fmt.Sprintf([]string{" = %s", " != %s", " < %s", " <= %s", " > %s", " >= %s"}[r.IntN(6)], value)
}

// cutShort gives statistics as Spark would, had it kept one character of a string.
func cutShort(stats delta.Stats) string {
	for tieBreaker, tree := range map[string]map[string]any{"": stats.Min, "\uFFFD": stats.Max} {
		fields, _ := tree["s"].(map[string]any)
		for name, bound := range fields {
			if text, _ := bound.(string); strings.HasPrefix(text, "a") && text != "a" {
				fields[name] = "a" + tieBreaker
			}
		}
	}
	return strings.ReplaceAll(string(must(json.Marshal(stats))), "00:00:00.001", "00:00:00.000")
}

func TestPruningByTheLogChangesNoResult(t *testing.T) {
	r, c := rand.New(rand.NewPCG(14, 1)), edgeContract()
	w := newWorld(t)
	(&handLog{w: w}).declare(c, "p")
	var all string
	for file := range 12 {
		rows := edgeRows(r, 10*file)
		w.put("t", c, rows)
		all += rows
	}
	w.put("whole.parquet", c, all)
	state := must(w.deltaLog("t").Load(t.Context(), delta.Options{}))
	var adds []delta.Action
	for _, name := range state.Names() {
		add := state.Files[name]
		if r.IntN(2) == 0 {
			add.Stats = new(cutShort(add.ParseStats()))
		}
		adds = append(adds, delta.Action{Add: add})
	}
	(&handLog{w: w, version: int(state.Version) + 1}).commit(adds...)
	w.checkpoint("t")

	const filters = 400
	before := w.count("store.ReadTail")
	for range filters {
		opts := app.ReadOptions{Columns: []string{"id"}, Where: edgeFilter(r, r.IntN(3))}
		want, got := must(w.get("whole.parquet", opts)), must(w.get("t/", opts))
		if !slices.Equal(slices.Sorted(strings.Lines(got)), slices.Sorted(strings.Lines(want))) {
			t.Fatalf("%s: got\n%swant\n%s", opts.Where, got, want)
		}
	}
	opened := w.count("store.ReadTail") - before - 2*filters // but for the one file, and the checkpoint
	if possible := filters * len(adds); opened > possible*3/4 {
		t.Errorf("%d of %d files were opened, so pruning was hardly tried", opened, possible)
	}
}

func TestOnePartitionOfALargeTableCostsLittle(t *testing.T) {
	w := newWorld(t)
	w.putIDs("t/7") // the others are only in the log
	adds := make([]delta.Action, 10_000)
	for i := range adds {
		adds[i] = logAdd(fmt.Sprint(i), fmt.Sprintf(`{"country": "%d"}`, i), logBounds("id", 0, i))
	}
	(&handLog{w: w}).declare(idsByCountry, "country", adds...)
	read := func(from string) {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		w.expectRows("t", app.ReadOptions{Where: "country = '7'"}, jsonLines(`{"country":"7","id":0}`))
		runtime.ReadMemStats(&after)
		allocated := (after.TotalAlloc - before.TotalAlloc) >> 20
		t.Logf("from %s: %d MiB", from, allocated)
		if allocated > 64 {
			t.Errorf("a read from %s allocated %d MiB in all", from, allocated)
		}
	}
	read("a commit")
	w.checkpoint("t")
	read("a checkpoint")
}
