package source

import (
	"bytes"
	"errors"
	"regexp"

	"github.com/holonomy-go/holonomy/app/internal/source/cell"
	"github.com/holonomy-go/holonomy/domain/scalar"
)

var (
	errArray      = errors.New(`is neither a JSON array nor a PostgreSQL array such as {a,"b c"}`)
	errArrayDepth = errors.New("is an array with more dimensions than the contract has lists")
)

// arrayBounds is what PostgreSQL writes before an array whose subscripts do not start at 1.
var arrayBounds = regexp.MustCompile(`^(?:\[-?\d+:-?\d+\])+=`)

// asPostgresArray returns a text from its opening brace on, if it starts as such an array does.
func asPostgresArray(text []byte) (array []byte, ok bool) {
	if bytes.HasSuffix(text, []byte("}")) { // which spares JSON's arrays the search
		text = text[len(arrayBounds.Find(text)):]
	}
	return text, bytes.HasPrefix(text, []byte("{"))
}

// postgresArray adds a list that is written as {a,"b c",NULL}, or returns why it added nothing.
func (t *table) postgresArray(c *column, text []byte) error {
	length, faults := c.length, len(t.faults)
	l := lexer{text: text}
	t.arrayItems(&l, c)
	if l.expectEnd(); l.err == nil {
		return nil
	}
	c.truncate(length)
	t.faults = t.faults[:faults]
	if errors.Is(l.err, errJSON) {
		return errArray
	}
	return l.err
}

// arrayItems starts at an opening brace. Brackets and commas are as in JSON, so its lexer reads them.
func (t *table) arrayItems(l *lexer, c *column) {
	items := c.children[0]
	for i := 0; l.more(i, '}') && t.weigh(l, items.weight); i++ {
		switch first := l.peek(); {
		case first == '{' && items.Kind == scalar.List:
			t.arrayItems(l, items)
		case first == '{':
			l.fail(errArrayDepth)
		case first == '"':
			t.arrayItem(items, l.quotedItem())
		default:
			if text := l.bareItem(); bytes.EqualFold(text, []byte("NULL")) {
				items.addNull()
			} else {
				t.arrayItem(items, text)
			}
		}
	}
	c.endAt(items.length)
}

// arrayItem reads a number with a decimal point, since a comma would have ended it.
func (t *table) arrayItem(c *column, text []byte) {
	if !c.holdsBytes() {
		text = cell.Trim(text)
	}
	t.add(c, text, cell.JSON)
}

// quotedItem returns an item in which a backslash guards the next character. It lasts until the next is read.
func (l *lexer) quotedItem() []byte {
	l.scratch = l.scratch[:0]
	for l.at++; l.at < len(l.text); l.at++ {
		if l.text[l.at] == '"' {
			l.at++
			return l.scratch
		}
		if l.text[l.at] == '\\' && l.at+1 < len(l.text) {
			l.at++
		}
		l.scratch = append(l.scratch, l.text[l.at])
	}
	l.fail(errJSON)
	return nil
}

// bareItem returns an item with no quotes, and without the spaces round it.
func (l *lexer) bareItem() []byte {
	size := bytes.IndexAny(l.text[l.at:], `,{}"\`)
	if size <= 0 {
		l.fail(errJSON)
		return nil
	}
	text := l.text[l.at:][:size]
	l.at += size
	return bytes.TrimRight(text, " \t\r\n")
}
