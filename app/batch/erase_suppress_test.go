package batch_test

import (
	"errors"
	"maps"
	"strings"
	"sync"
	"testing"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/app/batch"
	"github.com/holonomy-go/holonomy/ports"
)

var ofAnnForGood = app.EraseOptions{Where: annsFilter, Suppress: true}

func TestAJobDropsAndCountsSuppressedRows(t *testing.T) {
	inEachTarget(t, func(s erasureSite) {
		s.loadPeople()
		if report := s.erases(ofAnnForGood, 4); report.ValuesSuppressed != 1 {
			s.Errorf("the report is %+v", report)
		}
		s.job.MaxInvalid = 0.2 // which her bad rows do not count against
		s.deliver("a.csv", "1,x,ANN", "2,x,", "8,x,ANN,extra", ",x,ANN", ",x,cy@example.org")
		s.deliver("b.csv", "4,y,ANN")
		for range 2 { // the second run takes the counts from the records
			var counts [][4]int64
			for _, o := range must(batch.Run(s.Context(), s.engine, []batch.Job{s.job}, batch.Options{})).Sources {
				counts = append(counts, [4]int64{o.RowsRead, o.RowsWritten, o.RowsQuarantined, o.RowsSuppressed})
			}
			if counts[0] != [4]int64{5, 1, 1, 3} || counts[1] != [4]int64{1, 0, 0, 1} {
				s.Errorf("read, written, quarantined and suppressed are %v", counts)
			}
		}
		s.isLeftWith("2", "6")
		s.hasForgottenAnn()
	})
}

func TestAJobThatCannotKeepToTheListStops(t *testing.T) {
	inEachTarget(t, func(s erasureSite) {
		s.loadPeople()
		s.erases(ofAnnForGood, 4)
		s.deliver("c.csv", "9,x,ANN")
		before := s.stored()
		withoutColumn := s.forErasure()
		withoutColumn.setColumns(`{"name": "mail", "type": "string", "tags": ["pii"]}`)
		for says, process := range map[string]erasureSite{
			"need a secret":       s.withSecret(""),
			"another hash secret": s.withSecret("fedcba9876543210"),
			`column "email"`:      withoutColumn,
		} {
			if _, err := process.run(); !errors.Is(err, ports.ErrInvalid) || !strings.Contains(err.Error(), says) {
				s.Errorf("got %v, want an error that says %q", err, says)
			}
		}
		_, err := s.withSecret("fedcba9876543210").erase(app.EraseOptions{Where: "id = 2", Suppress: true})
		if !errors.Is(err, ports.ErrInvalid) || !maps.Equal(before, s.stored()) {
			s.Errorf("an erasure under another secret gave %v, or a file has changed", err)
		}
	})
}

func TestAListOutlivesATablesUpkeep(t *testing.T) {
	s := newErasureSite(t, "")
	s.loadPeople()
	s.erases(ofAnnForGood, 4)
	must(s.convert())
	must(s.compact())
	must(s.vacuum())
	s.deliver("b.csv", "4,y,ANN", "6,y,")
	s.runs("skipped 3+3;replaced 1+0;")
	s.isLeftWith("2 3 6", "7")
}

func TestAJobIntoAPartitionKeepsToItsDatasetsList(t *testing.T) {
	s := newErasureSite(t, "")
	s.loadPeople()
	s.erases(ofAnnForGood, 4)
	s.job.Target = "out/day=2"
	s.runs("loaded 2+1;loaded 1+0;")
	s.hasForgottenAnn()
}

func TestAnErasureDuringALoad(t *testing.T) {
	inEachTarget(t, func(prepared erasureSite) {
		prepared.deliver("a.csv", "1,x,bob@example.org")
		prepared.succeeds()
		prepared.deliver("b.csv", "2,x,ANN", "3,x,", ",x,ANN", ",x,")
		// At none of these has the load an unfinished upload, for which an erasure would wait.
		for name, moment := range map[string]func(storeCall) bool{
			"its source is read":   callOf("ReadTail", "/b.csv"),
			"its list is checked":  nthCall(3, callOf("ReadTail", "suppressed.json")),
			"its files are staged": nthCall(3, callOf("ReadTail", "/b.csv")),
			"it publishes":         callOf("Move", ""),
		} {
			s := prepared.copyFor(prepared.T).forErasure()
			_, err := s.before(moment, func() { must(s.erase(ofAnnForGood)) }).run()
			s.only("out/_holonomy/suppressed.json")
			s.hasForgottenAnn()
			if err != nil {
				s.succeeds()
			}
			s.isLeftWith("1 3", "5")
			if s.Failed() {
				s.Fatalf("that was as %s, and the load gave %v", name, err)
			}
		}
	})
}

func nthCall(n int, isCounted func(storeCall) bool) func(storeCall) bool {
	var mu sync.Mutex
	return func(call storeCall) bool {
		mu.Lock()
		defer mu.Unlock()
		if !isCounted(call) {
			return false
		}
		n--
		return n == 0
	}
}

func TestSharesOfAnErasure(t *testing.T) {
	inEachTarget(t, func(s erasureSite) {
		s.loadPeople()
		const shares = 4
		erased := make([]int64, shares)
		do := func(share int) {
			opts := ofAnnForGood
			opts.Share, opts.Shares = share, shares
			erased[share] = must(s.erase(opts)).RowsErased
		}
		var wg sync.WaitGroup
		for share := range shares - 1 {
			wg.Go(func() { do(share) })
		}
		wg.Wait()
		do(shares - 1)
		if erased[0]+erased[1]+erased[2]+erased[3] != 4 {
			s.Errorf("the shares erased %v rows", erased)
		}
		s.deliver("c.csv", "6,x,ANN")
		s.succeeds()
		s.isLeftWith("2 3 5", "7")
		s.hasForgottenAnn()
	})
}
