package app

import (
	"context"
	"slices"

	"github.com/holonomy-go/holonomy/app/internal/caller"
	"github.com/holonomy-go/holonomy/app/internal/lake"
	"github.com/holonomy-go/holonomy/app/internal/review"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/policy"
	"github.com/holonomy-go/holonomy/internal/access"
	"github.com/holonomy-go/holonomy/internal/remedy"
	"github.com/holonomy-go/holonomy/ports"
)

// VerifyOptions govern [Engine.Verify].
type VerifyOptions struct {
	// Purpose and UserContext are audited, as in [WriteOptions].
	Purpose, UserContext string
	// Contract and Policy are as in [EncryptOptions].
	Contract *contract.Contract
	Policy   *policy.Policy
	// Deep also authenticates every page, which takes every column's key.
	Deep bool
	// NoVerify uses no key, and so takes each footer at its word.
	NoVerify bool
	// KeyID, if set, makes a finding of each file that needs that master key.
	KeyID string
	// Progress, if set, is told of the files that are done, one call at a time.
	Progress func(done, total int)
}

// A VerifyReport says how a lake is protected. It holds no value, but for those in paths.
type VerifyReport struct {
	URI      string            `json:"uri"`
	Files    int               `json:"files"`
	Datasets []VerifiedDataset `json:"datasets"`
	Findings []Finding         `json:"findings"`
}

// A VerifiedDataset counts all that may hold its rows: a table's old files and a job's staged ones too.
type VerifiedDataset struct {
	URI string `json:"uri"`
	// QuarantineOf is set for a job's bad rows, and is their target. A shared quarantine is there once for each.
	QuarantineOf string `json:"quarantine_of,omitempty"`
	// TableVersion is set for a Delta table.
	TableVersion *int64   `json:"table_version,omitempty"`
	Contracts    []string `json:"contracts"`
	Files        int      `json:"files"`
	Rows         int64    `json:"rows"`
	Bytes        int64    `json:"bytes"`
	Keys         []KeyUse `json:"keys"`
	// Plaintext has the columns that are plaintext in any file.
	Plaintext []string `json:"plaintext"`
}

// A KeyUse says what a master key protects in a dataset, and in how many files.
type KeyUse struct {
	KeyID   string   `json:"key_id"`
	Columns []string `json:"columns"`
	Files   int      `json:"files"`
	// SignedFooters counts the plaintext footers that the key signs.
	SignedFooters    int `json:"signed_footers"`
	EncryptedFooters int `json:"encrypted_footers"`
}

// A Finding is one way in which a file, or a dataset, falls short.
type Finding struct {
	// Kind is "plaintext", "wrong_key", "unprotected_footer", "unknown_column", "no_contract",
	// "sensitive_partition", "statistics", "needs_key", "no_key", "unreadable" or "damaged".
	Kind   string `json:"kind"`
	URI    string `json:"uri"`
	Column string `json:"column,omitempty"`
	Detail string `json:"detail"`
}

// Verify holds every dataset at or below a location to today's contract and policy, by its
// files' footers. If there are findings it returns the report along with an error, which is
// [ports.ErrCorrupt] if a file is damaged, and else [ErrFindings].
func (e *Engine) Verify(ctx context.Context, uri string, opts VerifyOptions) (report *VerifyReport, err error) {
	claim := caller.Claim{Purpose: opts.Purpose, UserContext: opts.UserContext}
	err = e.do(ctx, "verify", claim, func(op *operation) error {
		at, err := op.locate(uri)
		if err != nil {
			return err
		}
		request, err := e.planVerify(op, uri, opts)
		if err != nil {
			return err
		}
		found, err := e.lakeFinder(op, op.warnOnce).Find(op.ctx, at)
		if err != nil {
			return err
		}
		if err := op.intend(); err != nil {
			return err
		}
		datasets, err := review.Verify(op.ctx, found, request)
		if err != nil {
			return err
		}
		whole := verifyReportOf(op, at, datasets)
		if len(whole.Datasets) == 0 && len(whole.Findings) == 0 {
			return lake.NothingAt(at)
		}
		report = whole
		return errOfFindings(report.Findings, opts)
	})
	return report, err
}

func (e *Engine) planVerify(op *operation, typed string, opts VerifyOptions) (r review.VerifyOptions, err error) {
	if opts.Deep && opts.NoVerify {
		return r, ports.Errorf(ports.ErrInvalid, "pages cannot be authenticated with no key; ask for one or the other")
	}
	r = review.VerifyOptions{Objects: op.objects, Deep: opts.Deep, KeyID: opts.KeyID, Progress: opts.Progress}
	if opts.NoVerify {
		op.warn("no key is used, so a forged footer would not be noticed")
	} else {
		r.Keys = e.keys.Open
	}
	r.Reviewer, err = e.reviewer(op, typed, opts.Contract, opts.Policy)
	return r, err
}

func verifyReportOf(op *operation, at ports.Location, datasets []*review.Dataset) *VerifyReport {
	report := &VerifyReport{URI: at.String(), Datasets: []VerifiedDataset{}, Findings: []Finding{}}
	var others []ports.Location
	for _, d := range datasets {
		others = append(others, d.OtherFiles...)
		for _, f := range d.Findings {
			report.Findings = append(report.Findings, Finding{f.Kind, f.At.String(), f.Column, f.Detail})
		}
		if d.Files > 0 || (d.Table != nil && !d.IsQuarantine()) {
			report.Files += d.Files
			report.Datasets = append(report.Datasets, verifiedDatasetOf(d))
		}
		for _, use := range d.Keys {
			op.audit.noteKeys(use.KeyID)
		}
	}
	op.audit.noteFileCount(report.Files)
	warnOfOtherFiles(op.warn, others)
	return report
}

func verifiedDatasetOf(d *review.Dataset) VerifiedDataset {
	v := VerifiedDataset{
		URI: d.Root.String(), Files: d.Files, Rows: d.Rows, Bytes: d.Bytes, Keys: []KeyUse{},
		Contracts: append([]string{}, d.Contracts...), Plaintext: append([]string{}, d.Plaintext...),
	}
	if d.IsQuarantine() {
		v.URI = d.Quarantine.String()
		v.QuarantineOf = d.Root.String()
	} else if d.Table != nil {
		v.TableVersion = &d.Table.State.Version
	}
	for _, use := range d.Keys {
		v.Keys = append(v.Keys, KeyUse{
			KeyID: use.KeyID, Columns: append([]string{}, use.Columns...), Files: use.Files,
			SignedFooters: use.SignedFooters, EncryptedFooters: use.EncryptedFooters,
		})
	}
	return v
}

func errOfFindings(findings []Finding, opts VerifyOptions) error {
	if len(findings) == 0 {
		return nil
	}
	has := func(kinds ...string) bool {
		return slices.ContainsFunc(findings, func(f Finding) bool { return slices.Contains(kinds, f.Kind) })
	}
	if has(review.Damaged) {
		return ports.Errorf(ports.ErrCorrupt, "something is damaged (findings: %d)", len(findings))
	}
	err := ports.Errorf(ErrFindings, "not everything passes (findings: %d)", len(findings))
	if has(access.Plaintext, access.WrongKey, access.UnprotectedFooter, review.Statistics) {
		err = remedy.With(err, remedy.Encrypt)
	}
	if has(review.NoKey) && !opts.NoVerify {
		err = remedy.With(err, remedy.NoVerify)
	}
	return err
}
