package wire

import (
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/flight"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/internal/access"
	"github.com/holonomy-go/holonomy/internal/ipc"
	"github.com/holonomy-go/holonomy/ports"
)

var (
	errNoCommit = access.InRequest(
		fmt.Errorf("the stream had no commit message, so it was %w and nothing is written", app.ErrClosed))
	errCommand = access.InRequest(
		ports.Errorf(ports.ErrInvalid, `app_metadata is "schema", "sync" or "commit", in a message with no data`))
	// ErrUndecodable stands for a panic of Arrow's, which can quote a value.
	ErrUndecodable = ports.Errorf(ports.ErrInvalid, "the Arrow data cannot be decoded")
)

// A Put is the server's side of a DoPut.
type Put struct {
	Next  func() (*flight.FlightData, error)
	Write func(arrow.RecordBatch) error
	Sync  func() error
	// Describe answers with the schema of the contract.
	Describe func() error
	// MaxBytes, if set, limits a batch, and the dictionaries together, once they are decompressed.
	MaxBytes int64
}

// Receive takes messages, from the first on. It returns nil only when the client asks to commit.
func (p Put) Receive(data *flight.FlightData) (err error) {
	// Flight's own reader checks nothing, and takes neither a message of metadata alone nor a second schema.
	d := ipc.Decoder{MaxBytes: p.MaxBytes}
	defer d.Close()
	for ; err == nil; data, err = p.Next() {
		command := string(data.AppMetadata)
		// Some clients would put a batch's "commit" on the schema that goes before it.
		if command != "" && len(data.DataHeader) > 0 {
			return errCommand
		}
		switch command {
		case "":
			if err := p.write(data, &d); err != nil {
				return err
			}
		case "sync":
			if err := p.Sync(); err != nil {
				return err
			}
		case "schema":
			if err := p.Describe(); err != nil {
				return err
			}
		case "commit":
			return nil
		default:
			return errCommand
		}
	}
	if errors.Is(err, io.EOF) {
		return errNoCommit
	}
	return err
}

// write passes on the batch that a message holds, if it holds one.
func (p Put) write(data *flight.FlightData, d *ipc.Decoder) error {
	if len(data.DataHeader) == 0 {
		return nil
	}
	batch, err := d.Decode(data.DataHeader, data.DataBody)
	if err != nil { // the fault is in the request, and not in a stored file
		return access.InRequest(ports.Errorf(ports.ErrInvalid, "%v", err))
	}
	if batch == nil {
		return nil
	}
	defer batch.Release()
	return p.Write(batch)
}
