package batch_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/holonomy-go/holonomy/app/batch"
	"github.com/holonomy-go/holonomy/ports"
)

func TestRerunsIntoATable(t *testing.T) {
	s := newTableSite(t)
	s.job.Replace = false
	s.land("a.csv", "1,x,1", "2,,2", "3,y,-1")
	s.land("b.csv", "4,x,1")
	s.runs("loaded 2+1;loaded 1+0;")
	s.holds("1 2 4", "3")

	s.job.Table = "" // it is known by its log
	before := s.version()
	s.land("b.csv", "4,x,1")
	s.runs("skipped 2+1;skipped 1+0;")
	s.land("a.csv", "5,z,1", "6,z,-1")
	s.fails(batch.ErrSourceChanged, "replace")
	if s.version() != before {
		t.Errorf("runs that loaded nothing made version %d", s.version())
	}

	s.job.Replace = true
	s.runs("replaced 1+1;skipped 1+0;")
	s.holds("4 5", "6")
	s.land("a.csv")
	s.runs("replaced 0+0;skipped 1+0;")
	s.holds("4", "")
	if n := s.filesIn("out/_holonomy") - s.filesIn("out/_holonomy/quarantines") + s.filesIn("bad"); n != 0 {
		t.Errorf("%d files of state or bad rows are left", n)
	}
}

func TestAFaultAtAnyCallOfAFirstLoadIntoATable(t *testing.T) {
	prepare := func(s *site) { s.land("a.csv", "1,x,1", "2,y,1", "3,y,-1") }
	atEachCall(t, prepare, func(s, faulty *site) {
		if _, err := faulty.run(); err == nil {
			s.holds("1 2", "3")
		}
		s.holdsOneOf("", "1 2")
		s.succeeds()
		s.holds("1 2", "3")
	})
}

func TestAFaultAtAnyCallOfAReplacementInATable(t *testing.T) {
	prepare := func(s *site) {
		s.land("a.csv", "1,x,1", "2,y,1", "3,y,-1")
		s.land("b.csv", "6,x,1")
		s.succeeds()
		must(s.compact())
		s.ok(os.Remove(s.path("in/b.csv")))
		s.land("a.csv", "1,x,1", "4,z,1", "5,z,-1")
	}
	atEachCall(t, prepare, func(s, faulty *site) {
		if _, err := faulty.run(); err == nil {
			s.holds("1 4 6", "5")
		}
		s.holdsOneOf("1 2 6", "1 4 6")
		s.succeeds()
		s.holds("1 4 6", "5")
		if n := s.filesIn("bad/_holonomy"); n != 0 {
			s.Errorf("%d files are still staged", n)
		}
	})
}

// A Temporal worker tries a source again through the Loader that it has.
func TestALoaderTriesASourceOfATableAgain(t *testing.T) {
	prepare := func(s *site) {
		s.land("a.csv", "1,x,1", "2,x,-1")
		s.succeeds()
		s.land("a.csv", "3,x,1", "4,x,-1")
	}
	atEachCall(t, prepare, func(s, faulty *site) {
		loader := batch.NewLoader(faulty.engine)
		_, err := loader.Load(s.Context(), s.job, "in/a.csv")
		if err != nil {
			_, err = loader.Load(s.Context(), s.job, "in/a.csv")
		}
		if err == nil {
			s.holds("3", "4")
		} else if !strings.HasSuffix(s.Name(), "death") {
			s.Errorf("the second try gave %v", err)
		}
	})
}

func TestACommitWhoseAnswerIsLost(t *testing.T) {
	s := newTableSite(t)
	s.land("a.csv", "1,x,1")
	s.intercepted(func(call storeCall, do func() error) error {
		if err := do(); err != nil || !call.makesVersion() {
			return err
		}
		return ports.ErrExists // as a store says that has tried again by itself
	}).runs("loaded 1+0;")
	if s.version() != 1 {
		t.Errorf("got version %d, want one for the table and one for its rows", s.version())
	}

	// The process dies before it can look, and the source is taken away.
	s.land("b.csv", "2,x,1", "3,x,-1")
	var isDead atomic.Bool
	s.intercepted(func(call storeCall, do func() error) error {
		if isDead.Load() && call.method != "Delete" {
			return errDead
		}
		if err := do(); err != nil || !call.makesVersion() {
			return err
		}
		isDead.Store(true)
		return errDead
	}).fails(errDead, "unknown")
	s.holds("1 2", "")
	s.ok(os.Remove(s.path("in/b.csv")))
	s.runs("skipped 1+0;resumed 1+1;")
	s.holds("1 2", "3")
}

