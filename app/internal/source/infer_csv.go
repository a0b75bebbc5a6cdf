package source

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/holonomy-go/holonomy/app/internal/source/cell"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/internal/remedy"
	"github.com/holonomy-go/holonomy/ports"
)

// A csvSurvey looks at the rows below a header.
type csvSurvey struct {
	*survey
	*header
	tallies []tally
	// spacedLines has, for each column, the first line that would be refused if it were a string.
	spacedLines []int64
	// quotedEmptyLines has, for each column, the first line with "" or a quoted null text.
	quotedEmptyLines []int64
	hasStrayQuote    bool
	// blankLine is the first blank row that would be a row of nulls if all columns were strings.
	blankLine int64
	// fits and misfits count the rows that have the header's shape, and those that do not.
	fits, misfits int64
	firstMisfit   error
	row           csvRow
	scratch       []byte
}

func (s *survey) csv(f Format) ([]contract.Column, error) {
	h, err := s.header(f)
	if err != nil {
		return nil, err
	}
	above, titles := bytes.Clone(s.in.text[:h.start]), s.conventions
	s.in.text, s.line = s.in.text[h.end:], h.line
	if err := s.adopt(h, s.in); err != nil {
		return nil, err
	}
	c := csvSurvey{survey: s, header: h, tallies: make([]tally, len(h.columns)), spacedLines: make([]int64, len(h.columns))}
	c.quotedEmptyLines = make([]int64, len(h.columns))
	if err := s.eachRow(h.syntax().whole, c.observe); err != nil {
		return nil, err
	}
	// A few bad rows are for a quarantine. Many mean that the header or the delimiter is wrong.
	if c.misfits > 0 && c.misfits >= c.fits {
		return nil, c.firstMisfit
	} else if c.misfits > 0 {
		s.warn("the draft leaves out %d of %d rows, which a write refuses and a job can quarantine: %v", c.misfits, c.misfits+c.fits, c.firstMisfit)
	}
	for i := range h.columns {
		column := &h.columns[i]
		var why error
		if column.Type, why = c.tallies[i].choose(); why != nil {
			s.warnString(column.Name, why)
		}
		if column.Type == stringType && c.spacedLines[i] > 0 {
			return nil, valueError(c.spacedLines[i], column.Name, errSpacedValue)
		}
	}
	c.warnOfQuotedEmpty()
	if c.blankLine > 0 && blankIsNull(h.columns) {
		s.warn("blank rows, the first on line %d, are rows of nulls in a file of one column or of only strings; remove them if they are not data", c.blankLine)
	}
	if found := h.dataAbove(above, titles); found != nil {
		return nil, ports.Errorf(ports.ErrInvalid, "%s", found[0].Detail)
	}
	return h.columns, nil
}

// warnOfQuotedEmpty gives the warning that [Open] will, once the columns have their types.
func (c *csvSurvey) warnOfQuotedEmpty() {
	var first place
	for i, line := range c.quotedEmptyLines {
		if line > 0 && c.columns[i].Type == stringType && (first.line == 0 || line < first.line) {
			first = place{line: line, column: c.columns[i].Name}
		}
	}
	if c.quotedEmpty.guessed && first.line > 0 {
		c.warn("%w", c.quotedEmpty.warning(first.line, first.column))
	}
}

// header guesses the names, and then finds them as [Open] will.
func (s *survey) header(f Format) (*header, error) {
	l, err := guessLayout(s.in, f, s.delimiters)
	if err != nil {
		return nil, err
	}
	c := &contract.Contract{}
	if c.Columns, err = s.headerNames(s.in.text, l); err != nil {
		return nil, err
	}
	h, err := seekHeader(s.in, namesOf(c.Columns), s.delimiters)
	if err != nil {
		return nil, err
	}
	if at := l.rows[l.header]; h == nil || h.start != at.start || h.delimiter != l.delimiter || h.violations(s.in.text, c) != nil {
		err := lineError(at.line, "looks like the header, but the file can be read in another way too; "+
			"remove what is above that line, or give the delimiter")
		return nil, remedy.With(err, remedy.Delimiter)
	}
	h.accept(c, s.in.text[h.end:])
	return h, nil
}

func (c *csvSurvey) observe(text []byte) (size int, breaks int64, err error) {
	r := &c.row
	r.split(text, c.delimiter, len(c.targets))
	skipped, broken := c.judge(r)
	switch {
	case r.broken != "": // after a stray quote there is no telling where rows begin
		return 0, 0, lineError(c.survey.line, broken)
	case broken != "":
		if c.misfits++; c.firstMisfit == nil {
			c.firstMisfit = lineError(c.survey.line, broken)
		}
		return r.size, r.breaks, nil
	case skipped:
		return r.size, r.breaks, nil
	}
	if c.fits++; c.blankLine == 0 && r.isBlank() {
		c.blankLine = c.survey.line
	}
	if column, found := c.strayQuote(r, &c.conventions); found && !c.hasStrayQuote {
		c.hasStrayQuote = true
		c.warn("%s", strayQuoteWarning(c.survey.line, r.breaks, column))
	}
	for i := 0; i < len(r.cells) && err == nil; i++ {
		err = c.observeCell(i, r.cells[i])
	}
	return r.size, r.breaks, err
}

func (c *csvSurvey) observeCell(i int, at csvCell) error {
	text, target, line := c.row.value(at, &c.scratch), c.targets[i], c.survey.line
	value := cell.Trim(text)
	if target < 0 {
		if len(value) > 0 {
			return lineError(line, fmt.Sprintf("has a value in cell %d, which has no name in the header; name that column, or remove it", i+1))
		}
		return nil
	}
	if err := c.checkEncoding(text); err != nil {
		return valueError(line, c.columns[target].Name, err)
	}
	if at.followsSpace(i, text) {
		if isSpacedQuote(text) {
			return valueError(line, c.columns[target].Name, errors.New(spacedQuote))
		}
		if c.spacing == spaceUnsettled && c.spaced && c.spacedLines[target] == 0 {
			c.spacedLines[target] = line
		}
	}
	if at.quoted && c.quotedEmptyLines[target] == 0 && c.spellsNull(text) {
		c.quotedEmptyLines[target] = line
	}
	if len(value) > 0 && !c.isNullText(value) {
		c.tallies[target].add(c.cells.Describe(value, cell.Local), line)
	}
	return nil
}
