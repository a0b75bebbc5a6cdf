package batch_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/holonomy-go/holonomy/app/batch"
	"github.com/holonomy-go/holonomy/ports"
)

// After each death an ordinary run must leave every row once, whether or not the reload had come to count.
func TestADeathAtAnyStepOfAReloadOrARemoval(t *testing.T) {
	for name, c := range map[string]struct {
		prepare   func(s *site)
		outcomes  []string
		good, bad string
	}{
		"a reload": {func(s *site) {
			s.allowPayFrom("-1")
			s.job.Reload.Quarantined = true
		}, []string{"1 4 5/2 3", "1 2 4 5/3"}, "1 2 4 5", "3"},
		"a removal": {func(s *site) {
			s.takeAway("a.csv")
			s.job.RemoveMissing = true
		}, []string{"1 4 5/2 3", "5/"}, "5", ""},
	} {
		t.Run(name, func(t *testing.T) {
			inEachKind(t, func(prepared *site) {
				prepared.land("a.csv", "1,x,1", "2,x,-1", "3,x,-9", "4,y,1")
				prepared.land("b.csv", "5,x,1")
				prepared.succeeds()
				prepared.compactIfTable()
				c.prepare(prepared)
				for lives, finished := int64(0), false; !finished; lives++ {
					s := prepared.copyFor(prepared.T)
					_, err := s.dyingAfter(lives).run()
					finished = err == nil
					if rows := s.rows("out", "id"); len(slices.Compact(slices.Clone(rows))) != len(rows) {
						s.Errorf("a row is there twice: %v", rows)
					}
					s.job.Reload = batch.Reload{}
					s.job.RemoveMissing = false
					s.succeeds()
					if got := s.ids("out") + "/" + s.ids("bad"); !slices.Contains(c.outcomes, got) {
						s.Errorf("an ordinary run left %s", got)
					}
					s.job.Reload = prepared.job.Reload
					s.job.RemoveMissing = prepared.job.RemoveMissing
					s.succeeds()
					s.holds(c.good, c.bad)
					if left := s.filesIn("out/_holonomy/staging") + s.filesIn("bad/_holonomy"); left > 0 || s.Failed() {
						s.Fatalf("that was after %d changes, and %d files are staged", lives, left)
					}
				}
			})
		})
	}
}

// dyingAfter returns a process whose store takes so many changes, and then none.
func (s *site) dyingAfter(changes int64) *site {
	var made atomic.Int64
	return s.intercepted(func(call storeCall, do func() error) error {
		if call.method != "ReadTail" && call.method != "List" && made.Add(1) > changes {
			return errDead
		}
		return do()
	})
}

func TestRivalRunsThatReloadAndRemove(t *testing.T) {
	inEachKind(t, func(s *site) {
		var good, bad []string
		for i := 10; i < 50; i += 4 {
			s.land(fmt.Sprint(i, ".csv"), fmt.Sprint(i, ",x,1"), fmt.Sprint(i+1, ",y,1"),
				fmt.Sprint(i+2, ",y,-1"), fmt.Sprint(i+3, ",y,-9"))
		}
		s.succeeds()
		s.compactIfTable()
		for i := 10; i < 50; i += 8 {
			s.takeAway(fmt.Sprint(i+4, ".csv"))
			good = append(good, fmt.Sprint(i, i+1, i+2))
			bad = append(bad, fmt.Sprint(i+3))
		}
		s.allowPayFrom("-1")
		ordinary := s.through(s.ObjectStore)
		s.job.Reload.Quarantined = true
		s.job.RemoveMissing = true
		var wg sync.WaitGroup
		for _, rival := range []*site{s, s, s, ordinary} {
			wg.Go(rival.succeeds)
		}
		wg.Wait()
		s.holds(strings.Join(good, " "), strings.Join(bad, " "))
	})
}

func TestASlowRunSparesTheUploadsOfTheNextLoad(t *testing.T) {
	inEachKind(t, func(s *site) {
		s.land("a.csv", "1,x,1", "2,x,-1")
		s.job.Reload.All = true
		isUploading, hasSwept := make(chan struct{}), make(chan struct{})
		var quickRun sync.WaitGroup
		var pause, overtake sync.Once
		quick := s.intercepted(func(call storeCall, do func() error) error {
			if call.method == "Commit" && strings.HasSuffix(call.at.Path, "-bad") {
				pause.Do(func() {
					close(isUploading)
					<-hasSwept
				})
			}
			return do()
		})
		var hasStaged atomic.Bool
		slow := s.intercepted(func(call storeCall, do func() error) error {
			if call.method == "Commit" && strings.HasSuffix(call.at.Path, "-bad") {
				hasStaged.Store(true)
			}
			if call.method == "List" && hasStaged.Load() && strings.Contains(call.at.Path, "/bad/_holonomy/staging/") {
				overtake.Do(func() {
					quickRun.Go(quick.succeeds)
					<-isUploading
				})
			}
			return do()
		})
		slow.runs("loaded 1+1;")
		close(hasSwept)
		quickRun.Wait()
		select {
		case <-isUploading:
		default:
			s.Error("the slow run was not overtaken")
		}
		s.holds("1", "2")
	})
}

