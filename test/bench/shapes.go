//go:build linux

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// A kind is a column's entry in the contract, its Arrow type, and a way to draw the value for a row.
type kind struct {
	spec map[string]any
	dt   arrow.DataType
	draw func(b array.Builder, row int64)
}

// with adds pairs of a key and a value to the contract's entry.
func (k kind) with(pairs ...any) kind {
	for i := 0; i < len(pairs); i += 2 {
		k.spec[pairs[i].(string)] = pairs[i+1]
	}
	return k
}

func (k kind) named(name string) kind { return k.with("name", name) }
func (k kind) secret() kind           { return k.with("encrypt", true) }

var random = rand.New(rand.NewPCG(1, 2))

func serial() kind {
	return kind{map[string]any{"type": "int64", "required": true}, arrow.PrimitiveTypes.Int64, func(b array.Builder, row int64) { b.(*array.Int64Builder).Append(row) }}
}

func clock() kind {
	return kind{map[string]any{"type": "timestamp_us", "timezone": "UTC"}, arrow.FixedWidthTypes.Timestamp_us, func(b array.Builder, row int64) {
		b.(*array.TimestampBuilder).Append(arrow.Timestamp(1_767_225_600e6 + 1000*row + random.Int64N(1000)))
	}}
}

func upTo(most int32) kind {
	return kind{map[string]any{"type": "int32", "range": map[string]int32{"min": 1, "max": most}}, arrow.PrimitiveTypes.Int32, func(b array.Builder, _ int64) {
		b.(*array.Int32Builder).Append(1 + random.Int32N(most))
	}}
}

func rarelyTrue() kind {
	return kind{map[string]any{"type": "boolean"}, arrow.FixedWidthTypes.Boolean, func(b array.Builder, _ int64) { b.(*array.BooleanBuilder).Append(random.IntN(10) == 0) }}
}

// amount is null one time in twenty.
func amount(most float64) kind {
	return kind{map[string]any{"type": "float64"}, arrow.PrimitiveTypes.Float64, func(b array.Builder, _ int64) {
		b.(*array.Float64Builder).AppendValues([]float64{most * random.Float64()}, []bool{random.IntN(20) > 0})
	}}
}

// A piece appends to a text.
type piece func([]byte) []byte

func pick(from ...string) piece {
	return func(dst []byte) []byte { return append(dst, from[random.IntN(len(from))]...) }
}

func number(low, high int64) piece {
	return func(dst []byte) []byte { return strconv.AppendInt(dst, low+random.Int64N(high-low), 10) }
}

func text(pieces ...piece) kind {
	var value []byte
	return kind{map[string]any{"type": "string"}, arrow.BinaryTypes.String, func(b array.Builder, _ int64) {
		value = value[:0]
		for _, p := range pieces {
			value = p(value)
		}
		b.(*array.StringBuilder).BinaryBuilder.Append(value)
	}}
}

func listOf(most int, item kind) kind {
	return kind{map[string]any{"type": "list", "items": item.spec}, arrow.ListOf(item.dt), func(b array.Builder, row int64) {
		b.(*array.ListBuilder).Append(true)
		for range random.IntN(most + 1) {
			item.draw(b.(*array.ListBuilder).ValueBuilder(), row)
		}
	}}
}

func structOf(children ...kind) kind {
	var specs []any
	var fields []arrow.Field
	for _, c := range children {
		specs, fields = append(specs, c.spec), append(fields, arrow.Field{Name: c.spec["name"].(string), Type: c.dt, Nullable: true})
	}
	return kind{map[string]any{"type": "struct", "fields": specs}, arrow.StructOf(fields...), func(b array.Builder, row int64) {
		b.(*array.StructBuilder).Append(true)
		for i, c := range children {
			c.draw(b.(*array.StructBuilder).FieldBuilder(i), row)
		}
	}}
}

var syllable = pick("an", "bel", "cor", "da", "el", "fin", "gar", "hol", "is", "jo", "kim", "lu", "mar", "no", "per", "ri")

func country() kind { return text(pick("BR", "CA", "DE", "FR", "GB", "IN", "JP", "MX", "NO", "US")) }
func product() kind { return text(pick("SKU-"), number(10_000, 60_000)) }
func person() kind  { return text(syllable, syllable, pick(" "), syllable, syllable, syllable).secret() }

