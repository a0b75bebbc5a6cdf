package partition_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/partition"
	"github.com/holonomy-go/holonomy/domain/scalar"
)

func TestTypes(t *testing.T) {
	declared := []contract.Column{{Name: "flag", Type: scalar.Type{Kind: scalar.Boolean}}}
	for names, want := range map[string]string{
		"k=1/f k=-2/f k=__HIVE_DEFAULT_PARTITION__/f f": "int64",
		"k=__HIVE_DEFAULT_PARTITION__/f":                "null",
		"k=1/f k=01/f":                                  "string",
		"k=1/f k=1e3/f":                                 "string",
		"k=99999999999999999999/f":                      "string",
		"x/k=2026-01-31/f":                              "date32",
		"k=/f k=100%/f":                                 "string",
		"flag=true/f flag=false/a=b.txt":                "boolean",
		"flag=true/f flag=maybe/f":                      "string",
	} {
		if columns, _ := partition.Read(strings.Fields(names), declared); len(columns) != 1 || columns[0].Type.Name() != want {
			t.Errorf("%s: got %v, want %s", names, columns, want)
		}
	}
}

func TestTheFirstDeclaredTypeThatFitsIsTaken(t *testing.T) {
	declared := []contract.Column{
		{Name: "k", Type: scalar.Type{Kind: scalar.Int8}},
		{Name: "k", Type: scalar.Type{Kind: scalar.String}},
	}
	for name, want := range map[string]string{"k=1/f": "int8", "k=300/f": "string"} {
		if columns, _ := partition.Read([]string{name}, declared); columns[0].Type.Name() != want {
			t.Errorf("%s: got %s, want %s", name, columns[0].Type.Name(), want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add("a=1/b=%2F/f", "a=x/f")
	f.Fuzz(func(t *testing.T, a, b string) {
		columns, values := partition.Read([]string{a, b}, nil)
		for _, c := range columns {
			for _, file := range values {
				if v := file[c.Name]; v != nil && ((v.Units != nil) != c.Type.Kind.IsExact() || !c.Type.Holds(*v)) {
					t.Errorf("%v is no %s", v, c.Type)
				}
			}
		}
	})
}

func FuzzDir(f *testing.F) {
	for _, value := range []string{"", "../x", "a/b", "a=b", "größe", "__HIVE_DEFAULT_PARTITION__", "%41", "007"} {
		f.Add("_k", value)
	}
	f.Fuzz(func(t *testing.T, name, value string) {
		if name == "" || !utf8.ValidString(name) || !utf8.ValidString(value) {
			return
		}
		c := contract.Column{Name: name, Type: scalar.Type{Kind: scalar.String}}
		dir := partition.Dir(c, &scalar.Value{Bytes: value})
		_, values := partition.Read([]string{dir + "f"}, []contract.Column{c})
		if got := values[0][name]; got == nil || got.Bytes != value || strings.Count(dir, "/") != 1 || partition.Hidden(dir) {
			t.Errorf("%q came back from %s as %v", value, dir, got)
		}
	})
}
