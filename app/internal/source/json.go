package source

import (
	"bytes"
	"errors"
	"regexp"
	"strings"

	"github.com/holonomy-go/holonomy/app/internal/source/cell"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/scalar"
	"github.com/holonomy-go/holonomy/internal/charset"
	"github.com/holonomy-go/holonomy/internal/remedy"
)

// What can be wrong with JSON, besides its syntax and its values.
const (
	notAnObject     = "is not a JSON object; JSON Lines has one whole object on each line"
	brokenLine      = "is not valid JSON; JSON Lines has one whole object on each line"
	unknownKey      = "has a key that is not in the contract"
	unknownKeyNamed = "is given, but the column is not in the contract"
	repeatedKey     = "is given twice in one object"
	repeatedMapKey  = "is a map that has the same key twice"
)

var errZeroBytes = remedy.New("has zero bytes as UTF-16 does; give the encoding, for example utf-16le",
	remedy.EncodingUTF16)

var (
	errExtraKey      = remedy.New(unknownKey, remedy.ExtraColumn)
	errNumberForDate = remedy.New(mismatch('0'), remedy.Epoch)
	errNotMidnight   = remedy.New("is not midnight in UTC in the epoch unit that was given, so it is not a date; "+
		"check that", remedy.Epoch)
)

func (f *framing) syntax(columns []contract.Column) syntax {
	row := func(t *table, text []byte) (int, int64) { return t.jsonRow(f, text) }
	return syntax{columns: columns, whole: f.whole, row: row}
}

// jsonRow adds the first row of a text.
func (t *table) jsonRow(f *framing, text []byte) (size int, breaks int64) {
	row, size, breaks := f.first(text)
	l := lexer{text: bytes.TrimPrefix(row, []byte(charset.Mark)), scratch: t.scratch}
	first := l.peek()
	if first == '{' {
		t.object(&l, t.root)
		l.expectEnd()
	}
	switch {
	case first == '{' && l.err == nil:
		t.keepRow(row)
		t.endRow()
	case errors.Is(l.err, errHeavyRow):
	case bytes.IndexByte(l.text, 0) >= 0:
		t.breakRowFor(errZeroBytes, row)
	case errors.Is(l.err, errJSON):
		t.breakRow(f.broken, row)
	case l.err != nil:
		t.breakRowFor(l.err, row)
	case first != 0:
		t.breakRow(f.notAnObject, row)
	}
	t.scratch = l.scratch
	return size, breaks
}

// embeddedJSON adds a nested value that is written as JSON inside a cell or a key.
func (t *table) embeddedJSON(c *column, text []byte) error {
	length, faults := c.length, len(t.faults)
	l := lexer{text: text}
	t.value(&l, c)
	if l.expectEnd(); l.err != nil {
		c.truncate(length)
		t.faults = t.faults[:faults]
	}
	return l.err
}

// value adds one value to a column, unless the lexer fails.
func (t *table) value(l *lexer, c *column) {
	switch first, k := l.peek(), c.Kind; {
	case first == '"' && !k.IsNested():
		text, whole := l.string()
		t.jsonString(c, text, whole)
	case first == '{' && k == scalar.Struct:
		t.object(l, c)
	case first == '{' && k == scalar.Map:
		t.entries(l, c)
	case first == '[' && k == scalar.List:
		items := c.children[0]
		for i := 0; l.more(i, ']') && t.weigh(l, items.weight); i++ {
			t.value(l, items)
		}
		c.endAt(items.length)
	case first == 'n':
		l.literal()
		c.addNull()
	case first == '"' || first == '{' || first == '[':
		l.skip(0)
		t.refuse(c, mismatch(first))
	case k == scalar.Boolean, k == scalar.Timestamp && (first == '-' || first-'0' <= 9),
		first != 't' && first != 'f' && (k.IsInteger() || k.IsFloat() || k == scalar.Decimal || k == scalar.Duration):
		t.add(c, l.literal(), cell.JSON)
	case (k == scalar.Date32 || k == scalar.Date64) && (first == '-' || first-'0' <= 9):
		t.epochDate(c, l.literal())
	default:
		l.literal()
		t.refuse(c, mismatch(first))
	}
}

// epochDate adds a date that is a JSON number, as pandas writes one.
func (t *table) epochDate(c *column, number []byte) {
	const millisPerDay = 24 * 60 * 60 * 1000
	millis, err := t.cells.Instant(number, cell.JSON, scalar.Millisecond, nil)
	switch {
	case !t.cells.HasEpoch():
		t.refuseFor(c, errNumberForDate)
	case err != nil:
		t.refuseFor(c, err)
	case millis%millisPerDay != 0:
		t.refuseFor(c, errNotMidnight)
	case c.Kind == scalar.Date32:
		c.addWord(uint64(millis / millisPerDay))
	default:
		c.addWord(uint64(millis))
	}
}

