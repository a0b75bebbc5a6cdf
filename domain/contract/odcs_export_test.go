package contract_test

import (
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/scalar"
)

var (
	awkwardTexts = []string{
		"a", "NO", "null", "~", "007", "1.10", "true", "2026-01-01", "a: b", "# c", " a ", "é😀", "a\nb\n", "\t", "'\"",
		"<<", "*a", "!a", "key", "value", "element", "a.b", "\u0085\u2028\ufeff\x7f", strings.Repeat("long  text ", 20),
	}
	someTags = []string{
		"pii", "PII", "public", "Internal", "restricted", "a b", "true", "x:y", contract.Unclassified,
		"pii:true", "classification=secret", "classification:public", "tag:a:pii",
	}
	someNumbers = []string{"0", "1", "+5", "007", "010", "1e1", "2.", "3.00", "-0", ".5e1", "100"}
	someTypes   = strings.Fields(`null boolean int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64
		decimal(9,2) decimal(76,0) string binary uuid date32 date64 time_s time_ns timestamp_s timestamp_ms
		timestamp_us timestamp_ns duration_s duration_us list struct map list struct map`)
)

type generator struct{ *rand.Rand }

func (g generator) often() bool { return g.IntN(3) == 0 }

func (g generator) one(of ...string) string { return of[g.IntN(len(of))] }

func (g generator) maybe(of ...string) string {
	if g.often() {
		return g.one(of...)
	}
	return ""
}

func (g generator) some(of ...string) (chosen []string) {
	for g.often() {
		chosen = append(chosen, g.one(of...))
	}
	return chosen
}

func (g generator) columns(depth int) (columns []contract.Column) {
	for _, i := range g.Perm(len(awkwardTexts))[:1+g.IntN(4)] {
		columns = append(columns, g.column(awkwardTexts[i], depth))
	}
	return columns
}

// column may break a rule of contracts, and Validate then says so.
func (g generator) column(name string, depth int) contract.Column {
	c := contract.Column{
		Name: name, Description: g.maybe(awkwardTexts...), Tags: g.some(someTags...),
		Encrypt: g.often(), KeyID: g.maybe(awkwardTexts...),
	}
	c.Type, _ = scalar.ParseType(g.one(someTypes...))
	if depth > 2 && c.Type.Kind.IsNested() {
		c.Type.Kind = scalar.String
	}
	kind := c.Type.Kind
	c.Required = g.often() && kind != scalar.Null
	c.Lookup = g.often() && !kind.IsNested()
	c.Unique = g.often() && depth == 0 && !kind.IsNested()
	if g.often() && (kind == scalar.String || kind == scalar.Binary || kind == scalar.List || kind == scalar.Map) {
		c.MinLength, c.MaxLength = g.Int64N(2), g.Int64N(3)
	}
	values := someNumbers
	switch kind {
	case scalar.Null:
		return c
	case scalar.List:
		c.Children = []contract.Column{g.column("element", depth+1)}
		return c
	case scalar.Struct:
		c.Children = g.columns(depth + 1)
		return c
	case scalar.Map:
		c.Children = []contract.Column{g.column("key", depth+1), g.column("value", depth+1)}
		c.Children[0].Required = true
		return c
	case scalar.String:
		values, c.Regex = append([]string{""}, awkwardTexts...), g.maybe(`^\d+$`, "[a-z]", " ", "true")
	case scalar.Binary:
		values = []string{"", "1234", "YQ=="}
	case scalar.UUID:
		values = []string{strings.Repeat("1", 32)}
	case scalar.Boolean:
		values = []string{"true", "false"}
	case scalar.Date32, scalar.Date64:
		values = []string{"2026-01-01"}
	case scalar.Time:
		values = []string{"12:30", "12:30:01"}
	case scalar.Timestamp:
		values = []string{"2026-01-01", "2026-01-01 10:00:00"}
		c.Type.Timezone = g.maybe("UTC", "Etc/UTC", "+05:30", "Asia/Tokyo")
	default:
	}
	c.AllowedValues = g.some(values...)
	if kind.IsExact() || kind.IsFloat() {
		c.Min, c.Max = g.maybe(values...), g.maybe(values...)
	}
	return c
}

func (g generator) contract() *contract.Contract {
	c := &contract.Contract{
		Name: g.one(awkwardTexts...), Version: g.maybe(awkwardTexts...), Description: g.maybe(awkwardTexts...),
		Target: g.maybe("s3://lake/a b/"), MinRows: g.Int64N(3), Columns: g.columns(0),
	}
	for _, i := range g.Perm(len(c.Columns)) {
		if g.often() && !c.Columns[i].Type.Kind.IsNested() {
			c.PrimaryKey = append(c.PrimaryKey, c.Columns[i].Name)
		}
	}
	return c
}

func TestEveryExportImportsTheSame(t *testing.T) {
	valid := 0
	for seed := range uint64(600) {
		want := generator{rand.New(rand.NewPCG(seed, 0))}.contract()
		if want.Validate() != nil {
			continue
		}
		valid++
		text, err := want.MarshalODCS()
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		if diff := cmp.Diff(want, parse(t, string(text))); diff != "" {
			t.Fatalf("seed %d: %s\n%s", seed, diff, text)
		}
	}
	if valid < 300 {
		t.Errorf("only %d contracts were valid", valid)
	}
}

func TestTheDeepestContractIsExported(t *testing.T) {
	deepest := strings.Repeat(`"type": "struct", "fields": [{"name": "a", `, contract.MaxDepth) +
		`"type": "int8", "allowed_values": [1]` + strings.Repeat("}]", contract.MaxDepth)
	if _, err := parse(t, `{"name": "c", "columns": [{"name": "a", `+deepest+`}]}`).MarshalODCS(); err != nil {
		t.Error(err)
	}
}

// The golden file is valid under the JSON Schema of version 3.1.0 of the standard.
func TestAnExportStaysTheSame(t *testing.T) {
	golden, err := os.ReadFile("testdata/export.odcs.yaml")
	if err != nil {
		t.Fatal(err)
	}
	c := parse(t, full)
	c.PrimaryKey, c.MinRows, c.Columns[1].Encrypt, c.Columns[1].MaxLength = []string{"id"}, 1, true, 8
	text, err := c.MarshalODCS()
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(golden), string(text)) + cmp.Diff(c, parse(t, string(golden))); diff != "" {
		t.Error(diff)
	}
}
