package app

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/holonomy-go/holonomy/app/internal/columns"
	"github.com/holonomy-go/holonomy/app/internal/schema"
	"github.com/holonomy-go/holonomy/app/internal/tables"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/drift"
	"github.com/holonomy-go/holonomy/domain/filter"
	"github.com/holonomy-go/holonomy/domain/identity"
	"github.com/holonomy-go/holonomy/domain/policy"
	"github.com/holonomy-go/holonomy/domain/scalar"
	"github.com/holonomy-go/holonomy/ports"
)

// ReadOptions govern one read.
type ReadOptions struct {
	// Columns are the columns to read, in the order wanted. The default is all of
	// them. A path such as "address.city" gives that column with only that field.
	// Only their bytes are fetched, and only their keys unwrapped.
	Columns []string
	// Where keeps the rows that meet an SQL condition; see package filter. It may
	// test columns that are not read.
	Where string
	// Limit, if set, is the most rows to return.
	Limit *int64
	// Purpose and UserContext are audited, as in [WriteOptions].
	Purpose, UserContext string
	// Token is the reader's JWT, in place of the ambient one. With a verifier
	// configured, a UserContext that is a JWT serves too. If both are empty the
	// ambient token is used, so a service must itself refuse a caller who brings none.
	Token string
	// Role picks one of the policy's principals, if the token holds several.
	Role string
	// NullOnDenied reads a column whose key the KMS denies as nulls, with a warning.
	// An outage is still an error.
	NullOnDenied bool
	// Policy is used unless the registry has one.
	Policy *policy.Policy
	// NoVerify reads plaintext columns with no key at all, and so without
	// verifying the footer.
	NoVerify bool
	// AsFiles reads the files of a Delta, Iceberg or Hudi table as a plain directory,
	// with the rows that the table has deleted or replaced. Otherwise that is [ErrTable].
	AsFiles bool
	// Dir stands for the working directory, for a relative path.
	Dir string
}

// ErrTable means that a directory is, holds or lies inside a table whose log says
// which of its files count. It comes with [ports.ErrInvalid].
var ErrTable = tables.ErrTable

// Read opens a Parquet file, or the dataset of all the files below a directory.
// Every footer is verified before Read returns. ctx governs the whole read.
// Defer [Rows.Release].
func (e *Engine) Read(ctx context.Context, uri string, opts ReadOptions) (*Rows, error) {
	return e.read(ctx, uri, opts, nil)
}

// read takes a source, which has a contract, even if it is plaintext where it
// should be encrypted, since that is what a write is for.
func (e *Engine) read(ctx context.Context, uri string, opts ReadOptions, sourceOf *contract.Contract) (*Rows, error) {
	if token := identity.Token(opts.UserContext); token != "" && e.config.Verifier != nil {
		opts.Token, opts.UserContext = cmp.Or(opts.Token, token), ""
	}
	var s *scan
	_, err := e.start(withToken(ctx, opts.Token), "read", opts.Purpose, opts.UserContext, func(op *operation) (err error) {
		if s, err = op.planRead(uri, opts, sourceOf); err != nil {
			return err
		}
		return op.intend()
	})
	if err != nil {
		return nil, err
	}
	return newRows(s), nil
}

