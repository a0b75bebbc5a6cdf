package erase

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/holonomy-go/holonomy/app/internal/datafile"
	"github.com/holonomy-go/holonomy/app/internal/jobstate"
	"github.com/holonomy-go/holonomy/app/internal/lake"
	"github.com/holonomy-go/holonomy/app/internal/objects"
	"github.com/holonomy-go/holonomy/app/internal/parallel"
	"github.com/holonomy-go/holonomy/app/internal/revise"
	"github.com/holonomy-go/holonomy/app/internal/rewrite"
	"github.com/holonomy-go/holonomy/app/internal/snapshot"
	"github.com/holonomy-go/holonomy/app/internal/write"
	"github.com/holonomy-go/holonomy/domain/access"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/partition"
	"github.com/holonomy-go/holonomy/ports"
)

// An Eraser is the [revise.Task] that drops a subject's rows. Call [Eraser.Survey] first.
type Eraser struct {
	Subject *Subject
	Objects *objects.Client
	Keys    datafile.Keys
	Grant   access.Grant
	// Registered returns the registry's contract for a location, or nil.
	Registered func(context.Context, ports.Location) (*contract.Contract, error)
	// Plan lacks only each file's protection and name.
	Plan write.Plan
	Warn func(string)

	shapes   map[ports.Location]*shape // by the dataset's root
	unjudged atomic.Int64
}

// A shape is what a dataset's files have between them.
type shape struct {
	columns, partitions []contract.Column
	// isLoaded is set if it has more than bad rows.
	isLoaded bool
}

// Survey reads every footer, so that what would be refused is refused before anything changes.
// It returns the datasets that have the tested columns, and those columns' names.
func (e *Eraser) Survey(ctx context.Context, all []*lake.Dataset) (chosen []*lake.Dataset, tested []string, err error) {
	e.shapes = map[ports.Location]*shape{}
	var missing string
	var skipped []ports.Location
	for _, d := range all {
		s, err := e.shapeOf(ctx, d)
		if err != nil {
			return nil, nil, err
		}
		e.shapes[d.Root] = s
		if lacked := e.Subject.Missing(s.columns); lacked != "" && s.columns != nil {
			missing = lacked
			skipped = append(skipped, d.Root)
			continue
		}
		chosen = append(chosen, d)
		if s.columns == nil { // no file could be read, which each will report
			continue
		}
		names, err := e.Subject.Check(s.columns)
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", d.Root, err)
		}
		tested = append(tested, names...)
	}
	if tested == nil && missing != "" {
		return nil, nil, invalid("no file of %s has a column %q; check its spelling", skipped[0], missing)
	}
	if skipped != nil {
		e.Warn(fmt.Sprintf("datasets without column %q are left alone: %d, such as %s", missing, len(skipped), skipped[0]))
	}
	slices.Sort(tested)
	return chosen, slices.Compact(tested), nil
}

func (e *Eraser) shapeOf(ctx context.Context, d *lake.Dataset) (*shape, error) {
	s := &shape{isLoaded: d.Table != nil || len(d.Sources) > 0}
	if d.Table != nil {
		s.columns = d.Logged.Table.Columns
		s.partitions = d.Logged.Partitions
	}
	open := func(ctx context.Context, f *lake.File) (*datafile.File, error) { return e.openIfAllowed(ctx, d, f) }
	var recorded []contract.Column
	for f, err := range parallel.Ahead(ctx, e.Objects.MaxRequests(), parallel.Each(d.Files), open) {
		if err != nil {
			return nil, err
		}
		if f != nil {
			s.columns = WithMissing(s.columns, withTimestamps(File{File: f}).Footer.Columns)
			s.isLoaded = s.isLoaded || !access.IsQuarantine(f.Footer.Columns)
			recorded = WithMissing(recorded, f.Label.PartitionColumns())
		}
	}
	if d.Table != nil || s.columns == nil {
		return s, nil
	}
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
	s.partitions = WithMissing(typed.Partitions, recorded)
	s.columns = WithMissing(s.columns, s.partitions)
	return s, nil
}

// openIfAllowed returns nil for a file that cannot be opened. It fails in its own turn.
func (e *Eraser) openIfAllowed(ctx context.Context, d *lake.Dataset, f *lake.File) (*datafile.File, error) {
	object, err := f.Open(ctx, e.Objects)
	if err != nil {
		return nil, context.Cause(ctx)
	}
	opened, err := datafile.Open(ctx, object, e.Keys)
	if err != nil {
		return nil, context.Cause(ctx)
	}
	return opened, e.allow(ctx, d, f, opened)
}

