// Package render writes rows for people and for other programs.
//
// CSV and JSON Lines are exact: `holonomy write` reads them back to the same values.
package render

import (
	"bufio"
	"cmp"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/holonomy-go/holonomy/ports"
)

// Options change how rows are written.
type Options struct {
	// EscapeFormulas puts an apostrophe before any text in CSV that a spreadsheet
	// would run as a formula. The output is then no longer exact.
	EscapeFormulas bool
}

// A sink takes batches. Close marks the output as complete.
type sink interface {
	Write(arrow.RecordBatch) error
	Close() error
}

// Rows writes all rows as "table", "csv", "jsonl" or "arrow", and returns how many
// there were. It holds one batch, or one page of a table, at a time. After an
// error an Arrow stream has no end marker, so that its reader can tell.
func Rows(w io.Writer, format string, rows array.RecordReader, opts Options) (int64, error) {
	out := bufio.NewWriterSize(w, 64<<10)
	s, err := newSink(out, format, rows.Schema(), opts)
	if err != nil {
		return 0, err
	}
	var n int64
	for rows.Next() {
		batch := rows.RecordBatch()
		if err := s.Write(batch); err != nil {
			return n, cmp.Or(err, out.Flush())
		}
		n += batch.NumRows()
	}
	if err = rows.Err(); err == nil {
		err = s.Close()
	}
	return n, cmp.Or(err, out.Flush())
}

func newSink(w io.Writer, format string, schema *arrow.Schema, opts Options) (sink, error) {
	switch format {
	case "table":
		return newPager(w, schema), nil
	case "csv":
		return newCSV(w, schema, opts), nil
	case "jsonl":
		return jsonLines{newLineWriter(w)}, nil
	case "arrow":
		return ipc.NewWriter(w, ipc.WithSchema(schema)), nil
	}
	return nil, ports.Errorf(ports.ErrInvalid, "unknown output format %q; say --format table, csv, jsonl or arrow", format)
}
