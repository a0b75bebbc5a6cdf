package delta

import (
	"encoding/json"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/holonomy-go/holonomy/app/internal/parquet"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/filter"
	"github.com/holonomy-go/holonomy/domain/scalar"
	"github.com/holonomy-go/holonomy/ports"
)

// ParsePartitionValue returns nil for a null, which the empty text is too. An error never quotes the text.
func ParsePartitionValue(c contract.Column, text *string) (*scalar.Value, error) {
	if text == nil || *text == "" {
		return nil, nil
	}
	if c.Type.Kind == scalar.Binary {
		return &scalar.Value{Bytes: *text}, nil
	}
	f, err := strconv.ParseFloat(*text, 64)
	if c.Type.Kind.IsFloat() && err == nil && (math.IsNaN(f) || math.IsInf(f, 0)) {
		return &scalar.Value{Float: f}, nil
	}
	v, err := c.Type.Parse(*text)
	if err != nil || !c.Type.Holds(v) {
		return nil, damaged("a value of partition %q is not of type %s", c.Name, c.Type)
	}
	return &v, nil
}

// FormatPartitionValue takes and returns nil for a null.
func FormatPartitionValue(c contract.Column, v *scalar.Value) (*string, error) {
	if v == nil {
		return nil, nil
	}
	text := c.Type.Format(*v)
	switch {
	case c.Type.Kind == scalar.Timestamp && c.Type.Timezone == "":
		text = strings.Replace(text, "T", " ", 1)
	case c.Type.Kind == scalar.Timestamp: // which Spark would otherwise take in its own zone
		text += "Z"
	case math.IsInf(v.Float, 0):
		text = strings.TrimPrefix(text, "+") + "inity"
	}
	if text == "" {
		return nil, ports.Errorf(ports.ErrInvalid, "partition %q has the empty string, which a Delta table would turn "+
			"into null; give those rows a value, or partition by another column", c.Name)
	}
	if _, err := ParsePartitionValue(c, &text); err != nil || !utf8.ValidString(text) {
		return nil, ports.Errorf(ports.ErrInvalid, "partition %q has a value that a Delta table's log cannot hold: "+
			"text that is not UTF-8, or a year outside 0 to 9999", c.Name)
	}
	return &text, nil
}

// Stats are what the log says of a file's values. The zero value knows nothing.
type Stats struct {
	Rows  *int64 `json:"numRecords"`
	Min   object `json:"minValues,omitempty"`
	Max   object `json:"maxValues,omitempty"`
	Nulls object `json:"nullCount,omitempty"`
}

// ParseStats takes statistics that cannot be read for none.
func (a *Add) ParseStats() (s Stats) {
	if a.Stats == nil {
		return s
	}
	decoder := json.NewDecoder(strings.NewReader(*a.Stats))
	decoder.UseNumber()
	if decoder.Decode(&s) != nil {
		return Stats{}
	}
	return s
}

func lookUp(tree object, path contract.Path) (value any) {
	value = tree
	for _, name := range path {
		parent, _ := value.(object)
		value = parent[name]
	}
	return value
}

// Of returns what can be relied on for a column, whoever wrote the statistics.
func (s Stats) Of(column contract.Path, t scalar.Type) (stats filter.Stats) {
	if t.Kind.IsNested() {
		return stats
	}
	if nulls, ok := lookUp(s.Nulls, column).(json.Number); ok {
		stats.NoNull = nulls == "0"
		stats.AllNull = s.Rows != nil && nulls.String() == strconv.FormatInt(*s.Rows, 10)
	}
	least, greatest := parseBound(lookUp(s.Min, column), t), parseBound(lookUp(s.Max, column), t)
	if least == nil || greatest == nil {
		return stats
	}
	switch t.Kind {
	case scalar.String:
		// A long maximum is cut short, and some writers add a high character of their own.
		// A character that is cut in half becomes ? or U+FFFD.
		greatest.Bytes = strings.TrimRight(greatest.Bytes, "?\x7f\uFFFD\U0010FFFF") + "\xff"
		least.Bytes = strings.TrimRight(least.Bytes, "\uFFFD")
	case scalar.Timestamp:
		least.Units.Sub(least.Units, microsecondsLost(lookUp(s.Min, column)))
		greatest.Units.Add(greatest.Units, microsecondsLost(lookUp(s.Max, column)))
	}
	if scalar.Compare(*least, *greatest) <= 0 {
		stats.Bounds = scalar.Range{Min: least, Max: greatest}
	}
	return stats
}

