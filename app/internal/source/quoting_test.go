package source

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/holonomy-go/holonomy/internal/remedy"
	"github.com/holonomy-go/holonomy/ports"
)

// warned reads a text in blocks of several sizes, which must all give the same rows and warnings.
func warned(t *testing.T, text string, f Format, opts Options, specs ...string) (rows, warnings []string) {
	t.Helper()
	for i, size := range []int{1 << 16, 2, 32} {
		var got []string
		opts.Warn = func(warning error) { got = append(got, spell(warning)) }
		out, err := readBlocks(t, strings.NewReader(text), f, columns(t, specs...), opts, size)
		if err != nil || out.Faults != nil {
			t.Fatal(err, out.Faults)
		}
		if i > 0 && (!slices.Equal(got, warnings) || !slices.Equal(out.Rows, rows)) {
			t.Fatalf("blocks of %d bytes give %q and %q, not %q and %q", size, out.Rows, got, rows, warnings)
		}
		rows, warnings = out.Rows, got
	}
	return rows, warnings
}

// checkWarning wants one warning with these words, or none, and the same from a draft.
func checkWarning(t *testing.T, warnings []string, words, text string, f Format, opts Options) {
	t.Helper()
	if words == "" && warnings != nil || words != "" && (len(warnings) != 1 || !strings.Contains(warnings[0], words)) {
		t.Errorf("got the warnings %q, want %q", warnings, words)
	}
	_, doubts, err := Infer(strings.NewReader(text), f, opts)
	if err != nil {
		t.Fatal(err)
	}
	drafted := spellEach(doubts)
	drafted = slices.DeleteFunc(drafted, func(warning string) bool { return !strings.Contains(warning, "quote") })
	if !slices.Equal(drafted, warnings) {
		t.Errorf("a draft warns %q, and a read %q", drafted, warnings)
	}
	if strings.Contains(strings.Join(warnings, ""), "SECRET") {
		t.Errorf("a warning quotes data: %q", warnings)
	}
}

func TestQuotedEmpty(t *testing.T) {
	asNull := tag(remedy.QuotedEmptyText)
	asText := tag(remedy.QuotedEmptyNull)
	na := Options{NullTexts: list("NA")}
	// The texts have ' for a quote.
	for name, c := range map[string]struct {
		text    string
		opts    Options
		rows    []string
		warning string
	}{
		"every cell": {
			text: "'id','name'\n'1','SECRET'\n'2',''\n'3',''\n",
			rows: list(`1 "SECRET"`, "2 null", "3 null"), warning: `line 3, column "name"`,
		},
		"a null text":      {"'id','name'\n'1','NA'\n", na, list("1 null"), asNull},
		"title and blanks": {"Report\n\n'id';'name'\r\n\r\n'1';''\r\n\r\n", Options{}, list("1 null"), asNull},
		"last delimiter":   {"'id','name',\n'1','',\n", Options{}, list("1 null"), asNull},
		"nothing to doubt": {"'id','name'\n'1','a'\n'','b'\n", Options{}, list(`1 "a"`, `null "b"`), ""},
		"told string":      {"'id','name'\n'1',''\n", Options{QuotedEmpty: "string"}, list(`1 ""`), ""},
		"told null": {
			text: "id,name\n1,''\n2,'NA'\n3,' '\n", opts: Options{QuotedEmpty: "NULL", NullTexts: list("NA")},
			rows: list("1 null", "2 null", `3 " "`),
		},
		"where needed":     {"id,name\n1,''\n2,'NA'\n3,'a,b'\n", na, list(`1 ""`, `2 "NA"`, `3 "a,b"`), ""},
		"nulls are bare":   {"'id','name'\n'1',''\n'2',\n", Options{}, list(`1 ""`, "2 null"), ""},
		"a bare null text": {"'id','name'\n'1',''\n'2',NA\n", na, list(`1 ""`, "2 null"), ""},
		"all but numbers":  {"'id','name'\n1,''\n2,'a'\n", Options{}, list(`1 ""`, `2 "a"`), asText},
		"all but names":    {"id,name\n'1',''\n", Options{}, list(`1 ""`), asText},
	} {
		t.Run(name, func(t *testing.T) {
			text := strings.ReplaceAll(c.text, "'", `"`)
			rows, warnings := warned(t, text, CSV, c.opts, "id:int64", "name:string")
			if diff := cmp.Diff(c.rows, rows); diff != "" {
				t.Error(diff)
			}
			checkWarning(t, warnings, c.warning, text, CSV, c.opts)
		})
	}
}

