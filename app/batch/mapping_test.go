package batch_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/app/batch"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/ports"
)

func (s *site) landText(name, text string) {
	path := s.path("in/" + name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		s.Fatal(err)
	}
}

func (s *site) shows(want, dir string, columns ...string) {
	s.Helper()
	if got := strings.Join(s.rows(dir, columns...), " "); got != want {
		s.Errorf("got %s, want %s", got, want)
	}
}

func floatIDs(values string) arrow.RecordBatch {
	ids, _, err := array.FromJSON(memory.DefaultAllocator, arrow.PrimitiveTypes.Float64, strings.NewReader(values))
	schema := arrow.NewSchema([]arrow.Field{{Name: "id", Type: must(ids, err).DataType(), Nullable: true}}, nil)
	return array.NewRecordBatch(schema, []arrow.Array{ids}, int64(ids.Len()))
}

func TestHiveSources(t *testing.T) {
	s := newSite(t)
	s.job.Source = "in"
	s.landText("id=1/k=a%2Fb/other=x/a.csv", "pay\n10\n")
	s.landText("id=2/k=__HIVE_DEFAULT_PARTITION__/a.csv", "pay\n20\n")
	s.landText("id=3/K=007/a.jsonl", `{"pay":30}`)
	// A file's own column wins, in every row.
	s.landText("k=dir/own.csv", "id,k\n4,own\n5,\n")
	s.landText("k=dir/own.jsonl", `{"id":6}`+"\n"+`{"id":7,"k":"own"}`)
	ids := must(contract.Parse([]byte(`{"name": "c", "columns": [{"name": "id", "type": "int64"}]}`)))
	opts := app.WriteOptions{Contract: ids, Mapping: &app.Mapping{Cast: true}}
	must(s.engine.Write(t.Context(), floatIDs("[8]"), s.path("in/region=r/a.parquet"), opts))
	s.job.Rename = map[string]string{"region": "k"}
	s.runs("loaded 1+0;loaded 1+0;loaded 1+0;loaded 2+0;loaded 2+0;loaded 1+0;")
	s.shows(`{"id":1,"k":"a/b"} {"id":2,"k":null} {"id":3,"k":"007"} {"id":4,"k":"own"} {"id":5,"k":null} `+
		`{"id":6,"k":null} {"id":7,"k":"own"} {"id":8,"k":"r"}`, "out", "id", "k")
}

func TestADirectoryDoesNotHideAColumnInAnotherLetterCase(t *testing.T) {
	s := newSite(t)
	s.job.Source, s.job.ExtraColumns = "in", "ignore"
	s.landText("../upper.csv", "id,K\n1,own\n")
	upper := must(contract.Parse([]byte(`{"name": "c",
		"columns": [{"name": "id", "type": "int64"}, {"name": "K", "type": "string"}]}`)))
	from := app.Source{URI: s.path("upper.csv")}
	must(s.engine.WriteFrom(t.Context(), from, s.path("in/k=dir/a.parquet"), app.WriteOptions{Contract: upper}))
	s.runs("failed 0+0;")
	s.job.Rename = map[string]string{"K": "k"}
	s.runs("loaded 1+0;")
	s.shows(`{"id":1,"k":"own"}`, "out", "id", "k")
}

func TestHiveSourcesWithNoHeader(t *testing.T) {
	s := newSite(t)
	s.job.NoHeader = true
	s.landText("k=dir/a.csv", "1,10\n")
	s.landText("k=dir/b.csv", "2,own,20\n")
	s.runs("loaded 1+0;loaded 1+0;")
	s.shows(`{"id":1,"k":"dir","pay":10} {"id":2,"k":"own","pay":20}`, "out", "id", "k", "pay")
}

func TestFeedsAreReloadedAndRemoved(t *testing.T) {
	for _, table := range []string{"", "delta"} {
		s := newSite(t)
		var opened atomic.Int64
		s.job.Source, s.job.Table, s.job.Cast, s.job.RemoveMissing = "", table, true, true
		s.job.Feeds = []app.Feed{feed("a", "v1", "[1]", &opened), feed("b", "v1", "[2]", &opened)}
		must(batch.Run(t.Context(), s.engine, []batch.Job{s.job}, batch.Options{DryRun: true}))
		s.runs("loaded 1+0;loaded 1+0;")
		s.job.Feeds = s.job.Feeds[:1]
		s.job.Reload.All = true
		s.runs("reloaded 1+0;removed 0+0;")
		s.has(1)
	}
}

func TestAFeedIsReloadedByName(t *testing.T) {
	s := newSite(t)
	var opened atomic.Int64
	s.job.Source, s.job.Cast = "", true
	s.job.Feeds = []app.Feed{feed("a", "v1", "[1]", &opened), feed("b", "v1", "[2]", &opened)}
	s.runs("loaded 1+0;loaded 1+0;")
	s.job = must(batch.Select([]batch.Job{s.job}, nil, batch.Reload{Sources: []string{"feed://go/b"}}))[0]
	s.runs("skipped 1+0;reloaded 1+0;")
}

func TestJobsWithFeedsShareATarget(t *testing.T) {
	inEachKind(t, func(s *site) {
		var opened atomic.Int64
		s.job.Source, s.job.Cast, s.job.Replace, s.job.RemoveMissing = "", true, true, true
		s.job.Feeds = []app.Feed{feed("a", "v1", "[1]", &opened)}
		other := s.job
		other.Name = "other"
		other.MinSources = 2
		other.Feeds = []app.Feed{feed("b", "v1", "[2]", &opened), feed("c", "v1", "[3]", &opened)}
		_, err := batch.Run(s.Context(), s.engine, []batch.Job{s.job, other}, batch.Options{})
		s.ok(err)
		for _, version := range []string{"v1", "v2"} {
			s.job.Feeds = []app.Feed{feed("a", "v1", "[1]", &opened), feed("b", version, "[4]", &opened)}
			s.runs("skipped 1+0;failed 0+0;")
		}
		s.has(1, 2, 3)
	})
}

