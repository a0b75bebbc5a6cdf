package ports

import (
	"context"
	"iter"
	"time"
)

// An AuditSink stores audit records.
type AuditSink interface {
	// Record returns nil only once the record is durable. An error stops the
	// operation that the record announces.
	Record(ctx context.Context, record AuditRecord) error
}

// An AuditReader gives stored records back. An [AuditSink] need not be one.
type AuditReader interface {
	// Records yields the records from since up to, and not including, until. A zero
	// time sets no bound. An operation's intent comes before its outcome. An error is
	// the last thing yielded, except that more may follow [ErrCorrupt], which stands
	// for a part that cannot be read. A log that does not exist is [ErrNotFound].
	Records(ctx context.Context, since, until time.Time) iter.Seq2[AuditRecord, error]
}

// The outcomes of an [AuditRecord].
const (
	// OutcomeIntent is recorded before any data is committed or released.
	OutcomeIntent = "intent"
	// OutcomeSuccess follows an operation that did all that was asked of it.
	OutcomeSuccess = "success"
	// OutcomeRefused follows a contract violation or a denial of access.
	OutcomeRefused = "refused"
	// OutcomeAborted follows an operation that its caller cancelled or gave up.
	OutcomeAborted = "aborted"
	// OutcomeFailed follows any other error.
	OutcomeFailed = "failed"
)

// An AuditRecord is one step of an operation. It never holds a data value, a
// key or any part of a token.
type AuditRecord struct {
	Time time.Time `json:"time"`
	// Operation is a random id that joins an intent to its outcome.
	Operation string `json:"operation"`
	// Action is "write", "read", "wrap", "unwrap", "publish" and so on.
	Action   string `json:"action"`
	Identity string `json:"identity"`
	// Verified is set if a token proved the identity, and Principal names what the
	// policy then took the reader for.
	Verified  bool   `json:"verified,omitempty"`
	Principal string `json:"principal,omitempty"`
	Purpose   string `json:"purpose"`
	Target    string `json:"target"`
	Outcome   string `json:"outcome"`
	// Reason is the error, for an outcome that has one.
	Reason   string `json:"reason,omitempty"`
	Contract string `json:"contract,omitempty"`
	// Columns are those written or read, and Encrypted the encrypted ones among them.
	Columns   []string `json:"columns,omitempty"`
	Encrypted []string `json:"encrypted,omitempty"`
	KeyIDs    []string `json:"key_ids,omitempty"`
	// ReplacedKeys has the master key that an encryption was asked to put in the place of each retired one.
	ReplacedKeys map[string]string `json:"replaced_keys,omitempty"`
	// Masks has the mask of each column that was not shown as it is.
	Masks map[string]string `json:"masks,omitempty"`
	// Tested are the Columns that a filter tested, and that the reader was not given.
	Tested []string `json:"tested,omitempty"`
	// Nulled are the columns that were read as nulls because the KMS denied a key. Only an
	// outcome has them. PartlyNulled are those among them that some of the files did show.
	Nulled       []string `json:"nulled,omitempty"`
	PartlyNulled []string `json:"partly_nulled,omitempty"`
	Rows         int64    `json:"rows,omitempty"`
	// FileCount is how many files were verified or rewritten. Files has the first 1,000 that an erasure rewrote.
	FileCount int      `json:"file_count,omitempty"`
	Files     []string `json:"files,omitempty"`
	// Job, RunID and Source are set for what a job does: its name, the run, and the source being loaded.
	Job    string `json:"job,omitempty"`
	RunID  string `json:"run_id,omitempty"`
	Source string `json:"source,omitempty"`
}
