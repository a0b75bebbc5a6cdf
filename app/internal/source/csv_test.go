package source

import (
	"bytes"
	"encoding/csv"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/internal/remedy"
)

func people(t testing.TB) *contract.Contract {
	return columns(t, "id:int64!", "name:string", "joined:date32")
}

func utf16Of(text string, bom unicode.BOMPolicy) string {
	encoded, _ := unicode.UTF16(unicode.LittleEndian, bom).NewEncoder().String(text)
	return encoded
}

func TestCSVAsPeopleSaveIt(t *testing.T) {
	const clean = "id,name,joined\n1,Zoë,2026-01-31\n2,,\n"
	swap := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	readings := map[string]reading{
		"clean":                {text: clean, lines: []int64{2, 3}},
		"byte-order mark":      {text: "\ufeff" + clean},
		"CRLF":                 {text: swap("\n", "\r\n"), lines: []int64{2, 3}},
		"CR":                   {text: swap("\n", "\r"), lines: []int64{2, 3}},
		"no last line break":   {text: strings.TrimSpace(clean)},
		"semicolons":           {text: swap(",", ";")},
		"tabs":                 {text: swap(",", "\t")},
		"pipes":                {text: swap(",", "|")},
		"a given delimiter":    {text: swap(",", "^"), opts: Options{Delimiter: "^"}},
		"spaces after commas":  {text: swap(",", ", "), opts: Options{Delimiter: ", "}},
		"Excel's hint":         {text: "sep=^\r\n" + swap(",", "^"), lines: []int64{3, 4}},
		"blank rows":           {text: "\n" + swap("\n", "\n,,\n \n\n") + ",,,,\n", lines: []int64{6, 10}},
		"titles":               {text: "Members, by name\nname\n\"As of\nMay\",,\n\n" + clean, lines: []int64{7, 8}},
		"padded header":        {text: swap("joined", "joined,,")},
		"padded rows":          {text: swap("\n", ",,\n")},
		"empty first column":   {text: ",id,name,joined\n,1,Zoë,2026-01-31\n,2,,\n"},
		"other case and order": {text: " Joined\u00a0,\"ID\",NAME \n2026-01-31,1,Zoë\n,2,\n"},
		"quoted values":        {text: "id,name,joined\n\"1\",\"Zoë\",\" 31 Jan 2026\"\n 2 ,,\"\"\n"},
		"null texts":           {text: swap("2,,", `2,NA,"\N"`), opts: Options{NullTexts: list("NA", `\N`)}},
		"UTF-16":               {text: utf16Of(clean, unicode.UseBOM)},
		"UTF-16 with no mark":  {text: utf16Of(clean, unicode.IgnoreBOM), opts: Options{Encoding: "utf-16le"}},
		"Windows-1252":         {text: swap("ë", "\xeb"), opts: Options{Encoding: "CP1252"}},
		"gzip in two members":  {text: gzipped(clean[:20]) + gzipped(clean[20:])},
	}
	for name, r := range readings {
		r.rows = list(`1 "Zoë" 2026-01-31`, "2 null null")
		readings[name] = r
	}
	check(t, CSV, people(t), readings)
	check(t, TSV, people(t), readings)
}

