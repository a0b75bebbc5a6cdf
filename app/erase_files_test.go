package app_test

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/app/batch"
	"github.com/holonomy-go/holonomy/app/internal/arrowtest"
	"github.com/holonomy-go/holonomy/app/internal/delta"
	"github.com/holonomy-go/holonomy/ports"
)

// erasable gives the world the hash secret, and its store as it is, with all that it can do.
func (w *world) erasable(c *app.Config) {
	c.HashSecret = []byte(hashSecret)
	c.Stores["file"] = w.store
}

func newErasableWorld(t *testing.T) *world {
	w := newWorld(t)
	w.reopen(w.erasable)
	return w
}

func (w *world) erase(name string, opts app.EraseOptions) (*app.RewriteReport, error) {
	return w.Erase(w.t.Context(), w.dir+"/"+name, opts)
}

func (w *world) expectErased(name string, opts app.EraseOptions, rows int) *app.RewriteReport {
	w.t.Helper()
	report, err := w.erase(name, opts)
	if err != nil || report.RowsErased != int64(rows) {
		w.t.Fatalf("got %+v and %v, want %d rows erased", report, err, rows)
	}
	return report
}

func (w *world) expectIDsLeft(name, want string) {
	w.t.Helper()
	text, err := w.get(name, app.ReadOptions{Columns: []string{"id"}})
	got := strings.Fields(strings.NewReplacer(`{"id":`, "", "}", "").Replace(text))
	slices.Sort(got)
	if err != nil || strings.Join(got, " ") != want {
		w.t.Errorf("%s has the ids %v and gives %v, want [%s]", name, got, err, want)
	}
}

// expectUnsaid looks in the audit records, the warnings and what was returned.
func (w *world) expectUnsaid(value string, report *app.RewriteReport, err error) {
	w.t.Helper()
	said := fmt.Sprintf("%s\n%s\n%s\n%v", must(json.Marshal(w.records)), &w.warnings, must(json.Marshal(report)), err)
	if strings.Contains(said, value) {
		w.t.Errorf("%q is in\n%s", value, said)
	}
}

var ofFirstUser = app.EraseOptions{Where: "email = 'a@example.com'"}

func TestErasingFromAFile(t *testing.T) {
	w := newErasableWorld(t)
	w.put("f", users, userRows)
	w.put("other", users, userRows)
	w.records = nil
	dry := ofFirstUser
	dry.DryRun = true
	w.expectErased("f", dry, 1)
	w.expectIDsLeft("f", "1 2")
	report := w.expectErased("f", ofFirstUser, 1)
	receipt := w.records[len(w.records)-1]
	want := []string{"count intent", "count success", "read intent", "read success", "erase intent", "erase success"}
	if !slices.Equal(w.outcomes(), want) || receipt.Rows != 1 || receipt.FileCount != 1 ||
		!slices.Equal(receipt.Files, []string{report.URI}) || !slices.Equal(receipt.Columns, []string{"email"}) {
		t.Errorf("the records are %q, and the last is %+v", w.outcomes(), receipt)
	}
	w.expectUnsaid("a@example.com", report, nil)
	w.expectRows("f", app.ReadOptions{}, lines(`{"email":null,"id":2,"salary":20}`))
	w.expectIDsLeft("other", "1 2")

	w.expectErased("f", app.EraseOptions{Where: "NOT email = 'b@example.com'"}, 0)
	w.expectErased("f", app.EraseOptions{Where: "email IS NULL"}, 1)
	w.expectIDsLeft("f", "")
}

