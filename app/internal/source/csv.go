package source

import (
	"bytes"

	"github.com/holonomy-go/holonomy/app/internal/source/cell"
	"github.com/holonomy-go/holonomy/internal/charset"
	"github.com/holonomy-go/holonomy/internal/remedy"
)

// What can be wrong with a row of CSV.
const (
	neverClosed    = "has a quote that is never closed, so the rest of the file is inside it"
	textAfterQuote = `has text after a closing quote; close the quote that is open, or write a quote inside a cell as ""`
	tooFewCells    = "has fewer cells than the header"
	tooManyCells   = "has more cells than the header; quote the cells that hold the delimiter"
	unnamedValue   = "has a value in a column that has no name in the header"
	repeatsHeader  = "repeats the header; give files one at a time"
	spacedQuote    = "has a space before its opening quote; remove the space, or quote the whole cell"
)

var errSpacedValue = remedy.New("starts with a space, as the header's names do; "+
	`give the delimiter with that space (", ") to drop it, or without to keep it`, remedy.DelimiterSpace)

type csvCell struct {
	start, end int32 // without the quotes around it
	quoted     bool
	escaped    bool // it holds a doubled quote
}

// A csvRow is a row cut into cells. A quote is special only at the start of a cell.
type csvRow struct {
	text   []byte // without the line break that ends it
	cells  []csvCell
	count  int   // of cells, including those that were not kept
	size   int   // with the line break
	breaks int64 // that one, and those in quotes
	broken string
}

// split reads the first row of a text, and keeps at most limit of its cells.
func (r *csvRow) split(text []byte, delimiter byte, limit int) {
	cells, count, i := r.cells[:0], 0, 0
	r.breaks, r.broken = 1, ""
	for {
		c := csvCell{start: int32(i)}
		if i < len(text) && text[i] == '"' {
			c, i = r.quotedCell(text, i, delimiter)
		} else {
			i = indexBreakOr(text, i, delimiter)
			c.end = int32(i)
		}
		if count++; count <= limit {
			cells = append(cells, c)
		}
		if i == len(text) || text[i] != delimiter {
			r.text, r.cells, r.count, r.size = text[:i], cells, count, skipBreak(text, i)
			return
		}
		i++
	}
}

func (r *csvRow) quotedCell(text []byte, open int, delimiter byte) (c csvCell, next int) {
	c = csvCell{start: int32(open + 1), quoted: true}
	for i := open + 1; ; {
		i = indexBreakOr(text, i, '"')
		switch {
		case i == len(text):
			c.end, r.broken = int32(i), neverClosed
			return c, i
		case text[i] != '"':
			r.breaks++
			i = skipBreak(text, i)
		case i+1 < len(text) && text[i+1] == '"':
			c.escaped = true
			i += 2
		default:
			if c.end, next = int32(i), indexBreakOr(text, i+1, delimiter); next > i+1 {
				r.broken = textAfterQuote
			}
			return c, next
		}
	}
}

// value returns a cell's text, which lasts until scratch is used again.
func (r *csvRow) value(c csvCell, scratch *[]byte) []byte {
	text := r.text[c.start:c.end]
	if !c.escaped {
		return text
	}
	out := (*scratch)[:0]
	for i := 0; i < len(text); i++ {
		if out = append(out, text[i]); text[i] == '"' {
			i++
		}
	}
	*scratch = out
	return out
}

// isBlank reports whether the row has nothing but delimiters.
func (r *csvRow) isBlank() bool { return len(r.text) == r.count-1 }

// wholeRows returns the length of the rows that are sure to be complete.
func wholeRows(text []byte, delimiter byte) int {
	text = bytes.TrimSuffix(text, []byte("\r"))
	// A lone quote after an ordinary character closes a cell or is itself ordinary.
	// Either way what follows it is not in quotes, so the text before need not be read.
	for i := indexFrom(text, max(min(1, len(text)), len(text)-len(text)/64), '"'); i+1 < len(text); i = indexFrom(text, i+1, '"') {
		if before := text[i-1]; before != '"' && before != delimiter && before != '\n' && before != '\r' && text[i+1] != '"' {
			if whole := wholeRowsFrom(text, i+1, delimiter); whole > 0 {
				return whole
			}
			break
		}
	}
	return wholeRowsFrom(text, 0, delimiter)
}

// wholeRowsFrom starts outside quotes. It has to agree with split, but goes from quote to quote.
func wholeRowsFrom(text []byte, i int, delimiter byte) (whole int) {
	for {
		open := indexFrom(text, i, '"')
		if n := afterLastBreak(text[i:open]); n > 0 {
			whole = i + n
		}
		if open == len(text) {
			return whole
		}
		i = open + 1
		if open > 0 && text[open-1] != delimiter && text[open-1] != '\n' && text[open-1] != '\r' {
			continue
		}
		for doubled := true; doubled; {
			if i = indexFrom(text, i, '"') + 1; i >= len(text) {
				return whole
			}
			if doubled = text[i] == '"'; doubled {
				i++
			}
		}
	}
}

func indexFrom(text []byte, i int, c byte) int {
	if n := bytes.IndexByte(text[i:], c); n >= 0 {
		return i + n
	}
	return len(text)
}

// judge says whether a row is skipped, and what is wrong with it as a whole.
func (h *header) judge(r *csvRow) (skipped bool, broken string) {
	switch {
	case r.broken != "":
		return false, r.broken
	case r.isBlank() && (!h.blankIsNull || r.count != len(h.targets)),
		r.count == 1 && len(h.targets) > 1 && len(cell.Trim(r.text)) == 0:
		return true, ""
	case r.count < len(h.targets):
		return false, tooFewCells
	case r.count > len(h.targets):
		return false, tooManyCells
	case len(h.columns) > 1 && bytes.Equal(bytes.TrimPrefix(r.text, []byte(charset.Mark)), h.text):
		return false, repeatsHeader
	}
	return false, ""
}

// csvRow adds the first row of a text.
func (t *table) csvRow(h *header, text []byte) (size int, breaks int64) {
	r := &t.row
	r.split(text, h.delimiter, len(h.targets))
	if skipped, broken := h.judge(r); broken != "" {
		t.breakRow(broken, r.text)
	} else if !skipped {
		t.csvCells(h)
		if column, found := h.strayQuote(r, &t.conventions); found && t.doubts.strayQuote.column == "" {
			t.doubts.strayQuote = place{line: t.line, breaks: r.breaks, column: column}
		}
	}
	return r.size, r.breaks
}

func (t *table) csvCells(h *header) {
	for i, at := range t.row.cells {
		text := t.row.value(at, &t.scratch)
		if h.targets[i] < 0 {
			if len(cell.Trim(text)) > 0 {
				t.breakRow(unnamedValue, t.row.text)
				return
			}
			continue
		}
		c, faults := t.root.children[h.targets[i]], len(t.faults)
		switch spaced := at.followsSpace(i, text); {
		case spaced && isSpacedQuote(text):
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

func isSpacedQuote(text []byte) bool {
	return text[len(text)-1] == '"' && bytes.TrimLeft(text, " ")[0] == '"'
}

// followsSpace reports whether a space comes straight after the delimiter before cell i.
func (c csvCell) followsSpace(i int, text []byte) bool {
	return len(text) > 0 && text[0] == ' ' && i > 0 && !c.quoted
}