func TestCSVCells(t *testing.T) {
	const head, broken = "id,name\n", "null null"
	check(t, CSV, people(t), map[string]reading{
		"strings are exact": {
			text:  head + "1,\"\"\n2, a \n3,\"a,\"\"b\"\"\r\nc\"\n4,5\" nail\n5,\"NA\"\n",
			opts:  Options{NullTexts: list("NA")},
			rows:  list(`1 ""`, `2 " a "`, `3 "a,\"b\"\r\nc"`, `4 "5\" nail"`, `5 "NA"`),
			lines: []int64{2, 3, 4, 6, 7},
		},
		"spaces after commas are ambiguous": {text: "id, name\n1, a\n", rows: list("1 null"), faults: list("2 name value: starts with a space")},
		"unless the delimiter is given":     {text: "id, name\n1, a\n", opts: Options{Delimiter: ","}, rows: list(`1 " a"`)},
		"only a header":                     {text: head},
		"bad values": {
			text: head + "SECRET,a\nN/A,b\n3,SECRET\xe9\n4, \"SECRET\"\n",
			rows: list(`null "a"`, `null "b"`, "3 null", "4 null"),
			faults: list("2 id value: is not a number",
				"3 id value: is a word for a missing value; give that word as a null text"+tag(remedy.NullWord),
				"4 name value: is not UTF-8; give the encoding, for example windows-1252"+tag(remedy.EncodingLegacy),
				"5 name value: has a space before its opening quote"),
		},
		"bytes outside the encoding": {
			text: head + "1,a\x81\n", opts: Options{Encoding: "shift_jis"},
			rows: list("1 null"),
			faults: list("2 name value: has bytes that are not in the encoding that was given; check that" +
				tag(remedy.Encoding)),
		},
		"wrong number of cells": {
			text: head + "1\n2,a,\n3,b\n", rows: list(broken, broken, `3 "b"`),
			faults: list("2  row: has fewer cells", "3  row: has more cells"),
		},
		"a quote that is never closed": {
			text: head + "1,a\n2,\"SECRET\n3,c\n", rows: list(`1 "a"`, broken), faults: list("3  row: has a quote that is never closed"),
		},
		"a quote that a later cell closes": {
			text: head + "1,\"a\n2,\"b\"\n3,c\n", rows: list(broken, `3 "c"`), lines: []int64{2, 4},
			faults: list("2  row: has text after a closing quote"),
		},
		"a value with no column": {
			text: "id,name,\nx,a,SECRET\n2,b,\n3,\n", rows: list(broken, `2 "b"`, broken),
			faults: list("2  row: has a value in a column that has no name", "4  row: has fewer cells"),
		},
		"files joined together": {
			text: head + "1,a\n\ufeff" + head, rows: list(`1 "a"`, broken), faults: list("3  row: repeats the header"),
		},
		"ambiguous date": {
			text: "id,joined\n1,03/04/2026\n", rows: list("1 null"),
			faults: list("2 joined value: is an ambiguous date; give the date format, DMY or MDY" +
				tag(remedy.DateFormat)),
		},
		"settled date": {text: "id,joined\n1,03/04/2026\n", opts: Options{DateFormat: "dd/mm/yyyy"}, rows: list("1 2026-04-03")},
	})
	check(t, CSV, columns(t, "a:float64", "b:float64"), map[string]reading{
		"semicolons allow a decimal comma": {text: "a;b\n1,5;1.234\n", rows: list("1.5 null"), faults: list("2 b value: is an ambiguous number")},
		"commas do not":                    {text: "a,b\n\"1,5\",1.234\n", rows: list("null 1.234"), faults: list("2 a value: has a decimal comma")},
	})
	check(t, CSV, columns(t, "a:string", "A:string", "café:string"), map[string]reading{
		"names that differ by case alone": {text: "A,a,CAFE\u0301\n1,2,3\n", rows: list(`"2" "1" "3"`)},
	})
}

func TestRowsOfNulls(t *testing.T) {
	check(t, CSV, columns(t, "a:string", "b:string", "n:int8"), map[string]reading{
		"one optional column":      {text: "n\n1\n\n2\n\n", rows: list("1", "null", "2", "null")},
		"optional strings":         {text: "a,b\n,\n\nx,y\n", rows: list("null null", `"x" "y"`)},
		"a typed column can quote": {text: "a,n\n,\n,\"\"\n", rows: list("null null"), lines: []int64{3}},
	})
	check(t, CSV, people(t), map[string]reading{"one required column": {text: "id\n1\n\n2\n\n", rows: list("1", "2")}})
}

