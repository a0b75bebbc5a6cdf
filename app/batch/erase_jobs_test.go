package batch_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/ports"
)

var ofAnn = app.EraseOptions{Where: annsFilter}

func TestErasingFromAJobsTarget(t *testing.T) {
	inEachTarget(t, func(s erasureSite) {
		s.loadPeople()
		before := s.stored()
		if holders := s.holders(); len(holders) != 3 {
			s.Fatalf("at first she is in %q", holders)
		}
		dry := ofAnn
		dry.DryRun = true
		planned := s.erases(dry, 4)
		if !maps.Equal(before, s.stored()) {
			s.Error("the dry run changed a file")
		}

		report := s.erases(ofAnn, 4)
		if !slices.Equal(report.Rewritten, planned.Rewritten) || report.FilesRewritten != 3 ||
			report.FilesUnchanged != 1 || (len(report.HistoryRemoved) == 1) != (s.job.Table != "") {
			s.Errorf("the report is %+v, and the dry run's %+v", report, planned)
		}
		s.isLeftWith("2 3 5", "7")
		s.hasForgottenAnn()
		if !s.said.has("sources that these rows were loaded from") {
			s.Error("there is no warning of the sources")
		}

		after := s.stored()
		s.runs("skipped 3+3;skipped 2+0;")
		s.erases(ofAnn, 0)
		if !maps.Equal(after, s.stored()) {
			s.Error("a rerun changed a file")
		}
		s.deliver("a.csv", "6,x,dee@example.org")
		s.runs("replaced 1+0;skipped 2+0;")
		s.isLeftWith("5 6", "")
	})
}

func TestNoStatisticOrOldVersionOutlivesAnErasure(t *testing.T) {
	s := newErasureSite(t, "delta")
	s.setColumns(`{"name": "email", "type": "string"}`)
	s.loadPeople()
	must(s.compact())
	for i := range 10 { // so that there is a checkpoint
		s.deliver("c.csv", fmt.Sprintf("%d,z,ANN", 60+i))
		s.succeeds()
	}
	s.deliver("c.csv", "6,z,dee@example.org")
	s.succeeds()
	if !slices.ContainsFunc(s.holders(), func(name string) bool { return strings.Contains(name, "_delta_log") }) {
		t.Fatal("at first she is in no statistic")
	}
	old := s.version()
	s.erases(ofAnn, 4)
	s.hasForgottenAnn()
	s.isLeftWith("2 3 5 6", "7")
	if _, err := s.restore(old); err == nil {
		t.Error("a version from before was restored")
	}
	s.deliver("b.csv", "7,x,")
	s.runs("skipped 3+3;replaced 1+0;skipped 1+0;")
	s.isLeftWith("2 3 6 7", "7")
}

func TestNoStatisticOutlivesAnErasureFromADirectory(t *testing.T) {
	s := newErasureSite(t, "")
	s.setColumns(`{"name": "email", "type": "string"}`)
	s.loadPeople()
	s.erases(ofAnn, 4)
	s.hasForgottenAnn()
	s.only("out/k=y/*.parquet") // which has no row left
}

func TestAPersonWhoIsOnlyInATablesPast(t *testing.T) {
	for _, isVacuumed := range []bool{false, true} {
		s := newErasureSite(t, "delta")
		s.setColumns(`{"name": "email", "type": "string"}`)
		s.deliver("a.csv", "1,x,ANN")
		s.succeeds()
		s.deliver("a.csv", "2,x,bob@example.org")
		s.succeeds()
		if isVacuumed {
			must(s.vacuum())
		}
		s.erases(ofAnn, 0)
		s.hasForgottenAnn()
		s.isLeftWith("2", "")
	}
}

