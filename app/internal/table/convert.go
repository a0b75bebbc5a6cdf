package table

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/holonomy-go/holonomy/app/internal/delta"
	"github.com/holonomy-go/holonomy/app/internal/jobstate"
	"github.com/holonomy-go/holonomy/app/internal/objects"
	"github.com/holonomy-go/holonomy/app/internal/parallel"
	"github.com/holonomy-go/holonomy/app/internal/parquet"
	"github.com/holonomy-go/holonomy/app/internal/scan"
	"github.com/holonomy-go/holonomy/app/internal/snapshot"
	"github.com/holonomy-go/holonomy/app/internal/write"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/drift"
	"github.com/holonomy-go/holonomy/domain/scalar"
	"github.com/holonomy-go/holonomy/internal/access"
	"github.com/holonomy-go/holonomy/internal/calendar"
	"github.com/holonomy-go/holonomy/ports"
)

// A Directory is what [Table.Convert] is told of one.
type Directory struct {
	// Sources are those of [Table.FinishedSources] from before the files were listed. If they
	// are still the same at the commit, then the listing has every file that they name.
	Sources    []jobstate.Source
	Files      int
	Partitions []contract.Column
	Footers    iter.Seq2[scan.Footer, error]
	// Sensitive returns those of a file's leaves that are encrypted, or that the rules say should be.
	Sensitive func([]access.Leaf) []contract.Path
	Progress  func(done, total int)
}

// A conversion gathers what the first version must say.
type conversion struct {
	partitions []contract.Column
	periods    []calendar.Period
	survey     drift.Survey
	sensitive  map[string]contract.Path
	files      []convertedFile
}

type convertedFile struct {
	entry   *snapshot.File
	written write.Written
}

// Convert makes a directory's files and job state the first version of a table. It returns the number of files.
func (t *Table) Convert(ctx context.Context, d Directory, by Author) (files int, err error) {
	replaced, err := jobstate.ReplacedFiles(ctx, t.store, t.Root(), d.Sources)
	if err != nil {
		return 0, err
	}
	c := &conversion{partitions: slices.Clone(d.Partitions), sensitive: map[string]contract.Path{}}
	for i, p := range c.partitions {
		if p.Type.Kind == scalar.Null { // no value has shown its type yet
			c.partitions[i].Type.Kind = scalar.String
		}
	}
	progress := parallel.NewProgress(d.Files, d.Progress)
	for footer, err := range d.Footers {
		progress.Step()
		if err == nil && !replaced[footer.Entry.Name] {
			err = c.add(ctx, footer, d.Sensitive)
		}
		if err != nil {
			return 0, err
		}
	}
	actions, err := t.actionsOfConversion(c, d.Sources)
	if err != nil {
		return 0, err
	}
	err = t.commit(ctx, change{by, "CONVERT", nil, func(s *delta.State) ([]delta.Action, error) {
		again, err := t.FinishedSources(ctx)
		if err == nil && (s.Exists() || generationsOf(again) != generationsOf(d.Sources)) {
			err = ports.Errorf(ports.ErrChanged, "%s changed while it was being converted; stop its jobs first",
				t.Root())
		}
		return actions, err
	}})
	if err != nil {
		return 0, err
	}
	return len(c.files), t.StopOlderReleases(ctx)
}

// FinishedSources returns the job state of a directory, and refuses one with a load that is not finished.
func (t *Table) FinishedSources(ctx context.Context) ([]jobstate.Source, error) {
	sources, err := jobstate.ReadAll(ctx, t.store, t.Root())
	for _, s := range sources {
		if err == nil && !s.Done {
			err = ports.Errorf(ports.ErrInvalid, "job %q has not finished loading %s into %s; run it again first",
				s.Job, s.Source, t.Root())
		}
	}
	return sources, err
}

// generationsOf rises with every load.
func generationsOf(sources []jobstate.Source) (sum int) {
	for _, s := range sources {
		sum += s.Generation
	}
	return sum
}

// StopOlderReleases leaves an unfinished record of a later format among the job state, if there is any.
// A release that knows no tables stops at it, and so cannot delete a file that the table needs.
func (t *Table) StopOlderReleases(ctx context.Context) error {
	hasState, err := holdsAnything(ctx, t.store, t.Root().Join(jobstate.StateDir))
	if !hasState {
		return err
	}
	text := fmt.Appendf(nil, `{"format": %d, "note": "This directory is a Delta table."}`, jobstate.TableFormat)
	return objects.Put(ctx, t.store, jobstate.At(t.Root(), "table", 1, jobstate.RecordSuffix), text,
		ports.CreateOptions{})
}

