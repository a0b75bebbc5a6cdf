package contract

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/holonomy-go/holonomy/domain/scalar"
)

// Validate checks a contract that was built in code. [Parse] does it by itself.
func (c *Contract) Validate() error {
	if strings.TrimSpace(c.Name) == "" {
		return invalid(errors.New(`it has no "name"`))
	}
	if len(c.Columns) == 0 {
		return invalid(errors.New(`it has no "columns"`))
	}
	seen := map[string]bool{}
	for path, column := range Walk(c.Columns) {
		err := column.validate()
		switch {
		case len(seen) == MaxColumns:
			return invalid(fmt.Errorf("it has more than %d columns", MaxColumns))
		case len(path) > MaxDepth+1:
			return invalid(fmt.Errorf("column %q is nested more than %d deep", path[0], MaxDepth))
		case len(path) == 1 && mapDepth(column) > MaxMaps:
			err = fmt.Errorf("it has maps nested more than %d deep", MaxMaps)
		case seen[path.Key()]:
			err = errors.New("it is listed twice; keep one")
		case column.Unique && (len(path) > 1 || column.Type.Kind.IsNested()):
			err = errors.New(`"unique" is for a top-level column that is not a list, a struct or a map`)
		}
		if err != nil {
			return invalid(fmt.Errorf("column %q: %w", path.String(), err))
		}
		seen[path.Key()] = true
	}
	if err := c.validateTableRules(); err != nil {
		return invalid(err)
	}
	return nil
}

func (c *Contract) validateTableRules() error {
	if c.MinRows < 0 {
		return errors.New(`"min_rows" cannot be negative`)
	}
	for i, name := range c.PrimaryKey {
		at := slices.IndexFunc(c.Columns, func(column Column) bool { return column.Name == name })
		switch {
		case at < 0:
			return fmt.Errorf(`"primary_key" names %q, which is not a top-level column`, name)
		case slices.Index(c.PrimaryKey, name) != i:
			return fmt.Errorf(`"primary_key" names %q twice; keep one`, name)
		case c.Columns[at].Type.Kind.IsNested() || c.Columns[at].Type.Kind == scalar.Null:
			return fmt.Errorf(`"primary_key" names %q, but a key cannot be of type %s`, name, c.Columns[at].Type)
		}
	}
	return nil
}

func mapDepth(c *Column) (depth int) {
	for i := range c.Children {
		depth = max(depth, mapDepth(&c.Children[i]))
	}
	if c.Type.Kind == scalar.Map {
		depth++
	}
	return depth
}

func (c *Column) validate() error {
	if c.Name == "" || !utf8.ValidString(c.Name) || strings.ContainsRune(c.Name, 0) {
		return errors.New(`it needs a "name", in UTF-8 with no NUL character`)
	}
	for _, tag := range c.Tags {
		// "pii " and "pii, phi" would match no required tag.
		if tag == "" || tag != strings.TrimSpace(tag) || strings.ContainsAny(tag, ",;") ||
			strings.ContainsFunc(tag, func(r rune) bool { return !unicode.IsPrint(r) }) {
			return fmt.Errorf(`tag %q is empty, or has a stray space, a separator or an invisible character; write tags as ["a", "b"]`, tag)
		}
	}
	if err := c.validateType(); err != nil {
		return err
	}
	if c.Regex != "" {
		if c.Type.Kind != scalar.String {
			return fmt.Errorf(`"regex" is for strings, not for %s`, c.Type)
		}
		if _, err := regexp.Compile(c.Regex); err != nil {
			return fmt.Errorf(`"regex" is not RE2 syntax: %w`, err)
		}
	}
	if c.Lookup && c.Type.Kind.IsNested() {
		return errors.New(`"lookup" is not for a list, a struct or a map; put it on a column inside`)
	}
	if err := c.validateLength(); err != nil {
		return err
	}
	if _, err := c.Allowed(); err != nil {
		return err
	}
	_, err := c.Range()
	return err
}

func (c *Column) validateLength() error {
	hasLength := []scalar.Kind{scalar.String, scalar.Binary, scalar.List, scalar.Map}
	switch {
	case c.MinLength == 0 && c.MaxLength == 0:
		return nil
	case !slices.Contains(hasLength, c.Type.Kind):
		return fmt.Errorf(`"length" is for strings, binary, lists and maps, not for %s`, c.Type)
	case c.MinLength < 0 || c.MaxLength < 0:
		return errors.New(`a "length" cannot be negative`)
	case c.MaxLength != 0 && c.MinLength > c.MaxLength:
		return errors.New(`the "min" of "length" is greater than its "max"`)
	}
	return nil
}

func (c *Column) validateType() error {
	t := c.Type
	if t.Kind == 0 || t.Kind > scalar.Map || t.Unit > scalar.Nanosecond {
		return fmt.Errorf("type %s cannot be stored in Parquet", strings.TrimSpace(c.Description+" (unknown)"))
	}
	plain, err := scalar.ParseType(t.Name())
	if err != nil {
		return err
	}
	if t.Kind == scalar.Timestamp {
		plain.Timezone = t.Timezone
	}
	if plain != t {
		return fmt.Errorf("type %s takes no time zone, unit or precision of that kind", t.Name())
	}
	if _, err := t.Location(); err != nil {
		return err
	}
	var names []string
	for _, child := range c.Children {
		names = append(names, child.Name)
	}
	switch {
	case t.Kind == scalar.Null && c.Required:
		return errors.New("a column of type null cannot be required")
	case t.Kind == scalar.Struct && len(names) == 0:
		return errors.New("a struct with no fields cannot be stored in Parquet")
	case t.Kind == scalar.List && !slices.Equal(names, []string{"element"}):
		return errors.New(`a list has one child, named "element"`)
	case t.Kind == scalar.Map && (!slices.Equal(names, []string{"key", "value"}) || !c.Children[0].Required):
		return errors.New(`a map has two children: "key", which is required, and "value"`)
	case !t.Kind.IsNested() && len(names) > 0:
		return fmt.Errorf("type %s has no children", t)
	}
	return nil
}

// Allowed returns the column's allowed values. An error gives the position of a
// bad one and not its text, which may be sensitive.
func (c *Column) Allowed() ([]scalar.Value, error) {
	var values []scalar.Value
	for i, text := range c.AllowedValues {
		v, err := c.Type.Parse(text)
		if err == nil && !c.Type.Holds(v) {
			err = fmt.Errorf("does not fit type %s", c.Type)
		}
		if err != nil {
			return nil, fmt.Errorf("allowed value %d %w", i+1, err)
		}
		values = append(values, v)
	}
	return values, nil
}

// Range returns the column's range, which has no bounds if it has no such rule.
func (c *Column) Range() (r scalar.Range, err error) {
	bound := func(name, text string) (*scalar.Value, error) {
		if text == "" {
			return nil, nil
		}
		if k := c.Type.Kind; !k.IsExact() && !k.IsFloat() {
			return nil, fmt.Errorf(`"range" is for numbers, dates and times, not for %s`, c.Type)
		}
		v, err := c.Type.Parse(text)
		if err != nil {
			return nil, fmt.Errorf("%q %w", name, err)
		}
		return &v, nil
	}
	if r.Min, err = bound("min", c.Min); err != nil {
		return r, err
	}
	if r.Max, err = bound("max", c.Max); err != nil {
		return r, err
	}
	if r.Min != nil && !r.Contains(*r.Min) {
		return r, errors.New(`"min" is greater than "max"`)
	}
	return r, nil
}
