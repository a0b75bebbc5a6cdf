package source

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"unicode"

	"github.com/holonomy-go/holonomy/app/internal/source/cell"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/internal/remedy"
	"github.com/holonomy-go/holonomy/ports"
)

// A sketch is the outline of a row that is not blank.
type sketch struct {
	start         int
	line          int64
	count, filled int // cells, and those that are not empty
	first, span   int // the first filled cell, and the one after the last
	hasData       bool
	broken        bool
	afterBlank    bool
}

// A layout is how the start of a file reads with one delimiter.
type layout struct {
	delimiter  byte
	rows       []sketch
	header     int
	fitting    int  // rows from the header on that have the table's width
	mayBeShort bool // a rule names the first cell of the rows, which the header then lacks
}

func sketchRows(in *input, m marks) (rows []sketch, enough bool) {
	text := in.text
	if !in.ended {
		text = text[:m.wholeRows(text)]
	}
	var row csvRow
	var scratch []byte
	var cells cell.Parser
	n, start, line, afterBlank := 0, 0, int64(1), false
	for ; start < len(text) && n < headerRows; n, start, line = n+1, start+row.size, line+row.breaks {
		row.split(text[start:], m, contract.MaxColumns+1)
		s := sketch{start: start, line: line, count: row.count, broken: row.broken != "", afterBlank: afterBlank}
		for i, at := range row.cells {
			if value := cell.Trim(row.value(at, &scratch)); len(value) > 0 {
				if s.filled++; s.filled == 1 {
					s.first = i
				}
				s.span, s.hasData = i+1, s.hasData || dataIn(&cells, value) != ""
			}
		}
		afterBlank = s.filled == 0 || m.escaping != noEscapes && string(row.text) == endOfData
		if !afterBlank && (n > 0 || !excelHint.Match(text[:row.size])) {
			rows = append(rows, s)
		}
	}
	return rows, n == headerRows || in.ended
}

var (
	emailAddress = regexp.MustCompile(`[^\s@]@[^\s@]+\.\pL{2}`)
	calendarYear = regexp.MustCompile(`^(19|20)\d\d$`)
)

// dataIn says what makes a text a value and not a name, or returns "".
func dataIn(cells *cell.Parser, text []byte) string {
	if len(text) > maxName {
		return ""
	}
	digits, letters := 0, 0
	for _, r := range string(text) {
		if unicode.IsDigit(r) {
			digits++
		} else if unicode.IsLetter(r) {
			letters++
		}
	}
	_, notUUID := cell.UUID(text)
	switch class := cells.Describe(text, cell.Local).Class; {
	case slices.Contains(text, '@') && emailAddress.Match(text):
		return "an e-mail address"
	case class == cell.Boolean:
		return "true or false"
	case digits > 0 && class != cell.Text, digits >= 9 && letters == 0, notUUID == nil:
		return "a number, a date or an identifier"
	}
	return ""
}

// arrange finds the header, and reports whether the rows make a table of several columns.
func (l *layout) arrange() bool {
	width, most, rowsOf := 0, 0, map[int]int{}
	for _, r := range l.rows {
		if r.count > 1 && !r.broken {
			if rowsOf[r.count]++; rowsOf[r.count] >= rowsOf[width] {
				width = r.count
			}
		}
	}
	for _, r := range l.rows {
		if r.count == width {
			most = max(most, r.filled)
		}
	}
	// A title fills few cells. A header may lack its first name, as a data frame's index does.
	l.header = slices.IndexFunc(l.rows, func(r sketch) bool {
		if l.mayBeShort && r.count == width-1 && r.filled == r.count {
			return true
		}
		return r.count >= width && r.span <= width && (2*r.filled > most || r.first == 1 && r.filled == most-1)
	})
	if width == 0 || l.header < 0 {
		return false
	}
	// A row of several cells above is a title or a faulty header, and in doubt the second.
	if several := slices.IndexFunc(l.rows[:l.header], func(r sketch) bool { return r.filled > 1 }); several >= 0 && !l.evident() {
		l.header = several
	}
	for i, r := range l.rows[l.header:] {
		if !r.broken && (i == 0 || r.count == width) {
			l.fitting++
		}
	}
	return l.misfits() == 0 && l.fitting > 1 || 2*l.fitting >= len(l.rows)
}

