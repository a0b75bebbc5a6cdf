package gatewayclient

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/holonomy-go/holonomy/internal/ipc"
	"github.com/holonomy-go/holonomy/internal/wire"
	"github.com/holonomy-go/holonomy/ports"
)

// Rows is an array.RecordReader. A read can fail after some of its rows, so check Err.
type Rows struct {
	from   Address
	conn   *grpc.ClientConn
	stream grpc.ClientStream
	warn   func(string)
	refs   atomic.Int64

	decoder ipc.Decoder
	schema  *arrow.Schema
	current arrow.RecordBatch
	err     error // io.EOF after the last row
}

func (r *Rows) awaitSchema() error {
	for r.schema == nil {
		_, err := r.receive()
		if errors.Is(err, io.EOF) {
			return fmt.Errorf("%s sent no schema; check that it is a gateway", r.from.hostPort)
		}
		if err != nil {
			return err
		}
		r.schema = r.decoder.Schema()
	}
	return nil
}

// receive takes one message, which may hold no batch.
func (r *Rows) receive() (arrow.RecordBatch, error) {
	var data wire.Incoming
	err := r.stream.RecvMsg(&data)
	if errors.Is(err, io.EOF) {
		return nil, io.EOF
	}
	if err != nil {
		return nil, r.from.explain(err)
	}
	var note wire.Note
	_ = json.Unmarshal(data.Metadata, &note) // most messages have none
	for _, warning := range note.Warnings {
		r.warn(warning)
	}
	if len(data.Header) == 0 {
		return nil, nil
	}
	batch, err := r.decoder.Decode(data.Header, data.Body)
	if err != nil {
		return nil, fmt.Errorf("the answer of %s: %w", r.from.hostPort, err)
	}
	if r.schema != nil && r.decoder.Schema() != r.schema {
		return nil, fmt.Errorf("%s sent a second schema; check that it is a gateway", r.from.hostPort)
	}
	return batch, nil
}

var kinds = map[codes.Code]error{
	codes.Unauthenticated:   ports.ErrDenied,
	codes.PermissionDenied:  ports.ErrDenied,
	codes.InvalidArgument:   ports.ErrInvalid,
	codes.NotFound:          ports.ErrNotFound,
	codes.ResourceExhausted: ports.ErrThrottled,
}

func (a Address) explain(err error) error {
	s := status.Convert(err)
	if s.Code() == codes.Unavailable && strings.HasPrefix(s.Message(), "connection error: ") {
		return a.explainConnection(s.Message())
	}
	kind, ok := kinds[s.Code()]
	if !ok {
		kind = ports.ErrUnavailable
	}
	return ports.Errorf(kind, "the gateway at %s: %s", a.hostPort, s.Message())
}

// explainConnection goes by gRPC's text, which is all that gRPC keeps of the cause.
func (a Address) explainConnection(message string) error {
	cause := strings.TrimPrefix(message, "connection error: desc = ")
	if unquoted, err := strconv.Unquote(cause); err == nil {
		cause = unquoted
	}
	if _, reason, ok := strings.Cut(cause, "failed to verify certificate: "); ok {
		return invalid("the certificate of the gateway at %s is not trusted: %s; "+
			"check the host's name, or give the certificate authority's file", a.hostPort, reason)
	}
	return ports.Errorf(ports.ErrUnavailable, "connecting to the gateway at %s: %s; check the URL's scheme and port",
		a.hostPort, cause)
}

// Schema returns the schema of every batch.
func (r *Rows) Schema() *arrow.Schema { return r.schema }

// Next moves to the next batch.
func (r *Rows) Next() bool {
	r.releaseCurrent()
	for r.current == nil && r.err == nil {
		r.current, r.err = r.receive()
	}
	return r.current != nil
}

func (r *Rows) releaseCurrent() {
	if r.current != nil {
		r.current.Release()
		r.current = nil
	}
}

// RecordBatch returns the current batch.
func (r *Rows) RecordBatch() arrow.RecordBatch { return r.current }

// Record is [Rows.RecordBatch], under the older name that Arrow's interface asks for.
func (r *Rows) Record() arrow.RecordBatch { return r.current }

// Err returns why Next returned false, or nil if all rows were read.
func (r *Rows) Err() error {
	if errors.Is(r.err, io.EOF) {
		return nil
	}
	return r.err
}

// Retain adds a reference.
func (r *Rows) Retain() { r.refs.Add(1) }

// Release drops a reference. Dropping the last one ends the call.
func (r *Rows) Release() {
	if r.refs.Add(-1) == 0 {
		r.releaseCurrent()
		r.decoder.Close()
		_ = r.conn.Close() // it fails only when called twice
	}
}
