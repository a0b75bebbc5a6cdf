package app

import (
	"cmp"
	"context"
	"errors"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/holonomy-go/holonomy/app/internal/caller"
	"github.com/holonomy-go/holonomy/app/internal/input"
	"github.com/holonomy-go/holonomy/app/internal/lake"
	"github.com/holonomy-go/holonomy/app/internal/source"
	"github.com/holonomy-go/holonomy/app/internal/suppress"
	"github.com/holonomy-go/holonomy/app/internal/table"
	"github.com/holonomy-go/holonomy/app/internal/write"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/policy"
	"github.com/holonomy-go/holonomy/internal/access"
	"github.com/holonomy-go/holonomy/ports"
)

// WriteOptions govern one write.
type WriteOptions struct {
	// Purpose says why the data is written. It is audited and bound to the keys.
	Purpose string
	// UserContext names the writer, unless the ambient token has a subject.
	UserContext string
	// Token is the writer's JWT, in place of the ambient one. With a verifier
	// configured, it must verify. It also serves for an encrypted source that has none.
	Token string
	// Contract and Policy are used unless the registry has its own. With no
	// contract from either, .holonomy_contract.json in the working directory is.
	Contract *contract.Contract
	Policy   *policy.Policy
	// Compression is "snappy", "zstd", "gzip" or "none". The default is the Engine's.
	Compression string
	// NoClobber fails with [ports.ErrExists] rather than replace the target.
	NoClobber bool
	// Dir stands for the working directory, for relative paths and for .holonomy_contract.json.
	Dir string
	// Mapping may be nil, and must be for [Engine.WriteFrom].
	Mapping *Mapping
}

// A WriteResult describes a committed file.
type WriteResult struct {
	URI             string          `json:"uri"`
	Rows            int64           `json:"rows"`
	Bytes           int64           `json:"bytes"`
	Identity        string          `json:"identity"`
	Contract        string          `json:"contract"`
	ContractVersion string          `json:"contract_version,omitempty"`
	ContractOrigin  contract.Origin `json:"contract_origin"`
	// Encrypted and Plaintext list the leaves, such as "phones.element".
	Encrypted []EncryptedColumn `json:"encrypted"`
	Plaintext []string          `json:"plaintext"`
	// FooterKeyID is empty if no column is encrypted. The file is then ordinary Parquet.
	FooterKeyID     string `json:"footer_key_id,omitempty"`
	FooterEncrypted bool   `json:"footer_encrypted"`
	// RowsSuppressed were left out, since they have been erased from the dataset for good.
	RowsSuppressed int64 `json:"rows_suppressed,omitempty"`
	// TableVersion is set if the rows were appended to a Delta table.
	TableVersion *int64 `json:"table_version,omitempty"`
}

// An EncryptedColumn is a leaf and its master key.
type EncryptedColumn struct {
	Column string `json:"column"`
	KeyID  string `json:"key_id"`
}

func (o WriteOptions) claim() caller.Claim {
	return caller.Claim{Token: o.Token, UserContext: o.UserContext, Purpose: o.Purpose, Dir: o.Dir}
}

// Write checks one batch and stores it as a file, or appends it to a Delta table, whole or not at all.
func (e *Engine) Write(
	ctx context.Context, batch arrow.RecordBatch, target string, opts WriteOptions,
) (*WriteResult, error) {
	w, err := e.NewWriter(ctx, target, opts)
	if err != nil {
		return nil, err
	}
	if err := w.WriteBatch(batch); err != nil {
		return nil, err // the Writer has cleaned up
	}
	return w.Commit()
}

// WriteFrom is [Engine.Write] for the rows of a file, which may be the target itself.
func (e *Engine) WriteFrom(ctx context.Context, src Source, target string, opts WriteOptions) (*WriteResult, error) {
	if opts.Mapping != nil {
		return nil, errMappingOfSource
	}
	var in *input.Input
	var w *writing
	_, err := e.start(ctx, "write", opts.claim(), func(op *operation) error {
		plan, err := e.planTarget(op, target, opts)
		if err != nil {
			return err
		}
		in, err = e.openSourceFor(op, plan, src, opts)
		if err != nil {
			return err
		}
		w, err = e.startWriting(op, plan)
		return err
	})
	if in != nil {
		defer in.Close()
	}
	if err != nil {
		return nil, err
	}
	w.checker.ExpectDirectoryValues(in.At)
	if err := in.Drain(w.op.ctx, w.checker, in.RowsPastViolation(), w.sieve.Accepting(w.send)); err != nil {
		return nil, w.fail(err)
	}
	return w.commit()
}

// A writePlan is what has been decided about a write.
type writePlan struct {
	write.Plan
	place write.Place
	sieve *suppress.Sieve
	// table is set, with the shape that the write has there, if the target is one.
	table *table.Table
	shape table.Shape
	// result lacks only its rows and bytes.
	result WriteResult
}

// planTarget plans a write to a file, or an append to a Delta table.
func (e *Engine) planTarget(op *operation, target string, opts WriteOptions) (*writePlan, error) {
	at, err := op.locate(target)
	if err != nil {
		return nil, err
	}
	t, err := e.tableAt(op, at)
	switch {
	case err != nil:
		return nil, err
	case t != nil:
		return e.planAppend(op, t, target, opts)
	case at.IsDir():
		return nil, ports.Errorf(ports.ErrInvalid, "the target %s is a directory; name a file, such as %s",
			at, at.Join("data.parquet"))
	}
	return e.planWrite(op, at, target, opts)
}