// allow judges bad rows by the contract's columns alone, since no policy speaks of the notes.
func (e *Eraser) allow(ctx context.Context, d *lake.Dataset, f *lake.File, opened *datafile.File) error {
	if e.Grant.Principal() == "" {
		return nil
	}
	at := f.At
	if f.IsQuarantined {
		at = d.Root
	}
	registered, err := e.Registered(ctx, at)
	if err != nil {
		return err
	}
	inPath, _ := partition.Read([]string{f.Name}, nil)
	partitions := WithMissing(opened.Label.PartitionColumns(), inPath)
	protection := access.File{Leaves: opened.Leaves, Signed: opened.Footer.Signed, Registered: registered}
	for _, p := range partitions {
		protection.Partitions = append(protection.Partitions, access.Leaf{Path: contract.Path{p.Name}, Tags: p.Tags})
	}
	columns := opened.Columns(partitions)
	if access.IsQuarantine(opened.Footer.Columns) {
		protection.Leaves, columns = access.WithoutNotes(opened.Leaves, opened.Footer.Columns)
	}
	return e.Grant.MayErase(protection, columns)
}

// Suppressible returns what is to go on a dataset's list, or a nil column if it is never loaded.
func (e *Eraser) Suppressible(d *lake.Dataset) (column contract.Path, texts []string, err error) {
	s := e.shapes[d.Root]
	if !d.IsWhole() {
		return nil, nil, invalid("values are suppressed for a whole directory or table, and not for one file or " +
			"one partition; name the dataset")
	}
	if !s.isLoaded || s.columns == nil {
		return nil, nil, nil
	}
	return e.Subject.Values(s.columns)
}

// TestsPartition reports whether erased values may be in the names of a dataset's directories.
func (e *Eraser) TestsPartition(d *lake.Dataset) bool {
	return slices.ContainsFunc(e.shapes[d.Root].partitions, func(p contract.Column) bool {
		return e.Subject.Mentions(p.Name)
	})
}

// Unjudged counts the bad rows that stay because their text does not tell whether they meet the filter.
func (e *Eraser) Unjudged() int64 { return e.unjudged.Load() }

// Revise implements [revise.Task].
func (e *Eraser) Revise(
	ctx context.Context, d *lake.Dataset, f *lake.File, opened *datafile.File,
) (*revise.Revision, error) {
	if err := e.allow(ctx, d, f, opened); err != nil {
		return nil, err
	}
	found, err := e.Subject.Find(ctx, e.searchable(d, f, opened), e.Plan.Allocator)
	e.unjudged.Add(found.Unjudged)
	if err != nil || len(found.Rows) == 0 {
		return nil, err
	}
	plan := e.Plan
	plan.Protection, err = rewrite.SameProtection(opened)
	if err != nil {
		return nil, err
	}
	plan.Target = f.At
	plan.Bound.Dataset = plan.Contract.Name
	return &revise.Revision{Plan: plan, Drop: found.Rows, MayDropOthers: found.MayBeOthers}, nil
}

func (e *Eraser) searchable(d *lake.Dataset, f *lake.File, opened *datafile.File) File {
	s := e.shapes[d.Root]
	file := File{File: opened, Keys: e.Keys, Dataset: s.columns, InTable: d.Table != nil}
	if f.Role == lake.Live {
		file.Partitions = s.partitions
		file.Values = f.Values
		return file
	}
	partitions, values := partition.Read([]string{f.Name}, s.partitions)
	file.Partitions = partitions
	file.Values = values[0]
	// A file that a job has only staged, or that a log has forgotten, may not have its values in its name.
	if strings.HasPrefix(f.Name, jobstate.StagingDir) || f.Role != lake.Plain {
		for _, p := range s.partitions {
			if !slices.ContainsFunc(partitions, func(c contract.Column) bool { return c.Name == p.Name }) {
				file.Undecided = append(file.Undecided, p.Name)
			}
		}
	}
	return file
}

// HistoryMustGo implements [revise.Task].
func (*Eraser) HistoryMustGo(ctx context.Context, d *lake.Dataset) (bool, error) {
	stored := map[string]bool{}
	for _, f := range d.Files {
		stored[f.Name] = true
	}
	return d.Table.LogOutlivesFiles(ctx, func(name string) bool { return stored[name] })
}
