package scan

import (
	"errors"

	"github.com/holonomy-go/holonomy/app/internal/snapshot"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/internal/access"
	"github.com/holonomy-go/holonomy/ports"
)

// A tableSchema is what a table's log says of all its files. It does not change.
type tableSchema struct {
	columns, partitions []contract.Column
	// spellings has the paths at every depth, by their folded keys.
	spellings map[string]contract.Path
	isSpelled map[string]bool // by their keys
}

// schemaOfTable refuses a filter on a column that the table lacks, though a file may have it.
func (o opener) schemaOfTable(files *snapshot.Snapshot) (*tableSchema, error) {
	t := &tableSchema{
		columns: o.tableColumns(nil, files.Table.Columns), partitions: o.tableColumns(nil, files.Partitions),
		spellings: map[string]contract.Path{}, isSpelled: map[string]bool{},
	}
	for path := range contract.Walk(t.columns) {
		t.spellings[contract.Fold(path.Key())] = path
		t.isSpelled[path.Key()] = true
	}
	if where := o.Query.Where; where != nil && where.Missing(t.columns) != nil {
		err := ports.Errorf(ports.ErrInvalid, "the filter tests %q, and the table has no column of that name",
			where.Missing(t.columns).String())
		return nil, access.InRequest(err)
	}
	return t, nil
}

// fit refuses a file whose column would be read as nulls for its letter case, which Delta ignores.
// It lets the log's partition values count, but not over a signed file's own: anyone may have written a log.
func (t *tableSchema) fit(f *openFile) error {
	for path := range contract.Walk(f.Footer.Columns) {
		if t.isSpelled[path.Key()] {
			continue
		}
		if spelling := t.spellings[contract.Fold(path.Key())]; spelling != nil {
			return ports.Errorf(errors.ErrUnsupported, "it spells the table's column %q as %q; "+
				"have another engine write it again", spelling.String(), path.String())
		}
	}
	for _, p := range t.partitions {
		if f.Has(p.Name) && !f.Footer.Signed {
			f.outranked = append(f.outranked, p.Name)
		}
	}
	return nil
}
