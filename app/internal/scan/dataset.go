package scan

import (
	"context"
	"fmt"
	"slices"

	"github.com/holonomy-go/holonomy/app/internal/parallel"
	"github.com/holonomy-go/holonomy/app/internal/snapshot"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/internal/access"
	"github.com/holonomy-go/holonomy/ports"
)

// A dataset is the files of a read, each with its footer verified.
type dataset struct {
	opener
	root       ports.Location
	partitions []contract.Column

	files      []*surveyedFile
	survey     *access.Survey
	footerKeys []string
	// shadowed is set if a file has a column with a partition's name.
	shadowed bool
	warnings []string
	// keptBytes and largestFooter are what the footers take in memory.
	keptBytes, largestFooter int64
	largestFile              int64
}

type surveyedFile struct {
	entry   *snapshot.File
	version string
	schema  int
	kept    *openFile // nil if over the budget
}

// openDataset opens no file that the filter rules out by its directory, as long as
// the others tell all that the read needs to know of the schema.
func openDataset(ctx context.Context, files *snapshot.Snapshot, o opener) (*dataset, error) {
	files, warnings, err := o.typePartitions(ctx, files)
	if err != nil {
		return nil, err
	}
	if files.Table != nil {
		o.table, err = o.schemaOfTable(files)
		if err != nil {
			return nil, err
		}
	}
	likely := files.Files
	if where := o.Query.Where; where != nil && o.Grant.MayChooseFiles() {
		likely = files.Matching(where)
		if warning := files.TextComparisonWarning(where); warning != "" {
			warnings = append(warnings, warning)
		}
	}
	hasSchema := files.Table != nil
	if len(likely) == 0 && !hasSchema { // one file still gives the schema
		likely = files.Files[:1]
	}
	d, err := surveyFiles(ctx, files, likely, o)
	if err == nil && len(likely) < len(files.Files) && !hasSchema && !d.answersQuery() {
		d, err = surveyFiles(ctx, files, files.Files, o)
	}
	if err != nil {
		return nil, err
	}
	d.warnings = append(warnings, d.warnings...)
	return d, nil
}

func (d *dataset) answersQuery() bool {
	_, err := d.survey.View(d.Query)
	return err == nil && !d.shadowed
}

func surveyFiles(ctx context.Context, all *snapshot.Snapshot, chosen []*snapshot.File, o opener) (*dataset, error) {
	d := &dataset{opener: o, root: all.Root, partitions: all.Partitions, survey: access.NewSurvey(o.Grant)}
	if o.table != nil {
		d.partitions = o.table.partitions
		d.survey.Declare(o.table.columns)
		for _, period := range all.Table.Periods { // it may have no file to say so
			d.leaveOutPeriod(period.Column().Name)
		}
	}
	room := budgetsOf(o.Options).footers
	for f, err := range parallel.Ahead(ctx, o.Objects.MaxRequests(), parallel.Each(chosen), o.open) {
		if err != nil {
			return nil, err
		}
		surveyed := d.add(f)
		size := f.footprint()
		d.largestFooter = max(d.largestFooter, size)
		d.largestFile = max(d.largestFile, f.Size)
		room -= size
		if room >= 0 || len(chosen) == 1 {
			surveyed.kept = f
			d.keptBytes += size
		}
	}
	return d, nil
}

func (d *dataset) add(f *openFile) *surveyedFile {
	f.protection.Partitions = f.partitionLeaves(d.partitions)
	schema := d.survey.Add(f.entry.String(), f.protection, f.columns(d.partitions), f.Footer.Rows)
	if len(f.protection.Partitions) < len(d.partitions) {
		d.shadowed = true
	}
	for _, period := range f.Label.Periods {
		if name := period.Column().Name; !f.Has(name) {
			d.leaveOutPeriod(name)
		}
	}
	if id := f.FooterKeyID(); !slices.Contains(d.footerKeys, id) {
		d.footerKeys = append(d.footerKeys, id)
	}
	if f.excused != nil && d.warnings == nil {
		warning := fmt.Sprintf("%s is taken as a source, though a read would refuse it: %v", f.Location, f.excused)
		d.warnings = []string{warning}
	}
	surveyed := &surveyedFile{entry: f.entry, version: f.Version, schema: schema}
	d.files = append(d.files, surveyed)
	return surveyed
}

// leaveOutPeriod lets a job's dataset pass for its contract, which has placed and not placed_day.
func (d *dataset) leaveOutPeriod(name string) {
	isNamed := func(c contract.Column) bool { return c.Name == name }
	if d.SourceOf != nil && !slices.ContainsFunc(d.SourceOf.Columns, isNamed) {
		d.survey.LeaveOut(name)
	}
}

// reopen gives up a kept footer, or fetches the same one again. A run calls it once for each file.
func (d *dataset) reopen(ctx context.Context, s *surveyedFile) (f *openFile, err error) {
	f = s.kept
	s.kept = nil
	if f == nil {
		f, err = d.open(ctx, s.entry)
		if err != nil {
			return nil, err
		}
	}
	if f.Version != s.version {
		return nil, ports.Errorf(ports.ErrChanged, "%s was replaced while its dataset was being read", s.entry.At)
	}
	f.schema = s.schema
	return f, nil
}
