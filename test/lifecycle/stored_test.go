package lifecycle

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/ports"
)

// These checks look at what is stored, while no process runs.

const versionsRemembered = 8

func (l *life) inspect(uri string, opts app.ReadOptions) ([]string, error) {
	rows, err := l.inspector.Read(l.Context(), uri, opts)
	if err != nil {
		return nil, err
	}
	return textOf(rows)
}

// settle finds out which of the possible states the table has come to, and checks each version on the way there.
func (l *life) settle(step span, hasEndedHistory bool) {
	history, err := l.inspector.TableHistory(l.Context(), l.table)
	l.ok(err)
	newest := history[0].Version
	if hasEndedHistory {
		l.oldestKept = newest
	}
	for version := l.newest + 1; version < newest; version++ {
		l.checkVersion(version, l.statesDuring(step))
	}
	l.checkVersion(newest, l.statesDuring(now()))
	l.newest = newest
	l.settled = l.versions[newest]
	l.changes = nil
	known := slices.Sorted(maps.Keys(l.versions))
	for _, version := range known[:max(0, len(known)-versionsRemembered)] {
		delete(l.versions, version)
	}
	if hasEndedHistory {
		for version, was := range l.versions {
			l.checkVersion(version, []state{was})
		}
	}
}

func (l *life) checkVersion(version int64, possible []state) {
	rows, err := l.inspect(l.table, app.ReadOptions{AtVersion: &version})
	if version < l.oldestKept && errors.Is(err, ports.ErrNotFound) {
		return
	}
	if err == nil {
		l.versions[version], err = l.match(rows, whole, now(), possible)
	}
	if err != nil {
		l.Fatalf("version %d: %v", version, err)
	}
	l.counts.add("read at a version", 1)
}

// checkLeft takes the files that an erasure or an encryption should have changed. None may be left, but for
// the strays of a rival that outlasted it and then failed. No read may show those, and a rerun must remove them.
func (l *life) checkLeft(a *attempt, files []string) (hasStrays bool) {
	if len(files) == 0 {
		return false
	}
	if !a.wasOutlasted() {
		l.Fatalf("%s succeeded, and left %q", a.name, files)
	}
	l.note("%s was outlasted, and left %q", a.name, files)
	l.counts.add("rerun for the strays of a failed rival", 1)
	l.reruns = append(l.reruns, a.operation)
	return true
}

// checkNobodyHasReturned is for all who have ever been erased.
func (l *life) checkNobodyHasReturned() {
	for name, people := range l.peopleByFile() {
		for _, p := range people {
			if l.isErased(p, now()) && !l.hasStrays[p] {
				l.Fatalf("%s is erased, and is in %s", p.name(), name)
			}
		}
	}
}

func (l *life) filesWith(p person) (names []string) {
	for name, people := range l.peopleByFile() {
		if slices.Contains(people, p) {
			names = append(names, name)
		}
	}
	return names
}

// peopleByFile covers every file below the table and the quarantine: old, staged and temporary ones, and the log.
func (l *life) peopleByFile() map[string][]person {
	byFile, byContent := map[string][]person{}, map[string][]person{}
	l.ok(filepath.WalkDir(filepath.Dir(l.table), func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content := must(os.ReadFile(name))
		people, isKnown := l.searched[string(content)]
		if !isKnown {
			people = l.peopleIn(name, content)
		}
		byFile[name] = people
		byContent[string(content)] = people
		return nil
	}))
	l.searched = byContent
	return byFile
}

var personsName = regexp.MustCompile(`person-(\d+)-`)

// peopleIn searches a file's bytes and, if it is whole Parquet, what someone with every key reads in it.
func (l *life) peopleIn(name string, content []byte) (people []person) {
	text := string(content)
	if len(content) > 4 && bytes.HasSuffix(content, []byte("PAR1")) {
		copied := filepath.Join(l.dir, "copy.parquet") // a hidden file, or one of a table, is not read by itself
		l.ok(os.WriteFile(copied, content, 0o600))
		rows, err := l.inspect(copied, app.ReadOptions{})
		if err != nil {
			l.Fatalf("%s: %v", name, err)
		}
		text += strings.Join(rows, "\n")
	}
	for _, match := range personsName.FindAllStringSubmatch(text, -1) {
		people = append(people, person(must(strconv.Atoi(match[1]))))
	}
	return people
}

// unprotectedFiles are those in which a deep verify finds fault, or an old key.
func (l *life) unprotectedFiles() (names []string) {
	for _, old := range append([]string{""}, l.oldKeys...) {
		report, err := l.admin.Verify(l.Context(), l.table, app.VerifyOptions{Deep: old == "", KeyID: old})
		if !errors.Is(err, app.ErrFindings) {
			l.ok(err)
		}
		for _, finding := range report.Findings {
			l.note("verify finds %+v", finding)
			names = append(names, must(ports.ParseLocation(finding.URI, "")).Path)
		}
	}
	return names
}

// checkQuarantine holds only after a job has run with no fault and no rival.
func (l *life) checkQuarantine() {
	got, err := l.inspect(l.quarantine, app.ReadOptions{Columns: []string{"id", "email"}})
	if !errors.Is(err, ports.ErrNotFound) {
		l.ok(err)
	}
	badRows := func(r row) string {
		if !r.isBad {
			return ""
		}
		return fmt.Sprint(r.id, " ", r.person.email())
	}
	if _, err := l.match(got, badRows, now(), []state{l.landed}); err != nil {
		l.Fatalf("the quarantine: %v", err)
	}
}
