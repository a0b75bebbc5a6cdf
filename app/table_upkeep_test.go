package app_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/ports"
)

const noRetention = time.Duration(0)

// vacuum returns the base names of what is removed.
func (w *world) vacuum(opts app.VacuumOptions) (names []string) {
	w.t.Helper()
	for _, uri := range must(w.VacuumTable(w.t.Context(), w.path("t"), opts)).Files {
		names = append(names, filepath.Base(uri))
	}
	slices.Sort(names)
	return names
}

func (w *world) plant(name, content string) {
	w.t.Helper()
	if err := os.MkdirAll(filepath.Dir(w.path(name)), 0o700); err != nil {
		w.t.Fatal(err)
	}
	if err := os.WriteFile(w.path(name), []byte(content), 0o600); err != nil {
		w.t.Fatal(err)
	}
}

func TestConvertKeepsADirectorysFilesAndRows(t *testing.T) {
	w := newWorld(t)
	w.put("t/year=2025/a.parquet", users, userRows)
	w.put("t/year=2026/b.parquet", plainUsers, userRow(3))
	w.put("t/year=__HIVE_DEFAULT_PARTITION__/c d.parquet", users, userRow(4))
	w.plant("t/_SUCCESS", "")
	rows, files := must(w.get("t", app.ReadOptions{})), w.dataFiles()
	if change := w.convert(); change.Version != 0 || change.FilesAdded != 3 || !slices.Equal(w.dataFiles(), files) {
		t.Errorf("got %+v, and the files %v", change, w.dataFiles())
	}
	w.expectRows("t", app.ReadOptions{}, rows)
	if change := w.convert(); change.Version != 0 || change.FilesAdded != 0 {
		t.Errorf("a second time gave %+v", change)
	}
}

func TestConvertWarnsOfFilesThatPolarsDoesNotWiden(t *testing.T) {
	for _, c := range []struct {
		first, second string
		warns         bool
	}{
		{"decimal(12,2)", "decimal(5,2)", true},
		{"timestamp_ms", "timestamp_ms", true},
		{"timestamp_us", "timestamp_us", false},
		{"int64", "int32", false},
	} {
		w := newWorld(t)
		w.put("t/a.parquet", parseContract(`{"name": "n", "type": "`+c.first+`"}`), `{"n":null}`)
		w.put("t/b.parquet", parseContract(`{"name": "n", "type": "`+c.second+`"}`), `{"n":null}`)
		w.convert()
		if w.warned("Polars") != c.warns {
			t.Errorf("%+v gave the warnings %q", c, w.warnings.String())
		}
	}
}

func TestConvertReadsAPartitionColumnThatAFileStoresToo(t *testing.T) {
	for _, c := range []struct {
		directory, column, rows string
		isConverted             bool
	}{
		{"5", `"type": "int32"`, `{"n":5} {"n":5}`, true},
		{"true", `"type": "boolean"`, `{"n":true}`, true},
		{"2026-01-31", `"type": "date32"`, `{"n":"2026-01-31"}`, true},
		{"__HIVE_DEFAULT_PARTITION__", `"type": "int64"`, `{"n":null}`, true},
		{"__HIVE_DEFAULT_PARTITION__", `"type": "int64"`, `{"n":null} {"n":0}`, false},
		{"a", `"type": "string"`, `{"n":"a"} {"n":null}`, false},
		{"a", `"type": "string", "encrypt": true`, `{"n":"a"}`, false},
		{"5", `"type": "decimal(5,2)"`, `{"n":"0.05"}`, false},
		{"5", `"type": "date32"`, `{"n":"1970-01-06"}`, false},
		{"5", `"type": "list", "items": {"type": "int64"}`, `{"n":[5]}`, false},
		{"1970-01-06", `"type": "timestamp_us"`, `{"n":"1970-01-01T00:00:00.000005"}`, false},
	} {
		w := newWorld(t)
		w.put("a.parquet", parseContract(`{"name": "id", "type": "int64"}, {"name": "n", `+c.column+`}`), c.rows)
		w.plant("t/n="+c.directory+"/a.parquet", string(must(os.ReadFile(w.path("a.parquet")))))
		before := must(w.get("t", app.ReadOptions{}))
		_, err := w.ConvertTable(t.Context(), w.path("t"), app.TableOptions{})
		if !c.isConverted {
			expectError(t, err, ports.ErrInvalid, "of its own")
		} else if err != nil {
			t.Errorf("%+v: %v", c, err)
		}
		w.expectRows("t", app.ReadOptions{}, before)
	}
}

