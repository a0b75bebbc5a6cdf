package drift_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/drift"
	"github.com/holonomy-go/holonomy/domain/policy"
)

// contractOf takes columns in JSON with single quotes, or the inside of one named c.
func contractOf(t *testing.T, columns string) *contract.Contract {
	t.Helper()
	if columns[0] != '{' {
		columns = "{'name':'c','type':" + columns + "}"
	}
	c, err := contract.Parse([]byte(strings.ReplaceAll("{'name':'t','columns':["+columns+"]}", "'", `"`)))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestDiff(t *testing.T) {
	rules, err := policy.Parse([]byte(`{"encryption": {"required_tags": ["internal"], "required_columns": ["salary"], "keys": {"phi": "health"}}}`))
	if err != nil {
		t.Fatal(err)
	}
	const (
		a, b   = "{'name':'a','type':'int32'}", "{'name':'b','type':'int32'}"
		fields = "'struct','fields':[" + a + ",{'name':'b','type':'int32','encrypt':true}]"
	)
	// A breaking edit ends in !.
	for _, c := range []struct{ from, to, want string }{
		{a + "," + b, a + "," + b, ""},
		{a + "," + b, b + "," + a, "reordered "},
		{a, b, "removed a!, added b"},
		{a, a + ",{'name':'b','type':'int32','required':true}", "added b!"},
		{"'int32'", "'int32','required':true", "nullability c!"},
		{"'int32','required':true", "'int32'", "nullability c!"},

		{"'int32'", "'int64'", "retyped c"},
		{"'int64'", "'int32'", "retyped c!"},
		{"'int64'", "'float64'", "retyped c!"},
		{"'uint32'", "'int32'", "retyped c!"},
		{"'decimal(5,2)'", "'decimal(6,3)'", "retyped c"},
		{"'decimal(5,2)'", "'decimal(5,3)'", "retyped c!"},
		{"'timestamp_s'", "'timestamp_us'", "retyped c"},
		{"'timestamp_us'", "'timestamp_ns'", "retyped c!"},
		{"'timestamp_us'", "'timestamp_us','timezone':'UTC'", "retyped c!"},
		{"'list','items':{'type':'int8'}", "'list','items':{'type':'string'}", "retyped c.element!"},

		{"'string','tags':['pii']", "'string'", "tags c, encryption c!"},
		{"'string','tags':['internal']", "'string'", "tags c, encryption c!"},
		{"'string','tags':['pii']", "'string','tags':['PII']", ""},
		{"'string','key_id':'default'", "'string','encrypt':true", ""},
		{"'string','key_id':'hr'", "'string'", "encryption c!"},
		{"'string'", "'string','encrypt':true", "encryption c"},
		{"'string','tags':['pii']", "'string','tags':['phi']", "tags c, master_key c!"},
		{"{'name':'salary','type':'int32','encrypt':true}", "{'name':'salary','type':'int32'}", ""},
		{fields + ",'encrypt':true", fields, "encryption c.a!"},
		{"'null','encrypt':true", fields, "retyped c, encryption c!"},

		{"'string'", "'string','regex':'SECRET'", "regex c!"},
		{"'string','regex':'SECRET'", "'string'", "regex c"},
		{"'string','allowed_values':['SECRET']", "'string','regex':'^S'", "regex c, allowed_values c"},
		{"'string'", "'string','allowed_values':['SECRET']", "allowed_values c!"},
		{"'string','allowed_values':['a','SECRET']", "'string','allowed_values':['SECRET','a']", ""},
		{"'string','allowed_values':['a']", "'string','allowed_values':['a','SECRET']", "allowed_values c"},
		{"'string','allowed_values':['a','SECRET']", "'string','allowed_values':['a']", "allowed_values c!"},
		{"'boolean','allowed_values':[true]", "'boolean','allowed_values':[false]", "allowed_values c!"},
		{"'int8','range':{'min':1}", "'int8','range':{'min':0}", "range c"},
		{"'int8','range':{'min':1}", "'int8','range':{'min':1,'max':9}", "range c!"},
		{"'int8'", "'int16','range':{'min':-128,'max':127}", "retyped c, range c"},
		{"'decimal(5,2)','range':{'max':1.5}", "'decimal(6,3)','range':{'max':1.50}", "retyped c"},
		{"'duration_s','range':{'max':60}", "'duration_ms','range':{'max':60}", "retyped c, range c!"},
		{"'float32','range':{'max':0.1}", "'float64','range':{'max':0.1}", "retyped c"},
		{"'float64'", "'float64','range':{'min':0}", "range c!"},

		{"'string'", "'string','unique':true", "unique c!"},
		{"'string','unique':true", "'string'", "unique c!"},
		{"'string'", "'string','length':{'max':3}", "length c!"},
		{"'string','length':{'min':2,'max':3}", "'string','length':{'min':1,'max':4}", "length c"},
		{"'string','length':{'max':3}", "'string','length':{'min':1}", "length c!"},
		{"'list','items':{'type':'int8'},'length':{'max':3}", "'list','items':{'type':'int8'}", "length c"},
	} {
		edits, err := drift.Diff(contractOf(t, c.from), contractOf(t, c.to), rules, "default")
		var got []string
		for _, e := range edits {
			got = append(got, fmt.Sprintf("%s %s%s", e.Kind, e.Column, map[bool]string{true: "!"}[e.Breaking]))
			if strings.Contains(e.String(), "SECRET") {
				t.Errorf("an edit quotes a rule: %s", e)
			}
		}
		if err != nil || strings.Join(got, ", ") != c.want {
			t.Errorf("from %s to %s: got %q, %v; want %q", c.from, c.to, got, err, c.want)
		}
	}
}

func verdicts(edits []drift.Edit) string {
	var all []string
	for _, e := range edits {
		all = append(all, fmt.Sprintf("%s %s%s", e.Kind, e.Column, map[bool]string{true: "!"}[e.Breaking]))
	}
	return strings.Join(all, ", ")
}

func TestDiffOfTableRules(t *testing.T) {
	table := func(key string, rows int64) *contract.Contract {
		c := contractOf(t, "{'name':'a','type':'int32'},{'name':'b','type':'int32'}")
		c.PrimaryKey, c.MinRows = strings.Fields(key), rows
		return c
	}
	for i, c := range []struct {
		from, to *contract.Contract
		want     string
	}{
		{table("a", 1), table("a", 1), ""},
		{table("", 0), table("a", 0), "primary_key !"},
		{table("a", 0), table("", 0), "primary_key !"},
		{table("a", 0), table("a b", 0), "primary_key !"},
		{table("a b", 0), table("b a", 0), "primary_key "},
		{table("", 1), table("", 2), "min_rows !"},
		{table("", 1), table("", 0), "min_rows "},
	} {
		edits, err := drift.Diff(c.from, c.to, nil, "")
		if got := verdicts(edits); err != nil || got != c.want {
			t.Errorf("case %d: got %q, %v; want %q", i, got, err, c.want)
		}
	}
}

func TestRemovingAPublishedTagIsBreaking(t *testing.T) {
	const tagged, untagged = "{'name':'a','type':'int8','tags':['x']}", "{'name':'a','type':'int8'}"
	for _, c := range []struct{ from, to, want string }{
		{"'string','tags':['pii']", "'string','encrypt':true", "tags c!"},
		{"'string','tags':['x']", "'string','tags':['X','y']", "tags c"},
		{"'string','tags':['UNCLASSIFIED_TODO']", "'string','tags':['pii']", "tags c"},
		{"'string','tags':['UNCLASSIFIED_TODO']", "'string'", "tags c, encryption c!"},
		{"'struct','tags':['x'],'fields':[" + untagged + "]", "'struct','fields':[" + tagged + "]", "tags c, tags c.a"},
		{"'struct','tags':['x'],'fields':[" + untagged + "]", "'struct','fields':[" + untagged + "]", "tags c!"},
	} {
		edits, err := drift.DiffPublished(contractOf(t, c.from), contractOf(t, c.to), nil, "")
		if got := verdicts(edits); err != nil || got != c.want {
			t.Errorf("from %s to %s: got %q, %v; want %q", c.from, c.to, got, err, c.want)
		}
	}
}
