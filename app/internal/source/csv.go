package source

import "bytes"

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

type csvCell struct {
	start, end int32 // without the quotes around it
	quoted     bool
	escaped    bool // it holds a doubled quote, or a backslash that escapes
	unsure     bool // it holds an escape that has two readings
}

// A csvRow is a row cut into cells. A quote is special only at the start of a cell.
type csvRow struct {
	text   []byte // without the line break that ends it
	cells  []csvCell
	count  int   // of cells, including those that were not kept
	size   int   // with the line break
	breaks int64 // that one, and those in quotes
	broken string
	marks  marks
}

// split reads the first row of a text, and keeps at most limit of its cells.
func (r *csvRow) split(text []byte, m marks, limit int) {
	r.breaks, r.broken, r.marks = 1, "", m
	if m.style != (style{}) {
		r.splitStyled(text, limit)
		return
	}
	cells, count, i, delimiter := r.cells[:0], 0, 0, m.delimiter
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
	if c.escaped {
		return r.unescape(c, scratch)
	}
	return r.text[c.start:c.end]
}

func (r *csvRow) unescape(c csvCell, scratch *[]byte) []byte {
	*scratch = r.marks.appendUnescaped((*scratch)[:0], r.text[c.start:c.end], c.quoted)
	return *scratch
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
