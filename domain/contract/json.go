package contract

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/holonomy-go/holonomy/domain/internal/document"
	"github.com/holonomy-go/holonomy/domain/scalar"
	"github.com/holonomy-go/holonomy/ports"
)

type contractJSON struct {
	Name        string       `json:"name"`
	Version     string       `json:"version,omitempty"`
	Description string       `json:"description,omitempty"`
	Target      string       `json:"target,omitempty"`
	PrimaryKey  []string     `json:"primary_key,omitempty"`
	MinRows     int64        `json:"min_rows,omitempty"`
	Columns     []columnJSON `json:"columns"`
}

type columnJSON struct {
	Name          string            `json:"name,omitempty"`
	Type          string            `json:"type"`
	Timezone      string            `json:"timezone,omitempty"`
	Description   string            `json:"description,omitempty"`
	Required      bool              `json:"required,omitempty"`
	Unique        bool              `json:"unique,omitempty"`
	Lookup        bool              `json:"lookup,omitempty"`
	Regex         string            `json:"regex,omitempty"`
	AllowedValues []json.RawMessage `json:"allowed_values,omitempty"`
	Range         *rangeJSON        `json:"range,omitempty"`
	Length        *lengthJSON       `json:"length,omitempty"`
	Tags          []string          `json:"tags,omitempty"`
	Encrypt       bool              `json:"encrypt,omitempty"`
	KeyID         string            `json:"key_id,omitempty"`
	Items         *columnJSON       `json:"items,omitempty"`
	Keys          *columnJSON       `json:"keys,omitempty"`
	Values        *columnJSON       `json:"values,omitempty"`
	Fields        []columnJSON      `json:"fields,omitempty"`
}

// Bounds stay raw, because a float64 cannot hold every int64 or decimal.
type rangeJSON struct {
	Min json.RawMessage `json:"min,omitempty"`
	Max json.RawMessage `json:"max,omitempty"`
}

type lengthJSON struct {
	Min int64  `json:"min,omitempty"`
	Max *int64 `json:"max,omitempty"`
}

func parseJSON(data []byte) (*Contract, error) {
	var doc contractJSON
	if err := document.Decode(data, &doc); err != nil {
		if document.Has(data, "encryption", "principals", "payload") {
			err = errors.New("it is a policy, not a contract")
		}
		return nil, invalid(err)
	}
	c := &Contract{
		Name: doc.Name, Version: doc.Version, Description: doc.Description, Target: doc.Target,
		PrimaryKey: doc.PrimaryKey, MinRows: doc.MinRows,
	}
	for _, j := range doc.Columns {
		column, err := j.column(Path{j.Name})
		if err != nil {
			return nil, invalid(err)
		}
		c.Columns = append(c.Columns, column)
	}
	if err := c.Validate(); err != nil {
		return nil, err
	}
	return c, nil
}

func invalid(err error) error { return ports.Errorf(ports.ErrInvalid, "invalid contract: %w", err) }

func (j columnJSON) column(path Path) (Column, error) {
	c := Column{
		Name: path[len(path)-1], Description: j.Description, Required: j.Required, Regex: j.Regex,
		Unique: j.Unique, Lookup: j.Lookup, Tags: j.Tags, Encrypt: j.Encrypt, KeyID: j.KeyID,
	}
	children, err := j.fill(&c)
	if err != nil {
		return c, fmt.Errorf("column %q: %w", path.String(), err)
	}
	for _, child := range children {
		column, err := child.column(path.Child(child.Name))
		if err != nil {
			return c, err
		}
		c.Children = append(c.Children, column)
	}
	return c, nil
}

