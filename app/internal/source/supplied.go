package source

import (
	"slices"

	"github.com/holonomy-go/holonomy/domain/contract"
)

// exceptSupplied lets a header lack the required columns that [Options] say a later step may supply.
func exceptSupplied(violations []contract.Violation, supplied []string) []contract.Violation {
	return slices.DeleteFunc(violations, func(v contract.Violation) bool {
		return v.Rule == contract.RuleMissingColumn && v.Column != "" && slices.Contains(supplied, v.Column)
	})
}
