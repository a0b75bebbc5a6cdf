package batch

import (
	"context"
	"errors"
	"fmt"

	"github.com/holonomy-go/holonomy/ports"
)

// follow returns the record that is to come after last, or nil if that one stands. It changes nothing.
func (u *unit) follow(ctx context.Context, last *record) (*record, error) {
	next, err := u.describe(ctx, last)
	switch {
	case errors.Is(err, ports.ErrNotFound):
		return u.followVanished(ctx, last)
	case err != nil:
		return nil, err
	case last.Unloaded:
		return next, nil
	}
	if u.wantsReload(last) {
		u.reloading = last
	}
	lacksBadRows := last.LacksBadRows && u.quarantine != nil // a restore cannot bring them back
	switch {
	case next.SHA256 != last.SHA256:
		return next, u.mayReplace(last, next)
	case u.reloading != nil || lacksBadRows:
		return next, nil
	}
	return nil, nil
}

func (u *unit) followVanished(ctx context.Context, last *record) (*record, error) {
	removal, err := u.removal(ctx, last)
	switch {
	case removal != nil || err != nil:
		return removal, err
	case u.job.reloadsByName(u.source):
		return nil, ports.Errorf(ports.ErrNotFound, "%s has vanished, so it cannot be reloaded, and the target "+
			"and the quarantine stay as they are; put it back", u.source)
	case u.wantsReload(last):
		u.warn("%s has vanished, so it is not reloaded, and its rows and its bad rows stay; put it back to reload it",
			u.source)
	case u.job.RemoveMissing && u.owns(last):
		u.warn("%s has vanished, but no listing of other sources confirms that, so its rows stay", u.source)
	}
	return nil, nil
}

// startAgain forgets what was decided before a rival made a record.
func (u *unit) startAgain() {
	u.isOvertaken = true
	u.reloading = nil
	u.warnings = nil
}

// statusOf takes a source's record from before, which may be nil, and the one that follows it.
func (u *unit) statusOf(last, next *record) Status {
	switch {
	case next.Unloaded:
		return Removed
	case last == nil || last.Unloaded:
		return Loaded
	case u.isReload(next):
		return Reloaded
	}
	return Replaced
}

// resumedStatus is that of a source whose record an earlier attempt left unfinished.
func resumedStatus(r *record) Status {
	if r.Unloaded {
		return Removed
	}
	return Resumed
}

func (u *unit) warn(format string, args ...any) {
	u.warnings = append(u.warnings, fmt.Sprintf(format, args...))
}

func (u *unit) warnIfEmptied(last, next *record) {
	if last != nil && last.Written > 0 && next.Written == 0 && !next.Unloaded {
		u.warn("%s now gives the target no rows, in place of the %d that it had; "+
			"to refuse a source with no rows, give the contract min_rows: 1", u.source, last.Written)
	}
}
