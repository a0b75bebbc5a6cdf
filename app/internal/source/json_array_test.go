package source

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/holonomy-go/holonomy/internal/remedy"
)

func TestAFileThatIsOneArray(t *testing.T) {
	rows := list(`1 "a,]\"\\" null`, "2 null null")
	check(t, JSONL, people(t), map[string]reading{
		"on one line": {text: `[{"id":1,"name":"a,]\"\\"},{"id":2}]`, rows: rows, lines: []int64{1, 1}},
		"pretty": {
			text: "\ufeff\r\n[\r\n {\r\n  \"id\": 1,\r\n  \"name\": \"a,]\\\"\\\\\"\r\n }" +
				"\r\n ,\r\n {\"id\": 2}\r\n]\r\n",
			rows: rows, lines: []int64{3, 8},
		},
		"empty": {text: " [ ]\n"},
		"bad items": {
			text:   "[{\"id\": SECRET},\n[1, 2],\n{\"id\": 3}]",
			rows:   list("null null null", "null null null", "3 null null"),
			faults: list("1  row: "+brokenItem, "2  row: "+itemNotAnObject),
		},
	})
	checkInferences(t, JSONL, []inference{
		{text: "[\n{\"a\":\n[1]},\n{\"b\": true}]", columns: "a:list a.element:int64 b:boolean"},
	})
	checkInferences(t, CSV, []inference{{text: "[\n{\"a\": 1}]", says: tag(remedy.FormatJSONL)}})

	for text, want := range map[string]string{
		`[`:                             "never closed",
		`[{"id": 1}`:                    "never closed",
		`[{"id": 1},`:                   "never closed",
		"[{\"id\": 1}]\n[{\"id\": 2}]":  "line 2 has text after the end",
		"[{},\n{\"name\": \"SECRET\n}]": "line 2 is not valid JSON",
	} {
		got, _ := readBlocks(t, strings.NewReader(text), JSONL, people(t), Options{}, 7)
		if !strings.Contains(got.Err, want) || strings.Contains(got.Err, "SECRET") {
			t.Errorf("%q: got %v, want %q", text, got, want)
		}
	}
}

func TestAnArrayIsStreamed(t *testing.T) {
	b, err := open(t, repeat("[", `{"id": 1},`), JSONL, people(t)).Next()
	if err != nil {
		t.Fatal(err)
	}
	defer b.Rows.Release()
	if rows := b.Rows.NumRows(); rows == 0 || rows > blockSize {
		t.Errorf("the first batch of an endless array has %d rows", rows)
	}
}

// FuzzJSONArray holds the count of rows to encoding/json's.
func FuzzJSONArray(f *testing.F) {
	f.Add(`"id": 1, "x": ["],\"", {}]}, null, {"id": 2}]`)
	f.Add(`"": 3}]`)
	c := people(f)
	f.Fuzz(func(t *testing.T, rest string) {
		text := "[{" + rest
		got, err := readBlocks(t, strings.NewReader(text), JSONL, c, rules("*"), 7)
		var items []json.RawMessage
		if json.Unmarshal([]byte(text), &items) == nil && utf8.ValidString(text) {
			if (err != nil && !errors.Is(err, errNoKeyLeft)) || len(got.Rows) != len(items) {
				t.Fatalf("got %v, want %d rows", got, len(items))
			}
		} else if strings.Contains(got.Err, "unexpectedly") {
			t.Fatal(got.Err)
		}
	})
}

func TestJSONWithNoKeyLeftIsRefused(t *testing.T) {
	extra := Options{Names: Names{Extra: "ignore"}}
	for text, opts := range map[string]Options{
		`{"data": [{"id": 1}, {"id": 2}]}`: extra,
		`[{"id": 1}, {"id": 2}]`:           {Names: Names{Ignore: list("id")}},
	} {
		if got, _ := read(t, text, JSONL, people(t), opts); got.Err != errNoKeyLeft.Error() {
			t.Errorf("%s gives %v", text, got)
		}
	}
	check(t, JSONL, columns(t, "id:int64", "name:string"), map[string]reading{
		"one such row": {text: `[{"other": 1}, {"id": 2}]`, opts: extra, rows: list("null null", "2 null")},
		"no keys":      {text: `[{}]`, opts: extra, rows: list("null null")},
	})
}

func TestAJSONNumberIsADateOnlyWithAnEpoch(t *testing.T) {
	const text = `[{"a": 1580428800000, "b": -86400000}, {"a": 1580428800001}]`
	check(t, JSONL, columns(t, "a:date32", "b:date64"), map[string]reading{
		"midnight": {
			text: text, opts: Options{Epoch: "ms"},
			rows: list("2020-01-31 1969-12-31", "null null"), faults: list("1 a value: is not midnight"),
		},
		"no epoch": {text: `{"a": 0}`, rows: list("null null"), faults: list("1 a value: " + spell(errNumberForDate))},
	})
}
