package app

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/holonomy-go/holonomy/app/internal/budget"
	"github.com/holonomy-go/holonomy/app/internal/caller"
	"github.com/holonomy-go/holonomy/app/internal/input"
	"github.com/holonomy-go/holonomy/app/internal/mapping"
	"github.com/holonomy-go/holonomy/app/internal/scan"
	"github.com/holonomy-go/holonomy/app/internal/source"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/policy"
	"github.com/holonomy-go/holonomy/internal/disk"
	"github.com/holonomy-go/holonomy/ports"
)

// A Source is a file of rows: CSV, TSV, JSON Lines or a JSON array (each also in gzip or
// zstd), Arrow IPC, or Parquet. Text is parsed by the contract's types.
type Source struct {
	// URI is the file's location. If Reader is set it is only a name.
	URI string
	// Reader, if set, gives the bytes. Parquet cannot be read in this way.
	Reader io.Reader
	// Feed, if set, gives the rows, and there is no file.
	Feed *Feed
	// Format is "csv", "tsv", "jsonl", "arrow" or "parquet". The default comes
	// from the URI's extension.
	Format string

	// Delimiter, Encoding, DateFormat ("DMY" or "MDY") and DecimalMark settle what
	// a text file leaves open. NullTexts mean null, as an empty cell does.
	Delimiter, Encoding, DateFormat, DecimalMark string
	NullTexts                                    []string
	// QuotedEmpty says what "" is in CSV: "null" or "string". The default is "null"
	// if the file quotes every cell, and else "string".
	QuotedEmpty string
	// UnquotedEmpty says the same of an empty cell with no quotes. The default is
	// "string" where escapes show that null is \N, and else "null". Given either, a row
	// of only delimiters is a row, and is not skipped.
	UnquotedEmpty string
	// Quote is "none" if quotes are ordinary characters in CSV. Escape is "backslash" for the
	// escapes that PostgreSQL and MySQL write, or "postgresql" or "mysql" for those of one of them,
	// or "spark" for Spark's, which are only in quotes.
	Quote, Escape string
	// NoHeader means that the cells of CSV are the contract's columns, in order.
	NoHeader bool
	// Epoch is what a number in a timestamp column counts from 1970: "s", "ms", "us" or "ns".
	Epoch string
	// CenturyStart is the earliest year that two digits stand for: with 1950, 49 is 2049.
	CenturyStart int

	// Rename gives top-level columns of the source, by their names there, their names in the contract.
	Rename map[string]string
	// IgnoreColumns are left out, by their names in the source.
	IgnoreColumns []string
	// ExtraColumns says what a column that is not in the contract does: "fail", the default, or "ignore".
	ExtraColumns string
	// Cast converts typed input to the contract's types. A value that would change is a violation of its row.
	Cast bool
	// Transform, if set, sees the rows after Rename and IgnoreColumns, and before ExtraColumns and Cast.
	// It could copy a value anywhere, so unless every column that is written is encrypted,
	// each encrypted column of the source must be in IgnoreColumns or in Decrypt.
	Transform Transform

	// AtVersion and AsFiles are as in [ReadOptions].
	AtVersion *int64
	AsFiles   bool

	// Token and Role are as in [ReadOptions]. They count only for an encrypted
	// source, which is refused unless the policy shows its reader all of it.
	Token, Role string
	// Decrypt names the columns that are encrypted here and may be written as plaintext.
	Decrypt []string
}

func (s Source) name() string {
	if s.Feed != nil {
		return cmp.Or(s.URI, s.Feed.Name, "the feed")
	}
	return cmp.Or(s.URI, "the input")
}

// format takes a location with no extension for a dataset, or a file of one.
func (s Source) format() (source.Format, error) {
	if s.Feed != nil {
		if s.Reader != nil || s.Feed.Open == nil {
			return "", ports.Errorf(ports.ErrInvalid, "a Feed needs an Open function, and its source no Reader")
		}
		return source.Arrow, nil
	}
	if s.Reader == nil {
		// This comes first because other errors quote the URI, which may hold a credential.
		if _, err := ports.ParseLocation(s.URI, ""); err != nil {
			return "", err
		}
		if s.Format == "" && (path.Ext(s.URI) == "" || strings.EqualFold(path.Ext(s.URI), ".delta")) {
			return source.Parquet, nil
		}
	}
	return source.Detect(s.URI, s.Format)
}

func (s Source) textOptions() source.Options {
	return source.Options{
		Delimiter: s.Delimiter, Encoding: s.Encoding, DateFormat: s.DateFormat, DecimalMark: s.DecimalMark,
		NullTexts: s.NullTexts, QuotedEmpty: s.QuotedEmpty,
		UnquotedEmpty: s.UnquotedEmpty,
		Quote:         s.Quote, Escape: s.Escape, NoHeader: s.NoHeader, Epoch: s.Epoch, CenturyStart: s.CenturyStart,
		Names: s.names(),
	}
}

