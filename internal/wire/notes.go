// Package wire is what the two Flight servers and the command's client agree on:
// requests in JSON, notes, the kinds of failure, and the messages of a write.
package wire

import (
	"bytes"
	"encoding/json"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/internal/remedy"
	"github.com/holonomy-go/holonomy/ports"
)

// A Note is the JSON in the app_metadata that a server sends.
type Note struct {
	Warnings []string `json:"warnings,omitempty"`
	Error    *Failure `json:"error,omitempty"`
	Result   any      `json:"result,omitempty"`
	// Schema is an Arrow IPC message.
	Schema []byte `json:"schema,omitempty"`
}

// NoteOf returns the note that gives a schema.
func NoteOf(schema *arrow.Schema) Note {
	return Note{Schema: flight.SerializeSchema(schema, memory.DefaultAllocator)}
}

// A Failure is why a call ends.
type Failure struct {
	Kind       string               `json:"kind"`
	Message    string               `json:"message"`
	Violations []contract.Violation `json:"violations,omitempty"`
	// Remedies are those of the violations, for a client to word with its own options.
	Remedies remedy.Set `json:"remedies,omitempty"`
}

// Bytes returns the note as it is sent.
func (n Note) Bytes() []byte {
	text, _ := json.Marshal(n) // strings and numbers always encode
	return text
}

// Decode refuses a field that it does not know, which may be a safeguard that a newer client asks for.
func Decode(text []byte, request any) error {
	d := json.NewDecoder(bytes.NewReader(text))
	d.DisallowUnknownFields()
	if err := d.Decode(request); err != nil {
		return ports.Errorf(ports.ErrInvalid,
			"the request is not the JSON that this version of holonomy takes: %v", err)
	}
	return nil
}

// A Query is what a ticket asks of a dataset.
type Query struct {
	Source  string   `json:"source"`
	Columns []string `json:"columns,omitempty"`
	Where   *string  `json:"where,omitempty"`
	Limit   *int64   `json:"limit,omitempty"`
	Role    string   `json:"role,omitempty"`
	// Notes must be asked for, because some clients fail on a message that has no data.
	Notes bool `json:"notes,omitempty"`
}

// A RemoteQuery is all that a gateway's ticket may ask.
type RemoteQuery struct {
	Query
	Purpose string `json:"purpose,omitempty"`
}

// Condition returns Where. It refuses an empty one, or an empty list of columns, which would read everything.
func (q Query) Condition() (string, error) {
	if (q.Where != nil && *q.Where == "") || (q.Columns != nil && len(q.Columns) == 0) {
		return "", ports.Errorf(ports.ErrInvalid,
			"the condition or the list of columns is empty; to read everything, leave it out")
	}
	if q.Where == nil {
		return "", nil
	}
	return *q.Where, nil
}
