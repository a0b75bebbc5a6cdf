package access

import (
	"slices"
	"strings"

	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/scalar"
)

// A selection is the leaves that a reader has asked for, by their paths' keys.
type selection map[string]bool

// topLevelNames returns the columns that hold the named columns and fields, each once.
func topLevelNames(names, all []string) (tops []string, err error) {
	exists, asked, taken := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, name := range all {
		exists[name] = true
	}
	for _, name := range names {
		if asked[name] {
			return nil, InRequest(invalid("column %q is asked for twice", name))
		}
		asked[name] = true
		top := name
		for !exists[top] {
			dot := strings.LastIndex(top, ".")
			if dot < 0 {
				return nil, noSuchColumn(name, all)
			}
			top = top[:dot]
		}
		if !taken[top] {
			tops = append(tops, top)
		}
		taken[top] = true
	}
	return tops, nil
}

// selectLeaves finds the named columns and fields. The "element" of a list may be
// left out of a path. A part of a map brings the map's keys with it.
func selectLeaves(names []string, columns []contract.Column, all []string) (selection, error) {
	paths := map[string]contract.Path{}
	for path := range contract.Walk(columns) {
		short := slices.DeleteFunc(slices.Clone(path[1:]), func(name string) bool { return name == "element" })
		for _, name := range []string{path.String(), append(path[:1:1], short...).String()} {
			if old := paths[name]; old == nil || len(path) < len(old) {
				paths[name] = path
			}
		}
	}
	named := map[string]bool{}
	for _, name := range names {
		path := paths[name]
		if path == nil {
			return nil, noSuchColumn(name, all)
		}
		named[path.Key()] = true
	}
	s := selection{}
	s.add(nil, columns, named, false)
	return s, nil
}

// add selects the leaves of those columns that are named, or of all. It reports whether there were any.
func (s selection) add(parent contract.Path, columns []contract.Column, named map[string]bool, all bool) (some bool) {
	for _, c := range columns {
		path := parent.Child(c.Name)
		whole := all || named[path.Key()]
		if whole && !c.Type.Kind.IsNested() {
			s[path.Key()] = true
			some = true
		} else if s.add(path, c.Children, named, whole) {
			if c.Type.Kind == scalar.Map {
				s.add(path, c.Children[:1], named, true)
			}
			some = true
		}
	}
	return some
}

// narrow returns a copy of some columns with only the selected leaves. A map keeps
// its values even so, as nulls.
func (s selection) narrow(parent contract.Path, columns []contract.Column) (kept []contract.Column) {
	for _, c := range columns {
		path := parent.Child(c.Name)
		c.Children = s.narrow(path, c.Children)
		if c.Type.Kind == scalar.Map && len(c.Children) == 1 {
			c.Children = append(c.Children, contract.Column{Name: "value", Type: scalar.Type{Kind: scalar.Null}})
		}
		if s[path.Key()] || len(c.Children) > 0 {
			kept = append(kept, c)
		}
	}
	return kept
}

// NullPart returns what is null if a leaf cannot be read: the leaf, or the map whose key it is part of.
func NullPart(columns []contract.Column, leaf contract.Path) contract.Path {
	for depth, name := range leaf {
		c := columns[slices.IndexFunc(columns, func(c contract.Column) bool { return c.Name == name })]
		if c.Type.Kind == scalar.Map && leaf[depth+1] == c.Children[0].Name {
			return leaf[:depth+1]
		}
		columns = c.Children
	}
	return leaf
}

// makeNullable lets a leaf and the columns round it be null, all but a map's keys.
func makeNullable(columns []contract.Column, leaf contract.Path) {
	for depth, name := range leaf {
		i := slices.IndexFunc(columns, func(c contract.Column) bool { return c.Name == name })
		if i < 0 {
			return
		}
		c := &columns[i]
		c.Required = false
		if c.Type.Kind == scalar.Map && leaf[depth+1] == c.Children[0].Name {
			return
		}
		columns = c.Children
	}
}

func noSuchColumn(name string, all []string) error {
	const shown = 40
	if len(all) > shown {
		all = append(all[:shown:shown], "...")
	}
	return InRequest(invalid("there is no column %q; the columns are %s", name, strings.Join(all, ", ")))
}
