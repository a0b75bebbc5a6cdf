// Package contract describes what a dataset must look like: its columns, their
// types and rules, and how sensitive they are. Start with [Parse].
package contract

import (
	"iter"
	"slices"
	"strings"

	"github.com/holonomy-go/holonomy/domain/scalar"
)

// Unclassified is the tag of a generated column that nobody has looked at yet.
// Such a column is encrypted.
const Unclassified = "UNCLASSIFIED_TODO"

// Limits on a contract, and so on every file that is written.
const (
	// MaxColumns counts the columns at every depth.
	MaxColumns = 20_000
	// MaxDepth is the number of lists, structs and maps that can hold one another.
	MaxDepth = 50
	// MaxMaps is how many of those can be maps. Each one doubles the work that
	// arrow-go does to make an array.
	MaxMaps = 8
)

// A Contract says what a dataset holds. Do not change one that is in use.
type Contract struct {
	Name        string
	Version     string
	Description string
	// Target says where the contract came from, and is where it is published
	// by default. It does not restrict where the contract is used.
	Target  string
	Columns []Column

	// PrimaryKey names top-level columns that are never null, and that no two rows have alike.
	// It, MinRows and [Column.Unique] hold within one write or one source, and not between them.
	PrimaryKey []string
	MinRows    int64

	// Unenforced names what a standard contract says, and this one has no rule for.
	// An Engine warns of it. It is no part of the contract's JSON.
	Unenforced []string
}

// A Column is a column of a table or a part of a nested one.
type Column struct {
	// Name is "element" for a list's items, and "key" and "value" in a map.
	Name        string
	Description string
	Type        scalar.Type
	// Children are a struct's fields, a list's items, or a map's keys and values.
	Children []Column

	// Required means present and never null wherever the parent is not null.
	Required bool
	// Regex is an unanchored RE2 expression that a string must match.
	Regex string
	// AllowedValues, Min and Max are written as [scalar.Type.Parse] reads them.
	// The bounds are inclusive. An empty one is no bound.
	AllowedValues []string
	Min, Max      string
	// MinLength and MaxLength count a string's characters, a binary's bytes, or the
	// items of a list or a map. The bounds are inclusive. Zero is no bound.
	MinLength, MaxLength int64
	// Unique means that no two rows have the same value, though many may have
	// null. It is for a top-level column that is not nested.
	Unique bool
	// Lookup gives the column a Bloom filter, which finds one value without reading the
	// rest. A unique column and those of the primary key have one anyway.
	Lookup bool

	// Tags, Encrypt and KeyID also apply to all that the column holds.
	Tags    []string
	Encrypt bool
	KeyID   string
}

// A Path names a column by the names that lead to it. Names may hold dots, so
// compare paths, or their keys, and not their strings.
type Path []string

// String joins the names with dots, for a person to read.
func (p Path) String() string { return strings.Join(p, ".") }

// Key returns a text that is different for every path, for use in a map.
func (p Path) Key() string { return strings.Join(p, "\x00") }

// Child returns a new path with one more name.
func (p Path) Child(name string) Path { return append(slices.Clip(p), name) }

// Within reports whether p is parent, or lies inside it.
func (p Path) Within(parent Path) bool {
	return len(p) >= len(parent) && slices.Equal(p[:len(parent)], parent)
}

// Walk yields every column at every depth, each before those that it holds.
func Walk(columns []Column) iter.Seq2[Path, *Column] {
	return func(yield func(Path, *Column) bool) { walk(nil, columns, yield) }
}

func walk(parent Path, columns []Column, yield func(Path, *Column) bool) bool {
	for i := range columns {
		path := parent.Child(columns[i].Name)
		if !yield(path, &columns[i]) || !walk(path, columns[i].Children, yield) {
			return false
		}
	}
	return true
}

// A Leaf is a column that holds no others, which is what Parquet stores and
// encrypts, with what it inherits from the columns around it.
type Leaf struct {
	Path Path
	// Tags are the leaf's own and those of every column that holds it.
	Tags []string
	// Encrypt is set if the leaf, or a column that holds it, has Encrypt or KeyID.
	Encrypt bool
	// KeyID is the innermost one.
	KeyID string
}

// Leaves returns the leaves of some columns, in order.
func Leaves(columns []Column) []Leaf { return appendLeaves(nil, Leaf{}, columns) }

func appendLeaves(leaves []Leaf, parent Leaf, columns []Column) []Leaf {
	for _, c := range columns {
		leaf := Leaf{
			Path:    parent.Path.Child(c.Name),
			Tags:    append(slices.Clip(parent.Tags), c.Tags...),
			Encrypt: parent.Encrypt || c.Encrypt || c.KeyID != "",
			KeyID:   parent.KeyID,
		}
		if c.KeyID != "" {
			leaf.KeyID = c.KeyID
		}
		if c.Type.Kind.IsNested() {
			leaves = appendLeaves(leaves, leaf, c.Children)
		} else {
			leaves = append(leaves, leaf)
		}
	}
	return leaves
}
