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

var errGiveNullText = remedy.New("if it means a missing value, give it as a null text", remedy.MaybeNull)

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
	hasEscapedNull   bool
	// blankLine is the first blank row that would be a row of nulls if all columns were strings.
	blankLine int64
	// fits and misfits count the rows that have the header's shape, and those that do not.
	fits, misfits int64
	firstMisfit   error
	row           csvRow
	scratch       []byte
}

func (s *survey) csv(f Format) ([]contract.Column, error) {
	if err := s.settleLineEnds(s.in); err != nil {
		return nil, err
	}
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
		} else if column.Type == stringType {
			s.warnNullWord(column.Name, &c.tallies[i], errGiveNullText)
		}
		if column.Type == stringType && c.spacedLines[i] > 0 {
			return nil, valueError(c.spacedLines[i], column.Name, errSpacedValue)
		}
	}
	c.warnOfQuotedEmpty()
	if warning := h.extras.warning(); warning != nil {
		s.warn("%w", warning)
	}
	switch {
	case c.blankLine == 0 || s.keepsBlankRows:
	case !s.noHeader && !blankIsNull(h.columns):
		s.warn("%w", blankRowWarning(c.blankLine))
	case blankIsNull(h.columns):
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
	if s.noHeader {
		return s.assumedHeader()
	}
	l, err := s.guessLayout(s.in, f)
	if err != nil {
		return nil, err
	}
	c := &contract.Contract{}
	if c.Columns, err = s.headerNames(s.in.text, l); err != nil {
		return nil, err
	}
	h, err := s.seekHeader(s.in, namesOf(c.Columns))
	if err != nil {
		return nil, err
	}
	at := l.rows[l.header]
	if h == nil || h.start != at.start || h.delimiter != l.delimiter || h.settle(s.in.text, c, s.mapping) != nil {
		err := lineError(at.line, "looks like the header, but the file can be read in another way too; "+
			"remove what is above that line, or give the delimiter")
		return nil, remedy.With(err, remedy.Delimiter)
	}
	h.accept(c)
	return h, nil
}

func (c *csvSurvey) observe(text []byte) (size int, breaks int64, err error) {
	r := &c.row
	r.split(text, c.marks, len(c.targets))
	skipped, broken := c.judge(r)
	switch {
	case r.broken != "": // after a stray quote there is no telling where rows begin
		return 0, 0, lineFault(c.survey.line, c.fault(r, broken))
	case broken != "":
		if c.misfits++; c.firstMisfit == nil {
			c.firstMisfit = lineFault(c.survey.line, c.fault(r, broken))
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
		c.warn("%w", strayQuoteWarning(c.survey.line, r.breaks, column))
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
		return c.observeUnnamed(i, value)
	}
	if at.unsure {
		return valueError(line, c.columns[target].Name, errUnsureEscape)
	}
	if err := c.checkEncoding(text); err != nil {
		return valueError(line, c.columns[target].Name, err)
	}
	hasEscapes := c.header.escaping != noEscapes
	if at.followsSpace(i, text) && !hasEscapes {
		if !c.noQuotes && isSpacedQuote(text) {
			return valueError(line, c.columns[target].Name, errors.New(spacedQuote))
		}
		if c.spacing == spaceUnsettled && c.spaced && c.spacedLines[target] == 0 {
			c.spacedLines[target] = line
		}
	}
	if at.quoted && c.quotedEmptyLines[target] == 0 && c.spellsNull(text) {
		c.quotedEmptyLines[target] = line
	}
	if !hasEscapes && !c.hasEscapedNull && string(value) == escapedNull && !c.isNullText(value) {
		c.hasEscapedNull = true
		c.warn("%w", escapedNullWarning(line))
	}
	written := value
	if hasEscapes {
		written = cell.Trim(c.row.text[at.start:at.end])
	}
	if len(value) > 0 && !c.isNullText(written) {
		c.tallies[target].add(c.cells.Describe(value, cell.Local), line)
	}
	return nil
}

// observeUnnamed takes a cell that belongs to no column.
func (c *csvSurvey) observeUnnamed(i int, value []byte) error {
	switch {
	case len(value) == 0 || c.targets[i] == ignored:
		return nil
	case c.mapping.ignoresExtra:
		c.extras.addCell(i)
		return nil
	}
	err := lineError(c.survey.line, fmt.Sprintf(
		"has a value in cell %d, which has no name in the header; rename or ignore #%d", i+1, i+1-c.before))
	return remedy.With(err, remedy.NamePosition)
}
