package contract

import (
	"slices"
	"strings"
	"unicode"

	"github.com/holonomy-go/holonomy/domain/internal/document"
)

// protection reads all that can make a column encrypted. It takes near spellings of the fields
// too, and takes them where the standard has none, since to pass one over would leave plaintext.
func (im *importer) protection(n *document.Node, c *Column) {
	for _, field := range n.Children {
		if isTags(field.Key) {
			im.tags(field, c)
		}
	}
	for _, field := range n.Children {
		if isClassification(field.Key) {
			im.classify(field, c)
		}
	}
	for _, custom := range im.list(n, "customProperties") {
		im.customProperty(custom, c)
	}
}

func isTags(key string) bool { return Fold(key) == "tags" || Fold(key) == "tag" }

func isClassification(key string) bool {
	return slices.Contains([]string{"classification", "dataclassification", "data_classification"}, Fold(key))
}

func isOpen(classification string) bool {
	return strings.EqualFold(classification, "public") || strings.EqualFold(classification, "internal")
}

func (im *importer) classify(n *document.Node, c *Column) {
	if n.Is(document.List, document.Object) {
		im.fail(n, `"classification" must be text`)
	}
	classification := strings.TrimSpace(n.Scalar())
	if classification != "" && !isOpen(classification) {
		c.Encrypt = true
	}
	for _, tag := range tagsIn(classification) {
		c.addTag(tag)
	}
}

func (im *importer) tags(n *document.Node, c *Column) {
	c.Tags = append(c.Tags, tagsIn(n.Scalar())...)
	for _, child := range n.Children {
		isSet, isSwitch := child.Bool()
		switch {
		case n.Kind == document.List:
			im.tags(child, c)
		case isClassification(child.Key):
			im.classify(child, c)
		case isSet:
			c.Tags = append(c.Tags, tagsIn(child.Key)...)
		case !isSwitch: // either half of a pair may be what a policy looks for
			c.Tags = append(c.Tags, tagsIn(child.Key)...)
			im.tags(child, c)
		}
	}
}

// tagsIn makes valid tags of any text.
func tagsIn(text string) (tags []string) {
	visible := strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text)
	for tag := range strings.FieldsFuncSeq(visible, func(r rune) bool { return r == ',' || r == ';' }) {
		if trimmed := strings.TrimSpace(tag); trimmed != "" {
			tags = append(tags, trimmed)
		}
	}
	return tags
}

func (c *Column) addTag(tag string) {
	if !slices.Contains(c.Tags, tag) {
		c.Tags = append(c.Tags, tag)
	}
}

func (im *importer) customProperty(n *document.Node, c *Column) {
	switch name := n.Field("property").Scalar(); {
	case name == customEncrypt:
		c.Encrypt = im.flag(n, "value") || c.Encrypt
	case name == customKeyID:
		c.KeyID = im.text(n, "value")
	case name == customTarget:
		im.contract.Target = im.text(n, "value")
	case isClassification(name):
		im.classify(n.Field("value"), c)
	case strings.HasPrefix(Fold(name), customPrefix):
		im.fail(n, "unknown custom property %q; ours are %s, %s and %s", name, customEncrypt, customKeyID, customTarget)
	}
}
