package write

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/holonomy-go/holonomy/app/internal/check"
	"github.com/holonomy-go/holonomy/app/internal/columns"
	"github.com/holonomy-go/holonomy/app/internal/schema"
	"github.com/holonomy-go/holonomy/app/internal/source"
	"github.com/holonomy-go/holonomy/internal/access"
)

// A Quarantine writes one source's bad rows to one file, as [access.Quarantine]
// describes it. With no bad row there is no file. It serves one goroutine at a time,
// and its owner must call Commit and, unless all goes well, Discard.
type Quarantine struct {
	ctx         context.Context
	plan        Plan
	place       Place
	source      string
	data, notes *arrow.Schema
	withheld    map[string]bool

	files fileSet
	file  *File
	rows  int64
}

// NewQuarantine takes the plan of the source's other files, and the name that the source is to have in the notes.
func NewQuarantine(ctx context.Context, plan Plan, rules *access.Quarantine, place Place, source string) *Quarantine {
	plan.Protection = rules.Protection
	return &Quarantine{
		ctx: ctx, plan: plan, place: place, source: strings.ToValidUTF8(source, "\uFFFD"),
		data: schema.Arrow(rules.Data), notes: schema.Arrow(rules.Notes), withheld: rules.Withheld,
	}
}

// Write stores the bad rows of a part.
func (q *Quarantine) Write(part arrow.RecordBatch, bad []check.BadRow) (err error) {
	if q.file == nil {
		q.file, err = q.files.create(q.ctx, q.plan, q.place)
		if err != nil {
			return err
		}
	}
	rows := make([]int, len(bad))
	for i, r := range bad {
		rows[i] = r.Index
	}
	data, err := columns.Take(q.plan.Allocator, q.data, part, rows)
	if err != nil {
		return err
	}
	defer data.Release()
	notes := q.describe(bad)
	defer notes.Release()
	fields := slices.Concat(q.data.Fields(), q.notes.Fields())
	arrays := slices.Concat(data.Columns(), notes.Columns())
	both := array.NewRecordBatch(arrow.NewSchema(fields, nil), arrays, data.NumRows())
	defer both.Release()
	q.rows += both.NumRows()
	return q.file.Write(both)
}

func (q *Quarantine) describe(bad []check.BadRow) arrow.RecordBatch {
	b := array.NewRecordBuilder(q.plan.Allocator, q.notes)
	defer b.Release()
	cells := b.Field(4).(*array.StructBuilder)
	for _, r := range bad {
		b.Field(0).(*array.StringBuilder).Append(q.source)
		b.Field(1).(*array.Int64Builder).Append(r.Row)
		b.Field(2).(*array.Int64Builder).AppendValues([]int64{r.Line}, []bool{r.Line > 0})
		b.Field(3).(*array.StringBuilder).Append(strings.Join(r.Reasons, "; "))
		cells.Append(true)
		for i, f := range cells.Type().(*arrow.StructType).Fields() {
			q.appendText(cells.FieldBuilder(i).(*array.StringBuilder), r, f.Name)
		}
		q.appendText(b.Field(5).(*array.StringBuilder), r, "")
	}
	return b.NewRecordBatch()
}

// appendText adds the text of a cell that could not be read or, for "", of the whole row.
func (q *Quarantine) appendText(to *array.StringBuilder, r check.BadRow, cell string) {
	i := slices.IndexFunc(r.Faults, func(f source.Fault) bool { return f.Cell == cell })
	switch {
	case i < 0 || q.withheld[cell]:
		to.AppendNull()
	case utf8.ValidString(r.Faults[i].Text):
		to.Append(r.Faults[i].Text)
	default:
		to.Append(strconv.Quote(r.Faults[i].Text))
	}
}

// Rows counts the bad rows so far.
func (q *Quarantine) Rows() int64 { return q.rows }

// Commit returns the zero value if there is no file.
func (q *Quarantine) Commit() (Written, error) {
	if q.file == nil {
		return Written{}, nil
	}
	return q.files.commit(q.file)
}

// Discard removes the file, committed or not.
func (q *Quarantine) Discard() error { return q.files.discard(q.ctx) }