func TestOnlyFilesThatHoldTheRowsChange(t *testing.T) {
	w := newErasableWorld(t)
	w.put("d/k=1/holds", users, userRows)
	w.put("d/k=1/lacks", users, userRow(3))
	w.put("d/k=2/older", parseContract(`{"name": "id", "type": "int64"}`), `{"id": 4}`)
	w.putIDs("unrelated/f")
	untouched := map[string]os.FileInfo{"d/k=1/lacks": nil, "d/k=2/older": nil, "unrelated/f": nil}
	for name := range untouched {
		untouched[name] = must(os.Stat(w.path(name)))
	}
	report := w.expectErased("", app.EraseOptions{Column: "EMAIL", Values: []string{"", ` "a@example.com" `}}, 1)
	for name, before := range untouched {
		if !os.SameFile(before, must(os.Stat(w.path(name)))) {
			t.Errorf("%s was rewritten", name)
		}
	}
	if report.FilesUnchanged != 2 || !w.warned("are left alone: 1, such as") {
		t.Errorf("the report is %+v", report)
	}
	w.expectIDsLeft("d/", "2 3 4")
	w.expectErased("d/", app.EraseOptions{Where: "email IS NULL AND k = 2"}, 1)
	w.expectIDsLeft("d/", "2 3")
}

func TestADatasetWithSomeOfAFiltersColumnsIsNotPassedOver(t *testing.T) {
	w := newErasableWorld(t)
	w.put("all/f", users, userRows)
	w.put("some/f", parseContract(`{"name": "id", "type": "int64"}`), `{"id": 1}`)
	_, err := w.erase("", app.EraseOptions{Where: "email = 'a@example.com' OR ID = 1"})
	expectError(t, err, ports.ErrInvalid, "one column at a time")
	w.expectIDsLeft("all/", "1 2")
}

func TestErasuresThatAreRefused(t *testing.T) {
	w := newErasableWorld(t)
	w.put("d/f", people, `{"id": 1, "email": "marker", "salary": 10}`)
	values := func(column string, values ...string) app.EraseOptions {
		return app.EraseOptions{Column: column, Values: values}
	}
	for says, opts := range map[string]app.EraseOptions{
		"either a filter":         {},
		"or a column":             {Where: "id = 1", Column: "id", Values: []string{"1"}},
		"expected":                {Where: "email = 'marker' 'marker'"},
		"single quotes":           {Where: "email = 12"},
		"check its spelling":      {Where: "mail = 'marker'"},
		"only values of one":      {Where: "email = 'marker' AND id = 1", Suppress: true},
		"of one column":           {Where: "email <> 'marker'", Suppress: true},
		"and has 0":               values("email", "", " ", `""`),
		"and has 1000001":         values("email", slices.Repeat([]string{"marker"}, 1_000_001)...),
		"not a plain column":      values("home", "marker"),
		"value 3 for column":      values("id", "1", "", "marker"),
		"value 1 for column":      values("id", "1.000"),
		"is not a whole number":   values("id", "1", "1.23457E+11"),
		"value 2 for column \"id": values("id", "1", "1.5"),
	} {
		report, err := w.erase("d/", opts)
		expectError(t, err, ports.ErrInvalid, says)
		w.expectUnsaid("marker", report, err)
	}
	w.expectIDsLeft("d/", "1")
	overwrite(t, w.path("sources.csv"), []byte("id\n1\n"))
	_ = os.RemoveAll(w.path("d"))
	expectError(t, errorOf(w.erase("", app.EraseOptions{Where: "id = 1"})), ports.ErrNotFound, "is Parquet")
}

func TestATestedPartitionsValueIsNeverSaid(t *testing.T) {
	w := newErasableWorld(t)
	for _, dir := range []string{"name=marker", "first name=a marker", "first%20name=a%20marker"} {
		for _, named := range []string{"d", "d/" + dir, "d/" + dir + "/", "d/" + dir + "/f", "absent/" + dir} {
			_ = os.RemoveAll(w.path("d"))
			w.put("d/"+dir+"/f", users, userRows)
			overwrite(t, w.path("d/"+dir+"/damaged.parquet"), []byte("PAR1"))
			w.records = nil
			column, _, _ := strings.Cut(strings.ReplaceAll(dir, "%20", " "), "=")
			report, err := w.erase(named, app.EraseOptions{Column: column, Values: []string{"marker", "a marker"}})
			w.expectUnsaid("marker", report, err)
			if !strings.HasPrefix(named, "absent") && (report == nil || report.RowsErased != 2) {
				t.Errorf("%s gave %+v and %v", named, report, err)
			}
		}
	}
}

