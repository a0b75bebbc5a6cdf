package merge

import (
	"context"
	"slices"

	"github.com/holonomy-go/holonomy/app/internal/snapshot"
	"github.com/holonomy-go/holonomy/domain/contract"
)

// lookedUp returns the leaves that have a Bloom filter in a file, which may be nil, by their paths' keys.
// It reads the footer again, since a table may have too many groups to keep one for each.
func (m Merger) lookedUp(ctx context.Context, model *snapshot.File) (map[string]bool, error) {
	leaves := map[string]bool{}
	if model == nil {
		return leaves, nil
	}
	f, err := m.open(ctx, model)
	if err != nil {
		return nil, err
	}
	for i, leaf := range f.Leaves {
		chunk, err := f.Footer.Chunk(0, i, m.Scan.Keys.In(ctx))
		if err != nil {
			return nil, f.Wrap(err)
		}
		leaves[leaf.Path.Key()] = chunk.HasFilter()
	}
	return leaves, nil
}

func withLookups(parent contract.Path, columns []contract.Column, lookedUp map[string]bool) []contract.Column {
	columns = slices.Clone(columns)
	for i, c := range columns {
		path := parent.Child(c.Name)
		columns[i].Lookup = lookedUp[path.Key()]
		columns[i].Children = withLookups(path, c.Children, lookedUp)
	}
	return columns
}
