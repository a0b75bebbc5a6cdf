package batch_test

import (
	"errors"
	"os"
	"testing"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/app/batch"
	"github.com/holonomy-go/holonomy/ports"
)

func TestAReloadLetsQuarantinedRowsIn(t *testing.T) {
	inEachKind(t, func(s *site) {
		s.land("a.csv", "1,x,1", "2,x,-1", "3,y,-9", "4,y,1")
		s.land("b.csv", "5,x,1")
		s.runs("loaded 2+2;loaded 1+0;")
		s.compactIfTable()
		s.allowPayFrom("-1")
		s.runs("skipped 2+2;skipped 1+0;")

		s.job.Reload.Quarantined = true
		s.runs("reloaded 3+1;skipped 1+0;")
		s.holds("1 2 4 5", "3")
		s.allowPayFrom("-9")
		s.runs("reloaded 4+0;skipped 1+0;")
		s.runs("skipped 4+0;skipped 1+0;")

		s.job.Reload = batch.Reload{All: true}
		s.runs("reloaded 4+0;reloaded 1+0;")
		s.job.Reload = batch.Reload{Sources: []string{"in/b.csv"}}
		s.runs("skipped 4+0;reloaded 1+0;")
		s.holds("1 2 3 4 5", "")
	})
}

func TestAReloadThatCannotBeDoneLosesNothing(t *testing.T) {
	inEachKind(t, func(s *site) {
		s.land("a.csv", "1,x,1", "2,x,-1")
		s.runs("loaded 1+1;")
		s.job.Reload.Quarantined = true
		s.allowPayFrom("5")
		s.runs("failed 0+0;")

		s.allowPayFrom("-1")
		s.land("a.csv", "33,x,1")
		s.fails(batch.ErrSourceChanged, "on_change: replace")
		s.takeAway("a.csv")
		s.warns("a.csv has vanished, so it is not reloaded")
		s.job.Reload.Sources = []string{"in/a.csv"}
		s.fails(ports.ErrNotFound, "cannot be reloaded")
		s.job.Reload.Sources = []string{"elsewhere/a.csv"}
		s.fails(ports.ErrInvalid, "not a source")
		s.holds("1", "2")

		s.job.Reload.Sources = nil
		s.job.Replace = true
		s.land("a.csv", "33,x,1")
		s.runs("replaced 1+0;")
		s.holds("33", "")
	})
}

func TestAReloadBringsBackNoErasedRow(t *testing.T) {
	for name, rows := range map[string][]string{
		"a good row": {"1,x,ANN", "2,x,bob@example.org", ",x,cy@example.org"},
		"a bad row":  {",x,ANN", "2,x,bob@example.org", ",x,cy@example.org"},
	} {
		t.Run(name, func(t *testing.T) {
			inEachTarget(t, func(s erasureSite) {
				s.deliver("a.csv", rows...)
				s.deliver("b.csv", "3,x,di@example.org")
				s.succeeds()
				s.compactIfTable()
				s.erases(app.EraseOptions{Where: annsFilter}, 1)
				s.job.Reload.All = true
				s.fails(ports.ErrInvalid, "rows that have been erased: 1")
				s.isLeftWith("2 3", "4")
				s.hasForgottenAnn()

				s.erases(app.EraseOptions{Where: annsFilter, Suppress: true}, 0)
				s.runs("reloaded 1+1;reloaded 1+0;")
				s.hasForgottenAnn()

				// One who is suppressed does not cover for one who is not.
				s.erases(app.EraseOptions{Where: "id = 2"}, 1)
				s.fails(ports.ErrInvalid, "rows that have been erased: 1")
				s.deliver("a.csv", append(rows, "4,x,ed@example.org")...)
				s.warns("rows that have been erased from it (1)")
			})
		})
	}
}

func TestAReloadBringsBackNoSuppressedRow(t *testing.T) {
	inEachTarget(t, func(s erasureSite) {
		s.deliver("a.csv", "1,x,ANN", "2,x,bob@example.org")
		s.succeeds()
		s.erases(app.EraseOptions{Where: annsFilter, Suppress: true}, 1)
		s.job.Reload.All = true
		s.runs("reloaded 1+0;")
		s.job.IgnoreColumns = []string{"email"}
		s.fails(ports.ErrInvalid, "rows that its last load suppressed: 1")
		s.isLeftWith("2", "")
	})
}

func TestAReloadAfterTheQuarantineWasCleared(t *testing.T) {
	inEachKind(t, func(s *site) {
		s.land("a.csv", "1,x,1", "2,x,-1")
		s.succeeds()
		s.ok(os.RemoveAll(s.path("bad")))
		s.job.Reload.Quarantined = true
		s.warns("nothing shows whether one was erased")
		s.holds("1", "2")
	})
}

func TestSelect(t *testing.T) {
	jobs := []batch.Job{{Name: "a", Source: "s3://in/a/*.csv"}, {Name: "b", Source: "s3://in/b/"}}
	reload := batch.Reload{Sources: []string{"s3://in/b/deep/1.csv"}}
	got := must(batch.Select(jobs, nil, reload))
	if len(got[0].Reload.Sources) != 0 || len(got[1].Reload.Sources) != 1 || jobs[1].Reload.Sources != nil {
		t.Errorf("got %+v", got)
	}
	if got := must(batch.Select(jobs, []string{"b"}, batch.Reload{})); len(got) != 1 || got[0].Name != "b" {
		t.Errorf("got %+v", got)
	}
	for _, name := range []string{"a", "c", ""} {
		if _, err := batch.Select(jobs, []string{name}, reload); !errors.Is(err, ports.ErrInvalid) {
			t.Errorf("job %q: got %v", name, err)
		}
	}
}