// Each source has a bad row that names her, and then one that does not.
var badRowsOfAnn = map[string][]string{
	"cells.csv":   {"1,x,ANN,extra", "2,x,joANN,extra"},
	"quoted.csv":  {`1,x,"""ANN""",extra`, `2,x,"""bob""",extra`},
	"slipped.csv": {"ANN,x,1", "bob,x,2"},
	"typed.csv":   {"one,x,ANN", "two,x,"},
	"latin.csv":   {"1,\xe9,ANN,extra", "2,\xe9,bob,extra"},
	"cut.jsonl":   {"", `{"id": 1, "email": "ANN"`, `{"id": 2, "email": "joANN"`},
	"key.jsonl":   {"", `{"id": 1, "mail": "ANN"}`, `{"id": 2, "mail": "bob"}`},
	"list.jsonl":  {"", `{"id": 1, "email": ["to:\nANN"]}`, `{"id": 2, "email": ["bob"]}`},
	"escape.jsonl": {
		"", `{"id": 1, "email": "aa-marker\u0040example.org"`, `{"id": 2, "email": "bob\u0040example.org"`,
	},
	"twice.jsonl": {"", `{"k": "` + "\xe9" + `", "email": "aa-marker\u0040example.org"`, `{"k": "` + "\xe9"},
}

func TestBadRowsAreFoundInAnySpelling(t *testing.T) {
	s := newErasureSite(t, "")
	deliverAll := func(prefix string) {
		for name, rows := range badRowsOfAnn {
			s.deliver(prefix+name, rows...)
		}
		s.succeeds()
	}
	others := func(n int) string { return strings.TrimSpace(strings.Repeat("3 ", n*len(badRowsOfAnn))) }
	deliverAll("")
	s.erases(app.EraseOptions{Column: "email", Values: []string{ann}, Suppress: true}, int64(len(badRowsOfAnn)))
	s.isLeftWith("", others(1))
	deliverAll("again-")
	s.isLeftWith("", others(2))
	s.hasForgottenAnn()
}

func TestANumberInABadRowIsFoundInAnySpelling(t *testing.T) {
	s := newErasureSite(t, "")
	s.deliver("a.csv", "7,x,a,extra", "0007,x,b,extra", "7.0,x,c,extra", "17,x,07/07/2026,extra", "7.5,x,e")
	s.succeeds()
	s.erases(app.EraseOptions{Where: "id = 7"}, 3)
	s.isLeftWith("", "5 6")
}

func TestABadRowIsJudgedByWhatCouldBeRead(t *testing.T) {
	s := newErasureSite(t, "")
	s.deliver("a.jsonl", `{"id": 9, "other": 1}`, `{"id": 1, "other": 1}`, `{"id": 9`, `{"id": "nine"}`, `{"k": "x"}`)
	s.succeeds()
	s.erases(app.EraseOptions{Where: "id > 5 OR id IS NULL"}, 2)
	s.isLeftWith("", "2 3 4")
	if !s.said.has("whether they meet the filter: 2;") {
		t.Errorf("the warnings are\n%s", &s.said.text)
	}
}

func TestABadRowThatMayNotMeetTheWholeFilterStays(t *testing.T) {
	s := newErasureSite(t, "")
	s.deliver("a.csv", "1,x,a,extra")
	s.succeeds()
	s.erases(app.EraseOptions{Where: "k = 'x' AND id > 5"}, 0)
	s.isLeftWith("", "2")
	if !s.said.has("whether they meet the filter: 1;") {
		t.Errorf("the warnings are\n%s", &s.said.text)
	}
}

func TestErasingWhatKilledRunsLeft(t *testing.T) {
	for name, c := range map[string]struct {
		table string
		death func(storeCall) bool
	}{
		"before its record":    {"", callOf("Commit", "/1.json")},
		"before its moves":     {"", callOf("Move", "")},
		"before its commit":    {"delta", callOf("Commit", "00001.json")},
		"before its bad rows'": {"delta", callOf("Move", "")},
	} {
		t.Run(name, func(t *testing.T) {
			s := newErasureSite(t, c.table)
			s.deliver("a.csv", "1,x,ANN", "2,x,bob@example.org", "8,x,ANN,extra", ",x,cy@example.org")
			if _, err := s.dyingAt(c.death).run(); err == nil || len(s.holders()) != 2 {
				t.Fatalf("the run gave %v, and left her in %q", err, s.holders())
			}
			must(s.erase(ofAnnForGood))
			s.hasForgottenAnn()
			s.succeeds()
			s.isLeftWith("2", "5")
		})
	}
}

