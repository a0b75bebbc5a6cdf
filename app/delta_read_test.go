package app_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/app/internal/delta"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/ports"
)

// A handLog is the log of the table t, as another engine might write it.
type handLog struct {
	w       *world
	version int
}

func (l *handLog) commit(actions ...delta.Action) {
	l.w.t.Helper()
	var lines []byte
	for _, a := range actions {
		lines = fmt.Appendf(lines, "%s\n", must(json.Marshal(a)))
	}
	name := fmt.Sprintf("t/_delta_log/%020d.json", l.version)
	l.w.touch(name)
	overwrite(l.w.t, l.w.path(name), lines)
	l.version++
}

// declare commits a schema along with some actions.
func (l *handLog) declare(c *contract.Contract, partitionBy string, actions ...delta.Action) {
	l.w.t.Helper()
	head := delta.Head{
		Protocol: delta.Protocol{MinReaderVersion: 1, MinWriterVersion: 2},
		Metadata: delta.Metadata{ID: "t", PartitionColumns: strings.Fields(partitionBy)},
	}
	head = must(head.WithColumns(must(delta.Stored(c.Columns))))
	l.commit(append(actions, delta.Action{Protocol: &head.Protocol}, delta.Action{Metadata: &head.Metadata})...)
}

// logAdd takes the partition values and the statistics as JSON.
func logAdd(path, values, stats string) delta.Action {
	add := &delta.Add{Path: path, Stats: &stats}
	return delta.Action{Add: must(add, json.Unmarshal([]byte(values), &add.PartitionValues))}
}

func logRemove(path string) delta.Action { return delta.Action{Remove: &delta.Remove{Path: path}} }

func logBounds(column string, least, greatest any) string {
	return fmt.Sprintf(`{"minValues": {%q: %#v}, "maxValues": {%[1]q: %#[3]v}}`, column, least, greatest)
}

func jsonLines(rows ...string) string { return strings.Join(append(rows, ""), "\n") }

var idsByCountry = parseContract(`{"name": "country", "type": "string"}, {"name": "id", "type": "int64"}`)

// handTable has the ids 0 and 1 in its first version, and 1, 2 and 3 in its second.
func handTable(t *testing.T) (*world, *handLog) {
	w := newWorld(t)
	w.putIDs("t/a", "t/country=ignored/b c", "t/d", "t/e", "t/never-committed.parquet")
	log := &handLog{w: w}
	log.declare(idsByCountry, "country", logAdd("a", `{"country": "DE"}`, logBounds("id", 0, 0)),
		logAdd("country=ignored/b%20c", `{"country": "007"}`, logBounds("id", 1, 1)))
	log.commit(logRemove("a"), logAdd("d", `{"country": null}`, logBounds("id", 2, 2)),
		logAdd("file://"+filepath.ToSlash(w.path("t/e")), `{"country": "FR"}`, ""))
	return w, log
}

var (
	handVersion0 = jsonLines(`{"country":"DE","id":0}`, `{"country":"007","id":1}`)
	handVersion1 = jsonLines(`{"country":"007","id":1}`, `{"country":null,"id":2}`, `{"country":"FR","id":3}`)
)

func TestATableIsReadByItsLog(t *testing.T) {
	w, log := handTable(t)
	w.expectRows("t", app.ReadOptions{}, handVersion1)
	w.expectRows("t/", app.ReadOptions{AtVersion: new(int64(0))}, handVersion0)
	_, err := w.get("t/d", app.ReadOptions{AtVersion: new(int64(0))})
	expectError(t, err, ports.ErrInvalid, "no versions")

	if err := os.Remove(w.path("t/a")); err != nil {
		t.Fatal(err)
	}
	_, err = w.get("t", app.ReadOptions{AtVersion: new(int64(0))})
	expectError(t, err, ports.ErrNotFound, "t/a", "vacuumed")

	log.commit(logRemove("country=ignored/b%20c"), logRemove("d"), logRemove("e"))
	rows := must(w.Read(t.Context(), w.path("t"), app.ReadOptions{}))
	defer rows.Release()
	if rows.Next() || rows.Err() != nil || rows.Schema().NumFields() != 2 {
		t.Errorf("an empty table gave %v and %v", rows.Schema(), rows.Err())
	}
}

