package contract_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/policy"
	"github.com/holonomy-go/holonomy/internal/remedy"
	"github.com/holonomy-go/holonomy/ports"
)

const standardHead = "apiVersion: v3.1.0\nkind: DataContract\nid: x\nstatus: active\n"

// standard has one object, named t, with these fields.
func standard(object string) string { return standardHead + "schema: [{name: t, " + object + "}]" }

func withProperty(property string) string {
	return standard("properties: [{name: a, " + property + "}]")
}

func TestStandardProperties(t *testing.T) {
	const (
		text    = "logicalType: string, logicalTypeOptions: "
		integer = "logicalType: integer, logicalTypeOptions: "
		number  = "logicalType: number, logicalTypeOptions: "
	)
	for _, c := range []struct{ property, want, unenforced string }{
		{"logicalType: integer", "type: int64", ""},
		{integer + "{format: u16}", "type: uint16", ""},
		{number + "{format: f32}", "type: float32", ""},
		{"logicalType: number, physicalType: INT", "type: int32", ""},
		{"logicalType: integer, physicalType: int8", "type: int64", ""},
		{"logicalType: number, physicalType: 'NUMERIC(12, 2)'", "type: 'decimal(12,2)'", ""},
		{"logicalType: boolean, physicalType: tinyint(1)", "type: boolean", ""},
		{"logicalType: string, physicalType: VARCHAR(18)", "type: string, length: {max: 18}", ""},
		{"logicalType: string, physicalType: citext", "type: string", ""},
		{"logicalType: date, physicalType: timestamp(3) with time zone", "type: timestamp_ms, timezone: UTC", ""},
		{"logicalType: date, logicalTypeOptions: {format: 'yyyy-MM-dd HH:mm:ss'}", "type: timestamp_us", ""},
		{"logicalType: timestamp, logicalTypeOptions: {timezone: true, defaultTimezone: Asia/Tokyo}",
			"type: timestamp_us, timezone: Asia/Tokyo", ""},
		{"logicalType: object, physicalType: Flag", "type: string", "its type"},
		{"logicalType: array", "type: list, items: {type: string}", `"a.element": its type`},
		{"physicalType: 'int[]'", "type: list, items: {type: int32}", ""},
		{"physicalType: 'MAP<STRING, STRUCT<X: DECIMAL(3,1), y ARRAY<DATE>>>'",
			"type: map, keys: {type: string}, values: {type: struct, fields: [" +
				"{name: X, type: 'decimal(3,1)'}, {name: y, type: list, items: {type: date32}}]}", ""},
		{"logicalType: map, map: {key: {logicalType: string}, value: {logicalType: date}}",
			"type: map, keys: {type: string}, values: {type: date32}", ""},
		{"logicalType: vector, logicalTypeOptions: {dimensions: 3, elementType: int8}",
			"type: list, items: {type: int8}, length: {min: 3, max: 3}", ""},
		{"logicalTypeOptions: {required: [b]}, properties: [{name: b, logicalType: date, unique: true}]",
			"type: struct, fields: [{name: b, type: date32, required: true}]", `"a.b": unique`},
		{"items: {logicalType: date}, logicalTypeOptions: {minItems: 1, maxItems: 3, uniqueItems: true}",
			"type: list, items: {type: date32}, length: {min: 1, max: 3}", "uniqueItems"},

		{"logicalType: string, required: true, unique: true", "type: string, required: true, unique: true", ""},
		{text + "{minLength: 1, maxLength: 2, pattern: '^a'}", "type: string, length: {min: 1, max: 2}, regex: ^a", ""},
		{text + "{pattern: '(?=SECRET)'}", "type: string", "not RE2"},
		{"physicalType: varchar(20), logicalTypeOptions: {maxLength: 50}", "type: string, length: {max: 20}", ""},
		{"physicalType: STRING(20)", "type: string, length: {max: 20}", ""},
		{"physicalType: varbinary(20)", "type: binary, length: {max: 20}", ""},
		{"physicalType: int, logicalTypeOptions: {format: u8}", "type: int32", "format"},
		{"physicalType: int, logicalTypeOptions: {format: i64}", "type: int32", ""},
		{"physicalType: varchar, logicalType: date", "type: string", "logicalType date"},
		{"physicalType: double, logicalType: integer", "type: float64", "logicalType integer"},
		{"map: {key: {logicalType: date}, value: {logicalType: date}, required: true}",
			"type: map, keys: {type: date32}, values: {type: date32}", "required"},
		{"logicalType: date, quality: [{metric: duplicateValues, mustBe: 0, arguments: {properties: [a, b]}}]",
			"type: date32", "duplicateValues"},
		{"logicalType: date, quality: [{metric: nullValues, mustBe: 0, arguments: {missingValues: [SECRET]}}]",
			"type: date32, required: true", "missingValues"},
		{text + "{format: email}", "type: string", "format"},
		{text + "{maxLength: 0}", "type: string", "maxLength"},
		{text + "{minimum: SECRET}", "type: string", "minimum"},
		{integer + "{multipleOf: 5}", "type: int64", "multipleOf"},
		{integer + "{exclusiveMinimum: 0, exclusiveMaximum: 9.5}", "type: int64, range: {min: 1, max: 9}", ""},
		{integer + "{minimum: -1, exclusiveMinimum: true, maximum: 9, exclusiveMaximum: false}",
			"type: int64, range: {min: 0, max: 9}", ""},
		{integer + "{exclusiveMinimum: 5, minimum: 0, maximum: 9, exclusiveMaximum: 8}",
			"type: int64, range: {min: 6, max: 7}", ""},
		{number + "{exclusiveMinimum: 0, exclusiveMaximum: 1}",
			"type: float64, range: {min: 5e-324, max: 0.9999999999999999}", ""},
		{number + "{exclusiveMinimum: 1, format: f32}", "type: float32, range: {min: 1.0000001}", ""},
		{"physicalType: float16, logicalTypeOptions: {exclusiveMaximum: 1}",
			"type: float16, range: {max: 0.99951171875}", ""},
		{"physicalType: 'decimal(5,2)', logicalTypeOptions: {exclusiveMinimum: 0}",
			"type: 'decimal(5,2)', range: {min: 0.01}", ""},
		{"physicalType: date64, logicalTypeOptions: {exclusiveMaximum: 2020-01-01}",
			"type: date64, range: {max: 2019-12-31}", ""},
		{"physicalType: timestamptz, logicalTypeOptions: {exclusiveMinimum: '2020-01-01 10:00:00+10:00'}",
			"type: timestamp_us, timezone: UTC, range: {min: '2020-01-01T00:00:00.000001Z'}", ""},
		{"logicalType: time, logicalTypeOptions: {exclusiveMaximum: '00:00:00'}", "type: time_us", "exclusiveMaximum"},

		{"logicalType: string, " +
			"quality: [{metric: invalidValues, arguments: {validValues: [NO, 007, null]}, mustBe: 0}]",
			"type: string, allowed_values: [NO, 007]", ""},
		{"logicalType: string, quality: [{rule: validValues, validValues: [a]}]",
			"type: string, allowed_values: [a]", ""},
		{"logicalType: integer, enum: [{value: 1, label: One}, 2]", "type: int64, allowed_values: [1, 2]", ""},
		{"logicalType: integer, enum: [SECRET]", "type: int64", "valid values"},
		{"logicalType: date, quality: [{metric: nullValues, mustBe: 0}, {metric: duplicateValues, mustBeLessThan: 1}]",
			"type: date32, required: true, unique: true", ""},
		{"logicalType: date, quality: [{metric: nullValues, mustBeLessThan: 1, unit: percent}]",
			"type: date32", "nullValues"},
		{"logicalType: date, quality: [{metric: nullValues, mustBe: 0, severity: warning}]",
			"type: date32", "nullValues"},
		{"logicalType: date, quality: [{type: sql, query: SECRET, mustBe: 0}]",
			"type: date32", "SQL quality rule (line 5)"},
		{"logicalType: date, relationships: [{to: b.c}]", "type: date32", "relationships"},
		{"logicalType: date, physicalName: b", "type: date32", "physicalName"},
		{"logicalType: date, requird: true", "type: date32", "requird"},

		{"logicalType: date, classification: public, restricted", "type: date32, tags: [public]", "restricted"},
		{"logicalType: date, classification: Public", "type: date32, tags: [Public]", ""},
		{"logicalType: date, tags: [x], classification: Restricted",
			"type: date32, tags: [x, Restricted], encrypt: true", ""},
		{"logicalType: date, tags: ['a, b', {pii: true}, {phi: false}, {level: pci}]",
			"type: date32, tags: [a, b, pii, level, pci]", ""},
	} {
		got := parse(t, withProperty(c.property))
		want := parse(t, "name: t\ncolumns: [{name: a, "+c.want+"}]")
		if diff := cmp.Diff(want.Columns, got.Columns); diff != "" {
			t.Errorf("%s: %s", c.property, diff)
		}
		warning := got.Warning()
		isNamed := strings.Contains(warning, c.unenforced) && (warning == "") == (c.unenforced == "")
		if !isNamed || strings.Contains(warning, "SECRET") {
			t.Errorf("%s: the warning is %q, want %q", c.property, warning, c.unenforced)
		}
	}
}

