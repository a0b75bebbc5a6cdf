package source

import (
	"fmt"
	"slices"

	"github.com/holonomy-go/holonomy/app/internal/source/cell"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/internal/remedy"
	"github.com/holonomy-go/holonomy/ports"
)

var errAllIgnored = ports.Errorf(ports.ErrInvalid, "every column is left out; keep at least one")

// headerLabels returns what the header's cells are called, and how many labels come before its first.
func (s *survey) headerLabels(text []byte, l *layout) (labels []label, before int, err error) {
	at, m := l.rows[l.header], s.marks(l.delimiter)
	var row csvRow
	if row.split(text[at.start:], m, contract.MaxColumns); row.broken != "" {
		return nil, 0, remedy.With(lineFault(at.line, m.explain(&row, row.broken)), remedy.Delimiter)
	} else if row.count > contract.MaxColumns {
		return nil, 0, errWideHeader
	}
	h := header{marks: m}
	h.match(&row, names{}, s.mapping)
	h.fitTo(m.firstRow(text[at.start+row.size:]), names{}, s.mapping)
	return h.labels, h.before, nil
}

// headerNames returns a string column for each name in the header. No message
// shows a name, since the row may be someone's data.
func (s *survey) headerNames(text []byte, l *layout) (columns []contract.Column, err error) {
	line := l.rows[l.header].line
	labels, before, err := s.headerLabels(text, l)
	if err != nil {
		return nil, err
	}
	refuse := func(i int, format string, args ...any) error {
		flaw := fmt.Errorf(format, args...)
		return ports.Errorf(ports.ErrInvalid,
			"line %d should be the header, but its cell %d %w", line, i+1-before, flaw)
	}
	var cells []int
	years := false
	for i, label := range labels {
		name := cell.Trim(label.name)
		if len(name) == 0 {
			continue
		}
		if flaw := s.nameFlaw(label.name); flaw != nil {
			return nil, refuse(i, "%w", flaw)
		}
		switch what := dataIn(&s.cells, name); {
		case label.ruled:
		case calendarYear.Match(name):
			years = true
		case what != "":
			err := refuse(i, "is %s, so it looks like a row of data; "+
				"say that there is no header, rename that column, or give the delimiter", what)
			return nil, remedy.With(err, remedy.NoHeader, remedy.NameValue, remedy.Delimiter)
		}
		columns, cells = append(columns, contract.Column{Name: string(name), Type: stringType}), append(cells, i)
	}
	if len(columns) == 0 {
		return nil, errAllIgnored
	}
	names := namesOf(columns)
	for i, at := range cells {
		if names.find(labels[at].name) == i {
			continue
		}
		for twin, c := range columns {
			if twin != i && fold(c.Name) == fold(columns[i].Name) {
				first, again := min(at, cells[twin]), max(at, cells[twin])
				err := refuse(again, "has the same name as cell %d; rename or ignore #%d",
					first+1-before, again+1-before)
				return nil, remedy.With(err, remedy.NamePosition, remedy.NoHeader)
			}
		}
	}
	if !slices.ContainsFunc(labels, label.isNamed) {
		return nil, lineError(line, "should be the header, but every column goes by its position, so a header "+
			"could not be told from a row; let one column go by its name")
	}
	if years {
		doubt := fmt.Errorf("line %d is taken as the header, though it has a year for a name; "+
			"if it is a row of data, say that there is no header", line)
		s.warn("%w", remedy.With(doubt, remedy.NoHeader))
	}
	if l.header > 0 {
		s.warn("line %d is taken as the header, and what is above it is skipped as a title", line)
	}
	return columns, nil
}
