package flight

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/internal/wire"
)

type getRequest struct {
	caller
	wire.Query
	AsFiles   bool   `json:"as_files"`
	AtVersion *int64 `json:"at_version"`
}

func (s *service) DoGet(ticket *flight.Ticket, stream flight.FlightService_DoGetServer) error {
	var r getRequest
	n, malformed := &notes{}, wire.Decode(ticket.GetTicket(), &r)
	if r.Notes {
		n.transmit = func(text []byte) error { return stream.Send(&flight.FlightData{AppMetadata: text}) }
	}
	return n.conclude(func() (*app.WriteResult, error) {
		if malformed != nil {
			return nil, malformed
		}
		newWriter := func(schema *arrow.Schema) batchWriter {
			return flight.NewRecordWriter(stream, ipc.WithSchema(schema))
		}
		return nil, s.get(stream.Context(), r, newWriter, n)
	})
}

// A batchWriter sends batches to a client. It is done with each when Write returns.
type batchWriter interface {
	Write(arrow.RecordBatch) error
	Close() error
}

func (s *service) get(
	ctx context.Context, r getRequest, newWriter func(*arrow.Schema) batchWriter, n *notes,
) (err error) {
	opts := app.ReadOptions{
		Purpose:     r.Purpose,
		UserContext: r.UserContext,
		Dir:         r.Dir,
		Columns:     r.Columns,
		Limit:       r.Limit,
		Role:        r.Role,
		AsFiles:     r.AsFiles,
		AtVersion:   r.AtVersion,
	}
	opts.Where, err = r.Condition()
	if err != nil {
		return err
	}
	if opts.Policy, err = r.policy(); err != nil {
		return err
	}
	rows, err := s.engine.Read(n.context(r.context(ctx)), r.Source, opts)
	if err != nil {
		return err
	}
	defer rows.Release()
	if err := n.send(wire.Note{}); err != nil {
		return err
	}
	w := newWriter(rows.Schema())
	for rows.Next() {
		if err := w.Write(rows.RecordBatch()); err != nil {
			return err
		}
	}
	if err := rows.Err(); err != nil {
		return err
	}
	return w.Close()
}
