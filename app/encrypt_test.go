package app_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/policy"
	"github.com/holonomy-go/holonomy/ports"
)

func TestEncryptLeavesNoValueInAnyByte(t *testing.T) {
	forEachEstateShape(t, func(t *testing.T, e *estate, shape estateShape) {
		rows := must(e.get(shape.name, app.ReadOptions{}))
		before := e.stored()
		opts := underContract(taggedClients)
		opts.DryRun = true
		planned := e.encrypts(shape.name, opts)
		e.expectStored(before)

		done := e.encrypts(shape.name, underContract(taggedClients))
		e.expectProtected(shape.name, taggedClients)
		e.holds(shape.name, shape.ids...)
		after := must(e.get(shape.name, app.ReadOptions{}))
		if !slices.Equal(slices.Sorted(strings.Lines(after)), slices.Sorted(strings.Lines(rows))) {
			t.Errorf("the rows were\n%sand are\n%s", rows, after)
		}
		planned.DryRun = false
		planned.Warnings = done.Warnings
		if diff := cmp.Diff(planned, done); diff != "" || done.FilesRewritten == 0 {
			t.Errorf("got %+v, which differs from the dry run:\n%s", done, diff)
		}

		encrypted := e.stored()
		again := e.encrypts(shape.name, underContract(taggedClients))
		e.expectStored(encrypted)
		if again.FilesUnchanged != done.FilesRewritten+done.FilesUnchanged || len(again.HistoryRemoved) > 0 {
			t.Errorf("after %+v, a second run gave %+v", done, again)
		}
	})
}

func TestAReplacedKeyCanBeDestroyed(t *testing.T) {
	forEachEstateShape(t, func(t *testing.T, e *estate, shape estateShape) {
		e.encrypts(shape.name, underContract(taggedClients))
		e.finds(shape.name, app.VerifyOptions{KeyID: "default"}, "needs_key")

		e.encrypts(shape.name, app.EncryptOptions{ReplaceKeys: map[string]string{"default": "next"}})
		if !e.warned("still name key") {
			t.Errorf("got the warnings %q", e.warnings.String())
		}
		e.destroyKey("default")
		e.finds("", app.VerifyOptions{KeyID: "default", Deep: true})
		e.holds(shape.name, shape.ids...)
		if e.job.Table != "" {
			e.holds("bad", -3)
		}
	})
}

func TestForceRenewsEveryKeyBelowTheMasterKey(t *testing.T) {
	forEachEstateShape(t, func(t *testing.T, e *estate, shape estateShape) {
		e.encrypts(shape.name, underContract(taggedClients))
		old := &wrappingLedger{KMS: e.kms}
		e.kms = old
		e.restart()
		e.finds("", app.VerifyOptions{Deep: true})

		report := e.encrypts(shape.name, app.EncryptOptions{Force: true})
		if report.FilesUnchanged > 0 {
			t.Errorf("got %+v", report)
		}
		old.retire()
		e.restart()
		e.finds("", app.VerifyOptions{Deep: true})
		e.holds(shape.name, shape.ids...)
	})
}

func TestEncryptFollowsEachKindOfRule(t *testing.T) {
	withPolicy := func(encryption string) app.EncryptOptions {
		rules := must(policy.Parse([]byte(`{"encryption": ` + encryption + `}`)))
		return app.EncryptOptions{RewriteOptions: app.RewriteOptions{Policy: rules}}
	}
	for name, c := range map[string]struct {
		written *contract.Contract
		opts    app.EncryptOptions
		key     string
	}{
		"a contract's key":         {taggedClients, underContract(keyedClients), "mail"},
		"a policy's key":           {keyedClients, withPolicy(`{"keys": {"pii": "people"}}`), "people"},
		"a policy's column":        {openClients, withPolicy(`{"required_columns": ["email"]}`), "default"},
		"a policy's tag":           {clientsWith(`, "tags": ["x"]`), withPolicy(`{"required_tags": ["x"]}`), "default"},
		"a tag that is taken away": {keyedClients, underContract(openClients), "mail"},
	} {
		t.Run(name, func(t *testing.T) {
			e := newEstate(t)
			e.put("t/a.parquet", c.written, clientRow(1))
			e.encrypts("t", c.opts)
			e.expectProtected("t", nil)
			e.holds("t", 1)
			for _, column := range must(e.Inspect(t.Context(), e.path("t"))).Columns {
				if (column.KeyID == c.key) != (column.Name == "email") {
					t.Errorf("got %+v", column)
				}
			}
		})
	}
}

