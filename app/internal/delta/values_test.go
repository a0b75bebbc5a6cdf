package delta

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/holonomy-go/holonomy/app/internal/parquet"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/filter"
	"github.com/holonomy-go/holonomy/domain/scalar"
	"github.com/holonomy-go/holonomy/ports"
)

func columnOfType(name string) contract.Column {
	return contract.Column{Name: "c", Type: must(primitiveOf(nil, name))}
}

func TestPartitionValuesOfEveryType(t *testing.T) {
	for _, c := range []struct{ kind, text, written string }{
		{"string", "A/A %20", "A/A %20"},
		{"string", "null", "null"},
		{"string", "NaN", "NaN"},
		{"binary", "\x01é", "\x01é"},
		{"boolean", "false", "false"},
		{"byte", "-128", "-128"},
		{"long", "9223372036854775807", "9223372036854775807"},
		{"float", "0.5", "0.5"},
		{"double", "1.0E10", "10000000000"},
		{"double", "NaN", "NaN"},
		{"double", "-Infinity", "-Infinity"},
		{"float", "inf", "Infinity"},
		{"decimal(38,2)", "-123456789012345678901234567890123456.70", "-123456789012345678901234567890123456.7"},
		{"decimal(10,8)", "1E-8", "0.00000001"},
		{"date", "0001-01-01", "0001-01-01"},
		{"timestamp", "1969-12-31 23:59:59.999999", "1969-12-31T23:59:59.999999Z"},
		{"timestamp", "2026-01-02T03:04:05.000000Z", "2026-01-02T03:04:05Z"},
		{"timestamp_ntz", "2026-01-02 03:04:05.5", "2026-01-02 03:04:05.5"},
	} {
		column := columnOfType(c.kind)
		value, err := ParsePartitionValue(column, &c.text)
		if err != nil {
			t.Errorf("%+v: %v", c, err)
			continue
		}
		if written := *must(FormatPartitionValue(column, value)); written != c.written {
			t.Errorf("%+v: got %q", c, written)
		}
		for _, null := range []*string{nil, new("")} {
			if value := must(ParsePartitionValue(column, null)); value != nil {
				t.Errorf("%s: got %v for a null", c.kind, value)
			}
		}
	}
}

func TestAPartitionValueIsNeverRoundedOrQuoted(t *testing.T) {
	for kind, text := range map[string]string{
		"byte": "128", "long": "1.5", "decimal(4,1)": "1.25", "float": "1e39", "boolean": "yes", "date": "2026-02-30",
		"timestamp": "2026-01-02 03:04:05.1234567", "timestamp_ntz": "2026-01-02T03:04:05Z", "void": "zzz",
	} {
		_, err := ParsePartitionValue(columnOfType(kind), &text)
		expectError(t, err, ports.ErrCorrupt, `partition "c"`)
		if strings.Contains(fmt.Sprint(err), text) {
			t.Errorf("%v quotes the value", err)
		}
	}
}

func TestAPartitionValueThatWouldNotComeBackIsRefused(t *testing.T) {
	for _, c := range []struct {
		kind  string
		value scalar.Value
		says  string
	}{
		{"string", scalar.Value{}, "the empty string"},
		{"string", scalar.Value{Bytes: "\xff"}, "cannot hold"},
		{"date", scalar.Int(3_000_000), "cannot hold"},
	} {
		_, err := FormatPartitionValue(columnOfType(c.kind), &c.value)
		expectError(t, err, ports.ErrInvalid, c.says)
	}
}

func mayMatch(column contract.Column, stats, where string) bool {
	parsed := (&Add{Stats: &stats}).ParseStats()
	return must(must(filter.Parse(where)).Bind([]contract.Column{column})).MayMatch(parsed.Of)
}

