package gateway

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"google.golang.org/grpc/codes"

	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/internal/access"
	"github.com/holonomy-go/holonomy/internal/wire"
	"github.com/holonomy-go/holonomy/ports"
)

// A refusal is the gateway's own reason to turn a call away, or to end it.
type refusal struct {
	// reason is counted in the metrics, and kind is that of the note.
	reason, kind string
	code         codes.Code
	message      string
	// is decides the outcome in the audit log.
	is error
}

func (r *refusal) Error() string { return r.message }

func (r *refusal) Unwrap() error { return r.is }

func busy(message string) error {
	return &refusal{"busy", "busy", codes.ResourceExhausted, message, ports.ErrThrottled}
}

func unauthenticated(message string) error {
	return &refusal{"unauthenticated", "denied", codes.Unauthenticated, message, ports.ErrDenied}
}

var (
	errTooManyCalls     = busy("the gateway has as many calls as it takes; try again in a moment")
	errTooManyOwnCalls  = busy("this identity has as many calls as the gateway allows one; finish or close some")
	errNoMemory         = busy("the gateway has no memory free; try again in a moment")
	errTooMuchOwnMemory = busy("this identity's calls need more memory than the gateway allows one; " +
		"finish or close some, or ask for a greater serve.memory")

	errStalled = &refusal{"stalled", "busy", codes.ResourceExhausted,
		"the client paused for too long while the gateway was full, so the call was ended; start it again",
		ports.ErrThrottled}
	errExpired = &refusal{"expired", "denied", codes.Unauthenticated,
		"the token expired during the call; get a new one, and start again", ports.ErrUnavailable}
	errTimeout = &refusal{"timeout", "unavailable", codes.DeadlineExceeded,
		"the call took longer than the gateway allows; ask for less at once", ports.ErrUnavailable}
	errStopping = &refusal{"stopping", "unavailable", codes.Unavailable,
		"the gateway is stopping, so the call was ended; start it again", ports.ErrUnavailable}
)

const noSuchDataset = "there is no dataset of that name that this token may use; list the datasets to see which are"

// faults are what a client is told of the gateway's own errors, by their kinds.
var faults = map[string]string{
	"unavailable": "a service that the gateway needs did not answer, or the dataset changed meanwhile; try again",
	"not_found":   "the dataset has no files, or has lost one",
	"corrupt":     "a file of the dataset is damaged, or is not protected as it must be",
	"drift":       "the dataset's files disagree about a column",
}

// describe says what a client is told of an error. An error's own text may name a file
// or count hidden rows, so it is passed on only where it is known to do neither.
func (c *call) describe(err error) (*wire.Failure, codes.Code) {
	if errors.Is(err, errCommit) {
		message := "the commit failed, and the rows may be there or not; read the dataset before you send them again; "
		return &wire.Failure{Kind: "other", Message: message + c.logged(err)}, codes.Unknown
	}
	if c.ctx.Err() != nil {
		err = context.Cause(c.ctx)
	}
	if r, ok := errors.AsType[*refusal](err); ok {
		c.gateway.opts.Steps.CountRefusal(c.ctx, r.reason)
		return &wire.Failure{Kind: r.kind, Message: r.message}, r.code
	}
	if c.ctx.Err() != nil {
		return &wire.Failure{Kind: "aborted", Message: "the client ended the call"}, codes.Canceled
	}
	if errors.Is(err, access.ErrOutside) {
		return &wire.Failure{Kind: "denied", Message: noSuchDataset}, codes.PermissionDenied
	}
	if violation, ok := errors.AsType[*contract.ViolationError](err); ok {
		return wire.Describe(violation)
	}
	if inRequest, ok := errors.AsType[access.RequestError](err); ok {
		return wire.Describe(inRequest)
	}
	failure, code := wire.Describe(err)
	fault, isKnown := faults[failure.Kind]
	if !isKnown { // a key or a store that denies the gateway has not denied the caller
		return &wire.Failure{Kind: "other", Message: "the gateway could not do this; " + c.logged(err)}, codes.Internal
	}
	return &wire.Failure{Kind: failure.Kind, Message: fault + "; " + c.logged(err)}, code
}

// logged writes a cause to the log, and returns the words by which a client can ask about it.
func (c *call) logged(cause error) string {
	reference := rand.Text()[:10]
	c.gateway.opts.Logger.Warn(fmt.Sprintf("reference %s: a %s failed: %v", reference, c.action, cause))
	return "the gateway's log has the cause, under the reference " + reference
}
