// Package scan turns a snapshot's files into batches of what a reader may see.
// [Plan] verifies every footer and decides what is fetched; [Scan.Run] gives the rows.
package scan

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/holonomy-go/holonomy/app/internal/columns"
	"github.com/holonomy-go/holonomy/app/internal/datafile"
	"github.com/holonomy-go/holonomy/app/internal/objects"
	"github.com/holonomy-go/holonomy/app/internal/schema"
	"github.com/holonomy-go/holonomy/app/internal/snapshot"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/drift"
	"github.com/holonomy-go/holonomy/domain/scalar"
	"github.com/holonomy-go/holonomy/internal/access"
	"github.com/holonomy-go/holonomy/ports"
)

// ErrEncrypted is the error of [NoKeys].
var ErrEncrypted = errors.New("it is encrypted")

// NoKeys is for a reader who is not yet authorized, and may read only plaintext files.
func NoKeys(context.Context, []byte) ([]byte, error) { return nil, ErrEncrypted }

// Options are what a scan is given. Its functions are called concurrently.
type Options struct {
	Objects *objects.Client
	// Keys is nil for a read that uses no key, and so verifies no footer.
	Keys  datafile.Keys
	Grant access.Grant
	// Registered returns the registry's contract for a location, or nil.
	Registered func(context.Context, ports.Location) (*contract.Contract, error)

	Query access.Query
	// Limit, if set, is the most rows to give.
	Limit *int64
	// SourceOf is set if the rows will be checked against that contract. It then
	// types what the files leave open, and values that are not valid are left to its checks.
	SourceOf *contract.Contract
	// Choose, if set, is given the top-level columns once, and returns those of the Query.
	Choose func(all []string) ([]string, error)

	// Types has those of the timestamps, where the files leave them open. The default is the table's schema.
	Types []contract.Column

	// FootersAreSecret is set for a reader who cannot open the files, to whom every footer is as if encrypted.
	FootersAreSecret bool

	HashSecret []byte
	Allocator  memory.Allocator
	// Shared, if set, is memory that the scan must share with others.
	Shared Memory
	// Warn is not called before every footer has been opened.
	Warn func(string)
}

// A Summary says what a scan concerns, for the audit record.
type Summary struct {
	Columns []string
	Masks   map[string]string
	// Tested are the Columns that only a filter needs.
	Tested []string
	// Encrypted are the encrypted leaves that are fetched.
	Encrypted  []access.EncryptedLeaf
	FooterKeys []string
}

// A Scan is a planned read.
type Scan struct {
	opts    Options
	budgets budgets
	dataset *dataset
	limit   *int64
	view    *access.View
	masker  *columns.Masker
	// allowed has the policy's filter for each of the survey's schemas, and where is the reader's.
	allowed []columns.Filter
	where   columns.Filter
	// stored are the top-level columns concerned. storedSchema is their schema, and
	// shownSchema that of what the reader gets.
	stored                    map[string]contract.Column
	storedSchema, shownSchema *arrow.Schema
	// testedSchema has the columns of the reader's filter, if they may be decoded ahead of the rest.
	testedSchema *arrow.Schema
	indexes      *datafile.Indexes

	progress
}

