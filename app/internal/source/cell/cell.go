// Package cell reads single values as people and their tools spell them.
//
// A text has one reading or none: nothing is guessed. Every error is a fixed
// predicate that names the cause, and none quotes the text. The common
// spellings are read without allocating.
package cell

import (
	"bytes"
	"encoding/hex"
	"errors"
	"strings"

	"github.com/holonomy-go/holonomy/domain/scalar"
	"github.com/holonomy-go/holonomy/internal/remedy"
	"github.com/holonomy-go/holonomy/ports"
)

// A Parser reads cells under one set of conventions. A copy of one that has not
// been used yet is independent of it; each goroutine needs its own.
type Parser struct {
	order dateOrder
	mark  byte // the decimal mark, or 0 if nobody said
	// commaLikely is set where a decimal comma is as likely as a point.
	commaLikely bool
	// yearFirst settles 26-01-31, once centuryStart gives it a year.
	yearFirst    bool
	centuryStart int64
	epoch        scalar.Unit
	hasEpoch     bool

	digits []byte
	period period
}

// NewParser takes the values of --date-format and --decimal-mark, or empty strings.
func NewParser(dateFormat, decimalMark string) (Parser, error) {
	var p Parser
	var letters []rune
	for _, r := range strings.ToUpper(dateFormat) {
		if !strings.ContainsRune("%/.-_ ", r) && (len(letters) == 0 || letters[len(letters)-1] != r) {
			letters = append(letters, r)
		}
	}
	switch order := string(letters); {
	case order == "DMY":
		p.order = dayFirst
	case order == "MDY":
		p.order = monthFirst
	case order == "YMD":
		p.yearFirst = true
	case dateFormat != "":
		err := ports.Errorf(ports.ErrInvalid, "unknown date format %q; give DMY or MDY", dateFormat)
		return p, remedy.With(err, remedy.DateFormat)
	}
	switch strings.ToLower(decimalMark) {
	case "":
	case ".", "point", "dot":
		p.mark = '.'
	case ",", "comma":
		p.mark = ','
	default:
		err := ports.Errorf(ports.ErrInvalid, "unknown decimal mark %q; give . or ,", decimalMark)
		return p, remedy.With(err, remedy.DecimalMark)
	}
	return p, nil
}

// Semicolons says that the cells were separated by semicolons, as spreadsheets
// save them where the comma is the decimal mark. Then 1,5 needs no option, and
// 1.234 does.
func (p *Parser) Semicolons() { p.commaLikely = true }

// Trim removes the white space around a value that is not a string.
func Trim(text []byte) []byte {
	if n := len(text); n > 0 && text[0]-'!' < 94 && text[n-1]-'!' < 94 {
		return text
	}
	return bytes.TrimSpace(text)
}

// lower returns a short word in lower case, and nothing for a long one.
func lower(buffer *[12]byte, word []byte) []byte {
	if len(word) > len(buffer) {
		return nil
	}
	for i, c := range word {
		if 'A' <= c && c <= 'Z' {
			c += 'a' - 'A'
		}
		buffer[i] = c
	}
	return buffer[:len(word)]
}

var (
	errBool = errors.New("is not a boolean such as true, false, yes, no, 1 or 0")
	errUUID = errors.New("is not a UUID")
)

// Bool reads a boolean.
func Bool(text []byte) (bool, error) {
	switch string(lower(new([12]byte), text)) {
	case "true", "t", "yes", "y", "on", "1":
		return true, nil
	case "false", "f", "no", "n", "off", "0":
		return false, nil
	}
	return false, errBool
}

// UUID reads 32 hexadecimal digits, with or without the usual hyphens and braces.
func UUID(text []byte) (id [16]byte, err error) {
	if len(text) == 38 && text[0] == '{' && text[37] == '}' {
		text = text[1:37]
	}
	digits := make([]byte, 0, 32)
	if len(text) == 36 && text[8] == '-' && text[13] == '-' && text[18] == '-' && text[23] == '-' {
		for _, part := range [...][]byte{text[:8], text[9:13], text[14:18], text[19:23], text[24:]} {
			digits = append(digits, part...)
		}
		text = digits
	}
	if len(text) != 32 {
		return id, errUUID
	}
	if _, err := hex.Decode(id[:], text); err != nil {
		return id, errUUID
	}
	return id, nil
}

// LooksNull reports whether a text is one that tools often write for null.
func LooksNull(text []byte) bool {
	switch string(lower(new([12]byte), text)) {
	case "null", "(null)", "nil", "none", "na", "n/a", "#n/a", "<na>", "nan", "nat", `\n`, "-", ".":
		return true
	}
	return false
}
