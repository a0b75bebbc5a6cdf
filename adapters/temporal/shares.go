package temporal

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	sdk "go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/internal/remedy"
	"github.com/holonomy-go/holonomy/ports"
)

const (
	defaultShares, maxShares = 8, 64
	// maxListed keeps a report within one payload.
	maxListed = 1000
)

// A division says how a rewrite's files are spread over activities.
type division struct {
	Shares           int           `json:"shares"`
	HeartbeatTimeout time.Duration `json:"heartbeat_timeout,omitempty"`
}

// A share is one activity's part of a rewrite.
type share struct {
	Index int `json:"index"`
	Of    int `json:"of"`
}

// A shareResult has a report, and may have an error too. A share that has no report fails its activity.
type shareResult struct {
	Report   *app.RewriteReport `json:"report"`
	Kind     string             `json:"kind,omitempty"`
	Error    string             `json:"error,omitempty"`
	Remedies remedy.Set         `json:"remedies,omitempty"`
}

// divide also refuses what a worker would not honour.
func divide(opts app.RewriteOptions, submit SubmitOptions) (division, error) {
	d := division{cmp.Or(opts.Shares, defaultShares), submit.HeartbeatTimeout}
	if opts.Policy != nil || opts.Allow != nil {
		return d, ports.Errorf(ports.ErrInvalid, "workers go by their own policy and directories; pass neither")
	}
	return d, d.check()
}

func (d division) check() error {
	if d.Shares < 1 || d.Shares > maxShares {
		return ports.Errorf(ports.ErrInvalid, "the work takes from 1 to %d shares, and not %d", maxShares, d.Shares)
	}
	return nil
}

// run holds the last share back, since it clears away the uploads that the others have left unfinished.
func (d division) run(ctx workflow.Context, activityName string, input any) (*app.RewriteReport, error) {
	if err := d.check(); err != nil {
		return nil, forHistory(err)
	}
	ctx = withRetries(ctx, d.HeartbeatTimeout)
	begin := func(index int) workflow.Future {
		return workflow.ExecuteActivity(ctx, activityName, input, share{index, d.Shares})
	}
	var running []workflow.Future
	for index := range d.Shares - 1 {
		running = append(running, begin(index))
	}
	var results []shareResult
	for _, future := range running {
		results = append(results, resultOf(ctx, future))
	}
	results = append(results, resultOf(ctx, begin(d.Shares-1)))
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return endOf(results)
}

func resultOf(ctx workflow.Context, future workflow.Future) (r shareResult) {
	if err := future.Get(ctx, &r); err != nil {
		r.Kind, r.Error = describe(err)
		r.Remedies = remediesOf(err)
	}
	return r
}

// endOf fails the workflow if anything failed. A share that did not run counts most, and then damage.
func endOf(results []shareResult) (*app.RewriteReport, error) {
	var total *app.RewriteReport
	var worst *shareResult
	for _, r := range results {
		if r.Report != nil {
			total = addReport(total, r.Report)
		}
		if r.Kind != "" && (worst == nil || r.gravity() > worst.gravity()) {
			worst = &r
		}
	}
	if worst == nil {
		return total, nil
	}
	text := worst.Error
	switch {
	case worst.Report == nil && total != nil:
		text = "the work is not complete, and the report lacks a part of the files: " + text
	case worst.Report != nil && worst.Report.FilesFailed > 0:
		text = fmt.Sprintf("the work is not complete: %d of the files or datasets failed", total.FilesFailed)
	}
	return nil, sdk.NewNonRetryableApplicationError(text, worst.Kind, nil, total, worst.Remedies)
}

func (r shareResult) gravity() int {
	switch {
	case r.Report == nil:
		return 2
	case r.Kind == "corrupt":
		return 1
	}
	return 0
}

// addReport counts once what several shares say of a whole dataset.
func addReport(total, part *app.RewriteReport) *app.RewriteReport {
	if total == nil {
		return part
	}
	total.Rewritten = append(total.Rewritten, part.Rewritten...)
	total.FilesRewritten += part.FilesRewritten
	total.FilesUnchanged += part.FilesUnchanged
	total.RowsErased += part.RowsErased
	total.ValuesSuppressed = max(total.ValuesSuppressed, part.ValuesSuppressed)
	total.HistoryRemoved = append(total.HistoryRemoved, part.HistoryRemoved...)
	total.FilesFailed += part.FilesFailed
	for _, f := range part.Failed {
		if slices.Contains(total.Failed, f) {
			total.FilesFailed--
		} else {
			total.Failed = append(total.Failed, f)
		}
	}
	for _, warning := range part.Warnings {
		if !slices.Contains(total.Warnings, warning) {
			total.Warnings = append(total.Warnings, warning)
		}
	}
	slices.SortFunc(total.Rewritten, func(a, b app.RewrittenFile) int { return cmp.Compare(a.URI, b.URI) })
	slices.SortFunc(total.Failed, func(a, b app.FailedFile) int { return cmp.Compare(a.URI, b.URI) })
	slices.Sort(total.HistoryRemoved)
	shorten(total)
	return total
}

// shorten leaves the counts as they are.
func shorten(r *app.RewriteReport) {
	r.Rewritten = r.Rewritten[:min(len(r.Rewritten), maxListed)]
	r.Failed = r.Failed[:min(len(r.Failed), maxFailures)]
	r.Warnings = r.Warnings[:min(len(r.Warnings), maxFailures)]
	r.HistoryRemoved = r.HistoryRemoved[:min(len(r.HistoryRemoved), maxListed/2)]
}

// shareOptions leave out what only the worker's own configuration may say.
func (a *activities) shareOptions(asked app.RewriteOptions, s share) app.RewriteOptions {
	return app.RewriteOptions{
		Purpose: asked.Purpose, UserContext: asked.UserContext, DryRun: asked.DryRun,
		Share: s.Index, Shares: s.Of, Allow: a.allow,
	}
}

// attendShare does not retry a share in which some files failed, since that would lose the count of the others.
func attendShare(ctx context.Context, s share, work func() (*app.RewriteReport, error)) (r shareResult, err error) {
	err = attend(ctx, func() (err error) {
		r.Report, err = work()
		return err
	}, "Share", s.Index)
	if r.Report == nil || (err != nil && ctx.Err() != nil) {
		return shareResult{}, err
	}
	if err != nil {
		r.Kind, r.Error = describe(err)
		r.Remedies = remediesOf(err)
	}
	shorten(r.Report)
	for i, f := range r.Report.Rewritten {
		r.Report.Rewritten[i].URI = clip(f.URI)
	}
	for i, f := range r.Report.Failed {
		r.Report.Failed[i] = app.FailedFile{URI: clip(f.URI), Error: textForHistory(f.Error)}
	}
	for i, warning := range r.Report.Warnings {
		r.Report.Warnings[i] = textForHistory(warning)
	}
	return r, nil
}
