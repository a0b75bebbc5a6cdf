package source

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/holonomy-go/holonomy/domain/contract"
)

func nested(t testing.TB) *contract.Contract {
	return columns(t,
		`{"name": "l", "type": "list", "items": {"type": "string"}}`,
		`{"name": "s", "type": "struct", "fields": [{"name": "n", "type": "int8"}, {"name": "b", "type": "boolean"}]}`,
		`{"name": "m", "type": "map", "keys": {"type": "int8"}, "values": {"type": "binary"}}`)
}

func TestJSONLines(t *testing.T) {
	const broken = "null null null"
	check(t, JSONL, people(t), map[string]reading{
		"empty": {},
		"as people save it": {
			text: "\ufeff{\"id\":1,\"name\":\"a\"}\r\n\r\n { \"joined\" : \"2026-01-31\", \"ID\": \"2\", \"name\": null } \n{}",
			rows: list(`1 "a" null`, "2 null 2026-01-31", broken), lines: []int64{1, 3, 4},
		},
		"escapes": {text: `{"n\u0061me": "\"\\\/\n\u00e9\ud83d\ude00"}`, rows: list(`null "\"\\/\né😀" null`)},
		"bad values": {
			text: `{"id": 1.5, "name": 1234, "joined": ["SECRET"]}` + "\n" + `{"id": "", "name": "\ud83dSECRET", "joined": true}`,
			rows: list(broken, broken),
			faults: list("1 id value: is not a whole number", "1 name value: is a JSON number", "1 joined value: is a JSON array",
				"2 id value: is not a number", `2 name value: has a \u escape`, "2 joined value: is a JSON boolean"),
		},
		"broken lines": {
			text: `{"id": "x", "name": "SECRET"` + "\n" + `[{"id": 1}]` + "\n" + `{"id": 1}{"id": 2}` + "\n" + `{"id": 01}` + "\n" + `{"id": 5}`,
			rows: list(broken, broken, broken, broken, "5 null null"),
			faults: list("1  row: is not valid JSON", "2  row: is not a JSON object",
				"3  row: is not valid JSON", "4  row: is not valid JSON"),
		},
		"too deep": {text: `{"id": ` + strings.Repeat("[", 1000), rows: list(broken), faults: list("1  row: has JSON nested more than 50 deep")},
		"unknown and repeated keys": {
			text: `{"id": 1, "name": "a", "extra": {"x": [1]}, "id": 2}`, rows: list(`1 "a" null`),
			faults: list("1 id unexpected_column: is given twice", "1 extra unexpected_column: is given, but"),
		},
		"keys that are data": {
			text: `{"SECRET": 1, "id": 1}` + "\n" + `{"id": 2, "name": "a", "SECRET@example.com": 1}`, rows: list("1 null null", `2 "a" null`),
			faults: list("1  unexpected_column: has a key", "2  unexpected_column: has a key"),
		},
	})
	check(t, JSONL, columns(t, "i:int64", "u:uint64", "d:decimal(38,2)", "f:float64"), map[string]reading{
		"numbers are exact, whatever the decimal mark": {
			text: `{"i": -9223372036854775808, "u": 18446744073709551615, "d": 123456789012345678901.25, "f": -Infinity}`,
			opts: Options{DecimalMark: ","}, rows: list("-9223372036854775808 18446744073709551615 123456789012345678901.25 -Inf"),
		},
	})
}

func TestNestedValues(t *testing.T) {
	const whole = `["a",null] {"b":true,"n":1} [{"key":1,"value":"AQ=="},{"key":2,"value":null}]`
	var large []string
	for i := range 40 {
		large = append(large, fmt.Sprintf(`"%d": null`, i))
	}
	check(t, JSONL, nested(t), map[string]reading{
		"whole, empty and absent": {
			text: `{"l": ["a", null], "s": {"n": 1, "b": true}, "m": {"1": "AQ==", "2": null}}` + "\n" + `{"l": [], "s": {}, "m": {}}` + "\n{}",
			rows: list(whole, `[] {"b":null,"n":null} []`, "null null null"),
		},
		"a broken line leaves nothing behind": {
			text: `{"s": {"n": 5}, "m": {"9": "AA=="}, "l": ["x", "y"` + "\n" + `{"l": ["a", null], "s": {"n": 1, "b": 1}, "m": {"1": "AQ==", "2": null}}`,
			rows: list("null null null", whole), faults: list("1  row: is not valid JSON"),
		},
		"faults have paths": {
			text: `{"l": [1], "s": {"n": 300, "b": true, "x": 1}, "m": {"SECRET": "AA=="}}`, rows: list(`[null] {"b":true,"n":null} null`),
			faults: list("1 l.element value:", "1 s.n value: is outside", "1 s.x unexpected_column:", "1 m.key value: is not a number"),
		},
		"repeated map keys": {
			text: `{"m": {"1": null, "01": null}}` + "\n" + `{"m": {` + strings.Join(large, ",") + `, "30": null}}`,
			rows: list("null null null", "null null null"), faults: list("1 m value: is a map that has the same key", "2 m value: is a map that has the same key"),
		},
	})
	check(t, CSV, nested(t), map[string]reading{
		"JSON in a cell": {
			text: "l,s,m\n" + `"[""x"",1",null,[]` + "\n" + `"[""a"", null]","{""n"": 1,` + "\n" + `""b"": true}","{""1"": ""AQ=="", ""2"": null}"`,
			rows: list("null null null", whole), faults: list("2 l value: is not valid JSON", "2 m value: is a JSON array"),
		},
	})
}

func TestNamedKeysAreLimited(t *testing.T) {
	var text strings.Builder
	for i := range 90 {
		fmt.Fprintf(&text, `{"id": 1, "name": "a", "key%d": 1}`+"\n", i)
	}
	got, _ := read(t, text.String(), JSONL, people(t), Options{})
	named := slices.IndexFunc(got.Faults, func(f string) bool { return strings.Contains(f, unknownKey) })
	if named != maxNamedKeys || len(got.Faults) != 90 {
		t.Errorf("%d of %d Faults name a key", named, len(got.Faults))
	}
}

// FuzzJSONLines holds the lexer to encoding/json's idea of what is valid.
func FuzzJSONLines(f *testing.F) {
	f.Add(`{"l": ["a\u00e9\ud83d\ude00", null], "s": {"n": -1.0e1, "b": true}, "m": {"1": "AQ=="}, "x": [{"y": false}]}`)
	c := nested(f)
	f.Fuzz(func(t *testing.T, text string) {
		line := "{" + strings.TrimPrefix(text, "{")
		got, err := read(t, line, JSONL, c, Options{})
		if err != nil {
			t.Fatal(err)
		}
		faults := strings.Join(got.Faults, "\n")
		if !utf8.ValidString(line) || strings.ContainsAny(line, "\r\nNI") || strings.Contains(faults, "nested more than") {
			return
		}
		if broken := strings.HasPrefix(faults, "1  row:"); broken == json.Valid([]byte(line)) {
			t.Fatalf("encoding/json disagrees with %v", got)
		}
	})
}