func TestErasingByAPartition(t *testing.T) {
	inEachTarget(t, func(s erasureSite) {
		s.deliver("a.csv", "1,secret,ANN", "2,x,bob@example.org", ",secret,ANN", "3,,")
		s.succeeds()
		s.deliver("b.csv", "4,secret,ANN", "5,x,")
		records := func(call storeCall) bool { return call.makesVersion() || callOf("Commit", "/1.json")(call) }
		_, _ = s.dyingAt(records).run()
		must(s.erase(app.EraseOptions{Where: "k = 'secret'", Suppress: true}))
		s.hasForgottenAnn()
		if s.said.has("secret") || !s.said.has("k=***/") || !s.said.has("stay in the names of directories") {
			s.Errorf("the Engine said\n%s", &s.said.text)
		}
		s.succeeds()
		s.isLeftWith("2 3 5", "")
	})
}

func TestAnErasureLeavesAnotherTargetsBadRows(t *testing.T) {
	s := newErasureSite(t, "")
	s.deliver("a.csv", "1,x,ANN", ",x,ANN")
	s.succeeds()
	other := s.forErasure()
	other.job.Target = "other"
	other.succeeds()
	s.erases(ofAnn, 2)
	s.isLeftWith("", "3")
}

func TestAFaultAtAnyCallOfAnErasure(t *testing.T) {
	for name, c := range map[string]struct {
		table, badLines string
		opts            app.EraseOptions
	}{
		"a directory": {"", "5", ofAnnForGood},
		"a table":     {"delta", "", ofAnn}, // whose quarantine and list are as a directory's
	} {
		t.Run(name, func(t *testing.T) {
			var before map[string]string
			atEachCall(t, func(plain *site) {
				plain.setUpForErasure(c.table)
				s := plain.forErasure()
				rows := []string{"1,x,ANN", "2,x,bob@example.org", ",x,ANN", ",x,"}
				if c.badLines == "" {
					rows = rows[:2]
					s.job.Quarantine = ""
				}
				s.deliver("a.csv", rows...)
				s.succeeds()
				before = s.stored()
			}, func(plain, faulty *site) {
				s := plain.forErasure()
				if _, err := faulty.forErasure().erase(c.opts); err != nil { // else it must be complete
					if maps.Equal(before, s.stored()) {
						return
					}
					s.holdsOneOf("1 2", "2")
					must(s.erase(c.opts))
				}
				s.hasForgottenAnn()
				s.isLeftWith("2", c.badLines)
				if c.opts.Suppress {
					s.only("out/_holonomy/suppressed.json")
				}
			})
		})
	}
}

// isTurningPoint is true where an erasure lists its target, or changes the dataset.
func isTurningPoint(call storeCall) bool {
	isChange := call.method == "Commit" && !strings.Contains(call.at.Path, "_probe")
	return isChange || (call.method == "List" && strings.HasSuffix(call.at.Path, "/out/"))
}

func TestAJobReplacesASourceDuringAnErasure(t *testing.T) {
	inEachTarget(t, func(prepared erasureSite) {
		prepared.deliver("a.csv", "1,x,ANN", "2,x,bob@example.org", ",x,ANN", ",x,")
		prepared.succeeds()
		prepared.deliver("a.csv", ",x,", "3,x,ANN", "4,x,bob@example.org", ",x,ANN")
		for n, wasMet := 1, true; wasMet; n++ {
			s := prepared.copyFor(prepared.T).forErasure()
			wasMet = false
			must(s.before(nthCall(n, isTurningPoint), func() {
				wasMet = true
				s.succeeds()
			}).erase(ofAnnForGood))
			if wasMet {
				s.isLeftWith("4", "2")
				s.hasForgottenAnn()
			}
			if s.Failed() {
				s.Fatalf("that was at call %d", n)
			}
		}
	})
}

// A modelRow has no email if that is 0.
type modelRow struct{ id, email int }

func (r modelRow) csv(k int) string {
	if r.email == 0 {
		return fmt.Sprintf("%d,k%d,", r.id, k)
	}
	return fmt.Sprintf("%d,k%d,p%d@example.org", r.id, k, r.email)
}

