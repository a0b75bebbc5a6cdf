package source

import (
	"bytes"

	"github.com/holonomy-go/holonomy/app/internal/source/cell"
	"github.com/holonomy-go/holonomy/internal/charset"
	"github.com/holonomy-go/holonomy/internal/remedy"
)

var (
	errSpacedValue = remedy.New("starts with a space, as the header's names do; "+
		`give the delimiter with that space (", ") to drop it, or without to keep it`, remedy.DelimiterSpace)
	errUnnamedValue = remedy.New(unnamedValue, remedy.NamePosition)
)

// judge says whether a row is skipped, and what is wrong with it as a whole.
func (h *header) judge(r *csvRow) (skipped bool, broken string) {
	switch {
	case r.broken != "":
		return false, r.broken
	case r.isBlank() && (!h.blankIsNull || r.count != len(h.targets)),
		r.count == 1 && len(h.targets) > 1 && len(cell.Trim(r.text)) == 0,
		h.escaping != noEscapes && string(r.text) == endOfData:
		return true, ""
	case r.count < len(h.targets) && h.assumed:
		return false, fewerThanContract
	case r.count > len(h.targets) && h.assumed:
		return false, moreThanContract
	case r.count < len(h.targets):
		return false, tooFewCells
	case r.count > len(h.targets):
		return false, tooManyCells
	case max(len(h.columns), h.named) > 1 && bytes.Equal(bytes.TrimPrefix(r.text, []byte(charset.Mark)), h.text):
		return false, repeatsHeader
	}
	return false, ""
}

// fault is what judge found, with the options that could settle it.
func (h *header) fault(r *csvRow, broken string) error {
	err := h.explain(r, broken)
	if broken == tooManyCells && h.isShort && r.count == len(h.targets)+1 {
		return remedy.With(err, remedy.ShortHeader)
	}
	return err
}

// csvRow adds the first row of a text.
func (t *table) csvRow(h *header, text []byte) (size int, breaks int64) {
	r := &t.row
	r.split(text, h.marks, len(h.targets))
	if skipped, broken := h.judge(r); broken != "" {
		t.breakRowFor(h.fault(r, broken), r.text)
	} else if !skipped {
		t.csvCells(h)
		if column, found := h.strayQuote(r, &t.conventions); found && t.doubts.strayQuote.column == "" {
			t.doubts.strayQuote = place{line: t.line, breaks: r.breaks, column: column}
		}
	} else if t.doubts.blankRow == 0 && h.mayBeNulls(r) {
		t.doubts.blankRow = t.line + 1
	}
	return r.size, r.breaks
}

func (t *table) csvCells(h *header) {
	for i, at := range t.row.cells {
		text := t.row.value(at, &t.scratch)
		if h.targets[i] < 0 {
			if h.targets[i] == ignored || len(cell.Trim(text)) == 0 {
				continue
			}
			if !t.mapping.ignoresExtra {
				t.breakRowFor(errUnnamedValue, t.row.text)
				return
			}
			t.doubts.extras.addCell(i)
			continue
		}
		c, faults := t.root.children[h.targets[i]], len(t.faults)
		switch spaced := at.followsSpace(i, text); {
		case t.escaping != noEscapes:
			t.escapedCell(h, c, i, text)
		case spaced && !h.noQuotes && isSpacedQuote(text):
			t.refuse(c, spacedQuote)
		case spaced && h.spacing == spaceInDelimiter:
			text = text[1:]
			t.csvCell(c, text, false)
		case spaced && h.spacing == spaceUnsettled && h.spaced && c.holdsBytes():
			t.refuseFor(c, errSpacedValue)
		default:
			t.csvCell(c, text, at.quoted)
		}
		if len(t.faults) > faults {
			t.keepCell(faults, c, text)
		}
	}
	t.endRow()
}

func (t *table) csvCell(c *column, text []byte, quoted bool) {
	if !c.holdsBytes() {
		// Quotes mean nothing here: some tools put them round every cell.
		text, quoted = cell.Trim(text), false
	} else if len(text) == 0 && t.emptyIsText && !quoted {
		c.addBytes(nil)
		return
	}
	isNull := t.spellsNull(text)
	if isNull && quoted {
		isNull = t.quotedEmpty.isNull
		if t.quotedEmpty.guessed && t.doubts.quotedEmpty.column == "" {
			t.doubts.quotedEmpty = place{line: t.line, column: c.name}
		}
	}
	if isNull {
		c.addNull()
	} else {
		t.add(c, text, cell.Local)
	}
}

// escapedCell is csvCell in a file with escapes, where null is known by the text as it was written.
func (t *table) escapedCell(h *header, c *column, i int, text []byte) {
	at := t.row.cells[i]
	written := t.row.text[at.start:at.end]
	if h.spacing == spaceInDelimiter && at.followsSpace(i, written) {
		written, text = written[1:], text[1:]
	}
	if !c.holdsBytes() {
		written, text, at.quoted = cell.Trim(written), cell.Trim(text), false
	}
	switch {
	case at.unsure:
		t.refuseFor(c, errUnsureEscape)
	case len(text) == 0 && !c.holdsBytes(), string(written) == escapedNull:
		c.addNull()
	case len(text) == 0 && t.emptyIsText && !at.quoted:
		t.add(c, text, cell.Local)
	case t.spellsNull(written) && (!at.quoted || t.quotedEmpty.isNull):
		c.addNull()
	default:
		t.add(c, text, cell.Local)
	}
}

func isSpacedQuote(text []byte) bool {
	return text[len(text)-1] == '"' && bytes.TrimLeft(text, " ")[0] == '"'
}

// followsSpace reports whether a space comes straight after the delimiter before cell i.
func (c csvCell) followsSpace(i int, text []byte) bool {
	return len(text) > 0 && text[0] == ' ' && i > 0 && !c.quoted
}
