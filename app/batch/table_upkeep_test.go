package batch_test

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/holonomy-go/holonomy/ports"
)

// loadDirectory leaves the rows 1, 2 and 4 in a plain directory, and 3 in the quarantine.
func (s *site) loadDirectory() {
	s.job.Table = ""
	s.land("a.csv", "1,x,1", "2,,1", "3,y,-1")
	s.land("b.csv", "4,x,1")
	s.runs("loaded 2+1;loaded 1+0;")
}

// stopsOlderReleases reports whether the job state has a record that is too new for them.
func (s *site) stopsOlderReleases() bool {
	text, _ := os.ReadFile(s.path("out/_holonomy/state/table/1.json"))
	return strings.Contains(string(text), `"format": 3`)
}

func TestAJobGoesOnAfterItsDirectoryIsConverted(t *testing.T) {
	s := newTableSite(t)
	s.loadDirectory()
	change := must(s.intercepted(func(call storeCall, do func() error) error {
		if strings.Contains(call.at.Path, "/k=") && call.method != "ReadTail" && call.method != "List" {
			t.Errorf("a data file was touched: %v", call)
		}
		return do()
	}).convert())
	if change.Version != 0 || change.FilesAdded != 3 || !s.stopsOlderReleases() {
		t.Errorf("got %+v, and older releases are stopped: %v", change, s.stopsOlderReleases())
	}
	s.runs("skipped 2+1;skipped 1+0;")
	s.holds("1 2 4", "3")

	must(s.compact())
	s.land("a.csv", "5,x,1", "6,x,-1")
	s.runs("replaced 1+1;skipped 1+0;")
	must(s.vacuum())
	if s.holds("4 5", "6"); s.dataFiles() != 2 {
		t.Errorf("there are %d data files", s.dataFiles())
	}
}

func TestAFaultAtAnyCallOfAConversion(t *testing.T) {
	atEachCall(t, (*site).loadDirectory, func(s, faulty *site) {
		_, _ = faulty.convert()
		s.runs("skipped 2+1;skipped 1+0;")
		if change := must(s.convert()); change.Version != 0 || !s.stopsOlderReleases() {
			s.Errorf("got %+v, and older releases are stopped: %v", change, s.stopsOlderReleases())
		}
		s.holds("1 2 4", "3")
	})
}

func TestAConversionLosesNoRowOfAJobThatRunsMeanwhile(t *testing.T) {
	prepared := newTableSite(t)
	prepared.loadDirectory()
	prepared.land("c.csv", "5,x,1")
	for n, wasMet := int64(1), true; wasMet; n++ {
		s := prepared.copyFor(t)
		var calls atomic.Int64
		_, err := s.intercepted(func(_ storeCall, do func() error) error {
			if calls.Add(1) == n {
				s.succeeds()
			}
			return do()
		}).convert()
		wasMet = calls.Load() >= n
		if err != nil && !errors.Is(err, ports.ErrChanged) {
			t.Errorf("got %v", err)
		}
		s.succeeds()
		if s.holds("1 2 4 5", "3"); t.Failed() {
			t.Fatalf("the job ran before call %d", n)
		}
	}
}

func TestAConversionWaitsForAnInterruptedLoad(t *testing.T) {
	s := newTableSite(t)
	s.loadDirectory()
	s.land("c.csv", "5,x,1")
	die := func(_, _ ports.Location) error { return errDead }
	s.through(hookedStore{ObjectStore: s.ObjectStore, move: die}).fails(errDead, "")
	if _, err := s.convert(); err == nil || !strings.Contains(err.Error(), "run it again first") {
		t.Errorf("got %v", err)
	}
	s.succeeds()
	must(s.convert())
	s.holds("1 2 4 5", "3")
}