// tableAt returns nil if a target is no table. It does not look if that is named as a
// Parquet file, so such a write needs no permission to list.
func (e *Engine) tableAt(op *operation, at ports.Location) (*table.Table, error) {
	if format, _ := source.Detect(at.Path, ""); format == source.Parquet {
		return nil, nil
	}
	hasLog, err := table.HasLog(op.ctx, op.objects, at.Join(""))
	if !hasLog {
		if errors.Is(err, ports.ErrDenied) || errors.Is(err, ports.ErrInvalid) { // it may still be written as a file
			return nil, nil
		}
		return nil, err
	}
	t, err := e.openTable(op, at)
	if err != nil || !t.State.Exists() {
		return nil, err
	}
	return t, nil
}

func (e *Engine) planAppend(op *operation, t *table.Table, typed string, opts WriteOptions) (*writePlan, error) {
	if opts.NoClobber {
		return nil, ports.Errorf(ports.ErrExists, "%s is a Delta table, to which a write appends", t.Root())
	}
	plan, err := e.planWrite(op, t.Root(), typed, opts)
	if err != nil {
		return nil, err
	}
	plan.table = t
	plan.shape, err = t.ShapeOf(plan.Protection, nil)
	if err != nil {
		return nil, err
	}
	return plan, t.Check(plan.shape)
}

// planWrite finds the rules for a target, which was typed so, and what they mean for its files.
func (e *Engine) planWrite(op *operation, at ports.Location, typed string, opts WriteOptions) (*writePlan, error) {
	if opts.Token != "" {
		if err := op.verifyCaller(&e.config); err != nil {
			return nil, err
		}
	}
	store, err := e.Store(at)
	if err != nil {
		return nil, err
	}
	codec, err := codecNamed(cmp.Or(opts.Compression, e.config.Compression))
	if err != nil {
		return nil, err
	}
	found, err := op.rules.Contract(op.ctx, &at, typed, opts.Contract)
	if err != nil {
		return nil, err
	}
	op.audit.noteContract(found.Contract.Name)
	op.audit.noteColumns(found.Contract.Columns)
	protection, err := e.protect(op, found.Contract, opts.Policy, at)
	if err != nil {
		return nil, err
	}
	files := write.Plan{
		Protection: protection, Codec: codec, RowGroupBytes: e.config.RowGroupBytes,
		NoDeltas: e.config.CompatibleEncodings,
		Keys:     e.keys, Target: at, Allocator: e.config.Allocator, Stop: op.cancel,
		Bound: ports.KeyContext{Identity: op.caller.Name, Purpose: op.caller.Purpose, Dataset: found.Contract.Name},
	}
	sieve, err := e.suppressed.NewSieve(op.ctx, suppress.Load{
		Objects: op.objects, Target: at, Roots: lake.PossibleRootsOf(at), Contract: found.Contract,
		Secret: e.config.HashSecret, Allocator: e.config.Allocator, Warn: op.warnOnce,
	})
	if err != nil {
		return nil, err
	}
	place := write.Place{Store: store, At: at, IfAbsent: opts.NoClobber}
	return &writePlan{Plan: files, place: place, sieve: sieve, result: describe(files, found.Origin)}, nil
}

func (e *Engine) protect(
	op *operation, c *contract.Contract, passed *policy.Policy, at ports.Location,
) (access.Protection, error) {
	rules, err := op.rules.Policy(op.ctx, passed)
	if err != nil {
		return access.Protection{}, err
	}
	protection, warnings, err := access.Protect(c, rules, e.keySettings(), at)
	for _, warning := range warnings {
		op.warn(warning)
	}
	op.audit.noteProtection(protection)
	return protection, err
}

func (e *Engine) keySettings() access.KeySettings {
	return access.KeySettings{
		KeyID: e.config.KeyID, FooterKeyID: e.config.FooterKeyID,
		EncryptFooter: e.config.EncryptFooter, LocalTargetsOnly: e.config.LocalTargetsOnly,
	}
}

func describe(p write.Plan, origin contract.Origin) WriteResult {
	result := WriteResult{
		URI: p.Target.String(), Identity: p.Bound.Identity,
		Contract: p.Contract.Name, ContractVersion: p.Contract.Version, ContractOrigin: origin,
		Encrypted: []EncryptedColumn{}, Plaintext: []string{},
		FooterKeyID: p.FooterKeyID, FooterEncrypted: p.EncryptFooter,
	}
	for _, leaf := range p.Leaves {
		if leaf.Encrypted {
			result.Encrypted = append(result.Encrypted, EncryptedColumn{leaf.Path.String(), leaf.MasterKeyID})
		} else {
			result.Plaintext = append(result.Plaintext, leaf.Path.String())
		}
	}
	return result
}

// openSourceFor refuses a source that has encrypted what the plan would not.
func (e *Engine) openSourceFor(op *operation, plan *writePlan, src Source, opts WriteOptions) (*input.Input, error) {
	in, err := e.openSource(op, sourceRequest{
		Source: src, contract: plan.Contract, claim: opts.claim(), policy: opts.Policy,
		isInJob: jobWorkOf(op.ctx) != jobWork{}, leaves: plan.Leaves,
	})
	if err != nil {
		return nil, err
	}
	warning, err := in.Step.KeepsEncrypted(plan.Protection, in.Encrypted, src.Decrypt)
	if err != nil {
		in.Close()
		return nil, err
	}
	op.warn(warning)
	return in, nil
}