func TestATableIsInspectedValidatedAndCopied(t *testing.T) {
	w, _ := handTable(t)
	butForTags := cmpopts.IgnoreFields(contract.Column{}, "Tags")
	for version, want := range []string{handVersion0, handVersion1} {
		rows := int64(strings.Count(want, "\n"))
		src := app.Source{URI: w.path("t"), AtVersion: new(int64(version))}
		found := must(w.InspectWith(t.Context(), src.URI, app.InspectOptions{AtVersion: src.AtVersion}))
		if found.Rows != rows || *found.TableVersion != int64(version) || fmt.Sprint(found.Partitions) != "[country]" {
			t.Errorf("got %+v", found)
		}
		drafted := must(w.GenerateContract(t.Context(), src))
		if diff := cmp.Diff(idsByCountry.Columns, drafted.Columns, butForTags); diff != "" {
			t.Error(diff)
		}
		result := must(w.Validate(t.Context(), src, app.ValidateOptions{Contract: idsByCountry}))
		if result.Rows != rows {
			t.Errorf("got %+v", result)
		}
		must(w.WriteFrom(t.Context(), src, w.path("copy.parquet"), app.WriteOptions{Contract: idsByCountry}))
		w.expectRows("copy.parquet", app.ReadOptions{}, want)
	}
	strict := parseContract(`{"name": "country", "type": "string", "required": true}, {"name": "id", "type": "int64"}`)
	_, err := w.Validate(t.Context(), app.Source{URI: w.path("t")}, app.ValidateOptions{Contract: strict})
	expectError(t, err, nil, `"country"`, "null")
}

func TestAFileThatTheLogRulesOutIsNotOpened(t *testing.T) {
	w, _ := handTable(t)
	const commits = 2
	for where, want := range map[string]struct{ files, rows int }{
		"country = 'FR'":            {1, 1},
		"COUNTRY is null":           {1, 1},
		"id = 2":                    {2, 1}, // one file has no statistics
		"id = 2 or country = '007'": {3, 2},
		"id > 1 and country < 'A'":  {0, 0},
	} {
		before := w.count("store.ReadTail")
		rows := must(w.get("t/", app.ReadOptions{Where: where}))
		files := w.count("store.ReadTail") - before - commits
		if files != want.files || strings.Count(rows, "\n") != want.rows {
			t.Errorf("%s: opened %d files for %s", where, files, rows)
		}
	}
}

func TestALogCannotLeadOutsideItsTable(t *testing.T) {
	w, log := handTable(t)
	w.putIDs("other/f")
	outside := []string{"../other/f", "%2E%2E/other/f", w.path("other/f"), "file://" + w.path("t/../other/f")}
	for _, path := range outside {
		log.commit(logAdd(path, `{}`, ""))
		before := w.count("store.ReadTail")
		_, err := w.get("t/", app.ReadOptions{})
		expectError(t, err, ports.ErrInvalid, "outside the table")
		if opened := w.count("store.ReadTail") - before; opened != log.version {
			t.Errorf("%s: %d files were opened, and the log has %d", path, opened, log.version)
		}
		log.commit(logRemove(path))
	}
}

func TestATablesSchemaEvolves(t *testing.T) {
	w := newWorld(t)
	log := &handLog{w: w}
	older := parseContract(`{"name": "id", "type": "int64", "required": true},
		{"name": "s", "type": "struct", "fields": [{"name": "a", "type": "int32"}]}`)
	newer := parseContract(`{"name": "added", "type": "list", "items": {"type": "string"}},
		{"name": "id", "type": "int64"},
		{"name": "s", "type": "struct", "fields": [{"name": "b", "type": "string"}, {"name": "a", "type": "int32"}]}`)
	w.put("t/a", older, `{"id": 1, "s": {"a": 2}}`)
	w.put("t/b", newer, `{"added": ["x"], "s": {"a": 3, "b": "y"}}`)
	log.declare(older, "", logAdd("a", `{}`, `{"numRecords": 1, "nullCount": {"id": 0, "s": {"a": 0}}}`))
	log.declare(newer, "")
	log.commit(logAdd("b", `{}`, ""))
	const first, second = `{"added":null,"id":1,"s":{"a":2,"b":null}}`, `{"added":["x"],"id":null,"s":{"a":3,"b":"y"}}`
	w.expectRows("t", app.ReadOptions{AtVersion: new(int64(0))}, jsonLines(`{"id":1,"s":{"a":2}}`))
	w.expectRows("t", app.ReadOptions{AtVersion: new(int64(1))}, jsonLines(first))
	w.expectRows("t", app.ReadOptions{}, jsonLines(first, second))
	w.expectRows("t", app.ReadOptions{Where: "s.b is null and added is null"}, jsonLines(first))
	if w.warned("drift") {
		t.Error("evolution was taken for drift")
	}
}

