package source

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/holonomy-go/holonomy/internal/remedy"
)

func TestQuotesAsOrdinaryCharacters(t *testing.T) {
	const text = "id\tname\n1\t\"Big\" day\n2\t\"open\n3\t \"x\"\n4\t\n"
	check(t, TSV, people(t), map[string]reading{
		"none": {
			text: text, opts: Options{Quote: "none"},
			rows: list(`1 "\"Big\" day"`, `2 "\"open"`, `3 " \"x\""`, "4 null"),
		},
	})
	for text, want := range map[string]remedy.Remedy{
		"id\tname\n1\t\"Big\" day\n": remedy.QuoteNone,
		"id\tname\n1\t\"open\n":      remedy.QuoteNone,
		"id,name\n1,\"a\\\"b\"\n":    remedy.EscapeBackslash,
		"id,name\n1,a\\,b\n":         remedy.EscapeBackslash,
	} {
		got, _ := read(t, text, TSV, people(t), Options{})
		_, said := inferred(t, text, TSV, Options{})
		if !strings.Contains(got.Faults[0], string(want)) || !strings.Contains(said, string(want)) {
			t.Errorf("%q: a load says %q and a draft %q; want %s", text, got.Faults, said, want)
		}
	}
}

func TestBackslashEscapes(t *testing.T) {
	const head = "id\tname\n"
	bare, quoted := Options{Quote: "none", Escape: "backslash"}, Options{Escape: "backslash"}
	check(t, TSV, people(t), map[string]reading{
		"PostgreSQL's": {
			text: head + "1\t" + `\b\f\n\r\t\v\\\101\x41\x4g\xg\q"` + "\n2\ta\\\tb\n\\.\n", opts: bare,
			rows: list(`1 "\b\f\n\r\t\v\\AA\x04gxgq\""`, `2 "a\tb"`),
		},
		"null is known before unescaping": {
			text: head + "1\t\\N\n2\t\\\\N\n3\t\n\\N\tNA\n\tN\\A\n",
			opts: Options{Quote: "none", Escape: "backslash", NullTexts: list("NA")},
			rows: list("1 null", `2 "\\N"`, `3 ""`, "null null", `null "NA"`),
		},
		"nothing for null": {
			text: head + "1\t\n", opts: Options{Quote: "none", Escape: "backslash", NullTexts: list("")},
			rows: list("1 null"),
		},
		"or said to be": {
			text: head + "1\t\n", opts: Options{Quote: "none", Escape: "backslash", UnquotedEmpty: "null"},
			rows: list("1 null"),
		},
		"empty strings with no escapes": {
			text: head + "\t\n2\tNULL\n", opts: Options{UnquotedEmpty: "string", NullTexts: list("NULL")},
			rows: list(`null ""`, "2 null"),
		},
		"MySQL's": {
			text: head + "1\t\\0\\Za\r\\\nb\r\n2\tc\n", opts: bare,
			rows: list(`1 "\x00\x1aa\r\nb\r"`, `2 "c"`), lines: []int64{2, 4},
		},
		"MySQL's in quotes": {
			text: "id,name\r\n1,\"a\\\"b\"\"\\\r\nc,\\\\\"\r\n2,\"\"\r\n3,\\N\r\n4,\r\n", opts: quoted,
			rows: list(`1 "a\"b\"\r\nc,\\"`, `2 ""`, "3 null", "4 null"), lines: []int64{2, 4, 5, 6},
		},
		"an escape with two readings": {
			text: head + "1\t\\011\n", opts: bare, rows: list("1 null"), faults: list(`2 name value: has \0 before`),
		},
		"which is octal":    {text: head + "1\t\\011\\Z\n", opts: Options{Escape: "postgresql"}, rows: list(`1 "\tZ"`)},
		"or a zero":         {text: head + "1\t\\011\\f\n", opts: Options{Escape: "mysql"}, rows: list(`1 "\x0011f"`)},
		"lines end with CR": {text: "id\tname\r1\ta\r2\tb\r", opts: bare, rows: list(`1 "a"`, `2 "b"`)},
		"bytes that are not UTF-8": {
			text: head + "1\t\\351\n", opts: bare, rows: list("1 null"), faults: list("2 name value: is not UTF-8"),
		},
		"cut short": {
			text: head + "1\tSECRET\\", opts: bare, rows: list("null null"),
			faults: list("2  row: ends in a backslash"),
		},
	})
	check(t, TSV, columns(t, "a:string!", "b:string"), map[string]reading{
		"a row of empty strings": {text: "a\tb\n\t\n", opts: bare, rows: list(`"" ""`)},
	})
	check(t, TSV, columns(t, "b:binary"), map[string]reading{
		"bytea": {text: "b\n\\\\x00ff\n\\\\x\n", opts: bare, rows: list("AP8=", "")},
		"bytea in CSV": {
			text: "b\n\\x00ff\n\\x0\n", rows: list("AP8=", "null"), faults: list("3 b value: starts with"),
		},
		"MySQL's bytes": {text: "b\n\\0\xff\n", opts: Options{Escape: "mysql"}, rows: list("AP8=")},
		"need the name": {
			text: "b\n\\0\xff\n", opts: bare, rows: list("null"), faults: list("2 b value: is not base64; if"),
		},
	})
}

