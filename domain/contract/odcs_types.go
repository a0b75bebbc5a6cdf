package contract

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/holonomy-go/holonomy/domain/internal/document"
	"github.com/holonomy-go/holonomy/domain/scalar"
)

// physicalTypes has what databases call each of our types. Our own names count too. The names that mean
// different widths in different places, such as float and int8, are left to [scalarType].
var physicalTypes = map[string][]string{
	"boolean": {"bool"},
	"int8":    {"tinyint"},
	"int16":   {"smallint", "int2", "short", "smallserial"},
	"int32":   {"int", "integer", "int4", "mediumint", "serial"},
	"int64":   {"bigint", "long", "bigserial"},
	"uint8":   {"utinyint", "tinyint unsigned"},
	"uint16":  {"usmallint", "smallint unsigned"},
	"uint32":  {"uinteger", "int unsigned", "integer unsigned"},
	"uint64":  {"ubigint", "bigint unsigned"},
	"float32": {"real", "float4"},
	"float64": {"double", "double precision", "float8"},
	"string": {
		"text", "varchar", "varchar2", "nvarchar", "nvarchar2", "char", "nchar", "bpchar", "character",
		"character varying", "clob", "json", "jsonb", "xml",
	},
	"binary":  {"bytes", "bytea", "blob", "varbinary"},
	"uuid":    {"uniqueidentifier"},
	"date32":  {"date"},
	"time_us": {"time", "time without time zone"},
	"timestamp_us": slices.Concat(zonedTypes, []string{
		"timestamp", "datetime", "datetime2", "timestamp_ntz", "timestamp without time zone",
	}),
}

var zonedTypes = []string{
	"timestamptz", "timestamp_tz", "timestamp_ltz", "timestamp with time zone", "timestamp with local time zone",
	"datetimeoffset",
}

// logicalTypes is by the logical type and its format, or by the logical type alone.
var logicalTypes = map[string]string{
	"string": "string", "string binary": "binary", "boolean": "boolean",
	"date": "date32", "time": "time_us", "timestamp": "timestamp_us",
	"number": "float64", "number f32": "float32", "number f64": "float64",
	"integer": "int64", "integer i128": "decimal(39,0)", "integer u128": "decimal(39,0)",
	"integer i8": "int8", "integer i16": "int16", "integer i32": "int32", "integer i64": "int64",
	"integer u8": "uint8", "integer u16": "uint16", "integer u32": "uint32", "integer u64": "uint64",
}

// A declaredType is what a property says of its type.
type declaredType struct {
	logical, format string
	// physical is in lower case, and without its size, as in varchar(20) or numeric(9,2).
	physical    string
	size, scale string
}

var typeSize = regexp.MustCompile(`[(\[]\s*(\d+|max)\s*(?:,\s*(\d+)\s*)?[)\]]`)

func (im *importer) declaredType(n *document.Node) declaredType {
	d := declaredType{
		logical:  Fold(im.text(n, "logicalType")),
		format:   im.text(n.Field("logicalTypeOptions"), "format"),
		physical: Fold(im.text(n, "physicalType")),
	}
	if size := typeSize.FindStringSubmatch(d.physical); size != nil {
		d.size, d.scale = size[1], size[2]
	}
	d.physical = strings.Join(strings.Fields(typeSize.ReplaceAllString(d.physical, " ")), " ")
	return d
}

func (im *importer) columnType(n *document.Node, path Path, c *Column) {
	d := im.declaredType(n)
	kind, parts := im.nestedType(n, d)
	if kind != 0 {
		c.Type.Kind = kind
		for i, part := range parts {
			c.Children = append(c.Children, im.column(part, path.Child(im.partName(kind, i, part))))
		}
		if kind == scalar.Map {
			c.Children[0].Required = true
		}
		return
	}
	var err error
	c.Type, err = scalar.ParseType(scalarType(d))
	if err != nil {
		c.Type = scalar.Type{Kind: scalar.String}
		im.skip(path, "its type, which is unknown or not given in full, so it is a string")
	} else if isLooser(c.Type, d.logical) {
		im.skip(path, "logicalType %s, since its physicalType makes it %s", d.logical, c.Type)
	}
	switch c.Type.Kind {
	case scalar.String, scalar.Binary:
		if boundedType.MatchString(d.physical) {
			c.MaxLength, _ = strconv.ParseInt(d.size, 10, 64) // with no size there is no bound
		}
	case scalar.Time:
		c.Type.Unit = unitFor(d.size, c.Type.Unit)
	case scalar.Timestamp:
		c.Type.Unit = unitFor(d.size, c.Type.Unit)
		c.Type.Timezone = im.timezone(n.Field("logicalTypeOptions"), d)
	default:
	}
}

// boundedType matches the types whose size is the greatest length of a value.
var boundedType = regexp.MustCompile(`char|binary|^string$|^bytes$`)

// isLooser reports whether a type lets in values that are not of the logical type.
func isLooser(t scalar.Type, logical string) bool {
	if t.Kind == scalar.String {
		return slices.Contains([]string{"integer", "number", "date", "time", "timestamp"}, logical)
	}
	return logical == "integer" && (t.Kind.IsFloat() || t.Kind == scalar.Decimal && t.Scale > 0)
}

func (im *importer) partName(kind scalar.Kind, i int, part *document.Node) string {
	switch kind {
	case scalar.List:
		return "element"
	case scalar.Map:
		return []string{"key", "value"}[i]
	default:
		return im.text(part, "name")
	}
}

