//go:build integration && linux

package release_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheReleaseRefusesASourceThatWasRemoved(t *testing.T) {
	s := newSite(t)
	job := s.job("landing/*.csv", "lake")
	s.write("landing/x.csv", orders(1))
	s.write("landing/y.csv", orders(2))
	s.run(released, "run", job)

	text, err := os.ReadFile(filepath.Join(s.dir, job))
	s.ok(err)
	s.write("removing.yaml", strings.Replace(string(text), "on_change:", "on_missing: remove, on_change:", 1))
	s.ok(os.Remove(filepath.Join(s.dir, "landing/x.csv")))
	s.run(today, "run", "removing.yaml", "--reload")
	s.wantOrders("lake", 2)

	s.write("landing/x.csv", orders(1))
	output, err := s.command(released, "run", job).CombinedOutput()
	if err == nil || !strings.Contains(string(output), "format 4") {
		t.Errorf("got %v and\n%s", err, output)
	}
	s.run(today, "run", job)
	s.wantOrders("lake", 1, 2)
}
