package app_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/policy"
	"github.com/holonomy-go/holonomy/ports"
)

func TestVerifyDescribesEachDatasetOfALake(t *testing.T) {
	e := newEstate(t)
	e.job.Contract = keyedClients
	e.job.Table = "delta"
	e.makeJobsDirectory()
	e.put("hr/year=1/a.parquet", users, userRows)
	e.put("hr/year=2/b.parquet", users, userRows)
	e.putIDs("hr/open/f.parquet")
	e.records = nil
	before := e.stored()

	report := e.finds("", app.VerifyOptions{UserContext: "ann"})
	uri := func(name string) string { return must(ports.ParseLocation(e.path(name), "")).Join("").String() }
	use := func(keyID string, files int, columns ...string) app.KeyUse {
		u := app.KeyUse{KeyID: keyID, Columns: columns, Files: files}
		if keyID == "default" {
			u.SignedFooters = files
		}
		return u
	}
	contracts := []string{"test"}
	want := []app.VerifiedDataset{{
		URI: uri("hr"), Contracts: contracts, Files: 2, Rows: 4, Plaintext: []string{"id"},
		Keys: []app.KeyUse{use("default", 2, "email"), use("hr", 2, "salary")},
	}, {
		URI: uri("hr/open"), Contracts: contracts, Files: 1, Rows: 1, Plaintext: []string{"id"},
	}, {
		URI: uri("t"), Contracts: contracts, Files: 3, Rows: 3, Plaintext: []string{"id", "pay"},
		Keys: []app.KeyUse{use("default", 3), use("mail", 3, "email")},
	}, {
		URI: uri("bad"), QuarantineOf: uri("t"), Contracts: contracts, Files: 1, Rows: 1,
		Plaintext: []string{"_source", "_row", "_line", "_reason"},
		Keys: []app.KeyUse{
			use("default", 1, "id", "k", "pay", "_text.id", "_text.k", "_text.pay"),
			use("mail", 1, "email", "_text.email", "_raw"),
		},
	}}
	ignored := cmpopts.IgnoreFields(app.VerifiedDataset{}, "Bytes", "TableVersion")
	if diff := cmp.Diff(want, report.Datasets, ignored, cmpopts.EquateEmpty()); diff != "" || report.Files != 7 {
		t.Fatalf("there are %d files, and\n%s", report.Files, diff)
	}
	for _, d := range report.Datasets {
		if (d.TableVersion != nil) != (d.URI == uri("t")) || d.Bytes == 0 {
			t.Errorf("got %+v", d)
		}
	}
	got := e.records[1]
	if !slices.Equal(e.outcomes(), []string{"verify intent", "verify success"}) || got.Identity != "ann" ||
		got.FileCount != 7 || !slices.Equal(got.KeyIDs, []string{"default", "hr", "mail"}) {
		t.Errorf("got the records %+v", e.records)
	}
	e.expectStored(before)
}

func TestVerifyFindsPlaintextWhereverItIs(t *testing.T) {
	forEachEstateShape(t, func(t *testing.T, e *estate, shape estateShape) {
		report, err := e.Verify(t.Context(), e.path(shape.name), app.VerifyOptions{Contract: taggedClients})
		expectError(t, err, app.ErrFindings)
		var found []string
		for _, f := range report.Findings {
			if f.Kind == "plaintext" && f.Column == "email" {
				found = append(found, strings.TrimPrefix(must(ports.ParseLocation(f.URI, "")).Path, e.dir+"/"))
			}
		}
		slices.Sort(found)
		isNoData := func(name string) bool {
			return strings.Contains(name, "_delta_log") || !strings.HasPrefix(e.stored()[name], "PAR1")
		}
		if want := slices.DeleteFunc(e.exposed(), isNoData); !slices.Equal(found, want) {
			t.Errorf("it found %q, want %q", found, want)
		}
		if text := fmt.Sprint(report, e.records, e.warnings.String()); strings.Contains(text, "MARKER") {
			t.Errorf("there is an address in %s", text)
		}
	})
}