func TestACommitThatLandsLate(t *testing.T) {
	s := newTableSite(t)
	s.land("a.csv", "1,x,1")
	s.succeeds()
	s.land("b.csv", "2,x,1", "3,x,-1")
	late, kept := s.path("out/_delta_log/00000000000000000002.json"), s.path("on its way")
	s.intercepted(func(call storeCall, do func() error) error {
		if err := do(); err != nil || !call.makesVersion() {
			return err
		}
		return errors.Join(errDead, os.Rename(late, kept))
	}).fails(errDead, "unknown")
	s.holds("1", "")
	must(s.vacuum())
	s.ok(os.Rename(kept, late))
	s.runs("skipped 1+0;resumed 1+1;")
	s.holds("1 2", "3")
}

func TestRivalRunsIntoATable(t *testing.T) {
	s := newTableSite(t)
	for _, first := range []int{10, 50} { // the second round replaces every source
		var good, bad []string
		for i := first; i < first+30; i += 3 {
			s.land(fmt.Sprint(i-first, ".csv"),
				fmt.Sprint(i, ",x,1"), fmt.Sprint(i+1, ",y,1"), fmt.Sprint(i+2, ",y,-1"))
			good = append(good, fmt.Sprint(i, i+1))
			bad = append(bad, fmt.Sprint(i+2))
		}
		var wg sync.WaitGroup
		for range 3 {
			wg.Go(s.succeeds)
		}
		wg.Wait()
		s.holds(strings.Join(good, " "), strings.Join(bad, " "))
		must(s.vacuum())
		if s.dataFiles() != 20 || s.filesIn("bad") != 10 {
			t.Errorf("there are %d data files, and %d in the quarantine", s.dataFiles(), s.filesIn("bad"))
		}
	}
}

func TestALoadThatIsOvertakenInATable(t *testing.T) {
	for name, c := range map[string]struct {
		meanwhile           func(s *site)
		statuses, good, bad string
	}{
		"by the same load": {(*site).succeeds, "skipped 1+1;skipped 1+0;", "2 4", "5"},
		"by a newer load": {func(s *site) {
			s.land("a.csv", "66,x,1", "77,x,-1")
			s.succeeds()
		}, "skipped 1+1;skipped 1+0;", "2 66", "77"},
		"by a compaction": {func(s *site) { must(s.compact()) }, "replaced 1+1;skipped 1+0;", "2 4", "5"},
		"by a vacuum":     {func(s *site) { must(s.vacuum()) }, "replaced 1+1;skipped 1+0;", "2 4", "5"},
		"by a restore":    {func(s *site) { must(s.restore(0)) }, "loaded 1+1;skipped 1+0;", "4", "5"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newTableSite(t)
			s.land("a.csv", "1,x,1", "3,x,-1")
			s.land("b.csv", "2,x,1")
			s.succeeds()
			s.land("a.csv", "4,x,1", "5,x,-1")
			s.beforeItCommits(func() { c.meanwhile(s) }).runs(c.statuses)
			s.holds(c.good, c.bad)
		})
	}
}

func TestBadRowsThatLandAfterTheirReplacement(t *testing.T) {
	for _, answer := range []error{nil, errDead} {
		s := newTableSite(t)
		s.land("a.csv", "1,x,1", "2,x,-1")
		slow := s.through(hookedStore{ObjectStore: s.ObjectStore, move: func(from, to ports.Location) error {
			content := must(os.ReadFile(from.FilePath()))
			s.land("a.csv", "33,x,1", "44,x,-1")
			s.runs("replaced 1+1;")
			s.ok(os.WriteFile(to.FilePath(), content, 0o600))
			if answer != nil {
				panic(answer)
			}
			return nil
		}})
		if _, err := slow.run(); err != nil {
			s.runs("skipped 1+1;")
		}
		s.holds("33", "44")
	}
}

