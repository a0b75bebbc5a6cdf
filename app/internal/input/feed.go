package input

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/holonomy-go/holonomy/app/internal/budget"
	"github.com/holonomy-go/holonomy/app/internal/mapping"
	"github.com/holonomy-go/holonomy/app/internal/source"
	"github.com/holonomy-go/holonomy/ports"
)

// OpenFeed is an embedder's code.
type OpenFeed func(context.Context) (array.RecordReader, error)

// FromFeed starts on an embedder's rows.
func FromFeed(ctx context.Context, name string, open OpenFeed, step *mapping.Step, mem memory.Allocator) *Input {
	return FromFile(ctx, name, ports.Location{}, step, func(ctx context.Context) (source.Reader, error) {
		rows, err := open(ctx)
		if err != nil {
			return nil, err
		}
		if rows == nil {
			return nil, ports.Errorf(ports.ErrInvalid, "the feed's Open returned no reader and no error")
		}
		return &rowsReader{rows: feedRows{rows, ctx}, mem: mem}, nil
	})
}

// feedRows are an embedder's, and so nothing else has counted their memory.
type feedRows struct {
	array.RecordReader
	ctx context.Context
}

func (f feedRows) Next() bool {
	if !f.RecordReader.Next() {
		return false
	}
	budget.TakeBatch(f.ctx, f.RecordBatch())
	return true
}

// Err makes sure that rows which stop early are not taken for all of them.
func (f feedRows) Err() error {
	err := f.RecordReader.Err()
	if errors.Is(err, io.EOF) {
		return fmt.Errorf("the feed's reader failed: %w", err)
	} else if err != nil {
		return err
	}
	return context.Cause(f.ctx)
}
