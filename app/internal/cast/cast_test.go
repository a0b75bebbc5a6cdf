package cast

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/holonomy-go/holonomy/app/internal/arrowtest"
	"github.com/holonomy-go/holonomy/app/internal/columns"
	"github.com/holonomy-go/holonomy/app/internal/schema"
	"github.com/holonomy-go/holonomy/app/internal/source"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/scalar"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func checked(t *testing.T) memory.Allocator {
	mem := memory.NewCheckedAllocator(memory.NewGoAllocator())
	t.Cleanup(func() { mem.AssertSize(t, 0) })
	return mem
}

// typeNamed takes a zone after a space.
func typeNamed(name string) scalar.Type {
	name, zone, _ := strings.Cut(name, " ")
	t := must(scalar.ParseType(name))
	t.Timezone = zone
	return t
}

func valueOf(t scalar.Type, text string) scalar.Value {
	if text == "NaN" {
		return scalar.Value{Float: math.NaN()}
	}
	return must(t.Parse(text))
}

// castAll returns the texts of a column's values once they are cast, and the faults.
func castAll(t *testing.T, arr arrow.Array, want contract.Column) (texts []string, faults []source.Fault) {
	t.Helper()
	fields := []arrow.Field{{Name: want.Name, Type: arr.DataType(), Nullable: true}}
	rows := array.NewRecordBatch(arrow.NewSchema(fields, nil), []arrow.Array{arr}, int64(arr.Len()))
	defer rows.Release()
	err := Batch(checked(t), rows, []contract.Column{want}, func(b source.Batch) error {
		actual := schema.Columns(b.Rows.Schema().Fields())
		if found := (&contract.Contract{Columns: []contract.Column{want}}).Match(actual); found != nil {
			return fmt.Errorf("%v", found)
		}
		for i := range int(b.Rows.NumRows()) {
			texts = append(texts, jsonOf(actual[0], b.Rows.Column(0), i))
		}
		faults = append(faults, b.Faults...)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return texts, faults
}

func TestValues(t *testing.T) {
	const refused = "null"
	for _, c := range []struct{ from, value, to, want string }{
		{"int64", "127", "int8", "127"},
		{"int64", "128", "int8", refused},
		{"int8", "-128", "int64", "-128"},
		{"int8", "-1", "uint64", refused},
		{"uint64", "9223372036854775808", "int64", refused},
		{"uint64", "18446744073709551615", "decimal(22,2)", "18446744073709551615"},
		{"decimal(30,2)", "18446744073709551615", "uint64", "18446744073709551615"},
		{"int64", "-9223372036854775808", "decimal(76,40)", "-9223372036854775808"},
		{"int32", "1000", "decimal(5,2)", refused},
		{"int64", "9007199254740993", "float64", refused},
		{"int64", "9007199254740994", "float64", "9007199254740994"},
		{"int32", "16777217", "float32", refused},
		{"float64", "-3", "int8", "-3"},
		{"float64", "1.5", "int64", refused},
		{"float64", "NaN", "int64", refused},
		{"float64", "9007199254740991", "int64", "9007199254740991"},
		{"float64", "9007199254740992", "int64", refused},
		{"float32", "16777216", "int32", refused},
		{"float64", "19.99", "decimal(12,2)", "19.99"},
		{"float64", "1.005", "decimal(12,2)", refused},
		{"float64", "0.30000000000000004", "decimal(38,20)", refused},
		{"float64", "0.1", "float32", refused},
		{"float64", "1e300", "float32", refused},
		{"float64", "NaN", "float16", `"NaN"`},
		{"float64", "0.5", "float16", "0.5"},
		{"decimal(5,2)", "0.25", "float32", "0.25"},
		{"decimal(5,2)", "0.1", "float64", refused},
		{"decimal(5,3)", "-1.250", "decimal(3,2)", "-1.25"},
		{"decimal(5,3)", "-1.251", "decimal(3,2)", refused},
		{"timestamp_ns", "1969-12-31T23:59:59.5", "timestamp_ms", `"1969-12-31T23:59:59.5"`},
		{"timestamp_ns", "1969-12-31T23:59:59.5", "timestamp_s", refused},
		{"timestamp_s", "9999-12-31T00:00:00", "timestamp_ns", refused},
		{"timestamp_s UTC", "2026-03-01T10:00:00Z", "timestamp_us Asia/Tokyo", `"2026-03-01T10:00:00Z"`},
		{"timestamp_us", "1960-03-01T00:00:00", "date32", `"1960-03-01"`},
		{"timestamp_us", "2026-03-01T00:00:01", "date32", refused},
		{"timestamp_us", "2026-03-01T00:00:01", "date64", refused},
		{"date32", "2026-03-01", "timestamp_ns", `"2026-03-01T00:00:00"`},
		{"date32", "2026-03-01", "date64", `"2026-03-01"`},
		{"time_us", "10:00:01", "time_s", `"10:00:01"`},
		{"time_us", "10:00:01.5", "time_s", refused},
		{"duration_s", "-90", "duration_ns", `"-90"`},
		{"binary", "YWJj", "string", `"abc"`},
		{"binary", "/w==", "string", refused},
		{"binary", "YWJj", "uuid", refused},
		{"binary", "AAAAAAAAAAAAAAAAAAAAAQ==", "uuid", `"00000000-0000-0000-0000-000000000001"`},
		{"uuid", "00000000-0000-0000-0000-000000000001", "binary", `"AAAAAAAAAAAAAAAAAAAAAQ=="`},
	} {
		from := typeNamed(c.from)
		arr := columns.Constant(memory.DefaultAllocator, from, valueOf(from, c.value), 1)
		texts, faults := castAll(t, arr, contract.Column{Name: "c", Type: typeNamed(c.to)})
		if texts[0] != c.want || (len(faults) == 1) != (c.want == refused) {
			t.Errorf("%s %s as %s: got %s and %d faults, want %s", c.from, c.value, c.to, texts[0], len(faults), c.want)
		}
		for _, f := range faults {
			if from.Format(valueOf(from, f.Text)) != from.Format(valueOf(from, c.value)) {
				t.Errorf("%s %s is kept as %s", c.from, c.value, f.Text)
			}
		}
	}
}

func TestWhatIsNeverCast(t *testing.T) {
	for _, pair := range [][2]string{
		{"int64", "string"}, {"float64", "string"}, {"int64", "binary"}, {"boolean", "int8"}, {"string", "date32"},
		{"int64", "timestamp_s"}, {"timestamp_s", "timestamp_s UTC"}, {"date32", "timestamp_s UTC"},
		{"time_s", "duration_s"},
	} {
		if a, b := typeNamed(pair[0]), typeNamed(pair[1]); Possible(a, b) || Possible(b, a) {
			t.Errorf("%s and %s are cast", a, b)
		}
	}
}

func TestEveryHalfComesBack(t *testing.T) {
	for bits := range 1 << 16 {
		if v := scalar.Half(uint16(bits)); !math.IsNaN(v) && halfBits(v) != uint16(bits) {
			t.Fatalf("%v has the bits %x, and not %x", v, bits, halfBits(v))
		}
	}
}

// The fast path must agree with plain arithmetic on fractions.
func TestExactTypesKeepEveryValueThatFits(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	names := strings.Fields("int8 uint8 int32 uint32 int64 uint64 decimal(3,1) decimal(19,0) decimal(38,20) " +
		"decimal(76,2) date32 timestamp_s timestamp_ms timestamp_ns duration_s duration_ns")
	for range 20_000 {
		from, to := typeNamed(names[random.IntN(len(names))]), typeNamed(names[random.IntN(len(names))])
		if !Possible(from, to) {
			continue
		}
		n := new(big.Int).Mul(big.NewInt(int64(random.Uint64())>>random.IntN(64)),
			big.NewInt(int64(math.Pow10(random.IntN(4)))))
		src := make([]byte, widthOf(schema.Type(contract.Column{Type: from})))
		if !newRescaler(from, from).put(src, new(big.Rat).SetInt(n)) {
			continue
		}
		want := new(big.Rat).SetInt(n)
		want.Mul(want, unitOf(from)).Quo(want, unitOf(to))
		fits := want.IsInt() && to.Holds(scalar.Value{Units: want})
		dst := make([]byte, widthOf(schema.Type(contract.Column{Type: to})))
		isKept := converterOf(from, to)(dst, src) == kept
		if isKept != fits || (fits && schema.Value(to, dst).Units.Cmp(want) != 0) {
			t.Fatalf("%v units of %s as %s: kept is %v, with %v", n, from, to, isKept, schema.Value(to, dst).Units)
		}
	}
}

func TestNestedValues(t *testing.T) {
	column := func(number string) contract.Column {
		return must(contract.Parse(fmt.Appendf(nil, `{"name": "t", "columns": [
			{"name": "c", "type": "struct", "fields": [
			{"name": "l", "type": "list", "items": {"type": %q}}, {"name": "s", "type": "string"},
			{"name": "m", "type": "map", "keys": {"type": %[1]q}, "values": {"type": %[1]q}}]}]}`, number))).Columns[0]
	}
	arr, _, err := array.FromJSON(memory.DefaultAllocator, schema.Type(column("int64")), strings.NewReader(`[
		{"l": [999]}, {"l": [1, null], "s": "a", "m": [{"key": 1, "value": 2}]}, null,
		{"l": [300, 3, 301]}, {"m": [{"key": 400, "value": 1}]}, {"m": [{"key": 4, "value": 500}]}]`))
	texts, faults := castAll(t, array.NewSlice(must(arr, err), 1, 6), column("int8"))
	for _, f := range faults {
		texts = append(texts, fmt.Sprint(f.Row, " ", f.Column, " ", f.Detail, " ", f.Cell, f.Text))
	}
	const want = `{"l":[1,null],"s":"a","m":{"1":2}}
null
{"l":[null,3,null],"s":null,"m":null}
{"l":null,"s":null,"m":null}
{"l":null,"s":null,"m":{"4":null}}
2 c.l.element would change if it were cast from int64 to int8 c{"l":[300,3,301],"s":null,"m":null}
3 c.m has a key that would change if it were cast from int64 to int8 c{"l":null,"s":null,"m":{"400":1}}
4 c.m.value would change if it were cast from int64 to int8 c{"l":null,"s":null,"m":{"4":500}}`
	if got := strings.Join(texts, "\n"); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

// Dictionaries, views, slices and the rest all give the same numbers in a wider type.
func TestEveryLayout(t *testing.T) {
	for seed := range uint64(150) {
		mem := checked(t)
		gen := arrowtest.New(seed, mem)
		from := gen.Columns(3, 2)
		to := arrowtest.New(seed, mem).Columns(3, 2)
		for _, c := range contract.Walk(to) {
			if c.Type.Kind.IsInteger() {
				c.Type = typeNamed("decimal(50,3)")
			}
		}
		rows, _ := gen.Batch(from, 20)
		err := Batch(mem, rows, to, func(b source.Batch) error {
			before := must(columns.Conform(mem, schema.Arrow(from), rows, 0, 20))
			defer before.Release()
			after := must(columns.Conform(mem, schema.Arrow(to), b.Rows, 0, 20))
			defer after.Release()
			for cell := range 3 * 20 {
				i, row := cell%3, cell/3
				got, want := jsonOf(to[i], after.Column(i), row), jsonOf(from[i], before.Column(i), row)
				if got != want {
					return fmt.Errorf("got %s, want %s", got, want)
				}
			}
			return nil
		})
		gen.Release()
		if err != nil {
			t.Fatal(seed, err)
		}
	}
}

func TestAColumnOfNullsIsOfAnyType(t *testing.T) {
	arr := array.MakeArrayOfNull(memory.DefaultAllocator, arrow.PrimitiveTypes.Float64, 2)
	if texts, _ := castAll(t, arr, contract.Column{Name: "c", Type: typeNamed("string")}); len(texts) != 2 {
		t.Error(texts)
	}
}
