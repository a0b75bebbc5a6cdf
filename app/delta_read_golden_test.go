package app_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/holonomy-go/holonomy/adapters/kms/local"
	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/app/batch"
	"github.com/holonomy-go/holonomy/app/internal/delta"
	"github.com/holonomy-go/holonomy/app/internal/objects"
	"github.com/holonomy-go/holonomy/internal/calendar"
	"github.com/holonomy-go/holonomy/ports"
)

const goldenTable = "testdata/delta1"

func goldenJob(dir string) batch.Job {
	return batch.Job{
		Name: "golden", Dir: dir, Source: "in/*.jsonl", Target: "table", Table: "delta", PartitionBy: []string{"tier"},
		Contract: must(app.LoadContract(goldenTable + "/contract.json")), Replace: true,
	}
}

// makeGoldenTable ends with a checkpoint and two commits: a job's loads, a compaction, and a replacement.
func makeGoldenTable(t *testing.T, w *world) {
	job := goldenJob(w.dir)
	load := func(name, rows string) {
		w.touch(name)
		overwrite(t, w.path(name), []byte(rows))
		must(batch.Run(t.Context(), w.Engine, []batch.Job{job}, batch.Options{}))
	}
	load("in/a.jsonl", jsonLines(`{"id": 1, "email": "marker-1@x", "tier": "a/b c", "seen": "2026-01-02T03:04:05"}`))
	load("in/b.jsonl", jsonLines(`{"id": 2, "email": "marker-2@x", "tier": "a/b c"}`, `{"id": 3}`))
	must(w.CompactTable(t.Context(), w.path("table"), app.CompactOptions{}))
	w.checkpoint("table")
	load("in/c.jsonl", jsonLines(`{"id": 9, "tier": "d"}`))
	load("in/c.jsonl", jsonLines(`{"id": 4, "email": "marker-4@x", "tier": "d"}`))
}

func (w *world) deltaLog(name string) *delta.Log {
	pool := objects.NewPool(map[string]ports.ObjectStore{"file": w.store}, 4, 1<<20)
	return &delta.Log{Objects: pool.NewClient(), Root: must(ports.ParseLocation(w.path(name), "")).Join("")}
}

func (w *world) checkpoint(name string) {
	w.t.Helper()
	log := w.deltaLog(name)
	if err := log.Checkpoint(w.t.Context(), must(log.Load(w.t.Context(), delta.Options{})), time.Now()); err != nil {
		w.t.Fatal(err)
	}
}

// TestGoldenTable reads a table of a released format, and goes on with its job. Never rewrite it.
func TestGoldenTable(t *testing.T) {
	const (
		one   = `{"email":"marker-1@x","id":1,"seen":"2026-01-02T03:04:05","tier":"a/b c"}`
		two   = `{"email":"marker-2@x","id":2,"seen":null,"tier":"a/b c"}`
		three = `{"email":null,"id":3,"seen":null,"tier":null}`
		four  = `{"email":"marker-4@x","id":4,"seen":null,"tier":"d"}`
		five  = `{"email":null,"id":5,"seen":null,"tier":null}`
	)
	w := newWorld(t)
	if err := os.CopyFS(w.dir, os.DirFS(goldenTable)); err != nil {
		t.Fatal(err)
	}
	w.kms = local.New("testdata/format1/keyring", nil)
	if *update {
		makeGoldenTable(t, w)
		if err := errors.Join(os.Remove(w.path("contract.json")), os.CopyFS(goldenTable, os.DirFS(w.dir))); err != nil {
			t.Fatal(err)
		}
	}
	expect := func(version *int64, want ...string) {
		t.Helper()
		got := must(w.get("table", app.ReadOptions{AtVersion: version}))
		wantLines := slices.Sorted(strings.Lines(jsonLines(want...)))
		if diff := cmp.Diff(wantLines, slices.Sorted(strings.Lines(got))); diff != "" {
			t.Error(diff)
		}
	}
	expect(new(int64(2)), one, two, three)
	for version := range 4 { // which leaves the checkpoint to speak for them
		if err := os.Remove(w.path(fmt.Sprintf("table/_delta_log/%020d.json", version))); err != nil {
			t.Fatal(err)
		}
	}
	expect(nil, one, two, three, four)

	overwrite(t, w.path("in/a.jsonl"), []byte(`{"id": 5}`))
	var statuses []batch.Status
	rerun := must(batch.Run(t.Context(), w.Engine, []batch.Job{goldenJob(w.dir)}, batch.Options{}))
	for _, source := range rerun.Sources {
		statuses = append(statuses, source.Status)
	}
	if diff := cmp.Diff([]batch.Status{batch.Replaced, batch.Skipped, batch.Skipped}, statuses); diff != "" {
		t.Error(diff)
	}
	expect(nil, two, three, four, five)
}

// The table is partitioned by month(placed). Its vacuum has been committed, and has
// yet to delete the file of version 1. Never rewrite it.
func TestGoldenPeriodsAndVacuum(t *testing.T) {
	w := newWorld(t)
	if err := os.CopyFS(w.path("t"), os.DirFS("testdata/periods1/table")); err != nil {
		t.Fatal(err)
	}
	_, err := w.RestoreTable(t.Context(), w.path("t"), 1, app.TableOptions{})
	expectError(t, err, ports.ErrNotFound, "vacuumed")

	columns := parseContract(`{"name": "id", "type": "int64"}, {"name": "placed", "type": "date32"}`)
	w.put("t", columns, `{"id": 3, "placed": "2026-03-04"}`)
	w.expectRowsInAnyOrder(jsonLines(
		`{"id":22,"placed":"2026-02-01","placed_month":"2026-02"}`,
		`{"id":3,"placed":"2026-03-04","placed_month":"2026-03"}`,
	))

	stored := must(filepath.Glob(w.path("t/placed_month=2026-02/*")))[0]
	f, _ := w.openChunk(must(filepath.Rel(w.dir, stored)), 0)
	if want := []calendar.Period{{Unit: calendar.Month, Of: "placed"}}; !slices.Equal(f.Label.Periods, want) {
		t.Errorf("the footer has the periods %v", f.Label.Periods)
	}
}

// An erasure has ended the table's history at version 2, and has removed a slow writer's file. Never rewrite it.
func TestGoldenPurge(t *testing.T) {
	w := newWorld(t)
	if err := os.CopyFS(w.path("t"), os.DirFS("testdata/purged1/table")); err != nil {
		t.Fatal(err)
	}
	w.kms = local.New("testdata/format1/keyring", nil)
	w.expectRowsInAnyOrder(jsonLines(`{"email":"marker-2@x","id":2}`))
	_, err := w.RestoreTable(t.Context(), w.path("t"), 1, app.TableOptions{})
	expectError(t, err, ports.ErrNotFound)

	// A slow writer's statistics have outlasted the purge, which the next erasure must notice.
	stray := "t/_delta_log/00000000000000000001.json"
	overwrite(t, w.path(stray), []byte(`{"commitInfo":{"operation":"WRITE"}}`))
	must(w.Erase(t.Context(), w.path("t"), app.EraseOptions{Where: "id = 1"}))
	if slices.Contains(w.files(), stray) {
		t.Error("the stray commit is still there")
	}
}
