package app_test

import (
	"context"
	"errors"
	"io"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/internal/remedy"
	"github.com/holonomy-go/holonomy/ports"
)

var (
	upstream = parseContract(`{"name": "user.id", "type": "float64"},
		{"name": "mail", "type": "string", "tags": ["pii"]},
		{"name": "note", "type": "string", "key_id": "notes"}, {"name": "new", "type": "boolean"}`)
	upstreamRows = `{"user.id":1,"mail":"a@example.com","note":"n","new":true}` + "\n"
	mappedRows   = `{"email":"a@example.com","id":1,"salary":null}` + "\n"
)

func (w *world) writeFrom(src app.Source, c *contract.Contract) error {
	_, err := w.WriteFrom(w.t.Context(), src, w.path("out.parquet"), app.WriteOptions{Contract: c})
	return err
}

func feedOf(rows ...arrow.RecordBatch) *app.Feed {
	return &app.Feed{Open: func(context.Context) (array.RecordReader, error) {
		return array.NewRecordReader(rows[0].Schema(), rows)
	}}
}

func TestEveryTypedSourceIsMapped(t *testing.T) {
	w := newWorld(t)
	rows := batchOf(upstream, upstreamRows)
	w.put("lake/in.parquet", upstream, upstreamRows)
	file := must(os.Create(w.path("in.arrow")))
	stream := ipc.NewWriter(file, ipc.WithSchema(rows.Schema()))
	err := errors.Join(stream.Write(rows), stream.Write(rows.NewSlice(0, 0)), stream.Close(), file.Close())
	if err != nil {
		t.Fatal(err)
	}
	for _, src := range []app.Source{
		{URI: w.path("lake/in.parquet")}, {URI: w.path("lake")}, {URI: w.path("in.arrow")}, {Feed: feedOf(rows)},
	} {
		src.Rename = map[string]string{"user.id": "id", "mail": "email", "absent": "salary"}
		src.IgnoreColumns = []string{"note", "absent too"}
		if got := remedy.Of(w.writeFrom(src, users)); got != "cast extra_column" {
			t.Errorf("%s is refused with the remedies %q", src.URI, got)
		}
		src.ExtraColumns = "ignore"
		src.Cast = true
		w.warnings.Reset()
		if err := w.writeFrom(src, users); err != nil {
			t.Fatal(err)
		}
		w.expectRows("out.parquet", app.ReadOptions{}, mappedRows)
		if strings.Count(w.warnings.String(), `left out: [\"new\"]`) != 1 {
			t.Errorf("%s warns: %s", src.URI, &w.warnings)
		}
		if _, err := w.Validate(t.Context(), src, app.ValidateOptions{Contract: users}); err != nil {
			t.Error(err)
		}
		if src.Feed == nil {
			draft := must(w.GenerateContract(t.Context(), src))
			got := contract.Leaves(draft.Columns)
			if len(got) != 3 || got[0].Path[0] != "id" || got[1].Path[0] != "email" {
				t.Errorf("%s is drafted as %v", src.URI, got)
			}
		}
	}
}

func TestPartitionsAndTablesAreMapped(t *testing.T) {
	w := newWorld(t)
	ids := parseContract(`{"name": "n", "type": "int32"}, {"name": "note", "type": "string"}`)
	w.put("lake/code=007/a.parquet", ids, `{"n":1,"note":"x"}`)
	src := app.Source{
		Rename: map[string]string{"n": "id", "code": "email"}, IgnoreColumns: []string{"note"}, Cast: true,
	}
	for _, name := range []string{"lake", "lake/code=007/a.parquet"} {
		src.URI = w.path(name)
		if err := w.writeFrom(src, users); err != nil {
			t.Fatal(err)
		}
		w.expectRows("out.parquet", app.ReadOptions{}, `{"email":"007","id":1,"salary":null}`+"\n")
	}
	w.put("table/a.parquet", ids, `{"n":2,"note":"x"}`)
	must(w.ConvertTable(t.Context(), w.path("table"), app.TableOptions{}))
	src.URI = w.path("table")
	if err := w.writeFrom(src, users); err != nil {
		t.Fatal(err)
	}
	w.expectRows("out.parquet", app.ReadOptions{}, `{"email":null,"id":2,"salary":null}`+"\n")
}

func TestAColumnThatIsLeftOutNeedsNoKey(t *testing.T) {
	w := newWorld(t)
	w.put("in.parquet", upstream, upstreamRows)
	w.intercept(func(call string) error {
		if call == "kms.Unwrap notes" {
			return ports.ErrDenied
		}
		return nil
	})
	for _, src := range []app.Source{{IgnoreColumns: []string{"note", "new"}}, {ExtraColumns: "ignore"}} {
		w.reopen()
		src.URI = w.path("in.parquet")
		src.Rename = map[string]string{"user.id": "id", "mail": "email"}
		src.Cast = true
		if err := w.writeFrom(src, users); err != nil {
			t.Error(err)
		}
	}
}

