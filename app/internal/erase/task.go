package erase

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/holonomy-go/holonomy/app/internal/datafile"
	"github.com/holonomy-go/holonomy/app/internal/jobstate"
	"github.com/holonomy-go/holonomy/app/internal/lake"
	"github.com/holonomy-go/holonomy/app/internal/objects"
	"github.com/holonomy-go/holonomy/app/internal/revise"
	"github.com/holonomy-go/holonomy/app/internal/rewrite"
	"github.com/holonomy-go/holonomy/app/internal/write"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/partition"
	"github.com/holonomy-go/holonomy/internal/access"
	"github.com/holonomy-go/holonomy/internal/calendar"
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

// allowTable goes by the log, since a table may have no file to go by.
func (e *Eraser) allowTable(ctx context.Context, d *lake.Dataset) error {
	if e.Grant.Principal() == "" {
		return nil
	}
	registered, err := e.Registered(ctx, d.Root)
	if err != nil {
		return err
	}
	protection := access.File{Signed: true, Registered: registered}
	for _, leaf := range contract.Leaves(d.Logged.Table.Columns) {
		logged := access.Leaf{Path: leaf.Path, Tags: leaf.Tags, Encrypted: leaf.Encrypt}
		protection.Leaves = append(protection.Leaves, logged)
	}
	return e.Grant.MayErase(d.Root, protection, d.Logged.Table.Columns)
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
	partitions := withMissing(opened.Label.PartitionColumns(), inPath)
	protection := access.File{Leaves: opened.Leaves, Signed: opened.Footer.Signed, Registered: registered}
	for _, p := range partitions {
		protection.Partitions = append(protection.Partitions, access.Leaf{Path: contract.Path{p.Name}, Tags: p.Tags})
	}
	columns := opened.Columns(partitions)
	if access.IsQuarantine(opened.Footer.Columns) {
		protection.Leaves, columns = access.WithoutNotes(opened.Leaves, opened.Footer.Columns)
	}
	if f.IsQuarantined { // its rows are the dataset's, wherever they lie
		if err := e.Grant.MayErase(d.Root, protection, columns); err != nil {
			return err
		}
	}
	return e.Grant.MayErase(f.At, protection, columns)
}

// A Suppression is what is to go on one dataset's list.
type Suppression struct {
	Root   ports.Location
	Column contract.Path
	Texts  []string
}

// Suppressions leaves out a dataset that is never loaded, and one that is going to fail since it cannot be read.
func (e *Eraser) Suppressions(datasets []*lake.Dataset) (lists []Suppression, err error) {
	isAnyUnread := false
	for _, d := range datasets {
		if !d.IsWhole() {
			return nil, invalid("values are suppressed for a whole directory or table, and not for one file or " +
				"one partition; name the dataset")
		}
		s := e.shapes[d.Root]
		isAnyUnread = isAnyUnread || d.Err != nil || len(s.unread) > 0
		if !s.fits || d.Err != nil || (!s.isLoaded && len(s.unread) == 0) {
			continue
		}
		column, texts, err := e.Subject.Values(s.columns)
		if err != nil {
			return nil, err
		}
		if period, isPeriod := calendar.PeriodNamed(s.periods, column[0]); isPeriod {
			return nil, invalid("%q is worked out from %q, and no source has it, so its values cannot be suppressed; "+
				"suppress those of a column of the contract", column[0], period.Of)
		}
		lists = append(lists, Suppression{d.Root, column, texts})
	}
	if lists == nil && !isAnyUnread {
		return nil, invalid("there is no dataset there whose loads could drop the values; " +
			"name a job's target, a directory of data or a table")
	}
	return lists, nil
}

// TestsPartition reports whether erased values may be in the names of a dataset's directories.
func (e *Eraser) TestsPartition(d *lake.Dataset) bool {
	return slices.ContainsFunc(e.shapes[d.Root].partitions, func(p contract.Column) bool {
		period, isPeriod := calendar.PeriodNamed(e.shapes[d.Root].periods, p.Name)
		return e.Subject.Mentions(p.Name) || (isPeriod && e.Subject.Mentions(period.Of))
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
	if s := e.shapes[d.Root]; !s.fits && len(s.unread) > 0 {
		return nil, s.unread[f.At] // if only this file has the column, the survey has not prepared for it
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
	file := File{File: opened, Keys: e.Keys, Dataset: s.columns, Periods: s.periods, InTable: d.Table != nil}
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