func (c *conversion) add(ctx context.Context, footer scan.Footer, sensitive func([]access.Leaf) []contract.Path) error {
	if footer.Err != nil {
		return footer.Err
	}
	f := *footer.File
	f.Footer = f.Footer.WithInt96Units(func(*parquet.Leaf) scalar.Unit { return scalar.Microsecond })
	for _, p := range c.partitions {
		if !f.Has(p.Name) {
			continue
		}
		if err := checkRepeatsDirectory(ctx, &f, p, footer.Entry.Values[p.Name]); err != nil {
			return err
		}
	}
	if len(f.Label.Periods) > 0 {
		c.periods = f.Label.Periods
	}
	c.survey.Add(footer.Entry.String(), f.Columns(c.partitions))
	for _, path := range sensitive(f.Leaves) {
		c.sensitive[path.Key()] = path
	}
	written := write.Written{
		At: f.Location, Bytes: f.Size, Rows: f.Footer.Rows, Stats: f.Footer.Stats(),
		FooterEncrypted: f.Footer.FooterEncrypted,
	}
	c.files = append(c.files, convertedFile{footer.Entry, written})
	return nil
}

func (t *Table) headOfConversion(c *conversion) (delta.Head, error) {
	columns, err := c.survey.Unify(c.survey.Names())
	if err == nil {
		columns, err = delta.Stored(columns)
	}
	if err != nil {
		return delta.Head{}, fmt.Errorf("%s cannot become a table: %w", t.Root(), err)
	}
	t.warnOfNarrowerFiles(c.survey.Groups, columns)
	var partitionBy []string
	for _, p := range c.partitions {
		partitionBy = append(partitionBy, p.Name)
	}
	var sensitive []contract.Path
	for _, leaf := range contract.Leaves(columns) {
		if c.sensitive[leaf.Path.Key()] != nil {
			sensitive = append(sensitive, leaf.Path)
		}
	}
	head := withPeriods(t.newHead(partitionBy), c.periods)
	head, err = withEncrypted(head, sensitive).WithColumns(columns)
	if err != nil {
		return head, err
	}
	return withStatsColumns(head)
}

// warnOfNarrowerFiles speaks of the types that Polars does not widen to the table's.
func (t *Table) warnOfNarrowerFiles(groups []drift.Group, columns []contract.Column) {
	inTable := map[string]scalar.Type{}
	for path, c := range contract.Walk(columns) {
		inTable[path.Key()] = c.Type
	}
	for _, group := range groups {
		for path, c := range contract.Walk(group.Columns()) {
			wanted := inTable[path.Key()]
			isNarrowerDecimal := c.Type.Kind == scalar.Decimal && c.Type != wanted
			isCoarserTime := c.Type.Kind == scalar.Timestamp && c.Type.Unit != wanted.Unit
			if isNarrowerDecimal || isCoarserTime {
				t.Warn(fmt.Sprintf("%s has column %q as %s, where the table has %s, and Polars cannot read "+
					"such a table; if it must, load the files into a new table, and cast them to its types",
					group.Files[0], path.String(), c.Type.Name(), wanted.Name()))
				return
			}
		}
	}
}

func (t *Table) actionsOfConversion(c *conversion, sources []jobstate.Source) ([]delta.Action, error) {
	head, err := t.headOfConversion(c)
	if err != nil {
		return nil, err
	}
	actions := headActions(delta.Head{}, head)
	sourceOf := map[string]string{}
	for _, s := range sources {
		data := s.DataFiles()
		for _, m := range data {
			sourceOf[m.Final] = s.ID
		}
		r := *s.Record
		r.TableFiles = len(data)
		r.Files = r.Files[len(data):]
		actions = append(actions, recordAction(s.ID, &r))
	}
	now := t.now()
	for _, f := range c.files {
		values := map[string]*string{}
		for _, p := range c.partitions {
			values[p.Name], err = delta.FormatPartitionValue(p, f.entry.Values[p.Name])
			if err != nil {
				return nil, err
			}
		}
		add := t.addOf(head, f.written, values, runs{{sourceOf[f.entry.Name], f.written.Rows}})
		add.ModificationTime = now // so that they keep the order of their names
		actions = append(actions, delta.Action{Add: add})
	}
	return actions, nil
}
