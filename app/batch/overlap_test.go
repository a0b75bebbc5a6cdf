package batch_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/holonomy-go/holonomy/app/batch"
	"github.com/holonomy-go/holonomy/ports"
)

func TestWhichJobsOverlap(t *testing.T) {
	dir := t.TempDir()
	for _, c := range []struct {
		source, target string
		overlaps       bool
	}{
		{"out", "out/", true},
		{"./out/k=x/*.parquet", "out", true},
		{"s3://lake/t/a.parquet", "s3://lake/t", true},
		{"out2", "out", false},
		{"s3://lake/t", "s3://other/t", false},
		{"", "out", false},
	} {
		reader := batch.Job{Name: "a", Source: c.source, Target: "elsewhere", Dir: dir}
		writer := batch.Job{Name: "b", Source: "in", Target: c.target, Dir: dir}
		for _, jobs := range [][]batch.Job{{reader, writer}, {writer, reader}} {
			err := batch.CheckOverlap(jobs)
			if (err != nil) != c.overlaps ||
				err != nil && !strings.Contains(err.Error(), "a reads the target of job b") {
				t.Errorf("%+v: got %v", c, err)
			}
		}
	}
}

func TestARunOfOverlappingJobsLoadsNothing(t *testing.T) {
	s := newSite(t)
	s.land("a.csv", "1,x,1")
	second := s.job // under the same name, which only a job file forbids
	second.Source = s.job.Target
	second.Target = "further"
	_, err := batch.Run(t.Context(), s.engine, []batch.Job{s.job, second}, batch.Options{})
	if !errors.Is(err, ports.ErrInvalid) || !strings.Contains(err.Error(), "reads the target") ||
		s.filesIn("out") != 0 {
		t.Errorf("got %v, and %d files", err, s.filesIn("out"))
	}
}
