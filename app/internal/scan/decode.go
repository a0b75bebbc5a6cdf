package scan

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/holonomy-go/holonomy/app/internal/budget"
	"github.com/holonomy-go/holonomy/app/internal/columns"
	"github.com/holonomy-go/holonomy/app/internal/parallel"
	"github.com/holonomy-go/holonomy/app/internal/parquet"
)

// decode is the last stage of a scan. Each task has a goroutine of its own.
func (s *Scan) decode(ctx context.Context, t *task) error {
	if t.rows == nil {
		return nil
	}
	for _, c := range t.chunks { // pages are decompressed outside the allocator
		budget.Take(ctx, c.UncompressedLength())
	}
	group := t.file.Decode(ctx, t.group, t.chunks, budget.Allocator(ctx, s.opts.Allocator))
	defer group.Close()
	group.Only(t.rows)
	if s.opts.SourceOf == nil {
		group.CheckValues()
	}
	for {
		decoded, err := group.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return withNextStep(err)
		}
		batch, err := s.show(ctx, t.file, decoded)
		decoded.Release()
		if err != nil {
			return err
		}
		if batch.NumRows() == 0 {
			batch.Release()
			continue
		}
		if err := parallel.Send(ctx, t.batches, batch); err != nil {
			batch.Release()
			return err
		}
	}
}

func withNextStep(err error) error {
	if errors.Is(err, parquet.ErrInt96Range) {
		return fmt.Errorf("%w; convert the file under a contract that says timestamp_us", err)
	}
	return err
}

// show turns a batch as one file has it into what the reader gets.
func (s *Scan) show(ctx context.Context, f *openFile, decoded arrow.RecordBatch) (arrow.RecordBatch, error) {
	mem := s.opts.Allocator
	stored, err := s.unify(f, decoded, s.storedSchema)
	if err != nil {
		return nil, err
	}
	defer stored.Release()
	allowed, err := s.allowed[f.schema].Hide(ctx, mem, s.storedSchema, stored)
	if err != nil {
		return nil, err
	}
	defer allowed.Release()
	masked, err := s.masker.Apply(mem, allowed)
	if err != nil {
		return nil, err
	}
	defer masked.Release()
	return s.where.Apply(ctx, mem, s.shownSchema, masked)
}

// unify gives a file's batch the dataset's types, its partition values, and nulls for what it lacks.
func (s *Scan) unify(f *openFile, decoded arrow.RecordBatch, to *arrow.Schema) (arrow.RecordBatch, error) {
	mem, rows := s.opts.Allocator, int(decoded.NumRows())
	var fields []arrow.Field
	var arrays []arrow.Array
	add := func(name string, arr arrow.Array) {
		fields = append(fields, arrow.Field{Name: name, Type: arr.DataType(), Nullable: true})
		arrays = append(arrays, arr)
	}
	for i, column := range decoded.Columns() {
		name := decoded.ColumnName(i)
		if len(s.view.Allowed) > 1 { // the files have several schemas
			wide, err := columns.Widen(mem, column, s.stored[name])
			if err != nil {
				return nil, err
			}
			defer wide.Release()
			column = wide
		}
		add(name, column)
	}
	for _, p := range s.dataset.partitions {
		if !to.HasField(p.Name) {
			continue
		}
		as := s.stored[p.Name].Type
		if value := s.partitionValue(f, p.Name, as); value != nil {
			constant := columns.Constant(mem, as, *value, rows)
			defer constant.Release()
			add(p.Name, constant)
		}
	}
	batch := array.NewRecordBatch(arrow.NewSchema(fields, nil), arrays, int64(rows))
	defer batch.Release()
	return columns.Conform(mem, to, batch, 0, rows)
}
