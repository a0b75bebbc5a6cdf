package app_test

import (
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/ports"
)

// These are about what lies beside a dataset's files: logs, summaries, quarantines, and what killed writers left.

func TestADryRunWarnsThatATablesOtherWritersWillStop(t *testing.T) {
	e := newEstate(t)
	e.makeForeignTable()
	opts := underContract(taggedClients)
	opts.DryRun = true
	report := e.encrypts("t", opts)
	if !strings.Contains(strings.Join(report.Warnings, ""), "will stop writing it") || len(report.HistoryRemoved) != 1 {
		t.Errorf("got %+v", report)
	}

	e.encrypts("t", underContract(taggedClients))
	row := batchOf(openClients, clientRow(4))
	_, err := e.Write(t.Context(), row, e.path("t"), app.WriteOptions{Contract: openClients})
	expectError(t, err, ports.ErrInvalid, "stops being encrypted")
	_, err = e.RestoreTable(t.Context(), e.path("t"), 1, app.TableOptions{})
	expectError(t, err, nil)
	if !e.tableHead().Protocol.IsOurs() {
		t.Error("other engines can still write the table")
	}
}

// deltalake takes a missing bound of a column that this property names for null, and then loses rows.
func TestANewlyEncryptedColumnIsNoLongerOneToSkipFilesBy(t *testing.T) {
	e := newEstate(t)
	e.makeJobsTable()
	e.encrypts("t", underContract(parseContract(`{"name": "id", "type": "int64"}, {"name": "k", "type": "string"},
		{"name": "email", "type": "string"}, {"name": "pay", "type": "int32", "tags": ["pii"]}`)))
	columns := e.tableHead().Metadata.Configuration["delta.dataSkippingStatsColumns"]
	if !strings.Contains(columns, "id") || strings.Contains(columns, "pay") {
		t.Errorf("got %q", columns)
	}
}

func TestEncryptEndsAHistoryThatAloneShowsValues(t *testing.T) {
	for _, isVacuumed := range []bool{false, true} {
		e := newEstate(t)
		e.job.Table = "delta"
		e.land("a.csv", 1)
		e.loads("loaded;")
		e.job.Contract = taggedClients
		e.land("a.csv", 22)
		e.loads("replaced;")
		if isVacuumed {
			e.vacuum(app.VacuumOptions{OlderThan: new(noRetention)})
			e.finds("t", app.VerifyOptions{Contract: taggedClients}, "statistics")
		}
		if report := e.encrypts("t", underContract(taggedClients)); len(report.HistoryRemoved) != 1 {
			t.Errorf("got %+v", report)
		}
		e.expectProtected("t", taggedClients)
		e.holds("t", 22)
	}
}

func TestNoSummaryOutlivesThePlaintextThatItRepeats(t *testing.T) {
	for name, first := range map[string]func(*estate){
		"once the directory is a table": func(e *estate) { e.convert() },
		"once it has been put back": func(e *estate) {
			e.encrypts("t", underContract(taggedClients))
			e.plant("t/_metadata", "MARKER")
			e.finds("t", app.VerifyOptions{}, "statistics")
		},
		"above other datasets": func(e *estate) {
			e.ok(os.Rename(e.path("t/_metadata"), e.path("_metadata")))
			e.encrypts("t", underContract(taggedClients))
			e.finds("", app.VerifyOptions{}, "statistics")
		},
	} {
		t.Run(name, func(t *testing.T) {
			e := newEstate(t)
			e.makeSparkDirectory()
			first(e)
			opts := underContract(taggedClients)
			opts.DryRun = true
			before := e.stored()
			if report := e.encrypts("", opts); !strings.Contains(strings.Join(report.Warnings, ""), "_metadata") {
				t.Errorf("the dry run gave %+v", report)
			}
			e.expectStored(before)
			e.encrypts("", underContract(taggedClients))
			e.expectProtected("", taggedClients)
		})
	}
}

func TestEncryptOfAPartRemovesTheSummaryAboveIt(t *testing.T) {
	for _, part := range []string{"t/year=1", "t/year=1/a.parquet"} {
		e := newEstate(t)
		e.makeSparkDirectory()
		e.encrypts(part, underContract(taggedClients))
		if !slices.Equal(e.exposed(), []string{"t/year=2/no extension"}) {
			t.Errorf("after %s there is an address in %q", part, e.exposed())
		}
	}
}