func TestConvertRefusesWhatATableWouldChange(t *testing.T) {
	put := func(w *world, name, kind, value string) {
		w.put("t/"+name+".parquet", parseContract(`{"name": "n", "type": "`+kind+`"}`), `{"n":`+value+"}")
	}
	for says, fill := range map[string]func(*world){
		"the nearest is int32":  func(w *world) { put(w, "a", "uint16", "1") },
		"cannot become a table": func(w *world) { put(w, "a", "int32", "1"); put(w, "b", "string", `"1"`) },
		"b.parquet":             func(w *world) { put(w, "a", "int32", "1"); w.plant("t/b.parquet", "cut sho") },
		"of its own": func(w *world) {
			put(w, "a", "int32", "1")
			w.plant("t/n=2/a.parquet", string(must(os.ReadFile(w.path("t/a.parquet")))))
			_ = os.Remove(w.path("t/a.parquet"))
		},
	} {
		w := newWorld(t)
		fill(w)
		before := w.files()
		expectError(t, errorOf(w.ConvertTable(t.Context(), w.path("t"), app.TableOptions{})), nil, says)
		if !slices.Equal(w.files(), before) {
			t.Errorf("%s: there are the files %v", says, w.files())
		}
	}
}

func TestCompactMergesEachPartitionUpToTheFileSize(t *testing.T) {
	w := newWorld(t)
	var size int64
	for i := range 9 {
		size = max(size, w.put(fmt.Sprintf("t/p=%d/%d.parquet", i/4, i), users, userRow(i)).Bytes)
	}
	w.convert()
	rows := must(w.get("t", app.ReadOptions{}))
	for _, c := range []struct {
		fileBytes      int64
		added, removed int
	}{{size, 0, 0}, {size * 5 / 2, 4, 8}, {0, 2, 4}, {0, 0, 0}} {
		if change := w.compact(c.fileBytes); change.FilesAdded != c.added || change.FilesRemoved != c.removed {
			t.Errorf("up to %d bytes got %+v, want %+v", c.fileBytes, change, c)
		}
		w.expectRowsInAnyOrder(rows)
	}
	w.vacuum(app.VacuumOptions{OlderThan: new(noRetention)})
	for _, name := range w.dataFiles() {
		if groups := must(w.Inspect(t.Context(), w.path(name))).RowGroups; groups != 1 {
			t.Errorf("%s has %d row groups", name, groups)
		}
	}
}

func TestCompactKeepsEachRowsProtection(t *testing.T) {
	const id = `{"name": "id", "type": "int64"}`
	const other = id + `, {"name": "other", "type": "string", "key_id": "hr"}`
	kinds := []string{
		id + `, {"name": "v", "type": "string"}`,
		other + `, {"name": "v", "type": "string"}`,
		other + `, {"name": "v", "type": "string", "key_id": "a"}`,
		other + `, {"name": "v", "type": "string", "key_id": "b"}`,
		other + `, {"name": "v", "type": "string", "key_id": "b", "tags": ["health"]}`,
	}
	w := newWorld(t)
	for i := range 4 * len(kinds) {
		w.reopen(func(c *app.Config) { c.EncryptFooter = i >= 2*len(kinds) })
		w.put(fmt.Sprintf("t/%02d.parquet", i), parseContract(kinds[i%len(kinds)]), fmt.Sprintf(`{"id":%d,"v":"x"}`, i))
	}
	protectionByRow := func() map[string]string {
		found := map[string]string{}
		for _, name := range w.dataFiles() {
			file := must(w.Inspect(t.Context(), w.path(name)))
			v := file.Columns[len(file.Columns)-1]
			for row := range strings.Lines(must(w.get(name, app.ReadOptions{Columns: []string{"id"}, AsFiles: true}))) {
				found[row] = fmt.Sprint(file.Footers, len(file.Columns), v.Name, v.Encrypted, v.KeyID, v.Tags)
			}
		}
		return found
	}
	before := protectionByRow()
	w.convert()
	w.reopen(func(c *app.Config) { c.KeyID = "unrelated" })
	if change := w.compact(0); change.FilesAdded != 2*len(kinds)-1 { // a plaintext file has no footer to hide
		t.Errorf("got %+v", change)
	}
	w.vacuum(app.VacuumOptions{OlderThan: new(noRetention)})
	if after := protectionByRow(); fmt.Sprint(after) != fmt.Sprint(before) || w.count("kms.Wrap unrelated") != 0 {
		t.Errorf("got %v, want %v", after, before)
	}
}

