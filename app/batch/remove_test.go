package batch_test

import (
	"errors"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/holonomy-go/holonomy/adapters/storage/file"
	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/app/batch"
)

// loadTwo leaves the rows 1 and 3 and the bad row 2, in a job that removes what has vanished.
func (s *site) loadTwo() {
	s.job.RemoveMissing = true
	s.land("a.csv", "1,x,1", "2,x,-1")
	s.land("b.csv", "3,x,1")
	s.runs("loaded 1+1;loaded 1+0;")
}

func TestAVanishedSourceIsRemovedAndComesBack(t *testing.T) {
	inEachKind(t, func(s *site) {
		s.loadTwo()
		s.compactIfTable()
		s.takeAway("a.csv")
		s.job.RemoveMissing = false
		s.runs("skipped 1+0;")
		s.holds("1 3", "2")

		s.job.RemoveMissing = true
		s.runs("removed 0+0;skipped 1+0;")
		s.runs("skipped 1+0;")
		s.holds("3", "")

		s.land("a.csv", "44,x,1", "5,x,-1")
		s.runs("loaded 1+1;skipped 1+0;")
		s.holds("3 44", "5")
	})
}

func TestWhatIsNotRemoved(t *testing.T) {
	for name, night := range map[string]func(s *site){
		"an empty listing": func(s *site) {
			s.takeAway("a.csv", "b.csv")
			s.runs("")
			if o := must(batch.Load(s.Context(), s.engine, s.job, "in/a.csv")); o.Warning == "" {
				s.Errorf("got %+v", o)
			}
		},
		"a job's one file": func(s *site) {
			s.takeAway("a.csv")
			s.job.Source = "in/a.csv"
			s.warns("its rows stay")
		},
		"a listing that fails": func(s *site) {
			s.takeAway("a.csv")
			s.intercepted(func(call storeCall, do func() error) error {
				if callOf("List", "/in/")(call) {
					return errDead
				}
				return do()
			}).fails(errDead, "dead")
		},
		"a disk that goes after the listing": func(s *site) {
			s.takeAway("a.csv")
			var once sync.Once
			s.intercepted(func(call storeCall, do func() error) error {
				if callOf("ReadTail", "/in/a.csv")(call) {
					once.Do(func() { s.takeAway("b.csv") })
				}
				return do()
			}).succeeds()
		},
		"too few sources": func(s *site) {
			s.takeAway("a.csv")
			s.job.MinSources = 2
			s.fails(batch.ErrTooFewSources, "found 1")
		},
		"a narrower pattern": func(s *site) {
			s.job.Source = "in/b*"
			s.runs("skipped 1+0;")
		},
		"another job's source": func(s *site) {
			s.takeAway("a.csv")
			s.job.Name = "other"
			s.runs("skipped 1+0;")
		},
		"a source of a namesake": func(s *site) {
			link := s.TempDir() + "/link"
			s.ok(os.Symlink(s.path("out"), link))
			for _, target := range []string{s.path("out"), link} {
				other := s.through(s.ObjectStore)
				other.job.Dir = s.TempDir()
				other.job.Target = target
				other.land("b.csv", "3,x,1")
				other.runs("skipped 1+0;")
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			inEachKind(t, func(s *site) {
				s.loadTwo()
				night(s)
				s.holds("1 3", "2")
			})
		})
	}
}

func TestTooFewSourcesStopOnlyTheirJob(t *testing.T) {
	s := newSite(t)
	s.land("a.csv", "1,x,1")
	late := s.job
	late.Name = "late"
	late.Source = "absent.csv"
	late.MinSources = 1
	report, err := batch.Run(t.Context(), s.engine, []batch.Job{late, s.job}, batch.Options{})
	if !errors.Is(err, batch.ErrTooFewSources) || report.Sources[0].Status != batch.Failed {
		t.Errorf("got %+v and %v", report, err)
	}
	s.has(1)
	if _, err := batch.Plan(t.Context(), s.engine, late); !errors.Is(err, batch.ErrTooFewSources) {
		t.Errorf("a plan gives %v", err)
	}
}

