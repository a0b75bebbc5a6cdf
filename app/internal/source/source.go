// Package source turns CSV, TSV, JSON Lines and Arrow IPC into Arrow batches.
// Start with [Detect] and [Open], or with [Infer] if there is no contract yet.
//
// Text is read by the contract's types. What cannot be read for certain becomes
// a null and a [Fault]. Only a Fault's Text holds what was in a cell: no error
// and no Detail ever does.
package source

import (
	"cmp"
	"errors"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/internal/ipc"
	"github.com/holonomy-go/holonomy/internal/remedy"
	"github.com/holonomy-go/holonomy/ports"
)

// A Format is a kind of source file.
type Format string

// The formats. [Open] reads all but Parquet.
const (
	CSV     Format = "csv"
	TSV     Format = "tsv"
	JSONL   Format = "jsonl"
	Arrow   Format = "arrow"
	Parquet Format = "parquet"
)

var formats = map[string]Format{
	"csv": CSV, "tsv": TSV, "tab": TSV,
	"jsonl": JSONL, "ndjson": JSONL, "jsonlines": JSONL, "json": JSONL,
	"arrow": Arrow, "arrows": Arrow, "ipc": Arrow, "feather": Arrow,
	"parquet": Parquet, "parq": Parquet, "pq": Parquet,
}

var (
	codecs    = map[string]string{".gz": "gzip", ".zst": "zstd", ".zstd": "zstd"}
	workbooks = []string{"xlsx", "xlsm", "xlsb", "xls", "ods", "numbers"}
	archives  = []string{"zip", "7z", "bz2", "xz", "lz4", "tar", "tgz"}
)

// Detect chooses by the explicit format if there is one, and else by the name's
// extension, both in any letter case.
func Detect(name, explicit string) (Format, error) {
	choices := remedy.New("give the format: csv, tsv, jsonl, arrow or parquet", remedy.Format)
	spelled := name
	if explicit != "" {
		spelled = "." + explicit
	}
	spelled = strings.ToLower(spelled)
	codec := codecs[path.Ext(spelled)]
	if codec != "" {
		spelled = strings.TrimSuffix(spelled, path.Ext(spelled))
	}
	extension := strings.TrimPrefix(path.Ext(spelled), ".")
	switch f := formats[extension]; {
	case codec != "" && (f == Arrow || f == Parquet):
		return "", ports.Errorf(ports.ErrInvalid,
			"only text is read through %s; decompress %q, or %w", codec, name, choices)
	case f != "":
		return f, nil
	case explicit == "" && slices.Contains(workbooks, extension):
		return "", ports.Errorf(ports.ErrInvalid, "%q is a workbook, which cannot be read; %s", name, saveAsCSV)
	case explicit == "" && slices.Contains(archives, extension):
		return "", ports.Errorf(ports.ErrInvalid, "%q is packed in a way that cannot be read; %s", name, decompress)
	case slices.Contains(workbooks, extension):
		return "", ports.Errorf(ports.ErrInvalid, "a workbook cannot be read; save it as CSV, and %w", choices)
	case explicit != "":
		return "", ports.Errorf(ports.ErrInvalid, "unknown format %q; %w", explicit, choices)
	}
	return "", ports.Errorf(ports.ErrInvalid, "the name %q does not tell its format; %w", name, choices)
}

// Options settle what a text file leaves open. Arrow input ignores them.
type Options struct {
	// Delimiter is one ASCII character, or "tab". By default it is the one of
	// comma, semicolon, tab and | that makes the contract's header. With a space
	// after it, one space at the start of a cell belongs to the delimiter.
	Delimiter string
	// Encoding is a name from the WHATWG Encoding Standard. The default is UTF-8.
	// A byte-order mark overrides both.
	Encoding string
	// DateFormat settles 03/04/2026: "DMY" or "MDY", or a pattern such as DD/MM/YYYY.
	DateFormat string
	// DecimalMark settles 1,234: "." or ",".
	DecimalMark string
	// NullTexts mean null, besides the empty unquoted cell.
	NullTexts []string
	// QuotedEmpty says what "" is in a column of strings or bytes: "null" or "string".
	// With "null", a quoted one of NullTexts is null too. The default is "null" in a
	// file that quotes every cell, with a warning, and "string" in any other.
	QuotedEmpty string
	// UnquotedEmpty says the same of an empty cell with no quotes. The default is
	// "string" where escapes show that null is \N, and else "null". Given either, a row
	// of only delimiters is a row, and is not skipped.
	UnquotedEmpty string
	// Quote is "none" if quotes are ordinary characters. The default is "double".
	Quote string
	// Escape is "backslash" for the escapes that PostgreSQL and MySQL write, or
	// "postgresql" or "mysql" for those of one of them. \N is then null.
	// With "spark", a backslash escapes only a quote or a backslash, and only in quotes.
	Escape string
	// NoHeader means that the cells are the contract's columns, in order.
	NoHeader bool
	// Epoch is what a number in a timestamp column counts from 1970: "s", "ms", "us" or "ns".
	Epoch string
	// CenturyStart is the first of the hundred years that two digits stand for.
	CenturyStart int
	// Names lead from the names of a header, or the top-level keys of JSON, to the contract's.
	// In CSV, #1 is the first cell whatever its name, and #0 is a row's name that the header lacks.
	Names Names
	// Supplied are columns of the contract that a later step may add, so that a header can do without them.
	Supplied []string
	// InPath are those that the file's directories stand for. A file with no header may lack them all.
	InPath []string
	// Warn, which may be nil, is told what may have been misread, once for each kind
	// and never with a cell's text. [Reader.Next] calls it, on its caller's goroutine.
	// [Infer] returns its warnings instead.
	Warn func(warning error)
}

