package app

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/holonomy-go/holonomy/app/internal/caller"
	"github.com/holonomy-go/holonomy/app/internal/parallel"
	"github.com/holonomy-go/holonomy/app/internal/scan"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/identity"
	"github.com/holonomy-go/holonomy/internal/access"
	"github.com/holonomy-go/holonomy/ports"
)

// outcomeTimeout bounds the recording of an outcome, which must be tried even
// when the operation's own context is done.
const outcomeTimeout = 30 * time.Second

const maxReasonBytes = 1000

// A trail is an operation's audit record, which grows as its steps say what they
// did. No other file writes to the record.
type trail struct {
	sink   ports.AuditSink
	now    func() time.Time
	record ports.AuditRecord
}

func newTrail(action string, sink ports.AuditSink, now func() time.Time) *trail {
	return &trail{sink: sink, now: now, record: ports.AuditRecord{Operation: rand.Text(), Action: action}}
}

func (t *trail) isKept() bool { return t.record.Action != unaudited }

func (t *trail) id() string { return t.record.Operation }

func (t *trail) rows() int64 { return t.record.Rows }

func (t *trail) noteCaller(c caller.Caller) {
	t.record.Identity = c.Name
	t.record.Verified = c.Verified
	t.record.Purpose = c.Purpose
}

func (t *trail) noteJob(w jobWork) {
	t.record.Job = w.job
	t.record.RunID = w.runID
	t.record.Source = w.source
}

func (t *trail) noteNulled(all, partly []string) {
	t.record.Nulled = all
	t.record.PartlyNulled = partly
}

func (t *trail) notePrincipal(principal string) { t.record.Principal = principal }

func (t *trail) noteTarget(target string) { t.record.Target = target }

func (t *trail) noteRows(rows int64) { t.record.Rows = rows }

func (t *trail) noteFileCount(files int) { t.record.FileCount = files }

func (t *trail) noteErasure(columns, files []string) {
	const mostFiles = 1000
	t.record.Columns = columns
	t.record.Files = files[:min(len(files), mostFiles)]
}

func (t *trail) noteKeys(keyIDs ...string) {
	for _, id := range keyIDs {
		t.record.KeyIDs = appendNew(t.record.KeyIDs, id)
	}
}

func (t *trail) noteReplacedKeys(newKeys map[string]string) {
	t.record.ReplacedKeys = maps.Clone(newKeys)
}

func (t *trail) noteContract(name string) { t.record.Contract = name }

func (t *trail) noteColumns(columns []contract.Column) { t.record.Columns = namesOf(columns) }

func (t *trail) noteProtection(p access.Protection) {
	for _, leaf := range p.Leaves {
		if leaf.Encrypted {
			t.record.Encrypted = append(t.record.Encrypted, leaf.Path.String())
		}
	}
	t.noteKeys(p.KeyIDs()...)
}

func (t *trail) noteScan(s scan.Summary) {
	t.record.Columns = s.Columns
	t.record.Masks = s.Masks
	t.record.Tested = s.Tested
	for _, leaf := range s.Encrypted {
		t.record.Encrypted = append(t.record.Encrypted, leaf.Path.String())
		t.noteKeys(leaf.KeyIDs...)
	}
	t.noteKeys(s.FooterKeys...)
}

func (t *trail) store(ctx context.Context, outcome string) error {
	if !t.isKept() {
		return nil
	}
	t.record.Time = t.now().UTC()
	t.record.Outcome = outcome
	return parallel.Try(func() error { return t.sink.Record(ctx, t.record) })
}

func (t *trail) recordIntent(ctx context.Context) error {
	if err := t.store(ctx, ports.OutcomeIntent); err != nil {
		return fmt.Errorf("the audit record could not be stored, so nothing was done: %w", err)
	}
	return nil
}

// recordOutcome takes the operation's error, and returns the one for its caller.
func (t *trail) recordOutcome(ctx context.Context, failure error) (warning string, err error) {
	t.record.Reason = reasonOf(failure)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), outcomeTimeout)
	defer cancel()
	err = t.store(ctx, outcomeOf(failure))
	switch {
	case err == nil:
		return "", failure
	case failure == nil:
		return "", fmt.Errorf("the %s is done, but its outcome could not be audited: %w", t.record.Action, err)
	}
	warning = fmt.Sprintf("the outcome of a %s that did not succeed could not be audited: %v", t.record.Action, err)
	return warning, failure
}

// reasonOf allows for an error that quotes a caller's text, such as a filter or a name.
func reasonOf(err error) string {
	if err == nil {
		return ""
	}
	reason := identity.Scrub(summaryOf(err)) // before the cut, which could disguise a token
	if len(reason) <= maxReasonBytes {
		return reason
	}
	const ellipsis = "..."
	return strings.ToValidUTF8(reason[:maxReasonBytes-len(ellipsis)], "") + ellipsis
}

func summaryOf(err error) string {
	if report, ok := errors.AsType[*contract.ViolationError](err); ok {
		return report.Summary()
	}
	firstLine, _, _ := strings.Cut(err.Error(), "\n") // the others may be a plugin's stderr, which could hold anything
	return firstLine
}

func outcomeOf(err error) string {
	_, isViolation := errors.AsType[*contract.ViolationError](err)
	switch {
	case err == nil:
		return ports.OutcomeSuccess
	case isViolation, errors.Is(err, ports.ErrDenied), errors.Is(err, contract.ErrNoContract),
		errors.Is(err, ErrWouldDecrypt), errors.Is(err, ErrBreaking):
		return ports.OutcomeRefused
	case errors.Is(err, ErrClosed), errors.Is(err, context.Canceled):
		return ports.OutcomeAborted
	}
	return ports.OutcomeFailed
}

func namesOf(columns []contract.Column) []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Name
	}
	return names
}
