package app

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/holonomy-go/holonomy/app/internal/review"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/policy"
	"github.com/holonomy-go/holonomy/internal/access"
	"github.com/holonomy-go/holonomy/internal/remedy"
	"github.com/holonomy-go/holonomy/ports"
)

// warnOfOlderFiles speaks up if a read may refuse files once a contract governs their location.
// A contract or a policy that cannot be read does not stop it, since that would stand in the way of its cure.
func (e *Engine) warnOfOlderFiles(op *operation, at ports.Location, typed string, c *contract.Contract) {
	op.quiet.Store(true)
	rules, _ := op.rules.Policy(op.ctx, nil)
	op.quiet.Store(false)
	old, _ := op.rules.Registered(op.ctx, at.Join(""), typed)
	if old == nil {
		old = &contract.Contract{}
		if len(access.NewlyEncrypted(old, c, rules)) == 0 || !e.mayHavePlaintext(op, at, c, rules) {
			return
		}
	}
	warnOfNewlyEncrypted(op, old, c, rules)
}

// warnOfNewlyEncrypted speaks up if a new contract will have a read refuse the files of the old one.
func warnOfNewlyEncrypted(op *operation, from, to *contract.Contract, rules *policy.Policy) {
	columns := access.NewlyEncrypted(from, to, rules)
	if len(columns) > 0 {
		warning := fmt.Sprintf("once this contract is registered, a read refuses any file that was written without "+
			"encrypting %q; encrypt those files", columns)
		op.warnOf(remedy.New(warning, remedy.Encrypt))
	}
}

// mayHavePlaintext is false if a location has no file that falls short of a contract. It uses no key,
// and does not look into a remote store, since whoever publishes needs to reach only the registry.
func (e *Engine) mayHavePlaintext(op *operation, at ports.Location, c *contract.Contract, rules *policy.Policy) bool {
	const mostFilesOpened = 1000
	if at.Scheme != "file" {
		return true
	}
	silent := func(string) {}
	found, err := e.lakeFinder(op, silent).Find(op.ctx, at)
	if err != nil {
		return !errors.Is(err, ports.ErrNotFound)
	}
	files := 0
	for _, d := range found {
		files += len(d.Files)
	}
	if files > mostFilesOpened {
		return true
	}
	governing := func(context.Context, ports.Location) (*contract.Contract, error) { return c, nil }
	reviewer := review.Reviewer{Rules: access.Rules{Policy: rules}, Registered: governing, Warn: silent}
	datasets, err := review.Verify(op.ctx, found, review.VerifyOptions{Reviewer: reviewer, Objects: op.objects})
	isRefused := func(f review.Finding) bool { return f.Kind == access.Plaintext || f.Kind == access.UnprotectedFooter }
	hasRefused := func(d *review.Dataset) bool { return slices.ContainsFunc(d.Findings, isRefused) }
	return err != nil || slices.ContainsFunc(datasets, hasRefused)
}