// A Fault is a value or a row that could not be read. It holds data, so it must
// not be printed or logged whole.
type Fault struct {
	// Row counts from 0 in the batch.
	Row int
	// Column is a [contract.Path] as a string, or empty for the row itself.
	Column string
	// Rule is RuleValue for a value that was left null, RuleRow for a row that was
	// left all null, and RuleUnexpectedColumn for an unknown or repeated JSON key.
	Rule contract.Rule
	// Detail is one of a fixed set of predicates.
	Detail string
	// Remedies would settle it, if an option can.
	Remedies remedy.Set
	// Cell is the contract's name for the top-level column that Text belongs to. It
	// is empty if Text is the whole row: for RuleRow, and for an unknown or repeated
	// top-level JSON key.
	Cell string
	// Text is what could not be read, for a quarantine to keep: the content of a CSV
	// cell, unquoted; the JSON of a top-level key's value; or the row without its
	// line break. It is a copy, shared by the Faults of one cell or row. It has been
	// through Options.Encoding, and may be invalid UTF-8. A whole row's is empty
	// if it could hold a column that is left out.
	//
	// It is as secret as the data, and must never reach a Detail or an error.
	Text string
}

// A Batch is some consecutive rows.
type Batch struct {
	// Rows is for the caller to release. It is nil with an error.
	Rows arrow.RecordBatch
	// Lines has the line on which each row starts, from 1. It is nil for Arrow input.
	Lines []int64
	// Faults are in row order.
	Faults []Fault
}

// A Reader yields the rows of a source in order. It is for one goroutine.
type Reader interface {
	// Next returns io.EOF at the end. A source with no rows first yields one empty
	// batch, which shows its schema.
	Next() (Batch, error)
	// Close frees all but the batches that were returned. It neither closes the
	// input nor waits for a Read of it to return.
	Close()
}

// Open reads as far as a header or a schema. Text comes in the plain Arrow
// types, in the contract's order: the columns of the header, or every column for
// JSON Lines. Arrow comes as it is. A header that does not fit the contract is a
// [*contract.ViolationError].
func Open(r io.Reader, f Format, c *contract.Contract, opts Options, mem memory.Allocator) (Reader, error) {
	mem = cmp.Or(mem, memory.DefaultAllocator)
	switch f {
	case CSV, TSV, JSONL:
		return openText(r, f, c, opts, mem, blockSizeFor(f, c))
	case Arrow:
		batches, err := ipc.NewReader(r, mem)
		if err != nil {
			return nil, err
		}
		return &arrowReader{batches: batches, mem: mem}, nil
	}
	return nil, errNoStream(f)
}

func errNoStream(f Format) error {
	err := ports.Errorf(ports.ErrInvalid,
		"format %q cannot be read as a stream; name a file, or give the format csv, tsv, jsonl or arrow", f)
	return remedy.With(err, remedy.StreamFormat)
}

type arrowReader struct {
	batches *ipc.Reader
	mem     memory.Allocator
	started bool
}

func (r *arrowReader) Next() (Batch, error) {
	rows, err := r.batches.Next()
	if errors.Is(err, io.EOF) && !r.started {
		rows, err = emptyBatch(r.batches.Schema(), r.mem)
	}
	r.started = true
	return Batch{Rows: rows}, err
}

func (r *arrowReader) Close() { r.batches.Close() }

func emptyBatch(schema *arrow.Schema, mem memory.Allocator) (rows arrow.RecordBatch, err error) {
	defer func() {
		if recover() != nil {
			err = ports.Errorf(ports.ErrCorrupt, "the Arrow schema has a type that no array can have; export or copy the data again")
		}
	}()
	columns := make([]arrow.Array, schema.NumFields())
	for i := range columns {
		columns[i] = array.MakeArrayOfNull(mem, schema.Field(i).Type, 0)
		defer columns[i].Release()
	}
	return array.NewRecordBatch(schema, columns, 0), nil
}
