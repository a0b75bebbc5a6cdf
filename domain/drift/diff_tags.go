package drift

import (
	"slices"

	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/policy"
)

// DiffPublished is [Diff] for a contract that is to take the place of a published one. There it is also
// breaking to remove a tag, other than [contract.Unclassified]: masks go by tags, under any later policy too.
func DiffPublished(from, to *contract.Contract, p *policy.Policy, defaultKey string) ([]Edit, error) {
	return diff(from, to, p, defaultKey, removedTags(from, to))
}

// removedTags has the paths of the columns with a tag that no longer reaches one of their
// leaves. So a tag may move between a struct and its fields.
func removedTags(from, to *contract.Contract) map[string]bool {
	was, is := tagsByPath(from), tagsByPath(to)
	removed := map[string]bool{}
	for _, leaf := range contract.Leaves(from.Columns) {
		if _, remains := is[leaf.Path.Key()]; !remains {
			continue
		}
		kept := []string{contract.Fold(contract.Unclassified)}
		for n := range leaf.Path {
			kept = append(kept, is[leaf.Path[:n+1].Key()]...)
		}
		for n := range leaf.Path {
			at := leaf.Path[:n+1].Key()
			if slices.ContainsFunc(was[at], func(tag string) bool { return !slices.Contains(kept, tag) }) {
				removed[at] = true
			}
		}
	}
	return removed
}

func tagsByPath(c *contract.Contract) map[string][]string {
	byPath := map[string][]string{}
	for path, column := range contract.Walk(c.Columns) {
		var folded []string
		for _, tag := range column.Tags {
			folded = append(folded, contract.Fold(tag))
		}
		byPath[path.Key()] = folded
	}
	return byPath
}