func TestAFileThatLandsAfterItsSourceWasRemoved(t *testing.T) {
	s := newSite(t)
	s.job.Quarantine = "bad"
	s.loadTwo()
	badRows := s.only("bad/*.parquet")
	content := must(os.ReadFile(badRows))
	s.takeAway("a.csv")
	s.succeeds()
	s.ok(os.WriteFile(badRows, content, 0o600))
	s.runs("skipped 0+0;skipped 1+0;")
	s.holds("3", "")
}

func TestASourceThatHasLostItsFilesIsRemoved(t *testing.T) {
	s := newSite(t)
	s.job.RemoveMissing = true
	s.land("a.csv", "1,x,1", "2,y,1")
	s.land("b.csv", "3,x,1")
	s.succeeds()
	s.ok(os.Remove(s.only("out/k=y/*")))
	s.takeAway("a.csv")
	s.runs("removed 0+0;skipped 1+0;")
	s.has(3)
}

func TestUpkeepAfterARemoval(t *testing.T) {
	s := newSite(t).through(file.New())
	s.job.Quarantine = "bad"
	s.loadTwo()
	s.takeAway("a.csv")
	s.succeeds()
	lookAfter := func() {
		must(s.engine.Verify(t.Context(), s.path("out"), app.VerifyOptions{}))
		opts := app.EncryptOptions{Contract: s.job.Contract, Force: true}
		if report, err := s.engine.Encrypt(t.Context(), s.path("out"), opts); err != nil {
			t.Fatalf("got %+v and %v", report, err)
		}
		must(s.engine.Erase(t.Context(), s.path("out"), app.EraseOptions{Where: "id = 9"}))
	}
	lookAfter()
	must(s.convert())
	s.runs("skipped 1+0;")
	lookAfter()
	without := s.version()
	s.land("a.csv", "1,x,1", "2,x,-1")
	s.runs("loaded 1+1;skipped 1+0;")
	with := s.version()
	s.takeAway("a.csv")
	s.runs("removed 0+0;skipped 1+0;")

	must(s.restore(with))
	s.holds("1 3", "")
	s.runs("removed 0+0;skipped 1+0;")
	s.land("a.csv", "1,x,1", "2,x,-1")
	s.succeeds()
	must(s.restore(without))
	s.runs("loaded 1+1;skipped 1+0;")
	s.holds("1 3", "2")
}

// TestGoldenRemoval finishes a removal of a.csv that was interrupted, with a record of format 4. Never rewrite it.
func TestGoldenRemoval(t *testing.T) {
	s := newSite(t)
	s.ok(os.CopyFS(s.job.Dir, os.DirFS("testdata/format1")))
	s.ok(os.CopyFS(s.job.Dir, os.DirFS("testdata/format4")))
	s.takeAway("a.csv")
	s.runs("removed 0+0;")
	s.has()
	s.land("a.csv", "7,x,1")
	s.runs("loaded 1+0;")
	s.has(7)
}

func TestARecordOfAnotherFormatIsRefused(t *testing.T) {
	s := newSite(t)
	s.land("a.csv", "1,x,1")
	s.succeeds()
	record := s.only("out/_holonomy/state/*/1.json")
	text := string(must(os.ReadFile(record)))
	for format, says := range map[string]string{"3": "Delta table", "5": "upgrade"} {
		s.ok(os.WriteFile(record, []byte(strings.Replace(text, `"format": 1`, `"format": `+format, 1)), 0o600))
		s.fails(errors.ErrUnsupported, says)
	}
}

func TestARemovalIsAudited(t *testing.T) {
	inEachTarget(t, func(s erasureSite) {
		s.job.RemoveMissing = true
		s.loadPeople()
		s.takeAway("a.csv")
		s.succeeds()
		if !s.said.has(`"action":"unload"`) {
			s.Errorf("the audit log has\n%s", &s.said.text)
		}
	})
}
