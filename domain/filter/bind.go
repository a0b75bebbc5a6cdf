package filter

import (
	"slices"
	"strings"

	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/scalar"
)

// An Op is what a [Predicate] does.
type Op int

// The operations. The last three test a column.
const (
	// All holds if every part does, and so always if there are none.
	All Op = iota
	// Any holds if some part does, and so never if there are none.
	Any
	IsNull
	// In and Within, negated or not, never hold for a null.
	In
	Within
)

// A Predicate is a filter whose columns and values have been checked against a schema.
// It is safe for concurrent use, and must not be changed once it has been used.
type Predicate struct {
	Op    Op
	Parts []*Predicate

	// Column leads through structs only.
	Column  contract.Path
	Type    scalar.Type
	Negated bool
	Values  []scalar.Value // for In
	Range   scalar.Range   // for Within

	order valueOrder
}

// Bind finds the filter's columns among these. A name in another letter case
// matches if only one column has it.
func (f *Filter) Bind(columns []contract.Column) (*Predicate, error) {
	return f.root.bind(columns, false)
}

// Relax is [Filter.Bind] for when only some columns are known, such as those in
// a path. The result holds for every row that the filter holds for.
func (f *Filter) Relax(columns []contract.Column) *Predicate {
	p, _ := f.root.bind(columns, true)
	return p
}

func (s *syntax) bind(columns []contract.Column, relaxed bool) (*Predicate, error) {
	p := &Predicate{}
	if s.column != nil {
		if err := s.bindTest(p, columns, relaxed); err != nil && !relaxed {
			return nil, err
		} else if err != nil {
			return &Predicate{Op: All}, nil
		}
		return p, nil
	}
	if s.op == "or" || s.negated {
		p.Op = Any
	}
	for _, part := range s.parts {
		bound, err := part.bind(columns, relaxed)
		if err != nil {
			return nil, err
		}
		p.Parts = append(p.Parts, bound)
	}
	return join(p.Op, p.Parts), nil
}

// find does not fold names if exact, since the true column may be among those not known.
func (s *syntax) find(columns []contract.Column, exact bool) (path contract.Path, found *contract.Column, err error) {
	for _, name := range s.column {
		if found != nil && found.Type.Kind != scalar.Struct {
			return nil, nil, errorAt(s.at, "column %q is a %s, and only a struct's fields can be tested", path.String(), found.Type)
		}
		var near []*contract.Column
		for i := range columns {
			if columns[i].Name == name {
				near = []*contract.Column{&columns[i]}
				break
			} else if !exact && strings.EqualFold(columns[i].Name, name) {
				near = append(near, &columns[i])
			}
		}
		if len(near) != 1 {
			return nil, nil, errorAt(s.at, "there is no column %q", s.column.String())
		}
		found = near[0]
		path, columns = append(path, found.Name), found.Children
	}
	return path, found, nil
}

func (s *syntax) bindTest(p *Predicate, columns []contract.Column, exact bool) error {
	path, column, err := s.find(columns, exact)
	if err != nil {
		return err
	}
	*p = Predicate{Op: IsNull, Column: path, Type: column.Type, Negated: s.negated}
	if s.op == "is null" {
		return nil
	}
	if p.Type.Kind.IsNested() {
		return errorAt(s.at, "column %q is a %s, which can only be tested with IS NULL", path.String(), p.Type)
	}
	for _, literal := range s.literals {
		if literal.is("null") || p.Type.Kind == scalar.Null {
			continue
		}
		v, err := p.value(literal)
		if err != nil {
			return err
		}
		p.Values = append(p.Values, v)
	}
	switch {
	case len(p.Values) == 0, len(p.Values) < len(s.literals) && s.negated: // with a NULL it is never true
		*p = Predicate{Op: Any}
	case s.op == "in":
		p.Op = In
	default:
		p.Op, p.Range, p.Values = Within, scalar.Range{Max: &p.Values[0], OpenMax: s.op == "<"}, nil
	}
	return nil
}

func (p *Predicate) value(literal token) (scalar.Value, error) {
	kind := p.Type.Kind
	if literal.kind != tokenString && (kind == scalar.String || kind == scalar.Binary) {
		return scalar.Value{}, errorAt(literal.at, "column %q has type %s, so its value needs 'single quotes'", p.Column.String(), p.Type)
	}
	if kind == scalar.Boolean {
		literal.text = strings.ToLower(literal.text)
	}
	v, err := p.Type.Parse(literal.text)
	if err != nil {
		return v, errorAt(literal.at, "the value for column %q, of type %s, %v", p.Column.String(), p.Type, err)
	}
	return v, nil
}

// Mentions reports whether the filter may test a top-level column.
func (f *Filter) Mentions(column string) bool { return f.root.mentions(column) }

func (s *syntax) mentions(column string) bool {
	return (s.column != nil && strings.EqualFold(s.column[0], column)) ||
		slices.ContainsFunc(s.parts, func(part *syntax) bool { return part.mentions(column) })
}

// Missing returns a column that the filter tests and that is not among these in
// any letter case, or nil.
func (f *Filter) Missing(columns []contract.Column) contract.Path { return f.root.missing(columns) }

func (s *syntax) missing(columns []contract.Column) contract.Path {
	if !mayHave(columns, s.column) {
		return s.column
	}
	for _, part := range s.parts {
		if path := part.missing(columns); path != nil {
			return path
		}
	}
	return nil
}

// mayHave leaves it to [Filter.Bind] to refuse a path that leads into a list.
func mayHave(columns []contract.Column, path contract.Path) bool {
	return len(path) == 0 || slices.ContainsFunc(columns, func(c contract.Column) bool {
		return strings.EqualFold(c.Name, path[0]) && (c.Type.Kind != scalar.Struct || mayHave(c.Children, path[1:]))
	})
}

// Tests reports whether the predicate tests a column, one round it or one within it.
func (p *Predicate) Tests(column contract.Path) bool {
	return (p.Column != nil && (column.Within(p.Column) || p.Column.Within(column))) ||
		slices.ContainsFunc(p.Parts, func(part *Predicate) bool { return part.Tests(column) })
}
