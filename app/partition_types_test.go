package app_test

import (
	"path/filepath"
	"testing"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/app/batch"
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
	if w.warned("k=NULL") {
		t.Errorf("the warnings are %s", &w.warnings)
	}
}
