package flight

import (
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow/flight"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/internal/ipc"
	"github.com/holonomy-go/holonomy/ports"
)

type putRequest struct {
	caller
	Target      string  `json:"target"`
	Contract    *string `json:"contract"`
	Compression string  `json:"compression"`
	NoClobber   bool    `json:"no_clobber"`
}

var (
	errNoCommit = fmt.Errorf("the stream had no commit message, so it was %w and nothing is written", app.ErrClosed)
	errCommand  = ports.Errorf(ports.ErrInvalid, `app_metadata is either "sync" or "commit", in a message with no data`)
	// Arrow's own panics can quote a value.
	errUndecodable = ports.Errorf(ports.ErrInvalid, "the Arrow data cannot be decoded")
)

func (s *service) DoPut(stream flight.FlightService_DoPutServer) error {
	n := &notes{transmit: func(text []byte) error { return stream.Send(&flight.PutResult{AppMetadata: text}) }}
	return n.conclude(func() (result *app.WriteResult, err error) {
		first, err := stream.Recv()
		if err != nil {
			return nil, err
		}
		var r putRequest
		if err := decode(first.GetFlightDescriptor().GetCmd(), &r); err != nil {
			return nil, err
		}
		opts := app.WriteOptions{Purpose: r.Purpose, UserContext: r.UserContext, Dir: r.Dir, Compression: r.Compression, NoClobber: r.NoClobber}
		if opts.Contract, err = parseIfGiven(r.Contract, contract.Parse); err != nil {
			return nil, err
		}
		if opts.Policy, err = r.policy(); err != nil {
			return nil, err
		}
		w, err := s.engine.NewWriter(n.context(r.context(stream.Context())), r.Target, opts)
		if err != nil {
			return nil, err
		}
		defer func() {
			if abortErr := w.Close(); !errors.Is(err, abortErr) {
				err = errors.Join(err, abortErr)
			}
		}()
		return receive(stream, first, w, n)
	})
}

func receive(stream flight.FlightService_DoPutServer, data *flight.FlightData, w *app.Writer, n *notes) (_ *app.WriteResult, err error) {
	// Flight's own reader checks nothing, and takes neither a message of metadata alone nor a second schema.
	var d ipc.Decoder
	defer d.Close()
	for ; err == nil; data, err = stream.Recv() {
		command := string(data.AppMetadata)
		// Some clients would put a batch's "commit" on the schema that goes before it.
		if command != "" && len(data.DataHeader) > 0 {
			return nil, errCommand
		}
		switch command {
		case "":
			if err := write(data, &d, w); err != nil {
				return nil, err
			}
		case "sync":
			if err := n.send(note{}); err != nil {
				return nil, err
			}
		case "commit":
			return w.Commit()
		default:
			return nil, errCommand
		}
	}
	if errors.Is(err, io.EOF) {
		err = errNoCommit
	}
	return nil, err
}

// write passes on the batch that a message holds, if it holds one.
func write(data *flight.FlightData, d *ipc.Decoder, w *app.Writer) error {
	if len(data.DataHeader) == 0 {
		return nil
	}
	batch, err := d.Decode(data.DataHeader, data.DataBody)
	if err != nil { // the fault is in the request, and not in a stored file
		return ports.Errorf(ports.ErrInvalid, "%v", err)
	}
	if batch == nil {
		return nil
	}
	defer batch.Release()
	return w.WriteBatch(batch)
}
