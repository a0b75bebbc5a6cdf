package temporal

import (
	"context"
	"errors"
	"strings"

	sdk "go.temporal.io/sdk/temporal"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/app/batch"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/drift"
	"github.com/holonomy-go/holonomy/domain/identity"
	"github.com/holonomy-go/holonomy/internal/remedy"
	"github.com/holonomy-go/holonomy/ports"
)

const (
	maxText    = 1000
	otherKind  = "other"
	tooFewKind = "too_few_sources"
)

// A kind is how an error is known on the other side. err stands for it there.
type kind struct {
	name    string
	err     error
	has     func(error) bool
	canPass bool
}

func sentinel(name string, target error, canPass bool) kind {
	return kind{name, target, func(err error) bool { return errors.Is(err, target) }, canPass}
}

func typed[E error](name string, example E) kind {
	return kind{name, example, func(err error) bool { return errors.As(err, new(E)) }, false}
}

// The first kind that an error has is its kind, so one that cannot pass wins.
var kinds = []kind{
	typed("violation", &contract.ViolationError{}),
	typed("drift", &drift.ConflictError{}),
	sentinel("no_contract", contract.ErrNoContract, false),
	sentinel("would_decrypt", app.ErrWouldDecrypt, false),
	sentinel("denied", ports.ErrDenied, false),
	sentinel("corrupt", ports.ErrCorrupt, false),
	sentinel("findings", app.ErrFindings, false),
	sentinel("invalid", ports.ErrInvalid, false),
	sentinel("source_changed", batch.ErrSourceChanged, false),
	sentinel(tooFewKind, batch.ErrTooFewSources, false),
	sentinel("changed", ports.ErrChanged, true),
	sentinel("throttled", ports.ErrThrottled, true),
	sentinel("unavailable", ports.ErrUnavailable, true),
	sentinel("timeout", context.DeadlineExceeded, true),
	sentinel("interrupted", context.Canceled, true),
	sentinel("not_found", ports.ErrNotFound, false),
}

// forHistory returns all that Temporal learns of an error. It has no cause,
// since the SDK would record the whole chain.
func forHistory(err error) error {
	found := kind{name: otherKind}
	for _, k := range kinds {
		if k.has(err) {
			found = k
			break
		}
	}
	// As in the audit log: further lines may be a plugin's stderr, and the name of
	// an unexpected column is a value if the file has no header.
	text, _, _ := strings.Cut(err.Error(), "\n")
	if report, ok := errors.AsType[*contract.ViolationError](err); ok {
		heading, _, _ := strings.Cut(report.Error(), "\n")
		text = strings.TrimSuffix(text, heading) + report.Summary()
	}
	opts := sdk.ApplicationErrorOptions{NonRetryable: !found.canPass}
	if remedies := remedy.Of(err); remedies != "" {
		opts.Details = []any{remedies}
	}
	return sdk.NewApplicationErrorWithOptions(clip(identity.Scrub(text)), found.name, opts)
}

// textForHistory does as much for an error or a warning that is only text.
func textForHistory(text string) string {
	text, _, _ = strings.Cut(text, "\n")
	return clip(identity.Scrub(text))
}

// describe reads an activity's error.
func describe(err error) (kind, text string) {
	if timeout, ok := errors.AsType[*sdk.TimeoutError](err); ok {
		return "timeout", "the worker stopped answering on the last attempt: " + clip(timeout.Message())
	}
	if failure, ok := errors.AsType[*sdk.ApplicationError](err); ok {
		return failure.Type(), clip(failure.Message())
	}
	return otherKind, clip(err.Error())
}

// remediesOf reads those of an activity's error.
func remediesOf(err error) remedy.Set {
	var remedies remedy.Set
	failure, ok := errors.AsType[*sdk.ApplicationError](err)
	if ok && failure.HasDetails() {
		_ = failure.Details(&remedies) // the text has the next step too
	}
	return remedies
}

func restore(name, text string) error {
	for _, k := range kinds {
		if k.name == name {
			return ports.Errorf(k.err, "%s", text)
		}
	}
	return errors.New(text)
}

// clip also makes text UTF-8, without which Temporal refuses a failure.
func clip(text string) string {
	if text = strings.ToValidUTF8(text, "?"); len(text) > maxText {
		return strings.ToValidUTF8(text[:maxText-3], "") + "..."
	}
	return text
}
