package parquet

import (
	"slices"

	"github.com/holonomy-go/holonomy/app/internal/parquet/format"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/scalar"
)

// A Leaf is a column as Parquet stores it.
type Leaf struct {
	// Path is the leaf's name in a contract, and StoredPath its name in the
	// file, which has one more part for each list and map.
	Path       contract.Path
	StoredPath []string
	Physical   format.Type
	// Annotation names the logical type. It is "None" if there is none.
	Annotation string
	Type       scalar.Type

	calendar calendar

	index  int
	stored scalar.Type // Type, before the Arrow schema had its say
	width  int         // of a PLAIN value; 0 if it varies; 1 for a boolean
	node   *node
}

// A node is a column at any depth, with the levels that describe it.
type node struct {
	name     string
	kind     scalar.Kind
	optional bool
	children []*node
	leaf     *Leaf
	// A level entry has a place in the node's array if its definition level is
	// at least slot and its repetition level at most rep. The value there is not
	// null if the definition level is at least def.
	slot, def, rep uint8
}

// elementsOf lays out a contract's columns as a Parquet schema.
func elementsOf(columns []contract.Column) []format.SchemaElement {
	return appendElements([]format.SchemaElement{{Name: "schema", NumChildren: int32(len(columns))}}, columns)
}

func appendElements(elements []format.SchemaElement, columns []contract.Column) []format.SchemaElement {
	for _, c := range columns {
		inner := format.SchemaElement{Repetition: new(format.Repeated), NumChildren: int32(len(c.Children))}
		var group []format.SchemaElement
		switch c.Type.Kind {
		case scalar.Struct:
			group = append(group, format.SchemaElement{NumChildren: inner.NumChildren})
		case scalar.List:
			inner.Name = "list"
			group = append(group, format.SchemaElement{NumChildren: 1, Converted: new(format.List), Logical: &format.LogicalType{List: empty}}, inner)
		case scalar.Map:
			inner.Name = "key_value"
			group = append(group, format.SchemaElement{NumChildren: 1, Converted: new(format.Map), Logical: &format.LogicalType{Map: empty}}, inner)
		default:
			group = append(group, leafElement(c.Type))
		}
		group[0].Name, group[0].Repetition = c.Name, new(format.Optional)
		if c.Required {
			*group[0].Repetition = format.Required
		}
		elements = appendElements(append(elements, group...), c.Children)
	}
	return elements
}

// A tree is a file's schema.
type tree struct {
	roots  []*node
	leaves []*Leaf
	rest   []format.SchemaElement // those not yet read
}

// A position is what a node inherits from those around it.
type position struct {
	path           contract.Path
	stored         []string
	slot, def, rep uint8
	maps           int
}

// repeat enters a repeated element.
func (p position) repeat() position {
	p.def++
	p.slot, p.rep = p.def, p.rep+1
	return p
}

var errSchema = corrupt("its schema is malformed")

// newTree reads a schema. origin holds the types that it was written from, if known.
func newTree(elements []format.SchemaElement, origin []contract.Column) (*tree, error) {
	if len(elements) == 0 {
		return nil, errSchema
	}
	t := &tree{rest: elements[1:]}
	var err error
	if t.roots, err = t.fields(elements[0].NumChildren, position{}); err != nil {
		return nil, err
	}
	if len(t.rest) > 0 {
		return nil, errSchema
	}
	restoreAll(t.roots, origin)
	return t, nil
}

// fields reads n elements. They take the given names, or else keep their own.
func (t *tree) fields(n int32, at position, names ...string) (nodes []*node, err error) {
	for i := range int(n) {
		if len(t.rest) == 0 || t.rest[0].Repetition == nil {
			return nil, errSchema
		}
		e, inner := &t.rest[0], at
		t.rest = t.rest[1:]
		name := e.Name
		if i < len(names) {
			name = names[i]
		}
		inner.path, inner.stored = at.path.Child(name), append(slices.Clip(at.stored), e.Name)
		var next *node
		switch *e.Repetition {
		case format.Required:
			next, err = t.value(e, inner)
		case format.Optional:
			inner.def++
			if next, err = t.value(e, inner); err == nil {
				next.optional = true
			}
		case format.Repeated: // outside a LIST, this is a list that is never null
			next, err = t.twoLevelList(e, inner)
		default:
			err = errSchema
		}
		if err != nil {
			return nil, err
		}
		nodes = append(nodes, next)
	}
	return nodes, nil
}

