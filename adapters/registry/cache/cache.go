// Package cache keeps a remote registry's answers for a short while.
package cache

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/holonomy-go/holonomy/ports"
)

const (
	maxBytes      = 32 << 20
	entryOverhead = 1 << 10 // so that absent documents count too
)

// A Registry is a [ports.Registry] that remembers another's documents, and that
// a document is absent. It remembers no other failure, and never gives an
// expired answer in place of one. Concurrent misses make one request.
type Registry struct {
	source ports.Registry
	ttl    time.Duration

	mu      sync.Mutex
	entries map[name]*entry
	bytes   int
}

type name struct {
	policy bool
	target string
}

type entry struct {
	expires  time.Time
	done     chan struct{} // closed once the rest is set
	document []byte
	err      error
	// shared is unset if the request ended for a reason of its caller's own.
	shared bool
}

// New returns a Registry whose answers are at most ttl old.
func New(source ports.Registry, ttl time.Duration) *Registry {
	return &Registry{source: source, ttl: ttl, entries: map[name]*entry{}}
}

// Contract implements [ports.Registry].
func (r *Registry) Contract(ctx context.Context, target string) ([]byte, error) {
	return r.get(ctx, name{target: target}, func() ([]byte, error) { return r.source.Contract(ctx, target) })
}

// Policy implements [ports.Registry].
func (r *Registry) Policy(ctx context.Context) ([]byte, error) {
	return r.get(ctx, name{policy: true}, func() ([]byte, error) { return r.source.Policy(ctx) })
}

// PublishContract implements [ports.Registry]. It empties the cache, even if it fails.
func (r *Registry) PublishContract(ctx context.Context, target string, document []byte) error {
	defer r.forget()
	return r.source.PublishContract(ctx, target, document)
}

// PublishPolicy implements [ports.Registry]. It empties the cache, even if it fails.
func (r *Registry) PublishPolicy(ctx context.Context, document []byte) error {
	defer r.forget()
	return r.source.PublishPolicy(ctx, document)
}

// UpdateContract implements [ports.ContractUpdater], if the source does. It empties the cache in any case.
func (r *Registry) UpdateContract(
	ctx context.Context, target string, update func(current []byte) ([]byte, error),
) (kept string, err error) {
	defer r.forget()
	updater, ok := r.source.(ports.ContractUpdater)
	if !ok {
		return "", errors.ErrUnsupported
	}
	return updater.UpdateContract(ctx, target, update)
}

// Contracts implements [ports.ContractLister], if the source does. A list is never remembered.
func (r *Registry) Contracts(ctx context.Context) ([]ports.ListedContract, error) {
	lister, ok := r.source.(ports.ContractLister)
	if !ok {
		return nil, errors.ErrUnsupported
	}
	return lister.Contracts(ctx)
}

func (r *Registry) forget() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.entries, r.bytes = map[name]*entry{}, 0
}

func (r *Registry) get(ctx context.Context, n name, fetch func() ([]byte, error)) ([]byte, error) {
	for ctx.Err() == nil {
		e, isNew := r.entry(n)
		if isNew {
			r.fill(ctx, n, e, fetch)
		}
		select {
		case <-e.done:
			if e.shared {
				return bytes.Clone(e.document), e.err
			}
		case <-ctx.Done():
		}
	}
	return nil, ctx.Err()
}

func (r *Registry) entry(n name) (e *entry, isNew bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if e = r.entries[n]; e == nil || !time.Now().Before(e.expires) {
		e, isNew = &entry{expires: time.Now().Add(r.ttl), done: make(chan struct{})}, true
		r.entries[n] = e
	}
	return e, isNew
}

func (r *Registry) fill(ctx context.Context, n name, e *entry, fetch func() ([]byte, error)) {
	defer r.settle(n, e) // even after a panic, or others would wait for ever
	e.document, e.err = fetch()
	e.shared = ctx.Err() == nil
}

func (r *Registry) settle(n name, e *entry) {
	defer close(e.done)
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.entries[n] != e: // forgotten meanwhile
	case !e.shared || e.err != nil && !errors.Is(e.err, ports.ErrNotFound):
		delete(r.entries, n)
	default:
		// Entries live too briefly to be worth an order of eviction.
		if r.bytes += entryOverhead + len(n.target) + len(e.document); r.bytes > maxBytes {
			r.entries, r.bytes = map[name]*entry{}, 0
		}
	}
}
