package source

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/holonomy-go/holonomy/app/internal/source/cell"
	"github.com/holonomy-go/holonomy/domain/contract"
)

// A mapping is [Names], ready to be applied to a header or to the keys of JSON.
type mapping struct {
	// A rule gives from[i] the name to[i], or leaves it out if that is empty.
	from, to     []string
	byName       names
	byPosition   map[int]int // the rules for #1, #2 and so on, and for the #0 that a header lacks
	ignoresExtra bool
}

func mappingOf(n Names) (*mapping, error) {
	if err := n.Validate(); err != nil {
		return nil, err
	}
	m := &mapping{byPosition: map[int]int{}, ignoresExtra: n.IgnoresExtra()}
	m.from = slices.Concat(slices.Collect(maps.Keys(n.Rename)), n.Ignore)
	slices.Sort(m.from)
	m.from = slices.Compact(m.from)
	var olds []contract.Column
	for rule, old := range m.from {
		m.to = append(m.to, n.Rename[old])
		olds = append(olds, contract.Column{Name: old})
		if position, ok := numberAfter("#", old); ok {
			m.byPosition[position] = rule
		}
	}
	m.byName = namesOf(olds)
	return m, nil
}

func numberAfter(prefix, name string) (int, bool) {
	digits, ok := strings.CutPrefix(name, prefix)
	n, err := strconv.Atoi(digits)
	return n, ok && err == nil && n >= 0 && n <= contract.MaxColumns && strconv.Itoa(n) == digits
}

func (m *mapping) isEmpty() bool { return len(m.from) == 0 && !m.ignoresExtra }

// leavesOut reports whether some column may be left out.
func (m *mapping) leavesOut() bool { return m.ignoresExtra || slices.Contains(m.to, "") }

// A label is what a column of the source is called once the rules have been applied.
type label struct {
	name    []byte
	ignored bool
	// ruled is set if a rule applied, and placed if that one went by position, and so would fit any row.
	ruled, placed bool
}

func (m *mapping) apply(rule int, placed bool) label {
	return label{name: []byte(m.to[rule]), ignored: m.to[rule] == "", ruled: true, placed: placed}
}

// ofKey labels a top-level key of JSON.
func (m *mapping) ofKey(key []byte) label {
	if rule := m.byName.find(key); rule >= 0 {
		return m.apply(rule, false)
	}
	return label{name: key}
}

// at labels a cell, counted from 1, that the header does not reach.
func (m *mapping) at(position int) (label, bool) {
	rule, ok := m.byPosition[position]
	if !ok {
		return label{}, false
	}
	return m.apply(rule, true), true
}

// ofRow labels the cells of a header. A rule that spells a cell exactly is for no other.
func (m *mapping) ofRow(row *csvRow) []label {
	labels := make([]label, len(row.cells))
	for i, c := range row.cells {
		labels[i].name = row.value(c, new([]byte))
	}
	if len(m.from) == 0 {
		return labels
	}
	spelled := make([]bool, len(m.from))
	for _, l := range labels {
		if rule, ok := m.byName.exact[string(l.name)]; ok {
			spelled[rule] = true
		}
	}
	for i, l := range labels {
		isBlank := len(cell.Trim(l.name)) == 0
		if rule, ok := m.byPosition[i+1]; ok && !spelled[rule] {
			labels[i] = m.apply(rule, true)
		} else if rule, ok := m.byName.exact[""]; ok && isBlank {
			labels[i] = m.apply(rule, true)
		} else if rule := m.byName.find(l.name); rule >= 0 && (!spelled[rule] || m.from[rule] == string(l.name)) {
			labels[i] = m.apply(rule, isBlank)
		}
	}
	return labels
}

// beyond labels the cells that a first row has and its header lacks: R's row name
// before the others, or some after them. It returns none unless rules cover them all.
func (m *mapping) beyond(inHeader, inRow int) (before, after []label) {
	if l, ok := m.at(0); ok && inRow == inHeader+1 {
		return []label{l}, nil
	}
	for position := inHeader + 1; position <= inRow; position++ {
		l, ok := m.at(position)
		if !ok {
			return nil, nil
		}
		after = append(after, l)
	}
	return nil, after
}

// isNamed reports whether the header itself names the column.
func (l label) isNamed() bool { return !l.placed && (l.ruled || len(cell.Trim(l.name)) > 0) }

// target returns the position of a label's column in the contract, or what the cell is instead.
func (l label) target(columns names) int {
	if l.ignored {
		return ignored
	}
	target := columns.find(l.name)
	if target == unknown && len(cell.Trim(l.name)) == 0 {
		return unnamed
	}
	return target
}
