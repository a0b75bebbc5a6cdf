package source

import (
	"bytes"
	"fmt"

	"github.com/holonomy-go/holonomy/app/internal/source/cell"
	"github.com/holonomy-go/holonomy/internal/remedy"
)

// A writer that knows nothing of quotes may start one cell with a quote and end
// another, rows later, with one. That is a valid cell of several lines, and only
// what is inside it shows that rows have been swallowed.

func strayQuoteWarning(line, breaks int64, column string) error {
	doubt := fmt.Errorf("lines %d to %d are read as one row, because a quoted cell in column %q spans them, but they "+
		"look like rows of their own; if they are, give none as the quote, so that quotes are ordinary characters",
		line, line+breaks-1, column)
	return remedy.With(doubt, remedy.QuoteNone)
}

// strayQuote returns the column whose quoted cell seems to have swallowed rows. The row has the header's shape.
func (h *header) strayQuote(r *csvRow, how *conventions) (column string, found bool) {
	if r.breaks == 1 || len(r.cells) == 1 {
		return "", false
	}
	for i, at := range r.cells {
		switch {
		case !at.quoted || !h.spansRows(r, i, how):
		case h.targets[i] >= 0:
			return h.columns[h.targets[i]].Name, true
		default: // a column that is left out can swallow rows too
			return fmt.Sprintf("#%d", i+1-h.before), true
		}
	}
	return "", false
}

// spansRows reports whether a cell's first line would end a row, its last line
// would start one, and most of its lines have the values that rows have.
func (h *header) spansRows(r *csvRow, index int, how *conventions) bool {
	text := r.text[r.cells[index].start:r.cells[index].end]
	firstEnd, lastStart := indexBreakOr(text, 0, '\n'), afterLastBreak(text)
	delimiter := []byte{h.delimiter}
	if lastStart == 0 || bytes.Count(text[:firstEnd], delimiter) != len(r.cells)-1-index ||
		bytes.Count(text[lastStart:], delimiter) != index {
		return false
	}
	lines, rows := 0, 0
	count := func(isRow bool) {
		lines++
		if isRow {
			rows++
		}
	}
	count(h.resembles(r, index, text[:firstEnd], index, how))
	count(h.resembles(r, index, text[lastStart:], 0, how))
	isBreak := func(c rune) bool { return c == '\r' || c == '\n' }
	for line := range bytes.FieldsFuncSeq(text[firstEnd:lastStart], isBreak) {
		count(bytes.Count(line, delimiter) == len(r.cells)-1 && h.resembles(r, index, line, 0, how))
	}
	return 2*rows > lines
}

// resembles reports whether a line inside the cell at index, taken as cells from
// the one at first on, has words where the row has words, and not where it has
// numbers or dates. It needs no contract, so a draft judges as a write does.
func (h *header) resembles(r *csvRow, index int, line []byte, first int, how *conventions) bool {
	isProse := !h.spaced && bytes.Contains(line, []byte{h.delimiter, ' '})
	isIndented := first == 0 && bytes.HasPrefix(line, []byte("\t"))
	isWords := func(text []byte) bool { return how.cells.Describe(text, cell.Local).Class == cell.Text }
	alike, unlike := 0, 0
	for i, piece := range bytes.Split(line, []byte{h.delimiter}) {
		at := r.cells[first+i]
		inside, outside := cell.Trim(piece), cell.Trim(r.text[at.start:at.end])
		switch {
		case first+i == index || how.spellsNull(inside) || how.spellsNull(outside):
		case isWords(inside) == isWords(outside):
			alike++
		default:
			unlike++
		}
	}
	return !isProse && !isIndented && (unlike == 0 || alike > unlike)
}
