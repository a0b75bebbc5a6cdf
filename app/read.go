package app

import (
	"context"
	"errors"

	"github.com/holonomy-go/holonomy/app/internal/caller"
	"github.com/holonomy-go/holonomy/app/internal/mapping"
	"github.com/holonomy-go/holonomy/app/internal/scan"
	"github.com/holonomy-go/holonomy/app/internal/snapshot"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/filter"
	"github.com/holonomy-go/holonomy/domain/policy"
	"github.com/holonomy-go/holonomy/internal/access"
	"github.com/holonomy-go/holonomy/internal/disk"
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
	// AtVersion reads an older version of a Delta table.
	AtVersion *int64
	// AsFiles reads the files of a Delta, Iceberg or Hudi table as a plain directory,
	// with the rows that the table has deleted or replaced. See [ErrTable].
	AsFiles bool
	// Dir stands for the working directory, for a relative path.
	Dir string
}

var errNegativeLimit = ports.Errorf(ports.ErrInvalid, "the limit cannot be negative")

// Read opens a Parquet file, a Delta table, or the dataset of all the files below a directory.
// Every footer is verified before Read returns. ctx governs the whole read.
// Defer [Rows.Release].
func (e *Engine) Read(ctx context.Context, uri string, opts ReadOptions) (*Rows, error) {
	return e.startRead(ctx, opts, func(op *operation) (*scan.Scan, error) { return e.planRead(op, uri, opts) })
}

// startRead hands an operation to the Rows, once it is planned and audited.
func (e *Engine) startRead(
	ctx context.Context, opts ReadOptions, plan func(*operation) (*scan.Scan, error),
) (*Rows, error) {
	claim := caller.Claim{
		Token: opts.Token, UserContext: opts.UserContext, Purpose: opts.Purpose, Role: opts.Role, Dir: opts.Dir,
	}
	if e.config.Verifier != nil {
		claim = claim.WithUserContextAsToken()
	}
	var s *scan.Scan
	op, err := e.start(ctx, "read", claim, func(op *operation) (err error) {
		s, err = plan(op)
		if err != nil {
			return err
		}
		return op.intend()
	})
	if err != nil {
		return nil, err
	}
	return newRows(op, s), nil
}

func (e *Engine) planRead(op *operation, uri string, opts ReadOptions) (*scan.Scan, error) {
	at, err := op.locate(uri)
	if err != nil {
		return nil, err
	}
	if opts.Limit != nil && *opts.Limit < 0 {
		return nil, errNegativeLimit
	}
	if err := op.verifyCaller(&e.config); err != nil {
		return nil, err
	}
	rules, err := op.rules.Policy(op.ctx, opts.Policy)
	if err != nil {
		return nil, err
	}
	grant, err := authorize(op, rules, at, access.Reader{NoVerify: opts.NoVerify})
	if err != nil {
		return nil, err
	}
	request := e.scanOptions(op, uri, grant)
	request.Limit = opts.Limit
	request.Query, err = queryOf(opts)
	if err != nil {
		return nil, err
	}
	if opts.NoVerify {
		request.Keys = nil
	}
	files, err := takeSnapshot(op, at, opts.AsFiles, opts.AtVersion)
	if err != nil {
		return nil, err
	}
	return planScan(op, files, request)
}

// planSourceRead is for the source of a write. Only an encrypted one is a governed
// read, so the reader is asked for a token only once a file turns out to need a key.
func (e *Engine) planSourceRead(op *operation, uri string, opts ReadOptions, step *mapping.Step) (*scan.Scan, error) {
	at, err := op.locate(uri)
	if err != nil {
		return nil, err
	}
	rules, err := op.rules.Policy(op.ctx, opts.Policy)
	if err != nil {
		return nil, err
	}
	files, err := takeSnapshot(op, at, opts.AsFiles, opts.AtVersion)
	if err != nil {
		return nil, err
	}
	request := e.scanOptions(op, uri, access.PlaintextSource(rules))
	request.SourceOf = step.AsInSource()
	request.Choose = step.Choose
	request.Keys = scan.NoKeys
	s, err := planScan(op, files, request)
	if !errors.Is(err, scan.ErrEncrypted) {
		return s, err
	}
	if err := op.verifyCaller(&e.config); err != nil {
		return nil, err
	}
	request.Grant, err = authorize(op, rules, at, access.Reader{ForWrite: true})
	if err != nil {
		return nil, err
	}
	request.Keys = e.keys.Open
	return planScan(op, files, request)
}

// authorize completes a reader with who the caller is, and returns the grant for a location.
func authorize(op *operation, rules *policy.Policy, at ports.Location, reader access.Reader) (access.Grant, error) {
	reader.At = at
	reader.WithoutLinks = disk.WithoutLinks
	reader.Verified = op.caller.Verified
	reader.Principals = op.caller.Principals
	reader.Purpose = op.caller.Purpose
	reader.Role = op.caller.Role
	grant, err := access.Authorize(rules, reader)
	if err == nil {
		op.audit.notePrincipal(grant.Principal())
	}
	return grant, err
}

func queryOf(opts ReadOptions) (q access.Query, err error) {
	q = access.Query{Columns: opts.Columns, NullOnDenied: opts.NullOnDenied}
	if opts.Where != "" {
		q.Where, err = filter.Parse(opts.Where)
	}
	return q, access.InRequest(err)
}

func takeSnapshot(op *operation, at ports.Location, asFiles bool, version *int64) (*snapshot.Snapshot, error) {
	opts := snapshot.Options{AsFiles: asFiles, Version: version, WithoutLinks: disk.WithoutLinks, Warn: op.warn}
	return snapshot.Take(op.ctx, op.objects, at, opts)
}

// scanOptions are those for reading everything that a grant allows of a location, which was typed so.
func (e *Engine) scanOptions(op *operation, typed string, grant access.Grant) scan.Options {
	return scan.Options{
		Objects: op.objects, Keys: e.keys.Open, Grant: grant,
		HashSecret: e.config.HashSecret, Allocator: e.config.Allocator, Warn: op.warn,
		Registered: func(ctx context.Context, at ports.Location) (*contract.Contract, error) {
			return op.rules.Registered(ctx, at, typed)
		},
	}
}

func planScan(op *operation, files *snapshot.Snapshot, request scan.Options) (*scan.Scan, error) {
	s, summary, err := scan.Plan(op.ctx, files, request)
	op.audit.noteScan(summary)
	return s, err
}
