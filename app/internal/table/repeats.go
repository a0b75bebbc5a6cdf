package table

import (
	"context"
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/holonomy-go/holonomy/app/internal/columns"
	"github.com/holonomy-go/holonomy/app/internal/datafile"
	"github.com/holonomy-go/holonomy/app/internal/delta"
	"github.com/holonomy-go/holonomy/app/internal/parquet"
	"github.com/holonomy-go/holonomy/app/internal/schema"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/scalar"
	"github.com/holonomy-go/holonomy/internal/access"
	"github.com/holonomy-go/holonomy/ports"
)

// checkRepeatsDirectory is for a file that stores a partition column too, as Polars' do. A table shows the
// directory's value in its place, so every row must have that. Statistics cannot tell: writers miscount nulls.
func checkRepeatsDirectory(ctx context.Context, f *datafile.File, partition contract.Column, v *scalar.Value) error {
	differs := ports.Errorf(ports.ErrInvalid, "%s has a column %q of its own, which may differ from its directory, "+
		"and a table would show only the directory's value; load the files into a new table",
		f.Location, partition.Name)
	leaf := slices.IndexFunc(f.Leaves, func(l access.Leaf) bool {
		return slices.Equal(l.Path, contract.Path{partition.Name})
	})
	if leaf < 0 || f.Leaves[leaf].Encrypted {
		return differs
	}
	inLog, err := delta.FormatPartitionValue(partition, v)
	if err != nil {
		return err
	}
	own := slices.IndexFunc(f.Footer.Columns, func(c contract.Column) bool { return c.Name == partition.Name })
	c := constantColumn{file: f, leaf: leaf, column: f.Footer.Columns[own]}
	c.value, err = delta.ParsePartitionValue(c.column, inLog) // the table takes the file's type
	if err != nil {
		return differs
	}
	for group := range f.Footer.Groups() {
		err := c.checkGroup(ctx, group)
		if errors.Is(err, errNotConstant) {
			return differs
		} else if err != nil {
			return f.Wrap(err)
		}
	}
	return nil
}

// A constantColumn is a plaintext column that should have one value, or null, in every row.
type constantColumn struct {
	file   *datafile.File
	leaf   int
	column contract.Column
	value  *scalar.Value
}

var errNotConstant = errors.New("a row has another value")

func (c constantColumn) checkGroup(ctx context.Context, group int) error {
	const fetchedAtOnce = 16 << 20
	chunk, err := c.file.Footer.Chunk(group, c.leaf, nil)
	if err != nil {
		return err
	}
	chunks := []*parquet.Chunk{chunk}
	if err := c.file.Fetch(ctx, chunks, fetchedAtOnce); err != nil {
		return err
	}
	batches := c.file.Decode(ctx, group, chunks, memory.DefaultAllocator)
	defer batches.Close()
	return datafile.EachBatch(ctx, batches, c.checkBatch)
}

func (c constantColumn) checkBatch(batch arrow.RecordBatch) error {
	rows := int(batch.NumRows())
	plain, err := columns.Conform(memory.DefaultAllocator, schema.Arrow([]contract.Column{c.column}), batch, 0, rows)
	if err != nil {
		return err
	}
	defer plain.Release()
	if !c.holdsFor(plain.Column(0)) {
		return errNotConstant
	}
	return nil
}

func (c constantColumn) holdsFor(values arrow.Array) bool {
	if c.value == nil {
		return values.NullN() == values.Len()
	}
	wanted := columns.Constant(memory.DefaultAllocator, c.column.Type, *c.value, values.Len())
	defer wanted.Release()
	return array.Equal(values, wanted)
}
