// Package write turns checked batches into stored Parquet files. [File] is the one
// writer of a file; a [Partitioner] and a [Quarantine] choose which file a row goes to.
package write

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/holonomy-go/holonomy/app/internal/datafile"
	"github.com/holonomy-go/holonomy/app/internal/parallel"
	"github.com/holonomy-go/holonomy/app/internal/parquet"
	"github.com/holonomy-go/holonomy/app/internal/parquet/compress"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/dek"
	"github.com/holonomy-go/holonomy/internal/access"
	"github.com/holonomy-go/holonomy/ports"
)

// A Plan is all that is decided about some files before any key is made.
type Plan struct {
	access.Protection
	Codec         compress.Codec
	RowGroupBytes int64
	NoDeltas      bool

	// Keys issues data keys for Target, the file or the dataset, and binds them to Bound.
	Keys   *dek.Keyring
	Target ports.Location
	Bound  ports.KeyContext

	Allocator memory.Allocator
	// Stop is called, on an upload's own goroutine, as soon as that upload fails.
	Stop func(error)
}

// newEncoder gets the keys, and starts a file whose bytes go to emit.
func (p Plan) newEncoder(ctx context.Context, emit emitter) (*parquet.Writer, error) {
	opts := parquet.WriterOptions{
		Columns: withLookups(p.Contract), Codec: p.Codec, RowGroupBytes: p.RowGroupBytes,
		NoDeltas: p.NoDeltas, Metadata: datafile.Metadata(p.Protection),
	}
	defer wipe(&opts)
	if err := p.setKeys(ctx, &opts, p.Target.String()); err != nil {
		return nil, err
	}
	return parquet.NewWriter(opts, emit)
}

// withLookups returns a contract's columns, where those of its keys are looked up too.
func withLookups(c *contract.Contract) []contract.Column {
	columns := slices.Clone(c.Columns)
	for i, column := range columns {
		columns[i].Lookup = column.Lookup || column.Unique || slices.Contains(c.PrimaryKey, column.Name)
	}
	return columns
}

// newCopier is newEncoder for a file that is like another.
func (p Plan) newCopier(
	ctx context.Context, source *parquet.File, entries []parquet.Entry, emit emitter,
) (*parquet.Writer, error) {
	var opts parquet.WriterOptions
	defer wipe(&opts)
	// The keyring may still hold, for the target, the very keys that source has.
	if err := p.setKeys(ctx, &opts, rand.Text()); err != nil {
		return nil, err
	}
	return parquet.NewWriterLike(source, entries, opts, emit)
}

// setKeys gives opts data keys, which only files of the same scope share. The caller wipes them, even after an error.
func (p Plan) setKeys(ctx context.Context, opts *parquet.WriterOptions, scope string) error {
	if p.FooterKeyID == "" {
		return nil
	}
	footer := len(p.Leaves)
	opts.LeafKeys = make([]*parquet.Key, footer)
	opts.EncryptFooter = p.EncryptFooter
	const kmsCallsAtOnce = 8
	err := parallel.Limit(footer+1, kmsCallsAtOnce, func(i int) (err error) {
		switch {
		case i == footer:
			opts.FooterKey, err = p.issue(ctx, dek.Request{Target: scope, Footer: true, MasterKeyID: p.FooterKeyID})
		case p.Leaves[i].Encrypted:
			request := dek.Request{Target: scope, Column: p.Leaves[i].Path.Key(), MasterKeyID: p.Leaves[i].MasterKeyID}
			opts.LeafKeys[i], err = p.issue(ctx, request)
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("writing %s: %w", p.Target, err)
	}
	return nil
}

func (p Plan) issue(ctx context.Context, request dek.Request) (*parquet.Key, error) {
	request.Context = p.Bound
	key, err := p.Keys.Issue(ctx, request)
	if err != nil {
		return nil, err
	}
	return &parquet.Key{Bytes: key.Bytes, Metadata: key.Metadata, Spend: key.Spend}, nil
}

func wipe(opts *parquet.WriterOptions) {
	for _, key := range append(opts.LeafKeys, opts.FooterKey) {
		if key != nil {
			clear(key.Bytes)
		}
	}
}
