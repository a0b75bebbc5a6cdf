package contract

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/holonomy-go/holonomy/domain/internal/document"
)

// sensitiveTags encrypt under any policy.
var sensitiveTags = []string{"pii", "phi", "pci", "sensitive", "confidential"}

// These match a name as [spelling] gives it.
var (
	tagsName           = regexp.MustCompile(`^tags?$`)
	encryptName        = regexp.MustCompile(`^encrypt(ed)?$`)
	classificationName = regexp.MustCompile(
		`^(data|security|privacy|information)?(classifications?|sensitivity|confidentiality)(level)?$`)
	sensitiveName = regexp.MustCompile(
		`^(?:is|has|contains)?(` + strings.Join(sensitiveTags, "|") + `)(?:data|type|category)?$`)
)

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

func spelling(name string) string { return separators.Replace(Fold(name)) }

func isTags(name string) bool { return tagsName.MatchString(spelling(name)) }

func isClassification(name string) bool { return classificationName.MatchString(spelling(name)) }

// isLabel reports whether [importer.label] reads a field of this name.
func isLabel(name string) bool {
	name = spelling(name)
	return isTags(name) || isClassification(name) || encryptName.MatchString(name) || sensitiveName.MatchString(name)
}

// protection reads all that can make a column encrypted. It takes near spellings of the fields
// too, and takes them where the standard has none, since to pass one over would leave plaintext.
func (im *importer) protection(n *document.Node, c *Column) {
	im.labels(n, c)
	// An export says so where its tags mean no more than they do in a contract of ours.
	isExact := func(custom *document.Node) bool { return custom.Field("property").Scalar() == customEncrypt }
	if !slices.ContainsFunc(im.list(n, "customProperties"), isExact) {
		c.readPairsInTags()
	}
}

func (im *importer) labels(n *document.Node, c *Column) {
	if !n.Is(document.Object) {
		return
	}
	for _, field := range n.Children {
		if isTags(field.Key) {
			im.tags(field, c)
		}
	}
	for _, field := range n.Children {
		if !isTags(field.Key) {
			im.label(field.Key, field, c)
		}
	}
	for _, custom := range im.list(n, "customProperties") {
		im.customProperty(custom, c)
		im.labels(custom, c)
	}
	im.strayLabels(n, c)
}

// strayLabels reads what is indented one step too far.
func (im *importer) strayLabels(n *document.Node, c *Column) {
	for _, key := range []string{"description", "logicalTypeOptions", "map"} {
		im.labels(n.Field(key), c)
	}
	for _, key := range []string{"quality", "authoritativeDefinitions", "relationships", "enum"} {
		list := n.Field(key)
		if list == nil {
			continue
		}
		for _, entry := range list.Children {
			for _, field := range entry.Children {
				if isClassification(field.Key) { // an entry's tags are its own
					im.classify(field, c)
				}
			}
		}
	}
}

// label reads a value whose name says that it protects.
func (im *importer) label(name string, value *document.Node, c *Column) {
	sensitive := sensitiveName.FindStringSubmatch(spelling(name))
	switch {
	case value == nil: // but null counts, since it is what pii has in {tags: a, pii}
	case isTags(name):
		im.tags(value, c)
	case isClassification(name):
		im.classify(value, c)
	case slices.Contains([]string{"false", "no", "none"}, Fold(value.Scalar())):
	case encryptName.MatchString(spelling(name)):
		c.Encrypt = true
	case sensitive != nil:
		c.addTag(sensitive[1])
	}
}

// pair reads a name that the author chose, and its value. Either may protect, at any depth.
func (im *importer) pair(name string, value *document.Node, c *Column) {
	if value == nil || isLabel(name) {
		im.label(name, value, c)
		return
	}
	for _, tag := range tagsIn(value.Scalar()) {
		if slices.Contains(sensitiveTags, Fold(tag)) {
			c.addTag(tag)
		}
	}
	for _, child := range value.Children {
		im.pair(child.Key, child, c)
	}
}

// readPairsInTags reads classification:restricted and pii=true, since up to version 3.1 a tag is only text.
func (c *Column) readPairsInTags() {
	var im importer // text cannot be a mistake
	for _, tag := range c.Tags {
		if at := strings.IndexAny(tag, ":="); at >= 0 {
			im.pair(tag[:at], textNode(tag[at+1:]), c)
		}
	}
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
		if !isTags(child.Key) {
			im.label(child.Key, child, c)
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
	switch name := cmp.Or(n.Field("property"), n.Field("name"), n.Field("key")).Scalar(); {
	case name == customEncrypt:
		c.Encrypt = im.flag(n, "value") || c.Encrypt
	case name == customKeyID:
		c.KeyID = im.text(n, "value")
	case name == customLookup:
		c.Lookup = im.flag(n, "value")
	case name == customTarget:
		im.contract.Target = im.text(n, "value")
	case strings.HasPrefix(Fold(name), customPrefix):
		im.fail(n, "unknown custom property %q; ours are %s, %s, %s and %s",
			name, customEncrypt, customKeyID, customLookup, customTarget)
	default:
		im.pair(name, n.Field("value"), c)
	}
}
