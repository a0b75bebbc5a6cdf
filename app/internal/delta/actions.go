// Package delta reads and writes the log of a Delta Lake table, as Delta's
// PROTOCOL.md describes it, and only as much of that as Holonomy uses. Start with [Log].
//
// A log is untrusted input: anyone who can write to the store can have written it.
package delta

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
)

// An Action is one line of a commit, or one row of a checkpoint. One field is set,
// or none for a kind of action that does not concern us.
type Action struct {
	Protocol *Protocol `json:"protocol,omitempty"`
	Metadata *Metadata `json:"metaData,omitempty"`
	Add      *Add      `json:"add,omitempty"`
	Remove   *Remove   `json:"remove,omitempty"`
	Txn      *Txn      `json:"txn,omitempty"`
	Domain   *Domain   `json:"domainMetadata,omitempty"`
	// Sidecar is in a V2 checkpoint that keeps its files elsewhere.
	Sidecar *sidecar `json:"sidecar,omitempty" checkpoint:"read"`
	// Info may be any JSON. Ours is an [Info].
	Info json.RawMessage `json:"commitInfo,omitempty" checkpoint:"never"`
}

type sidecar struct {
	Path string `json:"path"`
}

func (a Action) lacksPath() bool {
	return (a.Add != nil && a.Add.Path == "") || (a.Remove != nil && a.Remove.Path == "")
}

// A Protocol says what a reader and a writer must understand.
type Protocol struct {
	MinReaderVersion int32    `json:"minReaderVersion"`
	MinWriterVersion int32    `json:"minWriterVersion"`
	ReaderFeatures   []string `json:"readerFeatures,omitzero"`
	WriterFeatures   []string `json:"writerFeatures,omitzero"`
}

// Metadata has a table's schema and properties.
type Metadata struct {
	ID               string            `json:"id"`
	Name             *string           `json:"name,omitempty"`
	Description      *string           `json:"description,omitempty"`
	Format           Format            `json:"format"`
	Schema           string            `json:"schemaString"`
	PartitionColumns []string          `json:"partitionColumns"`
	CreatedTime      *int64            `json:"createdTime,omitempty"`
	Configuration    map[string]string `json:"configuration"`
}

// A Format names the data files' format, which is always Parquet.
type Format struct {
	Provider string            `json:"provider"`
	Options  map[string]string `json:"options"`
}

// An Add makes a file part of the table. It does not change once it is in a [State].
type Add struct {
	// Path is a URI reference. [Log.NameOf] gives the file's name.
	Path             string             `json:"path"`
	PartitionValues  map[string]*string `json:"partitionValues"`
	Size             int64              `json:"size"`
	ModificationTime int64              `json:"modificationTime"`
	DataChange       bool               `json:"dataChange"`
	Stats            *string            `json:"stats,omitempty"`
	Tags             map[string]string  `json:"tags,omitempty"`
	DeletionVector   *deletionVector    `json:"deletionVector,omitempty" checkpoint:"read"`
}

type deletionVector struct {
	StorageType string `json:"storageType"`
}

// A Remove takes a file out of the table. It stays in the store, for older versions.
type Remove struct {
	Path                 string             `json:"path"`
	DeletionTimestamp    *int64             `json:"deletionTimestamp,omitempty"`
	DataChange           bool               `json:"dataChange"`
	ExtendedFileMetadata *bool              `json:"extendedFileMetadata,omitempty"`
	PartitionValues      map[string]*string `json:"partitionValues,omitzero"`
	Size                 *int64             `json:"size,omitempty"`
}

// Removal returns the action that removes a file at a time, in milliseconds.
func (a *Add) Removal(now int64, dataChange bool) Action {
	remove := &Remove{Path: a.Path, DeletionTimestamp: &now, DataChange: dataChange, Size: &a.Size}
	// deltalake cannot make a checkpoint of a removal that has a null among its values.
	if !slices.Contains(slices.Collect(maps.Values(a.PartitionValues)), nil) {
		remove.ExtendedFileMetadata = new(true)
		remove.PartitionValues = orEmpty(a.PartitionValues)
	}
	return Action{Remove: remove}
}

func orEmpty[V any](m map[string]V) map[string]V {
	if m == nil {
		return map[string]V{}
	}
	return m
}

// A Txn is another program's note of its progress, which checkpoints must keep.
type Txn struct {
	AppID       string `json:"appId"`
	Version     int64  `json:"version"`
	LastUpdated *int64 `json:"lastUpdated,omitempty"`
}

// A Domain is a named text that checkpoints keep.
type Domain struct {
	Name          string `json:"domain"`
	Configuration string `json:"configuration"`
	Removed       bool   `json:"removed"`
}

// Info says who made a commit, and why.
type Info struct {
	Timestamp  int64             `json:"timestamp"`
	Operation  string            `json:"operation"`
	Parameters map[string]string `json:"operationParameters"`
	UserName   string            `json:"userName,omitempty"`
	// Purpose is where Spark keeps the text that a user attaches to a commit.
	Purpose string `json:"userMetadata,omitempty"`
	Engine  string `json:"engineInfo,omitempty"`
	// TxnID tells a writer that the commit which it finds is its own.
	TxnID string `json:"txnId,omitempty"`
}

// InfoOf returns as much of a commit's Info as has the types that we expect.
func InfoOf(actions []Action) (info Info) {
	for _, a := range actions {
		if a.Info != nil {
			_ = json.Unmarshal(a.Info, &info) // it fills what it can
		}
	}
	return info
}

// parseCommit never quotes the text, whose statistics are values.
func parseCommit(r io.Reader, mostActions int) (actions []Action, err error) {
	decoder := json.NewDecoder(r)
	for {
		var a Action
		err := decoder.Decode(&a)
		_, isSyntax := errors.AsType[*json.SyntaxError](err)
		_, isType := errors.AsType[*json.UnmarshalTypeError](err)
		switch {
		case err == nil && a.lacksPath():
			return nil, damaged("its action %d names no file", len(actions)+1)
		case err == nil && len(actions) == mostActions:
			return nil, unsupported("it has more than the limit of %d actions", mostActions)
		case err == nil:
			actions = append(actions, a)
		case err == io.EOF && len(actions) > 0: // a wrapped one is the store's
			return actions, nil
		case isSyntax, isType, err == io.EOF, err == io.ErrUnexpectedEOF: //nolint:errorlint // likewise
			return nil, damaged("its action %d is cut short, or is not what the protocol says", len(actions)+1)
		default:
			return nil, err
		}
	}
}

func formatCommit(actions []Action) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	for _, a := range actions {
		if err := encoder.Encode(a); err != nil {
			return nil, fmt.Errorf("internal error: a commit cannot be encoded: %w", err)
		}
	}
	return text.Bytes(), nil
}
