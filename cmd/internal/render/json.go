package render

import (
	"bytes"
	"slices"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/holonomy-go/holonomy/ports"
)

var errNotUTF8 = ports.Errorf(ports.ErrCorrupt,
	"a string is not UTF-8, which JSON cannot hold; say --format csv or arrow to get its bytes")

type jsonLines struct{ lines *lineWriter }

func (j jsonLines) Write(batch arrow.RecordBatch) error {
	columns, err := columnsOf(batch)
	if err != nil {
		return err
	}
	object := objectText(batch.Schema().Fields(), columns)
	return j.lines.write(int(batch.NumRows()), func(dst []byte, start, end int) ([]byte, error) {
		for row := start; row < end; row++ {
			lineStart := len(dst)
			dst = append(object(dst, row), '\n')
			if !utf8.Valid(dst[lineStart:]) {
				return dst[:lineStart], errNotUTF8
			}
		}
		return dst, nil
	})
}

func (jsonLines) Close() error { return nil }

func (c *column) appendJSON(dst []byte, i int) []byte {
	if c.isNull(i) {
		return append(dst, "null"...)
	}
	start := len(dst)
	if !c.bare {
		return endString(c.text(append(dst, '"'), i), start+1)
	}
	dst = c.text(dst, i)
	// JSON has no numbers for NaN and Infinity, and nothing else that is bare ends as they do.
	if dst[len(dst)-1] == 'N' || dst[len(dst)-1] == 'y' {
		return quote(dst, start)
	}
	return dst
}

// needsEscape is 1 for the bytes that a JSON string cannot hold as they are.
var needsEscape = func() [256]byte {
	set := [256]byte{'"': 1, '\\': 1}
	for c := range ' ' {
		set[c] = 1
	}
	return set
}()

// quote makes a JSON string of dst[start:].
func quote(dst []byte, start int) []byte { return endString(slices.Insert(dst, start, '"'), start+1) }

// endString escapes dst[start:], which follows an opening quote, and adds the closing one.
func endString(dst []byte, start int) []byte {
	const hex = "0123456789abcdef"
	var rest []byte
	if hasAny(dst[start:], &needsEscape) {
		dst, rest = dst[:start], bytes.Clone(dst[start:])
	}
	for _, c := range rest {
		switch {
		case needsEscape[c] == 0:
			dst = append(dst, c)
		case c == '\n':
			dst = append(dst, `\n`...)
		case c == '\r':
			dst = append(dst, `\r`...)
		case c == '\t':
			dst = append(dst, `\t`...)
		case c < ' ':
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		default:
			dst = append(dst, '\\', c)
		}
	}
	return append(dst, '"')
}

func objectText(fields []arrow.Field, columns []column) appender {
	keys := make([][]byte, len(fields))
	for i, f := range fields {
		if i > 0 {
			keys[i] = []byte{','}
		}
		keys[i] = append(quote(append(keys[i], f.Name...), len(keys[i])), ':')
	}
	return func(dst []byte, row int) []byte {
		dst = append(dst, '{')
		for i := range columns {
			dst = columns[i].appendJSON(append(dst, keys[i]...), row)
		}
		return append(dst, '}')
	}
}

func listText(a *array.List) (appender, error) {
	items, err := columnOf(a.ListValues())
	return sequence(a, '[', items.appendJSON, ']'), err
}

// mapText writes an object, whose keys are the texts of the map's, whatever their type.
func mapText(a *array.Map) (appender, error) {
	keys, err := columnOf(a.Keys())
	if err != nil {
		return nil, err
	}
	values, err := columnOf(a.Items())
	return sequence(a.List, '{', func(dst []byte, i int) []byte {
		return values.appendJSON(append(quote(keys.text(dst, i), len(dst)), ':'), i)
	}, '}'), err
}

func sequence(a *array.List, opening byte, item appender, closing byte) appender {
	return func(dst []byte, row int) []byte {
		dst = append(dst, opening)
		start, end := a.ValueOffsets(row)
		for i := start; i < end; i++ {
			if i > start {
				dst = append(dst, ',')
			}
			dst = item(dst, int(i))
		}
		return append(dst, closing)
	}
}