// In a directory the next run removes such a file. In a table its rows would stay for ever.
func TestAConversionLeavesOutOldRowsThatLandedLate(t *testing.T) {
	s := newTableSite(t)
	s.job.Table = ""
	s.land("a.csv", "1,x,1")
	s.succeeds()
	old := s.only("out/k=x/*")
	content := must(os.ReadFile(old))
	s.land("a.csv", "22,x,1")
	s.succeeds()
	s.ok(os.WriteFile(old, content, 0o600))
	must(s.convert())
	s.succeeds()
	s.holds("22", "")
}

func TestARerunAfterARestore(t *testing.T) {
	land := func(s *site) { s.land("a.csv", "1,x,1", "2,x,-1") }
	for name, c := range map[string]struct {
		mend                func(*site)
		statuses, good, bad string
	}{
		"with the sources as they are": {func(*site) {}, "replaced 1+1;loaded 1+1;", "33 5", "44 6"},
		"with the old source put back": {land, "replaced 1+1;loaded 1+1;", "1 5", "2 6"},
		"with a mended source": {
			func(s *site) { s.land("b.csv", "7,x,1") }, "replaced 1+1;loaded 1+0;", "33 7", "44",
		},
		"with the sources taken away": {
			func(s *site) { s.ok(os.RemoveAll(s.path("in"))) }, "skipped 1+1;skipped 0+0;", "1", "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newTableSite(t)
			land(s)
			s.succeeds()
			s.land("a.csv", "33,x,1", "44,x,-1")
			s.land("b.csv", "5,x,1", "6,x,-1")
			s.succeeds()
			must(s.compact())
			restored := must(s.restore(1)).Version
			if s.holdsOneOf("1"); must(s.restore(1)).Version != restored {
				t.Error("the same restore made another version")
			}
			c.mend(s)
			s.runs(c.statuses)
			s.holds(c.good, c.bad)
			if again, _ := s.run(); strings.Count(again, "skipped") != strings.Count(again, ";") {
				t.Errorf("one more run gave %s", again)
			}
		})
	}
}

func TestARestoreCanBeUndone(t *testing.T) {
	s := newTableSite(t)
	s.land("a.csv", "1,x,1")
	s.land("b.csv", "2,x,1")
	s.succeeds()
	merged := must(s.compact()).Version
	must(s.restore(0))
	s.holds("", "")
	must(s.restore(merged))
	s.runs("skipped 1+0;skipped 1+0;")
	s.land("a.csv", "33,x,1")
	s.runs("replaced 1+0;skipped 1+0;")
	s.holds("2 33", "")
}

// loadTwoVersions leaves the rows 1 and 2 in version 2, and 2 and 33 in version 3.
func (s *site) loadTwoVersions() {
	for _, source := range [][2]string{{"a.csv", "1,x,1"}, {"b.csv", "2,x,1"}, {"a.csv", "33,x,1"}} {
		s.land(source[0], source[1])
		s.succeeds()
	}
}

func TestAFaultAtAnyCallOfUpkeep(t *testing.T) {
	atEachCall(t, (*site).loadTwoVersions, func(s, faulty *site) {
		if _, err := faulty.compact(); err == nil {
			_, _ = faulty.vacuum()
		}
		s.holdsOneOf("2 33")
		must(s.compact())
		must(s.vacuum())
		s.holdsOneOf("2 33")
	})
}

func TestACompactionThatIsOvertaken(t *testing.T) {
	for name, c := range map[string]struct {
		meanwhile func(s *site)
		merged    int
		want      string
	}{
		"by a load":        {func(s *site) { s.land("c.csv", "4,x,1"); s.succeeds() }, 2, "2 33 4"},
		"by a replacement": {func(s *site) { s.land("b.csv", "44,x,1"); s.succeeds() }, 0, "33 44"},
		"by a compaction":  {func(s *site) { must(s.compact()) }, 0, "2 33"},
		"by a restore":     {func(s *site) { must(s.restore(2)) }, 0, "1 2"},
		"by a vacuum":      {func(s *site) { must(s.vacuum()) }, 2, "2 33"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newTableSite(t)
			s.loadTwoVersions()
			change := must(s.beforeItCommits(func() { c.meanwhile(s) }).compact())
			if s.holds(c.want, ""); change.FilesRemoved != c.merged {
				t.Errorf("got %+v, want %d files merged", change, c.merged)
			}
			must(s.compact())
			must(s.vacuum())
			if s.dataFiles() != 1 {
				t.Errorf("%d files are left", s.dataFiles())
			}
		})
	}
}

