package contract

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/holonomy-go/holonomy/domain/internal/document"
	"github.com/holonomy-go/holonomy/domain/scalar"
)

// metricOf returns what a rule of the standard's library measures. It is empty for
// any other rule, and for one that is only to warn, which must not refuse data.
func metricOf(rule *document.Node) string {
	kind := cmp.Or(Fold(rule.Field("type").Scalar()), "library")
	severity := Fold(rule.Field("severity").Scalar())
	if kind != "library" || slices.Contains([]string{"info", "warn", "warning"}, severity) {
		return ""
	}
	return cmp.Or(rule.Field("metric"), rule.Field("rule")).Scalar() // "rule" is version 3.0's name
}

func operatorsOf(rule *document.Node) []*document.Node {
	isOther := func(field *document.Node) bool { return !strings.HasPrefix(field.Key, "must") }
	return slices.DeleteFunc(slices.Clone(rule.Children), isOther)
}

// allowsNone reports whether a rule tolerates no row of the kind that it counts.
func allowsNone(rule *document.Node) bool {
	countsRows := cmp.Or(Fold(rule.Field("unit").Scalar()), "rows") == "rows"
	for _, operator := range operatorsOf(rule) {
		limit, err := strconv.ParseFloat(operator.Scalar(), 64)
		isZero := limit == 0 && (operator.Key == "mustBe" || operator.Key == "mustBeLessOrEqualTo")
		isBelowOne := limit == 1 && operator.Key == "mustBeLessThan" && countsRows
		if err != nil || !isZero && !isBelowOne {
			return false
		}
	}
	return true
}

func (im *importer) columnQuality(rule *document.Node, path Path, c *Column) {
	arguments := im.object(rule, "arguments")
	if !allowsNone(rule) {
		im.skipRule(rule, path)
		return
	}
	switch metricOf(rule) {
	case "nullValues", "nullCheck":
		c.Required = true
		im.otherFields(arguments, path, nil)
	case "duplicateValues", "duplicateCount":
		if arguments != nil && len(arguments.Children) > 0 { // they may name more columns than this one
			im.skipRule(rule, path)
			return
		}
		im.unique(path, c)
	case "invalidValues", "validValues":
		values := slices.Concat(im.list(arguments, "validValues"), im.list(rule, "validValues"))
		pattern := im.text(arguments, "pattern")
		if values != nil {
			im.validValues(values, path, c)
		}
		im.pattern(pattern, path, c)
		if values == nil && pattern == "" {
			im.skipRule(rule, path)
		} else {
			im.otherFields(arguments, path, []string{"validValues", "pattern"})
		}
	default:
		im.skipRule(rule, path)
	}
}

func (im *importer) validValues(values []*document.Node, path Path, c *Column) {
	var texts []string
	areScalars := true
	for _, value := range values {
		value = cmp.Or(value.Field("value"), value) // an enum describes each of its values
		areScalars = areScalars && !value.Is(document.List, document.Object)
		if value.Kind != document.Null { // whether null is allowed is for "required" to say
			texts = append(texts, value.Text)
		}
	}
	switch {
	case c.AllowedValues != nil && !slices.Equal(c.AllowedValues, texts):
		im.skip(path, "a second list of valid values")
	case !areScalars || texts == nil || !c.try(func(c *Column) { c.AllowedValues = texts }):
		im.skip(path, "valid values that do not fit type %s", c.Type)
	}
}

func (im *importer) tableQuality(rule *document.Node) {
	switch metricOf(rule) {
	case "rowCount":
		operators := operatorsOf(rule)
		if len(operators) == 0 || Fold(rule.Field("unit").Scalar()) == "percent" {
			im.skipRule(rule, nil)
			return
		}
		for _, operator := range operators {
			im.rowCount(operator)
		}
	case "duplicateValues", "duplicateCount":
		if !allowsNone(rule) || !im.uniqueTogether(im.list(rule.Field("arguments"), "properties")) {
			im.skipRule(rule, nil)
		}
	default:
		im.skipRule(rule, nil)
	}
}

func (im *importer) rowCount(operator *document.Node) {
	least := operator
	if operator.Key == "mustBeBetween" && len(operator.Children) == 2 {
		least = operator.Children[0]
	}
	rows, ok := rowsIn(least.Scalar())
	switch key := operator.Key; {
	case ok && key == "mustBeGreaterOrEqualTo":
	case ok && rows < math.MaxInt64 && (key == "mustBeGreaterThan" || key == "mustNotBe" && rows == 0):
		rows++
	case ok && (key == "mustBe" || key == "mustBeBetween"):
		im.skip(nil, "the upper bound of rowCount %s", key)
	default:
		im.skip(nil, "rowCount %q", key)
		return
	}
	im.contract.MinRows = max(im.contract.MinRows, rows)
}

// rowsIn also reads 1e6 and 10.0.
func rowsIn(text string) (int64, bool) {
	count := scalar.Type{Kind: scalar.Int64}
	rows, err := count.Parse(text)
	if err != nil || !count.Holds(rows) {
		return 0, false
	}
	return rows.Units.Num().Int64(), true
}

// uniqueTogether reports whether no two rows can now have these columns alike.
func (im *importer) uniqueTogether(properties []*document.Node) bool {
	c := &im.contract
	var names []string
	for _, property := range properties {
		names = append(names, property.Scalar())
	}
	isLeftOut := func(part string) bool { return !slices.Contains(names, part) }
	if c.PrimaryKey != nil && !slices.ContainsFunc(c.PrimaryKey, isLeftOut) {
		return true
	}
	for i, column := range c.Columns {
		if slices.Equal(names, []string{column.Name}) && !column.Type.Kind.IsNested() {
			c.Columns[i].Unique = true
			return true
		}
	}
	return false
}

func (im *importer) skipRule(rule *document.Node, path Path) {
	what := "a quality rule"
	if kind := Fold(rule.Field("type").Scalar()); slices.Contains([]string{"sql", "custom", "text"}, kind) {
		what = "a " + strings.Replace(kind, "sql", "SQL", 1) + " quality rule"
	}
	name := cmp.Or(rule.Field("name"), rule.Field("metric"), rule.Field("rule"), rule.Field("id"), rule.Field("engine"))
	if name != nil {
		what += fmt.Sprintf(" %q", name.Scalar())
	}
	im.skip(path, "%s (line %d)", what, rule.Line)
}