// nestedType returns no kind for a scalar. Parts that are spelled out win over any name
// of a type, so that the classification of none of them is lost.
func (im *importer) nestedType(n *document.Node, d declaredType) (scalar.Kind, []*document.Node) {
	fields, items, entry := im.list(n, "properties"), im.object(n, "items"), im.object(n, "map")
	isKeyAndValue := len(fields) == 2 && im.text(fields[0], "name") == "key" && im.text(fields[1], "name") == "value"
	untyped := &document.Node{Kind: document.Object}
	switch {
	case fields != nil && items != nil, entry != nil && (fields != nil || items != nil):
		im.fail(n, `a property has only one of "properties", "items" and "map"`)
		return 0, nil
	case items != nil:
		return scalar.List, []*document.Node{items}
	case entry != nil:
		key, value := im.object(entry, "key"), im.object(entry, "value")
		return scalar.Map, []*document.Node{cmp.Or(key, untyped), cmp.Or(value, untyped)}
	case isKeyAndValue && d.physical == "map":
		return scalar.Map, fields
	case fields != nil && d.logical == "array":
		return scalar.List, []*document.Node{objectNode(field("properties", listNode(fields...)))}
	case fields != nil:
		return scalar.Struct, fields
	}
	if kind, parts := nestedPhysicalType(n); kind != 0 {
		return kind, parts
	}
	switch d.logical {
	case "vector":
		element := cmp.Or(im.text(n.Field("logicalTypeOptions"), "elementType"), "float32")
		if element == "int8" { // here it counts bits
			element = "tinyint"
		}
		return scalar.List, []*document.Node{objectNode(textField("physicalType", element))}
	case "array":
		return scalar.List, []*document.Node{untyped}
	}
	return 0, nil
}

var (
	genericType = regexp.MustCompile(`^(?is)\s*(array|list|map|struct)\s*<(.+)>\s*$`)
	structField = regexp.MustCompile(`^(?s)\s*([^\s:]+)[\s:]+(.+)$`)
)

// nestedPhysicalType reads int[], array<int>, map<string,int> and struct<a:int>.
func nestedPhysicalType(n *document.Node) (scalar.Kind, []*document.Node) {
	part := func(name, physical string) *document.Node {
		made := objectNode(textField("name", name), textField("physicalType", physical))
		made.Line = n.Line
		return made
	}
	physical := n.Field("physicalType").Scalar()
	if element, ok := strings.CutSuffix(physical, "[]"); ok {
		return scalar.List, []*document.Node{part("", element)}
	}
	generic := genericType.FindStringSubmatch(physical)
	if generic == nil {
		return 0, nil
	}
	arguments := typeArguments(generic[2])
	switch name := Fold(generic[1]); {
	case name == "struct":
		var fields []*document.Node
		for _, argument := range arguments {
			named := structField.FindStringSubmatch(argument)
			if named == nil {
				return 0, nil
			}
			fields = append(fields, part(strings.Trim(named[1], "`\""), named[2]))
		}
		return scalar.Struct, fields
	case name == "map" && len(arguments) == 2:
		return scalar.Map, []*document.Node{part("", arguments[0]), part("", arguments[1])}
	case name != "map" && len(arguments) == 1:
		return scalar.List, []*document.Node{part("", arguments[0])}
	}
	return 0, nil
}

// typeArguments splits at the commas that are outside all brackets.
func typeArguments(text string) (arguments []string) {
	depth, start := 0, 0
	for i, r := range text {
		switch {
		case r == '<' || r == '(':
			depth++
		case r == '>' || r == ')':
			depth--
		case r == ',' && depth == 0:
			arguments = append(arguments, text[start:i])
			start = i + 1
		}
	}
	return append(arguments, text[start:])
}

// scalarType returns the name of one of our types, or else a text that names none.
func scalarType(d declaredType) string {
	isDecimal := d.physical == "decimal" || d.physical == "numeric"
	switch {
	case d.logical == "boolean": // some databases keep one in a number
		return "boolean"
	case d.physical == "int8" && d.format != "i8": // PostgreSQL counts bytes
		return "int64"
	case d.physical == "float" && d.format == "f32":
		return "float32"
	case d.physical == "float":
		return "float64"
	case (isDecimal || d.physical == "number") && d.size != "":
		return "decimal(" + d.size + "," + cmp.Or(d.scale, "0") + ")"
	case isDecimal && d.logical != "integer":
		return "decimal(38,9)"
	}
	if t, err := scalar.ParseType(d.physical); err == nil && !t.Kind.IsNested() {
		return d.physical
	}
	for ours, theirs := range physicalTypes {
		if slices.Contains(theirs, d.physical) {
			return ours
		}
	}
	if d.logical == "date" && strings.Contains(d.format, "HH") { // version 3.0 has no other type for these
		if strings.Contains(d.format, "yy") {
			return "timestamp_us"
		}
		return "time_us"
	}
	return cmp.Or(logicalTypes[d.logical+" "+d.format], logicalTypes[d.logical])
}

// unitFor returns the unit that holds so many digits of a second.
func unitFor(digits string, otherwise scalar.Unit) scalar.Unit {
	n, err := strconv.Atoi(digits)
	if err != nil {
		return otherwise
	}
	return scalar.Unit((min(n, 9) + 2) / 3)
}

func (im *importer) timezone(options *document.Node, d declaredType) string {
	zone := im.text(options, "defaultTimezone")
	isZoned := zone != "" || slices.Contains(zonedTypes, d.physical) || strings.ContainsAny(d.format, "XZ")
	if options.Field("timezone") != nil {
		isZoned = im.flag(options, "timezone")
	}
	if !isZoned {
		return ""
	}
	return cmp.Or(zone, "UTC")
}
