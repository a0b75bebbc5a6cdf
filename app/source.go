package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"path"
	"slices"

	"github.com/holonomy-go/holonomy/app/internal/source"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/policy"
	"github.com/holonomy-go/holonomy/ports"
)

// ErrWouldDecrypt means that a column is encrypted in the source of a write and
// would be plaintext in its target. It comes with [ports.ErrInvalid].
var ErrWouldDecrypt = errors.New("encrypted in the source and would be written as plaintext")

// A Source is a file of rows: CSV, TSV or JSON Lines (each also gzipped), Arrow
// IPC, or Parquet. Text is parsed by the contract's types.
type Source struct {
	// URI is the file's location. If Reader is set it is only a name.
	URI string
	// Reader, if set, gives the bytes. Parquet cannot be read in this way.
	Reader io.Reader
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
	// AsFiles is as in [ReadOptions].
	AsFiles bool

	// Token and Role are as in [ReadOptions]. They count only for an encrypted
	// source, which is refused unless the policy shows its reader all of it.
	Token, Role string
	// Decrypt names the columns that are encrypted here and may be written as plaintext.
	Decrypt []string
}

func (s Source) name() string { return cmp.Or(s.URI, "the input") }

// format takes a location with no extension for a dataset, or a file of one.
func (s Source) format() (source.Format, error) {
	if s.Reader == nil {
		// This comes first because other errors quote the URI, which may hold a credential.
		if _, err := ports.ParseLocation(s.URI, ""); err != nil {
			return "", err
		}
		if s.Format == "" && path.Ext(s.URI) == "" {
			return source.Parquet, nil
		}
	}
	return source.Detect(s.URI, s.Format)
}

func (s Source) textOptions() source.Options {
	return source.Options{
		Delimiter: s.Delimiter, Encoding: s.Encoding, DateFormat: s.DateFormat, DecimalMark: s.DecimalMark,
		NullTexts: s.NullTexts, QuotedEmpty: s.QuotedEmpty,
	}
}

// moreRows is how far a stored source is checked past a write's first violation,
// to make the report worth having without holding up the failure for long.
const moreRows = 1_000_000

// WriteFrom is [Engine.Write] for the rows of a file, which may be the target itself.
func (e *Engine) WriteFrom(ctx context.Context, src Source, target string, opts WriteOptions) (*WriteResult, error) {
	var in *input
	var p *pipeline
	_, err := e.start(ctx, "write", opts.Purpose, opts.UserContext, func(op *operation) error {
		plan, err := op.planWrite(target, opts)
		if err != nil {
			return err
		}
		if in, err = op.openInput(src, plan.contract, ReadOptions{Purpose: opts.Purpose, UserContext: opts.UserContext, Policy: opts.Policy}); err != nil {
			return err
		}
		if err := op.keepsEncrypted(in.encrypted, src.Decrypt, plan.leaves); err != nil {
			return err
		}
		p, err = op.startPipeline(plan)
		return err
	})
	if in != nil {
		defer in.close()
	}
	if err != nil {
		return nil, err
	}
	p.gate.expectDirectoryValues(in.directory)
	patience := int64(moreRows)
	if src.Reader != nil { // its next rows may be long in coming
		patience = 0
	}
	if err := in.drain(p.gate, patience, p.add); err != nil {
		return nil, p.fail(err)
	}
	return p.commit()
}

func (op *operation) keepsEncrypted(encrypted []encryptedLeaf, released []string, leaves []policy.LeafKey) error {
	oldKeys := map[string][]string{}
	for _, leaf := range encrypted {
		oldKeys[leaf.path.Key()] = leaf.keyIDs
	}
	var exposed, moved []string
	for _, leaf := range leaves {
		switch name, old := leaf.Path.String(), oldKeys[leaf.Path.Key()]; {
		case old == nil:
		case leaf.Encrypted && !slices.Contains(old, leaf.MasterKeyID):
			moved = append(moved, name)
		case !leaf.Encrypted && !slices.Contains(released, name) && !slices.Contains(released, leaf.Path[0]):
			exposed = append(exposed, name)
		}
	}
	if exposed != nil {
		return ports.Errorf(ports.ErrInvalid, "these columns are %w: %q", ErrWouldDecrypt, exposed)
	}
	if moved != nil {
		op.warn(fmt.Sprintf("these columns get another master key than they have in the source: %q", moved))
	}
	return nil
}

// ValidateOptions govern [Engine.Validate].
type ValidateOptions struct {
	// Contract is used unless the registry has one for Target. With no contract
	// from either, .holonomy_contract.json in the working directory is.
	Contract *contract.Contract
	// Policy governs the reading of a Parquet source, unless the registry has one.
	Policy *policy.Policy
	// Target, if set, is where the source would be written.
	Target string
	// Purpose and UserContext are audited if the source is a Parquet file.
	Purpose, UserContext string
}

// A ValidateResult describes a source that keeps its contract.
type ValidateResult struct {
	Contract string `json:"contract"`
	Rows     int64  `json:"rows"`
}

// Validate checks all of a source, as a write would, and writes nothing.
func (e *Engine) Validate(ctx context.Context, src Source, opts ValidateOptions) (result *ValidateResult, err error) {
	err = e.do(ctx, "", opts.Purpose, opts.UserContext, func(op *operation) error {
		var target *ports.Location
		if opts.Target != "" {
			at, err := op.locate(opts.Target)
			if err != nil {
				return err
			}
			target = &at
		}
		found, err := op.resolveContract(target, opts.Target, opts.Contract)
		if err != nil {
			return err
		}
		g, err := op.newGate(found.Contract)
		if err != nil {
			return err
		}
		in, err := op.openInput(src, found.Contract, ReadOptions{Purpose: opts.Purpose, UserContext: opts.UserContext, Policy: opts.Policy})
		if err != nil {
			return err
		}
		defer in.close()
		if err := in.drain(g, math.MaxInt64, func(batch source.Batch) error { return g.pass(batch, nil) }); err != nil {
			return err
		}
		result = &ValidateResult{found.Contract.Name, g.report.RowsChecked}
		return nil
	})
	return result, err
}
