package source

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestARowOfOnlyDelimitersIsNotLostInSilence(t *testing.T) {
	const text = "id,name\n1,a\n\n,\n,\n"
	warning := list(spell(blankRowWarning(4)))
	for name, c := range map[string]struct {
		id             string
		opts           Options
		rows, warnings []string
	}{
		"skipped":         {"id:int64", Options{}, list(`1 "a"`), warning},
		"kept":            {"id:int64", Options{UnquotedEmpty: "null"}, list(`1 "a"`, "null null", "null null"), nil},
		"not a valid row": {"id:int64!", Options{}, list(`1 "a"`), nil},
	} {
		t.Run(name, func(t *testing.T) {
			rows, warnings := warned(t, text, CSV, c.opts, c.id, "name:string")
			if !cmp.Equal(rows, c.rows) || !cmp.Equal(warnings, c.warnings) {
				t.Errorf("got %q with the warnings %q", rows, warnings)
			}
		})
	}
	if _, said := inferred(t, text, CSV, Options{}); said != warning[0] {
		t.Errorf("a draft says %q", said)
	}
}