// fill sets the column's type and literals, and returns its named children.
func (j columnJSON) fill(c *Column) (children []columnJSON, err error) {
	if j.Type == "" {
		return nil, errors.New(`it has no "type"`)
	}
	if c.Type, err = scalar.ParseType(j.Type); err != nil {
		return nil, err
	}
	c.Type.Timezone = j.Timezone
	if j.AllowedValues != nil && len(j.AllowedValues) == 0 {
		return nil, errors.New(`"allowed_values" is empty; list the values or remove it`)
	}
	for _, raw := range j.AllowedValues {
		// Whether null is allowed is for "required" to say.
		if string(raw) == "null" || raw[0] == '[' || raw[0] == '{' {
			return nil, errors.New(`"allowed_values" holds only strings, numbers, true and false`)
		}
		c.AllowedValues = append(c.AllowedValues, literal(raw))
	}
	if j.Range != nil {
		if c.Min, c.Max = literal(j.Range.Min), literal(j.Range.Max); c.Min == "" && c.Max == "" {
			return nil, errors.New(`"range" needs "min" or "max"`)
		}
	}
	if j.Length != nil {
		if err := j.Length.fill(c); err != nil {
			return nil, err
		}
	}
	switch kind := c.Type.Kind; {
	case (j.Items != nil) != (kind == scalar.List):
		return nil, errors.New(`a list, and only a list, has "items"`)
	case (j.Fields != nil) != (kind == scalar.Struct):
		return nil, errors.New(`a struct, and only a struct, has "fields"`)
	case (j.Keys != nil) != (kind == scalar.Map), (j.Values != nil) != (kind == scalar.Map):
		return nil, errors.New(`a map, and only a map, has "keys" and "values"`)
	case kind == scalar.List:
		j.Items.Name = "element"
		return []columnJSON{*j.Items}, nil
	case kind == scalar.Map:
		j.Keys.Name, j.Keys.Required, j.Values.Name = "key", true, "value"
		return []columnJSON{*j.Keys, *j.Values}, nil
	}
	return j.Fields, nil
}

func (j lengthJSON) fill(c *Column) error {
	c.MinLength = j.Min
	if j.Max == nil {
		return nil
	}
	if *j.Max < 1 {
		return errors.New(`the "max" of "length" is at least 1`)
	}
	c.MaxLength = *j.Max
	return nil
}

// literal returns a JSON string's content, "" for null, or any other value as written.
func literal(raw json.RawMessage) string {
	var text string
	if json.Unmarshal(raw, &text) != nil {
		return string(raw)
	}
	return text
}

// MarshalJSON writes what [Parse] reads.
func (c Contract) MarshalJSON() ([]byte, error) {
	doc := contractJSON{
		Name: c.Name, Version: c.Version, Description: c.Description, Target: c.Target,
		PrimaryKey: c.PrimaryKey, MinRows: c.MinRows,
	}
	for _, column := range c.Columns {
		doc.Columns = append(doc.Columns, *column.json())
	}
	var b bytes.Buffer
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	err := enc.Encode(doc)
	return b.Bytes(), err
}

// UnmarshalJSON is [Parse], for a contract inside another document.
func (c *Contract) UnmarshalJSON(data []byte) error {
	parsed, err := Parse(data)
	if err == nil {
		*c = *parsed
	}
	return err
}

func (c Column) json() *columnJSON {
	j := &columnJSON{
		Name: c.Name, Type: c.Type.Name(), Timezone: c.Type.Timezone, Description: c.Description,
		Required: c.Required, Unique: c.Unique, Lookup: c.Lookup, Regex: c.Regex,
		Tags: c.Tags, Encrypt: c.Encrypt, KeyID: c.KeyID,
	}
	for _, text := range c.AllowedValues {
		j.AllowedValues = append(j.AllowedValues, c.literalJSON(text))
	}
	if c.Min != "" || c.Max != "" {
		j.Range = &rangeJSON{}
		if c.Min != "" {
			j.Range.Min = c.literalJSON(c.Min)
		}
		if c.Max != "" {
			j.Range.Max = c.literalJSON(c.Max)
		}
	}
	if c.MinLength != 0 || c.MaxLength != 0 {
		j.Length = &lengthJSON{Min: c.MinLength}
		if c.MaxLength != 0 {
			j.Length.Max = &c.MaxLength
		}
	}
	for i, child := range c.Children {
		part := child.json()
		switch {
		case c.Type.Kind == scalar.Struct:
			j.Fields = append(j.Fields, *part)
		case c.Type.Kind == scalar.List:
			part.Name, j.Items = "", part
		case i == 0:
			part.Name, part.Required, j.Keys = "", false, part
		default:
			part.Name, j.Values = "", part
		}
	}
	return j
}

func (c Column) literalJSON(text string) json.RawMessage {
	switch c.Type.Kind {
	case scalar.String, scalar.Binary, scalar.UUID:
	default:
		if json.Valid([]byte(text)) {
			return json.RawMessage(text)
		}
	}
	quoted, _ := json.Marshal(text) // a string always encodes
	return quoted
}
