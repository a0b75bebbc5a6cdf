package delta

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/scalar"
	"github.com/holonomy-go/holonomy/ports"
)

var (
	instant   = scalar.Type{Kind: scalar.Timestamp, Unit: scalar.Microsecond, Timezone: "UTC"}
	wallClock = scalar.Type{Kind: scalar.Timestamp, Unit: scalar.Microsecond}

	primitives = map[string]scalar.Type{
		"boolean": {Kind: scalar.Boolean}, "byte": {Kind: scalar.Int8}, "short": {Kind: scalar.Int16},
		"integer": {Kind: scalar.Int32}, "long": {Kind: scalar.Int64}, "float": {Kind: scalar.Float32},
		"double": {Kind: scalar.Float64}, "string": {Kind: scalar.String}, "binary": {Kind: scalar.Binary},
		"date": {Kind: scalar.Date32}, "timestamp": instant, "timestamp_ntz": wallClock, "void": {Kind: scalar.Null},
	}
	// nearest has the type to use in place of one that Delta lacks.
	nearest = map[scalar.Kind]string{
		scalar.Uint8: "int16", scalar.Uint16: "int32", scalar.Uint32: "int64", scalar.Uint64: "decimal(20,0)",
		scalar.Float16: "float32", scalar.UUID: "string", scalar.Date64: "date32", scalar.Null: "string",
		scalar.Time: "string, or int64 for its units since midnight", scalar.Duration: "int64",
	}
)

const maxPrecision = 38

// An object is a part of a schema's JSON. A schema is changed as JSON, so that it keeps what we do not know.
type object = map[string]any

func parseSchema(text string) (root object, err error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if decoder.Decode(&root) != nil || root["type"] != "struct" {
		return nil, damaged("its schema is not what the protocol says")
	}
	return root, nil
}

// Columns returns the table's schema, with its partition columns in their places.
func (m Metadata) Columns() ([]contract.Column, error) {
	root, err := parseSchema(m.Schema)
	if err != nil {
		return nil, err
	}
	table, err := columnOf(nil, root, true)
	if err != nil {
		return nil, err
	}
	described := contract.Contract{Name: "table", Columns: table.Children}
	if err := described.Validate(); err != nil {
		return nil, unsupported("its schema cannot be read: %v", err)
	}
	return table.Children, nil
}

func columnOf(path contract.Path, spelled any, nullable any) (c contract.Column, err error) {
	if len(path) > contract.MaxDepth+1 {
		return c, unsupported("its schema is nested more than %d deep", contract.MaxDepth)
	}
	c.Required = nullable == false
	if len(path) > 0 {
		c.Name = path[len(path)-1]
	}
	if name, isPrimitive := spelled.(string); isPrimitive {
		c.Type, err = primitiveOf(path, name)
		return c, err
	}
	add := func(name string, spelled, nullable any) {
		if err == nil {
			var child contract.Column
			child, err = columnOf(path.Child(name), spelled, nullable)
			c.Children = append(c.Children, child)
		}
	}
	switch nested, _ := spelled.(object); nested["type"] {
	case "struct":
		c.Type.Kind = scalar.Struct
		for _, field := range fieldsOf(nested) {
			name, _ := field["name"].(string)
			add(name, field["type"], field["nullable"])
		}
	case "array":
		c.Type.Kind = scalar.List
		add("element", nested["elementType"], nested["containsNull"])
	case "map":
		c.Type.Kind = scalar.Map
		add("key", nested["keyType"], false)
		add("value", nested["valueType"], nested["valueContainsNull"])
	default:
		return c, unsupported("its column %q has a type that Holonomy lacks", path.String())
	}
	return c, err
}

func fieldsOf(structType object) (fields []object) {
	list, _ := structType["fields"].([]any)
	for _, item := range list {
		field, _ := item.(object)
		fields = append(fields, field)
	}
	return fields
}

func primitiveOf(path contract.Path, name string) (scalar.Type, error) {
	if t, ok := primitives[name]; ok {
		return t, nil
	}
	t, err := scalar.ParseType(name)
	if err != nil || t.Kind != scalar.Decimal {
		return t, unsupported("its column %q has the type %q, which Holonomy lacks", path.String(), name)
	}
	return t, nil
}