func TestStandardTableRules(t *testing.T) {
	const columns = "properties: [{name: a, logicalType: date, primaryKey: true, primaryKeyPosition: 2}, " +
		"{name: b, logicalType: date, primaryKey: true, primaryKeyPosition: 1}]"
	for _, c := range []struct {
		rule       string
		rows       int64
		unenforced string
	}{
		{"metric: rowCount, mustBeGreaterThan: 1e3", 1001, ""},
		{"rule: rowCount, mustBeGreaterOrEqualTo: 5", 5, ""},
		{"metric: rowCount, mustNotBe: 0", 1, ""},
		{"metric: rowCount, mustBeBetween: [5, 9]", 5, "upper bound"},
		{"metric: rowCount, mustBeGreaterOrEqualTo: 5, mustBeLessThan: 9", 5, "mustBeLessThan"},
		{"metric: duplicateValues, mustBe: 0, arguments: {properties: [a, b]}", 0, ""},
		{"metric: duplicateValues, mustBe: 0, arguments: {properties: [a, c]}", 0, "duplicateValues"},
		{"type: custom, engine: soda, implementation: x", 0, `custom quality rule "soda"`},
	} {
		got := parse(t, standard(columns+", quality: [{"+c.rule+"}]"))
		isNamed := strings.Contains(got.Warning(), c.unenforced) && (got.Warning() == "") == (c.unenforced == "")
		if got.MinRows != c.rows || !isNamed || strings.Join(got.PrimaryKey, " ") != "b a" {
			t.Errorf("%s: got %+v", c.rule, got)
		}
	}
	half := parse(t, withProperty("primaryKey: true, logicalType: date}, {name: s, properties: "+
		"[{name: b, logicalType: date, primaryKey: true}]"))
	if half.PrimaryKey != nil || !strings.Contains(half.Warning(), "primary key") {
		t.Errorf("a part of a key was kept: %+v", half)
	}
}

