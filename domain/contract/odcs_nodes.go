package contract

import (
	"slices"
	"strconv"

	"github.com/holonomy-go/holonomy/domain/internal/document"
)

// These build a document. A field or a list that would be empty is nil, and is left out of what holds it.

func textNode(text string) *document.Node { return &document.Node{Kind: document.Quoted, Text: text} }

func bareNode(text string) *document.Node { return &document.Node{Kind: document.Bare, Text: text} }

func objectNode(fields ...*document.Node) *document.Node {
	return &document.Node{Kind: document.Object, Children: present(fields)}
}

func listNode(items ...*document.Node) *document.Node {
	items = present(items)
	if len(items) == 0 {
		return nil
	}
	return &document.Node{Kind: document.List, Children: items}
}

func present(nodes []*document.Node) []*document.Node {
	return slices.DeleteFunc(nodes, func(n *document.Node) bool { return n == nil })
}

func field(key string, value *document.Node) *document.Node {
	if value != nil {
		value.Key = key
	}
	return value
}

func textField(key, text string) *document.Node {
	if text == "" {
		return nil
	}
	return field(key, textNode(text))
}

func flagField(key string, isSet bool) *document.Node {
	if !isSet {
		return nil
	}
	return field(key, bareNode("true"))
}

func countField(key string, count int64) *document.Node {
	if count == 0 {
		return nil
	}
	return field(key, bareNode(strconv.FormatInt(count, 10)))
}
