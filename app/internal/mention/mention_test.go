package mention

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/scalar"
)

var (
	column = contract.Path{"c"}
	text   = scalar.Type{Kind: scalar.String}
)

func isInRow(value string, of scalar.Type, row string) bool {
	return NewTexts([]string{value}).NameRow([]Cell{{Text: row}}, column, of)
}

func TestWhichRowsNameAValue(t *testing.T) {
	const id = "0f8fad5b-d9cb-469f-a165-70867728950e"
	for _, c := range []struct {
		of, value     string
		named, others []string
	}{
		{
			"string", "ann@x.org",
			[]string{"ann@x.org", "1;ann@x.org;", "<ann@x.org>", "write to ann@x.org.", `"\tann\u0040x.org"`},
			[]string{"joann@x.org", "jo.ann@x.org", "ann@x.org.uk", "ann@x.or", "ANN@x.org"},
		},
		{"string", "Renée", []string{"1,Ren\xe9e", `"1,Ren\xe9e"`, `"Ren\u00e9e"`}, []string{"Renee", "Ren\xe8e"}},
		{"string", `Al "Bo", Jr.`, []string{`1,"Al ""Bo"", Jr.",2`, `["Al \"Bo\", Jr."]`}, []string{"Al Bo, Jr."}},
		{"string", "a,b\nc", []string{"1,a\\,b\\\nc,2", `a\,b\nc`}, []string{`a\,bnc`}},
		{"string", "😀", []string{`"\ud83d\ude00"`}, []string{`"\ud83d"`}},
		{"int64", "5", []string{"a,5", "005,", `"c":5}`, "5.0"}, []string{"15", "5.25", "-5", "a5", "12:05", "1e999"}},
		{"decimal(9,3)", "12.5", []string{"12.5", "12.500"}, []string{"12.5001", "125"}},
		{"float32", "0.10000000149011612", []string{"a,0.1"}, []string{"0.11"}},
		{"uuid", id, []string{"{" + strings.ToUpper(id) + "}", strings.ReplaceAll(id, "-", "")}, []string{id[1:]}},
		{"binary", "\xfb\xff\x00a", []string{"1,+/8AYQ==,2"}, []string{"+/8AYg=="}},
		{"timestamp_ms", "2026-01-31T12:00:00", []string{"a,2026-01-31 12:00:00.000,b"}, []string{"2026-01-31"}},
	} {
		of, _ := scalar.ParseType(c.of)
		for _, row := range c.named {
			if !isInRow(c.value, of, row) {
				t.Errorf("%q is not found in %q", c.value, row)
			}
		}
		for _, row := range c.others {
			if isInRow(c.value, of, row) {
				t.Errorf("%q is found in %q", c.value, row)
			}
		}
	}
}

func TestOnlyAStringIsLookedForInOtherColumns(t *testing.T) {
	five := NewTexts([]string{"5"})
	number := scalar.Type{Kind: scalar.Int64}
	own, other := []Cell{{"c", "5"}}, []Cell{{"other", "5"}}
	if !five.NameRow(own, column, number) || five.NameRow(other, column, number) || !five.NameRow(other, column, text) {
		t.Error("a cell is misjudged")
	}
}

// FuzzNameRow puts a value into a row as CSV and JSON would, and as a quarantine would keep that row.
func FuzzNameRow(f *testing.F) {
	f.Add("ann@x.org", "1")
	f.Add(`"a\n" <&>`, "\xe9")
	f.Add("\U000e0001\a\v\x7f é", "\xff\\")
	f.Fuzz(func(t *testing.T, value, neighbour string) {
		if value == "" || !utf8.ValidString(value) || len(value)+len(neighbour) > 200 {
			return
		}
		asJSON, _ := json.Marshal(value)
		asCSV := `"` + strings.ReplaceAll(value, `"`, `""`) + `"`
		for _, cell := range []string{value, asCSV, string(asJSON)} {
			row := neighbour + "," + cell + "," + neighbour
			if !isInRow(value, text, row) || (!utf8.ValidString(row) && !isInRow(value, text, strconv.Quote(row))) {
				t.Errorf("%q is not found in %q", value, row)
			}
		}
		for _, name := range []string{"int8", "decimal(9,3)", "float16", "uuid", "binary", "time_s", "timestamp_ns"} {
			of, _ := scalar.ParseType(name)
			isInRow("1", of, value+neighbour)
		}
	})
}