func TestAClassificationFailsClosed(t *testing.T) {
	var noPolicy *policy.Policy
	for classification, want := range map[string]bool{
		"public": false, "PUBLIC": false, "' Internal '": false,
		"restricted": true, "RESTRICTED": true, "'public, internal'": true, "non-public": true, "false": true,
		"3": true, "';'": true, `"publ\u0131c"`: true, `"public\u200b"`: true,
	} {
		says := "classification: " + classification
		for _, text := range []string{
			withProperty(says),
			withProperty("Classification: " + classification),
			withProperty("customProperties: [{property: classification, value: " + classification + "}]"),
			withProperty("tags: [{data_" + says + "}]"),
			withProperty("customProperties: [{name: Data-Classification, value: " + classification + "}]"),
			withProperty("customProperties: [{" + says + "}]"),
			withProperty("customProperties: [{property: vendor, value: [{" + says + "}]}]"),
			withProperty("sensitivity: " + classification),
			withProperty("logicalTypeOptions: {" + says + "}"),
			withProperty("map: {" + says + "}"),
			withProperty("quality: [{" + says + "}]"),
			"description: {customProperties: [{" + says + "}]}\n" + withProperty("logicalType: string"),
			withProperty("physicalType: json, items: {properties: [{name: b, " + says + "}]}"),
			withProperty(says + ", properties: [{name: b, classification: public}]"),
			standard(says + ", properties: [{name: a, classification: public}]"),
			says + "\n" + withProperty("logicalType: string"),
		} {
			if got := noPolicy.Requires(contract.Leaves(parse(t, text).Columns)[0]); got != want {
				t.Errorf("encrypted is %t, in\n%s", got, text)
			}
		}
	}
}

