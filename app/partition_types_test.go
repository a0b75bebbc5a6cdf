package app_test

import (
	"path/filepath"
	"testing"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/app/batch"
	"github.com/holonomy-go/holonomy/ports"
)

// loadPartitioned runs a job that makes the dataset d, partitioned by the string k.
func (w *world) loadPartitioned(csv string) {
	overwrite(w.t, w.path("in.csv"), []byte(csv))
	job := batch.Job{
		Name: "j", Source: w.path("in.csv"), Target: w.path("d"), PartitionBy: []string{"k"},
		Contract: parseContract(`{"name": "k", "type": "string"}, {"name": "id", "type": "int64", "encrypt": true}`),
	}
	must(batch.Run(w.t.Context(), w.Engine, []batch.Job{job}, batch.Options{}))
}

func TestPartitionTypesComeFromAVerifiedFooter(t *testing.T) {
	w := newWorld(t)
	w.loadPartitioned("k,id\n1,1\n10,2\n9,3\n")
	first := must(filepath.Glob(w.path("d/k=1/*")))[0]
	replaceIn(t, first, `"name":"k","type":"string"`, `"name":"k","type":"uint16"`)
	w.expectRows("d/", app.ReadOptions{Where: "k >= '9'"}, lines(`{"id":3,"k":"9"}`))
}

func TestAJobsStringNULLStaysAString(t *testing.T) {
	w := newWorld(t)
	w.loadPartitioned("k,id\n1,1\nNULL,2\n")
	w.expectRows("d/", app.ReadOptions{}, lines(`{"id":1,"k":"1"}`, `{"id":2,"k":"NULL"}`))
	numbered := parseContract(`{"name": "k", "type": "int64"}, {"name": "id", "type": "int64", "encrypt": true}`)
	must(w.PublishContract(t.Context(), numbered, w.path("d")))
	w.expectRows("d/", app.ReadOptions{}, lines(`{"id":1,"k":"1"}`, `{"id":2,"k":"NULL"}`))
	if w.warned("k=NULL") {
		t.Errorf("the warnings are %s", &w.warnings)
	}
}

func TestAJobKeepsOutOfTables(t *testing.T) {
	w := newWorld(t)
	w.putIDs("t/k=1/a.parquet", "plain/a.parquet")
	w.touch("t/metadata/v1.metadata.json")
	run := func(job batch.Job) error {
		job.Name, job.Dir, job.Contract = "j", w.dir, ids
		_, err := batch.Run(t.Context(), w.Engine, []batch.Job{job}, batch.Options{})
		return err
	}
	for _, source := range []string{"t/", "t/k=1/*.parquet", "**/*.parquet"} {
		expectError(t, run(batch.Job{Source: source, Target: "out"}), app.ErrTable, "Iceberg")
	}
	for _, target := range []string{"t", "t/k=2"} {
		expectError(t, run(batch.Job{Source: "plain/", Target: target}), ports.ErrInvalid, "Iceberg")
	}
	if err := run(batch.Job{Source: "t/**/*.parquet", Target: "out", AsFiles: true}); err != nil {
		t.Fatal(err)
	}
	w.expectRows("out/", app.ReadOptions{}, lines(`{"id":0}`))
}

func TestAJobSaysWhatAQuotedEmptyCellIs(t *testing.T) {
	for meaning, want := range map[string]string{"null": `{"s":null}`, "string": `{"s":""}`} {
		w := newWorld(t)
		overwrite(t, w.path("in.csv"), []byte(`"s"`+"\n"+`""`+"\n"))
		job := batch.Job{
			Name: "j", Source: w.path("in.csv"), Target: w.path("d"), QuotedEmpty: meaning,
			Contract: parseContract(`{"name": "s", "type": "string"}`),
		}
		must(batch.Run(t.Context(), w.Engine, []batch.Job{job}, batch.Options{}))
		w.expectRows("d/", app.ReadOptions{}, lines(want))
	}
}

func TestAJobDoesNotHideItsTargetsDirectory(t *testing.T) {
	w := newWorld(t)
	w.putIDs("in.parquet")
	job := batch.Job{
		Name: "j", Source: w.path("in.parquet"), Target: w.path("lake/country=DE"),
		Contract: parseContract(`{"name": "id", "type": "int64"}, {"name": "country", "type": "string"}`),
	}
	_, err := batch.Load(t.Context(), w.Engine, job, job.Source)
	expectError(t, err, ports.ErrInvalid, `"country"`)
}
