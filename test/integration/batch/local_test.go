//go:build integration && linux

package batch_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// A killPlan says how a job's sources land, and how long its runs may live.
type killPlan struct {
	targetKind
	// A wave of sources lands whenever a run has ended by itself. A table's run commits many
	// sources at once, so without waves nearly every kill would come before its first commit.
	sources, wave int
	// longestLife is a share of the time that an undisturbed run of one wave takes.
	longestLife float64
}

func TestLocalRunsEndWithTheRowsOfAnUndisturbedOne(t *testing.T) {
	for _, plan := range []killPlan{
		{directoryOnDisk, 200, 200, 1.0 / 9},
		{tableOnDisk, 100, 10, 1.2},
		{tableInStore, 40, 4, 1.2},
	} {
		t.Run(plan.name, func(t *testing.T) {
			calm := newSite(t, plan.targetKind)
			job := calm.job("landing/*.csv", "calm")
			calm.land(0, plan.wave)
			// A server's first writes take seconds, which would let every later run outlive its kill.
			calm.run(0, "holonomy", "run", calm.job("landing/000.csv", "warm"))
			began := time.Now()
			calm.run(0, "holonomy", "run", job)
			took := time.Since(began)
			calm.land(plan.wave, plan.sources)
			calm.run(0, "holonomy", "run", job)
			want := calm.rows("calm", plan.sources)

			t.Run("killed", func(t *testing.T) {
				s := &site{t, calm.dir, plan.targetKind}
				s.killRuns(plan, took, want)
			})
			t.Run("two at once", func(t *testing.T) {
				s := &site{t, calm.dir, plan.targetKind}
				job := s.job("landing/*.csv", "rivals")
				first, second := s.start("holonomy", "run", job), s.start("holonomy", "run", job)
				s.expect(0, first)
				s.expect(0, second)
				s.sameRows("rivals", want)
			})
		})
	}
}

func (s *site) land(from, to int) {
	for n := from; n < to; n++ {
		s.write(fmt.Sprintf("landing/%03d.csv", n), orders(n))
	}
}

func (s *site) killRuns(plan killPlan, took time.Duration, want []string) {
	const kills = 20
	random := rand.New(rand.NewPCG(6, 20))
	// A job can end before the last kill. The rest then go to a new dataset.
	killed, amidWork := 0, 0
	for round := 0; killed < kills; round++ {
		root := fmt.Sprint("killed", round)
		job, progress := s.job("landing/*.csv", root), []int{}
		s.ok(os.RemoveAll(filepath.Join(s.dir, "landing")))
		landed := plan.wave
		s.land(0, landed)
		for killed < kills {
			p := s.start("holonomy", "run", job)
			time.Sleep(time.Duration(random.Float64() * plan.longestLife * float64(took)))
			p.kill()
			if !p.ProcessState.Exited() {
				killed++
				progress = append(progress, s.sourcesDone(root))
				amidWork += min(1, s.count(root+"/*/_holonomy/staging/*/*"))
				continue
			}
			s.expect(0, p)
			if landed == plan.sources {
				break
			}
			s.land(landed, landed+plan.wave)
			landed += plan.wave
		}
		s.Logf("sources done at each kill: %v", progress)
		s.land(landed, plan.sources)
		s.run(0, "holonomy", "run", job)
		s.sameRows(root, want)
		s.wantNoLeftovers(root)
	}
	s.Logf("%d kills left staged files", amidWork)
	if amidWork == 0 {
		s.Error("no kill interrupted a source")
	}
}

// sourcesDone also wants a table to show only whole sources.
func (s *site) sourcesDone(root string) int {
	if !s.isTable {
		return s.count(root + "/orders/_holonomy/state/*/*.done")
	}
	if s.count(root+"/orders/_delta_log/0*.json") == 0 {
		return 0
	}
	const goodRowsEach = rowsEach - badRowsEach
	rows := len(s.read(root+"/orders/", "--columns", "id"))
	if rows%goodRowsEach != 0 {
		s.Fatalf("%s has %d rows, so it shows a part of a source", root, rows)
	}
	return rows / goodRowsEach
}

// wantNoLeftovers first vacuums a table, in which a killed run's files stay until then.
func (s *site) wantNoLeftovers(root string) {
	if s.isTable {
		s.vacuum(root)
	}
	if n := s.count(root + "/*/_holonomy/staging/*/*"); n > 0 {
		s.Errorf("%d staged files are left", n)
	}
	if got, want := s.count(root+dataFiles), s.count("calm"+dataFiles); got != want {
		s.Errorf("%s has %d data files, and an undisturbed run leaves %d", root, got, want)
	}
}
