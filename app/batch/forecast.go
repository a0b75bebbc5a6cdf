package batch

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/holonomy-go/holonomy/app/internal/friend"
	"github.com/holonomy-go/holonomy/app/internal/parallel"
	"github.com/holonomy-go/holonomy/ports"
)

// A Forecast is what a run would do with one source. No row has been checked, so a load may still fail.
type Forecast struct {
	Source string `json:"source"`
	// State is "new", "changed", "unchanged", "vanished" or, if it could not be found out, "unknown".
	State string `json:"state"`
	// Status is the one that the source would end with.
	Status Status `json:"status"`
	// Note says why it would fail, or what it would be warned of.
	Note string `json:"note,omitempty"`
}

const forecastsAtOnce = 8

// dryRun completes a report's plans. It goes through every job, and fails if one would whatever its sources hold.
func (l *Loader) dryRun(ctx context.Context, jobs []Job, report *Report) error {
	var errs []error
	for i, job := range jobs {
		p := &report.Jobs[i]
		if err := errors.Join(p.shortfall, l.forecastJob(ctx, job, p)); err != nil {
			errs = append(errs, fmt.Errorf("job %q: %w", job.Name, err))
		}
	}
	return errors.Join(errs...)
}

func (l *Loader) forecastJob(ctx context.Context, job Job, p *Preview) error {
	d, err := l.open(ctx, job)
	if err != nil {
		return err
	}
	forecasts := make([]Forecast, len(p.Sources))
	err = parallel.Limit(len(p.Sources), forecastsAtOnce, func(i int) error {
		u := &unit{dataset: d, loader: l}
		f := Forecast{Source: p.Sources[i], State: "unknown"}
		err := u.forecast(ctx, &f)
		f.Note = strings.Join(u.warnings, "; ")
		if err != nil {
			f.Status = Failed
			f.Note = err.Error()
		}
		forecasts[i] = f
		return context.Cause(ctx)
	})
	if err != nil {
		return err
	}
	p.Forecasts = forecasts
	layout, err := d.layout("", "")
	if err != nil {
		return err
	}
	p.KeysTried, err = friend.Of(l.engine).TryKeys(ctx, d.target.String(), d.writeOptions(), layout)
	return err
}

// forecast decides as a load does. It reads a source only if that has been touched since it was loaded.
func (u *unit) forecast(ctx context.Context, f *Forecast) (err error) {
	if u.source, err = u.job.locate(f.Source); err != nil {
		return err
	}
	s, err := u.identify(ctx)
	if err != nil {
		return err
	}
	u.id = s.id
	isThere, err := u.exists(ctx, f.Source)
	if err != nil {
		return err
	}
	switch {
	case isThere && (s.last == nil || s.last.Unloaded):
		f.State = "new"
		f.Status = Loaded
		return nil
	case isThere:
		f.State = "unchanged"
	default:
		f.State = "vanished"
	}
	if s.last == nil {
		return ports.Errorf(ports.ErrNotFound, "%s does not exist", u.source)
	}
	next, err := u.foresee(ctx, s)
	if isThere && next != nil && next.SHA256 != s.last.SHA256 {
		f.State = "changed"
	}
	switch {
	case err != nil:
		return err
	case next != nil:
		f.Status = u.statusOf(s.last, next)
	case s.done:
		f.Status = Skipped
	default:
		f.Status = resumedStatus(s.last)
	}
	if f.Status == Reloaded && s.done {
		return u.foreseeErasures(ctx)
	}
	return nil
}

// foresee is catchUp without its changes.
func (u *unit) foresee(ctx context.Context, s state) (*record, error) {
	if u.table != nil || !s.done {
		return u.follow(ctx, s.last)
	}
	files, err := u.published(ctx, u.target)
	if err != nil {
		return nil, err
	}
	err = u.checkPresent(ctx, s.last, files)
	if missing, ok := errors.AsType[missingFile](err); ok {
		return u.repair(ctx, s, missing)
	} else if err != nil {
		return nil, err
	}
	return u.follow(ctx, s.last)
}

func (u *unit) foreseeErasures(ctx context.Context) error {
	erased, err := u.erasedRows(ctx, u.reloading)
	if err == nil && erased > 0 {
		u.warn("rows have been erased from it (%d), so it is refused unless their values are suppressed", erased)
	}
	return err
}