func TestNoMappingDecryptsAColumn(t *testing.T) {
	w := newWorld(t)
	two := parseContract(`{"name": "a", "type": "int32", "tags": ["pii"]}, {"name": "b", "type": "int32"}`)
	other := parseContract(`{"name": "c", "type": "int64"}, {"name": "b", "type": "int32"}`)
	allSecret := parseContract(`{"name": "a", "type": "int32", "encrypt": true},
		{"name": "b", "type": "int32", "encrypt": true}`)
	w.put("in.parquet", two, `{"a":1,"b":2}`)
	swap := map[string]string{"a": "b", "b": "a"}
	toC := map[string]string{"a": "c"}
	same := func(_ context.Context, rows arrow.RecordBatch) (arrow.RecordBatch, error) { return rows, nil }
	for i, c := range []struct {
		src     app.Source
		to      *contract.Contract
		exposed string
	}{
		{app.Source{Rename: swap}, two, `["b"]`},
		{app.Source{Rename: swap, Decrypt: []string{"a"}}, two, `["b"]`},
		{app.Source{Rename: swap, Decrypt: []string{"b"}}, two, ""},
		{app.Source{Rename: toC, Cast: true}, other, `["c"]`},
		{app.Source{Rename: toC, Cast: true, Decrypt: []string{"a"}}, other, ""},
		{app.Source{Rename: toC, Cast: true, Decrypt: []string{"c"}}, other, ""},
		{app.Source{IgnoreColumns: []string{"a"}, Rename: map[string]string{"b": "a"}}, two, ""},
		{app.Source{Transform: same}, two, `["a"]`},
		{app.Source{Transform: same, ExtraColumns: "ignore"}, other, `["a"]`},
		{app.Source{Transform: same, Decrypt: []string{"a"}}, two, ""},
		{app.Source{Transform: same, IgnoreColumns: []string{"a"}}, two, ""},
		{app.Source{Transform: same}, allSecret, ""},
	} {
		c.src.URI = w.path("in.parquet")
		if err := w.writeFrom(c.src, c.to); c.exposed != "" {
			expectError(t, err, app.ErrWouldDecrypt, c.exposed)
		} else if err != nil {
			t.Errorf("case %d: %v", i, err)
		}
	}
}

func TestMappingsThatAreRefused(t *testing.T) {
	w := newWorld(t)
	write := func(m app.Mapping) error {
		opts := app.WriteOptions{Contract: users, Mapping: &m}
		_, err := w.Write(t.Context(), batchOf(users, userRows), w.path("out.parquet"), opts)
		return err
	}
	expectError(t, write(app.Mapping{Rename: map[string]string{"email": "id"}}), nil, "appears twice")
	expectError(t, write(app.Mapping{Rename: map[string]string{"email": "Email"}, ExtraColumns: "ignore"}),
		nil, "spells it")
	expectError(t, write(app.Mapping{IgnoreColumns: []string{"id", "email", "salary"}}),
		ports.ErrInvalid, "every column")
	expectError(t, write(app.Mapping{ExtraColumns: "drop"}), ports.ErrInvalid, "fail or ignore")
	swap := map[string]string{"email": "salary", "salary": "email"}
	expectError(t, write(app.Mapping{Rename: swap, Cast: true}), nil, "has type int32, and the contract says string")
	if files := w.files(); files != nil {
		t.Error(files)
	}
}

func TestAValueThatWouldChangeFailsItsRow(t *testing.T) {
	w := newWorld(t)
	floats := parseContract(`{"name": "id", "type": "float64"}`)
	writer := must(w.NewWriter(t.Context(), w.path("out.parquet"),
		app.WriteOptions{Contract: users, Mapping: &app.Mapping{Cast: true}}))
	if err := writer.WriteBatch(batchOf(floats, `{"id":1}`)); err != nil {
		t.Fatal(err)
	}
	const want = `the data breaks contract "test":
  column "id": a value would change if it were cast from float64 to int64 (value: 1 in all, at row 3)`
	if err := writer.WriteBatch(batchOf(floats, `{"id":2}`+"\n"+`{"id":77.5}`)); err == nil || err.Error() != want {
		t.Error(err)
	}
}

type failingReader struct {
	array.RecordReader
	end func() error
}

func (r failingReader) Err() error { return r.end() }

func TestAnEmbeddersFaultsFailTheWrite(t *testing.T) {
	for name, fault := range map[string]func() error{
		"panic": func() error { panic("SECRET") },
		"exit":  func() error { runtime.Goexit(); return nil },
		"EOF":   func() error { return io.EOF },
	} {
		w := newWorld(t)
		rows := batchOf(users, userRows)
		for _, src := range []app.Source{
			{Feed: &app.Feed{Open: func(context.Context) (array.RecordReader, error) { return nil, fault() }}},
			{Feed: &app.Feed{Open: func(ctx context.Context) (array.RecordReader, error) {
				return failingReader{must(feedOf(rows).Open(ctx)), fault}, nil
			}}},
			{Feed: feedOf(rows), Transform: func(context.Context, arrow.RecordBatch) (arrow.RecordBatch, error) {
				return nil, fault()
			}},
		} {
			err := w.writeFrom(src, users)
			if err == nil || strings.Contains(err.Error(), "SECRET") || w.files() != nil {
				t.Errorf("%s gives %v, and leaves %v", name, err, w.files())
			}
		}
	}
}