// Plan opens and admits the files that may hold wanted rows. If it refuses only
// what is asked of them, it still returns the summary of that.
func Plan(ctx context.Context, files *snapshot.Snapshot, opts Options) (*Scan, Summary, error) {
	for _, f := range files.Files {
		if err := opts.Grant.Covers(f.At); err != nil {
			return nil, Summary{}, err
		}
	}
	if files.Table != nil {
		opts.Types = files.Table.Columns
	}
	d, err := openDataset(ctx, files, newOpener(opts, scalar.Nanosecond))
	if err == nil && d.outgrowsNanoseconds(ctx) {
		opts.Warn("INT96 timestamps are read as microseconds, since nanoseconds hold only the years 1678 to 2261")
		d, err = openDataset(ctx, files, newOpener(opts, scalar.Microsecond))
	}
	if err != nil {
		return nil, Summary{}, err
	}
	for _, warning := range d.warnings {
		opts.Warn(warning)
	}
	if report := drift.Report(d.survey.Schemas.Groups, 3); report != "" && files.Table == nil {
		opts.Warn(report)
	}
	limit, capped := opts.Grant.Limit(opts.Limit)
	if capped {
		opts.Warn(fmt.Sprintf("the policy shows principal %q at most %d rows", opts.Grant.Principal(), *limit))
	}
	if opts.Choose != nil {
		opts.Query.Columns, err = opts.Choose(d.columnNames())
		if err != nil {
			return nil, Summary{}, err
		}
	}
	view, err := d.survey.View(opts.Query)
	if err != nil {
		return nil, Summary{}, err
	}
	if view.LeftOut != nil {
		opts.Warn(fmt.Sprintf("encrypted columns are left out, since no key is used: %q", view.LeftOut))
	}
	summary := d.summarize(view)
	if err := view.Check(opts.HashSecret); err != nil {
		return nil, summary, err
	}
	return newScan(d, view, limit), summary, nil
}

// columnNames are those that can be read. A table's come first among its files'.
func (d *dataset) columnNames() []string {
	names := d.survey.Schemas.Names()
	if d.table != nil {
		return names[:len(d.table.columns)]
	}
	return names
}

func (d *dataset) summarize(view *access.View) Summary {
	summary := Summary{Masks: view.MaskNames(), Encrypted: view.Encrypted()}
	for _, c := range view.Stored {
		summary.Columns = append(summary.Columns, c.Name)
		if !slices.ContainsFunc(view.Shown, func(shown contract.Column) bool { return shown.Name == c.Name }) {
			summary.Tested = append(summary.Tested, c.Name)
		}
	}
	if d.Keys != nil {
		summary.FooterKeys = slices.Clone(d.footerKeys)
	}
	return summary
}

func newScan(d *dataset, view *access.View, limit *int64) *Scan {
	s := &Scan{
		opts: d.Options, budgets: budgetsOf(d.Options), dataset: d, limit: limit, view: view,
		masker:       columns.NewMasker(view, d.HashSecret),
		where:        columns.NewFilter(view.Where),
		stored:       map[string]contract.Column{},
		storedSchema: schema.Arrow(view.Stored),
		shownSchema:  schema.Arrow(view.Shown),
	}
	for _, c := range view.Stored {
		s.stored[c.Name] = c
	}
	s.indexes = datafile.NewIndexes(s.budgets.bloomFilters)
	s.testedSchema = testedSchemaOf(view)
	for _, p := range view.Allowed {
		s.allowed = append(s.allowed, columns.NewFilter(p))
	}
	return s
}

// Schema returns the schema of every batch.
func (s *Scan) Schema() *arrow.Schema { return s.shownSchema }

// Columns is [Scan.Schema] in a contract's terms.
func (s *Scan) Columns() []contract.Column { return s.view.Shown }

// Root is the dataset's directory, or its one file.
func (s *Scan) Root() ports.Location { return s.dataset.root }

// IsTable reports whether the files are those of a table.
func (s *Scan) IsTable() bool { return s.opts.Types != nil }

// Encrypted returns the leaves that are fetched, and are encrypted in any of the files.
func (s *Scan) Encrypted() []access.EncryptedLeaf { return s.view.Encrypted() }

// Counts say how far a scan has come.
type Counts struct {
	// Files leaves out those that were ruled out without opening them.
	Files int
	// RowGroups were fetched, and Skipped ruled out by their statistics, indexes or Bloom filters.
	RowGroups, Skipped int64
}

// Counts may be called at any time, from any goroutine.
func (s *Scan) Counts() Counts {
	return Counts{Files: len(s.dataset.files), RowGroups: s.fetchedGroups.Load(), Skipped: s.skippedGroups.Load()}
}
