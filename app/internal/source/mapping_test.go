package source

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/internal/remedy"
	"github.com/holonomy-go/holonomy/ports"
)

// rules takes OLD=NEW to rename, -NAME to ignore, * to ignore extra columns, and "no header".
func rules(all ...string) (opts Options) {
	opts.Names.Rename = map[string]string{}
	for _, rule := range all {
		old, name, isRename := strings.Cut(rule, "=")
		switch {
		case isRename:
			opts.Names.Rename[old] = name
		case rule == "*":
			opts.Names.Extra = "ignore"
		case rule == "no header":
			opts.NoHeader = true
		default:
			opts.Names.Ignore = append(opts.Names.Ignore, rule[1:])
		}
	}
	return opts
}

func TestWaysToTheContractsNames(t *testing.T) {
	c := columns(t, "id:int64!", "name:string")
	readings := map[string]reading{
		"renamed loosely":   {text: " customer ID,Name\n1,a\n", opts: rules("Customer id=ID", "absent=name")},
		"swapped":           {text: "id,name\na,1\n", opts: rules("id=name", "name=id")},
		"ignored":           {text: "id,SSN,name\n1,\xff,a\n", opts: rules("-ssn", "-absent")},
		"one of two cases":  {text: "id,NAME,name\n1,x,a\n", opts: rules("-NAME")},
		"extra":             {text: "Report\nx,id,,name,x\n\xff,1,y,a,z\n", opts: rules("*")},
		"an index":          {text: ",name\n1,a\n", opts: rules("#1=id")},
		"by its empty name": {text: "\"\",\"name\"\n\"1\",\"a\"\n", opts: rules("=id")},
		"an ignored index":  {text: ",id,name\n0,1,a\n", opts: rules("-#1")},
		"R's short header":  {text: "\"name\"\n\"1\",\"a\"\n", opts: rules("#0=id")},
		"ignored row names": {text: "id,name\nr,1,a\n", opts: rules("-#0")},
		"absent row names":  {text: "id,name\n1,a\n", opts: rules("-#0")},
		"a last cell":       {text: "id,name\n1,a,\n", opts: rules("-#3")},
		"a repeated name":   {text: "id,id\n1,a\n", opts: rules("#2=name")},
		"a name such as #1": {text: "id,#1\n1,a\n", opts: rules("#1=name")},
		"no header":         {text: "1,a\n", opts: rules("no header"), lines: []int64{1}},
		"nor commas":        {text: "sep=^\r\n\n1^a", opts: rules("no header"), lines: []int64{3}},
		"semicolons":        {text: "1;a", opts: rules("no header")},
		"by position":       {text: "x,a,1,y\n", opts: rules("no header", "-#1", "column_2=name", "-#4")},
		"the first cells":   {text: "1,a,x,y\n", opts: rules("no header", "*")},
	}
	for name, r := range readings {
		r.rows = list(`1 "a"`)
		readings[name] = r
	}
	readings["no rows"] = reading{opts: rules("no header")}
	readings["a row of another width"] = reading{
		text: "SECRET\n1,a\n2,b\n", opts: rules("no header"), rows: list("null null", `1 "a"`, `2 "b"`),
		faults: list("1  row: has fewer cells than the contract"),
	}
	readings["row names with no rule"] = reading{
		text: "id,name\nr,1,a\n", rows: list("null null"),
		faults: list("2  row: " + tooManyCells + tag(remedy.ShortHeader)),
	}
	check(t, CSV, c, readings)

	check(t, CSV, columns(t, "id:int64", "name:string"), map[string]reading{
		"a row of nulls": {text: "1,a\n,\n\n", opts: rules("no header"), rows: list(`1 "a"`, "null null")},
	})

	check(t, JSONL, c, map[string]reading{
		"swapped keys": {text: `{"id": "a", "Name": 1}`, opts: rules("id=name", "name=id"), rows: list(`1 "a"`)},
		"ignored keys": {text: `{"x": [1], "id": 1, "name": 5}`, opts: rules("-X", "-name"), rows: list("1 null")},
		"extra keys":   {text: `{"x": {}, "id": 1, "": 2}`, opts: rules("*"), rows: list("1 null")},
		"one name twice": {
			text: `{"x": 2, "id": 1}`, opts: rules("x=id"), rows: list("2 null"),
			faults: list("1 id unexpected_column: is given twice"),
		},
		"an unknown key": {
			text: `{"id": 1, "name": "a", "x": 2}`, rows: list(`1 "a"`),
			faults: list("1 x unexpected_column: " + unknownKeyNamed + tag(remedy.ExtraColumn)),
		},
	})
	check(t, JSONL, nested(t), map[string]reading{
		"only the top level": {
			text: `{"s": {"x": 1}}`, opts: rules("*", "-x"), rows: list(`null {"b":null,"n":null} null`),
			faults: list("1 s unexpected_column"),
		},
	})
}