func TestSparkEscapesOnlyInQuotes(t *testing.T) {
	const text = `id,name
1,C:\new\
2,"say \"hi\""
3,"a,C:\\new\\"
4,\N
5,""
6,
`
	check(t, CSV, people(t), map[string]reading{
		"as Spark writes": {
			text: text, opts: Options{Escape: "spark"},
			rows: list(`1 "C:\\new\\"`, `2 "say \"hi\""`, `3 "a,C:\\new\\"`, `4 "\\N"`, `5 ""`, "6 null"),
		},
		"another backslash": {
			text: "id,name\n1,\"\\n\\\"\"\n", opts: Options{Escape: "spark"}, rows: list(`1 "\\n\""`),
		},
	})
	got, _ := read(t, text, CSV, people(t), Options{})
	if !strings.Contains(got.Faults[0], string(remedy.EscapeSpark)) {
		t.Errorf("with no option: %q", got.Faults)
	}
}

func TestAnEscapedNullNamesTheEscapes(t *testing.T) {
	const text = "id\tname\n\\N\ta\\nb\n"
	if _, said := inferred(t, text, TSV, Options{}); !strings.Contains(said, string(remedy.DatabaseText)) {
		t.Errorf("a draft says %q", said)
	}
	got, _ := read(t, text, TSV, people(t), Options{})
	if !strings.HasSuffix(got.Faults[0], "<database_text null_word>") {
		t.Errorf("got %q", got.Faults)
	}
}

// FuzzEscapes writes two values as each database does, and reads them back.
func FuzzEscapes(f *testing.F) {
	f.Add("a\r\n\t\"b\\", `\N`)
	f.Add("", "\x001,\r")
	c := columns(f, "a:string", "b:string", "id:int64")
	writers := []struct {
		opts    Options
		row     string
		escaper *strings.Replacer
	}{
		{
			Options{Quote: "none", Escape: "postgresql", NoHeader: true}, "%s\t%s\t1\n",
			strings.NewReplacer(`\`, `\\`, "\t", `\t`, "\n", `\n`, "\r", `\r`),
		},
		{
			Options{Quote: "none", Escape: "mysql", NoHeader: true}, "%s\t%s\t1\n",
			strings.NewReplacer(`\`, `\\`, "\t", "\\\t", "\n", "\\\n", "\x00", `\0`),
		},
		{
			Options{Escape: "mysql", NoHeader: true, Delimiter: ","}, "\"%s\",\"%s\",1\n",
			strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", "\\\n", "\x00", `\0`),
		},
	}
	f.Fuzz(func(t *testing.T, a, b string) {
		a, b = strings.ToValidUTF8(a, ""), strings.ToValidUTF8(b, "")
		for _, w := range writers {
			text := fmt.Sprintf(w.row, "x", "y") + fmt.Sprintf(w.row, w.escaper.Replace(a), w.escaper.Replace(b))
			got, _ := read(t, text, TSV, c, w.opts)
			if want := list(`"x" "y" 1`, fmt.Sprintf("%q %q 1", a, b)); !cmp.Equal(got.Rows, want) {
				t.Fatalf("%q with %+v gave %v", text, w.opts, got)
			}
		}
	})
}

func TestPostgresArrays(t *testing.T) {
	c := columns(t, `{"name": "s", "type": "list", "items": {"type": "string"}}`,
		`{"name": "n", "type": "list", "items": {"type": "list", "items": {"type": "float64"}}}`)
	opts := Options{Quote: "none", Delimiter: ";"}
	readings := map[string]reading{
		"items": {
			text: "s;n\n" + `{a, b c ,NULL,"NULL","","x\"\\,{"};{{1.234,null},{NaN,"2"}}` + "\n{};{}\n", opts: opts,
			rows: list(`["a","b c",null,"NULL","","x\"\\,{"] [[1.234,null],["NaN",2]]`, "[] []"),
		},
		"bounds": {
			text: "s;n\n[0:1]={a,b};[-1:-1][2:3]={{1,2}}\n", opts: opts, rows: list(`["a","b"] [[1,2]]`),
		},
		"a bad item": {
			text: "s;n\n{a};{{SECRET}}\n", opts: opts,
			rows: list(`["a"] [[null]]`), faults: list("2 n.element.element value: is not a number"),
		},
	}
	for _, bad := range list(`{SECRET`, `{a,}`, `{,}`, `{"a}`, `{"a":1}`, `{a}b`, `{{a}}`, `{a"b}`, `[0:]={a}`) {
		readings[bad] = reading{
			text: "s;n\n" + bad + ";{}\n{b};{}\n", opts: opts,
			rows: list("null []", `["b"] []`), faults: list("2 s value: is "),
		}
	}
	check(t, CSV, c, readings)
}

func FuzzExports(f *testing.F) {
	for i := range someOptions {
		f.Add("a,b,c\n1642661551,\"{{1,NULL},{\"\"2\"\"}}\",\\\\x00\\\n\n\\.\n", uint8(i))
	}
	c := columns(f, "a:timestamp_ms", "c:binary",
		`{"name": "b", "type": "list", "items": {"type": "list", "items": {"type": "int8"}}}`)
	f.Fuzz(func(t *testing.T, text string, options uint8) {
		got, _ := readBlocks(t, strings.NewReader(text), CSV, c, someOptions[int(options)%len(someOptions)], 16)
		if strings.Contains(got.Err, "unexpectedly") {
			t.Fatal(got.Err)
		}
	})
}
