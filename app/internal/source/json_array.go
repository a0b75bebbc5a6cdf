package source

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/holonomy-go/holonomy/ports"
)

// itemEnd is put after each item of a file that is one array. JSON cannot hold it anywhere.
const itemEnd = 0x1e

const (
	jsonSpace       = " \t\r\n"
	itemNotAnObject = "is an item of the file's array that is not a JSON object"
	brokenItem      = "is an item of the file's array that is not valid JSON"
)

// A framing is how a JSON file sets its rows apart.
type framing struct {
	whole func(text []byte) int
	// first cuts off the first row of a text, which may be blank.
	first func(text []byte) (row []byte, size int, breaks int64)
	// What is said of a row that is not valid, and of one that is not an object.
	broken, notAnObject string
}

var (
	jsonLines = &framing{whole: wholeLines, first: firstLine, broken: brokenLine, notAnObject: notAnObject}
	jsonItems = &framing{whole: wholeItems, first: firstItem, broken: brokenItem, notAnObject: itemNotAnObject}
)

func firstLine(text []byte) (row []byte, size int, breaks int64) {
	end := indexBreakOr(text, 0, '\n')
	return text[:end], skipBreak(text, end), 1
}

func wholeItems(text []byte) int { return bytes.LastIndexByte(text, itemEnd) + 1 }

// firstItem takes the space before an item as a blank row, so that the item is on the line of its brace.
func firstItem(text []byte) (row []byte, size int, breaks int64) {
	if space := len(text) - len(bytes.TrimLeft(text, jsonSpace)); space > 0 {
		return nil, space, countBreaks(text[:space])
	}
	row = text[:indexFrom(text, 0, itemEnd)]
	return bytes.TrimRight(row, jsonSpace), min(len(row)+1, len(text)), countBreaks(row)
}

// frameJSON tells one array of objects from JSON Lines, and returns the text to cut by that framing.
func frameJSON(r io.Reader) (io.Reader, *framing, error) {
	in := bufio.NewReader(r)
	for n := 1; ; n++ {
		start, err := in.Peek(n)
		if errors.Is(err, io.EOF) || errors.Is(err, bufio.ErrBufferFull) {
			break
		} else if err != nil {
			return nil, nil, err
		}
		if opensArray(start) {
			return &itemReader{r: in, line: 1}, jsonItems, nil
		}
		if seen := string(bytes.Trim(start, jsonSpace)); seen != "" && seen != "[" {
			break
		}
	}
	// The file ends, or has a great deal of space, after a bracket.
	if start, _ := in.Peek(in.Buffered()); string(bytes.Trim(start, jsonSpace)) == "[" {
		return &itemReader{r: in, line: 1}, jsonItems, nil
	}
	return in, jsonLines, nil
}

// opensArray reports whether a text starts as an array of objects does, or an empty one.
func opensArray(text []byte) bool {
	rest, ok := bytes.CutPrefix(bytes.TrimLeft(text, jsonSpace), []byte("["))
	rest = bytes.TrimLeft(rest, jsonSpace)
	return ok && len(rest) > 0 && (rest[0] == '{' || rest[0] == ']')
}

// An itemReader puts itemEnd in place of the commas and the closing bracket of the
// outer array, and a space in place of its opening one. Blocks can then be cut and
// parsed apart from one another, and every line keeps its number.
type itemReader struct {
	r                         io.Reader
	depth                     int
	inString, escaped, closed bool
	line                      int64
}

func (r *itemReader) Read(p []byte) (int, error) {
	n, err := r.r.Read(p)
	for i, b := range p[:n] {
		switch {
		case b == itemEnd, r.inString && b == '\n':
			return i, lineError(r.line, "is not valid JSON, so the array's items cannot be told apart; correct it")
		case r.escaped:
			r.escaped = false
		case r.inString:
			r.inString, r.escaped = b != '"', b == '\\'
		case b == '\n':
			r.line++
		case b == ' ' || b == '\r' || b == '\t':
		case r.closed:
			return i, lineError(r.line, "has text after the end of the JSON array; give one array in each file")
		default:
			p[i] = r.follow(b)
		}
	}
	if err == io.EOF && !r.closed { //nolint:errorlint // only the bare one is the end
		err = ports.Errorf(ports.ErrCorrupt,
			"the JSON array is never closed, so the file may be cut short; export or copy it again")
	}
	return n, err
}

// follow takes a byte that is outside any string, and returns the one to pass on.
func (r *itemReader) follow(b byte) byte {
	switch {
	case b == '"':
		r.inString = true
	case b == '[' && r.depth == 0:
		r.depth++
		return ' '
	case b == '[' || b == '{':
		r.depth++
	case r.depth == 1 && (b == ',' || b == ']'):
		r.closed = b == ']'
		return itemEnd
	case r.depth > 1 && (b == ']' || b == '}'):
		r.depth--
	}
	return b
}
