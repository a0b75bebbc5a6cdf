package contract

import (
	"cmp"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/holonomy-go/holonomy/domain/internal/document"
	"github.com/holonomy-go/holonomy/domain/scalar"
)

// lengthOptions are the standard's names for the least and the greatest length of each kind.
var lengthOptions = map[scalar.Kind][2]string{
	scalar.String: {"minLength", "maxLength"},
	scalar.Binary: {"minLength", "maxLength"},
	scalar.List:   {"minItems", "maxItems"},
	scalar.Map:    {"minProperties", "maxProperties"},
}

// options reads a property's logicalTypeOptions.
func (im *importer) options(n *document.Node, path Path, c *Column) {
	options := im.object(n, "logicalTypeOptions")
	if options == nil {
		return
	}
	for _, option := range options.Children {
		switch {
		case option.Kind == document.Null, isLabel(option.Key):
		case option.Key == "pattern":
			im.pattern(im.text(options, "pattern"), path, c)
		case !im.option(options, option, c):
			im.skip(path, "%q", option.Key)
		}
	}
}

// option reports whether the column now holds to the option.
func (im *importer) option(options, option *document.Node, c *Column) bool {
	isSet, isSwitch := option.Bool()
	switch option.Key {
	case "minimum":
		isExclusive, _ := options.Field("exclusiveMinimum").Bool()
		return c.narrow(option.Scalar(), upward, isExclusive)
	case "maximum":
		isExclusive, _ := options.Field("exclusiveMaximum").Bool()
		return c.narrow(option.Scalar(), downward, isExclusive)
	case "exclusiveMinimum": // a switch in version 3.0, and a bound since
		return isSwitch || c.narrow(option.Scalar(), upward, true)
	case "exclusiveMaximum":
		return isSwitch || c.narrow(option.Scalar(), downward, true)
	case "minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties":
		return c.limitLength(option)
	case "dimensions":
		length, err := strconv.ParseInt(option.Scalar(), 10, 64)
		return err == nil && c.Type.Kind == scalar.List && c.try(func(c *Column) {
			c.MinLength, c.MaxLength = length, length
		})
	case "required":
		return c.requireFields(im.list(options, "required"))
	case "format":
		return isImplied(option.Scalar(), c.Type.Kind)
	case "timezone", "defaultTimezone":
		return c.Type.Kind == scalar.Timestamp || isSwitch && !isSet
	case "elementType":
		return c.Type.Kind == scalar.List
	case "uniqueItems":
		return isSwitch && !isSet
	}
	return false
}

// isImplied reports whether a format says no more than the column's type does.
func isImplied(format string, kind scalar.Kind) bool {
	if kind.IsTemporal() {
		return strings.HasPrefix(format, "yyyy-MM-dd") || strings.HasPrefix(format, "HH:mm")
	}
	isWidth := logicalTypes["integer "+format] != "" || logicalTypes["number "+format] != ""
	return isWidth && isWithin(kind, format) || format == scalar.Type{Kind: kind}.Name()
}

// isWithin reports whether all values of a kind have the width that a format such as u8 names.
func isWithin(kind scalar.Kind, format string) bool {
	bits, _ := strconv.Atoi(format[1:])
	own := widthFormats[kind]
	if own == "" {
		return kind == scalar.Decimal && bits == 128 || kind.IsFloat() && format[0] == 'f'
	}
	ownBits, _ := strconv.Atoi(own[1:])
	return own[0] == format[0] && ownBits <= bits || own[0] == 'u' && ownBits < bits
}

// try makes a change only if the column is valid after it.
func (c *Column) try(change func(*Column)) bool {
	changed := *c
	change(&changed)
	if changed.validate() != nil {
		return false
	}
	*c = changed
	return true
}