func TestAnErasureGoesOnPastADamagedFile(t *testing.T) {
	w := newErasableWorld(t)
	w.put("d/b.parquet", users, userRows)
	overwrite(t, w.path("d/a.parquet"), []byte("PAR1"))
	report, err := w.erase("d/", ofFirstUser)
	expectError(t, err, ports.ErrCorrupt, "not complete")
	if report.RowsErased != 1 || report.FilesFailed != 1 {
		t.Errorf("the report is %+v", report)
	}
}

// In each dataset only one file has the column, and so a failure to open it must not pass for the column's absence.
func TestAnErasureThatMeetsAFailureIsCompleteOrSaysSo(t *testing.T) {
	opts := ofFirstUser
	opts.Suppress = true
	w := newErasableWorld(t)
	w.put("a/f", users, userRows)
	w.put("b/f", users, userRows)
	w.put("b/older", parseContract(`{"name": "id", "type": "int64"}`), `{"id": 4}`)
	prepared := os.DirFS(w.dir)
	for n, wasMet := int64(1), true; wasMet; n++ {
		w.dir = t.TempDir()
		if err := os.CopyFS(w.dir, prepared); err != nil {
			t.Fatal(err)
		}
		w.reopen(w.erasable, func(c *app.Config) { c.Stores["file"] = spyReplacer{spyStore{w.store, w}} })
		var calls atomic.Int64
		var hasBegun atomic.Bool // from then on the store's failures are tested with jobs
		w.intercept(func(call string) error {
			hasBegun.CompareAndSwap(false, call == "audit intent")
			mayFail := !hasBegun.Load() || !strings.HasPrefix(call, "store.")
			if mayFail && calls.Add(1) == n {
				return ports.Errorf(ports.ErrUnavailable, "broken")
			}
			return nil
		})
		_, err := w.erase("", opts)
		wasMet = calls.Load() >= n
		w.before.Store(nil)
		if err != nil {
			expectError(t, err, ports.ErrUnavailable)
			must(w.erase("", opts))
		}
		w.put("a/again", users, userRows)
		w.put("b/again", users, userRows)
		w.expectIDsLeft("a/", "2 2")
		w.expectIDsLeft("b/", "2 2 4")
		if t.Failed() {
			t.Fatalf("that was at call %d, which gave %v", n, err)
		}
	}
}

func TestOnlyAPrincipalWhoSeesAllMayErase(t *testing.T) {
	w := peopleWorld(t)
	w.govern(`"admin": {"tag_masks": {"*": "PLAINTEXT"}},
		"masked": {"tag_masks": {"*": "PLAINTEXT"}, "column_masks": {"salary": "REDACT"}},
		"unmentioned": {},
		"filtered": {"tag_masks": {"*": "PLAINTEXT"}, "global_row_filters": ["id > 0"]}`)
	w.reopen(governed, w.erasable)
	before := w.files()
	for _, role := range []string{"masked", "unmentioned", "filtered", "stranger"} {
		for action, isDry := range map[string]bool{"erase": false, "count": true} {
			opts := app.EraseOptions{Where: "id = 1", Token: token(role), Suppress: true}
			opts.DryRun = isDry
			report, err := w.erase("", opts)
			expectError(t, err, ports.ErrDenied)
			if got := w.outcomes(); report != nil || got[len(got)-1] != action+" refused" {
				t.Errorf("%s got %+v, and the records are %q", role, report, got)
			}
		}
	}
	expectError(t, errorOf(w.erase("", app.EraseOptions{Where: "id = 1"})), ports.ErrDenied, "needs a token")
	if !slices.Equal(before, w.files()) {
		t.Errorf("the files are now %q", w.files())
	}
	w.expectErased("", app.EraseOptions{Where: "home.zip = '53111'", Token: token("admin", "masked"), Role: "admin"}, 1)
}

func TestAMaskedPrincipalCannotSuppressInATableWithNoFile(t *testing.T) {
	w := newErasableWorld(t)
	w.usersTable()
	w.expectErased("t", app.EraseOptions{Where: "id > 0"}, 2)
	w.govern(`"admin": {"tag_masks": {"*": "PLAINTEXT"}}, "masked": {"column_masks": {"email": "REDACT"}}`)
	w.reopen(governed, w.erasable)
	opts := app.EraseOptions{Where: "id = 1", Suppress: true, Token: token("masked")}
	expectError(t, errorOf(w.erase("t", opts)), ports.ErrDenied, "masked or filtered")
	opts.Token = token("admin")
	w.expectErased("t", opts, 0)
}

