package source

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/internal/remedy"
	"github.com/holonomy-go/holonomy/ports"
)

// placeholder starts the name that a draft gives a column of a file with no header.
const placeholder = "column_"

const (
	fewerThanContract = "has fewer cells than the contract has columns"
	moreThanContract  = "has more cells than the contract has columns; quote the cells that hold the delimiter"
)

// goByPosition makes the rules those of a file with no header, whose columns have only positions.
func (m *mapping) goByPosition() error {
	m.byPosition = map[int]int{}
	for rule, old := range m.from {
		position, ok := numberAfter("#", old)
		if !ok {
			position, _ = numberAfter(placeholder, fold(old))
		}
		if position < 1 || position > contract.MaxColumns {
			return ports.Errorf(ports.ErrInvalid,
				"a file with no header has no column %q to rename or ignore; give a position, such as #1", old)
		}
		if _, taken := m.byPosition[position]; taken {
			return ports.Errorf(ports.ErrInvalid, "column #%d is renamed or ignored twice; keep one", position)
		}
		m.byPosition[position] = rule
	}
	return nil
}

// inOrder returns a target for each cell of a row that has all the contract's
// columns. Those that no rule places take the remaining cells in order.
func (m *mapping) inOrder(c *contract.Contract) (targets []int, err error) {
	columns := namesOf(c.Columns)
	placed := map[int]bool{}
	for _, position := range slices.Sorted(maps.Keys(m.byPosition)) {
		l, _ := m.at(position)
		target := l.target(columns)
		if target >= 0 && placed[target] {
			return nil, violation(c, contract.Violation{Column: string(l.name), Detail: "appears twice"})
		} else if target == unknown && !m.ignoresExtra {
			return nil, violation(c, contract.Violation{
				Column: string(l.name), Detail: "is not in the contract", Remedies: remedy.Set(remedy.ExtraColumn),
			})
		}
		placed[target] = true
	}
	for next, missing := 0, len(c.Columns); missing > 0; {
		var target int
		if l, ok := m.at(len(targets) + 1); ok {
			target = l.target(columns)
		} else {
			for placed[next] {
				next++
			}
			if next < len(c.Columns) {
				target, placed[next] = next, true
			} else {
				target = unnamed
			}
		}
		if targets = append(targets, target); target >= 0 {
			missing--
		}
	}
	return targets, nil
}

func violation(c *contract.Contract, v contract.Violation) error {
	v.Rule = contract.RuleUnexpectedColumn
	return &contract.ViolationError{Contract: c.Name, Violations: []contract.Violation{v}}
}

// assumeHeader stands in for the header that a file lacks, and leaves the input at its first row.
func (d *dialect) assumeHeader(in *input, c *contract.Contract) (*header, error) {
	targets, err := d.mapping.inOrder(c)
	if err != nil {
		return nil, err
	}
	layouts, err := d.sketchLayouts(in)
	if err != nil {
		return nil, err
	}
	l, width, err := d.evenest(layouts, func(width int) bool {
		_, after := d.mapping.beyond(len(targets), width)
		return width == len(targets) || width > len(targets) && (d.mapping.ignoresExtra || after != nil)
	})
	if err != nil {
		return nil, err
	}
	h := &header{marks: d.marks(l.delimiter), targets: targets, line: 1, assumed: true}
	if width == 0 && len(l.rows) > 0 && !l.rows[0].broken {
		return nil, violation(c, wrongWidth(layouts, len(targets)))
	}
	if width > contract.MaxColumns {
		return nil, errWideHeader
	}
	if len(l.rows) > 0 && h.isHeader(in.text[l.rows[0].start:], c) {
		return nil, violation(c, contract.Violation{Detail: fmt.Sprintf(
			"line %d is a header, though the file is said to have none; do not say so, or remove it", l.rows[0].line)})
	}
	for len(h.targets) < width {
		h.targets = append(h.targets, unknown)
	}
	for i, target := range h.targets {
		if l, _ := d.mapping.at(i + 1); target == unknown && !l.ignored {
			h.extras.addCell(i)
		}
		if target == unknown {
			h.targets[i] = ignored
		}
	}
	if hint := excelHint.Find(in.text[:min(len(in.text), 8)]); hint != nil {
		in.text, h.line = in.text[skipBreak(in.text, len(hint)-1):], 2
	}
	h.accept(c)
	// Programs write such files, and not spreadsheets, whose blank rows are no data.
	h.blankIsNull = allOptional(h.columns)
	return h, nil
}

