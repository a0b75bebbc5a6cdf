package render

import (
	"bytes"
	"io"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/holonomy-go/holonomy/internal/charset"
)

// csvWriter keeps null apart from the empty string, which encoding/csv cannot.
type csvWriter struct {
	w    io.Writer
	opts Options
	// pending is output that has not been written: at first, the header.
	pending []byte
	// nullRow has "" in a column where that is null too, so that it is not taken
	// for a blank row. If there is no such column, a blank row is read as nulls.
	nullRow []byte
}

func newCSV(w io.Writer, schema *arrow.Schema, opts Options) *csvWriter {
	c := &csvWriter{w: w, opts: opts}
	marked := false
	for i, f := range schema.Fields() {
		if i > 0 {
			c.pending, c.nullRow = append(c.pending, ','), append(c.nullRow, ',')
		}
		c.pending = c.appendCell(c.pending, []byte(f.Name), true, strings.HasPrefix(strings.ToLower(f.Name), "sep="))
		if !marked && !isText(f.Type) {
			c.nullRow, marked = append(c.nullRow, `""`...), true
		}
	}
	c.pending = append(c.pending, '\n')
	return c
}

func isText(t arrow.DataType) bool { return t.ID() == arrow.STRING || t.ID() == arrow.BINARY }

func (c *csvWriter) Write(batch arrow.RecordBatch) error {
	columns, err := columnsOf(batch)
	if err != nil {
		return err
	}
	fields := batch.Schema().Fields()
	var text []byte
	for row := range int(batch.NumRows()) {
		line, start := c.pending, len(c.pending)
		for i, column := range columns {
			if i > 0 {
				line = append(line, ',')
			}
			if !column.isNull(row) {
				text = column.text(text[:0], row)
				// Unquoted, a row of the columns' own names is a repeated header.
				line = c.appendCell(line, text, isText(fields[i].Type), string(text) == fields[i].Name)
			}
		}
		if len(line)-start == len(columns)-1 {
			line = append(line[:start], c.nullRow...)
		}
		c.pending = append(line, '\n')
		if err := c.flush(); err != nil {
			return err
		}
	}
	return nil
}

func (c *csvWriter) flush() error {
	_, err := c.w.Write(c.pending)
	c.pending = c.pending[:0]
	return err
}

func (c *csvWriter) Close() error { return c.flush() }

// special has every delimiter that a reader might try.
var special = [256]bool{',': true, ';': true, '\t': true, '|': true, '"': true, '\r': true, '\n': true}

func (c *csvWriter) appendCell(dst, text []byte, isText, quoted bool) []byte {
	formula := c.opts.EscapeFormulas && isText && isFormula(text)
	quoted = quoted || formula || len(text) == 0 || text[0] == ' ' || text[len(text)-1] == ' ' ||
		bytes.HasPrefix(text, []byte(charset.Mark)) ||
		slices.ContainsFunc(text, func(b byte) bool { return special[b] })
	if !quoted {
		return append(dst, text...)
	}
	if dst = append(dst, '"'); formula {
		dst = append(dst, '\'')
	}
	for _, b := range text {
		if dst = append(dst, b); b == '"' {
			dst = append(dst, '"')
		}
	}
	return append(dst, '"')
}

// isFormula looks past spaces, which a spreadsheet may trim, and knows the
// full-width signs that East Asian ones accept.
func isFormula(text []byte) bool {
	return bytes.IndexAny(bytes.TrimLeft(text, " "), "=+-@\t\r\n＝＋－＠") == 0
}
