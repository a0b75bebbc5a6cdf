package source

import (
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/holonomy-go/holonomy/domain/contract"
)

var (
	spellings = [][]string{
		{"1", "-0", "0", "1.000", "1,5", "1.000e3", "1,234", "1 234", "1.234,5", "1,234.5", "1e5", "1E+20", "0e-99", ".5", "5.", "−3", "007", "+1"},
		{"9223372036854775808", "-9223372036854775809", "0.10000000000000001", "1e400", "nan", "-Infinity", "1", "2.5"},
		{"2026-01-31", "03/04/2026", "13/04/2026", "31-Jan-2026", "20260131", "9999-12-31", "1677-09-22 00:00:00.000000001", "2026-01-31T10:00"},
		{"2026-01-31T10:00:00Z", "2262-04-10T23:59:59.000000001-23:59", "0001-01-01 00:00:00+01", "2026-01-31 10:00 CST"},
		{"true", "False", "13:45:00", "01:02:03.5 PM"},
		{"", " ", "NA", "x", " x", `"`, "a;b", "a\nb", "\xff", `\N`, `\061`, `a\,b`, "31-Jan-26"},
	}
	someOptions = []Options{
		{}, {}, {DecimalMark: ","}, {DecimalMark: ".", DateFormat: "MDY"},
		{NullTexts: list("NA", "0"), DateFormat: "DMY"}, {Delimiter: ", "},
		{Quote: "none"}, {UnquotedEmpty: "string"}, {Escape: "backslash"}, {Escape: "spark"},
		{Escape: "mysql", Quote: "none", NullTexts: list("NA")},
		{NoHeader: true}, {NoHeader: true, Escape: "postgresql", Names: Names{Ignore: list("#2"), Extra: "ignore"}},
		{Epoch: "ms", CenturyStart: 1950}, {Names: Names{Extra: "ignore"}},
		{Names: Names{Rename: map[string]string{"A": "b", "b": "a", "#0": "row"}, Ignore: list("#3")}},
	}
)

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// messyText makes columns that each keep mostly to one family of spellings.
func messyText(r *rand.Rand, f Format) string {
	var b strings.Builder
	delimiter, families := oneOf(r, ",", ";", "\t", ", "), r.Perm(len(spellings))[:1+r.IntN(3)]
	if f == CSV {
		b.WriteString(oneOf(r, "", "", "Title\n", "Title"+delimiter+"\n\n") + strings.Join(list("a", "b", "c")[:len(families)], delimiter) + "\n")
	}
	for range 1 + r.IntN(3) {
		var cells []string
		for i, family := range families {
			if r.IntN(10) == 0 {
				family = r.IntN(len(spellings))
			}
			value := oneOf(r, spellings[family]...)
			switch bare := r.IntN(3) == 0; {
			case f == JSONL && (!bare || family > 1):
				value = strconv.Quote(value)
			case f == CSV && !bare:
				value = `"` + strings.ReplaceAll(value, `"`, `""`) + `"`
			}
			if f == JSONL {
				value = list(`"a":`+value, `"b":[`+value+`]`, `"c":{"d":`+value+`}`)[i]
			}
			cells = append(cells, value)
		}
		if f == JSONL {
			b.WriteString("{" + strings.Join(cells, ",") + "}\n")
		} else {
			b.WriteString(strings.Join(cells, delimiter) + "\n")
		}
	}
	return b.String()
}

func TestOpenReadsWhatInferAccepts(t *testing.T) {
	const tries = 2000
	r := rand.New(rand.NewPCG(1, 2))
	for _, f := range []Format{CSV, JSONL} {
		accepted := 0
		for range tries {
			if found, _ := inferred(t, messyText(r, f), f, oneOf(r, someOptions...)); found != nil {
				accepted++
			}
		}
		if accepted < tries/4 {
			t.Errorf("only %d of %d %s texts were accepted, which shows little", accepted, tries, f)
		}
	}
}

func TestInferredNumbersAreExact(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for range 1000 {
		var written []string
		for range 1 + r.IntN(3) {
			digits := (strconv.FormatUint(r.Uint64()|1<<63, 10) + strconv.FormatUint(r.Uint64()|1<<63, 10))[:1+r.IntN(24)]
			at := 1 + r.IntN(len(digits))
			written = append(written, oneOf(r, "", "-")+oneOf(r, digits, digits[:at]+"."+digits[at:]+"0"+oneOf(r, "", "e-7", "e+12")))
		}
		text := "v\n" + strings.Join(written, "\n")
		found, _ := inferred(t, text, CSV, Options{})
		reader, err := Open(strings.NewReader(text), CSV, &contract.Contract{Columns: found}, Options{}, nil)
		if err != nil {
			t.Fatal(err)
		}
		batch, err := reader.Next()
		if reader.Close(); err != nil {
			t.Fatal(err)
		}
		for i := range int(batch.Rows.NumRows()) {
			var stored string
			switch column := batch.Rows.Column(0).(type) {
			case *array.Decimal128:
				stored = column.Value(i).BigInt().String() + "e-" + strconv.Itoa(int(found[0].Type.Scale))
			case *array.Decimal256:
				stored = column.Value(i).BigInt().String() + "e-" + strconv.Itoa(int(found[0].Type.Scale))
			case *array.String:
				t.Fatalf("%q stays a string", written)
			default:
				stored = column.ValueStr(i)
			}
			got, _ := new(big.Rat).SetString(stored)
			if want, _ := new(big.Rat).SetString(written[i]); got.Cmp(want) != 0 {
				t.Fatalf("as %s, %s becomes %s", found[0].Type, written[i], stored)
			}
		}
	}
}

func FuzzInfer(f *testing.F) {
	r := rand.New(rand.NewPCG(5, 6))
	for i := range 20 {
		f.Add(messyText(r, CSV), false, uint8(i))
		f.Add(messyText(r, JSONL), true, uint8(i))
	}
	f.Fuzz(func(t *testing.T, text string, isJSON bool, options uint8) {
		format := CSV
		if isJSON {
			format = JSONL
		}
		inferred(t, text, format, someOptions[int(options)%len(someOptions)])
	})
}