func TestATagInAnyFormEncrypts(t *testing.T) {
	var noPolicy *policy.Policy
	for says, want := range map[string]bool{
		"pii: true":                           true,
		"tags: finance, pii":                  true,
		"pii: false":                          false,
		"encrypt: true":                       true,
		"description: confidential":           false,
		"tags: [{contains_pii: true}]":        true,
		"tags: ['pii=true']":                  true,
		"tags: ['pii:false']":                 false,
		"tags: ['category: PII']":             true,
		"tags: ['classification:restricted']": true,
		"tags: ['classification:public']":     false,
		"tags: ['team:sales', non-pii]":       false,
		"map: {tags: [pii]}":                  true,
		"quality: [{tags: [pci]}]":            false,

		"customProperties: [{property: pii, value: 'True'}]":      true,
		"customProperties: [{property: pii, value: false}]":       false,
		"customProperties: [{property: piiType, value: email}]":   true,
		"customProperties: [{property: tags, value: [pii]}]":      true,
		"customProperties: [{property: category, value: [PHI]}]":  true,
		"customProperties: [{property: category, value: retail}]": false,
	} {
		c := parse(t, withProperty("logicalType: string, "+says))
		if got := noPolicy.Requires(contract.Leaves(c.Columns)[0]); got != want {
			t.Errorf("%s: encrypted is %t", says, got)
		}
	}
}

func TestAStandardContractInJSON(t *testing.T) {
	got := parse(t, `{"apiVersion": "v3.0.2", "kind": "DataContract", "version": 1.10, "schema": [{"name": "t",
		"description": "\/ \ud83d\ude00", "properties": [
		{"name": "a", "physicalType": "bigint", "logicalTypeOptions": {"maximum": 9223372036854775807}}]}]}`)
	if got.Version != "1.10" || got.Description != "/ 😀" || got.Columns[0].Max != "9223372036854775807" {
		t.Errorf("got %+v", got)
	}
}

const twoObjects = standardHead + `schema:
- {name: a, properties: [{name: x, logicalType: date}]}
- {name: b, physicalName: b_1, properties: [{name: y, logicalType: date}]}`

func TestOneOfSeveralObjectsIsChosen(t *testing.T) {
	_, err := contract.Parse([]byte(twoObjects))
	if remedy.Of(err) != remedy.Set(remedy.ChooseObject) || !strings.Contains(err.Error(), `["a" "b"]`) {
		t.Errorf("got %v", err)
	}
	for name, want := range map[string]string{"a": "x", "b": "y", "b_1": "y"} {
		c, err := contract.ParseObject([]byte(twoObjects), name)
		if err != nil || c.Columns[0].Name != want {
			t.Errorf("%s: got %+v, %v", name, c, err)
		}
	}
	if _, err := contract.ParseObject([]byte(twoObjects), "c"); !errors.Is(err, ports.ErrInvalid) {
		t.Errorf("got %v", err)
	}
}

func TestMistakesInAStandardContractAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"apiVersion: v2.2.2\nkind: DataContract":                            "only version 3",
		"apiVersion: v1\nkind: Pod":                                         `"kind" must be DataContract`,
		standard("description: none"):                                       "no columns",
		standard("properties: [a]"):                                         "line 5: a property must be an object",
		withProperty("classification:restricted"):                           "put a space after its colon",
		withProperty("required: yes"):                                       `"required" must be true or false`,
		withProperty("classification: [pii]"):                               `"classification" must be text`,
		withProperty("items: {}, properties: [{name: b}]"):                  "only one of",
		withProperty("customProperties: [{property: holonomyEncrpt}]"):      "unknown custom property",
		withProperty("physicalType: 'int" + strings.Repeat("[]", 99) + "'"): "nested more than 50",
		`{"apiVersion": "v3.1.0", "kind": "a", "kind": "b"}`:                "given twice",
	} {
		_, err := contract.Parse([]byte(text))
		if !errors.Is(err, ports.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

// Whatever parses, in any form, can be exported. MarshalODCS itself checks that the export imports the same.
func FuzzYAMLAndODCS(f *testing.F) {
	for _, seed := range []string{
		full, inYAML, twoObjects, `{"apiVersion": "v3.1.0", "schema": [{"name": "t", "properties": [{"name": "a"}]}]}`,
		withProperty("physicalType: 'map<int,struct<a:text[]>>', tags: [{a: b}], classification: x"),
		withProperty("physicalType: float16, logicalTypeOptions: {exclusiveMinimum: 1}, enum: [2], primaryKey: true"),
		standard("properties: [{name: a}], quality: [{metric: rowCount, mustBeBetween: [1, 2]}]"),
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		c, err := contract.Parse(data)
		if err != nil {
			if !errors.Is(err, ports.ErrInvalid) {
				t.Errorf("an error of no kind: %v", err)
			}
			return
		}
		if _, err := c.MarshalODCS(); err != nil && !strings.Contains(err.Error(), "larger than the limit") {
			t.Error(err)
		}
	})
}
