package cast

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/holonomy-go/holonomy/app/internal/schema"
	"github.com/holonomy-go/holonomy/app/internal/source"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/scalar"
)

// castColumn converts a top-level column. A row has one fault for each thing that is wrong in it, however often.
func (p *plan) castColumn(mem memory.Allocator, arr arrow.Array) (arrow.Array, []source.Fault) {
	var misfits []misfit
	seen := map[misfit]bool{}
	data := p.convert(mem, arr, true, func(m misfit) {
		if !seen[m] {
			seen[m] = true
			misfits = append(misfits, m)
		}
	})
	defer data.Release()
	return array.MakeFromData(data), p.faults(arr, misfits)
}

// faults describes the misfits of a top-level column, each with the text of its whole cell.
func (p *plan) faults(arr arrow.Array, misfits []misfit) []source.Fault {
	slices.SortStableFunc(misfits, func(a, b misfit) int { return a.at - b.at })
	faults := make([]source.Fault, len(misfits))
	var text string
	for i, m := range misfits {
		if i == 0 || m.at != misfits[i-1].at {
			text = textOf(p.from, arr, m.at)
		}
		faults[i] = source.Fault{
			Row: m.at, Column: m.nulled.path.String(), Rule: contract.RuleValue, Detail: m.detail(),
			Cell: p.from.Name, Text: text,
		}
	}
	return faults
}

func (m misfit) detail() string {
	detail := fmt.Sprintf("would change if it were cast from %s to %s", m.of.from.Type, m.of.to.Type)
	if m.outcome == mayBeRounded {
		detail = fmt.Sprintf("is too large for a %s to have kept all its digits; keep it an integer, "+
			"as to_pandas(types_mapper=pandas.ArrowDtype) does for pandas", m.of.from.Type)
	}
	if m.nulled != m.of {
		return "has a key that " + detail
	}
	return detail
}

// textOf spells a value as a CSV cell would have it, and a nested one as JSON.
func textOf(c contract.Column, arr arrow.Array, i int) string {
	if c.Type.Kind.IsNested() {
		return jsonOf(c, arr, i)
	}
	stored := storedValues(arr)(i)
	if c.Type.Kind == scalar.Binary {
		return base64.StdEncoding.EncodeToString(stored)
	}
	text := c.Type.Format(schema.Value(c.Type, stored))
	if c.Type.Timezone != "" {
		return text + "Z"
	}
	return text
}

func jsonOf(c contract.Column, arr arrow.Array, i int) string {
	if c.Type.Kind == scalar.Null || arr.IsNull(i) {
		return "null"
	}
	var members []string
	switch a := arr.(type) {
	case *array.Struct:
		for field, child := range c.Children {
			members = append(members, quoted(child.Name)+":"+jsonOf(child, a.Field(field), i))
		}
		return "{" + strings.Join(members, ",") + "}"
	case *array.Map:
		start, end := a.ValueOffsets(i)
		for pair := int(start); pair < int(end); pair++ {
			key := quoted(textOf(c.Children[0], a.Keys(), pair))
			members = append(members, key+":"+jsonOf(c.Children[1], a.Items(), pair))
		}
		return "{" + strings.Join(members, ",") + "}"
	case *array.List:
		start, end := a.ValueOffsets(i)
		for item := int(start); item < int(end); item++ {
			members = append(members, jsonOf(c.Children[0], a.ListValues(), item))
		}
		return "[" + strings.Join(members, ",") + "]"
	}
	text := textOf(c, arr, i)
	if (isNumber(c.Type) || c.Type.Kind == scalar.Boolean) && json.Valid([]byte(text)) { // which NaN is not
		return text
	}
	return quoted(text)
}

func quoted(text string) string {
	encoded, _ := json.Marshal(text) // a string always encodes
	return string(encoded)
}
