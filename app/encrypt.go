package app

import (
	"cmp"
	"context"

	"github.com/holonomy-go/holonomy/app/internal/review"
	"github.com/holonomy-go/holonomy/app/internal/revise"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/internal/access"
	"github.com/holonomy-go/holonomy/ports"
)

// EncryptOptions govern [Engine.Encrypt].
type EncryptOptions struct {
	RewriteOptions
	// Contract is used where the registry has none. With neither, a file's own tags count.
	Contract *contract.Contract
	// ReplaceKeys has the master key that is to take the place of each retired one.
	ReplaceKeys map[string]string
	// Force gives every encrypted file fresh data keys, so that a master key's old versions can be destroyed.
	Force bool
}

// Encrypt makes every file at or below a location meet today's contract and policy, in
// place. A Delta table that changes loses its history. It goes on past a file that fails,
// and then returns the report along with an error. After any failure it can be run again.
func (e *Engine) Encrypt(ctx context.Context, uri string, opts EncryptOptions) (report *RewriteReport, err error) {
	err = e.do(ctx, unlessDryRun("encrypt", opts.DryRun), opts.claim(), func(op *operation) error {
		at, err := op.locate(uri)
		if err != nil {
			return err
		}
		task, err := e.newEncrypter(op, uri, opts)
		if err != nil {
			return err
		}
		defer task.Plan.Keys.Close()
		op.audit.noteReplacedKeys(opts.ReplaceKeys)
		finder := e.lakeFinder(op, op.warnOnce)
		datasets, err := findToRewrite(op, finder, at, opts.RewriteOptions)
		if err != nil {
			return err
		}
		if err := op.intend(); err != nil {
			return err
		}
		run := e.reviseOptions(op, finder, opts.RewriteOptions)
		run.Task = task
		run.Operation = "ENCRYPT"
		run.Protects = true
		result, err := revise.Run(op.ctx, at, datasets, run)
		result.Failures = append(result.Failures, task.Left()...)
		if err == nil && len(result.Failures) == 0 && opts.Shares <= 1 {
			task.WarnOfUnusedKeys()
		}
		noteRewrite(op, result)
		report = reportOf(at, result, opts.DryRun, func(text string) string { return text })
		warnOfOtherFiles(op.warn, result.OtherFiles)
		if len(result.Changed) > 0 {
			e.warnOfOldVersions(op, op.warn, datasets)
		}
		report.Warnings = op.warningsSoFar()
		return cmp.Or(err, errOfFailures(result.Failures))
	})
	return report, err
}

// newEncrypter has a keyring of its own, which the caller must close. The Engine's
// may still hold a key that an older version of a master key has wrapped.
func (e *Engine) newEncrypter(op *operation, typed string, opts EncryptOptions) (*review.Encrypter, error) {
	if err := access.CheckNewKeys(opts.ReplaceKeys); err != nil {
		return nil, err
	}
	reviewer, err := e.reviewer(op, typed, opts.Contract, opts.Policy)
	if err != nil {
		return nil, err
	}
	reviewer.Rules.NewKeys = opts.ReplaceKeys
	task := &review.Encrypter{Reviewer: reviewer, Plan: e.upkeepPlan(op, ports.Location{}), Force: opts.Force}
	task.Plan.Keys = newKeyring(e.config)
	return task, nil
}
