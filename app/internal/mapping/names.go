package mapping

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/holonomy-go/holonomy/app/internal/check"
	"github.com/holonomy-go/holonomy/app/internal/source"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/internal/access"
	"github.com/holonomy-go/holonomy/ports"
)

// errNothingLeft keeps the wrong file from being written as rows of nulls.
var errNothingLeft = access.InRequest(ports.Errorf(ports.ErrInvalid,
	"every column of the source is ignored, or is not in the contract; rename those that belong in it"))

// maxWarnedBytes bounds the names that are warned of, since each batch of a Writer can bring new ones.
const maxWarnedBytes = 64 << 10

// nameOf returns the contract's name for a column of the source, and false if that is ignored.
func nameOf(names source.Names, inSource string) (name string, isKept bool) {
	return cmp.Or(names.Rename[inSource], inSource), !slices.Contains(names.Ignore, inSource)
}

// Draft returns the columns of typed input under their new names, and without the ignored ones.
func Draft(columns []contract.Column, names source.Names) (drafted []contract.Column, err error) {
	for _, c := range columns {
		if name, isKept := nameOf(names, c.Name); isKept {
			c.Name = name
			drafted = append(drafted, c)
		}
	}
	return drafted, names.Validate()
}

// AsInSource returns the contract under the names that its columns have in the source.
func (s *Step) AsInSource() *contract.Contract {
	renamed := s.opts.Names.Rename
	c := *s.contract
	isRenamed := func(c contract.Column) bool { return renamed[c.Name] != "" }
	c.Columns = slices.DeleteFunc(slices.Clone(c.Columns), isRenamed)
	for _, old := range slices.Sorted(maps.Keys(renamed)) {
		if want := s.wanted[renamed[old]]; want != nil {
			column := *want
			column.Name = old
			c.Columns = append(c.Columns, column)
		}
	}
	return &c
}

// Choose returns those of a source's columns that have to be read, or nil for all of them.
func (s *Step) Choose(inSource []string) (chosen []string, err error) {
	var names []string
	for _, old := range inSource {
		if name, isKept := nameOf(s.opts.Names, old); isKept {
			chosen = append(chosen, old)
			names = append(names, name)
		}
	}
	if s.opts.Transform == nil { // which may need the extra ones
		isExtra := s.extrasAmong(names)
		chosen = slices.DeleteFunc(chosen, func(old string) bool {
			name, _ := nameOf(s.opts.Names, old)
			return isExtra[name]
		})
	}
	switch len(chosen) {
	case len(inSource):
		return nil, nil
	case 0:
		return nil, errNothingLeft
	}
	return chosen, nil
}

// extrasAmong returns the columns to leave out for not being in the contract, and warns of each once. One that
// only spells a missing column in another way is no extra: leaving it out would lose that column's values.
func (s *Step) extrasAmong(names []string) map[string]bool {
	if !s.opts.Names.IgnoresExtra() {
		return nil
	}
	isExtra := map[string]bool{}
	var news []string
	for _, name := range names {
		near := s.folded[contract.Fold(name)]
		if s.wanted[name] != nil || (near != nil && !slices.Contains(names, near.Name)) {
			continue
		}
		isExtra[name] = true
		if !s.warned[name] && s.warnedBytes < maxWarnedBytes && !check.IsUnnamedIndex(contract.Column{Name: name}) {
			s.warned[name] = true
			s.warnedBytes += len(name)
			news = append(news, name)
		}
	}
	if news != nil {
		s.opts.Warn(fmt.Sprintf("these columns are not in the contract, and are left out: %q", news))
	}
	return isExtra
}

func (s *Step) rename(rows arrow.RecordBatch) (arrow.RecordBatch, error) {
	names := s.opts.Names
	if s.opts.IsText || len(names.Rename)+len(names.Ignore) == 0 {
		rows.Retain()
		return rows, nil
	}
	return project(rows, func(old string) (string, bool) { return nameOf(names, old) })
}

func (s *Step) dropExtras(rows arrow.RecordBatch) (arrow.RecordBatch, error) {
	if !s.opts.Names.IgnoresExtra() {
		rows.Retain()
		return rows, nil
	}
	var names []string
	for _, f := range rows.Schema().Fields() {
		names = append(names, f.Name)
	}
	isExtra := s.extrasAmong(names)
	return project(rows, func(name string) (string, bool) { return name, !isExtra[name] })
}

// project shares the arrays of the columns that it keeps.
func project(rows arrow.RecordBatch, choose func(old string) (name string, isKept bool)) (arrow.RecordBatch, error) {
	var fields []arrow.Field
	var arrays []arrow.Array
	for i, f := range rows.Schema().Fields() {
		if name, isKept := choose(f.Name); isKept {
			f.Name = name
			fields = append(fields, f)
			arrays = append(arrays, rows.Column(i))
		}
	}
	if fields == nil && rows.NumCols() > 0 {
		return nil, errNothingLeft
	}
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), arrays, rows.NumRows()), nil
}
