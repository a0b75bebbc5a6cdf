package merge

import (
	"slices"

	"github.com/holonomy-go/holonomy/app/internal/parquet"
	"github.com/holonomy-go/holonomy/domain/contract"
)

// lookedUp returns the leaves that have a Bloom filter in the group's model, by their paths' keys.
func (g *Group) lookedUp(keys parquet.Keys) (map[string]bool, error) {
	leaves := map[string]bool{}
	if g.model == nil {
		return leaves, nil
	}
	for i, leaf := range g.model.Leaves {
		chunk, err := g.model.Footer.Chunk(0, i, keys)
		if err != nil {
			return nil, g.model.Wrap(err)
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