func (s Source) names() source.Names {
	return source.Names{Rename: s.Rename, Ignore: s.IgnoreColumns, Extra: s.ExtraColumns}
}

var errParquetStream = ports.Errorf(ports.ErrInvalid,
	"a Parquet file is read from its end, so it cannot be streamed; give its path")

// A sourceRequest opens a Source for a write or a validation.
type sourceRequest struct {
	Source
	contract *contract.Contract
	// claim and policy are those of the write. They count only for Parquet, which is an audited read.
	claim  caller.Claim
	policy *policy.Policy
	// isInJob is set along with the leaves that the job writes.
	isInJob bool
	leaves  []policy.LeafKey
}

func (e *Engine) openSource(op *operation, r sourceRequest) (*input.Input, error) {
	format, err := r.format()
	if err != nil {
		return nil, err
	}
	opts := mapping.Options{Names: r.names(), IsText: isText(format), Cast: r.Cast, Transform: r.Transform}
	step, err := e.newStep(r.contract, opts, func(warning string) { op.warn(r.name() + ": " + warning) })
	if err != nil {
		return nil, err
	}
	switch {
	case format == source.Parquet:
		return e.openParquetSource(op, r, step)
	case r.AtVersion != nil:
		return nil, ports.Errorf(ports.ErrInvalid, "%s is not a Delta table, so it has no versions", r.name())
	case r.Feed != nil:
		return input.FromFeed(op.ctx, r.name(), r.Feed.Open, step, e.config.Allocator), nil
	}
	return e.openFileSource(op, r, format, step)
}

func isText(format source.Format) bool { return format != source.Parquet && format != source.Arrow }

func (e *Engine) openFileSource(
	op *operation, r sourceRequest, format source.Format, step *mapping.Step,
) (*input.Input, error) {
	at, content, err := openBytes(op, r.Source)
	if err != nil {
		return nil, err
	}
	r.takeDirectories(step, at)
	opts := r.textOptions()
	opts.Supplied = step.Supplied()
	opts.InPath = step.DirectoryColumns()
	open := func(ctx context.Context) (source.Reader, error) {
		return source.Open(content(ctx), format, r.contract, opts, budget.Allocator(ctx, e.config.Allocator))
	}
	return input.FromFile(op.ctx, r.name(), at, step, func(ctx context.Context) (source.Reader, error) {
		if format == source.JSONL {
			if err := step.FindUnused(ctx, open); err != nil {
				return nil, err
			}
		}
		opts.Warn = func(warning error) { op.warnOf(fmt.Errorf("%s: %w", r.name(), warning)) }
		return open(ctx)
	}), nil
}

// takeDirectories gives a job's rows the values in their path. A write's get only those that it renames.
func (r sourceRequest) takeDirectories(step *mapping.Step, at ports.Location) {
	if !r.isInJob {
		step.TakeRenamedDirectories(at.Path)
		return
	}
	step.TakeDirectories(at.Path)
	step.TakeDirectories(disk.WithoutLinks(at).Path)
	step.RefuseEncryptedDirectories(r.leaves)
}

// openBytes opens a source that is read from start to end. at is zero for a stream.
func openBytes(op *operation, src Source) (at ports.Location, content func(context.Context) io.Reader, err error) {
	if src.Reader != nil {
		return at, func(context.Context) io.Reader { return src.Reader }, nil
	}
	at, err = ports.ParseLocation(src.URI, op.caller.Dir)
	if err != nil {
		return at, nil, err
	}
	o, err := op.objects.Open(op.ctx, at)
	if err != nil {
		return at, nil, err
	}
	return at, func(ctx context.Context) io.Reader { return o.NewReader(ctx) }, nil
}

func (e *Engine) openParquetSource(op *operation, r sourceRequest, step *mapping.Step) (*input.Input, error) {
	if r.Reader != nil {
		return nil, errParquetStream
	}
	opts := ReadOptions{
		Token: cmp.Or(r.Token, r.claim.Token), Role: r.Role, UserContext: r.claim.UserContext, Purpose: r.claim.Purpose,
		Dir: r.claim.Dir, Policy: r.policy, AsFiles: r.AsFiles, AtVersion: r.AtVersion,
	}
	rows, err := e.startRead(op.ctx, opts, func(read *operation) (*scan.Scan, error) {
		return e.planSourceRead(read, r.URI, opts, step)
	})
	if err != nil {
		return nil, err
	}
	r.takeDirectories(step, rows.scan.Root())
	in := input.FromRows(op.ctx, rows, rows.interrupt, step, e.config.Allocator)
	in.At = rows.scan.Root()
	in.IsTable = rows.scan.IsTable()
	in.Encrypted = rows.scan.Encrypted()
	return in, nil
}