func wrongWidth(layouts []layout, want int) contract.Violation {
	widest := layouts[0].rows[0]
	for _, l := range layouts {
		if len(l.rows) > 0 && l.rows[0].count > widest.count {
			widest = l.rows[0]
		}
	}
	v := contract.Violation{Remedies: remedy.Set(remedy.Delimiter), Detail: fmt.Sprintf(
		"line %d has %d cells where %d are expected, since with no header they are the contract's columns in order",
		widest.line, widest.count, want)}
	if widest.count > want {
		v.Remedies = remedy.Set(remedy.IgnorePosition)
	}
	return v
}

// isHeader reports whether the first row of a text names several of the contract's columns, and mostly those.
func (h *header) isHeader(text []byte, c *contract.Contract) bool {
	var row csvRow
	row.split(text, h.marks, contract.MaxColumns)
	var probe header
	probe.match(&row, namesOf(c.Columns), new(mapping))
	return probe.matched > 1 && 2*probe.matched > probe.named
}

// commonestWidth returns, of the counts of cells that fit, the one that most rows have, and how many have it.
func (l *layout) commonestWidth(fits func(width int) bool) (width, rows int) {
	rowsOf := map[int]int{}
	for _, r := range l.rows {
		if r.broken || !fits(r.count) {
			continue
		}
		if rowsOf[r.count]++; rowsOf[r.count] > rows {
			width, rows = r.count, rowsOf[r.count]
		}
	}
	return width, rows
}

// evenest returns the layout in which most rows have one width that fits. The width is 0 if none has.
func (d *dialect) evenest(layouts []layout, fits func(width int) bool) (best *layout, width int, err error) {
	var rival *layout
	most := 0
	for i := range layouts {
		l := &layouts[i]
		w, rows := l.commonestWidth(fits)
		switch {
		case w < 2 || 2*rows < len(l.rows):
		case rows > most:
			best, rival, width, most = l, nil, w, rows
		case rows == most:
			rival = l
		}
	}
	switch {
	case best == nil:
		width, _ = layouts[0].commonestWidth(fits)
		return &layouts[0], width, nil
	case rival != nil && (best != &layouts[0] || best.delimiter != '\t'):
		return nil, 0, errTwoDelimiters(best.delimiter, rival.delimiter)
	}
	return best, width, nil
}

// placeholders returns a string column for each cell of a file with no header.
func (s *survey) placeholders() (columns []contract.Column, err error) {
	layouts, err := s.sketchLayouts(s.in)
	if err != nil {
		return nil, err
	}
	l, width, err := s.evenest(layouts, func(int) bool { return true })
	switch {
	case err != nil:
		return nil, err
	case len(l.rows) == 0:
		return nil, ports.Errorf(ports.ErrInvalid, "the file has no rows, so it has no columns; give one that has")
	case width > contract.MaxColumns:
		return nil, errWideHeader
	}
	seen := map[string]bool{}
	for position := 1; position <= max(width, 1); position++ {
		name := placeholder + strconv.Itoa(position)
		if label, ok := s.mapping.at(position); label.ignored {
			continue
		} else if ok {
			name = string(label.name)
		}
		if seen[name] {
			return nil, ports.Errorf(ports.ErrInvalid, "two columns would be named %q; give each its own name", name)
		}
		seen[name] = true
		columns = append(columns, contract.Column{Name: name, Type: stringType})
	}
	return columns, nil
}

// assumedHeader names the columns by their positions, and then finds them as [Open] will.
func (s *survey) assumedHeader() (*header, error) {
	columns, err := s.placeholders()
	if err != nil {
		return nil, err
	}
	if len(columns) == 0 {
		return nil, errAllIgnored
	}
	h, err := s.assumeHeader(s.in, &contract.Contract{Name: "draft", Columns: columns})
	var refusal *contract.ViolationError
	if errors.As(err, &refusal) {
		return nil, ports.Errorf(ports.ErrInvalid, "%s", refusal.Violations[0].Detail)
	}
	return h, err
}