var endsInOffset = regexp.MustCompile(`[+-]\d\d:\d\d$`)

// microsecondsLost is how far off a timestamp may be. It is cut to milliseconds, downwards or
// towards 1970, and its offset to minutes, though those of earlier centuries have seconds.
func microsecondsLost(spelled any) *big.Rat {
	lost := time.Millisecond
	if text, _ := spelled.(string); endsInOffset.MatchString(text) {
		lost += time.Minute
	}
	return big.NewRat(lost.Microseconds(), 1)
}

// exactDigits is how many a decimal keeps on its way through a float, as it goes in some writers.
const exactDigits = 15

func hasBounds(t scalar.Type) bool {
	return t.Kind != scalar.Binary && t.Kind != scalar.Boolean && t.Precision <= exactDigits
}

func parseBound(spelled any, t scalar.Type) *scalar.Value {
	text, isText := spelled.(string)
	if number, isNumber := spelled.(json.Number); isNumber && !t.Kind.IsTemporal() && t.Kind != scalar.String {
		text, isText = number.String(), true
	}
	wasRounded := t.Kind.IsInteger() && strings.ContainsAny(text, ".eE") // on its way through a float
	if !isText || !hasBounds(t) || wasRounded {
		return nil
	}
	v, err := t.Parse(text)
	if err != nil || !t.Holds(v) {
		return nil
	}
	return &v
}

// MostLeavesWithStats is as in other engines.
const MostLeavesWithStats = 32

// AlwaysHasBounds reports whether [FormatStats] gives a type's bounds for any usual values.
// It gives none for a long string, or for floats with a NaN among them.
func AlwaysHasBounds(t scalar.Type) bool {
	return hasBounds(t) && t.Kind != scalar.String && t.Kind != scalar.Null && !t.Kind.IsFloat()
}

// FormatStats describes a file by the first of its leaves.
func FormatStats(rows int64, leaves []parquet.LeafStats) *string {
	s := Stats{Rows: &rows, Min: object{}, Max: object{}, Nulls: object{}}
	for _, leaf := range leaves[:min(len(leaves), MostLeavesWithStats)] {
		if leaf.Nulls >= 0 {
			put(s.Nulls, leaf.Path, leaf.Nulls)
		}
		least, greatest := formatBound(leaf.Bounds.Min, leaf.Type, false), formatBound(leaf.Bounds.Max, leaf.Type, true)
		if least != nil && greatest != nil {
			put(s.Min, leaf.Path, least)
			put(s.Max, leaf.Path, greatest)
		}
	}
	text, _ := json.Marshal(s) // formatBound gives only what JSON can hold
	return new(string(text))
}

func put(tree object, path contract.Path, value any) {
	for _, name := range path[:len(path)-1] {
		if tree[name] == nil {
			tree[name] = object{}
		}
		tree = tree[name].(object)
	}
	tree[path[len(path)-1]] = value
}

// formatBound returns nil for a bound that the log is to do without.
func formatBound(v *scalar.Value, t scalar.Type, isMax bool) any {
	const longestString = 64
	switch {
	case v == nil || !hasBounds(t) || math.IsInf(v.Float, 0):
		return nil
	case t.Kind == scalar.String && (len(v.Bytes) > longestString || !utf8.ValidString(v.Bytes)):
		return nil
	case t.Kind == scalar.String:
		return v.Bytes
	case t.Kind == scalar.Timestamp:
		return formatTimestamp(*v, t, isMax)
	case t.Kind == scalar.Date32:
		return ifFourDigitYear(t.Format(*v))
	case t.Kind.IsFloat():
		return v.Float
	}
	return json.Number(t.Format(*v))
}

// formatTimestamp rounds outwards, to the milliseconds that the log has.
func formatTimestamp(v scalar.Value, t scalar.Type, isMax bool) any {
	units, perSecond := v.Units.Num().Int64(), t.Unit.PerSecond()
	exact := time.Unix(units/perSecond, units%perSecond*(1e9/perSecond)).UTC()
	rounded := exact.Truncate(time.Millisecond)
	if isMax && rounded.Before(exact) {
		rounded = rounded.Add(time.Millisecond)
	}
	if t.Timezone == "" {
		return ifFourDigitYear(rounded.Format("2006-01-02T15:04:05.000"))
	}
	return ifFourDigitYear(rounded.Format("2006-01-02T15:04:05.000Z"))
}

func ifFourDigitYear(text string) any {
	if strings.Index(text, "-") != 4 {
		return nil
	}
	return text
}
