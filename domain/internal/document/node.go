package document

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// A Kind is what a [Node] holds.
type Kind uint8

// The kinds of node.
const (
	Null Kind = iota
	// Bare is a scalar without quotes, such as 1.10, true or NO. Its reader decides what it means.
	Bare
	Quoted
	List
	Object
)

// A Node is a value of a JSON or a YAML document. A scalar stays as it was written, so that no
// digit is lost. The methods take a nil Node for an absent one.
type Node struct {
	Kind Kind
	Line int
	Text string
	// Key is the node's name in the object that holds it.
	Key string
	// Children are a list's items or an object's fields.
	Children []*Node
}

// Field returns nil if n has no such field, or has null there.
func (n *Node) Field(key string) *Node {
	if !n.Is(Object) {
		return nil
	}
	i := slices.IndexFunc(n.Children, func(child *Node) bool { return child.Key == key })
	if i < 0 || n.Children[i].Kind == Null {
		return nil
	}
	return n.Children[i]
}

// Is reports whether n is there, and is of one of the kinds.
func (n *Node) Is(kinds ...Kind) bool { return n != nil && slices.Contains(kinds, n.Kind) }

// Scalar returns a scalar's text, and "" for anything else.
func (n *Node) Scalar() string {
	if !n.Is(Bare, Quoted) {
		return ""
	}
	return n.Text
}

// Bool knows only true and false, and not YAML 1.1's yes, no, on and off.
func (n *Node) Bool() (value, ok bool) {
	text := strings.ToLower(n.Scalar())
	return text == "true", text == "true" || text == "false"
}

var jsonObjectStart = regexp.MustCompile(`\A\s*(\[|\{\s*("|\z))`)

// IsYAML is false for JSON, and for what begins like it, so that broken JSON is reported as such.
func IsYAML(data []byte) bool {
	text, err := readable(data)
	return err == nil && !jsonObjectStart.Match(text) && !json.Valid(text)
}

// Read parses a document of any shape, in JSON or YAML.
func Read(data []byte) (*Node, error) {
	text, err := readable(data)
	if err != nil {
		return nil, err
	}
	if IsYAML(text) {
		return readYAML(text)
	}
	if err := Decode(text, new(json.RawMessage)); err != nil {
		return nil, err
	}
	r := jsonReader{tokens: json.NewDecoder(bytes.NewReader(text)), text: text, line: 1}
	r.tokens.UseNumber()
	return r.node(), nil
}

// A jsonReader is for a text that is known to be valid.
type jsonReader struct {
	tokens *json.Decoder
	text   []byte
	offset int64
	line   int
}

func (r *jsonReader) next() json.Token {
	token, _ := r.tokens.Token()
	end := r.tokens.InputOffset()
	r.line += bytes.Count(r.text[r.offset:end], []byte("\n"))
	r.offset = end
	return token
}

func (r *jsonReader) node() *Node {
	switch token := r.next().(type) {
	case nil:
		return &Node{Kind: Null, Line: r.line}
	case string:
		return &Node{Kind: Quoted, Line: r.line, Text: token}
	case json.Delim:
		return r.collection(token)
	default:
		return &Node{Kind: Bare, Line: r.line, Text: fmt.Sprint(token)}
	}
}

func (r *jsonReader) collection(open json.Delim) *Node {
	n := &Node{Kind: List, Line: r.line}
	if open == '{' {
		n.Kind = Object
	}
	for r.tokens.More() {
		var key string
		if n.Kind == Object {
			key, _ = r.next().(string)
		}
		child := r.node()
		child.Key = key
		n.Children = append(n.Children, child)
	}
	r.next()
	return n
}

// JSON spells n for [Decode] into the same struct, with each value on the line that it had. A bare
// scalar is a boolean or a number only where the struct has one, and is otherwise its own text.
func (n *Node) JSON(into any) []byte {
	w := jsonWriter{line: 1}
	w.node(n, reflect.TypeOf(into))
	return w.text
}

type jsonWriter struct {
	text []byte
	line int
}

// It has no leading zero, which some take for octal.
var wholeNumber = regexp.MustCompile(`^-?(0|[1-9]\d*)$`)

func (w *jsonWriter) node(n *Node, t reflect.Type) {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	w.reach(n.Line)
	value, isBool := n.Bool()
	switch {
	case n.Kind == Object:
		w.object(n, t)
	case n.Kind == List:
		w.list(n, t)
	case n.Kind == Null:
		w.text = append(w.text, "null"...)
	case n.Kind == Bare && t.Kind() == reflect.Bool && isBool:
		w.text = fmt.Append(w.text, value)
	case n.Kind == Bare && t.Kind() == reflect.Int64 && wholeNumber.MatchString(n.Text):
		w.text = append(w.text, n.Text...)
	default:
		w.quote(n.Text)
	}
}

func (w *jsonWriter) object(n *Node, t reflect.Type) {
	w.text = append(w.text, '{')
	for i, child := range n.Children {
		if i > 0 {
			w.text = append(w.text, ',')
		}
		w.reach(child.Line)
		w.quote(child.Key)
		w.text = append(w.text, ':')
		inner := reflect.TypeFor[any]()
		if t.Kind() == reflect.Struct {
			if known, err := fieldType(t, child.Key); err == nil { // Decode reports the others
				inner = known
			}
		}
		w.node(child, inner)
	}
	w.text = append(w.text, '}')
}

func (w *jsonWriter) list(n *Node, t reflect.Type) {
	inner := reflect.TypeFor[any]()
	if t.Kind() == reflect.Slice {
		inner = t.Elem()
	}
	w.text = append(w.text, '[')
	for i, child := range n.Children {
		if i > 0 {
			w.text = append(w.text, ',')
		}
		w.node(child, inner)
	}
	w.text = append(w.text, ']')
}

func (w *jsonWriter) quote(text string) {
	quoted, _ := json.Marshal(text) // a string always encodes
	w.text = append(w.text, quoted...)
}

func (w *jsonWriter) reach(line int) {
	for ; w.line < line; w.line++ {
		w.text = append(w.text, '\n')
	}
}
