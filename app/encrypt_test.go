package app_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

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