func TestReplacingAfterTheOldLogIsGone(t *testing.T) {
	s := newTableSite(t)
	for i := range 8 {
		s.land(fmt.Sprint(i, ".csv"), fmt.Sprint(i, ",x,1"))
		s.succeeds()
	}
	must(s.compact())
	must(s.vacuum())
	for version := range 11 {
		s.ok(os.Remove(s.path(fmt.Sprintf("out/_delta_log/%020d.json", version))))
	}
	s.runs(strings.Repeat("skipped 1+0;", 8))
	for _, i := range []int{0, 3, 7} {
		s.land(fmt.Sprint(i, ".csv"), fmt.Sprint(80+i, ",x,1"))
	}
	s.succeeds()
	s.holds("1 2 4 5 6 80 83 87", "")
	must(s.compact())
	must(s.vacuum())
	s.land("3.csv")
	s.land("4.csv")
	s.succeeds()
	s.holds("1 2 5 6 80 87", "")
}

func TestManySmallSourcesMakeFewCommits(t *testing.T) {
	const sources = 200
	s := newTableSite(t)
	var ids []int
	for i := range sources {
		s.land(fmt.Sprint(i, ".csv"), fmt.Sprint(i, ",x,1"))
		ids = append(ids, i)
	}
	s.succeeds()
	s.has(ids...)
	if s.version() > sources/10 {
		t.Errorf("%d sources made %d commits", sources, s.version())
	}
}

func TestASourceThatFailsLeavesTheOthersTheirCommit(t *testing.T) {
	s := newTableSite(t)
	s.land("a.csv", "1,x,1")
	s.land("b.csv", "2,x,1", `3,"",1`, "4,x,-1")
	s.fails(ports.ErrInvalid, "the empty string")
	s.holds("1", "")
	if s.dataFiles() != 1 || s.filesIn("bad") != 0 {
		t.Errorf("there are %d data files, and %d in the quarantine", s.dataFiles(), s.filesIn("bad"))
	}

	// The old rows of one source are in a merged file that cannot be read.
	s.land("b.csv", "2,x,1")
	s.succeeds()
	must(s.compact())
	must(s.vacuum())
	merged := s.only("out/k=x/*")
	content := must(os.ReadFile(merged))
	s.ok(os.WriteFile(merged, nil, 0o600))
	s.land("b.csv", "55,x,1")
	s.land("c.csv", "6,x,1")
	s.runs("skipped 1+0;failed 0+0;loaded 1+0;")
	s.ok(os.WriteFile(merged, content, 0o600))
	s.holds("1 2 6", "")
}

func TestPartitionValuesComeBackFromATable(t *testing.T) {
	s := newTableSite(t)
	rows, want := []string{"99,,1"}, []string{`{"id":99,"k":null}`}
	for i, v := range []string{"../x", "a/b", "a=b", "a b+c:d", "größe", "__HIVE_DEFAULT_PARTITION__", "%41", ".."} {
		rows = append(rows, fmt.Sprintf("%d,%q,1", i, v))
		want = append(want, fmt.Sprintf(`{"id":%d,"k":%q}`, i, v))
	}
	slices.Sort(want)
	s.land("a.csv", rows...)
	s.land("b.csv", rows...)
	s.succeeds()
	must(s.compact())
	s.land("b.csv")
	s.succeeds()
	must(s.vacuum())
	if got := s.rows("out", "id", "k"); !slices.Equal(got, want) || s.dataFiles() != len(rows) {
		t.Errorf("got %v in %d files, want %v", got, s.dataFiles(), want)
	}
}

const payColumn = `{"name": "pay", "type": "int32", "key_id": "hr"}`

