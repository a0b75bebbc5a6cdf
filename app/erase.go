package app

import (
	"cmp"
	"context"
	"fmt"

	"github.com/holonomy-go/holonomy/app/internal/erase"
	"github.com/holonomy-go/holonomy/app/internal/lake"
	"github.com/holonomy-go/holonomy/app/internal/revise"
	"github.com/holonomy-go/holonomy/app/internal/suppress"
	"github.com/holonomy-go/holonomy/internal/access"
	"github.com/holonomy-go/holonomy/ports"
)

// EraseOptions govern [Engine.Erase]. Set either Where, or Column and Values.
type EraseOptions struct {
	RewriteOptions
	// Where is an SQL condition, as in [ReadOptions]. A row for which it is null stays.
	Where string
	// Column is a name or a dotted path, and Values are up to a million of its values, spelled as in a contract.
	// Blank ones are passed over.
	Column string
	Values []string
	// Suppress makes later loads of the dataset drop those values. It needs the hash secret, and so do they.
	Suppress bool
	// Token and Role are as in [ReadOptions]. A principal must see the dataset with no mask and no filter.
	Token, Role string
}

// Erase removes rows from every file at or below a location, and from its jobs' quarantines.
// A Delta table that changes loses its history. It goes on past a file that fails, and then
// returns the report along with an error. After any failure it can be run again.
func (e *Engine) Erase(ctx context.Context, uri string, opts EraseOptions) (report *RewriteReport, err error) {
	action := "erase"
	if opts.DryRun {
		action = "count" // which tells whether someone is in the data, and so is audited
	}
	claim := opts.claim()
	claim.Token = opts.Token
	claim.Role = opts.Role
	err = e.do(ctx, action, claim, func(op *operation) error {
		subject, err := erase.NewSubject(opts.Where, opts.Column, opts.Values)
		if err != nil {
			return err
		}
		redact := subject.Redactor(uri)
		report, err = e.erase(op, uri, subject, redact, opts)
		if err != nil && redact(err.Error()) != err.Error() {
			return ports.Errorf(err, "%s", redact(err.Error()))
		}
		return err
	})
	return report, err
}

func (e *Engine) erase(
	op *operation, uri string, subject *erase.Subject, redact func(string) string, opts EraseOptions,
) (*RewriteReport, error) {
	at, err := op.locate(uri)
	if err != nil {
		return nil, err
	}
	op.audit.noteTarget(redact(at.String()))
	task, err := e.newEraser(op, at, uri, subject, opts)
	if err != nil {
		return nil, err
	}
	task.Warn = func(warning string) { op.warnOnce(redact(warning)) }
	finder := e.lakeFinder(op, task.Warn)
	found, err := findToRewrite(op, finder, at, opts.RewriteOptions)
	if err != nil {
		return nil, err
	}
	datasets, columns, err := task.Survey(op.ctx, found)
	if err != nil {
		return nil, err
	}
	op.audit.noteErasure(columns, nil)
	lists, err := e.planSuppression(task, datasets, opts)
	if err != nil {
		return nil, err
	}
	if err := op.intend(); err != nil {
		return nil, err
	}
	suppressed, err := e.suppress(op, lists, opts.DryRun)
	if err != nil {
		return nil, err
	}
	run := e.reviseOptions(op, finder, opts.RewriteOptions)
	run.Task = task
	run.Operation = "ERASE"
	result, err := revise.Run(op.ctx, at, datasets, run)
	report := reportOf(at, result, opts.DryRun, redact)
	report.ValuesSuppressed = suppressed
	noteRewrite(op, result)
	noteReceipt(op, columns, report)
	warnOfOtherFiles(task.Warn, result.OtherFiles)
	warnOfWhatIsLeft(task, datasets, opts.Suppress)
	if len(lists) > 0 && lists[0].Root != at.Join("") {
		task.Warn(fmt.Sprintf("each directory of data there has a list of its own, such as %s; "+
			"a load into a new directory is not held to them", lists[0].Root))
	}
	e.warnOfOldVersions(op, task.Warn, datasets)
	report.Warnings = op.warningsSoFar()
	return report, cmp.Or(err, errOfFailures(result.Failures))
}

func (e *Engine) newEraser(
	op *operation, at ports.Location, typed string, subject *erase.Subject, opts EraseOptions,
) (*erase.Eraser, error) {
	if err := op.verifyCaller(&e.config); err != nil {
		return nil, err
	}
	rules, err := op.rules.Policy(op.ctx, opts.Policy)
	if err != nil {
		return nil, err
	}
	grant, err := authorize(op, rules, at, access.Reader{})
	if err != nil {
		return nil, err
	}
	return &erase.Eraser{
		Subject: subject, Objects: op.objects, Keys: e.keys.Open, Grant: grant,
		Registered: registeredFor(op, typed), Plan: e.upkeepPlan(op, ports.Location{}),
	}, nil
}

func (e *Engine) planSuppression(
	task *erase.Eraser, datasets []*lake.Dataset, opts EraseOptions,
) ([]erase.Suppression, error) {
	if !opts.Suppress {
		return nil, nil
	}
	if err := suppress.CheckSecret(e.config.HashSecret); err != nil {
		return nil, err
	}
	return task.Suppressions(datasets)
}

// suppress comes before any file is searched, so that no load can slip in between. It counts the values.
func (e *Engine) suppress(op *operation, lists []erase.Suppression, dryRun bool) (values int, err error) {
	for _, l := range lists {
		values = max(values, len(l.Texts))
		if dryRun {
			err = suppress.CheckAdd(op.ctx, op.objects, l.Root, e.config.HashSecret)
		} else {
			err = suppress.Add(op.ctx, op.objects, l.Root, e.config.HashSecret, l.Column, l.Texts)
		}
		if err != nil {
			return 0, fmt.Errorf("suppressing the values in %s: %w", l.Root, err)
		}
	}
	return values, nil
}

func noteReceipt(op *operation, columns []string, report *RewriteReport) {
	files := make([]string, len(report.Rewritten))
	for i, f := range report.Rewritten {
		files[i] = f.URI
	}
	op.audit.noteErasure(columns, files)
	op.audit.noteRows(report.RowsErased)
}

// warnOfWhatIsLeft says where the erased values may still be.
func warnOfWhatIsLeft(task *erase.Eraser, datasets []*lake.Dataset, isSuppressed bool) {
	warning := "the sources that these rows were loaded from are out of Holonomy's reach; erase them there too"
	if !isSuppressed {
		warning = "the sources that these rows were loaded from are out of Holonomy's reach, and a later load " +
			"can bring the rows back; erase them there too, or suppress the values"
	}
	task.Warn(warning)
	if n := task.Unjudged(); n > 0 {
		task.Warn(fmt.Sprintf("bad rows stay whose text does not tell whether they meet the filter: %d; "+
			"erase by a value, which can be found in text", n))
	}
	for _, d := range datasets {
		if !d.IsWhole() {
			task.Warn("only a part of a dataset was named, so its other files and its quarantine were not searched")
		}
		if task.TestsPartition(d) {
			task.Warn(fmt.Sprintf("a tested column is a partition of %s, so its values stay in the names of "+
				"directories and in job state", d.Root))
		}
	}
}
