//go:build integration && linux

package batch_test

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

const (
	peopleSources = 3
	// erased is in every file of the first load, and is the greatest value in its statistics.
	erased = marker + "@zz"
)

// A rewrite is a command that changes files in place.
type rewrite struct {
	command string
	flags   []string
	// hides is in no stored byte once the command has ended.
	hides string
}

var rewrites = []rewrite{
	{"encrypt", []string{"--contract", "tagged.json"}, marker},
	{"erase", []string{"--where", "email = '" + erased + "'"}, erased},
}

// A trial starts each of its rounds with a new copy of one plaintext lake.
type trial struct {
	*site
	rewrite
	files  map[string][]byte
	rows   []string
	clock  *moments
	copies int
}

// eachTrial runs them all at once, since a rerun mostly waits to see whether an unfinished upload still grows.
func eachTrial(t *testing.T, test func(*trial)) {
	newSite(t, directoryOnDisk) // for its settings
	t.Setenv("HOLONOMY_WRITE_COMPRESSION", "none")
	var trials sync.WaitGroup
	for _, kind := range []targetKind{directoryOnDisk, directoryInStore, tableOnDisk, tableInStore} {
		for _, r := range rewrites {
			trials.Go(func() {
				t.Run(r.command+" a "+kind.name, func(t *testing.T) { test(newTrial(&site{t, t.TempDir(), kind}, r)) })
			})
		}
	}
	trials.Wait()
}

func newTrial(s *site, r rewrite) *trial {
	s.write("tagged.json", ordersJSON)
	s.write("orders.json", strings.Replace(ordersJSON, `, "tags": ["pii"]`, "", 1))
	for n := range peopleSources {
		s.landPeople(n, 100*n, erased)
	}
	s.run(0, "holonomy", "run", s.job("landing/*.csv", "first"))
	t := &trial{site: s, rewrite: r, files: s.stored("first/")}
	t.rows = t.sortedRows("first")
	if len(t.holding("first")) < 2*peopleSources {
		t.Fatal("a search of the bytes does not find what is to be hidden")
	}
	began := time.Now()
	t.expect(0, t.begin("first"))
	t.clock = &moments{rand.New(rand.NewPCG(15, 20)), time.Since(began)}
	return t
}

// landPeople makes a source with rows for two partitions, each of which ends with the address last.
func (s *site) landPeople(source, firstID int, last string) {
	text := "id,country,email\n"
	for i, email := range []string{marker + "@a", "", marker + "@b", last} {
		text += fmt.Sprintf("%d,DE,%s\n%d,FR,%[2]s\n", firstID+2*i, email, firstID+2*i+1)
	}
	s.write(fmt.Sprintf("landing/%03d.csv", source), text)
}

func (t *trial) newCopy() (root string) {
	t.copies++
	root = fmt.Sprint("copy", t.copies)
	t.restore(root+"/", t.files)
	return root
}

func (t *trial) begin(root string) *process {
	return t.start("holonomy", append([]string{t.command, t.at(root + "/orders/")}, t.flags...)...)
}

func (t *trial) sortedRows(root string) []string {
	return slices.Sorted(slices.Values(t.read(root + "/orders/")))
}

func (t *trial) holding(root string) (names []string) {
	for name, content := range t.stored(root + "/") {
		if bytes.Contains(content, []byte(t.hides)) {
			names = append(names, name)
		}
	}
	return names
}

// kept returns the rows that the command leaves.
func (t *trial) kept(rows []string) []string {
	return slices.DeleteFunc(slices.Clone(rows), func(row string) bool {
		return t.command == "erase" && strings.Contains(row, erased)
	})
}

func (t *trial) wantRows(got, want []string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("got the rows\n%s\nwant\n%s", got, want)
	}
}

func (t *trial) wantFinished(root string, rows []string) {
	t.Helper()
	t.wantRows(t.sortedRows(root), t.kept(rows))
	for name, content := range t.stored(root + "/") {
		if bytes.Contains(content, []byte(t.hides)) || strings.HasSuffix(name, ".tmp") {
			t.Fatalf("%s/%s is left, and is temporary or shows %s", root, name, t.hides)
		}
	}
}

// moments are seeded shares of a span, which follows the machine's pace so that most fall amid the work.
type moments struct {
	random *rand.Rand
	span   time.Duration
}

func (m *moments) wait()     { time.Sleep(time.Duration((1 + m.random.Float64()) / 2 * float64(m.span))) }
func (m *moments) tooEarly() { m.span += m.span / 4 }
func (m *moments) tooLate()  { m.span -= m.span / 4 }

// isUntouched reports whether a copy is still as it was made.
func (t *trial) isUntouched(root string) bool {
	return maps.EqualFunc(t.stored(root+"/"), t.files, bytes.Equal)
}

func TestAKilledRewriteIsFinishedByARerun(t *testing.T) {
	eachTrial(t, func(t *trial) {
		root := t.newCopy()
		for kills := 0; kills < 20; {
			p := t.begin(root)
			t.clock.wait()
			p.kill()
			if t.isUntouched(root) && !p.ProcessState.Exited() {
				t.clock.tooEarly()
				continue
			}
			if p.ProcessState.Exited() {
				t.expect(0, p)
				t.clock.tooLate()
			} else {
				kills++
				t.wantWhole(root)
				t.expect(0, t.begin(root))
			}
			t.wantFinished(root, t.rows)
			root = t.newCopy()
		}
	})
}

// wantWhole lets a directory be erased from a file at a time, and a table only all at once.
func (t *trial) wantWhole(root string) {
	t.Helper()
	rows := t.sortedRows(root)
	t.wantRows(t.kept(rows), t.kept(t.rows))
	if t.isTable && len(rows) != len(t.rows) {
		t.wantRows(rows, t.kept(t.rows))
	}
}

func TestAJobReplacesASourceDuringARewrite(t *testing.T) {
	eachTrial(t, func(t *trial) {
		if t.command == "encrypt" {
			t.write("orders.json", ordersJSON)
		}
		t.landPeople(1, 1000, marker+"@new")
		t.run(0, "holonomy", "run", t.job("landing/*.csv", "fresh"))
		want := t.sortedRows("fresh")

		root := t.newCopy()
		for races := 0; races < 3; {
			p := t.begin(root)
			t.clock.wait()
			_ = p.Process.Signal(syscall.SIGSTOP) // it may have exited
			if t.isUntouched(root) {
				p.kill()
				t.clock.tooEarly()
				root = t.newCopy() // a request may have been on its way
				continue
			}
			if p.running() {
				races++
			} else {
				t.clock.tooLate()
			}
			job := t.start("holonomy", "run", t.job("landing/*.csv", root, "on_change: replace"))
			select {
			case <-job.exited:
			case <-time.After(2 * time.Second): // the stopped process may hold a directory's lock
			}
			_ = p.Process.Signal(syscall.SIGCONT)
			t.expect(0, job)
			t.expect(0, p)
			t.wantFinished(root, want)
			root = t.newCopy()
		}
	})
}
