package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/holonomy-go/holonomy/ports"
)

// An action is what a request was for, and the permissions that it takes.
type action struct{ doing, needs string }

var (
	reading        = action{"reading", "s3:GetObject, and s3:ListBucket, without which an absent key is refused too"}
	writing        = action{"writing", "s3:PutObject, on a bucket that exists"}
	copying        = action{"copying to", "s3:PutObject, and s3:GetObject on the source"}
	deleting       = action{"deleting", "s3:DeleteObject"}
	listing        = action{"listing", "s3:ListBucket"}
	listingUploads = action{"listing the uploads below", "s3:ListBucketMultipartUploads"}
	listingParts   = action{"listing the parts of", "s3:ListMultipartUploadParts"}
	aborting       = action{"aborting the upload to", "s3:AbortMultipartUpload"}

	readingVersioning = action{"reading the versioning of", "s3:GetBucketVersioning"}
)

// An answer is what the server said to a request that failed. It is zero if there was none.
type answer struct {
	status        int
	code, message string
	header        http.Header
}

func answerOf(err error) (a answer) {
	if _, ok := errors.AsType[credentialsError](err); ok {
		return a // any answer in it is another service's
	}
	if e, ok := errors.AsType[interface {
		error
		HTTPResponse() *smithyhttp.Response
	}](err); ok {
		a.status, a.header = e.HTTPResponse().StatusCode, e.HTTPResponse().Header
	}
	if e, ok := errors.AsType[smithy.APIError](err); ok {
		a.code, a.message = e.ErrorCode(), e.ErrorMessage()
	}
	return a
}

func (a answer) String() string {
	text := fmt.Sprintf("%d %.60s", a.status, cmp.Or(a.code, http.StatusText(a.status)))
	if a.message != "" && a.message != http.StatusText(a.status) {
		text += fmt.Sprintf(": %.200s", a.message)
	}
	return text
}

type credentialsError struct{ error }

// A protocolError is an answer of success that no S3 server would give.
type protocolError string

func (e protocolError) Error() string { return string(e) }

var credentialCodes = []string{"InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken", "TokenRefreshRequired", "RequestTimeTooSkewed", "Unauthorized"}

// failure gives an error from retry its kind and its next step. It keeps nil.
func (t *target) failure(act action, err error) error {
	if err == nil {
		return nil
	}
	fail := func(kind error, format string, args ...any) error {
		return ports.Errorf(kind, "%s %s: %w", act.doing, t.at, fmt.Errorf(format, args...))
	}
	if e, ok := errors.AsType[credentialsError](err); ok {
		return fail(ports.ErrDenied, "no credentials could be had; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE (%v)", e)
	}
	if e, ok := errors.AsType[protocolError](err); ok {
		return fail(ports.ErrInvalid, "%w; check that the endpoint is an S3 service", e)
	}
	if e, ok := errors.AsType[linkError](err); ok {
		if stalled(e) {
			return fail(ports.ErrUnavailable, "%w; try again, or raise storage.timeout", e)
		}
		return fail(ports.ErrUnavailable, "%w; check the endpoint and the network", e)
	}
	switch a := answerOf(err); {
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("%s %s: %w", act.doing, t.at, err)
	case a.status == 0: // the SDK would not make the request
		return fail(ports.ErrInvalid, "%w", err)
	case a.code == "NoSuchKey": // a bare 404 could come from any web server
		return ports.Errorf(ports.ErrNotFound, "%s does not exist", t.at)
	case a.code == "NoSuchBucket":
		return fail(ports.ErrInvalid, "the bucket %q does not exist; create it, or correct the name or the endpoint", t.bucket.name)
	case a.code == "NoSuchUpload", a.code == "InvalidPart":
		return fail(ports.ErrUnavailable, "the upload or a part of it is gone, perhaps by a sweep or a lifecycle rule; write the file again")
	case slices.Contains(credentialCodes, a.code):
		return fail(ports.ErrDenied, "the credentials were refused (%s); check them, and this machine's clock", a)
	case a.status == http.StatusForbidden, a.status == http.StatusUnauthorized:
		return fail(ports.ErrDenied, "access was denied (%s); this needs %s", a, act.needs)
	case a.code == "SlowDown", a.status == http.StatusTooManyRequests:
		return fail(ports.ErrThrottled, "the server kept asking for fewer requests (%s); try again later", a)
	case transient(err):
		return fail(ports.ErrUnavailable, "the server kept failing (%s); try again later", a)
	default:
		return fail(ports.ErrInvalid, "the server refused the request (%s); check the location, the endpoint and the region", a)
	}
}

func (t *target) changed() error {
	return ports.Errorf(ports.ErrChanged, "%s was changed or removed while it was being read; read it again", t.at)
}

func (t *target) notReplaced() error {
	return ports.Errorf(ports.ErrChanged, "%s was changed or removed since it was read, so it was not replaced", t.at)
}

func (t *target) exists() error { return ports.Errorf(ports.ErrExists, "%s already exists", t.at) }
