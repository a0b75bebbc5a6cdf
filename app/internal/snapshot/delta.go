package snapshot

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/holonomy-go/holonomy/app/internal/delta"
	"github.com/holonomy-go/holonomy/app/internal/objects"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/filter"
	"github.com/holonomy-go/holonomy/domain/partition"
	"github.com/holonomy-go/holonomy/domain/scalar"
	"github.com/holonomy-go/holonomy/internal/calendar"
	"github.com/holonomy-go/holonomy/ports"
)

// A Table is what a log says of all its files.
type Table struct {
	Version int64
	// Columns are the schema, with the partitions in their places.
	Columns []contract.Column
	// Periods are the partitions that are worked out from other columns.
	Periods []calendar.Period
}

// ofDeltaTable returns nil if there is no table at root.
func ofDeltaTable(ctx context.Context, client *objects.Client, root ports.Location, version *int64) (*Snapshot, error) {
	log := &delta.Log{Objects: client, Root: root}
	state, err := log.Load(ctx, delta.Options{Version: version, FilesOnly: true})
	if err != nil || !state.Exists() {
		return nil, err
	}
	s, err := OfState(root, state)
	if err != nil {
		return nil, fmt.Errorf("the Delta table %s: %w", root, err)
	}
	return s, nil
}

// OfState returns the files of a table at one version, oldest first.
func OfState(root ports.Location, state *delta.State) (*Snapshot, error) {
	columns, err := state.Metadata.Columns()
	if err != nil {
		return nil, err
	}
	table := &Table{Version: state.Version, Columns: columns, Periods: state.Metadata.Periods()}
	s := &Snapshot{Root: root, Table: table}
	for _, name := range state.Metadata.PartitionColumns {
		i := slices.IndexFunc(columns, func(c contract.Column) bool { return strings.EqualFold(c.Name, name) })
		if i < 0 || columns[i].Type.Kind.IsNested() {
			return nil, ports.Errorf(ports.ErrCorrupt, "its partition %q is not a plain column of its schema", name)
		}
		if slices.ContainsFunc(s.Partitions, func(p contract.Column) bool { return p.Name == columns[i].Name }) {
			return nil, ports.Errorf(ports.ErrCorrupt, "its partition %q is listed twice", name)
		}
		s.Partitions = append(s.Partitions, columns[i])
	}
	for _, name := range state.Names() {
		add := state.Files[name]
		f := &File{At: root.Join(name), Name: name, Size: add.Size, Values: partition.Values{}, logged: add}
		for i, p := range s.Partitions {
			value, err := delta.ParsePartitionValue(p, partitionText(add, p.Name))
			if err != nil {
				return nil, err
			}
			f.Values[p.Name] = value
			if value == nil { // as the empty string is, even in a required column
				s.Partitions[i].Required = false
			}
		}
		s.Files = append(s.Files, f)
	}
	return s, nil
}

// partitionText finds a name in any letter case, as Delta does.
func partitionText(add *delta.Add, name string) *string {
	if text, isThere := add.PartitionValues[name]; isThere {
		return text
	}
	for _, key := range slices.Sorted(maps.Keys(add.PartitionValues)) {
		if strings.EqualFold(key, name) {
			return add.PartitionValues[key]
		}
	}
	return nil
}

// matchingInLog leaves out the files that a filter rules out by what the log says of them.
func (s *Snapshot) matchingInLog(where *filter.Filter) []*File {
	p, err := where.Bind(s.Table.Columns)
	if err != nil { // which the scan reports
		return s.Files
	}
	return slices.DeleteFunc(slices.Clone(s.Files), func(f *File) bool { return !f.mayHoldByLog(p) })
}

func (f *File) mayHoldByLog(p *filter.Predicate) bool {
	var stats *delta.Stats
	return p.MayMatch(func(column contract.Path, t scalar.Type) filter.Stats {
		if value, isPartition := f.Values[column[0]]; isPartition {
			return filter.Constant(value)
		}
		if stats == nil {
			stats = new(f.logged.ParseStats())
		}
		return stats.Of(column, t)
	})
}
