//go:build integration && linux

package batch_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestWorkersReloadAndRemove(t *testing.T) {
	newSite(t, directoryOnDisk).startTemporal()
	for _, kind := range []targetKind{directoryInStore, tableInStore} {
		t.Run(kind.name, func(t *testing.T) {
			s := newSite(t, kind)
			s.write("landing/0.csv", orders(0))
			s.write("landing/1.csv", orders(1))
			s.run(0, "holonomy", "run", s.job("landing/", "local"))
			want := s.rows("local", 2)

			s.write("landing/copy.csv", orders(1))
			s.start("holonomy-temporal", "worker", "--allow-dir", s.dir, "--task-queue", kind.name)
			job := s.job("landing/", "spread", "on_missing: remove")
			submit := []string{"submit", job, "--json", "--task-queue", kind.name}
			got := s.summary(0, s.start("holonomy-temporal", submit...))
			if len(got.Warnings) != 1 || !strings.Contains(got.Warnings[0], "same bytes") || got.RunID != got.Workflow {
				t.Errorf("got %+v", got)
			}

			s.ok(os.Remove(filepath.Join(s.dir, "landing/copy.csv")))
			got = s.summary(0, s.start("holonomy-temporal", append(submit, "--reload")...))
			if totals := got.Jobs[0]; totals.Loaded != 2 || totals.Removed != 1 {
				t.Errorf("got %+v", totals)
			}
			s.sameRows("spread", want)
		})
	}
}
