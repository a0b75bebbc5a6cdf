// Package erase finds the rows of a file that an erasure is about. It changes nothing.
package erase

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/filter"
	"github.com/holonomy-go/holonomy/domain/scalar"
	"github.com/holonomy-go/holonomy/ports"
)

// MaxValues is the most values in one erasure.
const MaxValues = 1_000_000

// A Subject says which rows go. It is safe for concurrent use, and no error of its holds a value.
type Subject struct {
	where  *filter.Filter
	column string
	values []string

	matchers sync.Map // by the tested columns and their types, a function that returns their matcher
}

// NewSubject takes a filter, or else a column and its values.
func NewSubject(where, column string, values []string) (*Subject, error) {
	switch {
	case (where == "") == (column == ""), where != "" && values != nil:
		return nil, invalid("an erasure takes either a filter, or a column and its values")
	case where != "":
		parsed, err := filter.Parse(where)
		return &Subject{where: parsed}, err
	}
	count := 0
	for _, v := range values {
		if bare(v) != "" {
			count++
		}
	}
	if count == 0 || count > MaxValues {
		return nil, invalid("an erasure takes from 1 to %d values, and has %d", MaxValues, count)
	}
	return &Subject{column: column, values: values}, nil
}

func invalid(format string, args ...any) error {
	return ports.Errorf(ports.ErrInvalid, format, args...)
}

// Mentions reports whether a top-level column may be tested.
func (s *Subject) Mentions(column string) bool {
	if s.where != nil {
		return s.where.Mentions(column)
	}
	return strings.HasPrefix(strings.ToLower(s.column)+".", strings.ToLower(column)+".")
}

// Missing returns the name of a tested column that is not among these, or "".
func (s *Subject) Missing(columns []contract.Column) string {
	if s.where != nil {
		return s.where.Missing(columns).String()
	}
	for path := range contract.Walk(columns) {
		if strings.EqualFold(path.String(), s.column) {
			return ""
		}
	}
	return s.column
}

// TestsAny reports whether a filter tests one of these columns, though it may test others too.
func (s *Subject) TestsAny(columns []contract.Column) bool {
	if s.where == nil {
		return s.Missing(columns) == ""
	}
	return slices.ContainsFunc(columns, func(c contract.Column) bool { return s.where.Mentions(c.Name) })
}

// Check refuses a subject that does not fit some columns, and returns those that it tests.
func (s *Subject) Check(columns []contract.Column) (tested []string, err error) {
	m, err := s.matcherFor(columns, false)
	if err != nil {
		return nil, err
	}
	for _, c := range m.columns {
		tested = append(tested, c.Name)
	}
	return tested, checkWholeNumbers(s.values, m.predicate)
}

// Values returns the one column that the subject tests, and each value once, as [scalar.Type.Format] has it.
func (s *Subject) Values(columns []contract.Column) (column contract.Path, texts []string, err error) {
	m, err := s.matcherFor(columns, false)
	if err != nil {
		return nil, nil, err
	}
	for tests := []*filter.Predicate{m.predicate}; len(tests) > 0; tests = tests[1:] {
		p := tests[0]
		if p.Op == filter.Any {
			tests = append(tests, p.Parts...)
			continue
		}
		if p.Op != filter.In || p.Negated || (column != nil && !slices.Equal(column, p.Column)) {
			return nil, nil, errNoValues
		}
		column = p.Column
		texts = append(texts, textsOf(p)...)
	}
	if len(texts) == 0 {
		return nil, nil, errNoValues
	}
	slices.Sort(texts)
	return column, slices.Compact(texts), nil
}

var errNoValues = invalid("only values of one column can be suppressed; " +
	"give a column and its values, or a filter such as email = '...' or email IN (...)")

// bind with relaxed takes a column that is not among these for one that may hold anything.
func (s *Subject) bind(columns []contract.Column, relaxed bool) (*filter.Predicate, error) {
	switch {
	case relaxed && s.where != nil:
		return s.where.Relax(columns), nil
	case relaxed:
		return &filter.Predicate{Op: filter.All}, nil
	case s.where != nil:
		return s.where.Bind(columns)
	}
	p, err := s.findColumn(columns)
	if err != nil {
		return nil, err
	}
	if p.Type.Kind == scalar.Null {
		return &filter.Predicate{Op: filter.Any}, nil
	}
	p.Values, err = parseValues(s.values, p)
	return p, err
}

// findColumn goes by a filter's rules for names, and returns a test that lacks only its values.
func (s *Subject) findColumn(columns []contract.Column) (*filter.Predicate, error) {
	names := strings.Split(s.column, ".")
	if slices.ContainsFunc(columns, func(c contract.Column) bool { return strings.EqualFold(c.Name, s.column) }) {
		names = []string{s.column}
	}
	for i, name := range names {
		names[i] = `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
	}
	var p *filter.Predicate
	isNull, err := filter.Parse(strings.Join(names, ".") + " IS NULL")
	if err == nil {
		p, err = isNull.Bind(columns)
	}
	if err == nil && p.Type.Kind.IsNested() {
		err = errors.New("it holds other values")
	}
	if err != nil {
		return nil, invalid("%q is not a plain column, or a plain field of a struct: %w", s.column, err)
	}
	p.Op = filter.In
	return p, nil
}

// matcherFor compiles the subject once for each set of types, since a million values take a while.
func (s *Subject) matcherFor(columns []contract.Column, relaxed bool) (*matcher, error) {
	var tested []contract.Column
	var key strings.Builder
	for _, c := range columns {
		if s.Mentions(c.Name) {
			tested = append(tested, c)
		}
	}
	for path, c := range contract.Walk(tested) {
		fmt.Fprintf(&key, "%q %s %t;", path, c.Type, relaxed)
	}
	compile, _ := s.matchers.LoadOrStore(key.String(), sync.OnceValues(func() (*matcher, error) {
		p, err := s.bind(tested, relaxed)
		if err != nil {
			return nil, err
		}
		return newMatcher(p, tested), nil
	}))
	return compile.(func() (*matcher, error))()
}
