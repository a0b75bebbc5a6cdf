package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/holonomy-go/holonomy/app/internal/caller"
	"github.com/holonomy-go/holonomy/app/internal/lake"
	"github.com/holonomy-go/holonomy/app/internal/review"
	"github.com/holonomy-go/holonomy/app/internal/revise"
	"github.com/holonomy-go/holonomy/app/internal/table"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/policy"
	"github.com/holonomy-go/holonomy/internal/access"
	"github.com/holonomy-go/holonomy/internal/disk"
	"github.com/holonomy-go/holonomy/ports"
)

// RewriteOptions govern [Engine.Encrypt] and [Engine.Erase] alike.
type RewriteOptions struct {
	// Purpose and UserContext are audited, as in [WriteOptions], and go into a table's history.
	Purpose, UserContext string
	// Policy is used unless the registry has one.
	Policy *policy.Policy
	// DryRun reports what would be done, and changes nothing.
	DryRun bool
	// Shares, if above 1, divides the work among so many calls, and Share, from 0, is this one's part.
	// They may run at once on several machines, but the last must start once the others are done.
	Share, Shares int
	// Allow, if set, is asked about each location, also a quarantine's, which the dataset names.
	// A dataset with one that it refuses fails. It is called concurrently.
	Allow func(ports.Location) error `json:"-"`
	// Progress, if set, is told of the files that are done, one call at a time.
	Progress func(done, total int) `json:"-"`
}

func (o RewriteOptions) claim() caller.Claim {
	return caller.Claim{Purpose: o.Purpose, UserContext: o.UserContext}
}

// A RewriteReport says what [Engine.Encrypt] or [Engine.Erase] did, or would do. It holds no value.
type RewriteReport struct {
	URI    string `json:"uri"`
	DryRun bool   `json:"dry_run"`
	// Rewritten has the files by their old names. From Temporal the lists may be shorter than the counts.
	Rewritten      []RewrittenFile `json:"rewritten"`
	Failed         []FailedFile    `json:"failed"`
	FilesRewritten int             `json:"files_rewritten"`
	FilesFailed    int             `json:"files_failed"`
	FilesUnchanged int             `json:"files_unchanged"`
	// HistoryRemoved has the Delta tables whose older versions are gone.
	HistoryRemoved []string `json:"history_removed"`
	RowsErased     int64    `json:"rows_erased"`
	// ValuesSuppressed is how many values later loads will drop because of this erasure.
	ValuesSuppressed int `json:"values_suppressed"`
	// Warnings are the first 100 of those that were logged.
	Warnings []string `json:"warnings"`
}

// A RewrittenFile has its size from before.
type RewrittenFile struct {
	URI        string `json:"uri"`
	Bytes      int64  `json:"bytes"`
	RowsErased int64  `json:"rows_erased"`
}

// A FailedFile is a file, or a dataset, that was left as it is.
type FailedFile struct {
	URI   string `json:"uri"`
	Error string `json:"error"`
}

func (e *Engine) lakeFinder(op *operation, warn func(string)) lake.Finder {
	return lake.Finder{
		Options: table.Options{Objects: op.objects, Now: e.config.Now, Warn: warn}, WithoutLinks: disk.WithoutLinks,
	}
}

// findToRewrite refuses what is only a part of a table.
func findToRewrite(op *operation, finder lake.Finder, at ports.Location, opts RewriteOptions) ([]*lake.Dataset, error) {
	if opts.Share < 0 || opts.Share >= max(opts.Shares, 1) {
		return nil, ports.Errorf(ports.ErrInvalid, "there is no share %d of %d", opts.Share, opts.Shares)
	}
	op.objects.Allow = opts.Allow
	datasets, err := finder.Find(op.ctx, at)
	if err != nil {
		return nil, err
	}
	if first := datasets[0]; first.Table != nil && first.Root == at.Join("") {
		return datasets, nil
	}
	return datasets, finder.RefuseInsideTable(op.ctx, at)
}

func registeredFor(op *operation, typed string) func(context.Context, ports.Location) (*contract.Contract, error) {
	return func(ctx context.Context, at ports.Location) (*contract.Contract, error) {
		c, err := op.rules.Registered(ctx, at, typed)
		op.warnOnce(c.Warning())
		return c, err
	}
}

