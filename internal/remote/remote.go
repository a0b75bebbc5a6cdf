// Package remote is what an Engine does for the gateway's callers. It lets package
// app hand those steps to package gateway without exporting them.
package remote

import (
	"context"
	"errors"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
)

// Steps need a verified token and a principal of the registry's policy, whatever the Engine's
// other settings are. Their errors may name locations, all but an access.RequestError.
type Steps interface {
	// CheckPolicy refuses a policy under which no call could succeed.
	CheckPolicy(ctx context.Context) error
	Identify(ctx context.Context, token string) (Caller, error)
	// MayRead asks only the policy, and is not audited.
	MayRead(ctx context.Context, r Request) error
	// Describe returns the schema that Read would give.
	Describe(ctx context.Context, r Request) (*arrow.Schema, error)
	Read(ctx context.Context, r Request, to Client) error
	// Append calls reserve with the memory that the write needs in all, whenever that grows.
	Append(ctx context.Context, r Request, reserve func(bytes int64) error) (Writer, error)
	// AuditRefusal is for a call that was turned away before it named a dataset. who may be zero.
	AuditRefusal(ctx context.Context, action string, who Caller, reason error)
	// CountRefusal reports such a call to OpenTelemetry, and so reason must be a constant.
	CountRefusal(ctx context.Context, reason string)
}

// A Caller is what a token proves.
type Caller struct {
	Name    string
	Expires time.Time
}

// A Request is a call about one dataset.
type Request struct {
	Token, Role, Purpose string
	// Location is empty if the name is no dataset's. That is refused as a forbidden one is, with access.ErrOutside.
	Location string

	Columns []string
	Where   string
	Limit   *int64

	Mapping
}

// A Mapping is an append's, and is as an app.Mapping.
type Mapping struct {
	Rename        map[string]string `json:"rename"`
	IgnoreColumns []string          `json:"ignore_columns"`
	ExtraColumns  string            `json:"extra_columns"`
	Cast          bool              `json:"cast"`
}

// A Client takes the rows of one read. Take is called on any goroutine, and the rest on that of [Steps.Read].
type Client interface {
	// Begin is called once, when the read is planned and its intent is audited.
	Begin(Plan) error
	// Take and Give are for the memory of row groups. GiveAll gives back whatever is left of it.
	Take(ctx context.Context, bytes int64) error
	Give(bytes int64)
	GiveAll()
	// Ready waits until the last batch has left. While the read has memory, it may return [ErrPause] instead.
	Ready() error
	// Send follows Ready. It releases the batch, whose buffers it may keep: only the garbage collector frees them.
	Send(arrow.RecordBatch)
}

// ErrPause asks a read to give back its memory until the client is ready.
var ErrPause = errors.New("the client is slow, and others wait for memory")

// A Plan is what is known of a read before its first row.
type Plan struct {
	Schema *arrow.Schema
	// Cap is set if the policy's cap limits the rows.
	Cap *int64
	// Bytes is the memory that the read holds until it ends, besides its row groups and its messages.
	Bytes int64
	// MessageBytes is the most in one batch, unless that is one row.
	MessageBytes int64
}

// A Writer is an append in progress. Close aborts it, unless it has been committed.
type Writer interface {
	// Schema has the names and the types of the contract's columns.
	Schema() *arrow.Schema
	WriteBatch(arrow.RecordBatch) error
	// Commit returns a result along with an error if the rows are stored even so.
	Commit() (*Appended, error)
	Close() error
}

// Appended is all that a caller learns of its append.
type Appended struct {
	Dataset string `json:"dataset"`
	// Rows include those that a suppression list left out, or the count would tell who has been erased.
	// So would a table's version, which stays as it is if no row is left.
	Rows int64 `json:"rows"`
	// Warnings are about the caller's own columns.
	Warnings []string `json:"-"`
}

// A Handle is embedded in the Engine, under an unexported name.
type Handle struct{ steps Steps }

// NewHandle returns a Handle for some steps.
func NewHandle(steps Steps) Handle { return Handle{steps} }

func (h Handle) remoteSteps() Steps { return h.steps }

// StepsOf returns an Engine's steps.
func StepsOf(engine interface{ remoteSteps() Steps }) Steps { return engine.remoteSteps() }
