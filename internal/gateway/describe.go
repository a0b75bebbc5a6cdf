package gateway

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/holonomy-go/holonomy/internal/access"
	"github.com/holonomy-go/holonomy/internal/wire"
	"github.com/holonomy-go/holonomy/ports"
)

func (c *call) getSchema() error {
	_, q, err := c.receiveQuery()
	if err != nil {
		return err
	}
	schema, err := c.schemaOf(q)
	if err != nil {
		return err
	}
	return c.link.send(&flight.SchemaResult{Schema: schema})
}

func (c *call) getFlightInfo() error {
	descriptor, q, err := c.receiveQuery()
	if err != nil {
		return err
	}
	schema, err := c.schemaOf(q)
	if err != nil {
		return err
	}
	return c.link.send(infoOf(descriptor, q, schema))
}

func (c *call) receiveQuery() (descriptor *flight.FlightDescriptor, q query, err error) {
	descriptor = &flight.FlightDescriptor{}
	if err := c.receiveRequest(descriptor); err != nil {
		return nil, q, err
	}
	err = c.readDescriptor(descriptor, &q, &q.Source)
	return descriptor, q, err
}

// schemaOf returns a schema as Flight sends it.
func (c *call) schemaOf(q query) ([]byte, error) {
	request, err := c.requestFor(q)
	if err != nil {
		return nil, err
	}
	turn := &share{workspace: c.gateway.workspace}
	defer turn.GiveAll()
	if err := turn.takeForPlanning(c.ctx); err != nil {
		return nil, err
	}
	schema, err := c.gateway.opts.Steps.Describe(c.ctx, request)
	if err != nil {
		return nil, err
	}
	return flight.SerializeSchema(schema, memory.DefaultAllocator), nil
}

// infoOf gives no count and no size, which would tell of hidden rows.
func infoOf(descriptor *flight.FlightDescriptor, q query, schema []byte) *flight.FlightInfo {
	ticket, _ := json.Marshal(q) // strings and numbers always encode
	return &flight.FlightInfo{
		FlightDescriptor: descriptor, Schema: schema, TotalRecords: -1, TotalBytes: -1,
		Endpoint: []*flight.FlightEndpoint{{Ticket: &flight.Ticket{Ticket: ticket}}},
	}
}

type criteria struct {
	Role    string `json:"role"`
	Purpose string `json:"purpose"`
	// Schemas cost a look at every footer of every dataset.
	Schemas bool `json:"schemas"`
}

func (c *call) listFlights() error {
	var message flight.Criteria
	if err := c.receiveRequest(&message); err != nil {
		return err
	}
	asked := criteria{Schemas: true}
	if expression := message.GetExpression(); len(expression) > 0 {
		if err := decode(expression, &asked); err != nil {
			return c.refuseRequest(err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.gateway.opts.Datasets)) {
		q := query{Query: wire.Query{Source: name, Role: asked.Role}, Purpose: asked.Purpose}
		if err := c.list(q, asked.Schemas); err != nil {
			return err
		}
	}
	return nil
}

// list leaves out a dataset that the caller may not read, and the schema of one that cannot be read now.
func (c *call) list(q query, withSchema bool) error {
	request, err := c.requestFor(q)
	if err != nil {
		return err
	}
	err = c.gateway.opts.Steps.MayRead(c.ctx, request)
	switch {
	case errors.Is(err, access.ErrOutside):
		return nil
	case err != nil && !errors.Is(err, access.ErrSeveralRoles):
		return err
	}
	var schema []byte
	if withSchema && err == nil {
		schema, err = c.schemaOf(q)
		if c.ctx.Err() != nil || errors.Is(err, ports.ErrThrottled) {
			return err
		}
	}
	descriptor := &flight.FlightDescriptor{Type: flight.DescriptorPATH, Path: []string{q.Source}}
	return c.link.send(infoOf(descriptor, q, schema))
}
