package audit

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/holonomy-go/holonomy/ports"
)

// A queue makes the records that arrive during one write share the next.
type queue struct {
	mu       sync.Mutex
	waiting  batch
	flushing bool
}

type pending struct {
	record ports.AuditRecord
	done   chan error
}

// A batch is the records of one write.
type batch []*pending

// join waits until a record's batch is finished. flush is run in one goroutine at a time,
// and must take and finish batches for as long as [queue.keepFlushing] says.
func (q *queue) join(ctx context.Context, record ports.AuditRecord, flush func()) error {
	p := &pending{clone(record), make(chan error, 1)}
	q.mu.Lock()
	q.waiting = append(q.waiting, p)
	if !q.flushing {
		q.flushing = true
		go flush()
	}
	q.mu.Unlock()

	select {
	case err := <-p.done:
		return err
	case <-ctx.Done():
		q.mu.Lock()
		defer q.mu.Unlock()
		q.waiting = slices.DeleteFunc(q.waiting, func(other *pending) bool { return other == p })
		return ctx.Err()
	}
}

func (q *queue) keepFlushing() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.flushing = len(q.waiting) > 0
	return q.flushing
}

// take may find nothing, if the callers have given up.
func (q *queue) take() batch {
	q.mu.Lock()
	defer q.mu.Unlock()
	taken := q.waiting
	q.waiting = nil
	return taken
}

func (b batch) records() []ports.AuditRecord {
	records := make([]ports.AuditRecord, len(b))
	for i, p := range b {
		records[i] = p.record
	}
	return records
}

func (b batch) finish(err error) {
	for _, p := range b {
		p.done <- err
	}
}

// clone is needed because a record may be written after its caller has given up.
func clone(r ports.AuditRecord) ports.AuditRecord {
	for _, list := range []*[]string{
		&r.Columns, &r.Encrypted, &r.KeyIDs, &r.Tested, &r.Nulled, &r.PartlyNulled, &r.Files,
	} {
		*list = slices.Clone(*list)
	}
	r.Masks = maps.Clone(r.Masks)
	r.ReplacedKeys = maps.Clone(r.ReplacedKeys)
	return r
}
