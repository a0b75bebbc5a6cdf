package lifecycle

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

const sources = 3

// notes are columns that begin as plaintext, and become sensitive one by one.
var notes = []string{"note1", "note2", "note3"}

// A person is in several rows. Nobody is never erased.
type person int

const nobody person = 0

func (p person) name() string  { return fmt.Sprintf("person-%d-", p) }
func (p person) email() string { return p.name() + "@example.org" }

type row struct {
	id      int
	country string
	person  person
	// isBad is set if the row breaks the contract, and so belongs in the quarantine.
	isBad bool
}

// cells has the person's name in a column that stays plaintext too, so that statistics show it.
func (r row) cells() []string {
	amount := r.id
	if r.isBad {
		amount = -1
	}
	cells := []string{fmt.Sprint(r.id), r.country, r.person.email(), r.person.name(), fmt.Sprint(amount)}
	for _, note := range notes {
		cells = append(cells, fmt.Sprintf("%s-of-%d", note, r.id))
	}
	return cells
}

// An edition is one delivery of a source. Its first row is nobody's, and every reader sees that.
type edition struct{ rows []row }

// A state is a version of the model: the edition that is loaded of each source, or nil.
type state [sources]*edition

func (s state) rows() (all []row) {
	for _, e := range s {
		if e != nil {
			all = append(all, e.rows...)
		}
	}
	return all
}

// A span is when something ran.
type span struct{ start, end time.Time }

func now() span { return span{time.Now(), time.Now()} }

func (s span) isBefore(other span) bool { return s.end.Before(other.start) }
func (s span) overlaps(other span) bool { return !s.isBefore(other) && !other.isBefore(s) }

// A change happens at one moment of its span. Unless it is sure, it may not happen at all.
type change struct {
	span
	isSure bool
	apply  func(state) state
}

// An erasure runs from its first attempt until one succeeds. Meanwhile each of its rows may be there or not.
type erasure struct {
	span
	isDone bool
}

// A model says what a table may hold.
type model struct {
	// settled is the state before the changes, which may have happened in any order.
	settled  state
	changes  []change
	erasures map[person]erasure
}

// statesDuring returns every state that the table may have had at some moment of a span.
func (m *model) statesDuring(when span) []state {
	type progress struct {
		state   state
		applied uint64 // a bit for each change
	}
	var over uint64
	for i, c := range m.changes {
		if c.isSure && c.isBefore(when) {
			over |= 1 << i
		}
	}
	states, seen := map[state]bool{}, map[progress]bool{}
	var explore func(progress)
	explore = func(p progress) {
		if seen[p] {
			return
		}
		seen[p] = true
		if p.applied&over == over {
			states[p.state] = true
		}
		for i, c := range m.changes {
			if p.applied&(1<<i) == 0 && !when.isBefore(c.span) {
				explore(progress{c.apply(p.state), p.applied | 1<<i})
			}
		}
	}
	explore(progress{state: m.settled})
	return slices.Collect(maps.Keys(states))
}

func (m *model) isErased(p person, when span) bool {
	return m.erasures[p].isDone && m.erasures[p].isBefore(when)
}

func (m *model) mayBeErased(p person, when span) bool {
	e, hasBegun := m.erasures[p]
	return hasBegun && !when.isBefore(e.span)
}

// A view gives a row as some reader sees it, or "" if it is hidden.
type view func(row) string

// match returns the one of some states that a read has shown.
func (m *model) match(got []string, as view, when span, states []state) (state, error) {
	var differences []string
	for _, s := range states {
		lacking, extra := m.compare(got, as, when, s)
		if len(lacking)+len(extra) == 0 {
			return s, nil
		}
		differences = append(differences, fmt.Sprintf("\n\tit lacks %q, and should not have %q", lacking, extra))
	}
	return state{}, fmt.Errorf("it is none of the %d possible versions: %s", len(states), differences)
}

func (m *model) compare(got []string, as view, when span, s state) (lacking, extra []string) {
	extra = slices.Clone(got)
	for _, r := range s.rows() {
		want := as(r)
		if want == "" || m.isErased(r.person, when) {
			continue
		}
		if i := slices.Index(extra, want); i >= 0 {
			extra = slices.Delete(extra, i, i+1)
		} else if !m.mayBeErased(r.person, when) {
			lacking = append(lacking, want)
		}
	}
	return lacking, extra
}
