package table

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/holonomy-go/holonomy/app/internal/columns"
	"github.com/holonomy-go/holonomy/app/internal/delta"
	"github.com/holonomy-go/holonomy/domain/partition"
	"github.com/holonomy-go/holonomy/ports"
)

// CheckPartitionValues refuses checked rows that a commit would fail on. Its error quotes no value.
func (s Shape) CheckPartitionValues(rows arrow.RecordBatch) error {
	const longestName, longestPath = 255, 700 // which leaves room in a store's key for the table's and the file's names
	// A period is not among the rows, and its values always fit.
	given := slices.DeleteFunc(slices.Clone(s.PartitionBy), func(name string) bool {
		return !rows.Schema().HasField(name)
	})
	if len(given) == 0 {
		return nil
	}
	for _, group := range columns.GroupBy(rows, given) {
		path := ""
		for _, c := range s.Contract.Columns {
			if !slices.Contains(s.PartitionBy, c.Name) {
				continue
			}
			value := columns.ValueAt(rows, c, group[0])
			if _, err := delta.FormatPartitionValue(c, value); err != nil {
				return err
			}
			directory := partition.Dir(c, value)
			path += directory
			if len(directory) > longestName || len(path) > longestPath {
				return ports.Errorf(ports.ErrInvalid,
					"a value of partition %q is too long for a directory's name; shorten it", c.Name)
			}
		}
	}
	return nil
}
