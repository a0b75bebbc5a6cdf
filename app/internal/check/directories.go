package check

import (
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/partition"
	"github.com/holonomy-go/holonomy/internal/disk"
	"github.com/holonomy-go/holonomy/ports"
)

// ExpectDirectoryValues notes the contract's columns that a source or a target has
// in a directory's name, as in country=DE/. If no row has such a column, the file
// would get one of nulls: that loses the source's value, or hides the target's.
func (c *Checker) ExpectDirectoryValues(at ports.Location) {
	for _, spelling := range []ports.Location{disk.WithoutLinks(at), at} {
		_, values := partition.Read([]string{spelling.Path}, c.contract.Columns)
		for name := range values[0] {
			c.await(name, spelling)
		}
	}
}

// await allows for another letter case, as Spark and DuckDB do.
func (c *Checker) await(name string, at ports.Location) {
	if c.schema.HasField(name) {
		c.awaited[name] = at
		return
	}
	for _, column := range c.contract.Columns {
		if contract.Fold(column.Name) == contract.Fold(name) {
			c.awaited[column.Name] = at
		}
	}
}

func (c *Checker) noteDirectoryValues(part arrow.RecordBatch) {
	for name := range c.awaited {
		column := part.Column(c.schema.FieldIndices(name)[0])
		if column.NullN() < column.Len() {
			delete(c.awaited, name)
		}
	}
}

func (c *Checker) checkDirectoryValues() error {
	if len(c.awaited) == 0 || c.report.RowsChecked == 0 {
		return nil
	}
	name := slices.Min(slices.Collect(maps.Keys(c.awaited)))
	return ports.Errorf(ports.ErrInvalid,
		"column %q is in the name of a directory of %s and in none of the rows, so it would be written as nulls; "+
			"add it to the rows, take the whole dataset as the source, or use a contract without it", name,
		c.awaited[name])
}
