package source

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/holonomy-go/holonomy/app/internal/source/cell"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/scalar"
	"github.com/holonomy-go/holonomy/internal/charset"
	"github.com/holonomy-go/holonomy/ports"
)

var errWriteNull = errors.New("if it means a missing value, export it as null with no quotes")

// A form is what JSON's syntax makes of a value that is not null.
type form string

const (
	scalarForm form = "a plain value"
	objectForm form = "an object"
	arrayForm  form = "an array"
)

// A shape is what has been seen at one place in the rows.
type shape struct {
	name  string
	path  string // for messages, with * for a key that may be data
	depth int

	form     form
	formLine int64

	tally
	// literal is the class of the first number or boolean with no quotes, which a string column would refuse.
	literal cell.Class

	children  []*shape
	byName    map[string]*shape
	keyedBy   string // what the first key that looks like data is
	objects   int64  // how many have been seen here
	lastOwner int64  // the last of its parent's objects that had it
}

// A jsonSurvey looks at lines of JSON. The first error stops its lexer.
type jsonSurvey struct {
	*survey
	lexer
	framing *framing
	root    shape
	shapes  int
}

func (s *survey) json() ([]contract.Column, error) {
	r, framing, err := frameJSON(s.in.r)
	if err != nil {
		return nil, err
	}
	s.in.r = r
	j := &jsonSurvey{survey: s, framing: framing}
	if err := s.eachRow(framing.whole, j.observe); err != nil {
		return nil, err
	}
	if len(j.root.children) == 0 {
		return nil, ports.Errorf(ports.ErrInvalid, "the file has no object with a key, so it has no columns; give one that has rows")
	}
	table, err := j.column(&j.root)
	return table.Children, err
}

func (j *jsonSurvey) observe(text []byte) (size int, breaks int64, err error) {
	row, size, breaks := j.framing.first(text)
	j.lexer = lexer{text: bytes.TrimPrefix(row, []byte(charset.Mark)), scratch: j.scratch}
	first := j.peek()
	if first == '{' {
		j.value(&j.root)
		j.expectEnd()
	}
	switch {
	case bytes.IndexByte(j.text, 0) >= 0:
		err = ports.Errorf(ports.ErrInvalid, "line %d %w", j.line, errZeroBytes)
	case errors.Is(j.err, errJSON):
		err = lineError(j.line, j.framing.broken)
	case first != '{' && first != 0:
		err = lineError(j.line, j.framing.notAnObject)
	default:
		err = j.err
	}
	return size, breaks, err
}

func (j *jsonSurvey) value(s *shape) {
	switch j.peek() {
	case 'n':
		j.literal()
	case '{':
		j.hasForm(s, objectForm)
		j.object(s)
	case '[':
		if j.hasForm(s, arrayForm); len(s.children) == 0 {
			j.addChild(s, "element", "element")
		}
		for i := 0; j.err == nil && j.more(i, ']'); i++ {
			j.value(s.children[0])
		}
	case '"':
		text, whole := j.string()
		j.hasForm(s, scalarForm)
		if err := j.checkEncoding(text); err != nil || !whole {
			j.fail(valueError(j.line, s.path, cmp.Or(err, errSurrogate)))
		} else if text = cell.Trim(text); !j.isNullText(text) {
			s.add(j.cells.Describe(text, cell.Local), j.line)
		}
	default:
		text := j.literal()
		if j.hasForm(s, scalarForm); j.err == nil {
			d := j.cells.Describe(text, cell.JSON)
			s.add(d, j.line)
			s.literal = cmp.Or(s.literal, d.Class)
		}
	}
}

func (j *jsonSurvey) hasForm(s *shape, f form) {
	if s.form == "" {
		s.form, s.formLine = f, j.line
	} else if s.form != f {
		j.fail(ports.Errorf(ports.ErrInvalid, "no type holds column %q, which has %s on line %d and %s on line %d; write all its values in one way",
			s.path, s.form, s.formLine, f, j.line))
	}
}

