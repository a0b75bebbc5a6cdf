package scan

import (
	"context"
	"iter"

	"github.com/holonomy-go/holonomy/app/internal/datafile"
	"github.com/holonomy-go/holonomy/app/internal/objects"
	"github.com/holonomy-go/holonomy/app/internal/parallel"
	"github.com/holonomy-go/holonomy/app/internal/snapshot"
	"github.com/holonomy-go/holonomy/domain/contract"
)

// A Footer is what became of peeking at one file: either File or Err is set.
type Footer struct {
	Entry *snapshot.File
	File  *datafile.File
	Err   error
}

// Footers reads every file's footer and no data, in order. It uses keys only for an
// encrypted footer, and so verifies no plaintext one. A file that cannot be read does not end it.
// declared has the types of the partitions, where a contract gives them.
func Footers(
	ctx context.Context, client *objects.Client, files *snapshot.Snapshot, keys datafile.Keys,
	declared []contract.Column,
) (partitions []contract.Column, footers iter.Seq2[Footer, error]) {
	peek := func(ctx context.Context, entry *snapshot.File) (*datafile.File, error) {
		object, err := entry.Open(ctx, client)
		if err != nil {
			return nil, err
		}
		return datafile.Peek(ctx, object, keys)
	}
	if files.Table == nil {
		// A file that fails here fails again in its turn.
		recorded, _ := recordedPartitions(files, func(f *snapshot.File) (*datafile.File, error) { return peek(ctx, f) })
		files, _ = files.Typed(declared, recorded)
	}
	each := func(ctx context.Context, entry *snapshot.File) (Footer, error) {
		f, err := peek(ctx, entry)
		return Footer{Entry: entry, File: f, Err: err}, context.Cause(ctx)
	}
	return files.Partitions, parallel.Ahead(ctx, client.MaxRequests(), parallel.Each(files.Files), each)
}