func TestARestoreAndAVacuumAtOnce(t *testing.T) {
	s := newTableSite(t)
	s.loadTwoVersions()
	must(s.beforeItCommits(func() { must(s.restore(2)) }).vacuum())
	s.holds("1 2", "")

	s = newTableSite(t)
	s.loadTwoVersions()
	must(s.intercepted(func(call storeCall, do func() error) error {
		if call.method == "Delete" && strings.Contains(call.at.Path, "/k=") {
			if _, err := s.restore(2); !errors.Is(err, ports.ErrNotFound) {
				t.Errorf("a restore of a file that is about to go gave %v", err)
			}
		}
		return do()
	}).vacuum())
	s.holds("2 33", "")
}

func TestAVacuumAndAWriterThatSeemsDead(t *testing.T) {
	s := newTableSite(t)
	s.land("a.csv", "1,x,1")
	s.succeeds()
	s.land("b.csv", "2,y,1")
	s.beforeItCommits(func() {
		if removed := must(s.vacuum()).Files; len(removed) != 0 {
			t.Errorf("a running job lost %v", removed)
		}
		long := time.Now().Add(-25 * time.Hour)
		s.ok(os.Chtimes(s.only("out/k=y/*"), long, long))
		if removed := must(s.vacuum()).Files; len(removed) != 1 {
			t.Errorf("of a day-old attempt it removed %v", removed)
		}
	}).fails(ports.ErrChanged, "dead writer")
	s.holds("1", "")
	s.runs("skipped 1+0;loaded 1+0;")
	s.holds("1 2", "")
}

func TestAVacuumRemovesTheFilesOfADeadRunOnceItsSourceIsLoaded(t *testing.T) {
	s := newTableSite(t)
	s.loadTwoVersions()
	s.land("c.csv", "4,y,1")
	s.intercepted(func(call storeCall, do func() error) error {
		if call.makesVersion() {
			return errDead
		}
		return do()
	}).fails(errDead, "")
	dead := s.only("out/k=y/*")
	s.succeeds()
	must(s.vacuum())
	if _, err := os.Stat(dead); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v for the dead run's file", err)
	}
	s.holds("2 33 4", "")
}

func TestAReaderSeesOnlyWholeVersions(t *testing.T) {
	s := newTableSite(t)
	s.land("a.csv", "1,x,1", "2,y,1", "3,z,1")
	s.land("b.csv", "4,x,1", "5,y,1")
	s.succeeds()
	first := s.version()
	whole := []string{"1 2 3 4 5", "4 5 66 77 88"}

	// One reader looks after each of the writer's calls, and another as often as it can.
	var done atomic.Bool
	var wg sync.WaitGroup
	wg.Go(func() {
		for !done.Load() {
			s.holdsOneOf(whole...)
		}
	})
	var mu sync.Mutex
	var seen []string
	writer := s.intercepted(func(_ storeCall, do func() error) error {
		mu.Lock()
		defer mu.Unlock()
		err := do()
		seen = append(seen, s.ids("out"))
		return err
	})
	s.land("a.csv", "66,x,1", "77,y,1", "88,w,1")
	must(writer.compact())
	writer.succeeds()
	must(writer.compact())
	must(writer.restore(first))
	done.Store(true)
	wg.Wait()
	if seen = slices.Compact(seen); !slices.Equal(seen, append(whole, whole[0])) {
		t.Errorf("a reader saw %q", seen)
	}
}