// An erasureModel says what a target holds after loads and erasures.
type erasureModel struct {
	erasureSite
	random     *rand.Rand
	bySource   map[string][]modelRow
	suppressed map[int]bool
	lastID     int
}

func (m *erasureModel) load() {
	name := fmt.Sprintf("%d.csv", m.random.IntN(3))
	m.bySource[name] = nil
	var lines []string
	for range 1 + m.random.IntN(12) {
		m.lastID++
		row := modelRow{m.lastID, m.random.IntN(8)}
		lines = append(lines, row.csv(m.random.IntN(2)))
		if !m.suppressed[row.email] {
			m.bySource[name] = append(m.bySource[name], row)
		}
	}
	m.deliver(name, lines...)
	m.succeeds()
}

func (m *erasureModel) eraseSome() {
	email, id := 1+m.random.IntN(7), m.random.IntN(m.lastID)
	address := fmt.Sprintf("p%d@example.org", email)
	opts := app.EraseOptions{Column: "email", Values: []string{address}}
	goes := func(r modelRow) bool { return r.email == email }
	switch m.random.IntN(3) {
	case 0:
		opts.Suppress = true
		m.suppressed[email] = true
	case 1:
		opts = app.EraseOptions{Where: fmt.Sprintf("email <> '%s' AND id BETWEEN %d AND %d", address, id, id+5)}
		goes = func(r modelRow) bool { return r.email != 0 && r.email != email && r.id >= id && r.id <= id+5 }
	}
	erased := 0
	for name, rows := range m.bySource {
		m.bySource[name] = slices.DeleteFunc(rows, goes)
		erased += len(rows) - len(m.bySource[name])
	}
	m.erases(opts, int64(erased))
}

func (m *erasureModel) check() {
	var want []string
	for _, rows := range m.bySource {
		for _, r := range rows {
			want = append(want, strconv.Itoa(r.id))
		}
	}
	got := strings.Fields(m.ids("out"))
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		m.Fatalf("got %v, want %v", got, want)
	}
}

func TestLoadsAndErasuresAgreeWithAModel(t *testing.T) {
	for seed := range uint64(2) {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			m := &erasureModel{
				erasureSite: newErasureSite(t, []string{"", "delta"}[seed%2]), random: rand.New(rand.NewPCG(seed, 1)),
				bySource: map[string][]modelRow{}, suppressed: map[int]bool{},
			}
			m.load()
			for range 24 {
				switch step := m.random.IntN(5); {
				case step < 2:
					m.load()
				case step == 2 && m.job.Table != "":
					must(m.compact())
				default:
					m.eraseSome()
				}
				m.check()
			}
		})
	}
}

// A writer that outlasts an erasure can put a commit back into the log, and be killed before it takes that out.
func TestAnErasureRemovesAStrayCommit(t *testing.T) {
	s := newErasureSite(t, "delta")
	s.setColumns(`{"name": "email", "type": "string"}`)
	s.deliver("a.csv", "1,x,ANN", "2,x,bob@example.org")
	s.succeeds()
	const commit = "out/_delta_log/00000000000000000001.json"
	stray := s.stored()[commit]
	s.erases(ofAnn, 1)
	s.ok(os.WriteFile(s.path(commit), []byte(stray), 0o600))
	if !slices.Equal(s.holders(), []string{commit}) {
		t.Fatalf("at first she is in %q", s.holders())
	}
	s.erases(ofAnn, 0)
	s.hasForgottenAnn()
}

func TestAnErasureDiscardsAnUploadThatBeganMeanwhile(t *testing.T) {
	s := newErasureSite(t, "delta")
	s.deliver("a.csv", "1,x,ANN", "2,x,bob@example.org")
	s.succeeds()
	beginUpload := func() {
		at := must(ports.ParseLocation(s.path("out/k=x/late.parquet"), ""))
		upload := must(s.Create(t.Context(), at, ports.CreateOptions{}))
		t.Cleanup(func() { s.ok(upload.Abort()) })
		must(upload.Write([]byte(ann)))
	}
	s.before(storeCall.makesVersion, beginUpload).erases(ofAnn, 1)
	s.hasForgottenAnn()
}