func TestEachKindOfFinding(t *testing.T) {
	type options = app.VerifyOptions
	flip := func(at func(content string) int) func(*estate) {
		return func(e *estate) {
			content := []byte(e.stored()["t/f.parquet"])
			content[at(string(content))] ^= 1
			overwrite(e.t, e.path("t/f.parquet"), content)
		}
	}
	flipPage := flip(func(string) int { return 20 })
	flipFooter := flip(func(content string) int { return strings.LastIndex(content, `"test"`) + 1 })
	destroy := func(keyID string) func(*estate) { return func(e *estate) { e.destroyKey(keyID) } }
	secret := parseContract(`{"name": "email", "type": "string", "tags": ["pii"], "key_id": "mail"},
		{"name": "id", "type": "int64"}`)
	for name, c := range map[string]struct {
		spoil func(*estate)
		opts  options
		want  string
	}{
		"nothing": {opts: options{Deep: true, KeyID: "other"}},
		"a policy's column": {
			opts: options{Policy: must(policy.Parse([]byte(`{"encryption": {"required_columns": ["id"]}}`)))},
			want: "plaintext",
		},
		"another key": {opts: options{Contract: clientsWith(`, "key_id": "next"`)}, want: "wrong_key"},
		"an unknown column": {
			opts: options{Contract: parseContract(`{"name": "email", "type": "string"}`)}, want: "unknown_column",
		},
		"no contract": {
			spoil: func(e *estate) { int96File(e.t.(*testing.T), e.path("t/foreign.parquet"), time.Unix(0, 0)) },
			want:  "no_contract",
		},
		"a column's key in use":   {opts: options{KeyID: "mail"}, want: "needs_key"},
		"a footer's key in use":   {opts: options{KeyID: "default", NoVerify: true}, want: "needs_key"},
		"a lost footer key":       {spoil: destroy("default"), want: "no_key"},
		"no key, and none needed": {spoil: destroy("default"), opts: options{NoVerify: true}},
		"a lost column key":       {spoil: destroy("mail"), opts: options{Deep: true}, want: "no_key"},
		"a forged footer":         {spoil: flipFooter, want: "damaged"},
		"a page, by the footer":   {spoil: flipPage},
		"a page, in depth":        {spoil: flipPage, opts: options{Deep: true}, want: "damaged"},
		"an empty file":           {spoil: func(e *estate) { e.plant("t/g.parquet", "") }, want: "damaged"},
		"a cut file with no name": {spoil: func(e *estate) { e.plant("t/g", "PAR1 cut sho") }, want: "damaged"},
		"a link to nothing": {
			spoil: func(e *estate) { e.ok(os.Symlink("absent", e.path("t/g.parquet"))) }, want: "unreadable",
		},
		"a hidden file that is gone": {spoil: func(e *estate) { e.ok(os.Symlink("absent", e.path("t/_probe"))) }},
		"a table's missing file": {
			spoil: func(e *estate) { e.convert(); e.ok(os.Remove(e.path("t/f.parquet"))) }, want: "unreadable",
		},
		"a damaged note": {spoil: func(e *estate) { e.plant("t/_holonomy/quarantines/n.json", "{") }, want: "damaged"},
	} {
		t.Run(name, func(t *testing.T) {
			e := newEstate(t)
			e.put("t/f.parquet", secret, `{"email": "MARKER", "id": 1}`)
			if c.spoil != nil {
				c.spoil(e)
			}
			e.finds("t", c.opts, strings.Fields(c.want)...)
			_, err := e.Verify(t.Context(), e.path("t"), c.opts)
			if c.want == "damaged" {
				expectError(t, err, ports.ErrCorrupt)
			} else if c.want != "" {
				expectError(t, err, app.ErrFindings)
			}
		})
	}
}

func TestVerifyPassesNothingThatItHasNotSeen(t *testing.T) {
	e := newEstate(t)
	e.land("a.csv", 1)
	e.ok(os.Mkdir(e.path("empty"), 0o700))
	for _, name := range []string{"absent", "empty", "in"} {
		_, err := e.Verify(t.Context(), e.path(name), app.VerifyOptions{})
		expectError(t, err, ports.ErrNotFound, "no Parquet")
	}

	e.job.Contract = keyedClients
	e.job.Table = "delta"
	e.land("a.csv", 1, -2)
	e.loads("loaded;")
	for n, wasMet := int64(1), true; wasMet; n++ {
		e.restart()
		var calls atomic.Int64
		e.intercept(func(string) error {
			if calls.Add(1) == n {
				return ports.ErrUnavailable
			}
			return nil
		})
		_, err := e.Verify(t.Context(), e.path("t"), app.VerifyOptions{Deep: true})
		wasMet = calls.Load() >= n
		if (err != nil) != wasMet {
			t.Errorf("a failure of call %d gave %v", n, err)
		}
	}
}

func TestVerifyCostsOneRequestAFile(t *testing.T) {
	const files = 40
	e := newEstate(t)
	e.put("t/0/k=0/f.parquet", users, manyUsers(5000))
	e.put("small.parquet", users, userRows)
	small := e.stored()["small.parquet"]
	for i := 2; i < files; i++ {
		e.plant(fmt.Sprintf("t/%d/k=%d/f.parquet", i%4, i), small)
	}
	e.restart()
	e.calls = nil
	report := must(e.Verify(t.Context(), e.dir+"/", app.VerifyOptions{}))
	if report.Files != files || e.count("store.") != files+1 || e.count("store.List") != 1 || e.count("kms.") != 1 {
		t.Errorf("%d files took the calls %q", report.Files, e.calls)
	}
}

func TestPublishingAFirstContractWarnsOfPlaintext(t *testing.T) {
	e := newEstate(t)
	e.put("plain/f.parquet", openClients, clientRow(1))
	e.put("also plain/f.parquet", openClients, clientRow(1))
	e.putIDs("unsigned/f.parquet")
	e.put("encrypted/f.parquet", taggedClients, clientRow(1))
	e.plant("text/README.md", "no rows")
	for _, c := range []struct {
		target   string
		contract *contract.Contract
		warns    bool
	}{
		{e.path("plain"), taggedClients, true},
		{e.path("plain"), keyedClients, false},
		{e.path("unsigned"), taggedClients, true},
		{e.path("also plain"), openClients, false},
		{e.path("also plain"), taggedClients, true},
		{e.path("encrypted"), taggedClients, false},
		{e.path("text"), taggedClients, false},
		{e.path("absent"), taggedClients, false},
		{"nowhere://lake/open/", openClients, false},
		{"nowhere://lake/tagged/", taggedClients, true},
	} {
		e.warnings.Reset()
		e.calls = nil
		must(e.PublishContract(t.Context(), c.contract, c.target))
		if e.warned("a read refuses any file") != c.warns || e.count("kms.") > 0 {
			t.Errorf("for %s got the warnings %q and the calls %q", c.target, e.warnings.String(), e.calls)
		}
	}
}
