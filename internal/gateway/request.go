package gateway

import (
	"encoding/json"
	"errors"
	"io"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"google.golang.org/protobuf/proto"

	"github.com/holonomy-go/holonomy/internal/access"
	"github.com/holonomy-go/holonomy/internal/remote"
	"github.com/holonomy-go/holonomy/internal/wire"
	"github.com/holonomy-go/holonomy/ports"
)

const (
	// maxRequest bounds a ticket, a descriptor or criteria.
	maxRequest = 1 << 20
	// requestBytes is what a call holds besides its data.
	requestBytes = 256 << 10
	// maxLabel bounds a purpose and a role, which go into the audit log.
	maxLabel = 1 << 10
)

// A query is a ticket, or the command that describes one.
type query = wire.RemoteQuery

// localOnly are the fields with which a client of the Unix socket chooses what here is the gateway's to choose.
var localOnly = []string{
	"policy", "contract", "dir", "jwt", "user_context", "at_version", "as_files", "compression", "no_clobber",
}

// decode repeats nothing of the text, since its errors are audited.
func decode(text []byte, request any) error {
	if len(text) > maxRequest {
		return invalid("the request has more than %d MiB; shorten its condition", maxRequest>>20)
	}
	if wire.Decode(text, request) == nil {
		return nil
	}
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(text, &fields) // what is no object has no fields
	for _, name := range localOnly {
		if fields[name] != nil {
			return ports.Errorf(ports.ErrInvalid, "a gateway takes no %q; leave it out, and name only a dataset", name)
		}
	}
	return invalid(`the request is not the JSON that a gateway takes; a read has "source", and may have ` +
		`"columns", "where", "limit", "role", "purpose" and "notes"; a write has "target", "role" and "purpose", ` +
		`and may have "rename", "ignore_columns", "extra_columns" and "cast"`)
}

// refuseRequest is for one that the Engine never sees, and so does not audit.
func (c *call) refuseRequest(reason error) error {
	steps := c.gateway.opts.Steps
	steps.AuditRefusal(c.ctx, c.action, c.who, reason)
	steps.CountRefusal(c.ctx, "invalid")
	return access.InRequest(reason)
}

// receiveRequest takes a call's only message, and gives back the memory that was kept for a large one.
func (c *call) receiveRequest(message proto.Message) error {
	if err := c.receiveFirst(message); err != nil {
		return err
	}
	const copies = 4 // the message, and what is parsed from it
	return c.seat.hold(c.ctx, min(requestBytes+copies*int64(proto.Size(message)), maxMessage))
}

func (c *call) receiveFirst(message proto.Message) error {
	err := c.link.receive(message)
	if errors.Is(err, io.EOF) {
		return c.refuseRequest(invalid("the call has no request"))
	}
	return err
}

// readDescriptor fills request from a command, or name from a path.
func (c *call) readDescriptor(d *flight.FlightDescriptor, request any, name *string) error {
	if d.GetType() == flight.DescriptorPATH && len(d.GetPath()) == 1 {
		*name = d.GetPath()[0]
		return nil
	}
	if d.GetType() != flight.DescriptorCMD {
		return c.refuseRequest(invalid("a descriptor is either a command, or a path of one part: the dataset's name"))
	}
	if err := decode(d.GetCmd(), request); err != nil {
		return c.refuseRequest(err)
	}
	return nil
}

func (c *call) requestFor(q query) (remote.Request, error) {
	if len(q.Purpose) > maxLabel || len(q.Role) > maxLabel {
		return remote.Request{}, c.refuseRequest(invalid("a purpose or a role has at most %d bytes", maxLabel))
	}
	where, err := q.Condition()
	if err != nil {
		return remote.Request{}, c.refuseRequest(err)
	}
	return remote.Request{
		Token: c.token, Role: q.Role, Purpose: q.Purpose, Location: c.gateway.opts.Datasets[q.Source],
		Columns: q.Columns, Where: where, Limit: q.Limit,
	}, nil
}
