package erase

import (
	"slices"
	"strings"

	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/scalar"
)

// withMissing returns own, and at every depth what only others has.
func withMissing(own, others []contract.Column) []contract.Column {
	return merge(own, others, func(own, _ scalar.Type) scalar.Type { return own })
}

// widened is withMissing, and also gives a column a type that holds the values of both, if there is one.
func widened(own, others []contract.Column) []contract.Column {
	return merge(own, others, func(own, other scalar.Type) scalar.Type {
		if common, exists := scalar.Common(own, other); exists && !common.Kind.IsNested() {
			return common
		}
		return own
	})
}

func merge(own, others []contract.Column, typeOf func(own, other scalar.Type) scalar.Type) []contract.Column {
	merged := slices.Clone(own)
	at := map[string]int{}
	for i, c := range own {
		at[strings.ToLower(c.Name)] = i
	}
	for _, other := range others {
		i, isThere := at[strings.ToLower(other.Name)]
		switch {
		case !isThere:
			merged = append(merged, other)
		case merged[i].Type.Kind == scalar.Struct && other.Type.Kind == scalar.Struct:
			merged[i].Children = merge(merged[i].Children, other.Children, typeOf)
		default:
			merged[i].Type = typeOf(merged[i].Type, other.Type)
		}
	}
	return merged
}