func TestWhatBoundsRuleOut(t *testing.T) {
	const nothing = ""
	for _, c := range []struct{ kind, least, greatest, kept, ruledOut string }{
		{"long", `3`, `5`, "c = 5", "c > 5 or c < 3"},
		{"long", `9007199254740993`, `9007199254740993`, "c = 9007199254740993", "c = 9007199254740992"},
		{"long", `9.007199254740992e15`, `9.007199254740992e15`, "c = 9007199254740993", nothing},
		{"long", `5`, `3`, "c = 9", nothing},
		{"long", `3`, `null`, "c = 9", nothing},
		{"long", `{}`, `[]`, "c = 9", nothing},
		{"byte", `0`, `300`, "c = -1", nothing},
		{"float", `0.1`, `0.10000000149011612`, "c = 0.1", "c < 0.1"},
		{"double", `-0.0`, `-0.0`, "c = 0", "c = 1"},
		{"double", `1`, `2`, "c > 9 and c != 1", "c = 9"}, // a NaN is above all, and most writers pass over it
		{"double", `1`, `"NaN"`, "c = 9", nothing},
		{"double", `"-Infinity"`, `2`, "c < -9", nothing},
		{"decimal(15,2)", `-1.5`, `1.0E2`, "c = 100", "c > 100 or c < -1.5"},
		{"decimal(38,0)", `1e20`, `1e20`, "c = 100000000000000000001", nothing},
		{"string", `"b"`, `"d"`, "c = 'd and what was cut off'", "c < 'b' or c >= 'e'"},
		{"string", `"b"`, `"d\ufffd"`, "c = 'd😀'", "c = 'e'"},
		{"string", `"b"`, `"d\u007f"`, "c = 'dé'", "c = 'e'"},
		{"string", `"d\ud83d"`, `"d\ud83d"`, "c = 'd😀'", "c = 'e'"},
		{"string", `"d?"`, `"d?\ufffd"`, "c = 'd😀'", "c = 'e'"}, // how Java stores half a character
		{"string", `1`, `2`, "c = 'x'", nothing},
		{"date", `"2026-01-01"`, `"2026-01-31"`, "c = '2026-01-31'", "c > '2026-01-31'"},
		{"date", `1`, `2`, "c = '2026-01-31'", nothing},
		{"timestamp", `"2026-01-01T00:00:00.000Z"`, `"2026-01-01T00:00:00.000Z"`,
			"c > '2026-01-01 00:00:00.000999'", "c > '2026-01-01 00:00:00.002'"},
		{"timestamp", `"1969-01-01T00:00:00.001Z"`, `"1969-01-01T00:00:00.001Z"`,
			"c = '1969-01-01 00:00:00.000001'", "c < '1969-01-01'"},
		{"timestamp", `"2026-01-01T02:00:00.000+02:00"`, `"2026-01-01T02:00:00.000+02:00"`,
			"c = '2026-01-01'", "c = '2026-01-01 02:00:00'"},
		{"timestamp", `"1800-01-01T00:53:28.000+00:53"`, `"1800-01-01T00:53:28.000+00:53"`, // it was +00:53:28
			"c = '1800-01-01'", "c = '1800-01-02'"},
		{"timestamp_ntz", `"2026-01-01T00:00:00.000"`, `"2026-01-01 00:00:01"`, "c = '2026-01-01'", "c < '2025-12-31'"},
		{"timestamp_ntz", `"2026-01-01T00:00:00Z"`, `"2026-01-01T00:00:00Z"`, "c = '2020-01-01'", nothing},
	} {
		stats := fmt.Sprintf(`{"minValues": {"c": %s}, "maxValues": {"c": %s}}`, c.least, c.greatest)
		if !mayMatch(columnOfType(c.kind), stats, c.kept) {
			t.Errorf("%s rules out %s", stats, c.kept)
		}
		if c.ruledOut != nothing && mayMatch(columnOfType(c.kind), stats, c.ruledOut) {
			t.Errorf("%s does not rule out %s", stats, c.ruledOut)
		}
	}
}

func TestWhatCountsOfNullsRuleOut(t *testing.T) {
	for _, c := range []struct {
		stats                 string
		mayBeNull, mayBeValue bool
	}{
		{`{"numRecords": 2, "nullCount": {"c": 0}}`, false, true},
		{`{"numRecords": 2, "nullCount": {"c": 1}}`, true, true},
		{`{"numRecords": 2, "nullCount": {"c": 2}}`, true, false},
		{`{"nullCount": {"c": 2}}`, true, true},
		{`{"numRecords": 2, "nullCount": {"other": 2}}`, true, true},
		{`{"numRecords": 2, "nullCount": {"c": null}}`, true, true},
		{`{"numRecords": 2, "nullCount": {"c": 2}, "minValues": 7}`, true, true},
		{`{"numRecords": 2, "nullCount": {"c": 2}`, true, true},
		{``, true, true},
	} {
		column := columnOfType("long")
		isNull, isValue := mayMatch(column, c.stats, "c is null"), mayMatch(column, c.stats, "c = 1")
		if isNull != c.mayBeNull || isValue != c.mayBeValue {
			t.Errorf("%+v: got %t and %t", c, isNull, isValue)
		}
	}
	list := columnsIn(`{"name": "c", "type": "list", "items": {"type": "int64"}}`)[0]
	if !mayMatch(list, `{"numRecords": 2, "nullCount": {"c": 2}}`, "c is not null") {
		t.Error("a list's count was believed, though some writers count its items")
	}
}

func TestTheStatisticsThatWeWrite(t *testing.T) {
	text := func(s string) scalar.Value { return scalar.Value{Bytes: s} }
	const none = `{"numRecords":2}`
	both := func(least, greatest string) string {
		return fmt.Sprintf(`{"numRecords":2,"minValues":{"s":{"c":%s}},"maxValues":{"s":{"c":%s}}}`, least, greatest)
	}
	for _, c := range []struct {
		kind            string
		least, greatest scalar.Value
		want            string
	}{
		{"long", scalar.Int(-1), scalar.Int(math.MaxInt64), both("-1", "9223372036854775807")},
		{"decimal(9,2)", scalar.Int(-5), scalar.Int(100), both("-0.05", "1")},
		{"decimal(16,2)", scalar.Int(1), scalar.Int(2), none},
		{"double", scalar.Value{Float: 1}, scalar.Value{Float: math.Inf(1)}, none},
		{"string", text(""), text("é"), both(`""`, `"é"`)},
		{"string", text("a"), text(strings.Repeat("z", 65)), none},
		{"string", text("a"), text("\xff"), none},
		{"binary", text("a"), text("b"), none},
		{"date", scalar.Int(0), scalar.Int(3_000_000), none},
		{"timestamp", scalar.Int(-1), scalar.Int(1), both(`"1969-12-31T23:59:59.999Z"`, `"1970-01-01T00:00:00.001Z"`)},
		{"timestamp_ntz", scalar.Int(0), scalar.Int(0), both(`"1970-01-01T00:00:00.000"`, `"1970-01-01T00:00:00.000"`)},
		{"timestamp", scalar.Int(math.MinInt64), scalar.Int(math.MaxInt64), none},
	} {
		leaf := parquet.LeafStats{
			Path: contract.Path{"s", "c"}, Type: columnOfType(c.kind).Type, Nulls: parquet.UnknownNulls,
			Bounds: scalar.Range{Min: &c.least, Max: &c.greatest},
		}
		if got := *FormatStats(2, []parquet.LeafStats{leaf}); got != c.want {
			t.Errorf("%s: got %s, want %s", c.kind, got, c.want)
		}
	}
}