func (p position) node(kind scalar.Kind) *node {
	return &node{name: p.path[len(p.path)-1], kind: kind, slot: p.slot, def: p.def, rep: p.rep}
}

// twoLevelList reads a list whose repeated element is itself the item.
func (t *tree) twoLevelList(repeated *format.SchemaElement, at position) (*node, error) {
	list, inner := at.node(scalar.List), at.repeat()
	inner.path = at.path.Child("element")
	item, err := t.value(repeated, inner)
	list.children = []*node{item}
	return list, err
}

// value reads an element whose repetition is already counted in at.
func (t *tree) value(e *format.SchemaElement, at position) (n *node, err error) {
	switch logical := logicalOf(e); {
	case len(at.path) > contract.MaxDepth+1 || at.maps > contract.MaxMaps:
		return nil, unsupported("column %q is nested more than %d deep, or %d maps deep", at.path[0], contract.MaxDepth, contract.MaxMaps)
	case e.NumChildren <= 0:
		return t.leaf(e, at)
	case (logical.List != nil || logical.Map != nil) && e.NumChildren == 1 &&
		len(t.rest) > 0 && t.rest[0].Repetition != nil && *t.rest[0].Repetition == format.Repeated:
		return t.collection(e, logical.Map != nil, at)
	}
	n = at.node(scalar.Struct)
	n.children, err = t.fields(e.NumChildren, at)
	return n, err
}

// collection reads a LIST or a MAP, by the format's rules for older layouts.
func (t *tree) collection(e *format.SchemaElement, isMap bool, at position) (n *node, err error) {
	repeated := &t.rest[0]
	t.rest = t.rest[1:]
	at.stored = append(slices.Clip(at.stored), repeated.Name)
	holdsRepeated := len(t.rest) > 0 && t.rest[0].Repetition != nil && *t.rest[0].Repetition == format.Repeated
	switch {
	case isMap && repeated.NumChildren == 2:
		n = at.node(scalar.Map)
		at.maps++
		n.children, err = t.fields(2, at.repeat(), "key", "value")
	case repeated.NumChildren != 1, holdsRepeated, repeated.Name == "array", repeated.Name == e.Name+"_tuple":
		return t.twoLevelList(repeated, at)
	default:
		n = at.node(scalar.List)
		n.children, err = t.fields(1, at.repeat(), "element")
	}
	return n, err
}

func (t *tree) leaf(e *format.SchemaElement, at position) (*node, error) {
	switch {
	case e.Type == nil:
		return nil, unsupported("column %q is a struct with no fields", at.path.String())
	case *e.Type < format.Boolean || *e.Type > format.FixedLenByteArray,
		*e.Type == format.FixedLenByteArray && (e.TypeLength <= 0 || e.TypeLength > maxPageBytes):
		return nil, errSchema
	case len(t.leaves) == contract.MaxColumns:
		return nil, unsupported("it has more than %d columns", contract.MaxColumns)
	}
	l := &Leaf{Path: at.path, StoredPath: at.stored, Physical: *e.Type, index: len(t.leaves)}
	l.width = []int{1, 4, 8, 12, 4, 8, 0, int(e.TypeLength)}[l.Physical]
	l.stored, l.Annotation = leafType(e)
	l.Type, l.node = l.stored, at.node(l.stored.Kind)
	l.node.leaf = l
	t.leaves = append(t.leaves, l)
	return l.node, nil
}

func restoreAll(nodes []*node, origin []contract.Column) {
	if len(nodes) != len(origin) {
		return
	}
	for i, n := range nodes {
		if n.leaf != nil {
			n.leaf.Type = restore(n.leaf, origin[i].Type)
			n.kind = n.leaf.Type.Kind
		} else if n.kind == origin[i].Type.Kind {
			restoreAll(n.children, origin[i].Children)
		}
	}
}

func columnsOf(nodes []*node) []contract.Column {
	var columns []contract.Column
	for _, n := range nodes {
		c := contract.Column{Name: n.name, Type: scalar.Type{Kind: n.kind}, Required: !n.optional && n.kind != scalar.Null, Children: columnsOf(n.children)}
		if n.leaf != nil {
			c.Type = n.leaf.Type
		}
		if n.kind == scalar.Map { // some writers mark keys optional, though none is ever null
			c.Children[0].Required = true
		}
		columns = append(columns, c)
	}
	return columns
}
