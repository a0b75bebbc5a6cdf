package cast

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/holonomy-go/holonomy/app/internal/columns"
	"github.com/holonomy-go/holonomy/app/internal/schema"
	"github.com/holonomy-go/holonomy/app/internal/source"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/ports"
)

// maxPartCells bounds the faults of a part, each of which is far larger than its value.
const maxPartCells = 128 << 10

// Batch casts rows to a contract's columns, and gives them to next in parts, which it must
// retain to keep. A column that cannot be cast is left as it is, for the checks to refuse.
func Batch(
	mem memory.Allocator, rows arrow.RecordBatch, wanted []contract.Column, next func(source.Batch) error,
) error {
	c := newCaster(mem, rows, wanted)
	if len(c.plans) == 0 && len(c.empty) == 0 {
		return next(source.Batch{Rows: rows})
	}
	castPart := func(part arrow.RecordBatch) error {
		batch, err := c.cast(part)
		if err != nil {
			return err
		}
		defer batch.Rows.Release()
		return next(batch)
	}
	if rows.NumRows() == 0 {
		return castPart(rows)
	}
	for start := int64(0); start < rows.NumRows(); start += c.mostRows {
		window := rows.NewSlice(start, min(start+c.mostRows, rows.NumRows()))
		err := inParts(window, c.to, func(part arrow.RecordBatch) error { return inParts(part, c.from, castPart) })
		window.Release()
		if err != nil {
			return err
		}
	}
	return nil
}

// inParts cuts rows by the size that they have in the types of a schema.
func inParts(rows arrow.RecordBatch, as *arrow.Schema, each func(arrow.RecordBatch) error) error {
	for part := range columns.Split(rows, as, columns.MaxPartBytes) {
		if part.Bytes > columns.MaxRowBytes {
			return ports.Errorf(ports.ErrInvalid,
				"a row to be cast is larger than the limit of %d MiB", columns.MaxRowBytes>>20)
		}
		slice := rows.NewSlice(int64(part.Start), int64(part.Start+part.Rows))
		err := each(slice)
		slice.Release()
		if err != nil {
			return err
		}
	}
	return nil
}

// A caster casts the parts of one batch.
type caster struct {
	mem memory.Allocator
	// from and to have a field for each of the plans.
	plans    []*plan
	from, to *arrow.Schema
	// empty are the columns that have another type than the contract's, and no value.
	empty    []int
	mostRows int64
}

func newCaster(mem memory.Allocator, rows arrow.RecordBatch, wanted []contract.Column) *caster {
	c := &caster{mem: mem}
	byName := make(map[string][]contract.Column, len(wanted))
	for i, want := range wanted {
		byName[want.Name] = wanted[i : i+1]
	}
	var from, to []contract.Column
	for i, actual := range schema.Columns(rows.Schema().Fields()) {
		want := byName[actual.Name]
		if want == nil || len(rows.Schema().FieldIndices(actual.Name)) > 1 {
			continue
		}
		if column := rows.Column(i); column.NullN() == column.Len() && !actual.Type.Same(want[0].Type) {
			c.empty = append(c.empty, i)
			continue
		}
		if p := newPlan(nil, actual, want); p.changes && isPlain(actual) {
			c.plans = append(c.plans, p)
			from = append(from, p.from)
			to = append(to, p.to)
		}
	}
	c.from = schema.Arrow(from)
	c.to = schema.Arrow(to)
	c.mostRows = 1 + maxPartCells/int64(1+len(contract.Leaves(to)))
	return c
}

func (c *caster) cast(part arrow.RecordBatch) (source.Batch, error) {
	n := int(part.NumRows())
	plain, err := columns.Conform(c.mem, c.from, part, 0, n)
	if err != nil {
		return source.Batch{}, err
	}
	defer plain.Release()
	fields := part.Schema().Fields()
	arrays := slices.Clone(part.Columns())
	for _, at := range c.empty {
		fields[at] = arrow.Field{Name: fields[at].Name, Type: arrow.Null, Nullable: true}
		arrays[at] = array.NewNull(n)
	}
	var faults []source.Fault
	for i, p := range c.plans {
		converted, found := p.castColumn(c.mem, plain.Column(i))
		defer converted.Release()
		at := part.Schema().FieldIndices(p.from.Name)[0]
		fields[at] = c.to.Field(i)
		arrays[at] = converted
		faults = append(faults, found...)
	}
	slices.SortStableFunc(faults, func(a, b source.Fault) int { return a.Row - b.Row })
	rows := array.NewRecordBatch(arrow.NewSchema(fields, nil), arrays, int64(n))
	return source.Batch{Rows: rows, Faults: faults}, nil
}