func TestAColumnThatTheSchemaLacksIsNotThere(t *testing.T) {
	w := newWorld(t)
	w.put("t/a", idsByCountry, `{"id": 1, "country": "DE"}`)
	(&handLog{w: w}).declare(ids, "", logAdd("a", `{}`, ""))
	w.expectRows("t", app.ReadOptions{}, jsonLines(`{"id":1}`))
	for _, opts := range []app.ReadOptions{{Columns: []string{"country"}}, {Where: "country = 'DE'"}} {
		_, err := w.get("t", opts)
		expectError(t, err, ports.ErrInvalid, "country")
	}
}

func TestAColumnInAnotherLetterCaseIsNeverReadAsNulls(t *testing.T) {
	const columns = `{"name": "l", "type": "list",
		"items": {"type": "struct", "fields": [{"name": "zip", "type": "int32"}]}}`
	for ours, theirs := range map[string]string{`"l"`: `"L"`, `"zip"`: `"Zip"`} {
		w := newWorld(t)
		w.put("t/a", parseContract(columns), `{"l": [{"zip": 1}]}`)
		(&handLog{w: w}).declare(parseContract(strings.Replace(columns, ours, theirs, 1)), "", logAdd("a", `{}`, ""))
		_, err := w.get("t", app.ReadOptions{})
		expectError(t, err, errors.ErrUnsupported, "spell", theirs[1:])
	}
}

func TestPartitionsHaveTheLogsTypesAndValues(t *testing.T) {
	for _, c := range []struct{ kind, values, want string }{
		{`"int8"`, `{"p": "-7"}`, `-7`},
		{`"int8"`, `{"P": "-7"}`, `-7`},
		{`"int8"`, `{}`, `null`},
		{`"boolean"`, `{"p": "true"}`, `true`},
		{`"float32"`, `{"p": "1.5E0"}`, `1.5`},
		{`"decimal(20,2)"`, `{"p": "-0.25"}`, `"-0.25"`},
		{`"binary"`, `{"p": "\u0001"}`, `"AQ=="`},
		{`"date32"`, `{"p": "1969-12-31"}`, `"1969-12-31"`},
		{`"timestamp_us"`, `{"p": "2026-01-02 03:04:05.000006"}`, `"2026-01-02T03:04:05.000006"`},
		{`"timestamp_us", "timezone": "UTC"`, `{"p": "2026-01-02T03:04:05Z"}`, `"2026-01-02T03:04:05Z"`},
		{`"string", "required": true`, `{"p": ""}`, `null`},
	} {
		w := newWorld(t)
		w.putIDs("t/p=9/a")
		table := parseContract(`{"name": "id", "type": "int64"}, {"name": "p", "type": ` + c.kind + `}`)
		(&handLog{w: w}).declare(table, "p", logAdd("p=9/a", c.values, ""))
		w.expectRows("t", app.ReadOptions{}, jsonLines(`{"id":0,"p":`+c.want+`}`))
		rows := must(w.Read(t.Context(), w.path("t"), app.ReadOptions{}))
		if !rows.Schema().Field(1).Nullable {
			t.Errorf("%+v: the partition is said to have no nulls", c)
		}
		rows.Release()
	}
}

func TestPartitionsThatTheSchemaCannotHave(t *testing.T) {
	table := parseContract(`{"name": "id", "type": "int64"}, {"name": "l", "type": "list", "items": {"type": "int8"}}`)
	for _, partitionBy := range []string{"absent", "l", "id ID"} {
		w := newWorld(t)
		(&handLog{w: w}).declare(table, partitionBy)
		_, err := w.get("t", app.ReadOptions{})
		expectError(t, err, ports.ErrCorrupt, "its partition")
	}
}