func TestCompactKeepsAColumnThatRepeatsItsDirectory(t *testing.T) {
	w := newWorld(t)
	withP := parseContract(`{"name": "id", "type": "int64"}, {"name": "p", "type": "string"}`)
	w.put("t/p=x/a.parquet", withP, `{"id":1,"p":"x"}`)
	w.put("t/p=x/b.parquet", parseContract(`{"name": "id", "type": "int64"}`), `{"id":2}`)
	w.convert()
	w.put("t", withP, `{"id":3,"p":"x"}`)
	w.compact(0)
	w.expectRowsInAnyOrder(`{"id":1,"p":"x"}
{"id":2,"p":"x"}
{"id":3,"p":"x"}
`)
}

func TestCompactWithoutAKeyChangesNothing(t *testing.T) {
	w := newWorld(t)
	w.usersTable()
	w.put("t", users, userRow(3))
	files := w.files()
	for _, denied := range []string{"kms.Unwrap hr", "kms.Wrap hr", "audit intent"} {
		w.reopen()
		w.intercept(func(call string) error {
			if call == denied {
				return ports.ErrDenied
			}
			return nil
		})
		expectError(t, errorOf(w.CompactTable(t.Context(), w.path("t"), app.CompactOptions{})), nil)
		if !slices.Equal(w.files(), files) {
			t.Errorf("without %s there are the files %v", denied, w.files())
		}
	}
}

func TestVacuumKeepsEveryVersionWithinTheRetention(t *testing.T) {
	const day = 24 * time.Hour
	var elapsed atomic.Int64
	start := time.Now()
	w := newWorld(t, func(c *app.Config) {
		c.Now = func() time.Time { return start.Add(time.Duration(elapsed.Load())) }
	})
	w.put("t/a.parquet", users, userRows)
	w.put("t/b.parquet", users, userRow(3))
	w.convert()
	elapsed.Store(int64(10 * day))
	w.compact(0)
	old := []string{"a.parquet", "b.parquet"}

	elapsed.Store(int64(16 * day))
	if removed := w.vacuum(app.VacuumOptions{}); removed != nil {
		t.Errorf("after 6 days it removed %v", removed)
	}
	elapsed.Store(int64(18 * day))
	if removed := w.vacuum(app.VacuumOptions{OlderThan: new(9 * day)}); removed != nil {
		t.Errorf("with a retention of 9 days it removed %v", removed)
	}
	files, records := w.files(), len(w.outcomes())
	if listed := w.vacuum(app.VacuumOptions{DryRun: true}); !slices.Equal(listed, old) ||
		!slices.Equal(w.files(), files) || len(w.outcomes()) != records {
		t.Errorf("a dry run listed %v, and left %v", listed, w.files())
	}
	w.expectRows("t", app.ReadOptions{AtVersion: new(int64(0))}, userRows+userRow(3))

	if removed := w.vacuum(app.VacuumOptions{}); !slices.Equal(removed, old) || len(w.dataFiles()) != 1 {
		t.Errorf("after 8 days it removed %v, and left %v", removed, w.dataFiles())
	}
	w.expectRows("t", app.ReadOptions{}, userRows+userRow(3))
	_, err := w.RestoreTable(t.Context(), w.path("t"), 0, app.TableOptions{})
	expectError(t, err, ports.ErrNotFound, "vacuumed")
}

func TestVacuumLeavesWhatIsNotTheTables(t *testing.T) {
	w := newWorld(t)
	w.usersTable()
	kept := []string{
		"t/notes.txt", "t/_quarantine/bad.parquet", "t/inner/a.parquet", "t/inner/_delta_log/00000000000000000000.json",
		"t/job/a.parquet", "t/job/_holonomy/state/x/1.json", "elsewhere/a.parquet",
	}
	for _, name := range append(kept, "t/orphan.parquet") {
		w.plant(name, "content")
	}
	if err := os.Symlink(w.path("elsewhere"), w.path("t/link")); err != nil {
		t.Log("without a link:", err)
	}
	if removed := w.vacuum(app.VacuumOptions{}); removed != nil {
		t.Errorf("it removed the new files %v", removed)
	}
	removed := w.vacuum(app.VacuumOptions{OlderThan: new(noRetention)})
	if !slices.Equal(removed, []string{"orphan.parquet"}) {
		t.Errorf("it removed %v", removed)
	}
	for _, name := range kept {
		if _, err := os.Stat(w.path(name)); err != nil {
			t.Error(err)
		}
	}
}