func TestUnfinishedBadRowsAreInsideANewQuarantine(t *testing.T) {
	inEachKind(t, func(s *site) {
		s.land("a.csv", "1,x,1", "2,x,-1")
		var unfinished atomic.Int64
		s.intercepted(func(call storeCall, do func() error) error {
			if call.method == "Commit" && strings.HasSuffix(call.at.Path, "-bad") {
				for _, err := range s.ListUnfinished(s.Context(), must(ports.ParseLocation(s.path("bad")+"/", ""))) {
					if err == nil {
						unfinished.Add(1)
					}
				}
			}
			return do()
		}).runs("loaded 1+1;")
		if unfinished.Load() != 1 {
			s.Errorf("the quarantine had %d unfinished files", unfinished.Load())
		}
	})
}

func TestWarningsOfEmptyAndCopiedSources(t *testing.T) {
	inEachKind(t, func(s *site) {
		s.job.Replace = true
		s.job.RemoveMissing = true
		s.land("b.csv", "1,x,1")
		s.land("c.csv", "1,x,1")
		s.land("empty.csv")
		s.land("empty too.csv")
		s.warns("c.csv has the same bytes as b.csv")
		s.warns()
		s.land("a.csv", "1,x,1")
		s.land("d.csv", "2,x,1")
		s.warns("a.csv has the same bytes as b.csv")
		s.job.Reload.All = true
		s.warns()

		s.job.Reload.All = false
		s.takeAway("d.csv")
		s.land("renamed.csv", "2,x,1")
		s.warns()
		s.land("renamed.csv")
		s.warns("min_rows")
	})
}

func TestAnIdleNightReadsEachRecordOnce(t *testing.T) {
	s := newSite(t)
	s.job.Quarantine = "bad"
	s.loadTwo()
	var reads atomic.Int64
	s.intercepted(func(call storeCall, do func() error) error {
		if callOf("ReadTail", "/state/")(call) {
			reads.Add(1)
		}
		return do()
	}).runs("skipped 1+1;skipped 1+0;")
	if reads.Load() != 2 {
		t.Errorf("2 records took %d requests", reads.Load())
	}
}

func TestADryRunForetellsTheRun(t *testing.T) {
	inEachKind(t, func(s *site) {
		s.loadTwo()
		s.land("c.csv", "4,x,1")
		s.land("d.csv", "5,x,1")
		s.succeeds()
		s.land("b.csv", "33,x,1")
		s.takeAway("c.csv")
		s.land("e.csv", "6,x,1")
		s.job.Reload.Quarantined = true

		before := erasureSite{site: s}.stored()
		report := must(batch.Run(s.Context(), s.engine, []batch.Job{s.job}, batch.Options{DryRun: true}))
		var got string
		for _, f := range report.Jobs[0].Forecasts {
			got += fmt.Sprintf("%s %s;", f.State, f.Status)
		}
		if got != "unchanged reloaded;changed failed;vanished removed;unchanged skipped;new loaded;" {
			s.Errorf("got %s", got)
		}
		if !maps.Equal(before, erasureSite{site: s}.stored()) {
			s.Error("the dry run changed a file")
		}
		s.runs("reloaded 1+1;failed 0+0;removed 0+0;skipped 1+0;loaded 1+0;")
	})
}

// A choosyKMS refuses one master key.
type choosyKMS struct {
	ports.KMS
	refused string
}

func (k choosyKMS) Wrap(_ context.Context, id string, _ []byte, _ ports.KeyContext) (string, error) {
	if id == k.refused {
		return "", ports.ErrDenied
	}
	return "wrapped", nil
}

func TestADryRunTriesEveryKey(t *testing.T) {
	for refused, want := range map[string]string{"": "default hr", "hr": "default", "default": "hr"} {
		s := newSite(t)
		s.job.Quarantine = "bad"
		s.KMS = choosyKMS{s.KMS, refused}
		report, err := batch.Run(t.Context(), s.engine, []batch.Job{s.job}, batch.Options{DryRun: true})
		got := strings.Join(report.Jobs[0].KeysTried, " ")
		if got != want || errors.Is(err, ports.ErrDenied) != (refused != "") {
			t.Errorf("without %q got %q and %v", refused, got, err)
		}
	}
}
