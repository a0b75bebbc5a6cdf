package app

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/holonomy-go/holonomy/app/internal/caller"
	"github.com/holonomy-go/holonomy/ports"
)

// An AuditQuery picks operations from the audit log. An operation must meet all that is set.
type AuditQuery struct {
	// Since and Until bound the records that are read. Until is not included.
	Since, Until time.Time
	// Identity and Action must be the record's, in any letter case.
	Identity, Action string
	// Target is a location. An operation counts if its own target is that, lies below it, or holds it.
	Target string
	// Column is a name or a dotted path, in any letter case.
	Column string
	// Log is read in place of the Engine's own sink.
	Log ports.AuditReader
	// Dir stands for the working directory, for a relative Target.
	Dir string
}

// An AuditEntry is one operation.
type AuditEntry struct {
	// AuditRecord is its outcome, or its intent if the period has no outcome.
	ports.AuditRecord
	// Began is the time of its intent, if the period has that.
	Began time.Time `json:"began,omitzero"`
	// Shown says how a read gave each of its columns, or each that the query's Column
	// fits: "clear", a mask's name, "nulled", "tested", or a few words. A read that
	// ended badly before its first row has none.
	Shown map[string]string `json:"shown,omitempty"`
}

// AuditLog gives visit the operations that a query picks, as they ended, and then those
// that did not end. It passes over a damaged part of the log with a warning, and then
// ends with [ports.ErrCorrupt]. It does not check the chain, and is not itself audited.
func (e *Engine) AuditLog(ctx context.Context, q AuditQuery, visit func(AuditEntry) error) error {
	return e.do(ctx, unaudited, caller.Claim{Dir: q.Dir}, func(op *operation) error {
		log, err := e.auditReader(q)
		if err != nil {
			return err
		}
		filter, err := newAuditFilter(q)
		if err != nil {
			return err
		}
		join := &auditJoin{filter: filter, visit: visit, byID: map[string]*list.Element{}}
		damaged, err := join.read(op, log)
		if err != nil {
			return err
		}
		if join.unwraps > 0 {
			op.warn(fmt.Sprintf("other programs, such as Spark, may have read more: "+
				"the action unwrap names no target or column, and the period has %d of those", join.unwraps))
		}
		if damaged > 0 {
			return ports.Errorf(ports.ErrCorrupt,
				"the answer may be incomplete, since parts of the audit log cannot be read: %d", damaged)
		}
		return nil
	})
}

func (e *Engine) auditReader(q AuditQuery) (ports.AuditReader, error) {
	if q.Log != nil {
		return q.Log, nil
	}
	if log, ok := e.config.Audit.(ports.AuditReader); ok {
		return log, nil
	}
	return nil, ports.Errorf(ports.ErrInvalid,
		"audit records go where they cannot be read back; name the file in which they were kept")
}

const (
	// openIntentBytes bounds the intents that wait for their outcomes. Past it the oldest is given up on.
	openIntentBytes    = 32 << 20
	mostDamageWarnings = 10
)

// An auditJoin makes one entry of an intent and its outcome.
type auditJoin struct {
	filter auditFilter
	visit  func(AuditEntry) error

	open      list.List // of ports.AuditRecord, oldest first
	byID      map[string]*list.Element
	openBytes int
	// unwraps counts those that the filter may miss.
	unwraps int
}

func (j *auditJoin) read(op *operation, log ports.AuditReader) (damaged int, _ error) {
	for record, err := range log.Records(op.ctx, j.filter.Since, j.filter.Until) {
		if errors.Is(err, ports.ErrCorrupt) {
			damaged++
			if damaged <= mostDamageWarnings {
				op.warn(err.Error())
			}
			continue
		}
		if err != nil {
			return damaged, fmt.Errorf("reading the audit log: %w", err)
		}
		if err := j.add(record); err != nil {
			return damaged, err
		}
	}
	return damaged, j.giveUpUntil(0)
}

func (j *auditJoin) add(record ports.AuditRecord) error {
	if j.filter.mayMiss(record) {
		j.unwraps++
	}
	if record.Outcome != ports.OutcomeIntent {
		intent, wasOpen := j.take(j.byID[record.Operation])
		if !wasOpen && !j.filter.picks(record) {
			return nil
		}
		return j.emit(record, intent.Time)
	}
	if !j.filter.picks(record) {
		return nil
	}
	j.byID[record.Operation] = j.open.PushBack(record)
	j.openBytes += roughSize(record)
	return j.giveUpUntil(openIntentBytes)
}

// take removes an open intent, if element is not nil.
func (j *auditJoin) take(element *list.Element) (intent ports.AuditRecord, ok bool) {
	if element == nil {
		return intent, false
	}
	intent = j.open.Remove(element).(ports.AuditRecord)
	delete(j.byID, intent.Operation)
	j.openBytes -= roughSize(intent)
	return intent, true
}

func (j *auditJoin) giveUpUntil(openBytes int) error {
	for j.openBytes > openBytes {
		intent, _ := j.take(j.open.Front())
		if err := j.emit(intent, intent.Time); err != nil {
			return err
		}
	}
	return nil
}

func (j *auditJoin) emit(record ports.AuditRecord, began time.Time) error {
	return j.visit(AuditEntry{AuditRecord: record, Began: began, Shown: j.filter.shown(record)})
}

// roughSize is about what a record takes in memory.
func roughSize(r ports.AuditRecord) int {
	const fixed, perText = 600, 32
	size := fixed + 4*perText*(len(r.Masks)+len(r.ReplacedKeys))
	texts := []string{r.Operation, r.Identity, r.Principal, r.Purpose, r.Target, r.Contract, r.Job, r.Source}
	for _, text := range slices.Concat(texts, r.Columns, r.Encrypted, r.KeyIDs, r.Tested, r.Files) {
		size += perText + len(text)
	}
	return size
}
