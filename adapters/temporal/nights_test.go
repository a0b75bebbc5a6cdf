package temporal

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/holonomy-go/holonomy"
	"github.com/holonomy-go/holonomy/app/batch"
	"github.com/holonomy-go/holonomy/domain/contract"
)

func TestTheNightsAfterTheFirst(t *testing.T) {
	engine := must(holonomy.Open(t.Context()))
	t.Cleanup(func() { _ = engine.Close() })
	for _, table := range []string{"", "delta"} {
		dir := t.TempDir()
		for name, text := range map[string]string{"a.csv": "id\n1\n-1\n", "b.csv": "id\n2\n", "c.csv": "id\n2\n"} {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		job := batch.Job{
			Name: "j", Dir: dir, Source: "*.csv", Target: "lake/", Table: table, Quarantine: "bad/", MaxInvalid: 1,
			Replace: true, RemoveMissing: true, Contract: idsFrom("0"),
		}
		a := must(newActivities(engine, []string{dir}))
		summary, _, err := execute(t, a, job)
		if err != nil || !hasOneWarning(summary, "c.csv has the same bytes") {
			t.Fatalf("got %+v and %v", summary, err)
		}
		if summary.RunID == "" || summary.StartedAt.IsZero() || summary.FinishedAt.Before(summary.StartedAt) {
			t.Errorf("got %+v", summary)
		}

		err = errors.Join(os.Remove(filepath.Join(dir, "c.csv")),
			os.WriteFile(filepath.Join(dir, "b.csv"), []byte("id\n"), 0o600))
		if err != nil {
			t.Fatal(err)
		}
		job.Contract = idsFrom("-1")
		job.Reload.Quarantined = true
		late := job
		late.Name = "late"
		late.MinSources = 3
		summary, _, err = execute(t, must(newActivities(engine, []string{dir})), late, job)
		want := []batch.Totals{{Job: "late", Failed: 1}, {Job: "j", Loaded: 2, Removed: 1, RowsRead: 2, RowsWritten: 2}}
		if diff := cmp.Diff(want, summary.Jobs); diff != "" || !errors.Is(err, batch.ErrTooFewSources) {
			t.Error(diff, err)
		}
		if !hasOneWarning(summary, "min_rows") {
			t.Errorf("got %q", summary.Warnings)
		}
	}
}

func idsFrom(least string) *contract.Contract {
	text := `{"name": "c", "columns": [{"name": "id", "type": "int64", "range": {"min": ` + least + `}}]}`
	return must(contract.Parse([]byte(text)))
}

func hasOneWarning(summary *Summary, says string) bool {
	return len(summary.Warnings) == 1 && strings.Contains(summary.Warnings[0], says)
}

func TestOnlyARunThatAnOlderWorkerWouldMisreadHasOtherNames(t *testing.T) {
	for _, job := range []batch.Job{
		{RemoveMissing: true}, {MinSources: 1}, {Reload: batch.Reload{Quarantined: true}},
		{Reload: batch.Reload{All: true}}, {Reload: batch.Reload{Sources: []string{"a"}}},
	} {
		if r := (run{Jobs: []batch.Job{remote, job}}); r.named(loadName) == loadName {
			t.Errorf("%+v could go to an older worker", job)
		}
	}
	if r := (run{Jobs: []batch.Job{remote}}); r.named(loadName) != loadName {
		t.Errorf("got %s", r.named(loadName))
	}
}
