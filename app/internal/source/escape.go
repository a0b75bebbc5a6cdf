package source

import (
	"bytes"
	"fmt"
	"strconv"

	"github.com/holonomy-go/holonomy/internal/remedy"
)

// What PostgreSQL and MySQL write for null, and PostgreSQL after its last row.
const (
	escapedNull = `\N`
	endOfData   = `\.`
)

const lastBackslash = "ends in a backslash that escapes nothing, so the file may be cut short"

var errUnsureEscape = remedy.New(`has \0 before a digit, which PostgreSQL and MySQL read differently; `+
	"give postgresql or mysql as the escape", remedy.EscapeDatabase)

// errEscapedNull offers the escapes first: with only a null text, the file's other escapes would stay in its strings.
var errEscapedNull = remedy.With(errLooksNull, remedy.DatabaseText)

func escapedNullWarning(line int64) error {
	doubt := fmt.Errorf("line %d has a null as databases write it among backslash escapes, which are not being read; "+
		"if the file has them, give the escape", line)
	return remedy.With(doubt, remedy.DatabaseText)
}

// splitStyled is split for a file with escapes, or with no quotes.
func (r *csvRow) splitStyled(text []byte, limit int) {
	r.cells, r.count = r.cells[:0], 0
	for i := 0; ; i++ {
		var c csvCell
		if i < len(text) && text[i] == '"' && !r.marks.noQuotes {
			c, i = r.styledQuotedCell(text, i)
		} else {
			c.start = int32(i)
			i = r.skipBare(text, i, &c)
			c.end = int32(i)
		}
		if r.count++; r.count <= limit {
			r.cells = append(r.cells, c)
		}
		if i == len(text) || text[i] != r.marks.delimiter {
			r.text, r.size = text[:i], skipBreak(text, i)
			return
		}
	}
}

// skipBare returns where the next delimiter or line break is that is not escaped.
func (r *csvRow) skipBare(text []byte, i int, c *csvCell) int {
	m := r.marks
	if m.escaping == noEscapes {
		return indexBreakOr(text, i, m.delimiter)
	}
	for i < len(text) {
		switch b := text[i]; {
		case b == m.delimiter, b == '\n', b == '\r' && !m.crIsText:
			return i
		case b == '\\':
			i = r.skipEscape(text, i, c)
		default:
			i++
		}
	}
	return i
}

func (r *csvRow) styledQuotedCell(text []byte, open int) (c csvCell, next int) {
	c = csvCell{start: int32(open + 1), quoted: true}
	for i := open + 1; i < len(text); {
		switch b := text[i]; {
		case b == '\\' && r.marks.escapesInQuotes(text[i+1:]):
			i = r.skipEscape(text, i, &c)
		case b != '"':
			i = r.skipCharacter(text, i)
		case i+1 < len(text) && text[i+1] == '"':
			c.escaped = true
			i += 2
		default:
			c.end = int32(i)
			if next = r.skipBare(text, i+1, new(csvCell)); next > i+1 {
				r.broken = textAfterQuote
			}
			return c, next
		}
	}
	c.end, r.broken = int32(len(text)), neverClosed
	return c, len(text)
}

// escapesInQuotes reports whether a backslash in a quoted cell escapes the start of the text after it.
func (s style) escapesInQuotes(after []byte) bool {
	if s.sparkEscapes {
		return len(after) > 0 && (after[0] == '"' || after[0] == '\\')
	}
	return s.escaping != noEscapes
}

// skipEscape passes over the backslash at i and the character after it.
func (r *csvRow) skipEscape(text []byte, i int, c *csvCell) int {
	if i+1 == len(text) {
		r.broken = lastBackslash
		return len(text)
	}
	c.escaped = true
	if r.marks.escaping == eitherEscapes && text[i+1] == '0' && i+2 < len(text) && text[i+2]-'0' <= 7 {
		c.unsure = true
	}
	return r.skipCharacter(text, i+1)
}

// skipCharacter passes over a byte, or a line break that is part of a cell.
func (r *csvRow) skipCharacter(text []byte, i int) int {
	if text[i] == '\n' || text[i] == '\r' && !r.marks.crIsText {
		r.breaks++
		return skipBreak(text, i)
	}
	return i + 1
}

// appendUnescaped appends the value of a cell that has backslashes or doubled quotes.
func (s style) appendUnescaped(out, text []byte, quoted bool) []byte {
	for i := 0; i < len(text); i++ {
		b := text[i]
		switch {
		case b == '"' && quoted:
			i++
		case b == '\\' && i+1 < len(text) && s.escapesInQuotes(text[i+1:]):
			var size int
			b, size = s.escaping.decode(text[i+1:])
			i += size
		}
		out = append(out, b)
	}
	return out
}

// decode reads what follows a backslash. A character with no meaning there stands for itself.
func (e escaping) decode(text []byte) (value byte, size int) {
	first := text[0]
	if i := bytes.IndexByte([]byte("bnrt"), first); i >= 0 {
		return "\b\n\r\t"[i], 1
	}
	switch {
	case first == 'Z' && e != postgresEscapes:
		return 0x1a, 1
	case first == '0' && e == mysqlEscapes:
		return 0, 1
	case e == mysqlEscapes:
	case first == 'f':
		return '\f', 1
	case first == 'v':
		return '\v', 1
	case first-'0' <= 7:
		return leadingDigits(text, 8, 3)
	case first == 'x':
		if value, size = leadingDigits(text[1:], 16, 2); size > 0 {
			return value, 1 + size
		}
	}
	return first, 1
}

// leadingDigits reads up to limit digits, and keeps the low byte of their value as PostgreSQL does.
func leadingDigits(text []byte, base, limit int) (value byte, size int) {
	for size = min(limit, len(text)); size > 0; size-- {
		if n, err := strconv.ParseUint(string(text[:size]), base, 16); err == nil {
			return byte(n), size
		}
	}
	return 0, 0
}