func TestACopyInAnotherPartitionIsNotSaidToDoubleRows(t *testing.T) {
	s := newSite(t)
	s.landText("k=a/1.csv", "id\n1\n")
	s.landText("k=b/1.csv", "id\n1\n")
	s.warns("has the same bytes as k=a/1.csv, so their rows differ only in what their directories say")
}

func TestDirectoriesThatAreRefused(t *testing.T) {
	s := newSite(t)
	for name, says := range map[string]string{"id=x/a.csv": "not of type int64", "id=1/pay=5/a.csv": "is encrypted"} {
		s.landText(name, "k\na\n")
		_, err := batch.Load(t.Context(), s.engine, s.job, s.path("in/"+name))
		if err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%s gives %v", name, err)
		}
	}
	s.job.Source = "in/id=x/pay=y/"
	s.land("id=x/pay=y/a.csv", "1,a,5") // it needs neither
	s.runs("loaded 1+0;")
}

func feed(name, version, ids string, opened *atomic.Int64) app.Feed {
	return app.Feed{Name: name, Version: version, Open: func(context.Context) (array.RecordReader, error) {
		opened.Add(1)
		rows := floatIDs(ids)
		return array.NewRecordReader(rows.Schema(), []arrow.RecordBatch{rows})
	}}
}

func TestFeedsAreLoadedOnce(t *testing.T) {
	for _, table := range []string{"", "delta"} {
		s := newSite(t)
		var opened atomic.Int64
		s.job.Source, s.job.Table, s.job.Cast, s.job.Quarantine = "", table, true, "bad"
		s.job.Feeds = []app.Feed{feed("day/1", "v1", "[1, 2.5, 3]", &opened), feed("day/2", "v1", "[4]", &opened)}
		s.runs("loaded 2+1;loaded 1+0;")
		s.runs("skipped 2+1;skipped 1+0;")
		if opened.Load() != 2 {
			t.Errorf("two feeds were opened %d times", opened.Load())
		}
		s.shows(`{"_reason":"id would change if it were cast from float64 to int64","_row":2,"_text":{"id":"2.5"}}`,
			"bad", "_reason", "_row", "_text.id")
		s.job.Feeds = []app.Feed{feed("day/1", "v2", "[5]", &opened)}
		s.fails(batch.ErrSourceChanged, "set the job's Replace")
		s.job.Replace = true
		s.runs("replaced 1+0;")
		s.job.Feeds = []app.Feed{}
		s.runs("")
		s.job.Feeds = nil
		s.fails(ports.ErrInvalid, "make Feeds empty")
		s.has(4, 5)
	}
}

func TestFeedsThatARerunCouldNotKnow(t *testing.T) {
	s := newSite(t)
	s.job.Source = ""
	for _, names := range [][]string{{"a", "a"}, {""}, {"a/../b"}, {"unversioned"}} {
		s.job.Feeds = nil
		for _, name := range names {
			s.job.Feeds = append(s.job.Feeds, feed(name, strings.TrimPrefix("unversioned", name), "[]", nil))
		}
		if _, err := s.run(); !errors.Is(err, ports.ErrInvalid) {
			t.Errorf("%q gives %v", names, err)
		}
	}
}

func TestATransformsRowsAreAccountedFor(t *testing.T) {
	s := newSite(t)
	s.job.Quarantine, s.job.Cast = "bad", true
	// It supplies the required column, and makes as many rows as the first pay says.
	s.job.Transform = func(_ context.Context, rows arrow.RecordBatch) (arrow.RecordBatch, error) {
		n := rows.Column(0).(*array.Int32).Value(0)
		if n == 0 {
			return nil, nil
		}
		return floatIDs("[" + strings.Repeat("7,", int(n)-1) + "7]"), nil
	}
	s.landText("adds.csv", "pay\n2\nbad\nworse\n3\n")
	s.landText("drops.csv", "pay\n0\n0\n")
	for range 2 {
		report := must(batch.Run(t.Context(), s.engine, []batch.Job{s.job}, batch.Options{}))
		adds, drops := report.Sources[0], report.Sources[1]
		if adds.RowsRead != 4 || adds.RowsAdded != 3 || adds.RowsWritten != 5 || adds.RowsQuarantined != 2 {
			t.Errorf("got %+v", adds)
		}
		if drops.RowsRead != 2 || drops.RowsDropped != 2 || drops.RowsWritten != 0 {
			t.Errorf("got %+v", drops)
		}
	}
	s.shows(`{"_line":3,"_text":{"pay":"bad"}} {"_line":4,"_text":{"pay":"worse"}}`, "bad", "_line", "_text.pay")
}

func TestGoCodeIsNotLostInJSON(t *testing.T) {
	marshal := func(job any) ([]byte, error) { return json.Marshal(job) }
	must(marshal(batch.Job{Cast: true}))
	transform := func(context.Context, arrow.RecordBatch) (arrow.RecordBatch, error) { return nil, io.EOF }
	for _, job := range []batch.Job{{Transform: transform}, {Feeds: []app.Feed{feed("a", "1", "[]", nil)}}} {
		if text, err := marshal(job); err == nil {
			t.Errorf("got %s", text)
		}
	}
}
