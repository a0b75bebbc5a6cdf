package contract

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/holonomy-go/holonomy/domain/internal/document"
	"github.com/holonomy-go/holonomy/domain/scalar"
	"github.com/holonomy-go/holonomy/ports"
)

// MarshalODCS writes the contract in version 3.1 of the Open Data Contract Standard, as YAML.
// [Parse] reads that as the same contract, but for [Contract.Unenforced], which is left out.
func (c *Contract) MarshalODCS() ([]byte, error) {
	if err := c.Validate(); err != nil {
		return nil, err
	}
	text, err := c.odcs().YAML()
	if err == nil {
		err = c.checkExport(text)
	}
	if err != nil {
		return nil, ports.Errorf(ports.ErrInvalid, "contract %q cannot be exported: %w", c.Name, err)
	}
	return text, nil
}

// checkExport catches an export that is past a limit of the reader's, and a field that it has lost.
func (c *Contract) checkExport(text []byte) error {
	imported, err := Parse(text)
	if err != nil {
		return fmt.Errorf("the export would be an %w", err)
	}
	want, _ := c.MarshalJSON() // a valid contract always encodes
	got, _ := imported.MarshalJSON()
	if !bytes.Equal(got, want) {
		return errors.New("the export would not import as the same contract")
	}
	return nil
}

func (c *Contract) odcs() *document.Node {
	var properties []*document.Node
	for _, column := range c.Columns {
		properties = append(properties, column.odcs(column.Name, slices.Index(c.PrimaryKey, column.Name)+1))
	}
	var quality *document.Node
	if c.MinRows > 0 {
		quality = libraryRule("rowCount", countField("mustBeGreaterOrEqualTo", c.MinRows))
	}
	object := objectNode(
		textField("name", c.Name),
		textField("logicalType", "object"),
		textField("physicalType", "table"),
		textField("description", c.Description),
		field("properties", listNode(properties...)),
		field("quality", listNode(quality)),
	)
	return objectNode(
		textField("apiVersion", "v3.1.0"),
		textField("kind", "DataContract"),
		textField("id", c.Name),
		textField("name", c.Name),
		field("version", textNode(c.Version)), // the standard demands one, if only an empty one
		textField("status", "active"),
		field("schema", listNode(object)),
		field("customProperties", listNode(customNode(customTarget, textField("value", c.Target)))),
	)
}

// odcs takes a keyPosition from 1, or 0.
func (c *Column) odcs(name string, keyPosition int) *document.Node {
	var tags, properties []*document.Node
	for _, tag := range c.Tags {
		tags = append(tags, textNode(tag))
	}
	var items *document.Node
	for _, child := range c.Children {
		if c.Type.Kind == scalar.List {
			items = child.odcs("", 0)
		} else {
			properties = append(properties, child.odcs(child.Name, 0))
		}
	}
	physical := c.Type.Name()
	if c.Type.Kind == scalar.Int8 { // PostgreSQL's int8 has 64 bits
		physical = "tinyint"
	}
	classification := c.classification()
	return objectNode(
		textField("name", name),
		textField("logicalType", logicalTypeOf(c.Type.Kind)),
		textField("physicalType", physical),
		textField("description", c.Description),
		flagField("required", c.Required),
		flagField("unique", c.Unique),
		flagField("primaryKey", keyPosition > 0),
		countField("primaryKeyPosition", int64(keyPosition)),
		textField("classification", classification),
		field("tags", listNode(tags...)),
		field("logicalTypeOptions", c.odcsOptions()),
		field("quality", listNode(c.odcsValidValues())),
		field("customProperties", listNode(
			customNode(customEncrypt, c.odcsEncrypt(classification)),
			customNode(customKeyID, textField("value", c.KeyID)),
			customNode(customLookup, flagField("value", c.Lookup)),
		)),
		field("items", items),
		field("properties", listNode(properties...)),
	)
}

// odcsEncrypt is there only if the tags and the classification would import as something else.
func (c *Column) odcsEncrypt(classification string) *document.Node {
	imported := Column{Tags: slices.Clone(c.Tags), Encrypt: c.Encrypt && classification != ""}
	imported.readPairsInTags()
	if imported.Encrypt == c.Encrypt && len(imported.Tags) == len(c.Tags) {
		return nil
	}
	return field("value", bareNode(strconv.FormatBool(c.Encrypt)))
}

// classification returns a tag that, as a classification, imports as what the column already is.
func (c *Column) classification() string {
	closed := append([]string{"restricted", "secret", "private"}, sensitiveTags...)
	isClosed := func(tag string) bool { return slices.Contains(closed, Fold(tag)) }
	isEncrypted := c.Encrypt || c.KeyID != "" || slices.ContainsFunc(c.Tags, isClosed)
	for _, tag := range slices.Backward(c.Tags) {
		if c.Encrypt && isClosed(tag) || !isEncrypted && isOpen(tag) {
			return tag
		}
	}
	return ""
}

func logicalTypeOf(kind scalar.Kind) string {
	switch {
	case kind.IsInteger(), kind == scalar.Duration:
		return "integer"
	case isNumber(kind):
		return "number"
	case kind == scalar.Boolean:
		return "boolean"
	case kind == scalar.Time:
		return "time"
	case kind == scalar.Timestamp:
		return "timestamp"
	case kind.IsTemporal():
		return "date"
	case kind == scalar.List:
		return "array"
	case kind.IsNested():
		return "object"
	}
	return "string"
}

var widthFormats = map[scalar.Kind]string{
	scalar.Int8: "i8", scalar.Int16: "i16", scalar.Int32: "i32", scalar.Int64: "i64",
	scalar.Uint8: "u8", scalar.Uint16: "u16", scalar.Uint32: "u32", scalar.Uint64: "u64",
	scalar.Float32: "f32", scalar.Float64: "f64",
}

func (c *Column) odcsOptions() *document.Node {
	bound := func(key, text string) *document.Node {
		if text == "" {
			return nil
		}
		return field(key, c.odcsLiteral(text))
	}
	lengths := lengthOptions[c.Type.Kind]
	options := objectNode(
		textField("format", widthFormats[c.Type.Kind]),
		flagField("timezone", c.Type.Timezone != ""),
		textField("defaultTimezone", c.Type.Timezone),
		textField("pattern", c.Regex),
		bound("minimum", c.Min),
		bound("maximum", c.Max),
		countField(lengths[0], c.MinLength),
		countField(lengths[1], c.MaxLength),
	)
	if len(options.Children) == 0 {
		return nil
	}
	return options
}

func (c *Column) odcsValidValues() *document.Node {
	if len(c.AllowedValues) == 0 {
		return nil
	}
	var values []*document.Node
	for _, text := range c.AllowedValues {
		values = append(values, c.odcsLiteral(text))
	}
	arguments := objectNode(field("validValues", listNode(values...)))
	return libraryRule("invalidValues", field("arguments", arguments), field("mustBe", bareNode("0")))
}

func (c *Column) odcsLiteral(text string) *document.Node {
	if isNumber(c.Type.Kind) || c.Type.Kind == scalar.Boolean {
		return bareNode(text)
	}
	return textNode(text)
}

func libraryRule(metric string, fields ...*document.Node) *document.Node {
	head := []*document.Node{textField("type", "library"), textField("metric", metric)}
	return objectNode(append(head, fields...)...)
}

func customNode(property string, value *document.Node) *document.Node {
	if value == nil {
		return nil
	}
	return objectNode(textField("property", property), value)
}
