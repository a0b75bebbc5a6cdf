package gateway

import (
	"context"
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow/flight"

	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/internal/remote"
	"github.com/holonomy-go/holonomy/internal/wire"
)

type putRequest struct {
	Target  string `json:"target"`
	Role    string `json:"role"`
	Purpose string `json:"purpose"`
	remote.Mapping
}

// errCommit is around the cause of a commit's failure, after which the rows may be there or not.
var errCommit = errors.New("the commit failed")

func (c *call) doPut() error {
	c.asNote = func(n wire.Note) any { return &flight.PutResult{AppMetadata: n.Bytes()} }
	first := &flight.FlightData{}
	if err := c.receiveFirst(first); err != nil {
		return err
	}
	var asked putRequest
	if err := c.readDescriptor(first.GetFlightDescriptor(), &asked, &asked.Target); err != nil {
		return err
	}
	q := query{Query: wire.Query{Source: asked.Target, Role: asked.Role}, Purpose: asked.Purpose}
	request, err := c.requestFor(q)
	if err != nil {
		return err
	}
	request.Mapping = asked.Mapping
	// The write ends with the call, but not once its commit has begun: nobody would know the outcome.
	ctx, abort := context.WithCancelCause(context.WithoutCancel(c.ctx))
	defer abort(nil)
	detach := context.AfterFunc(c.ctx, func() { abort(context.Cause(c.ctx)) })
	defer detach()
	reserve := func(bytes int64) error { return c.seat.hold(c.ctx, maxMessage+bytes) }
	w, err := c.gateway.opts.Steps.Append(ctx, request, reserve)
	if err != nil {
		return err
	}
	defer c.close(w)
	put := wire.Put{
		Next: c.nextData, Write: w.WriteBatch, MaxBytes: maxMessage,
		Sync:     func() error { return c.note(wire.Note{}) },
		Describe: func() error { return c.note(wire.NoteOf(w.Schema())) },
	}
	if err := put.Receive(first); err != nil {
		abort(err)
		return err
	}
	if !detach() {
		return context.Cause(c.ctx)
	}
	return c.commit(w, asked.Target)
}

func (c *call) nextData() (*flight.FlightData, error) {
	data := &flight.FlightData{}
	if err := c.link.receive(data); err != nil {
		return nil, err
	}
	return data, nil
}

func (c *call) commit(w remote.Writer, dataset string) error {
	result, err := w.Commit()
	if _, isViolation := errors.AsType[*contract.ViolationError](err); isViolation {
		return err
	}
	if result == nil {
		return fmt.Errorf("%w: %w", errCommit, err)
	}
	result.Dataset = dataset
	c.last.Result = result
	c.last.Warnings = result.Warnings
	if err != nil {
		fault := "the rows are written, but the gateway had a fault afterwards; " + c.logged(err)
		c.last.Warnings = append(c.last.Warnings, fault)
	}
	return nil
}

func (c *call) close(w remote.Writer) {
	if err := w.Close(); err != nil {
		c.logged(err)
	}
}
