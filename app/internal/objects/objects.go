// Package objects reads stored objects by ranges, within limits that an Engine's
// operations share, and counts what each operation asks for.
package objects

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/holonomy-go/holonomy/app/internal/parallel"
	"github.com/holonomy-go/holonomy/ports"
)

const (
	// tailBytes is asked for first, in the hope that it holds a whole footer.
	tailBytes = 64 << 10
	// requestBytes is the most that one request asks for.
	requestBytes = 8 << 20
)

// A Pool is the stores, and the limits on reading them. It is safe for concurrent use.
type Pool struct {
	stores map[string]ports.ObjectStore
	// requests has an element for each read request in flight.
	requests chan struct{}
	// longEnds bounds the bytes of [Object.WithEnd] that are beyond the tail.
	longEnds *semaphore.Weighted
}

// NewPool takes the store for each scheme, or for "*", and the most bytes that [Object.WithEnd] is asked for.
func NewPool(stores map[string]ports.ObjectStore, maxRequests int, maxEnd int64) *Pool {
	return &Pool{
		stores:   maps.Clone(stores),
		requests: make(chan struct{}, maxRequests),
		longEnds: semaphore.NewWeighted(maxEnd + tailBytes),
	}
}

// Store returns the store that serves a location.
func (p *Pool) Store(at ports.Location) (ports.ObjectStore, error) {
	if store := cmp.Or(p.stores[at.Scheme], p.stores["*"]); store != nil {
		return store, nil
	}
	return nil, ports.Errorf(ports.ErrInvalid, "no store serves %s:// locations; the schemes are %s",
		at.Scheme, strings.Join(slices.Sorted(maps.Keys(p.stores)), ", "))
}

// MaxRequests is how many requests may be in flight at once.
func (p *Pool) MaxRequests() int { return cap(p.requests) }

// A Client reads for one operation. It is safe for concurrent use.
type Client struct {
	*Pool
	// Allow, if set before the first use, can refuse a location.
	Allow func(ports.Location) error

	requested, fetched atomic.Int64
	spares             spares
}

// Store returns the store that serves a location, unless the location is refused.
func (c *Client) Store(at ports.Location) (ports.ObjectStore, error) {
	if c.Allow != nil {
		if err := c.Allow(at); err != nil {
			return nil, err
		}
	}
	return c.Pool.Store(at)
}

// NewClient returns a Client that has read nothing.
func (p *Pool) NewClient() *Client { return &Client{Pool: p} }

// Usage counts the requests and their bytes so far.
func (c *Client) Usage() (requests, bytes int64) { return c.requested.Load(), c.fetched.Load() }

func (c *Client) request(ctx context.Context, do func() (bytes int, err error)) error {
	if err := parallel.Send(ctx, c.requests, struct{}{}); err != nil {
		return err
	}
	defer func() { <-c.requests }()
	n, err := do()
	c.requested.Add(1)
	c.fetched.Add(int64(n))
	return err
}

// An Object is one version of a stored file. It is safe for concurrent use.
type Object struct {
	ports.Object
	// Tail is its last 64 KiB, or all of it.
	Tail []byte

	client *Client
	store  ports.ObjectStore
}

// Open costs one request.
func (c *Client) Open(ctx context.Context, at ports.Location) (*Object, error) {
	store, err := c.Store(at)
	if err != nil {
		return nil, err
	}
	return c.open(ctx, store, at)
}

func (c *Client) open(ctx context.Context, store ports.ObjectStore, at ports.Location) (*Object, error) {
	o := &Object{client: c, store: store}
	err := c.request(ctx, func() (n int, err error) {
		o.Object, o.Tail, err = store.ReadTail(ctx, at, tailBytes)
		return len(o.Tail), err
	})
	if err != nil {
		return nil, err
	}
	if int64(len(o.Tail)) != min(o.Size, tailBytes) {
		return nil, fmt.Errorf("the store gave %d bytes for the end of %s, which has %d", len(o.Tail), at, o.Size)
	}
	o.Location = at
	return o, nil
}

// OpenBeside opens another file of the same directory. Whoever may read this one may read that.
func (o *Object) OpenBeside(ctx context.Context, name string) (*Object, error) {
	at := o.Location
	dir, _ := path.Split(at.Path)
	at.Path = dir + name
	return o.client.open(ctx, o.store, at)
}

// MaxRequests is how many requests may be in flight at once.
func (o *Object) MaxRequests() int { return o.client.MaxRequests() }

// Read fills p, from the tail as far as that reaches, and else by parallel requests.
func (o *Object) Read(ctx context.Context, offset int64, p []byte) error {
	tailStart := o.Size - int64(len(o.Tail))
	if offset+int64(len(p)) > tailStart {
		before := max(0, tailStart-offset)
		copy(p[before:], o.Tail[offset+before-tailStart:])
		p = p[:before]
	}
	parts := slices.Collect(slices.Chunk(p, requestBytes))
	return parallel.Limit(len(parts), o.MaxRequests(), func(i int) error {
		return o.client.request(ctx, func() (int, error) {
			return len(parts[i]), o.store.ReadRange(ctx, o.Location, o.Version, offset+int64(i)*requestBytes, parts[i])
		})
	})
}

// WithEnd lends use at least the last n bytes. Those that go beyond the tail wait their turn for memory.
func (o *Object) WithEnd(ctx context.Context, n int64, use func(end []byte) error) error {
	if n <= int64(len(o.Tail)) {
		return use(o.Tail)
	}
	if err := o.client.longEnds.Acquire(ctx, n); err != nil {
		return err
	}
	defer o.client.longEnds.Release(n)
	end := make([]byte, n)
	if err := o.Read(ctx, o.Size-n, end); err != nil {
		return err
	}
	return use(end)
}
