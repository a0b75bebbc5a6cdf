package source

import (
	"errors"
	"slices"

	"github.com/holonomy-go/holonomy/domain/contract"
)

// assumeHeaderInPartition allows for a file that leaves some of the contract's columns to its directories.
func (d *dialect) assumeHeaderInPartition(in *input, c *contract.Contract) (*header, error) {
	h, err := d.assumeHeader(in, c)
	if _, isViolation := errors.AsType[*contract.ViolationError](err); !isViolation || len(d.inPath) == 0 {
		return h, err
	}
	inFile := *c
	isInPath := func(c contract.Column) bool { return slices.Contains(d.inPath, c.Name) }
	inFile.Columns = slices.DeleteFunc(slices.Clone(c.Columns), isInPath)
	if len(inFile.Columns) == 0 {
		return nil, err
	}
	return d.assumeHeader(in, &inFile)
}

// exceptSupplied lets a header lack the required columns that [Options] say a later step may supply.
func exceptSupplied(violations []contract.Violation, supplied []string) []contract.Violation {
	return slices.DeleteFunc(violations, func(v contract.Violation) bool {
		return v.Rule == contract.RuleMissingColumn && v.Column != "" && slices.Contains(supplied, v.Column)
	})
}
