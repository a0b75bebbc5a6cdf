package scan

import (
	"context"
	"slices"

	"github.com/holonomy-go/holonomy/app/internal/datafile"
	"github.com/holonomy-go/holonomy/app/internal/snapshot"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/scalar"
	"github.com/holonomy-go/holonomy/internal/access"
)

// An opener opens one file at a time, on any goroutine.
type opener struct {
	Options
	// int96 is the unit of the INT96 timestamps that no contract gives one.
	int96 scalar.Unit
	// inTable and inContract have the timestamps among Types and in SourceOf, by their paths' keys.
	inTable, inContract map[string]scalar.Type
	// table is set if a log names the files.
	table *tableSchema
}

func newOpener(opts Options, int96 scalar.Unit) opener {
	o := opener{Options: opts, int96: int96, inTable: timestampsOf(opts.Types)}
	if opts.SourceOf != nil {
		o.inContract = timestampsOf(opts.SourceOf.Columns)
	}
	return o
}

// An openFile has had its footer verified, and has been admitted.
type openFile struct {
	*datafile.File
	entry      *snapshot.File
	protection access.File
	// excused is why a read would refuse a file that a write takes as its source.
	excused error
	// schema is the number of its schema in the survey.
	schema int
	// outranked are its own columns in whose place a table's log has a partition value.
	outranked []string
}

// hasOwn reports whether a top-level column's values come from the file.
func (f *openFile) hasOwn(column string) bool {
	return f.Has(column) && !slices.Contains(f.outranked, column)
}

// columns returns those whose values come from the file, and then the other partitions.
func (f *openFile) columns(partitions []contract.Column) []contract.Column {
	columns := f.Columns(partitions)
	for _, p := range partitions {
		if slices.Contains(f.outranked, p.Name) {
			columns[slices.IndexFunc(columns, func(c contract.Column) bool { return c.Name == p.Name })] = p
		}
	}
	return columns
}

func (o opener) open(ctx context.Context, entry *snapshot.File) (*openFile, error) {
	object, err := entry.Open(ctx, o.Objects)
	if err != nil {
		return nil, err
	}
	f := &openFile{entry: entry}
	f.File, err = datafile.Open(ctx, object, o.Keys)
	if err != nil {
		return nil, err
	}
	registered, err := o.Registered(ctx, entry.At)
	if err != nil {
		return nil, f.Wrap(err)
	}
	f.protection = access.File{
		Leaves: f.Leaves, Periods: f.Label.Periods, Signed: f.Footer.Signed, Registered: registered,
	}
	f.excused, err = o.Grant.Admit(f.protection)
	if err != nil {
		return nil, f.Wrap(err)
	}
	o.typeTimestamps(f)
	if o.table != nil {
		if err := o.table.fit(f); err != nil {
			return nil, f.Wrap(err)
		}
	}
	return f, nil
}

// partitionLeaves returns the partitions that the file has no column for, with the tags that it records for them.
func (f *openFile) partitionLeaves(partitions []contract.Column) (leaves []access.Leaf) {
	recorded := f.Label.PartitionColumns()
	for _, p := range partitions {
		if f.hasOwn(p.Name) {
			continue
		}
		leaf := access.Leaf{Path: contract.Path{p.Name}}
		if i := slices.IndexFunc(recorded, func(c contract.Column) bool { return c.Name == p.Name }); i >= 0 {
			leaf.Tags = recorded[i].Tags
		}
		leaves = append(leaves, leaf)
	}
	return leaves
}

// typePartitions reads a snapshot's directories by the contracts' types, and by those that a job recorded.
func (o opener) typePartitions(ctx context.Context, files *snapshot.Snapshot) (*snapshot.Snapshot, []string, error) {
	if !files.Root.IsDir() || files.Table != nil {
		return files, nil, nil
	}
	registered, err := o.Registered(ctx, files.Root)
	if err != nil {
		return nil, nil, err
	}
	var declared []contract.Column
	for _, c := range []*contract.Contract{o.SourceOf, registered} {
		if c != nil {
			declared = append(declared, c.Columns...)
		}
	}
	recorded, err := recordedPartitions(files, func(entry *snapshot.File) (*datafile.File, error) {
		f, err := o.open(ctx, entry)
		if err != nil {
			return nil, err
		}
		return f.File, nil
	})
	if err != nil {
		return nil, nil, err
	}
	typed, warnings := files.Typed(declared, recorded)
	return typed, warnings, nil
}

// recordedPartitions returns the types that a job recorded in the first partitioned
// file that can be believed. One that cannot is reported if its rows are wanted.
func recordedPartitions(
	files *snapshot.Snapshot, open func(*snapshot.File) (*datafile.File, error),
) ([]contract.Column, error) {
	const mostTries = 8
	var failures []error
	for _, entry := range files.Files {
		if !entry.InPartition() {
			continue
		}
		f, err := open(entry)
		if err == nil {
			entry.Object = f.Object // which saves its next opening a request
			return f.Label.PartitionColumns(), nil
		}
		failures = append(failures, err)
		if len(failures) == mostTries {
			break
		}
	}
	if failures != nil {
		return nil, failures[0]
	}
	return nil, nil
}
