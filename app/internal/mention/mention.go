// Package mention finds values in the source text that a bad row has in place of typed cells.
package mention

import (
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/scalar"
)

// A Cell is source text that could not be read: a column's or, if Column is empty, a whole row's.
type Cell struct{ Column, Text string }

// Texts are values to look for in source text.
type Texts struct {
	// Has is asked only about texts of up to Longest bytes.
	Has     func(text string) bool
	Longest int
}

// NewTexts returns those of a list.
func NewTexts(values []string) Texts {
	set := make(map[string]bool, len(values))
	t := Texts{Has: func(text string) bool { return set[text] }}
	for _, v := range values {
		set[v] = true
		t.Longest = max(t.Longest, len(v))
	}
	return t
}

// NameRow reports whether a bad row's text has one of a column's values. A string may have
// slipped into another column's cell. A number there is more likely to be that column's own.
func (t Texts) NameRow(cells []Cell, column contract.Path, of scalar.Type) bool {
	return slices.ContainsFunc(cells, func(c Cell) bool {
		mayHold := c.Column == "" || c.Column == column[0] || of.Kind == scalar.String || of.Kind == scalar.UUID
		return mayHold && t.areIn(c.Text)
	})
}

func (t Texts) areIn(text string) bool {
	plain := unescape(text)
	return t.standAloneIn(text) || (plain != text && t.standAloneIn(plain))
}

// standAloneIn does not find ann@example.org in joann@example.org, nor 5 in 15 or 5.25.
func (t Texts) standAloneIn(text string) bool {
	starts, ends := []int{0}, []int{}
	wasGap := false
	for at, r := range text {
		if wasGap {
			starts = append(starts, at)
		}
		wasGap = !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._-+@", r)
		if wasGap || isFullStop(text[at:]) {
			ends = append(ends, at)
		}
	}
	ends = append(ends, len(text))
	for _, start := range starts {
		first, _ := slices.BinarySearch(ends, start+1)
		for _, end := range ends[first:] {
			if end-start > t.Longest {
				break
			}
			if t.Has(text[start:end]) {
				return true
			}
		}
	}
	return false
}

// isFullStop reports whether text begins with the end of a sentence.
func isFullStop(text string) bool {
	return text == "." || (len(text) > 1 && text[0] == '.' && strings.ContainsRune(` ,;"`, rune(text[1])))
}

var escapes = regexp.MustCompile(`(\\u[0-9a-fA-F]{4})+|\\x[0-9a-f]{2}|\\[\\/"nrt]|""`)

// unescape undoes the escapes of JSON and CSV, and those with which a quarantine stores a byte that is not UTF-8.
// Such a byte is taken for Latin-1.
func unescape(text string) string {
	return escapes.ReplaceAllStringFunc(text, func(escape string) string {
		if escape == `""` {
			return `"`
		}
		if digits, isByte := strings.CutPrefix(escape, `\x`); isByte {
			code, _ := strconv.ParseUint(digits, 16, 8) // they are two hexadecimal digits
			return string(rune(code))
		}
		var plain string
		_ = json.Unmarshal([]byte(`"`+escape+`"`), &plain) // each is valid JSON
		return plain
	})
}
