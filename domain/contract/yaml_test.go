package contract_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/ports"
)

func parse(t *testing.T, text string) *contract.Contract {
	t.Helper()
	c, err := contract.Parse([]byte(text))
	if err != nil {
		t.Fatalf("%v, in\n%s", err, text)
	}
	return c
}

const inYAML = "\ufeff" + `---
# A comment.
name: 2026
version: 1.10
min_rows: 9007199254740993
primary_key: [007]
columns:
  - {name: 007, type: uint64, required: True, range: {max: 18446744073709551615}}
  - &secret {name: no, type: string, allowed_values: [NO, 007, 1.10, 0x1F, 2026-01-01, 12:30, "null"], tags: [on]}
  - {<<: *secret, name: merged}
  - name: price
    type: decimal(38,20)
    range: {min: 0.10000000000000000001}
  - {name: day, type: date32, range: {min: 2026-01-01}, description: }
  - {name: nothing, type: null}
---
`

func TestYAMLChangesNoValue(t *testing.T) {
	const values = `"type": "string", "allowed_values": ["NO", "007", "1.10", "0x1F", "2026-01-01", "12:30", "null"],
		"tags": ["on"]`
	want := parse(t, `{"name": "2026", "version": "1.10", "min_rows": 9007199254740993, "primary_key": ["007"],
		"columns": [
		{"name": "007", "type": "uint64", "required": true, "range": {"max": 18446744073709551615}},
		{"name": "no", `+values+`}, {"name": "merged", `+values+`},
		{"name": "price", "type": "decimal(38,20)", "range": {"min": 0.10000000000000000001}},
		{"name": "day", "type": "date32", "range": {"min": "2026-01-01"}},
		{"name": "nothing", "type": "null"}]}`)
	for _, text := range []string{inYAML, strings.ReplaceAll(inYAML, "\n", "\r\n")} {
		if diff := cmp.Diff(want, parse(t, text)); diff != "" {
			t.Error(diff)
		}
	}
	parse(t, "{name: c, columns: [{name: a, type: int8}]}")
}

func TestMistakesInYAMLAreNamed(t *testing.T) {
	const start = "name: c\ncolumns:\n- name: a\n  type: string\n"
	laughs := "a0: &a0 [x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		laughs += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 8))
	}
	for text, want := range map[string]string{
		start + "  tag: [pii]":              `line 5: unknown field "tag"`,
		start + "  tags: [pii]\n  tags: []": `line 6: field "tags" is given twice`,
		start + "  tags: pii":               `line 5: "tags" must be a list`,
		start + "  encrypt: yes":            `line 5: "encrypt" must be true or false`,
		start + "  allowed_values: [NULL]":  `holds only strings`,
		start + "  regex: !a b":             `line 5: a value begins with !`,
		start + "min_rows: 010":             `line 5: "min_rows" must be a whole number`,
		start + "---\n" + start:             `line 5: a second YAML document`,
		start + "  regex: [a":               `not valid YAML`,
		start + "  <<: a":                   `merges only objects`,
		start + "  range: {min:1}":          `line 5: a field has no value; put a space`,
		"a:\n\tb: c":                        `indent with spaces`,
		"# nothing":                         `it is empty`,
		"id,name\n1,a":                      `not a JSON or a YAML object`,
		"principals: {}":                    `it is a policy`,
		"a: &a [*a]":                        `nested more than 200 deep`,
		laughs:                              `aliases repeat more than`,
		"a: " + strings.Repeat("x", 16<<20): `larger than the limit`,
	} {
		_, err := contract.Parse([]byte(text))
		if !errors.Is(err, ports.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s: got %v, want %s", text, err, want)
		}
	}
}
