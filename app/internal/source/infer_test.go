package source

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/google/go-cmp/cmp"

	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/internal/remedy"
	"github.com/holonomy-go/holonomy/ports"
)

func outline(found []contract.Column) string {
	var parts []string
	for path, c := range contract.Walk(found) {
		parts = append(parts, fmt.Sprintf("%s:%s%s", path, c.Type, map[bool]string{true: "!"}[c.Required]))
	}
	return strings.Join(parts, " ")
}

// inferred also checks Infer's promises: that Open reads what it accepts with no
// Fault, that it quotes no data, and that where blocks are cut makes no difference.
func inferred(t testing.TB, text string, f Format, opts Options) (found []contract.Column, said string) {
	t.Helper()
	found, warnings, err := Infer(strings.NewReader(text), f, opts)
	if small, _, _ := inferText(strings.NewReader(text), f, opts, 7); !cmp.Equal(found, small) {
		t.Fatalf("small blocks change the columns of %q:\n%s", text, cmp.Diff(found, small))
	}
	if err != nil {
		if !errors.Is(err, ports.ErrInvalid) && !errors.Is(err, ports.ErrCorrupt) {
			t.Fatalf("an error of no kind for %q: %v", text, err)
		}
		return nil, spell(err)
	}
	c := &contract.Contract{Name: "test", Columns: found}
	if err := c.Validate(); err != nil {
		t.Fatalf("%q gives %v", text, err)
	}
	out, _ := readBlocks(t, strings.NewReader(text), f, c, opts, 1<<16)
	// The only faults are the rows that a warning owns up to.
	said, leftOut := strings.Join(spellEach(warnings), "\n"), 0
	for _, warning := range warnings {
		_, _ = fmt.Sscanf(warning.Error(), "the draft leaves out %d", &leftOut)
	}
	if out.Err != "" || len(out.Faults) != leftOut {
		t.Fatalf("%q with %+v is inferred as %s, and then: %s %q", text, opts, outline(found), out.Err, out.Faults)
	}
	return found, said
}

// An inference is a text, its columns or "" for an error, and a part of what is said about it.
type inference struct {
	text, columns, says string
	opts                Options
}

func checkInferences(t *testing.T, f Format, cases []inference) {
	t.Helper()
	for _, want := range cases {
		found, said := inferred(t, want.text, f, want.opts)
		if got := outline(found); got != want.columns || !strings.Contains(said, want.says) || (said == "") != (want.says == "") || strings.Contains(said, "SECRET") {
			t.Errorf("%q:\n got %q, saying %q\nwant %q, saying %q", want.text, got, said, want.columns, want.says)
		}
	}
}

func TestInferredTypes(t *testing.T) {
	var cases []inference
	add := func(opts Options, kind, says string, cells ...string) {
		cases = append(cases, inference{"v\n\"" + strings.Join(cells, "\"\n\"") + "\"\n", "v:" + kind, says, opts})
	}
	var none Options
	add(none, "int64", "", "1", "0", "", " 7 ", "-9223372036854775808", "20260131")
	add(none, "uint64", "", "1", "9223372036854775808")
	add(none, "decimal(38,0)", "", "-1", "9223372036854775808")
	add(none, "decimal(38,0)", "", "100000000000000000000")
	add(none, "decimal(76,0)", "", strings.Repeat("9", 39))
	add(none, "string", "line 3 is a number that neither", "1", strings.Repeat("9", 77))
	add(none, "float64", "", "1", "0.1", "0.30000000000000004", "1e-7", "1E5", "NaN", "1,234.5", "5e-324")
	add(none, "float64", "", "-0")
	add(none, "decimal(38,17)", "", "0.10000000000000001")
	add(none, "decimal(38,1)", "", "0.5", "9007199254740993")
	add(none, "boolean", "", "true", "FALSE")
	for _, cells := range [][]string{
		{""}, {"10115", "01067"}, {"+4930123"}, {"00.5"}, {"NO", "Y"}, {"Nan"}, {"12E3", "45"}, {"1.", "2."}, {"1.2.10"},
		{"3:15"}, {"12345-01-02"}, {"a", "b", "1"}, {"a", "-"},
	} {
		add(none, "string", "", cells...)
	}
	add(none, "string", "a word such as NULL or NA, first on line 3", "SECRET", "NULL", "NA")
	add(none, "string", tag(remedy.MaybeNull), "NA")
	add(none, "string", tag(remedy.CenturyStart), "31-Jan-26")
	add(Options{CenturyStart: 1950}, "date32", "", "31-Jan-26", "1/31/99")
	add(Options{CenturyStart: 1950}, "string", tag(remedy.DateFormatYear), "26-01-31")
	add(Options{Epoch: "s"}, "int64", "give a timestamp type", "1642661551")
	add(none, "timestamp_s (UTC)", "", "2026-01-31 10:00:00 +0100 CET")
	add(none, "date32", "", "2026-01-31", "31.01.2026")
	add(none, "time_ms", "", "13:45:00", "13:45:00.25")
	add(none, "timestamp_s", "", "2026-01-31", "2026-01-31 00:00:00.000")
	add(none, "timestamp_us (UTC)", "", "2026-01-31T10:00:00Z", "9999-01-31T10:00:00.0001+01:00")
	add(none, "timestamp_ns", "", "2026-01-31T10:00:00.123456789")
	add(none, "string", "line 3 brings together", "2026-01-31T10:00:00.123456789", "9999-12-31")
	add(none, "string", "line 3 differs from those before it", "2026-01-31T10:00:00Z", "2026-01-31T10:00:00")
	add(none, "string", `column "v" stays a string: the value on line 3 is an ambiguous date; `+
		"give the date format, DMY or MDY"+tag(remedy.DateFormat), "31/01/2026", "03/04/2026")
	add(Options{DateFormat: "DMY"}, "date32", "", "31/01/2026", "03/04/2026")
	add(none, "string", tag(remedy.DecimalMark), "5", "1,234")
	add(none, "string", tag(remedy.GroupedDigits), "612 345 678")
	add(Options{DecimalMark: "."}, "int64", "", "5", "1,234")
	add(Options{DecimalMark: ","}, "float64", "", "5", "1,234")
	add(none, "string", "line 3 is a word for a missing value; give that word as a null text"+
		tag(remedy.NullWord), "5", "NA")
	add(Options{NullTexts: list("NA")}, "int64", "", "5", "NA")
	add(none, "string", "line 4 is unlike its numbers", "5", "6", "SECRET")
	checkInferences(t, CSV, cases)
}

