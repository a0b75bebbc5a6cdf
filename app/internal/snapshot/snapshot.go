// Package snapshot finds the files of a dataset at one moment, with their partition
// values. It goes by names, and opens no footer. Each kind of dataset has a file
// here, and [Take] chooses among them.
package snapshot

import (
	"cmp"
	"context"
	"errors"

	"github.com/holonomy-go/holonomy/app/internal/delta"
	"github.com/holonomy-go/holonomy/app/internal/objects"
	"github.com/holonomy-go/holonomy/app/internal/parquet"
	"github.com/holonomy-go/holonomy/app/internal/source"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/partition"
	"github.com/holonomy-go/holonomy/internal/remedy"
	"github.com/holonomy-go/holonomy/ports"
)

// A Snapshot is the files that a location stands for: itself, or those below it.
type Snapshot struct {
	// Root ends with a slash, unless it is the one file.
	Root  ports.Location
	Files []*File
	// Partitions are the columns that the files' directories name, once [Snapshot.Typed]
	// has read them, or that a table's log does.
	Partitions []contract.Column

	// Table is nil for a file or a plain directory.
	Table *Table

	// guessed are the partitions that are strings only for want of a declared type.
	guessed []string
}

// A File is one file of a Snapshot.
type File struct {
	At ports.Location
	// Name is below the root. It is empty if the file is the root.
	Name   string
	Size   int64
	Values partition.Values
	// Object is set if the file has been opened already.
	Object *objects.Object
	// Version, if set, is the only one that may be opened.
	Version string

	logged *delta.Add // in a table
}

func (f *File) String() string { return cmp.Or(f.Name, f.At.String()) }

// Open returns the file's object, and takes its absence for a change of the dataset.
func (f *File) Open(ctx context.Context, client *objects.Client) (*objects.Object, error) {
	if f.Object != nil {
		return f.Object, nil
	}
	o, err := client.Open(ctx, f.At)
	switch {
	case errors.Is(err, ports.ErrNotFound) && f.logged != nil:
		return nil, ports.Errorf(ports.ErrNotFound, "%s belongs to this version of its table, and is gone; "+
			"if it was vacuumed, read a later version", f.At)
	case errors.Is(err, ports.ErrNotFound):
		return nil, ports.Errorf(ports.ErrChanged,
			"%s was removed while its dataset was being read, or is a link to nothing", f.At)
	case err == nil && f.Version != "" && o.Version != f.Version:
		return nil, ports.Errorf(ports.ErrChanged, "%s was replaced while its dataset was being read", f.At)
	}
	return o, err
}

// Options govern [Take].
type Options struct {
	// AsFiles lists a table's files as if they were a plain directory.
	AsFiles bool
	// Version is the one of a table to take, and the newest by default.
	Version *int64
	// WithoutLinks gives a location's other name, under which it may lie inside a table.
	WithoutLinks func(ports.Location) ports.Location
	// Warn is called on the goroutine of Take.
	Warn func(string)
}

// Take costs one request for a file, and no listing. Only a table can have no files.
func Take(ctx context.Context, client *objects.Client, at ports.Location, opts Options) (*Snapshot, error) {
	s, err := take(ctx, client, at, opts)
	if err == nil && opts.Version != nil && s.Table == nil {
		return nil, ports.Errorf(ports.ErrInvalid, "%s is not read as a Delta table, so it has no versions", at)
	}
	return s, err
}

func take(ctx context.Context, client *objects.Client, at ports.Location, opts Options) (*Snapshot, error) {
	root := at.Join("")
	absent := ports.Errorf(ports.ErrNotFound, "there is no Parquet file below %s", root)
	if !at.IsDir() {
		s, err := ofFile(ctx, client, at)
		if !errors.Is(err, ports.ErrNotFound) {
			return s, err
		}
		absent = err
	}
	if !opts.AsFiles {
		s, err := ofDeltaTable(ctx, client, root, opts.Version)
		if s != nil || err != nil {
			return s, err
		}
	}
	s, err := ofDirectory(ctx, client, root, opts)
	if err != nil {
		return nil, err
	}
	if len(s.Files) == 0 {
		return nil, absent
	}
	return s, nil
}

func ofFile(ctx context.Context, client *objects.Client, at ports.Location) (*Snapshot, error) {
	o, err := client.Open(ctx, at)
	if err != nil {
		return nil, err
	}
	// A file such as a.csv would otherwise pass for damaged Parquet.
	format, err := source.Detect(at.Path, "")
	if err == nil && format != source.Parquet && !parquet.IsMagic(o.Tail[max(0, len(o.Tail)-4):]) {
		err := ports.Errorf(ports.ErrInvalid, "%s is not Parquet; to convert it, give it a contract and write it", at)
		return nil, remedy.With(err, remedy.ConvertToParquet)
	}
	return &Snapshot{Root: at, Files: []*File{{At: at, Size: o.Size, Object: o}}}, nil
}
