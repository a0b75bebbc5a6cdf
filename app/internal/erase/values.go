package erase

import (
	"errors"
	"regexp"
	"strings"
	"unicode"

	"github.com/holonomy-go/holonomy/domain/filter"
	"github.com/holonomy-go/holonomy/domain/scalar"
)

// bare returns a line without what an export may have put round its value: spaces, quotes, and
// the byte order mark that joining two files leaves.
func bare(line string) string {
	text := strings.TrimFunc(line, isPadding)
	if len(text) > 1 && text[0] == '"' && text[len(text)-1] == '"' {
		return strings.ReplaceAll(text[1:len(text)-1], `""`, `"`)
	}
	return text
}

func isPadding(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' || r == '\u200b' }

// parseValues takes a string both bare and as it is. To miss a person is worse than to find a second spelling.
func parseValues(lines []string, p *filter.Predicate) (values []scalar.Value, err error) {
	values = make([]scalar.Value, 0, len(lines))
	for i, line := range lines {
		text := bare(line)
		if text == "" {
			continue
		}
		v, err := p.Type.Parse(text)
		if err != nil {
			return nil, errOfValue(i, p, err)
		}
		values = append(values, v)
		if p.Type.Kind == scalar.String && text != line {
			values = append(values, scalar.Value{Bytes: line})
		}
	}
	return values, nil
}

// A wholeNumber may end in .0, as pandas writes those of a column with nulls.
var wholeNumber = regexp.MustCompile(`^[+-]?\d+(\.0)?$`)

// checkWholeNumbers refuses what a spreadsheet makes of an id, such as 1.000 or 1.23457E+11: it is someone else's.
func checkWholeNumbers(lines []string, p *filter.Predicate) error {
	if !p.Type.Kind.IsInteger() {
		return nil
	}
	for i, line := range lines {
		if text := bare(line); text != "" && !wholeNumber.MatchString(text) {
			return errOfValue(i, p, errors.New("is not a whole number in plain digits"))
		}
	}
	return nil
}

func errOfValue(index int, p *filter.Predicate, why error) error {
	return invalid("value %d for column %q, of type %s, %v; give one value on each line, with no header",
		index+1, p.Column.String(), p.Type, why)
}

// textsOf leaves out a value that no row can have, not even once its column has been widened.
func textsOf(p *filter.Predicate) (texts []string) {
	texts = make([]string, 0, len(p.Values))
	isNumber := p.Type.Kind.IsInteger() || p.Type.Kind == scalar.Decimal
	for _, v := range p.Values {
		if p.Type.Holds(v) || (isNumber && v.Units.IsInt()) {
			texts = append(texts, p.Type.Format(v))
		}
	}
	return texts
}
