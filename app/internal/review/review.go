// Package review holds a lake's files to today's rules: [Verify] reports what falls
// short, and an [Encrypter] says how to mend it. Both ask [access.Rules].
package review

import (
	"context"
	"errors"

	"github.com/holonomy-go/holonomy/app/internal/datafile"
	"github.com/holonomy-go/holonomy/app/internal/lake"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/internal/access"
	"github.com/holonomy-go/holonomy/ports"
)

// ErrFindings means that a file is not protected as the rules demand.
var ErrFindings = errors.New("not protected as the rules demand")

// A Reviewer finds each file's rules. It is safe for concurrent use, and its functions must be.
type Reviewer struct {
	// Rules lack only the contract.
	Rules access.Rules
	// Registered returns the registry's contract for a location, or nil. Else Passed
	// counts, and else Nearby, which is the one in the working directory.
	Registered     func(context.Context, ports.Location) (*contract.Contract, error)
	Passed, Nearby *contract.Contract
	// Warn drops a warning that it has been given before.
	Warn func(string)
}

func (r Reviewer) rulesFor(
	ctx context.Context, d *lake.Dataset, f *lake.File, opened *datafile.File,
) (rules access.Rules, err error) {
	rules = r.Rules
	at := f.At
	if f.IsQuarantined {
		at = d.Root
	}
	rules.Contract, err = r.Registered(ctx, at)
	switch recorded := opened.Label.Contract; {
	case rules.Contract != nil && r.Passed != nil:
		r.Warn("where the registry has a contract, the one that was passed is ignored")
	case rules.Contract != nil:
	case r.Passed != nil:
		rules.Contract = r.Passed
	case r.Nearby != nil && (recorded == "" || recorded == r.Nearby.Name): // a lake has other datasets too
		rules.Contract = r.Nearby
	}
	return rules, err
}

func (r Reviewer) review(
	ctx context.Context, d *lake.Dataset, f *lake.File, opened *datafile.File,
) (*access.Review, error) {
	rules, err := r.rulesFor(ctx, d, f, opened)
	if err != nil {
		return nil, err
	}
	review, err := rules.Review(access.Stored{Protection: opened.Protection(), Directories: d.Directories(f)})
	if err != nil {
		return nil, opened.Wrap(err)
	}
	for _, warning := range review.Warnings {
		r.Warn(warning)
	}
	return review, nil
}
