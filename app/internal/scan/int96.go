package scan

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/holonomy-go/holonomy/app/internal/parquet"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/scalar"
)

func timestampsOf(columns []contract.Column) map[string]scalar.Type {
	types := map[string]scalar.Type{}
	for path, c := range contract.Walk(columns) {
		if c.Type.Kind == scalar.Timestamp {
			types[path.Key()] = c.Type
		}
	}
	return types
}

// typeTimestamps settles what a file leaves open. INT96 has no unit of its own, and
// in a table the schema says whether a timestamp is an instant, whatever its writer noted.
func (o opener) typeTimestamps(f *openFile) {
	if len(o.inTable) == 0 && !slices.ContainsFunc(f.Footer.Leaves, (*parquet.Leaf).IsInt96) {
		return
	}
	f.Footer = f.Footer.WithTimestamps(func(l *parquet.Leaf) (scalar.Unit, string) {
		inContract, isDeclared := o.inContract[l.Path.Key()]
		inTable, isInTable := o.inTable[l.Path.Key()]
		switch {
		case isInTable:
			return inTable.Unit, o.zoneOf(l.Path)
		case isDeclared:
			return inContract.Unit, l.Type.Timezone
		}
		return min(l.Type.Unit, o.int96), l.Type.Timezone
	})
}

// zoneOf gives a table's instants the zone of the contract that they are checked against, since a table keeps none.
func (o opener) zoneOf(path contract.Path) string {
	zone := o.inTable[path.Key()].Timezone
	if zone == "" {
		return ""
	}
	return cmp.Or(o.inContract[path.Key()].Timezone, zone)
}

// tableColumns returns a table's schema, with the zones that its files are read in.
func (o opener) tableColumns(parent contract.Path, columns []contract.Column) []contract.Column {
	columns = slices.Clone(columns)
	for i := range columns {
		c := &columns[i]
		c.Children = o.tableColumns(parent.Child(c.Name), c.Children)
		c.Type.Timezone = o.zoneOf(parent.Child(c.Name))
	}
	return columns
}

// outgrowsNanoseconds tries the first rows of the first files. A date such as
// 9999-12-31, which stands for "never", is usually among them if it is anywhere.
func (d *dataset) outgrowsNanoseconds(ctx context.Context) bool {
	const filesTried = 8
	if d.SourceOf != nil || d.Types != nil || !d.Grant.MaySampleRows() {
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
