package delta

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/holonomy-go/holonomy/app/internal/objects"
	"github.com/holonomy-go/holonomy/ports"
)

var (
	// ErrConflict means that a rival has made the version first. Nothing was committed.
	ErrConflict = errors.New("another writer has made that version")
	// ErrUnknownOutcome means that the commit may count, now or later, so its files must stay.
	ErrUnknownOutcome = errors.New("the outcome of its commit is unknown")
)

// Commit makes the version after s, and brings s to it. ifAbsent is unset only
// for a store that cannot do that, where the caller has no rival.
func (l *Log) Commit(ctx context.Context, s *State, info Info, actions []Action, ifAbsent bool) error {
	removesRows := func(a Action) bool { return a.Remove != nil && a.Remove.DataChange }
	if s.isAppendOnly() && slices.ContainsFunc(actions, removesRows) {
		return l.wrap(ports.Errorf(ports.ErrInvalid, "its property delta.appendOnly forbids removing rows"))
	}
	info.TxnID = rand.Text()
	info.Parameters = orEmpty(info.Parameters)
	encoded, _ := json.Marshal(info) // strings and numbers always encode
	text, err := formatCommit(append([]Action{{Info: encoded}}, actions...))
	if err != nil {
		return err
	}
	if len(text) > maxCommitBytes || len(actions) >= maxActions {
		return l.wrap(unsupported("a commit would be larger than the limit of %d MiB or %d actions",
			maxCommitBytes>>20, maxActions))
	}
	at := l.commitAt(s.Version + 1)
	store, err := l.Objects.Store(at)
	if err != nil {
		return err
	}
	if err := objects.Put(ctx, store, at, text, ports.CreateOptions{IfAbsent: ifAbsent}); err != nil {
		if err := l.settle(ctx, s.Version+1, info.TxnID, err); err != nil {
			return l.wrap(err)
		}
	}
	if err := l.checkStillAnchored(ctx, s); err != nil {
		return l.wrap(err)
	}
	l.advance(s, Commit{Actions: actions, anchor: l.anchorOfCommit(s.Version+1, text)})
	s.anchor = s.latest
	return nil
}

// afterCommit gives time to learn what became of a commit, even if ctx is done.
func afterCommit(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
}

// settle returns nil if a commit that seemed to fail was made after all: a store
// that lost its answer and tried again finds its own object.
func (l *Log) settle(ctx context.Context, version int64, txnID string, failure error) error {
	ctx, cancel := afterCommit(ctx)
	defer cancel()
	found, err := l.readCommit(ctx, version)
	wasRefused := errors.Is(failure, ports.ErrDenied) || errors.Is(failure, ports.ErrInvalid)
	switch {
	case err == nil && InfoOf(found.Actions).TxnID == txnID:
		return nil
	case err == nil:
		return ErrConflict
	case errors.Is(err, errGone) && wasRefused:
		return failure
	}
	return fmt.Errorf("%w; look for it in the table's history: %w", ErrUnknownOutcome, failure)
}