func TestEncryptHidesFootersWhenTheSettingsSaySo(t *testing.T) {
	e := newEstate(t)
	e.put("t/a.parquet", taggedClients, clientRow(1))
	e.restart(func(c *app.Config) { c.EncryptFooter = true })
	e.finds("t", app.VerifyOptions{}, "unprotected_footer")
	e.encrypts("t", app.EncryptOptions{})
	if strings.Contains(e.stored()["t/a.parquet"], "email") {
		t.Error("the footer can be read")
	}
	e.restart()
	e.encrypts("t", app.EncryptOptions{Force: true})
	if !strings.HasSuffix(e.stored()["t/a.parquet"], "PARE") {
		t.Error("the footer is no longer encrypted")
	}
	e.holds("t", 1)
}

func TestEncryptTakesNestedColumnsAndEmptyFiles(t *testing.T) {
	const columns = `{"name": "tags", "type": "list", "items": {"type": "string"}%[1]s},
		{"name": "home", "type": "struct", "fields": [{"name": "city", "type": "string"},
			{"name": "street", "type": "string"%[1]s}]}`
	const row = `{"home":{"city":"OPEN","street":"MARKER"},"tags":["MARKER",null]}` + "\n"
	tagged := parseContract(fmt.Sprintf(columns, `, "tags": ["pii"]`))
	e := newEstate(t)
	e.put("t/a.parquet", parseContract(fmt.Sprintf(columns, "")), row)
	e.put("t/empty.parquet", parseContract(fmt.Sprintf(columns, "")), "")
	e.encrypts("t", underContract(tagged))
	e.expectProtected("t", tagged)
	e.expectRows("t", app.ReadOptions{}, row)
	if !strings.Contains(e.stored()["t/a.parquet"], "OPEN") {
		t.Error("a sibling of the tagged field is encrypted too")
	}
}

func TestEncryptCuresAReadThatANewContractRefuses(t *testing.T) {
	e := newEstate(t)
	e.put("t/old.parquet", openClients, clientRow(1))
	e.put("t/older.parquet", ids, `{"id": 2}`)
	must(e.PublishContract(t.Context(), taggedClients, e.path("t")+"/"))
	e.put("t/new.parquet", taggedClients, clientRow(3))
	e.put("other/f.parquet", ids, `{"id": 4}`)
	_, err := e.get("t", app.ReadOptions{})
	expectError(t, err, app.ErrUnprotected)

	before := e.stored()
	e.encrypts("", app.EncryptOptions{})
	must(e.get("t", app.ReadOptions{}))
	for name, content := range e.stored() {
		if (content != before[name]) != strings.HasPrefix(name, "t/old") {
			t.Errorf("%s has changed: %v", name, content != before[name])
		}
	}
}

func TestEncryptGoesOnPastWhatItCannotMend(t *testing.T) {
	extra := parseContract(`{"name": "email", "type": "string"}, {"name": "ssn", "type": "string"}`)
	for name, c := range map[string]struct {
		make func(*estate)
		kind error
		says string
	}{
		"a damaged file": {func(e *estate) { e.plant("t/bad.parquet", "cut sho") }, ports.ErrCorrupt, "bad.parquet"},
		"an unknown column": {
			func(e *estate) { e.put("t/bad.parquet", extra, `{"ssn": "1"}`) }, app.ErrFindings, `"ssn"`,
		},
		"a lost key": {func(e *estate) {
			e.put("t/bad.parquet", clientsWith(`, "key_id": "lost"`), clientRow(9))
			e.destroyKey("lost")
		}, ports.ErrDenied, "lost"},
		"an Iceberg table": {func(e *estate) {
			e.put("t/bad/data/f.parquet", openClients, `{"id": 1}`)
			e.touch("t/bad/metadata/v1.metadata.json")
		}, errors.ErrUnsupported, "Iceberg"},
		"a damaged log": {func(e *estate) {
			e.put("t/bad/f.parquet", openClients, `{"id": 1}`)
			e.plant("t/bad/_delta_log/00000000000000000000.json", "{")
		}, ports.ErrCorrupt, "version 0"},
	} {
		t.Run(name, func(t *testing.T) {
			e := newEstate(t)
			c.make(e)
			before := e.stored()
			e.put("t/a.parquet", openClients, clientRow(1))
			e.put("t/z/z.parquet", openClients, clientRow(2))
			e.plant("t/README.md", "not a table")
			report, err := e.tryEncrypt("t", underContract(keyedClients))
			expectError(t, err, c.kind, "not complete")
			if report.FilesRewritten != 2 || len(report.Failed) != 1 || e.exposed() != nil ||
				!strings.Contains(report.Failed[0].Error, c.says) || !e.warned("README.md") {
				t.Errorf("got %+v", report)
			}
			for name, content := range before {
				if e.stored()[name] != content {
					t.Errorf("%s has changed", name)
				}
			}
		})
	}
}

