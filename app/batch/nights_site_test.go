package batch_test

import (
	"os"
	"strings"
	"testing"

	"github.com/holonomy-go/holonomy/app/batch"
)

// inEachKind has a job that quarantines bad rows, and fails a source that has changed.
func inEachKind(t *testing.T, test func(s *site)) {
	for name, table := range erasureTargets {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			s.job.Table = table
			s.job.Quarantine = "bad"
			test(s)
		})
	}
}

// allowPayFrom changes the contract, whose least pay is 0 at first.
func (s *site) allowPayFrom(least string) {
	s.setColumns(`{"name": "pay", "type": "int32", "range": {"min": ` + least + `}, "key_id": "hr"}`)
}

func (s *site) takeAway(names ...string) {
	for _, name := range names {
		s.ok(os.Remove(s.path("in/" + name)))
	}
}

func (s *site) compactIfTable() {
	if s.job.Table != "" {
		must(s.compact())
	}
}

// warns runs the job, which must give one warning for each of says.
func (s *site) warns(says ...string) {
	s.Helper()
	report, err := batch.Run(s.Context(), s.engine, []batch.Job{s.job}, batch.Options{})
	s.ok(err)
	if len(report.Warnings) != len(says) {
		s.Fatalf("got the warnings %q, want %q", report.Warnings, says)
	}
	for i, warning := range report.Warnings {
		if !strings.Contains(strings.ReplaceAll(warning, "file://"+s.job.Dir+"/in/", ""), says[i]) {
			s.Errorf("%q does not say %q", warning, says[i])
		}
	}
}
