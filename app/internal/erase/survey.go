package erase

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/holonomy-go/holonomy/app/internal/datafile"
	"github.com/holonomy-go/holonomy/app/internal/lake"
	"github.com/holonomy-go/holonomy/app/internal/parallel"
	"github.com/holonomy-go/holonomy/app/internal/snapshot"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/internal/access"
	"github.com/holonomy-go/holonomy/internal/calendar"
	"github.com/holonomy-go/holonomy/ports"
)

// A shape is what a dataset's files have between them.
type shape struct {
	columns, partitions []contract.Column
	periods             []calendar.Period
	// isLoaded is set if it has more than bad rows.
	isLoaded bool
	// fits is set if columns has those that are tested.
	fits bool
	// unread has why some files could not be opened. They may have columns that the others lack.
	unread map[ports.Location]error
}

func (s *shape) addPeriods(periods []calendar.Period) {
	for _, period := range periods {
		if !slices.Contains(s.periods, period) {
			s.periods = append(s.periods, period)
		}
	}
}

// Survey reads every footer, so that what would be refused is refused before anything changes.
// It returns the datasets that may have the tested columns, and those columns' names.
func (e *Eraser) Survey(ctx context.Context, all []*lake.Dataset) (chosen []*lake.Dataset, tested []string, err error) {
	e.shapes = map[ports.Location]*shape{}
	var missing string
	var skipped []ports.Location
	mayHaveThem := false
	for _, d := range all {
		s, err := e.shapeOf(ctx, d)
		if err != nil {
			return nil, nil, err
		}
		e.shapes[d.Root] = s
		lacked := e.Subject.Missing(s.columns)
		if lacked != "" && s.columns != nil && len(s.unread) == 0 {
			if e.Subject.TestsAny(s.columns) {
				return nil, nil, invalid("%s has some of the filter's columns but not %q, so it may hold the rows; "+
					"erase by one column at a time, or name one dataset", d.Root, lacked)
			}
			missing = lacked
			skipped = append(skipped, d.Root)
			continue
		}
		chosen = append(chosen, d)
		s.fits = lacked == "" && s.columns != nil
		mayHaveThem = mayHaveThem || s.fits || len(s.unread) > 0 || d.Err != nil
		if !s.fits {
			continue
		}
		names, err := e.Subject.Check(s.columns)
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", d.Root, err)
		}
		tested = append(tested, names...)
	}
	if skipped != nil && !mayHaveThem {
		return nil, nil, invalid("no file of %s has a column %q; check its spelling", skipped[0], missing)
	}
	if !mayHaveThem {
		return nil, nil, ports.Errorf(ports.ErrNotFound, "no file of %s is Parquet, and rows are erased from no other "+
			"format", all[0].Root)
	}
	if skipped != nil {
		e.Warn(fmt.Sprintf("datasets without column %q are left alone: %d, such as %s",
			missing, len(skipped), skipped[0]))
	}
	slices.Sort(tested)
	return chosen, slices.Compact(tested), nil
}

func (e *Eraser) shapeOf(ctx context.Context, d *lake.Dataset) (*shape, error) {
	s := &shape{isLoaded: d.Table != nil || len(d.Sources) > 0, unread: map[ports.Location]error{}}
	if d.Table != nil {
		s.columns = d.Logged.Table.Columns
		s.partitions = d.Logged.Partitions
		s.addPeriods(d.Logged.Table.Periods)
		if err := e.allowTable(ctx, d); err != nil {
			return nil, err
		}
	}
	open := func(ctx context.Context, f *lake.File) (footer, error) { return e.openIfAllowed(ctx, d, f) }
	var recorded []contract.Column
	for f, err := range parallel.Ahead(ctx, e.Objects.MaxRequests(), parallel.Each(d.Files), open) {
		switch {
		case err != nil:
			return nil, err
		case errors.Is(f.err, lake.ErrNotParquet), errors.Is(f.err, ports.ErrNotFound):
		case f.err != nil:
			s.unread[f.at] = f.err
		default:
			s.columns = widened(s.columns, withTimestamps(File{File: f.File}).Footer.Columns)
			s.isLoaded = s.isLoaded || !access.IsQuarantine(f.Footer.Columns)
			recorded = withMissing(recorded, f.Label.PartitionColumns())
			s.addPeriods(f.Label.Periods)
		}
	}
	if d.Table != nil || s.columns == nil {
		return s, nil
	}
	partitions, err := e.partitionsOf(ctx, d, recorded)
	s.partitions = partitions
	s.columns = withMissing(s.columns, partitions)
	return s, err
}

// partitionsOf takes those that a directory's files have recorded.
func (e *Eraser) partitionsOf(
	ctx context.Context, d *lake.Dataset, recorded []contract.Column,
) ([]contract.Column, error) {
	registered, err := e.Registered(ctx, d.Root)
	if err != nil {
		return nil, err
	}
	named := &snapshot.Snapshot{}
	for _, f := range d.Files {
		named.Files = append(named.Files, &snapshot.File{Name: f.Name})
	}
	var declared []contract.Column
	if registered != nil {
		declared = registered.Columns
	}
	typed, _ := named.Typed(declared, recorded)
	return withMissing(typed.Partitions, recorded), nil
}

// A footer is an opened file, or why it could not be opened. That does not stop the others.
type footer struct {
	*datafile.File
	at  ports.Location
	err error
}

func (e *Eraser) openIfAllowed(ctx context.Context, d *lake.Dataset, f *lake.File) (footer, error) {
	if _, err := e.Grant.At(f.At); err != nil {
		return footer{}, err
	}
	object, err := f.Open(ctx, e.Objects)
	if err != nil {
		return footer{at: f.At, err: err}, context.Cause(ctx)
	}
	opened, err := datafile.Open(ctx, object, e.Keys)
	if err != nil {
		return footer{at: f.At, err: err}, context.Cause(ctx)
	}
	return footer{File: opened}, e.allow(ctx, d, f, opened)
}