// Stored returns columns in the types that a table holds them in: every timestamp
// in microseconds, and every instant in UTC. It refuses a type that Delta lacks.
func Stored(columns []contract.Column) ([]contract.Column, error) { return stored(nil, columns) }

func stored(parent contract.Path, columns []contract.Column) (out []contract.Column, err error) {
	names := map[string]bool{}
	for _, c := range columns {
		path := parent.Child(c.Name)
		if names[strings.ToLower(c.Name)] {
			return nil, ports.Errorf(ports.ErrInvalid,
				"column %q differs from another only in letter case, which a Delta table ignores; rename one",
				path.String())
		}
		names[strings.ToLower(c.Name)] = true
		if instead := insteadOf(c.Type); instead != "" {
			return nil, ports.Errorf(ports.ErrInvalid,
				"column %q has type %s, which a Delta table lacks; the nearest is %s", path.String(), c.Type.Name(),
				instead)
		}
		if c.Type.Kind == scalar.Timestamp && c.Type.Timezone == "" {
			c.Type = wallClock
		} else if c.Type.Kind == scalar.Timestamp {
			c.Type = instant
		}
		c.Children, err = stored(path, c.Children)
		if err != nil {
			return nil, err
		}
		out = append(out, c)
	}
	return out, nil
}

func insteadOf(t scalar.Type) string {
	switch {
	case t.Kind == scalar.Timestamp && t.Unit == scalar.Nanosecond:
		return "timestamp_us"
	case t.Kind == scalar.Decimal && t.Precision > maxPrecision:
		return fmt.Sprintf("decimal(%d,%d), or string", maxPrecision, min(t.Scale, maxPrecision))
	}
	return nearest[t.Kind]
}

// WithColumns returns the head with those of some [Stored] columns and fields that its schema lacks, after the others.
func (h Head) WithColumns(columns []contract.Column) (Head, error) {
	root := object{"type": "struct", "fields": []any{}}
	if h.Metadata.Schema != "" {
		var err error
		root, err = parseSchema(h.Metadata.Schema)
		if err != nil {
			return h, err
		}
	}
	if !extend(root, contract.Column{Type: scalar.Type{Kind: scalar.Struct}, Children: columns}) {
		return h, nil
	}
	text, _ := json.Marshal(root) // it came from JSON
	h.Metadata.Schema = string(text)
	for _, c := range contract.Walk(columns) {
		if c.Type == wallClock {
			h.Protocol = h.Protocol.withNaiveTimestamps()
		}
	}
	return h, nil
}

// extend adds to a type of the same kind as c, and reports whether it lacked anything.
func extend(spelled any, c contract.Column) (changed bool) {
	nested, _ := spelled.(object)
	switch c.Type.Kind {
	case scalar.List:
		return extend(nested["elementType"], c.Children[0])
	case scalar.Map:
		changed = extend(nested["keyType"], c.Children[0])
		return extend(nested["valueType"], c.Children[1]) || changed
	case scalar.Struct:
		fields := fieldsOf(nested)
		for _, child := range c.Children {
			i := slices.IndexFunc(fields, func(field object) bool { return field["name"] == child.Name })
			if i >= 0 {
				changed = extend(fields[i]["type"], child) || changed
				continue
			}
			list, _ := nested["fields"].([]any)
			nested["fields"] = append(list, fieldOf(child))
			changed = true
		}
	}
	return changed
}

func fieldOf(c contract.Column) object {
	return object{"name": c.Name, "type": typeOf(c), "nullable": !c.Required, "metadata": object{}}
}

func typeOf(c contract.Column) any {
	switch c.Type.Kind {
	case scalar.List:
		return object{"type": "array", "elementType": typeOf(c.Children[0]), "containsNull": !c.Children[0].Required}
	case scalar.Map:
		return object{
			"type": "map", "keyType": typeOf(c.Children[0]), "valueType": typeOf(c.Children[1]),
			"valueContainsNull": !c.Children[1].Required,
		}
	case scalar.Struct:
		var fields []any
		for _, child := range c.Children {
			fields = append(fields, fieldOf(child))
		}
		return object{"type": "struct", "fields": fields}
	}
	for name, t := range primitives {
		if t == c.Type {
			return name
		}
	}
	return c.Type.Name() // a decimal
}
