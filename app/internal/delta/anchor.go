package delta

import (
	"context"
	"errors"
	"slices"

	"github.com/holonomy-go/holonomy/ports"
)

// A log is cleaned from its oldest file on, which frees those versions' names. A slow writer can then
// make a stray: a commit or a checkpoint from before the log's beginning. It must count for nothing,
// and must not stay, since its statistics may show what the cleaning was to hide.

// An anchor is a file of the log. While it is there, no later one has been cleaned away.
type anchor struct {
	at ports.Location
	// end is a commit's last bytes, which tell it from a stray of the same name.
	end string
}

func (l *Log) anchorOfCommit(version int64, tail []byte) anchor {
	const endBytes = 4096
	return anchor{l.commitAt(version), string(tail[max(0, len(tail)-endBytes):])}
}

func (l *Log) holds(ctx context.Context, a anchor) (bool, error) {
	if a == (anchor{}) {
		return false, nil
	}
	store, err := l.Objects.Store(a.at)
	if err != nil {
		return false, err
	}
	_, end, err := store.ReadTail(ctx, a.at, int64(max(1, len(a.end))))
	if errors.Is(err, ports.ErrNotFound) {
		return false, nil
	}
	return err == nil && (a.end == "" || a.end == string(end)), err
}

// moveAnchor moves the anchor of s to its latest file, if the anchor still holds. A cleaning of
// only the older files then does not put the next commit in doubt.
func (l *Log) moveAnchor(ctx context.Context, s *State) (isAnchored bool, err error) {
	isAnchored, err = l.holds(ctx, s.anchor)
	if isAnchored {
		s.anchor = s.latest
	}
	return isAnchored, err
}

// checkStillAnchored follows a commit after s, whose version may have been free only because the log was cleaned.
func (l *Log) checkStillAnchored(ctx context.Context, s *State) error {
	ctx, cancel := afterCommit(ctx)
	defer cancel()
	wasCleaned, err := l.wasCleanedPast(ctx, s)
	if err != nil || !wasCleaned {
		return nil // the commit was made, and a cleaning at that very moment is too unlikely to fail it for
	}
	unknown := ports.Errorf(ports.ErrChanged, "%w, since its log was cleaned meanwhile; look for its rows",
		ErrUnknownOutcome)
	return errors.Join(unknown, l.removeStray(ctx, VersionedFile{s.Version + 1, l.commitAt(s.Version + 1)}))
}

func (l *Log) wasCleanedPast(ctx context.Context, s *State) (bool, error) {
	if s.Exists() {
		isAnchored, err := l.holds(ctx, s.anchor)
		return !isAnchored, err
	}
	listing, err := l.List(ctx) // a new table has no anchor
	if err != nil {
		return false, err
	}
	_, hasSecond := listing.Commits[1]
	beginsAtSecond := slices.ContainsFunc(listing.checkpoints, func(c checkpoint) bool { return c.version == 1 })
	return beginsAtSecond || (!hasSecond && listing.hasCheckpointAfter(0)), nil
}

// removeIfStray follows the writing of a checkpoint of s.
func (l *Log) removeIfStray(ctx context.Context, s *State, checkpoint ports.Location) (isStray bool, err error) {
	ctx, cancel := afterCommit(ctx)
	defer cancel()
	isAnchored, err := l.holds(ctx, s.latest)
	if err != nil || isAnchored {
		return false, err
	}
	return true, l.removeStray(ctx, VersionedFile{s.Version, checkpoint})
}

// removeStray leaves a file that no later checkpoint stands in for.
func (l *Log) removeStray(ctx context.Context, f VersionedFile) error {
	listing, err := l.List(ctx)
	if err != nil || !listing.hasCheckpointAfter(f.Version) {
		return err
	}
	return l.deleteInOrder(ctx, []VersionedFile{f})
}

func (n *Listing) hasCheckpointAfter(version int64) bool {
	return len(n.checkpoints) > 0 && n.checkpoints[0].version > version
}

// Before returns the files of older versions.
func (n *Listing) Before(version int64) []VersionedFile {
	return slices.DeleteFunc(slices.Clone(n.Files), func(f VersionedFile) bool { return f.Version >= version })
}
