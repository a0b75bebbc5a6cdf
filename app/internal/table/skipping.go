package table

import (
	"maps"
	"slices"
	"strings"

	"github.com/holonomy-go/holonomy/app/internal/delta"
	"github.com/holonomy-go/holonomy/domain/contract"
)

// statsColumnsKey tells other engines which columns' statistics to go by. Holonomy goes by all that it finds.
const statsColumnsKey = "delta.dataSkippingStatsColumns"

// withStatsColumns names, in a table of ours, the columns whose bounds are always in the log. Otherwise deltalake
// takes a missing bound for null, and a filter on that column through PyArrow loses the file's rows.
func withStatsColumns(head delta.Head) (delta.Head, error) {
	if !head.Protocol.IsOurs() {
		return head, nil
	}
	columns, err := head.Metadata.Columns()
	if err != nil {
		return head, err
	}
	encrypted := encryptedIn(head)
	var names []string
	leaves := 0
	for path, c := range contract.Walk(columns) {
		if c.Type.Kind.IsNested() || encrypted[path.Key()] || slices.Contains(head.Metadata.PartitionColumns, path[0]) {
			continue
		}
		leaves++
		if len(path) == 1 && leaves <= delta.MostLeavesWithStats && delta.AlwaysHasBounds(c.Type) {
			names = append(names, "`"+strings.ReplaceAll(c.Name, "`", "``")+"`")
		}
	}
	properties := map[string]string{}
	maps.Copy(properties, head.Metadata.Configuration)
	properties[statsColumnsKey] = strings.Join(names, ",")
	head.Metadata.Configuration = properties
	return head, nil
}