func TestNamesThatAreRefused(t *testing.T) {
	c := columns(t, "id:int64", "name:string")
	for _, test := range []struct {
		text, says string
		opts       Options
	}{
		{"id,name,x\n", string(remedy.ExtraColumn), Options{}},
		{"id,name,id\n", string(remedy.NamePosition), Options{}},
		{"1,SECRET\n", string(remedy.NoHeader), Options{}},
		{"id,name,x\n", `"name" appears twice`, rules("x=name")},
		{"id,x\n", `"title" is not in the contract`, rules("x=title")},
		{"id,x\n1,2\n", "every column of the header is left out", rules("-id", "-x")},
		{"1,SECRET\n2,b\n", "has no header", rules("#1=id", "#2=name", "*")},
		{"SECRET,name,SECRET\nb,c,d\n", "not shown", rules("*")},
		{"SECRET@example.org,id\nb,1\n", "not shown", rules("*")},
		{"id,,\nid,x,y\n1,2,3\n", "either could be the header", rules("*")},
		{"id,name\n1,a\n", "line 1 is a header", rules("no header")},
		{"1,a,SECRET\n", "has 3 cells where 2", rules("no header")},
		{"1;a,b\n", "divide the rows evenly", rules("no header")},
		{"1,a\n", "give a position", rules("no header", "-name")},
		{"1,a\n", "appears twice", rules("no header", "#1=id", "#2=id")},
		{"id\n", "both renamed and ignored", rules("id=name", "-id")},
	} {
		got, err := read(t, test.text, CSV, c, test.opts)
		isRefusal := errors.As(err, new(*contract.ViolationError)) || errors.Is(err, ports.ErrInvalid)
		if !isRefusal || !strings.Contains(got.Err, test.says) || strings.Contains(got.Err, "SECRET") {
			t.Errorf("%q: got %v, want %q", test.text, got, test.says)
		}
	}
}

func TestExtraColumnsGetOneWarning(t *testing.T) {
	const start = "columns that are not in the contract were left out: "
	const object = `{"id": 1, "name": "a", "joined": null`
	for _, test := range []struct {
		format     Format
		text, want string
	}{
		{CSV, "id,name,joined,x,,,1@SECRET.org\n1,a,,SECRET,SECRET,,\n2,b,,,SECRET,,\n", `"x", cell 7, cell 5`},
		{CSV, "id,SECRET,SECRET\n1,a,b\n", "cell 2, cell 3"},
		{JSONL, object + `, "x": 1}` + "\n" + object + `, "y": 1, "1@SECRET": 2}`, `"x", "y", ` + keysWithheld},
		{CSV, "id,name,\n1,a,\n", ""},
	} {
		var got, want []string
		opts := rules("*")
		opts.Warn = func(warning error) { got = append(got, warning.Error()) }
		if out, err := readBlocks(t, strings.NewReader(test.text), test.format, people(t), opts, 7); out.Faults != nil {
			t.Fatal(out, err)
		}
		if test.want != "" {
			want = list(start + test.want)
		}
		if !cmp.Equal(got, want) {
			t.Errorf("%q: got %q, want %q", test.text, got, want)
		}
	}
}