func TestEncryptReportsASensitivePartitionOnce(t *testing.T) {
	e := newEstate(t)
	e.makeJobsDirectory()
	secretK := parseContract(`{"name": "id", "type": "int64"}, {"name": "k", "type": "string", "tags": ["pii"]},
		{"name": "email", "type": "string", "tags": ["pii"]}, {"name": "pay", "type": "int32"}`)
	for _, isTable := range []bool{false, true} {
		if isTable {
			e.convert()
		}
		report, err := e.tryEncrypt("t", underContract(secretK))
		expectError(t, err, app.ErrFindings)
		if len(report.Failed) != 1 || !strings.Contains(report.Failed[0].Error, "directories' names") ||
			e.exposed() != nil {
			t.Errorf("got %+v", report)
		}
		found := e.finds("t", app.VerifyOptions{Contract: secretK}, "sensitive_partition")
		if len(found.Findings) != 1 {
			t.Errorf("got %+v", found.Findings)
		}
	}
}

func TestWhatEncryptRefusesChangesNothing(t *testing.T) {
	e := newEstate(t)
	e.makeForeignTable()
	e.put("plain/f.parquet", openClients, clientRow(1))
	e.put("t/sub/f.parquet", openClients, clientRow(1))
	e.ok(os.Symlink(e.path("t/sub"), e.path("link")))
	before := e.stored()
	refuses := func(name string, opts app.EncryptOptions, kind error, says string) {
		t.Helper()
		for _, opts.DryRun = range []bool{true, false} {
			report, err := e.tryEncrypt(name, opts)
			expectError(t, err, kind)
			if text := fmt.Sprint(err, report); !strings.Contains(text, says) {
				t.Errorf("%s does not say %q", text, says)
			}
			e.expectStored(before)
		}
	}
	tagged := underContract(taggedClients)
	for _, part := range []string{"t/b.parquet", "t/sub", "link"} {
		refuses(part, tagged, ports.ErrInvalid, "name the whole table")
	}
	refuses("absent", tagged, ports.ErrNotFound, "absent")
	refuses("plain", app.EncryptOptions{ReplaceKeys: map[string]string{"a": "b", "b": "c"}}, ports.ErrInvalid, "both")
	pastTheLast := app.RewriteOptions{Share: 2, Shares: 2}
	refuses("plain", app.EncryptOptions{RewriteOptions: pastTheLast}, ports.ErrInvalid, "share")

	mend := e.failCalls("registry.Contract", ports.ErrUnavailable)
	refuses("plain", tagged, ports.ErrUnavailable, "registry")
	mend()
	e.restart(func(c *app.Config) { c.KeyID = "" })
	refuses("plain", tagged, ports.ErrInvalid, "kms.key_id")
	e.restart(func(c *app.Config) { c.Stores["file"] = struct{ ports.ObjectStore }{e.store} })
	refuses("plain", tagged, errors.ErrUnsupported, "only if it is unchanged")
}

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

func TestEveryShareReportsADirectoryThatItCannotLookInto(t *testing.T) {
	e := newEstate(t)
	e.makeJobsDirectory()
	e.failCalls("store.ReadTail", ports.ErrUnavailable)
	opts := underContract(taggedClients)
	opts.Shares = 2
	for opts.Share = range opts.Shares {
		expectError(t, errorOf(e.Encrypt(t.Context(), e.path("t")+"/", opts)), ports.ErrUnavailable)
	}
}

