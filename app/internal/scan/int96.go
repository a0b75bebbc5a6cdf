package scan

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/holonomy-go/holonomy/app/internal/parquet"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/scalar"
)

// typeInt96 gives a file's INT96 timestamps, which have no unit of their own, the
// one that a contract has for them.
func (o opener) typeInt96(f *openFile) {
	if !slices.ContainsFunc(f.Footer.Leaves, (*parquet.Leaf).IsInt96) {
		return
	}
	declared := map[string]scalar.Type{}
	if o.SourceOf != nil {
		for path, c := range contract.Walk(o.SourceOf.Columns) {
			declared[path.Key()] = c.Type
		}
	}
	f.Footer = f.Footer.WithInt96Units(func(l *parquet.Leaf) scalar.Unit {
		if t := declared[l.Path.Key()]; t.Kind == scalar.Timestamp {
			return t.Unit
		}
		return min(l.Type.Unit, o.int96)
	})
}

// outgrowsNanoseconds tries the first rows of the first files. A date such as
// 9999-12-31, which stands for "never", is usually among them if it is anywhere.
func (d *dataset) outgrowsNanoseconds(ctx context.Context) bool {
	const filesTried = 8
	if d.SourceOf != nil || !d.Grant.MaySampleRows() {
		return false
	}
	return slices.ContainsFunc(d.files[:min(len(d.files), filesTried)], func(s *surveyedFile) bool {
		// Any other error is reported when the file's turn comes.
		return s.kept != nil && errors.Is(d.tryInt96(ctx, s.kept), parquet.ErrInt96Range)
	})
}

// tryInt96 decodes the first batch of the wanted plaintext INT96 columns.
func (d *dataset) tryInt96(ctx context.Context, f *openFile) error {
	const bytesTried = 1 << 20
	var chunks []*parquet.Chunk
	for i, l := range f.Footer.Leaves {
		if !l.IsInt96() || f.Leaves[i].Encrypted || f.Footer.Groups() == 0 || !d.mayWant(l.Path[0]) {
			continue
		}
		chunk, err := f.Footer.Chunk(0, i, nil)
		if err != nil {
			return err
		}
		chunks = append(chunks, chunk)
	}
	if chunks == nil {
		return nil
	}
	if err := f.Fetch(ctx, chunks, bytesTried); err != nil {
		return err
	}
	group := f.Decode(ctx, 0, chunks, d.Allocator)
	defer group.Close()
	batch, err := group.Next()
	if err == nil {
		batch.Release()
	}
	return err
}

func (d *dataset) mayWant(column string) bool {
	names := func(name string) bool { return strings.HasPrefix(name+".", column+".") }
	isTested := d.Query.Where != nil && d.Query.Where.Mentions(column)
	return len(d.Query.Columns) == 0 || slices.ContainsFunc(d.Query.Columns, names) || isTested
}
