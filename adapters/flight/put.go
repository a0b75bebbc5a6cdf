package flight

import (
	"context"
	"errors"

	"github.com/apache/arrow-go/v18/arrow/flight"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/internal/remote"
	"github.com/holonomy-go/holonomy/internal/wire"
)

type putRequest struct {
	caller
	remote.Mapping
	Target      string  `json:"target"`
	Contract    *string `json:"contract"`
	Compression string  `json:"compression"`
	NoClobber   bool    `json:"no_clobber"`
}

func (s *service) DoPut(stream flight.FlightService_DoPutServer) error {
	n := &notes{transmit: func(text []byte) error { return stream.Send(&flight.PutResult{AppMetadata: text}) }}
	return n.conclude(func() (*app.WriteResult, error) {
		first, err := stream.Recv()
		if err != nil {
			return nil, err
		}
		return s.put(stream.Context(), first, stream.Recv, n)
	})
}

// put keeps the memory of the messages.
func (s *service) put(
	ctx context.Context, first *flight.FlightData, next func() (*flight.FlightData, error), n *notes,
) (result *app.WriteResult, err error) {
	var r putRequest
	if err := wire.Decode(first.GetFlightDescriptor().GetCmd(), &r); err != nil {
		return nil, err
	}
	opts := app.WriteOptions{
		Purpose: r.Purpose, UserContext: r.UserContext, Dir: r.Dir, Compression: r.Compression, NoClobber: r.NoClobber,
	}
	opts.Mapping = &app.Mapping{
		Rename: r.Rename, IgnoreColumns: r.IgnoreColumns, ExtraColumns: r.ExtraColumns, Cast: r.Cast,
	}
	if opts.Contract, err = parseIfGiven(r.Contract, contract.Parse); err != nil {
		return nil, err
	}
	if opts.Policy, err = r.policy(); err != nil {
		return nil, err
	}
	ctx = remote.GivingBatches(n.context(r.context(ctx)))
	w, err := s.engine.NewWriter(ctx, r.Target, opts)
	if err != nil {
		return nil, err
	}
	defer func() {
		if abortErr := w.Close(); !errors.Is(err, abortErr) {
			err = errors.Join(err, abortErr)
		}
	}()
	put := wire.Put{Next: next, Write: w.WriteBatch, Sync: func() error { return n.send(wire.Note{}) }}
	put.Describe = func() error { return n.send(wire.NoteOf(w.Schema())) }
	if err := put.Receive(first); err != nil {
		return nil, err
	}
	return w.Commit()
}