func TestQuotesThatAreAllNeededKeepTheEmptyString(t *testing.T) {
	rows, warnings := warned(t, "\"a,b\"\n\"\"\n\"c,d\"\n", CSV, Options{}, "a,b:string")
	if !slices.Equal(rows, list(`""`, `"c,d"`)) || warnings != nil {
		t.Errorf("got %q and %q", rows, warnings)
	}
}

func TestTheStartOfALongFileSettlesItsQuoting(t *testing.T) {
	long := strings.Repeat(`"1","`+strings.Repeat("a", 1000)+"\"\n", 1500)
	rows, warnings := warned(t, "\"id\",\"name\"\n"+long+"\"2\",\"\"\n", CSV, Options{}, "id:int64", "name:string")
	last := rows[len(rows)-1]
	if last != "2 null" || len(warnings) != 1 || !strings.Contains(warnings[0], "line 1502") {
		t.Errorf("got %q and %q", last, warnings)
	}
}

func TestAnUnknownQuotedEmptyIsRefused(t *testing.T) {
	_, err := read(t, "id\n", CSV, columns(t, "id:int64"), Options{QuotedEmpty: "nil"})
	if !errors.Is(err, ports.ErrInvalid) || remedy.Of(err) != remedy.Set(remedy.QuotedEmpty) {
		t.Errorf("got %v", err)
	}
}

func TestAQuoteThatSwallowsRows(t *testing.T) {
	// The texts have | for the delimiter, and ' for a quote.
	for name, c := range map[string]struct{ rows, warning string }{
		"three rows":      {"1|'SECRET|2001\n2|b|2002\n3|12'|2003\n4|d|2004\n", "lines 2 to 4"},
		"two rows, twice": {"0|a|\n1|'a|2001\r\n2|b'|2002\r\n3|'c|2003\n4|d'|2004\n", "lines 3 to 4"},
		"an odd row":      {"1|'a|2001\n2|b\n\n3|c|\n4|d'|2004\n", "lines 2 to 6"},
		"plain lines":     {"1|'a\nb\nc'|2001\n", ""},
		"an address":      {"1|'1 High St| Flat 2\nLeeds| UK'|2001\n", ""},
		"words":           {"1|'red|green\nblue|black'|2001\n", ""},
		"prose":           {"1|'May 3| 2001\n7| or so'|2001\n", ""},
		"a table inside":  {"1|'see\n2|b|2002\n3|c|2003\nabove'|2001\n", ""},
	} {
		for f, delimiter := range map[Format]string{CSV: ",", TSV: "\t"} {
			t.Run(name+" in "+string(f), func(t *testing.T) {
				text := strings.NewReplacer("'", `"`, "|", delimiter).Replace("id|title|year\n" + c.rows)
				_, warnings := warned(t, text, f, Options{}, "id:int64", "title:string", "year:int64")
				checkWarning(t, warnings, c.warning, text, f, Options{})
			})
		}
	}
	for text, specs := range map[string][]string{
		"note\n\"a\nb\"\n":                    list("note:string"),
		"key\tnote\nk\t\"list:\n\ta\n\tb\"\n": list("key:string", "note:string"),
	} {
		if _, warnings := warned(t, text, TSV, Options{}, specs...); warnings != nil {
			t.Errorf("%q: %q", text, warnings)
		}
	}
}

// PyArrow reads an empty cell of text as "", and writes that beside the bare nulls of numbers.
func TestABareNullAmongNumbersSaysNothingOfText(t *testing.T) {
	text := `"s","n"` + "\n" + `"a",` + "\n" + `"",1` + "\n"
	if _, warnings := warned(t, text, CSV, Options{}, "s:string", "n:int64"); len(warnings) != 1 {
		t.Errorf("got the warnings %q", warnings)
	}
}
