package app

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// A Feed is a source of rows in your own code, such as a query or an API.
type Feed struct {
	// Name says which rows these are, as a file's name would: "orders/2026-03-01". A job remembers it.
	Name string
	// Version changes whenever the rows do, as a hash of them would. A job needs it, and
	// does not open a Feed that it has loaded at this version.
	Version string
	// Open starts at the first row each time, on a goroutine of its own. The reader is released once
	// it has ended, or ctx has. Its batches are retained, so their memory must not be filled again.
	Open func(ctx context.Context) (array.RecordReader, error)
}

// A Transform changes rows before they are checked. It may add or drop columns and rows, and return
// nil for no rows. It returns its argument as it is, or a batch that Holonomy will release.
//
// It is called for one batch of a source at a time, but a job loads several sources at once. It is
// not given a row of text that could not be read. Its error is audited, and so must hold no value.
type Transform func(ctx context.Context, rows arrow.RecordBatch) (arrow.RecordBatch, error)