func TestHeaderTrouble(t *testing.T) {
	for text, want := range map[string]string{
		"":                                      "the file is empty",
		"1,SECRET,2026-01-31\n":                 "the file has no header",
		"SECRET,name,SECRET\n":                  "(2 in all, at cell 1, 3)",
		"name,joined\nSECRET,\n":                `column "id" is required and missing`,
		"id,name,extra\n1,SECRET,SECRET\n":      `column "extra" is not in the contract`,
		"id,name, ID\n":                         `column "id" appears twice`,
		"id,name,SECRET\xe9\n":                  "cell 3 of the header is not UTF-8",
		"1,SECRET\nid,name\n2,b\n":              "line 1 is above the header and could be a row of data",
		`{"id": 1, "name": "SECRET"}`:           tag(remedy.FormatJSONL),
		utf16Of("id,name\n", unicode.IgnoreBOM): tag(remedy.EncodingUTF16),
		strings.Repeat("SECRET\n", 100) + "id":  "none of its first 100 rows",
	} {
		got, err := read(t, text, CSV, people(t), Options{})
		if !errors.As(err, new(*contract.ViolationError)) || !strings.Contains(got.Err, want) || strings.Contains(got.Err, "SECRET") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
	// With one string column, nothing tells a title from a row.
	if _, err := read(t, "SECRET\nemail\nb\n", CSV, columns(t, "email:string"), Options{}); !errors.As(err, new(*contract.ViolationError)) {
		t.Errorf("got %v", err)
	}
}

func TestCSVReadsWhatTheStandardLibraryWrites(t *testing.T) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	c := columns(t, "id:int64!", "a:string", "b:string")
	text := rapid.StringOfN(rapid.RuneFrom([]rune("a ,;\t\"\r\né")), 1, 12, -1)
	rapid.Check(t, func(r *rapid.T) {
		var file bytes.Buffer
		w := csv.NewWriter(&file)
		w.Comma = rapid.SampledFrom([]rune(",;\t|")).Draw(r, "delimiter")
		records := [][]string{{"id", "a", "b"}}
		var want []string
		for i := range rapid.IntRange(1, 20).Draw(r, "rows") {
			a, b := text.Draw(r, "a"), text.Draw(r, "b")
			records, want = append(records, list(fmt.Sprint(i), a, b)), append(want, fmt.Sprintf("%d %q %q", i, a, b))
		}
		if err := w.WriteAll(records); err != nil {
			r.Fatal(err)
		}
		if got, _ := read(t, file.String(), CSV, c, Options{}); !cmp.Equal(got.Rows, want) || got.Faults != nil {
			r.Fatalf("%q gave %v", file.String(), got)
		}
	})
}

func FuzzCSV(f *testing.F) {
	f.Add("1,\"a\"\"\r\nb\",2026-01-31,\"[1,2]\"\r\n\n,,,\n2,a\"b,,\r\"")
	c := columns(f, "id:int64", "name:string", "joined:date32", `{"name": "l", "type": "list", "items": {"type": "int8"}}`)
	f.Fuzz(func(t *testing.T, rows string) {
		if _, err := read(t, "id,name,joined,l\n"+rows, CSV, c, Options{}); err != nil {
			t.Fatal(err)
		}
	})
}

func FuzzHeader(f *testing.F) {
	f.Add("sep=;\nTitle\n\"ID\";name;;\n1;a\n")
	c := people(f)
	f.Fuzz(func(t *testing.T, text string) {
		got, _ := readBlocks(t, strings.NewReader(text), CSV, c, Options{}, 64)
		if strings.Contains(got.Err, "unexpectedly") {
			t.Fatal(got.Err)
		}
	})
}

func TestWholeRowsMayStartNearTheEnd(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		text := make([]byte, r.IntN(2000))
		for i := range text {
			text[i] = "aaa\"\",\n\r"[r.IntN(8)]
		}
		if got, want := wholeRows(text, ','), wholeRowsFrom(bytes.TrimSuffix(text, []byte("\r")), 0, ','); got != want {
			t.Fatalf("%q: got %d, want %d", text, got, want)
		}
	}
}

func TestHalfASurrogatePairIsAFault(t *testing.T) {
	broken := func(text string) string {
		return strings.Replace(utf16Of(text, unicode.UseBOM), "?\x00", "\x00\xd8", 1)
	}
	c := columns(t, "id:int64", "name:string")
	half := "name value: has half of a UTF-16 character"
	check(t, CSV, c, map[string]reading{
		"half":   {text: broken("id,name\n1,a?b\n2,😀\n"), rows: list("1 null", `2 "😀"`), faults: list("2 " + half)},
		"U+FFFD": {text: utf16Of("id,name\n1,\ufffd\n", unicode.UseBOM), rows: list("1 \"\ufffd\"")},
	})
	check(t, JSONL, c, map[string]reading{
		"in JSON": {text: broken(`{"id": 1, "name": "?"}`), rows: list("1 null"), faults: list("1 " + half)},
	})
}
