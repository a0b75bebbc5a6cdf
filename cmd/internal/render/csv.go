package render

import (
	"bytes"
	"io"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/holonomy-go/holonomy/internal/charset"
)

// csvWriter keeps null apart from the empty string, which encoding/csv cannot.
type csvWriter struct {
	lines *lineWriter
	opts  Options
	// header waits for the first row, or the end, so that a read that fails at once writes nothing.
	header []byte
	// nullRow has "" in a column where that is null too, so that it is not taken
	// for a blank row. If there is no such column, a blank row is read as nulls.
	nullRow []byte
}

func newCSV(w io.Writer, schema *arrow.Schema, opts Options) *csvWriter {
	c := &csvWriter{lines: newLineWriter(w), opts: opts}
	marked := false
	for i, f := range schema.Fields() {
		if i > 0 {
			c.header, c.nullRow = append(c.header, ','), append(c.nullRow, ',')
		}
		if c.needsQuotes([]byte(f.Name), true) || strings.HasPrefix(strings.ToLower(f.Name), "sep=") {
			c.header = c.quote(append(c.header, f.Name...), len(c.header), true)
		} else {
			c.header = append(c.header, f.Name...)
		}
		if !marked && !isText(f.Type) {
			c.nullRow, marked = append(c.nullRow, `""`...), true
		}
	}
	c.header = append(c.header, '\n')
	return c
}

func isText(t arrow.DataType) bool { return t.ID() == arrow.STRING || t.ID() == arrow.BINARY }

// A csvColumn is a column, with what decides whether its cells are quoted.
type csvColumn struct {
	column
	name   string
	isText bool
	// isSafe is set for numbers, dates and the like, which are never empty and have no special character.
	isSafe bool
}

func (c *csvWriter) Write(batch arrow.RecordBatch) error {
	columns, err := columnsOf(batch)
	if err != nil || batch.NumRows() == 0 {
		return err
	}
	if err := c.writeHeader(); err != nil {
		return err
	}
	cells := make([]csvColumn, len(columns))
	for i, column := range columns {
		t := column.DataType()
		_, isNested := t.(arrow.NestedType)
		cells[i] = csvColumn{column, batch.ColumnName(i), isText(t), !isText(t) && !isNested}
	}
	return c.lines.write(int(batch.NumRows()), func(dst []byte, start, end int) ([]byte, error) {
		for row := start; row < end; row++ {
			dst = c.appendRow(dst, cells, row)
		}
		return dst, nil
	})
}

func (c *csvWriter) appendRow(dst []byte, columns []csvColumn, row int) []byte {
	lineStart := len(dst)
	for i := range columns {
		if i > 0 {
			dst = append(dst, ',')
		}
		column := &columns[i]
		if column.isNull(row) {
			continue
		}
		start := len(dst)
		dst = column.text(dst, row)
		// Unquoted, a row of the columns' own names is a repeated header.
		if text := dst[start:]; string(text) == column.name || (!column.isSafe && c.needsQuotes(text, column.isText)) {
			dst = c.quote(dst, start, column.isText)
		}
	}
	if len(dst)-lineStart == len(columns)-1 {
		dst = append(dst[:lineStart], c.nullRow...)
	}
	return append(dst, '\n')
}

func (c *csvWriter) writeHeader() error {
	_, err := c.lines.w.Write(c.header)
	c.header = nil
	return err
}

func (c *csvWriter) Close() error { return c.writeHeader() }

// special is 1 for every delimiter that a reader might try.
var special = [256]byte{',': 1, ';': 1, '\t': 1, '|': 1, '"': 1, '\r': 1, '\n': 1}

func (c *csvWriter) needsQuotes(text []byte, isText bool) bool {
	return len(text) == 0 || text[0] == ' ' || text[len(text)-1] == ' ' || hasAny(text, &special) ||
		bytes.HasPrefix(text, []byte(charset.Mark)) || (c.opts.EscapeFormulas && isText && isFormula(text))
}

// hasAny reports whether a text has a byte that is 1 in a set. It does not stop early, since most texts have none.
func hasAny(text []byte, set *[256]byte) bool {
	var found byte
	for ; len(text) >= 4; text = text[4:] {
		found |= set[text[0]] | set[text[1]] | set[text[2]] | set[text[3]]
	}
	for _, b := range text {
		found |= set[b]
	}
	return found != 0
}

// quote makes a quoted cell of dst[start:].
func (c *csvWriter) quote(dst []byte, start int, isText bool) []byte {
	// The cell is made after the text, and then moved into its place.
	text, end := dst[start:], len(dst)
	dst = append(dst, '"')
	if c.opts.EscapeFormulas && isText && isFormula(text) {
		dst = append(dst, '\'')
	}
	for i := bytes.IndexByte(text, '"'); i >= 0; i = bytes.IndexByte(text, '"') {
		dst = append(append(dst, text[:i+1]...), '"')
		text = text[i+1:]
	}
	dst = append(append(dst, text...), '"')
	return append(dst[:start], dst[end:]...)
}

// isFormula looks past spaces, which a spreadsheet may trim, and knows the
// full-width signs that East Asian ones accept.
func isFormula(text []byte) bool {
	return bytes.IndexAny(bytes.TrimLeft(text, " "), "=+-@\t\r\n＝＋－＠") == 0
}
