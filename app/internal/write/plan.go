// Package write turns checked batches into stored Parquet files. [File] is the one
// writer of a file; a [Partitioner] and a [Quarantine] choose which file a row goes to.
package write

import (
	"context"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/holonomy-go/holonomy/app/internal/datafile"
	"github.com/holonomy-go/holonomy/app/internal/parallel"
	"github.com/holonomy-go/holonomy/app/internal/parquet"
	"github.com/holonomy-go/holonomy/app/internal/parquet/compress"
	"github.com/holonomy-go/holonomy/domain/access"
	"github.com/holonomy-go/holonomy/domain/dek"
	"github.com/holonomy-go/holonomy/ports"
)

// A Plan is all that is decided about some files before any key is made.
type Plan struct {
	access.Protection
	Codec         compress.Codec
	RowGroupBytes int64

	// Keys issues data keys for Target, the file or the dataset, and binds them to Bound.
	Keys   *dek.Keyring
	Target ports.Location
	Bound  ports.KeyContext

	Allocator memory.Allocator
	// Stop is called, on an upload's own goroutine, as soon as that upload fails.
	Stop func(error)
}

// newEncoder gets the keys, and starts a file whose bytes go to emit.
func (p Plan) newEncoder(ctx context.Context, emit func([][]byte) error) (*parquet.Writer, error) {
	opts := parquet.WriterOptions{
		Columns: p.Contract.Columns, Codec: p.Codec, RowGroupBytes: p.RowGroupBytes,
		Metadata: datafile.Metadata(p.Protection),
	}
	if p.FooterKeyID == "" {
		return parquet.NewWriter(opts, emit)
	}
	footer := len(p.Leaves)
	keys := make([]*parquet.Key, footer+1)
	defer wipe(keys)
	const kmsCallsAtOnce = 8
	err := parallel.Limit(len(keys), kmsCallsAtOnce, func(i int) (err error) {
		switch {
		case i == footer:
			keys[i], err = p.issue(ctx, dek.Request{Footer: true, MasterKeyID: p.FooterKeyID})
		case p.Leaves[i].Encrypted:
			keys[i], err = p.issue(ctx, dek.Request{Column: p.Leaves[i].Path.Key(), MasterKeyID: p.Leaves[i].MasterKeyID})
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("writing %s: %w", p.Target, err)
	}
	opts.LeafKeys = keys[:footer]
	opts.FooterKey = keys[footer]
	opts.EncryptFooter = p.EncryptFooter
	return parquet.NewWriter(opts, emit)
}

func (p Plan) issue(ctx context.Context, request dek.Request) (*parquet.Key, error) {
	request.Target = p.Target.String()
	request.Context = p.Bound
	key, err := p.Keys.Issue(ctx, request)
	if err != nil {
		return nil, err
	}
	return &parquet.Key{Bytes: key.Bytes, Metadata: key.Metadata, Spend: key.Spend}, nil
}

func wipe(keys []*parquet.Key) {
	for _, key := range keys {
		if key != nil {
			clear(key.Bytes)
		}
	}
}