// twoOfEachType has a value that is erased, and a near one that stays.
var twoOfEachType = map[string][2]string{
	"boolean":       {"false", "true"},
	"int8":          {"-128", "127"},
	"int16":         {"-1", "255"},
	"int32":         {"0", "1"},
	"int64":         {"9223372036854775807", "9223372036854775806"},
	"uint8":         {"255", "127"},
	"uint16":        {"65535", "255"},
	"uint32":        {"4294967295", "1"},
	"uint64":        {"18446744073709551615", "18446744073709551614"},
	"float16":       {"0.1", "0.2"},
	"float32":       {"0.1", "0.10000001"},
	"float64":       {"-0.0", "1e-300"},
	"decimal(4,1)":  {"-12.5", "12.5"},
	"decimal(15,3)": {"12.500", "125"},
	"decimal(30,8)": {"1234567890123456789012.00000001", "1234567890123456789012"},
	"decimal(60,0)": {strings.Repeat("9", 60), strings.Repeat("9", 59)},
	"string":        {"Renée", "renée"},
	"binary":        {"+/8AYQ==", "+/8A"},
	"uuid":          {"0F8FAD5B-D9CB-469F-A165-70867728950E", "0f8fad5b-d9cb-469f-a165-70867728950f"},
	"date32":        {"1969-12-31", "1970-01-01"},
	"date64":        {"1969-12-31", "1970-01-01"},
	"time_s":        {"23:59:59", "00:00:00"},
	"time_ms":       {"12:00:00.001", "12:00:00"},
	"time_us":       {"12:00:00.000001", "12:00:00"},
	"time_ns":       {"12:00:00.000000001", "12:00:00"},
	"timestamp_s":   {"9999-12-31 23:59:59", "9999-12-31 23:59:58"},
	"timestamp_ms":  {"1969-12-31T23:59:59.999", "1969-12-31T23:59:59"},
	"timestamp_us":  {"2026-01-31T09:00:00+09:00", "2026-01-31T09:00:00Z"},
	"timestamp_ns":  {"2026-01-31T00:00:00.000000001", "2026-01-31T00:00:00"},
	"duration_s":    {"-90", "90"},
	"duration_ns":   {"1000000000", "1"},
}

func TestEveryTypeCanBeErasedAndSuppressed(t *testing.T) {
	w := newErasableWorld(t)
	for i, name := range slices.DeleteFunc(slices.Clone(arrowtest.Types), func(n string) bool { return n == "null" }) {
		c := parseContract(fmt.Sprintf(`{"name": "id", "type": "int64"}, {"name": "v", "type": %q}`, name))
		c.Columns[1].Encrypt = i%2 == 0
		if name == "timestamp_us" {
			c.Columns[1].Type.Timezone = "Asia/Tokyo"
		}
		goes, stays := twoOfEachType[name][0], twoOfEachType[name][1]
		dir := fmt.Sprintf("%d-%s/", i, name)
		rows := lines("id,v", "1,"+goes, "2,"+stays, "3,")
		job := batch.Job{Name: "j", Dir: w.path(dir), Source: "*.csv", Target: "out", Contract: c}
		if _, err := delta.Stored(c.Columns); err == nil && c.Columns[1].Type.Kind.IsTemporal() {
			job.Table = "delta" // which may store it in another unit
		}
		load := func(source string) {
			w.touch(dir + source)
			overwrite(t, w.path(dir+source), []byte(rows))
			must(batch.Run(t.Context(), w.Engine, []batch.Job{job}, batch.Options{}))
		}
		load("first.csv")
		w.expectErased(dir+"out", app.EraseOptions{Column: "v", Values: []string{goes}, Suppress: true}, 1)
		load("again.csv")
		w.expectIDsLeft(dir+"out/", "2 2 3 3")
	}
}
