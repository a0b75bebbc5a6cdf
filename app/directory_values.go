package app

import (
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/holonomy-go/holonomy/domain/partition"
	"github.com/holonomy-go/holonomy/ports"
)

// expectDirectoryValues notes the contract's columns that a source or a target has
// in a directory's name, as in country=DE/. If no row has such a column, the file
// would get one of nulls: that loses the source's value, or hides the target's.
func (g *gate) expectDirectoryValues(at ports.Location) {
	_, values := partition.Read([]string{at.Path}, g.contract.Columns)
	for name := range values[0] {
		if g.awaited == nil {
			g.awaited = map[string]ports.Location{}
		}
		if g.schema.HasField(name) {
			g.awaited[name] = at
		}
	}
}

// noteValues takes a batch with the contract's columns.
func (g *gate) noteValues(plain arrow.RecordBatch) {
	for name := range g.awaited {
		column := plain.Column(g.schema.FieldIndices(name)[0])
		if column.NullN() < column.Len() {
			delete(g.awaited, name)
		}
	}
}

// missedDirectoryValue is for when all rows have passed.
func (g *gate) missedDirectoryValue() error {
	if len(g.awaited) == 0 || g.report.RowsChecked == 0 {
		return nil
	}
	name := slices.Min(slices.Collect(maps.Keys(g.awaited)))
	return ports.Errorf(ports.ErrInvalid,
		"column %q is in the name of a directory of %s and in none of the rows, so it would be written as nulls; "+
			"add it to the rows, take the whole dataset as the source, or use a contract without it", name, g.awaited[name])
}