func (l *layout) misfits() int { return len(l.rows) - l.header - l.fitting }

// evident reports whether the header stands out: by a blank row above it, or by
// having only words where the rows below have values.
func (l *layout) evident() bool {
	h, below := l.rows[l.header], l.rows[l.header+1:]
	withData := 0
	for _, r := range below {
		if r.hasData {
			withData++
		}
	}
	return h.afterBlank || !h.hasData && 2*withData > len(below)
}

// guessLayout picks the delimiter and the header. It consumes nothing.
func (d *dialect) guessLayout(in *input, f Format) (*layout, error) {
	layouts, err := d.sketchLayouts(in)
	if err != nil {
		return nil, err
	}
	plain := layouts[0]
	what := notCSV(in.text)
	if what != nil && (len(plain.rows) == 0 || in.text[plain.rows[0].start] == '{' || opensArray(in.text)) {
		return nil, ports.Errorf(ports.ErrInvalid, "%w", what)
	}
	var tables []layout
	for _, l := range layouts {
		if l.arrange() {
			tables = append(tables, l)
		}
	}
	if len(tables) == 0 {
		if len(plain.rows) == 0 {
			return nil, ports.Errorf(ports.ErrInvalid, "the first %d rows of the file are blank; it needs a header among them", headerRows)
		}
		return &plain, nil
	}
	rank := func(a, b layout) int {
		return cmp.Or(cmp.Compare(a.misfits(), b.misfits()), cmp.Compare(a.rows[a.header].start, b.rows[b.header].start))
	}
	slices.SortStableFunc(tables, rank)
	best := &tables[0]
	switch {
	case f == TSV && best.delimiter == '\t':
	case len(tables) > 1 && best.misfits() == 0 && rank(*best, tables[1]) == 0:
		return nil, errTwoDelimiters(best.delimiter, tables[1].delimiter)
	case best.header > 0 && !best.evident() && !slices.ContainsFunc(plain.rows, func(r sketch) bool { return r.count > 1 }) && best.rows[0].count == 1:
		err := ports.Errorf(ports.ErrInvalid,
			"line %d may be the header of one column, or a title above columns that %q divides; "+
				"give the delimiter %q for the first, or %[2]q for the second",
			best.rows[0].line, best.delimiter, plain.delimiter)
		return nil, remedy.With(err, remedy.Delimiter)
	}
	return best, nil
}

func errTwoDelimiters(one, other byte) error {
	err := ports.Errorf(ports.ErrInvalid,
		"both %q and %q divide the rows evenly; give the right one as the delimiter", one, other)
	return remedy.With(err, remedy.Delimiter)
}

// sketchLayouts reads on until each delimiter has given enough rows to judge it by.
func (d *dialect) sketchLayouts(in *input) (layouts []layout, err error) {
	_, mayBeShort := d.mapping.at(0)
	for enough := false; !enough; {
		if err := in.grow(); errors.Is(err, errLongRow) && len(layouts[0].rows) > 0 {
			break
		} else if err != nil {
			return nil, located(err, 1+countBreaks(in.text[:d.marks(d.delimiters[0]).wholeRows(in.text)]))
		}
		layouts, enough = nil, true
		for _, delimiter := range []byte(hinted(in.text, d.delimiters)) {
			rows, ok := sketchRows(in, d.marks(delimiter))
			layouts = append(layouts, layout{delimiter: delimiter, rows: rows, mayBeShort: mayBeShort})
			enough = enough && ok
		}
	}
	return layouts, nil
}
