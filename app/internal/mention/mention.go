// Package mention finds values in the source text that a bad row has in place of typed cells.
package mention

import (
	"encoding/base64"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/scalar"
)

// A Cell is source text that could not be read: a column's or, if Column is empty, a whole row's.
type Cell struct{ Column, Text string }

// Texts are values to look for in source text, each as [scalar.Type.Format] has it.
type Texts struct {
	// Has is false for a text of more than Longest bytes, or need not be asked.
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
	spellings := t.inAnySpelling(of)
	return slices.ContainsFunc(cells, func(c Cell) bool {
		mayHold := c.Column == "" || c.Column == column[0] || of.Kind == scalar.String || of.Kind == scalar.UUID
		return mayHold && spellings.areIn(c.Text)
	})
}

// inAnySpelling also has 0007 for 7, 12.50 for 12.5, a UUID in capitals and binary in base64.
func (t Texts) inAnySpelling(of scalar.Type) Texts {
	const longestNumberOrTime = 100
	if of.Kind == scalar.String {
		return t
	}
	spellings := Texts{Longest: longestNumberOrTime}
	if of.Kind == scalar.Binary {
		spellings.Longest = base64.StdEncoding.EncodedLen(t.Longest)
	}
	spellings.Has = func(text string) bool {
		if len(text) <= t.Longest && t.Has(text) {
			return true
		}
		if len(text) <= 2 { // 07 is most likely a part of a date or a time
			return false
		}
		v, err := of.Parse(text)
		return err == nil && of.Holds(v) && t.Has(of.Format(v))
	}
	return spellings
}

// areIn tries each format's escapes by themselves, since the text does not tell which it has.
func (t Texts) areIn(text string) bool {
	text = asUTF8(text)
	spellings := []string{strings.ReplaceAll(text, `""`, `"`), text, unescapeJSON(text), unescapeCell(text)}
	return slices.ContainsFunc(slices.Compact(spellings), t.standAloneIn)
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

// asUTF8 takes a byte that is not UTF-8 for Latin-1. A quarantine stores a text with such a byte as a Go string.
func asUTF8(text string) string {
	if stored, err := strconv.Unquote(text); err == nil && !utf8.ValidString(stored) {
		text = stored
	}
	var b strings.Builder
	for at, r := range text {
		if r == utf8.RuneError && !strings.HasPrefix(text[at:], string(utf8.RuneError)) {
			r = rune(text[at])
		}
		b.WriteRune(r)
	}
	return b.String()
}

var cellEscape = regexp.MustCompile(`(?s)\\.`)

// unescapeCell undoes the backslashes of PostgreSQL and MySQL, which also guard delimiters and line breaks.
func unescapeCell(text string) string {
	return cellEscape.ReplaceAllStringFunc(text, func(escape string) string {
		if i := strings.Index("bfnrtv0Z", escape[1:]); i >= 0 {
			return "\b\f\n\r\t\v\x00\x1a"[i : i+1]
		}
		return escape[1:]
	})
}

var jsonEscapes = regexp.MustCompile(`(\\u[0-9a-fA-F]{4})+|\\[\\/"bfnrt]`)

func unescapeJSON(text string) string {
	return jsonEscapes.ReplaceAllStringFunc(text, func(escape string) (plain string) {
		_ = json.Unmarshal([]byte(`"`+escape+`"`), &plain) // each is valid JSON
		return plain
	})
}