func (op *operation) planRead(uri string, opts ReadOptions, sourceOf *contract.Contract) (*scan, error) {
	asSource := sourceOf != nil
	op.dir = opts.Dir
	at, err := op.locate(uri)
	if err != nil {
		return nil, err
	}
	if opts.Limit != nil && *opts.Limit < 0 {
		return nil, ports.Errorf(ports.ErrInvalid, "the limit cannot be negative")
	}
	g, err := op.newGuard(opts, asSource)
	if err != nil {
		return nil, err
	}
	var where *filter.Filter
	if opts.Where != "" {
		if where, err = filter.Parse(opts.Where); err != nil {
			return nil, err
		}
	}
	s := &scan{op: op, limit: opts.Limit, nullOnDenied: opts.NullOnDenied, denied: map[[2]string]bool{}}
	blank := dataset{op: op, guard: g, typed: uri, asFiles: opts.AsFiles, int96: scalar.Nanosecond}
	if asSource {
		blank.declared = sourceOf.Columns
	}
	enough := func(d *dataset) bool {
		_, err := d.view(opts.Columns, where)
		return err == nil
	}
	s.dataset, err = op.openDataset(blank, at, where, enough)
	if err == nil && !asSource && s.dataset.outgrowsNanoseconds(opts.Columns) {
		op.warn("INT96 timestamps are read as microseconds, since nanoseconds hold only the years 1678 to 2261")
		blank.int96 = scalar.Microsecond
		s.dataset, err = op.openDataset(blank, at, where, enough)
	}
	if err != nil {
		return nil, err
	}
	if report := drift.Report(s.dataset.survey.Groups, 3); report != "" {
		op.warn(report)
	}
	if most := g.access.Cap; most != nil && !asSource && (s.limit == nil || *most < *s.limit) {
		s.limit = most
		op.warn(fmt.Sprintf("the policy shows principal %q at most %d rows", g.access.Principal, *most))
	}
	return s, s.plan(opts, where)
}

// plan decides which columns are fetched, and which of those the caller gets.
func (s *scan) plan(opts ReadOptions, where *filter.Filter) (err error) {
	encrypted := map[string]bool{}
	for _, leaf := range s.dataset.encrypted {
		encrypted[leaf.path[0]] = true
	}
	sealed := func(name string) bool { return opts.NoVerify && encrypted[name] }
	names := opts.Columns
	if len(names) == 0 {
		all := s.dataset.survey.Names()
		if names = slices.DeleteFunc(slices.Clone(all), sealed); len(names) == 0 {
			names = all
		} else if len(names) < len(all) {
			s.op.warn(fmt.Sprintf("encrypted columns are left out, since no key is used: %q", slices.DeleteFunc(all, func(name string) bool { return !sealed(name) })))
		}
	}
	if s.view, err = s.dataset.view(names, where); err != nil {
		return err
	}
	s.op.record.Columns, s.op.record.Masks = namesOf(s.view.stored), s.view.masks()
	s.wanted = map[string]contract.Column{}
	for _, c := range s.view.stored {
		s.wanted[c.Name] = c
	}
	shown := s.view.selection.narrow(nil, s.view.masker.Columns)
	for _, leaf := range s.dataset.encrypted {
		if opts.NoVerify && s.needs(leaf.path) {
			return ports.Errorf(ports.ErrDenied,
				"column %q is encrypted, so it cannot be read without verifying the file", leaf.path.String())
		}
		if opts.NullOnDenied {
			makeNullable(shown, leaf.path)
		}
	}
	if !opts.NoVerify {
		s.op.usesKey(s.dataset.footerKeys...)
	}
	s.fetched, s.schema = schema.Arrow(s.view.stored), schema.Arrow(shown)
	for _, p := range append(slices.Clip(s.view.allowed), s.view.where) {
		s.filters = append(s.filters, columns.NewFilter(p))
	}
	for _, leaf := range s.dataset.encrypted {
		if s.needs(leaf.path) {
			s.op.record.Encrypted = append(s.op.record.Encrypted, leaf.path.String())
			s.op.usesKey(leaf.keyIDs...)
		}
	}
	return s.view.check(s.dataset)
}

func (s *scan) needs(leaf contract.Path) bool {
	_, wanted := s.wanted[leaf[0]]
	return wanted && s.view.needs(leaf)
}

func noSuchColumn(name string, all []string) error {
	const shown = 40
	if len(all) > shown {
		all = append(all[:shown:shown], "...")
	}
	return ports.Errorf(ports.ErrInvalid, "there is no column %q; the columns are %s", name, strings.Join(all, ", "))
}