// reviewer finds the rules for the files at a location that was typed so.
func (e *Engine) reviewer(
	op *operation, typed string, passed *contract.Contract, passedPolicy *policy.Policy,
) (r review.Reviewer, err error) {
	r = review.Reviewer{
		Rules: access.Rules{Keys: e.keySettings()}, Registered: registeredFor(op, typed), Passed: passed,
		Warn: op.warnOnce,
	}
	r.Rules.Policy, err = op.rules.Policy(op.ctx, passedPolicy)
	if err != nil {
		return r, err
	}
	if passed != nil {
		op.warnOnce(passed.Warning())
		return r, passed.Validate()
	}
	r.Nearby, err = op.rules.InWorkingDirectory()
	op.warnOnce(r.Nearby.Warning())
	return r, err
}

func (e *Engine) reviseOptions(op *operation, finder lake.Finder, opts RewriteOptions) revise.Options {
	return revise.Options{
		Finder: finder, Keys: e.keys.Open, By: op.author(),
		DryRun: opts.DryRun, Share: opts.Share, Shares: opts.Shares, Progress: opts.Progress,
	}
}

// reportOf passes every name and error through redact.
func reportOf(at ports.Location, result *revise.Result, dryRun bool, redact func(string) string) *RewriteReport {
	report := &RewriteReport{
		URI: redact(at.String()), DryRun: dryRun, FilesUnchanged: result.Unchanged,
		FilesRewritten: len(result.Changed), FilesFailed: len(result.Failures),
		Rewritten: []RewrittenFile{}, Failed: []FailedFile{}, HistoryRemoved: []string{},
	}
	for _, c := range result.Changed {
		report.Rewritten = append(report.Rewritten, RewrittenFile{redact(c.At.String()), c.Bytes, c.RowsDropped})
		report.RowsErased += c.RowsDropped
	}
	for _, f := range result.Failures {
		report.Failed = append(report.Failed, FailedFile{redact(f.At.String()), redact(f.Err.Error())})
	}
	for _, root := range result.Purged {
		report.HistoryRemoved = append(report.HistoryRemoved, redact(root.String()))
	}
	slices.SortFunc(report.Rewritten, func(a, b RewrittenFile) int { return cmp.Compare(a.URI, b.URI) })
	slices.SortFunc(report.Failed, func(a, b FailedFile) int { return cmp.Compare(a.URI, b.URI) })
	return report
}

func noteRewrite(op *operation, result *revise.Result) {
	op.audit.noteFileCount(len(result.Changed))
	for _, c := range result.Changed {
		op.audit.noteKeys(c.KeyIDs...)
	}
}

// errOfFailures has the kind of one of them, damage or else the first by name, and leaves their texts to the report.
func errOfFailures(failures []revise.Failure) error {
	if len(failures) == 0 {
		return nil
	}
	slices.SortStableFunc(failures, func(a, b revise.Failure) int { return cmp.Compare(a.At.Path, b.At.Path) })
	isDamage := func(f revise.Failure) bool { return errors.Is(f.Err, ports.ErrCorrupt) }
	worst := failures[max(0, slices.IndexFunc(failures, isDamage))]
	return ports.Errorf(worst.Err, "the work is not complete: %d of the files or datasets failed", len(failures))
}

func warnOfOtherFiles(warn func(string), others []ports.Location) {
	if len(others) > 0 {
		warn(fmt.Sprintf("files that are not Parquet are skipped: %d, such as %s", len(others), others[0]))
	}
}

// warnOfOldVersions speaks of each bucket that may keep what has been replaced.
func (e *Engine) warnOfOldVersions(op *operation, warn func(string), datasets []*lake.Dataset) {
	asked := map[ports.Location]bool{}
	for _, d := range datasets {
		for _, at := range append([]ports.Location{d.Root}, d.Quarantines...) {
			bucket := ports.Location{Scheme: at.Scheme, Host: at.Host}
			if !asked[bucket] {
				asked[bucket] = true
				warn(e.oldVersionsWarning(op, at))
			}
		}
	}
}

func (e *Engine) oldVersionsWarning(op *operation, at ports.Location) string {
	const advice = "old versions still hold what was rewritten, and are out of Holonomy's reach; expire them"
	store, _ := e.Store(at)
	if keeper, ok := store.(ports.VersionKeeper); ok {
		keeps, err := keeper.KeepsOldVersions(op.ctx, at)
		if err == nil && !keeps {
			return ""
		} else if err == nil {
			return fmt.Sprintf("the bucket of %s has versioning or soft delete, so its %s", at, advice)
		}
	}
	return fmt.Sprintf("if the bucket of %s has versioning or soft delete, its %s", at, advice)
}