func status() kind {
	values := []string{"new", "paid", "shipped", "returned"}
	return text(pick(values...)).with("allowed_values", values)
}

func email() kind {
	return text(syllable, syllable, syllable, syllable, number(0, 100_000), pick("@mail.example")).with("regex", "^[^@ ]+@[^@ ]+$").secret()
}

func ssn() kind {
	return text(number(100, 1000), pick("-"), number(10, 100), pick("-"), number(1000, 10_000)).with("regex", "^[0-9]{3}-[0-9]{2}-[0-9]{4}$").secret()
}

func orders() kind {
	return structOf(serial().named("id"), clock().named("time"), country().named("country"), status().named("status"), upTo(100).named("quantity"),
		amount(500).named("price"), amount(200_000).secret().named("income"), product().named("product"), rarelyTrue().named("gift"),
		person().named("name"), email().named("email"), ssn().named("ssn"))
}

func wide() kind {
	columns := []kind{serial().named("id")}
	for i := 1; i < 500; i++ {
		ten := []kind{email(), amount(500), upTo(100), country(), amount(1), clock(), status(), upTo(1e6), rarelyTrue(), product()}
		columns = append(columns, ten[i%10].named(fmt.Sprint("c", i)))
	}
	return structOf(columns...)
}

func nested() kind {
	return structOf(serial().named("id"), listOf(4, country()).named("visited"), listOf(2, email()).named("emails"),
		structOf(person().named("name"), ssn().named("ssn"), structOf(amount(90).named("lat"), amount(180).named("lon")).named("at")).named("customer"),
		listOf(6, structOf(product().named("product"), upTo(100).named("quantity"), amount(500).named("price"))).named("items"))
}

// cycle repeats a few values, each for a long run of rows.
func cycle(values ...string) kind {
	return kind{map[string]any{"type": "string"}, arrow.BinaryTypes.String, func(b array.Builder, row int64) {
		b.(*array.StringBuilder).Append(values[row/1000%int64(len(values))])
	}}
}

// regular rows compress to almost nothing.
func regular() kind {
	return structOf(serial().named("id"), cycle("DE", "FR", "NO").named("country"), upTo(1).named("quantity"),
		cycle("the parcel was left at the front door", "the parcel was handed to a neighbour").named("note"))
}

func daily() kind {
	return structOf(serial().named("id"), upTo(days).named("day"), amount(500).named("price"), email().named("email"))
}

var shapes = map[string]struct {
	row             func() kind
	rows, batchRows int64
}{
	"orders":   {orders, 4_000_000, 1 << 16},
	"orders10": {orders, 40_000_000, 1 << 16},
	"people":   {people, 4_000_000, 1 << 16},
	"wide":     {wide, 100_000, 1 << 13},
	"nested":   {nested, 2_000_000, 1 << 16},
	"small":    {orders, 1_000_000, 1000}, // a file for each batch
	"regular":  {regular, 3_000_000, 1 << 16},
	"single":   {orders, 300_000, 1},
	"tiny":     {orders, 100, 100},
	"daily":    {daily, 10_000, 10_000},
}

// generate writes a shape's Arrow file and its contract.
func generate(name string) error {
	shape := shapes[name]
	row := shape.row()
	rules, _ := json.Marshal(map[string]any{"name": name, "columns": row.spec["fields"]}) // plain values always encode
	f, err := os.Create(name + ".arrow")
	if err != nil {
		return err
	}
	schema := arrow.NewSchema(row.dt.(*arrow.StructType).Fields(), nil)
	w, err := ipc.NewFileWriter(f, ipc.WithSchema(schema))
	if err != nil {
		return err
	}
	b := array.NewStructBuilder(memory.DefaultAllocator, row.dt.(*arrow.StructType))
	for i := int64(1); i <= shape.rows && err == nil; i++ {
		if row.draw(b, i); i%shape.batchRows == 0 || i == shape.rows {
			err = w.Write(array.RecordFromStructArray(b.NewStructArray(), schema))
		}
	}
	return errors.Join(err, w.Close(), f.Sync(), f.Close(), os.WriteFile(name+".json", rules, 0o600))
}