func TestEncryptReachesWhatKilledRunsHaveStaged(t *testing.T) {
	e := newEstate(t)
	e.makeJobsDirectory()
	e.land("c.csv", 5, -6)
	e.loadUntil("store.Move")
	e.land("d.csv", 7, -8)
	e.intercept(func(call string) error {
		if changesStore(call) && !strings.Contains(call, "Commit t/_holonomy/staging") &&
			!strings.Contains(call, "Commit bad/") && !strings.Contains(call, "_probe") &&
			!strings.Contains(call, "quar") {
			return ports.ErrUnavailable
		}
		return nil
	})
	_, _ = e.tryLoad()
	e.before.Store(nil)

	report := e.encrypts("t", underContract(keyedClients))
	staged := slices.DeleteFunc(report.Rewritten, func(f app.RewrittenFile) bool {
		return !strings.Contains(f.URI, "_holonomy/staging")
	})
	if len(staged) != 4 {
		t.Errorf("of the staged files it rewrote %+v", staged)
	}
	e.expectProtected("", keyedClients)
	e.job.Contract = keyedClients
	e.loads("skipped;skipped;resumed;loaded;")
	e.holds("t", 1, 2, 4, 5, 7)
	e.holds("bad", -3, -6, -8)
}

func TestASharedQuarantineFollowsEachTargetsOwnContract(t *testing.T) {
	e := newEstate(t)
	e.makeJobsDirectory()
	e.job.Target = "other"
	e.loads("loaded;loaded;")
	e.ok(os.RemoveAll(e.path("other")))
	must(e.PublishContract(t.Context(), keyedClients, e.path("t")+"/"))
	before := e.stored()

	e.encrypts("", app.EncryptOptions{})
	e.expectProtected("", nil)
	changed := 0
	for name, content := range e.stored() {
		if strings.HasPrefix(name, "bad/") && content != before[name] {
			changed++
		}
	}
	if changed != 1 {
		t.Errorf("%d of the quarantine's two files have changed", changed)
	}
}

func TestAQuarantineThatWasLeftBehindIsWarnedOf(t *testing.T) {
	e := newEstate(t)
	e.makeJobsDirectory()
	e.ok(os.Rename(e.path("bad"), e.path("cleared")))
	if report := e.encrypts("t", underContract(keyedClients)); len(report.Warnings) > 0 {
		t.Errorf("a quarantine that has been cleared gave %q", report.Warnings)
	}
	e.ok(os.Mkdir(e.path("moved"), 0o700))
	e.ok(os.Rename(e.path("t"), e.path("moved/t")))
	if e.encrypts("moved/t", underContract(keyedClients)); !e.warned("were not found") {
		t.Errorf("got the warnings %q", e.warnings.String())
	}

	e.ok(os.Rename(e.path("cleared"), e.path("bad")))
	if report := e.encrypts("moved/t", underContract(keyedClients)); report.FilesRewritten != 1 {
		t.Errorf("with the quarantine where the job had it, got %+v", report)
	}
}

func TestEncryptDiscardsWhatAKilledWriterLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := newEstate(t)
		e.makeSparkDirectory()
		start := func(name, text string) ports.Upload {
			at := must(ports.ParseLocation(e.path(name), ""))
			upload := must(e.store.Create(t.Context(), at, ports.CreateOptions{}))
			must(upload.Write([]byte(strings.Repeat(text, 1<<18))))
			t.Cleanup(func() { _ = upload.Abort() })
			return upload
		}
		dead, alive := start("t/dead", "MARKER"), start("t/_alive", "harmless")
		killedMeanwhile := start("t/dying", "MARKER")
		opts := underContract(taggedClients)
		opts.Progress = func(done, _ int) {
			if done == 1 {
				must(killedMeanwhile.Write(make([]byte, 1<<21)))
			}
		}
		written := make(chan struct{})
		go func() {
			defer close(written)
			for range 4 {
				time.Sleep(1500 * time.Millisecond)
				must(alive.Write(make([]byte, 1<<21)))
			}
		}()
		e.encrypts("t", opts)
		<-written
		if e.exposed() != nil || dead.Commit() == nil || !e.warned("discarded") {
			t.Errorf("there is an address in %q, and the warnings are %q", e.exposed(), e.warnings.String())
		}
		e.ok(alive.Commit())
	})
}