func mismatch(first byte) string {
	switch first {
	case '"':
		return "is a JSON string, and the contract has a nested type"
	case '{':
		return "is a JSON object, and the contract has another type"
	case '[':
		return "is a JSON array, and the contract has another type"
	case 't', 'f':
		return "is a JSON boolean, and the contract has another type"
	}
	return "is a JSON number, and the contract has another type; write strings, dates and times in quotes"
}

func (t *table) jsonString(c *column, text []byte, whole bool) {
	switch {
	case !whole:
		t.refuse(c, errSurrogate.Error())
	case c.holdsBytes():
		t.add(c, text, cell.Local)
	case t.isNullText(cell.Trim(text)):
		c.addNull()
	default:
		t.add(c, cell.Trim(text), cell.Local)
	}
}

// weigh counts one more item of a list or a map, and reports whether there is room for it.
func (t *table) weigh(l *lexer, weight int) bool {
	if t.weight += weight; t.weight > maxRowWeight {
		l.fail(errHeavyRow)
	}
	return l.err == nil
}

// object adds a struct, and a value to each of its fields that has a key.
func (t *table) object(l *lexer, c *column) {
	var strangers []string
	known, all, next := 0, 0, 0
	for ; l.more(all, '}'); all++ {
		key, _ := l.key()
		// Keys mostly come in the contract's order.
		if c == t.root && t.keyTargets != nil {
			next = t.keyTarget(key)
		} else if next == len(c.children) || c.children[next].name != string(key) {
			next = c.names.find(key)
		}
		if next == ignored {
			known++
			t.doubts.keys.anyLeftOut = true
			l.skip(0)
		} else if next < 0 {
			if len(strangers) <= maxNamedKeys {
				strangers = append(strangers, string(key))
			}
			l.skip(0)
		} else if field := c.children[next]; field.length > c.length {
			known++
			t.fault(field.path, contract.RuleUnexpectedColumn, repeatedKey)
			l.skip(0)
		} else {
			known++
			t.doubts.keys.anyKept = true
			start, faults := l.at, len(t.faults)
			field.padTo(c.length)
			t.value(l, field)
			if len(t.faults) > faults && c == t.root {
				t.keepCell(faults, field, bytes.TrimLeft(l.text[start:l.at], jsonSpace))
			}
		}
		next++
	}
	c.length++
	if len(strangers) == 0 {
		return
	}
	first, areNames := len(t.faults), evident(known, all, len(c.children))
	switch {
	case c != t.root:
		t.reportKeys(c, strangers, areNames)
	case t.mapping.ignoresExtra:
		t.doubts.keys.anyLeftOut = true
		t.leaveOutKeys(strangers, areNames)
	default:
		t.reportKeys(c, strangers, areNames)
		t.offerRemedies(first, errExtraKey)
	}
}

// fieldName leaves out addresses, numbers and full names, which objects are often keyed by.
var fieldName = regexp.MustCompile(`^[\pL_$@][\pL_-]{0,63}\d{0,2}$`)

func (t *table) reportKeys(c *column, keys []string, evident bool) {
	withheld := false
	for _, key := range keys {
		if evident && fieldName.MatchString(key) {
			t.fault(strings.TrimPrefix(c.path+"."+key, "."), contract.RuleUnexpectedColumn, unknownKeyNamed)
		} else {
			withheld = true
		}
	}
	if withheld {
		t.fault(c.path, contract.RuleUnexpectedColumn, unknownKey)
	}
}

// entries adds a map. A key cannot be null, so a bad one costs the whole map.
func (t *table) entries(l *lexer, c *column) {
	keys, values := c.children[0], c.children[1]
	first := keys.length
	var seen keySet
	repeated := false
	for i := 0; l.more(i, '}') && t.weigh(l, keys.weight+values.weight); i++ {
		key, whole := l.key()
		faults, nulls := len(t.faults), len(keys.nulls)
		t.jsonString(keys, key, whole)
		if len(keys.nulls) == nulls {
			repeated = repeated || seen.repeats(keys, first, key)
		} else if len(t.faults) == faults {
			t.fault(keys.path, contract.RuleValue, "is null, which a map's key cannot be")
		}
		t.value(l, values)
	}
	if repeated {
		t.fault(c.path, contract.RuleValue, repeatedMapKey)
	}
	if repeated || len(keys.nulls) > 0 {
		c.truncate(c.length)
		c.addNull()
		return
	}
	c.endAt(keys.length)
}

// A keySet notices a key that one map has twice. It allocates only for a large
// map, or for nested keys, which it compares by their text.
type keySet map[string]bool

// repeats looks at the last of the keys, whose map starts at first.
func (s *keySet) repeats(keys *column, first int, text []byte) bool {
	const small = 16
	last := keys.length - 1
	if !keys.Kind.IsNested() {
		text = keys.value(last)
		for i := first; i < min(last, first+small); i++ {
			if bytes.Equal(keys.value(i), text) {
				return true
			}
		}
		if last < first+small {
			return false
		}
	}
	if *s == nil {
		*s = keySet{}
	}
	repeated := (*s)[string(text)]
	(*s)[string(text)] = true
	return repeated
}
