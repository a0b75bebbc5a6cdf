package document

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// What aliases repeat may weigh maxAliasBytes in all. Each value weighs its text and nodeBytes.
const (
	maxAliasBytes = 16 << 20
	nodeBytes     = 64
)

func readYAML(text []byte) (*Node, error) {
	documents := yaml.NewDecoder(bytes.NewReader(text))
	var root *Node
	for {
		var parsed yaml.Node
		err := documents.Decode(&parsed)
		switch {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, errors.New("it is empty")
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, syntaxError(err)
		case parsed.Content[0].ShortTag() == "!!null" && parsed.Content[0].Value == "": // a stray ---
			continue
		case root != nil:
			return nil, fmt.Errorf("line %d: a second YAML document begins; keep one to a file", parsed.Line)
		}
		root, err = new(yamlReader).node(parsed.Content[0], 0)
		if err != nil {
			return nil, err
		}
	}
}

func syntaxError(err error) error {
	cause := strings.TrimPrefix(err.Error(), "yaml: ")
	if strings.Contains(cause, "cannot start any token") {
		cause += "; indent with spaces and not tabs, and put text that begins with @, % or ` in quotes"
	}
	return fmt.Errorf("it is not valid YAML: %s", cause)
}

type yamlReader struct {
	openAliases int
	aliasBytes  int
}

var knownTags = []string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!timestamp", "!!seq", "!!map", "!!merge"}

func (r *yamlReader) node(y *yaml.Node, depth int) (*Node, error) {
	if r.openAliases > 0 {
		r.aliasBytes += nodeBytes + len(y.Value)
	}
	switch {
	case depth > maxDepth:
		return nil, fmt.Errorf("line %d: it is nested more than %d deep", y.Line, maxDepth)
	case r.aliasBytes > maxAliasBytes:
		return nil, fmt.Errorf("its aliases repeat more than the limit of %d MiB", maxAliasBytes>>20)
	case y.Kind == yaml.AliasNode:
		return r.alias(y, depth)
	case !slices.Contains(knownTags, y.ShortTag()):
		return nil, fmt.Errorf("line %d: a value begins with !, which makes it a YAML tag; put it in quotes", y.Line)
	case y.Kind == yaml.MappingNode:
		return r.object(y, depth)
	case y.Kind == yaml.SequenceNode:
		return r.list(y, depth)
	}
	n := &Node{Kind: Bare, Line: y.Line, Text: y.Value}
	switch {
	case y.ShortTag() == "!!null":
		n.Kind = Null
	case y.ShortTag() == "!!str" && y.Style != 0:
		n.Kind = Quoted
	}
	return n, nil
}

func (r *yamlReader) alias(y *yaml.Node, depth int) (*Node, error) {
	r.openAliases++
	defer func() { r.openAliases-- }()
	return r.node(y.Alias, depth+1)
}

func (r *yamlReader) list(y *yaml.Node, depth int) (*Node, error) {
	n := &Node{Kind: List, Line: y.Line}
	for _, item := range y.Content {
		child, err := r.node(item, depth+1)
		if err != nil {
			return nil, err
		}
		n.Children = append(n.Children, child)
	}
	return n, nil
}

func (r *yamlReader) object(y *yaml.Node, depth int) (*Node, error) {
	n := &Node{Kind: Object, Line: y.Line}
	seen := map[string]bool{}
	var merged []*Node
	for pair := range slices.Chunk(y.Content, 2) {
		key, err := r.node(pair[0], depth+1)
		if err != nil {
			return nil, err
		}
		if key.Is(List, Object) {
			return nil, fmt.Errorf("line %d: a field's name must be text", key.Line)
		}
		if seen[key.Text] {
			return nil, fmt.Errorf("line %d: field %q is given twice; keep one", key.Line, key.Text)
		}
		seen[key.Text] = true
		value, err := r.node(pair[1], depth+1)
		switch {
		case err != nil:
			return nil, err
		case key.Kind == Bare && value.Kind == Null && strings.Contains(key.Text, ":"): // as in {required:true}
			return nil, fmt.Errorf("line %d: a field has no value; put a space after its colon", key.Line)
		case pair[0].ShortTag() != "!!merge":
			value.Key, value.Line = key.Text, key.Line
			n.Children = append(n.Children, value)
		case value.Kind == List:
			merged = value.Children
		default:
			merged = []*Node{value}
		}
	}
	return n, merge(n, merged, seen)
}

// merge adds the fields that << brings in. An object's own win, and then the earlier ones.
func merge(into *Node, others []*Node, seen map[string]bool) error {
	for _, other := range others {
		if other.Kind != Object {
			return fmt.Errorf("line %d: << merges only objects", into.Line)
		}
		for _, field := range other.Children {
			if !seen[field.Key] {
				seen[field.Key] = true
				into.Children = append(into.Children, field)
			}
		}
	}
	return nil
}

// YAML spells n so that readers of YAML 1.1 and of 1.2 find the same values. A bare scalar is a boolean or a number.
func (n *Node) YAML() ([]byte, error) {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := encoder.Encode(n.yaml()); err != nil {
		return nil, err
	}
	err := encoder.Close()
	return text.Bytes(), err
}

var (
	plainWords   = regexp.MustCompile(`^[A-Za-z]([\w.() -]*[\w.)])?$`)
	reservedWord = regexp.MustCompile(`^(?i:y|n|yes|no|on|off|true|false|null)$`)
	plainLiteral = regexp.MustCompile(`^(true|false|-?(0|[1-9]\d*)(\.\d+)?)$`)
)

func (n *Node) yaml() *yaml.Node {
	y := &yaml.Node{Kind: yaml.ScalarNode, Value: n.Text}
	switch n.Kind {
	case Null:
		y.Value = "null"
	case Bare:
		if !plainLiteral.MatchString(n.Text) { // to YAML 1.1, 1e3 is text and 010 is eight
			y.Tag, y.Style = "!!float", yaml.TaggedStyle
		}
	case Quoted:
		if !plainWords.MatchString(n.Text) || reservedWord.MatchString(n.Text) {
			y.Style = yaml.DoubleQuotedStyle
		}
	case List:
		y.Kind = yaml.SequenceNode
		for _, child := range n.Children {
			y.Content = append(y.Content, child.yaml())
		}
	case Object:
		y.Kind = yaml.MappingNode
		for _, child := range n.Children {
			key := Node{Kind: Quoted, Text: child.Key}
			y.Content = append(y.Content, key.yaml(), child.yaml())
		}
	}
	return y
}