func (im *importer) pattern(pattern string, path Path, c *Column) {
	_, err := regexp.Compile(pattern)
	switch {
	case pattern == c.Regex || pattern == "":
	case err != nil:
		im.skip(path, "a pattern that is not RE2 syntax")
	case c.Type.Kind != scalar.String:
		im.skip(path, "a pattern, on type %s", c.Type)
	case c.Regex != "":
		im.skip(path, "a second pattern")
	default:
		c.Regex = pattern
	}
}

// limitLength adds a bound, unless the column has a tighter one.
func (c *Column) limitLength(option *document.Node) bool {
	length, err := strconv.ParseInt(option.Scalar(), 10, 64)
	switch names := lengthOptions[c.Type.Kind]; {
	case err != nil || length < 0:
		return false
	case option.Key == names[0]:
		return c.try(func(c *Column) { c.MinLength = max(c.MinLength, length) })
	case option.Key == names[1] && length > 0:
		return c.try(func(c *Column) { c.MaxLength = min(cmp.Or(c.MaxLength, length), length) })
	}
	return false
}

func (c *Column) requireFields(names []*document.Node) (all bool) {
	all = true
	for _, name := range names {
		i := slices.IndexFunc(c.Children, func(child Column) bool { return child.Name == name.Scalar() })
		if i < 0 || c.Type.Kind != scalar.Struct {
			all = false
			continue
		}
		c.Children[i].Required = true
	}
	return all
}

// A direction is the one in which the valid values lie from a bound.
type direction int

const (
	upward   direction = 1
	downward direction = -1
)

// narrow adds a bound, unless the column has a tighter one. An exclusive
// bound becomes the nearest value of the column's type that it admits.
func (c *Column) narrow(text string, inward direction, isExclusive bool) bool {
	if !c.Type.Kind.IsExact() && !c.Type.Kind.IsFloat() {
		return false
	}
	if isExclusive {
		text = nextValue(c.Type, text, inward)
	}
	bound, err := c.Type.Parse(text)
	if err != nil {
		return false
	}
	return c.try(func(c *Column) {
		own := &c.Min
		if inward == downward {
			own = &c.Max
		}
		earlier, err := c.Type.Parse(*own)
		if err != nil || scalar.Compare(bound, earlier) == int(inward) {
			*own = text
		}
	})
}

// nextValue returns "" if text is no value of the type, or if the next one cannot be written.
func nextValue(t scalar.Type, text string, inward direction) string {
	if t.Kind == scalar.Date64 { // it counts milliseconds, and holds only days
		t.Kind = scalar.Date32
	}
	v, err := t.Parse(text)
	if err != nil {
		return ""
	}
	if t.Kind.IsFloat() {
		return nextFloat(t, v.Float, inward)
	}
	units := new(big.Int).Div(v.Units.Num(), v.Units.Denom()) // rounds down
	if inward == upward || v.Units.IsInt() {
		units.Add(units, big.NewInt(int64(inward)))
	}
	if t.Kind == scalar.Duration {
		return units.String()
	}
	next := scalar.Value{Units: new(big.Rat).SetInt(units)}
	text = t.Format(next)
	if t.Timezone != "" {
		text += "Z"
	}
	if again, err := t.Parse(text); err != nil || scalar.Compare(again, next) != 0 {
		return ""
	}
	return text
}

func nextFloat(t scalar.Type, from float64, inward direction) string {
	limit := math.Inf(int(inward))
	switch t.Kind {
	case scalar.Float64:
		return strconv.FormatFloat(math.Nextafter(from, limit), 'g', -1, 64)
	case scalar.Float32:
		return strconv.FormatFloat(float64(math.Nextafter32(float32(from), float32(limit))), 'g', -1, 32)
	default:
		// The first step that does not round back lands on the neighbour.
		for step := math.Ldexp(float64(inward), -24); ; step *= 2 {
			next, err := t.Parse(strconv.FormatFloat(from+step, 'g', -1, 64))
			if err != nil {
				return ""
			}
			if next.Float != from {
				return strconv.FormatFloat(next.Float, 'g', -1, 64)
			}
		}
	}
}