func TestInferLooksAtEveryRow(t *testing.T) {
	text := "a,b\n" + strings.Repeat("1,1\n", blockSize/2) + "007,0.5\n"
	found, _, err := Infer(strings.NewReader(text), CSV, Options{})
	if got := outline(found); err != nil || got != "a:string b:float64" {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestInferredHeaders(t *testing.T) {
	const both, words = "id:int64 name:string", "name:string city:string"
	checkInferences(t, CSV, []inference{
		{text: "\ufeffid,name\r\n1,x\r\n", columns: both},
		{text: "sep=;\nid;name\n1;x,y\n", columns: both},
		{text: "\n\n id \t name\n\n1\tx\n\t\n", columns: both, says: "first on line 6"},
		{text: "id,name,,\n1,x,,\n", columns: both},
		{text: "id,name,,\n1,x\n", columns: both},
		{text: "id,name\n", columns: "id:string name:string"},
		{text: "a;b\n1,5;2,5\n", columns: "a:float64 b:float64"},
		{text: "name;city\nAnn;Paris, TX\n", columns: words},
		{text: "Report\nid,name\n1,x\n", columns: both, says: "line 2 is taken as the header"},
		{text: "Report, Q1\nid;name\n1;x\n", columns: both, says: "line 2 is taken as the header"},
		{text: "Report,\n,\nname,city\nAnn,Paris\n", columns: words, says: "line 3 is taken as the header"},
		{text: "A\nB\nC\nD\nE\nid;name\n1;x\n", columns: both, says: "line 6 is taken as the header"},
		{text: "Report, Q1\nid,name,x\n1,x,\n", columns: both + " x:string", says: "line 2 is taken as the header"},
		{text: "name,city\nAnn,Paris\n,\n", columns: words, says: "blank rows, the first on line 3"},
		{text: "name,2025\nAnn,1\n", columns: "name:string 2025:int64", says: "a year for a name"},
		{text: "name\nAnn\nBo|b\nCy\n", columns: "name:string"},
		{text: "tags\na|b\nc|d\n", says: tag(remedy.Delimiter)},
		{text: "tags\na|b\nc|d\n", columns: "tags:string", opts: Options{Delimiter: ","}},
		{text: "a;b,c\n1;2,3\n", says: tag(remedy.Delimiter)},
		{text: "id, name\n1, SECRET\n", says: tag(remedy.DelimiterSpace)},
		{text: "id, name\n1, x\n", columns: both, opts: Options{Delimiter: ", "}},
		{text: "SECRET,SECRET@example.com\nBo,b@example.com\n", says: "cell 2 is an e-mail address"},
		{text: "SECRET,1990-01-31\n", says: "cell 2 is a number, a date"},
		{text: "SECRET,555-123-4567\n", says: "cell 2 is a number, a date"},
		{text: "SECRET,b, SECRET\n1,2,3\n", says: "has the same name as cell"},
		{text: ",name\n0,SECRET\n", says: "line 2 has a value in cell 1, which has no name"},
		{text: "a,b\nSECRET,y,z\nx,y,z\n", says: "line 2 has more cells"},
		{text: "id,name\n1,x\nSECRET\n2,y\n3,z\nSECRET,y,z\n", columns: both, says: "leaves out 2 of 5 rows, which a write refuses and a job can quarantine: line 3 has fewer cells"},
		{text: "id,name\n1,x\nid,name\n2,y\n", columns: both, says: "line 3 repeats the header"},
		{text: "a,b\n1,2\n\"SECRET,3\n", says: "line 3 has a quote that is never closed"},
		{text: "a,b\n1,SECRET\xe9\n", says: tag(remedy.EncodingLegacy)},
		{text: "a\x00,\x00b\x00\n\x00", says: "utf-16le"},
		{text: `{"a":1,"b":2}`, says: tag(remedy.FormatJSONL)},
		{text: "", says: "empty"},
	})
	checkInferences(t, TSV, []inference{{text: "a,b\tc\nx,y\tz\n", columns: "a,b:string c:string"}})
}

func TestInferredJSON(t *testing.T) {
	checkInferences(t, JSONL, []inference{
		{text: `{"a":1,"n":null}` + "\n\n" + `{"b":true,"a":2.5}`, columns: "a:float64 n:string b:boolean"},
		{text: `{"s":{"x":1}}` + "\n" + `{"s":{"y":[[1],null]}}`, columns: "s:struct s.x:int64 s.y:list s.y.element:list s.y.element.element:int64"},
		{text: `{"l":[],"o":{}}`, columns: "l:list l.element:string o:map o.key:string! o.value:string"},
		{text: `{"n":"1","b":"true","d":"2026-01-31","x":[1,"NaN"]}`, columns: "n:string b:string d:date32 x:list x.element:float64"},
		{text: `{"n":18446744073709551616,"f":1e21}`, columns: "n:decimal(38,0) f:float64"},
		{text: `{"d":"03/04/2026"}`, columns: "d:string", says: tag(remedy.DateFormat)},
		{text: `{"by":{"SECRET@example.com":"03/04/2026"}}`, columns: "by:struct by.SECRET@example.com:string", says: `make it a "map"`},
		{text: `{"a":1}` + "\n" + `{"a":"SECRET"}`, says: `no type holds column "a", whose numbers have no quotes and so cannot be strings: the value on line 2`},
		{text: `{"a":1}` + "\n" + `{"a":true}`, says: "line 2"},
		{text: `{"a":1}` + "\n" + `{"a":"NA"}`, says: tag(remedy.NullWord)},
		{text: `{"a":1}` + "\n" + `{"a":"NA"}`, columns: "a:int64", opts: Options{NullTexts: list("NA")}},
		{text: `{"a":1}` + "\n" + `{"a":1e999}`, says: "line 2 is a number that neither"},
		{text: `{"a":[1]}` + "\n" + `{"a":{}}`, says: "an array on line 1 and an object on line 2"},
		{text: `{"a":1,"a":2}`, says: "twice"},
		{text: `{"":1}`, says: "line 1 has a key that is empty"},
		{text: `[1]`, says: "line 1 is not a JSON object"},
		{text: `{"a":"NULL"}`, columns: "a:string", says: "export it as null with no quotes"},
		{text: `{"a":SECRET}`, says: "line 1 is not valid JSON"},
		{text: `{"a":` + strings.Repeat("[", 1e5), says: "nested more than"},
		{text: "{}", says: "no columns"},
	})
}

func TestInferStopsAtTheLimitOfColumns(t *testing.T) {
	var text strings.Builder
	for i := range contract.MaxColumns + 1 {
		fmt.Fprintf(&text, "{\"k%d\":1}\n", i)
	}
	if _, _, err := Infer(strings.NewReader(text.String()), JSONL, Options{}); err == nil || !strings.Contains(err.Error(), "line 20001") {
		t.Errorf("got %v", err)
	}
}

func TestArrowIsRequiredOnlyIfTheDataAgrees(t *testing.T) {
	number := arrow.PrimitiveTypes.Int32
	declared := arrow.NewSchema([]arrow.Field{
		{Name: "kept", Type: number}, {Name: "broken", Type: number}, {Name: "free", Type: number, Nullable: true},
		{Name: "list", Type: arrow.ListOfNonNullable(number)},
	}, nil)
	var stream bytes.Buffer
	w := ipc.NewWriter(&stream, ipc.WithSchema(declared))
	for _, null := range []bool{false, true} {
		b := array.NewRecordBuilder(memory.DefaultAllocator, declared)
		items := b.Field(3).(*array.ListBuilder)
		items.Append(true)
		for i, values := range []array.Builder{b.Field(0), b.Field(1), b.Field(2), items.ValueBuilder()} {
			values.(*array.Int32Builder).AppendValues([]int32{1}, []bool{!null || i%2 == 0})
		}
		if err := w.Write(b.NewRecordBatch()); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	found, _, err := Infer(&stream, Arrow, Options{})
	if got, want := outline(found), "kept:int32! broken:int32 free:int32 list:list! list.element:int32"; err != nil || got != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}