func TestACompatibleContractEvolvesATable(t *testing.T) {
	s := newTableSite(t)
	s.land("a.csv", "1,x,1")
	s.succeeds()
	s.setColumns(`{"name": "note", "type": "string", "key_id": "notes"}, ` + payColumn)
	s.ok(os.WriteFile(s.path("in/b.csv"), []byte("id,k,note,pay\n2,x,new,5\n"), 0o600))
	s.runs("skipped 1+0;loaded 1+0;")
	want := []string{`{"id":1,"k":"x","note":null,"pay":1}`, `{"id":2,"k":"x","note":"new","pay":5}`}
	for range 2 {
		if got := s.rows("out"); !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
		must(s.compact())
	}
}

func TestAContractThatATableCannotTakeIsRefusedAtPlanning(t *testing.T) {
	s := newTableSite(t)
	s.land("a.csv", "1,x,1")
	s.succeeds()
	beside := func(column string) string { return payColumn + `, {"name": "n", ` + column + "}" }
	for says, columns := range map[string]string{
		`"pay" is removed`:             `{"name": "wage", "type": "int32"}`,
		`"pay" stops being encrypted`:  `{"name": "pay", "type": "int32"}`,
		`"pay" changes from int32`:     `{"name": "pay", "type": "string", "key_id": "hr"}`,
		`"pay" widens from int32`:      `{"name": "pay", "type": "int64", "key_id": "hr"}`,
		`"pay" becomes required`:       `{"name": "pay", "type": "int32", "key_id": "hr", "required": true}`,
		`"n" is added and required`:    beside(`"type": "int32", "required": true`),
		"the nearest is int64":         beside(`"type": "uint32"`),
		"the nearest is timestamp_us":  beside(`"type": "timestamp_ns"`),
		"the nearest is decimal(38,2)": beside(`"type": "decimal(50,2)"`),
	} {
		s.setColumns(columns)
		_, err := batch.Plan(t.Context(), s.engine, s.job)
		if !errors.Is(err, ports.ErrInvalid) || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %s", err, says)
		}
	}
	s.setColumns(payColumn)
	s.job.PartitionBy = []string{"id"}
	s.fails(ports.ErrInvalid, `is partitioned by ["k"]`)
}

func TestALoadIsRefusedIfARivalHasEncryptedItsColumn(t *testing.T) {
	s := newTableSite(t)
	s.setColumns(`{"name": "pay", "type": "int32"}`)
	s.land("a.csv", "1,x,1")
	s.succeeds()
	s.land("b.csv", "2,x,1")
	rival := s.through(s.ObjectStore)
	rival.setColumns(payColumn)
	rival.job.Source = "in/c.csv"
	s.beforeItCommits(func() {
		s.land("c.csv", "3,x,1")
		rival.succeeds()
	}).fails(ports.ErrInvalid, "stops being encrypted")
	if s.holds("1 3", ""); s.dataFiles() != 2 {
		t.Errorf("there are %d data files", s.dataFiles())
	}
}

func TestANewTableIsRefusedBeforeAnythingIsWritten(t *testing.T) {
	s := newTableSite(t)
	s.land("a.csv", "1,x,1")
	s.job.Table = "iceberg"
	s.fails(ports.ErrInvalid, "the only one is delta")
	s.job.Table = "delta"
	s.setColumns(`{"name": "pay", "type": "uint8"}`)
	s.fails(ports.ErrInvalid, "the nearest is int16")
	if s.filesIn("") != 1 {
		t.Errorf("there are %d files", s.filesIn(""))
	}

	s.job.Table = ""
	s.succeeds()
	s.job.Table = "delta"
	s.setColumns(payColumn)
	s.fails(ports.ErrInvalid, "convert it")
}

func TestATableNeedsAStoreThatHonoursConditions(t *testing.T) {
	s := newTableSite(t)
	s.land("a.csv", "1,x,1")
	careless := s.through(hookedStore{
		ObjectStore: s.ObjectStore,
		create: func(at ports.Location, _ ports.CreateOptions) (ports.Upload, error) {
			return s.Create(t.Context(), at, ports.CreateOptions{})
		},
	})
	careless.fails(ports.ErrInvalid, "conditional writes")
	careless.job.OneRunAtATime = true
	careless.runs("loaded 1+0;")
	if _, err := careless.restore(0); !errors.Is(err, ports.ErrInvalid) {
		t.Errorf("a restore gave %v", err)
	}
	s.holds("1", "")
}
