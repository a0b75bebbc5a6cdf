package delta

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/ports"
)

func columnsIn(spelled string) []contract.Column {
	return must(contract.Parse([]byte(`{"name": "t", "columns": [` + spelled + `]}`))).Columns
}

// types has each of Delta's, and what a contract says for it.
var types = map[string]string{
	`"boolean"`: `"boolean"`, `"byte"`: `"int8"`, `"short"`: `"int16"`, `"integer"`: `"int32"`, `"long"`: `"int64"`,
	`"float"`: `"float32"`, `"double"`: `"float64"`, `"string"`: `"string"`, `"binary"`: `"binary"`,
	`"date"`: `"date32"`, `"timestamp"`: `"timestamp_us", "timezone": "UTC"`, `"timestamp_ntz"`: `"timestamp_us"`,
	`"decimal(38,2)"`: `"decimal(38,2)"`,

	`{"type": "array", "elementType": "long", "containsNull": false}`: `"list",
		"items": {"type": "int64", "required": true}`,
	`{"type": "map", "keyType": "string", "valueType": "date", "valueContainsNull": true}`: `"map",
		"keys": {"type": "string"}, "values": {"type": "date32"}`,
	structOf(`{"name": "a.b", "type": "long", "nullable": false}`): `"struct",
		"fields": [{"name": "a.b", "type": "int64", "required": true}]`,
}

func TestEveryTypeIsReadAndWritten(t *testing.T) {
	for theirs, ours := range types {
		want := columnsIn(`{"name": "c", "type": ` + ours + `}`)
		written := must(Head{}.WithColumns(must(Stored(want))))
		for _, schema := range []string{structOf(field("c", theirs)), written.Metadata.Schema} {
			got, err := Metadata{Schema: schema}.Columns()
			if diff := cmp.Diff(want, got); err != nil || diff != "" {
				t.Errorf("%s: %v\n%s", schema, err, diff)
			}
		}
		if needsFeature := written.Protocol.MinReaderVersion == 3; needsFeature != (theirs == `"timestamp_ntz"`) {
			t.Errorf("%s: got %+v", theirs, written.Protocol)
		}
	}
}

func nested(depth int) string {
	return strings.Repeat(`{"type": "array", "elementType": `, depth) + `"long"` + strings.Repeat("}", depth)
}

func TestSchemasThatAreRefused(t *testing.T) {
	wide := make([]string, contract.MaxColumns+1)
	for i := range wide {
		wide[i] = field(fmt.Sprint("c", i), `"long"`)
	}
	for _, c := range []struct {
		schema string
		kind   error
		says   string
	}{
		{`{"type": "struct", "fie`, ports.ErrCorrupt, "its schema"},
		{`"long"`, ports.ErrCorrupt, "its schema"},
		{`null`, ports.ErrCorrupt, "its schema"},
		{structOf(field("c", nested(20_000))), ports.ErrCorrupt, "its schema"},
		{structOf(field("c", nested(contract.MaxDepth+1))), errors.ErrUnsupported, "nested more than"},
		{structOf(wide...), errors.ErrUnsupported, "more than 20000 columns"},
		{structOf(), errors.ErrUnsupported, "columns"},
		{structOf(`7`), errors.ErrUnsupported, "a type that Holonomy lacks"},
		{structOf(field("c", `"long"`), field("c", `"long"`)), errors.ErrUnsupported, "twice"},
		{
			structOf(field("c", structOf(field("v", `"variant"`)))),
			errors.ErrUnsupported, `"c.v" has the type "variant"`,
		},
		{structOf(field("c", `"uint64"`)), errors.ErrUnsupported, `"uint64"`},
		{structOf(field("c", `{"type": "udt"}`)), errors.ErrUnsupported, `"c"`},
	} {
		_, err := Metadata{Schema: c.schema}.Columns()
		expectError(t, err, c.kind, c.says)
	}
	for _, spelled := range []string{nested(contract.MaxDepth), `"void"`} {
		if _, err := (Metadata{Schema: structOf(field("c", spelled))}).Columns(); err != nil {
			t.Error(err)
		}
	}
}

func TestATypeThatDeltaLacksIsRefusedWithTheNearest(t *testing.T) {
	for ours, nearest := range map[string]string{
		"uint32": "int64", "uint64": "decimal(20,0)", "uuid": "string", "timestamp_ns": "timestamp_us",
		"decimal(50,2)": "decimal(38,2)",
	} {
		_, err := Stored(columnsIn(`{"name": "c", "type": "list", "items": {"type": "` + ours + `"}}`))
		expectError(t, err, ports.ErrInvalid, "the nearest is "+nearest)
	}
	_, err := Stored(columnsIn(`{"name": "id", "type": "int64"}, {"name": "ID", "type": "int64"}`))
	expectError(t, err, ports.ErrInvalid, "letter case")
}

func TestASchemaGrowsAtItsEndsAndKeepsWhatWeDoNotKnow(t *testing.T) {
	const noted = `{"name": "id", "type": "long", "nullable": true, "metadata": {"n":9007199254740993}}`
	before := Head{Metadata: Metadata{Schema: structOf(noted, field("s", structOf(field("a", `"long"`))))}}
	const a, b = `{"name": "a", "type": "int64"}`, `{"name": "b", "type": "string"}`
	const id = `{"name": "id", "type": "int64"}`
	if same := must(before.WithColumns(columnsIn(id))); same.Metadata.Schema != before.Metadata.Schema {
		t.Errorf("got %s", same.Metadata.Schema)
	}
	after := must(before.WithColumns(columnsIn(b + `, {"name": "s", "type": "struct", "fields": [` + b + `]}`)))
	want := columnsIn(id + `, {"name": "s", "type": "struct", "fields": [` + a + `, ` + b + `]}, ` + b)
	if diff := cmp.Diff(want, must(after.Metadata.Columns())); diff != "" {
		t.Error(diff)
	}
	if !strings.Contains(after.Metadata.Schema, `{"n":9007199254740993}`) {
		t.Errorf("got %s", after.Metadata.Schema)
	}
}