func TestAMisspeltRetiredKeyIsWarnedOf(t *testing.T) {
	e := newEstate(t)
	e.put("t/a.parquet", keyedClients, clientRow(1))
	report := e.encrypts("t", app.EncryptOptions{ReplaceKeys: map[string]string{"mail": "next", "male": "next"}})
	if len(report.Warnings) != 1 || !strings.Contains(report.Warnings[0], `no file here is under key "male"`) {
		t.Errorf("got %+v", report)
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

func TestSharesAddUpToTheWhole(t *testing.T) {
	e := newEstate(t)
	e.makeJobsTable()
	for i := range 12 {
		e.put(fmt.Sprintf("plain/%d.parquet", i), openClients, clientRow(i))
	}
	e.plant("plain/damaged.parquet", "cut sho")
	e.touch("iceberg/metadata/v1.metadata.json")
	opts := underContract(keyedClients)
	opts.DryRun = true
	whole, _ := e.tryEncrypt("", opts)

	opts.DryRun = false
	opts.Shares = 3
	var rewritten []app.RewrittenFile
	failed, purged := 0, 0
	for opts.Share = range opts.Shares {
		part, _ := e.tryEncrypt("", opts)
		rewritten = append(rewritten, part.Rewritten...)
		failed += part.FilesFailed
		purged += len(part.HistoryRemoved)
		if part.FilesUnchanged > 0 || part.FilesRewritten == whole.FilesRewritten {
			t.Errorf("share %d gave %+v", opts.Share, part)
		}
	}
	slices.SortFunc(rewritten, func(a, b app.RewrittenFile) int { return strings.Compare(a.URI, b.URI) })
	if !slices.Equal(rewritten, whole.Rewritten) || failed != 2 || purged != 1 || e.exposed() != nil {
		t.Errorf("the shares rewrote %+v, with %d failures and %d purges; the whole is %+v",
			rewritten, failed, purged, whole)
	}
}

func TestAStagedFileKeepsItsShareWhenItIsMovedIntoPlace(t *testing.T) {
	prepared := newEstate(t)
	for i := range 6 {
		prepared.land(fmt.Sprint(i, ".csv"), 2*i, 2*i+1)
	}
	prepared.loadUntil("store.Move")
	e := prepared.copyFor(t)
	opts := underContract(taggedClients)
	opts.Shares = 2
	e.encrypts("t", opts)
	e.loads(strings.Repeat("resumed;", 6))
	opts.Share = 1
	e.encrypts("t", opts)
	e.expectProtected("t", taggedClients)
}

func TestEncryptIsAudited(t *testing.T) {
	e := newEstate(t)
	e.makeSparkDirectory()
	e.records = nil
	opts := underContract(keyedClients)
	opts.UserContext = "ann"
	opts.Purpose = "ticket 7"
	var last string
	opts.Progress = func(done, total int) { last = fmt.Sprint(done, " of ", total) }

	before := e.stored()
	mend := e.failCalls("audit", ports.ErrUnavailable)
	expectError(t, errorOf(e.tryEncrypt("t", opts)), ports.ErrUnavailable, "nothing was done")
	e.expectStored(before)
	mend()

	e.encrypts("t", opts)
	got := e.records[1]
	if !slices.Equal(e.outcomes(), []string{"encrypt intent", "encrypt success"}) || got.Identity != "ann" ||
		got.Purpose != "ticket 7" || got.FileCount != 2 || !slices.Equal(got.KeyIDs, []string{"mail", "default"}) ||
		last != "2 of 2" {
		t.Errorf("got %+v, and the progress %s", e.records, last)
	}
}

func TestAnInterruptedEncryptSaysSo(t *testing.T) {
	e := newEstate(t)
	e.makeJobsTable()
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	before := e.stored()
	e.intercept(func(call string) error {
		if strings.HasPrefix(call, "store.Commit t/k=") {
			interrupt()
		}
		return nil
	})
	expectError(t, errorOf(e.Encrypt(ctx, e.path("t"), underContract(taggedClients))), context.Canceled)
	e.expectStored(before)
}
