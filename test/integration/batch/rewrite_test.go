//go:build integration && linux

package batch_test

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

const (
	peopleSources = 2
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
	copies int
	random *rand.Rand
	// span is how long the command works. It shrinks whenever a moment comes too late.
	span time.Duration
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
	if len(t.showing(t.files)) < 2*peopleSources {
		t.Fatal("a search of the bytes does not find what is to be hidden")
	}
	t.random = rand.New(rand.NewPCG(15, 20))
	p := t.begin("first")
	began := time.Now()
	t.expect(0, p)
	t.span = time.Since(began)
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

// begin returns once the command has audited its intent, which is the last step before it changes anything.
func (t *trial) begin(root string) *process {
	audit := filepath.Join(t.TempDir(), "audit.jsonl")
	args := []string{"HOLONOMY_AUDIT_FILE=" + audit, "holonomy", t.command, t.at(root + "/orders/")}
	p := t.start("env", append(args, t.flags...)...)
	for p.running() {
		if info, err := os.Stat(audit); err == nil && info.Size() > 0 {
			break
		}
		time.Sleep(2 * time.Millisecond)
	}
	return p
}

// interrupt sends a signal to the command, at a seeded moment of its work on a new copy.
func (t *trial) interrupt(signal syscall.Signal) (root string, p *process) {
	for {
		root = t.newCopy()
		p = t.begin(root)
		moment := time.Duration(t.random.Float64() * float64(t.span))
		select {
		case <-time.After(moment):
			if p.Process.Signal(signal) == nil {
				return root, p
			}
		case <-p.exited:
		}
		t.expect(0, p)
		t.span = (t.span + moment) / 2
	}
}

func (t *trial) sortedRows(root string) []string {
	return slices.Sorted(slices.Values(t.read(root + "/orders/")))
}

func (t *trial) showing(files map[string][]byte) (names []string) {
	for name, content := range files {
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

// wantFinished returns the files that it has searched.
func (t *trial) wantFinished(root string, rows []string) map[string][]byte {
	t.Helper()
	t.wantRows(t.sortedRows(root), t.kept(rows))
	files := t.stored(root + "/")
	if names := t.showing(files); names != nil {
		t.Fatalf("%v still show %s", names, t.hides)
	}
	for name := range files {
		if strings.HasSuffix(name, ".tmp") {
			t.Fatalf("%s is left", name)
		}
	}
	return files
}

func TestAKilledRewriteIsFinishedByARerun(t *testing.T) {
	eachTrial(t, func(t *trial) {
		amidWork := 0
		for range 20 {
			root, p := t.interrupt(syscall.SIGKILL)
			<-p.exited
			left := t.stored(root + "/")
			t.wantWhole(root)
			t.expect(0, t.begin(root))
			finished := t.wantFinished(root, t.rows)
			if !maps.EqualFunc(left, t.files, bytes.Equal) && !maps.EqualFunc(left, finished, bytes.Equal) {
				amidWork++
			}
		}
		t.Logf("%d kills came after the first change and before the last", amidWork)
		if amidWork == 0 {
			t.Error("no kill interrupted the work")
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

		for range 3 {
			root, p := t.interrupt(syscall.SIGSTOP)
			job := t.start("holonomy", "run", t.job("landing/*.csv", root, "on_change: replace"))
			select {
			case <-job.exited:
			case <-time.After(2 * time.Second): // the stopped process may hold a directory's lock
			}
			_ = p.Process.Signal(syscall.SIGCONT) // it may have exited just before it was stopped
			t.expect(0, job)
			t.expect(0, p)
			t.wantFinished(root, want)
		}
	})
}
