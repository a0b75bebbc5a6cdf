package erase

import (
	"bytes"
	"context"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/holonomy-go/holonomy/app/internal/columns"
	"github.com/holonomy-go/holonomy/app/internal/mention"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/filter"
	"github.com/holonomy-go/holonomy/domain/scalar"
	"github.com/holonomy-go/holonomy/internal/access"
	"github.com/holonomy-go/holonomy/internal/calendar"
)

// A verdict on a row. A bad row may have only text where a tested value would be.
// The text can show that the row has a value, and can show nothing else.
type verdict = byte

const (
	no verdict = iota
	unknown
	yes
)

// A matcher is a subject, compiled for some types.
type matcher struct {
	predicate *filter.Predicate
	columns   []contract.Column
	root      *test
}

// A test is a part of the predicate.
type test struct {
	*filter.Predicate
	parts []*test
	// For a test of a column, passes judges its values, and texts are those that name a row.
	passes, isNull columns.Filter
	texts          func() mention.Texts
}

func newMatcher(p *filter.Predicate, tested []contract.Column) *matcher {
	return &matcher{predicate: p, columns: tested, root: newTest(p)}
}

func newTest(p *filter.Predicate) *test {
	t := &test{Predicate: p}
	for _, part := range p.Parts {
		t.parts = append(t.parts, newTest(part))
	}
	if p.Column != nil {
		t.passes = columns.NewFilter(p)
		t.isNull = columns.NewFilter(&filter.Predicate{Op: filter.IsNull, Column: p.Column, Type: p.Type})
		t.texts = sync.OnceValue(func() mention.Texts { return mention.NewTexts(textsOf(p)) })
	}
	return t
}

// mayMatchIn judges a file by its partition values.
func (m *matcher) mayMatchIn(f File) bool {
	isTested := func(p contract.Column) bool { return m.predicate.Tests(contract.Path{p.Name}) }
	if !slices.ContainsFunc(f.Partitions, isTested) {
		return true
	}
	return m.predicate.MayMatch(func(column contract.Path, _ scalar.Type) filter.Stats {
		isPartition := slices.ContainsFunc(f.Partitions, func(p contract.Column) bool { return p.Name == column[0] })
		if isPartition && !f.Has(column[0]) {
			return filter.Constant(f.Values[column[0]])
		}
		return filter.Stats{}
	})
}

// judge takes the notes of a quarantine, or nil.
func (m *matcher) judge(ctx context.Context, batch arrow.RecordBatch, notes *notes) []verdict {
	return m.root.judge(ctx, batch, notes)
}

func (t *test) judge(ctx context.Context, batch arrow.RecordBatch, notes *notes) []verdict {
	if t.Column != nil {
		return t.judgeColumn(ctx, batch, notes)
	}
	start, join := yes, both
	if t.Op == filter.Any {
		start, join = no, either
	}
	verdicts := bytes.Repeat([]verdict{start}, int(batch.NumRows()))
	for _, part := range t.parts {
		for row, v := range part.judge(ctx, batch, notes) {
			verdicts[row] = join(verdicts[row], v)
		}
	}
	return verdicts
}

func either(a, b verdict) verdict { return max(a, b) }

func both(a, b verdict) verdict { return min(a, b) }

func (t *test) judgeColumn(ctx context.Context, batch arrow.RecordBatch, notes *notes) []verdict {
	verdicts := make([]verdict, batch.NumRows())
	t.passes(ctx, batch, verdicts)
	for row := range verdicts {
		verdicts[row] *= yes
	}
	if notes == nil {
		return verdicts
	}
	nulls := make([]byte, len(verdicts))
	t.isNull(ctx, batch, nulls)
	for row, typed := range verdicts {
		verdicts[row] = t.judgeNotes(notes.Row(row), typed, nulls[row] == 1)
	}
	return verdicts
}

// judgeNotes takes the verdict on a bad row's typed value, which is null if its cell could not be read.
func (t *test) judgeNotes(cells []mention.Cell, typed verdict, isNull bool) verdict {
	namesValues := t.Op == filter.In && !t.Negated
	if namesValues && t.texts().NameRow(cells, t.Column, t.Type) {
		return yes
	}
	isUnread := isNull && slices.ContainsFunc(cells, func(c mention.Cell) bool {
		return c.Column == "" || c.Column == t.Column[0]
	})
	if isUnread && !namesValues {
		return unknown
	}
	return typed
}

// notes are the texts of a quarantine's batch.
type notes struct {
	names []string
	texts []*array.String
}

func notesOf(batch arrow.RecordBatch) *notes {
	n := &notes{}
	for i, column := range batch.Columns() {
		switch batch.ColumnName(i) {
		case access.RawNote:
			n.names = append(n.names, "")
			n.texts = append(n.texts, column.(*array.String))
		case access.TextNote:
			for j, field := range column.DataType().(*arrow.StructType).Fields() {
				n.names = append(n.names, field.Name)
				n.texts = append(n.texts, column.(*array.Struct).Field(j).(*array.String))
			}
		}
	}
	return n
}

// shareWith gives each period the text of the column that it is worked out from.
func (n *notes) shareWith(periods []calendar.Period) {
	for _, period := range periods {
		if i := slices.Index(n.names, period.Of); i >= 0 {
			n.names = append(n.names, period.Column().Name)
			n.texts = append(n.texts, n.texts[i])
		}
	}
}

// Row returns the texts that one row has.
func (n *notes) Row(row int) (cells []mention.Cell) {
	for i, texts := range n.texts {
		if texts.IsValid(row) {
			cells = append(cells, mention.Cell{Column: n.names[i], Text: texts.Value(row)})
		}
	}
	return cells
}
