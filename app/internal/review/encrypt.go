package review

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/holonomy-go/holonomy/app/internal/datafile"
	"github.com/holonomy-go/holonomy/app/internal/lake"
	"github.com/holonomy-go/holonomy/app/internal/revise"
	"github.com/holonomy-go/holonomy/app/internal/write"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/internal/access"
	"github.com/holonomy-go/holonomy/ports"
)

// An Encrypter is the [revise.Task] that brings files up to the rules.
type Encrypter struct {
	Reviewer
	// Plan lacks only each file's protection and name.
	Plan write.Plan
	// Force also renews the keys of a file that meets the rules.
	Force bool

	keysMet sync.Map
	mu      sync.Mutex // guards left
	left    []revise.Failure
}

// Revise implements [revise.Task].
func (e *Encrypter) Revise(
	ctx context.Context, d *lake.Dataset, f *lake.File, opened *datafile.File,
) (*revise.Revision, error) {
	review, err := e.review(ctx, d, f, opened)
	if err != nil {
		return nil, err
	}
	for _, keyID := range opened.Protection().KeyIDs() {
		e.keysMet.Store(keyID, true)
	}
	for _, keyID := range review.StillNamed {
		e.Warn(fmt.Sprintf("the settings or the rules still name key %q, so new files will be under it again; "+
			"change them before you delete the key", keyID))
	}
	if err := e.refuse(d, review.Findings, opened.Footer.Signed); err != nil {
		return nil, err
	}
	isForced := e.Force && opened.Footer.Signed
	fallsShort := slices.ContainsFunc(review.Findings, access.Finding.IsMendedByRewriting)
	isSound := !isForced && !fallsShort
	if isSound && opened.SideFile == nil {
		return nil, nil
	}
	if err := review.Check(f.At); err != nil {
		return nil, err
	}
	plan := e.Plan
	plan.Protection = review.Wanted
	plan.Target = f.At
	plan.Bound.Dataset = review.Wanted.Contract.Name
	return &revise.Revision{Plan: plan, HidesNothing: isSound}, nil
}

// refuse returns an error for a file that would look protected afterwards, and might not be.
func (e *Encrypter) refuse(d *lake.Dataset, findings []access.Finding, isSigned bool) error {
	for _, f := range findings {
		switch {
		case f.Kind == access.UnknownColumn:
			return ports.Errorf(ErrFindings, "%s; add it to the contract, with a tag if it is sensitive", f.Detail)
		case f.Kind == access.NoContract && !isSigned: // another program's encrypted file can still change its keys
			return ports.Errorf(contract.ErrNoContract, "%s", f.Detail)
		case f.Kind == access.SensitivePartition:
			e.noteLeft(d.Root, f.Detail)
		}
	}
	return nil
}

func (e *Encrypter) noteLeft(root ports.Location, detail string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	isSame := func(f revise.Failure) bool { return f.At == root && f.Err.Error() == detail }
	if !slices.ContainsFunc(e.left, isSame) {
		e.left = append(e.left, revise.Failure{At: root, Err: ports.Errorf(ErrFindings, "%s", detail)})
	}
}

// Left returns, once the run is over, the datasets that have a sensitive partition.
func (e *Encrypter) Left() []revise.Failure { return e.left }

// WarnOfUnusedKeys speaks, once the run is over, of each retired key that no file had. It may be misspelt.
func (e *Encrypter) WarnOfUnusedKeys() {
	for _, keyID := range slices.Sorted(maps.Keys(e.Rules.NewKeys)) {
		if _, wasMet := e.keysMet.Load(keyID); !wasMet {
			e.Warn(fmt.Sprintf("no file here is under key %q; unless it has been replaced already, "+
				"check that it is spelt as the files have it", keyID))
		}
	}
}

// HistoryMustGo implements [revise.Task].
func (*Encrypter) HistoryMustGo(ctx context.Context, d *lake.Dataset) (bool, error) {
	return d.Table.LogShowsEncrypted(ctx)
}