func (j *jsonSurvey) object(s *shape) {
	s.objects++
	for i := 0; j.err == nil && j.more(i, '}'); i++ {
		key, whole := j.key()
		if s == &j.root && len(j.mapping.from) > 0 {
			l := j.mapping.ofKey(key)
			if key = l.name; l.ignored {
				j.skipIgnored()
				continue
			}
		}
		field := s.byName[string(key)]
		if !whole {
			j.fail(lineError(j.line, "has a key that "+errSurrogate.Error()))
		} else if field == nil && j.err == nil {
			field = j.addField(s, key)
		}
		if j.err != nil {
			return
		}
		if field.lastOwner == s.objects {
			j.fail(valueError(j.line, field.path, errors.New(repeatedKey+"; keep one")))
		}
		field.lastOwner = s.objects
		j.value(field)
	}
}

func (j *jsonSurvey) skipIgnored() {
	if j.skip(0); errors.Is(j.err, errTooDeep) {
		j.err = lineFault(j.line, errTooDeep)
	}
}

func (j *jsonSurvey) addField(s *shape, key []byte) *shape {
	if flaw := j.nameFlaw(key); flaw != nil {
		j.fail(ports.Errorf(ports.ErrInvalid, "line %d has a key that %w", j.line, flaw))
	}
	shown := string(key)
	if what := dataIn(&j.cells, cell.Trim(key)); what != "" {
		shown, s.keyedBy = "*", cmp.Or(s.keyedBy, what)
	}
	if s.byName == nil {
		s.byName = map[string]*shape{}
	}
	field := j.addChild(s, string(key), shown)
	s.byName[field.name] = field
	return field
}

func (j *jsonSurvey) addChild(s *shape, name, shown string) *shape {
	child := &shape{name: name, path: strings.TrimPrefix(s.path+"."+shown, "."), depth: s.depth + 1}
	s.children = append(s.children, child)
	if child.depth > contract.MaxDepth+1 {
		j.fail(lineError(j.line, errTooDeep.Error()+"; flatten it"))
	}
	j.countShapes(1)
	return child
}

func (j *jsonSurvey) countShapes(n int) {
	if j.shapes += n; j.shapes > contract.MaxColumns {
		j.fail(lineError(j.line, fmt.Sprintf(`brings the different keys past the limit of %d columns; if an object's keys are data, write a contract in which it is a "map"`, contract.MaxColumns)))
	}
}

func (j *jsonSurvey) column(s *shape) (c contract.Column, err error) {
	c.Name = s.name
	switch {
	case s.form == arrayForm:
		c.Type.Kind = scalar.List
	case s.form == objectForm && len(s.children) == 0: // Parquet has no struct without fields
		c.Type.Kind = scalar.Map
		c.Children = []contract.Column{{Name: "key", Type: stringType, Required: true}, {Name: "value", Type: stringType}}
		j.countShapes(len(c.Children))
		return c, j.err
	case s.form == objectForm:
		c.Type.Kind = scalar.Struct
	default:
		c.Type, err = j.scalarType(s)
		return c, err
	}
	if s.keyedBy != "" && s == &j.root {
		j.warn("the rows have a key that is %s, and the names of columns are not secret; if the keys are data, move them into values", s.keyedBy)
	} else if s.keyedBy != "" {
		j.warn(`column %q has a key that is %s, and the names of fields are not secret; if its keys are data, make it a "map" in the contract`, s.path, s.keyedBy)
	}
	c.Children = make([]contract.Column, len(s.children))
	for i := 0; i < len(s.children) && err == nil; i++ {
		c.Children[i], err = j.column(s.children[i])
	}
	return c, err
}

func (j *jsonSurvey) scalarType(s *shape) (scalar.Type, error) {
	if s.literal != cell.Text {
		if why := s.obstacle(s.literal); why != nil {
			return stringType, ports.Errorf(ports.ErrInvalid,
				"no type holds column %q, whose %s have no quotes and so cannot be strings: %w",
				s.path, plurals[s.literal], why)
		}
		t, _ := s.typeOf(s.literal)
		return t, nil
	}
	// JSON has numbers and booleans, so whoever quoted them meant strings. It has no dates.
	if s.count[cell.Number]+s.count[cell.Boolean] > 0 && s.count[cell.Moment]+s.count[cell.Clock] == 0 {
		j.warnNullWord(s.path, &s.tally, errWriteNull)
		return stringType, nil
	}
	t, why := s.choose()
	if why != nil {
		j.warnString(s.path, why)
	} else if t == stringType {
		j.warnNullWord(s.path, &s.tally, errWriteNull)
	}
	return t, nil
}
