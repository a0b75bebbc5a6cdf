package wire

import (
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/drift"
	"github.com/holonomy-go/holonomy/ports"
)

var kinds = []struct {
	err  error
	name string
	code codes.Code
}{
	{contract.ErrNoContract, "invalid", codes.InvalidArgument},
	{ports.ErrDenied, "denied", codes.PermissionDenied},
	{ports.ErrCorrupt, "corrupt", codes.DataLoss},
	{ports.ErrInvalid, "invalid", codes.InvalidArgument},
	{ports.ErrNotFound, "not_found", codes.NotFound},
	{ports.ErrExists, "exists", codes.AlreadyExists},
	{ports.ErrChanged, "unavailable", codes.Unavailable},
	{ports.ErrThrottled, "unavailable", codes.Unavailable},
	{ports.ErrUnavailable, "unavailable", codes.Unavailable},
	{app.ErrClosed, "aborted", codes.Aborted},
}

// Describe gives an error its kind and its status. The message is the error's whole text.
func Describe(err error) (*Failure, codes.Code) {
	if report, ok := errors.AsType[*contract.ViolationError](err); ok {
		return &Failure{"violation", err.Error(), report.Violations, report.Remedies()}, codes.InvalidArgument
	}
	if _, ok := errors.AsType[*drift.ConflictError](err); ok {
		return &Failure{Kind: "drift", Message: err.Error()}, codes.FailedPrecondition
	}
	for _, kind := range kinds {
		if errors.Is(err, kind.err) {
			return &Failure{Kind: kind.name, Message: err.Error()}, kind.code
		}
	}
	return &Failure{Kind: "other", Message: err.Error()}, codes.Unknown
}

// Status returns the error that ends a call.
func (f *Failure) Status(code codes.Code) error {
	const fitsInAHeader = 2000
	return status.Errorf(code, "%.*s", fitsInAHeader, f.Message)
}
