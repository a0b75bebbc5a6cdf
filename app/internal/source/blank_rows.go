package source

import (
	"fmt"
	"slices"

	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/scalar"
	"github.com/holonomy-go/holonomy/internal/remedy"
)

// A row of only delimiters is how a spreadsheet saves an empty row, and how
// PostgreSQL and pandas save a row of nulls. Only an option can say which it is.

// blankIsNull reports whether a row of nulls has no other spelling than a blank row.
func blankIsNull(columns []contract.Column) bool {
	return !slices.ContainsFunc(columns, func(c contract.Column) bool {
		// In a column of any other type, "" is a null that does not look blank.
		return c.Required || len(columns) > 1 && c.Type.Kind != scalar.String && c.Type.Kind != scalar.Binary
	})
}

func allOptional(columns []contract.Column) bool {
	return !slices.ContainsFunc(columns, func(c contract.Column) bool { return c.Required })
}

// mayBeNulls reports whether a row that is skipped could have been a valid row of nulls.
func (h *header) mayBeNulls(r *csvRow) bool {
	return r.isBlank() && r.count == len(h.targets) && allOptional(h.columns)
}

func blankRowWarning(line int64) error {
	doubt := fmt.Errorf("rows of only delimiters are skipped as a spreadsheet's empty rows, first on line %d; "+
		"if they are rows of nulls, set unquoted empty to null", line)
	return remedy.With(doubt, remedy.BlankRows)
}