func TestAFilesOwnCopyOfAPartitionYieldsToTheLog(t *testing.T) {
	w := newWorld(t)
	w.put("t/a", parseContract(`{"name": "country", "type": "int32"}, {"name": "id", "type": "int64"}`),
		`{"id": 1, "country": 49}`)
	w.put("t/b", idsByCountry, `{"id": 2, "country": ""}`)
	(&handLog{w: w}).declare(idsByCountry, "country",
		logAdd("a", `{"country": "DE"}`, ""), logAdd("b", `{"country": ""}`, ""))
	const first, second = `{"country":"DE","id":1}`, `{"country":null,"id":2}`
	w.expectRows("t", app.ReadOptions{}, jsonLines(first, second))
	w.expectRows("t", app.ReadOptions{Where: "country = 'DE'"}, jsonLines(first))
	w.expectRows("t", app.ReadOptions{Where: "country is null"}, jsonLines(second))
}

func TestATablesInstantsTakeTheZoneOfTheContractThatTheyAreCopiedUnder(t *testing.T) {
	const at = `{"name": "at", "type": "timestamp_us", "timezone": "+01:00"}`
	both := parseContract(at + "," + strings.Replace(at, `"at"`, `"p"`, 1))
	w := newWorld(t)
	w.put("t/a", parseContract(at), `{"at": "2026-01-01T00:00:00Z"}`)
	(&handLog{w: w}).declare(both, "p", logAdd("a", `{"p": "2026-01-01T00:00:00Z"}`, ""))
	w.expectRows("t", app.ReadOptions{}, jsonLines(`{"at":"2026-01-01T00:00:00Z","p":"2026-01-01T00:00:00Z"}`))
	_, err := w.WriteFrom(t.Context(), app.Source{URI: w.path("t")}, w.path("c.parquet"),
		app.WriteOptions{Contract: both})
	if err != nil {
		t.Fatal(err)
	}
	w.expectRows("c.parquet", app.ReadOptions{},
		jsonLines(`{"at":"2026-01-01T01:00:00+01:00","p":"2026-01-01T01:00:00+01:00"}`))
}

// governedTable has true statistics of every column in its log, as no log of ours would.
func governedTable(t *testing.T) (*world, *handLog) {
	w := newWorld(t, governed)
	w.put("t/a", users, `{"id": 1, "email": "a@x", "salary": 10}`)
	w.put("t/b", users, `{"id": 2, "email": "m@x", "salary": 20}`)
	log := &handLog{w: w}
	log.declare(users, "", logAdd("a", `{}`, logBounds("email", "a@x", "a@x")),
		logAdd("b", `{}`, logBounds("email", "m@x", "m@x")))
	w.govern(`"masked": {}, "filtered": {"global_row_filters": ["id = 1"], "tag_masks": {"*": "PLAINTEXT"}}`)
	return w, log
}

func TestALogsStatisticsTellNothingThatIsHidden(t *testing.T) {
	w, _ := governedTable(t)
	for _, principal := range []string{"masked", "filtered"} {
		probe := func(email string) app.ReadStats {
			opts := app.ReadOptions{Token: token(principal), Where: "email = '" + email + "'"}
			w.expectRows("t", opts, "")
			rows := must(w.Read(t.Context(), w.path("t"), opts))
			defer rows.Release()
			rows.Next()
			return rows.Stats()
		}
		if right, wrong := probe("m@x"), probe("z@x"); right != wrong {
			t.Errorf("%s: a right guess cost %+v, and a wrong one %+v", principal, right, wrong)
		}
	}
	w.expectRows("t", app.ReadOptions{Token: token("masked"), Columns: []string{"id"}, Where: "email = '***'"},
		jsonLines(`{"id":1}`, `{"id":2}`))
}

func TestALogIsNoWayRoundARowFilter(t *testing.T) {
	w, log := governedTable(t)
	opts := app.ReadOptions{Token: token("filtered"), Columns: []string{"email"}}
	log.declare(users, "id", logAdd("a", `{"id": "1"}`, ""), logAdd("b", `{"id": "1"}`, ""))
	w.expectRows("t", opts, jsonLines(`{"email":"a@x"}`))
	log.declare(&contract.Contract{Columns: users.Columns[1:]}, "")
	_, err := w.get("t", opts)
	expectError(t, err, ports.ErrDenied, "row filter")
}