func TestAnIgnoredColumnIsInNoFault(t *testing.T) {
	for format, text := range map[Format]string{
		CSV: "id,ssn\nx,SECRET\n1,SECRET,3\nSECRET\n1,\"SECRET",
		JSONL: `{"id": "x", "ssn": "SECRET"}` + "\n" + `{"ssn": "SECRET", "id": 1, "id": 2}` +
			"\n[\n" + `{"ssn": "SECRET"`,
	} {
		for _, opts := range []Options{rules("-ssn"), rules("*")} {
			faults := faultsOf(t, text, format, people(t), opts, blockSize)
			for _, f := range faults {
				if strings.Contains(f.Text+f.Detail+f.Column, "SECRET") {
					t.Errorf("%s: %+v", format, f)
				}
			}
			if len(faults) != 4 || !strings.Contains(faults[0].Text, "x") {
				t.Errorf("%s: got %+v", format, faults)
			}
		}
	}
}

func TestDraftsWithAwkwardHeaders(t *testing.T) {
	const both = "id:int64 name:string"
	checkInferences(t, CSV, []inference{
		{text: ",name\n0,a\n", says: "rename or ignore #1" + tag(remedy.NamePosition)},
		{text: ",name\n0,a\n", columns: both, opts: rules("#1=id")},
		{text: ",id,name\n0,1,a\n", columns: both, opts: rules("-#1")},
		{text: ",id,name\n0,1,a\n", columns: both, opts: rules("*"), says: "left out: cell 1"},
		{text: "id,name\n\"1\",5,a\n\"2\",6,b\n", says: tag(remedy.ShortHeader)},
		{text: "id,name\n\"1\",5,a\n\"2\",6,b\n", columns: both, opts: rules("-#0")},
		{text: "name\n1,a\n2,b\n", columns: both, opts: rules("#0=id")},
		{text: "id,id\n1,a\n", says: "rename or ignore #2"},
		{text: "id,id\n1,a\n", columns: both, opts: rules("#2=name")},
		{text: "id,x\n1,a\n", says: "has the same name", opts: rules("x=id")},
		{text: "id,1/22/20,ssn\n1,a,\xff\n", columns: both, opts: rules("1/22/20=name", "-SSN")},
		{text: "1,SECRET\n2,b\n", says: string(remedy.NoHeader)},
		{text: "1;a\n2;b,c\n", columns: "column_1:int64 column_2:string", opts: rules("no header")},
		{text: "1,x,a\n", columns: both, opts: rules("no header", "#1=id", "-#2", "column_3=name")},
		{text: "a\nb\n", columns: "column_1:string", opts: rules("no header")},
		{text: "", says: "no rows", opts: rules("no header")},
		{text: "id\tname\n\\N\t\"\\n\n1\t\\N\n", columns: both, opts: Options{Quote: "none", Escape: "backslash"}},
		{text: "id,name\n1,NA\n2,a\n", columns: both, opts: Options{NullTexts: list("NA")}},
	})
	checkInferences(t, JSONL, []inference{
		{text: `{"ID": 1, "x": [1, {}], "n": "a"}`, columns: both, opts: rules("id=id", "-x", "n=name")},
		{text: `{"id": 1, "x": 2}`, says: "twice", opts: rules("x=id")},
	})
}

func TestAValueThatSpellsANameStillOffersNoHeader(t *testing.T) {
	_, err := read(t, "1,name,x\n2,b,y\n", CSV, columns(t, "id:int64", "name:string", "c:string"), Options{})
	if !strings.Contains(spell(err), "no_header") {
		t.Errorf("got %s", spell(err))
	}
}
