package erase

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/holonomy-go/holonomy/app/internal/columns"
	"github.com/holonomy-go/holonomy/app/internal/datafile"
	"github.com/holonomy-go/holonomy/app/internal/parquet"
	"github.com/holonomy-go/holonomy/app/internal/schema"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/partition"
	"github.com/holonomy-go/holonomy/domain/scalar"
	"github.com/holonomy-go/holonomy/internal/access"
	"github.com/holonomy-go/holonomy/internal/calendar"
)

// fetchedAtOnce is the most of a row group that is fetched before it is decoded.
const fetchedAtOnce = 16 << 20

// A File is one to search.
type File struct {
	*datafile.File
	Keys datafile.Keys
	// Partitions are the columns that its path or its log gives it, with their Values.
	Partitions []contract.Column
	Values     partition.Values
	// Dataset has the columns of all the dataset's files. Those that this one lacks are null in it.
	Dataset []contract.Column
	// Undecided are partitions whose values the file has not been given yet.
	Undecided []string
	// Periods are the dataset's. Bad rows are in no partition, so theirs are worked out from their values.
	Periods []calendar.Period
	// InTable is set if Dataset says whether a timestamp is an instant.
	InTable bool
}

// Found are the rows that go.
type Found struct {
	Rows []parquet.Range
	// MayBeOthers is set if they were judged without an undecided partition.
	MayBeOthers bool
	// Unjudged counts the bad rows that stay, since their text does not tell whether they meet the filter.
	Unjudged int64
}

// Find reads only the tested columns, and of those only what Holonomy's own indexes and Bloom filters leave.
// It relies on no others, and on no statistics: they may be wrong, or be damaged with nothing to show it.
func (s *Subject) Find(ctx context.Context, f File, mem memory.Allocator) (found Found, err error) {
	stored := f.Footer.Columns
	f.File = withTimestamps(f)
	all := withMissing(f.Columns(f.Partitions), f.Dataset)
	all = slices.DeleteFunc(all, func(c contract.Column) bool {
		return slices.Contains(f.Undecided, c.Name) && !f.Has(c.Name)
	})
	found.MayBeOthers = s.Missing(all) != "" && len(f.Undecided) > 0
	m, err := s.matcherFor(all, found.MayBeOthers)
	if err != nil {
		return found, f.Wrap(err)
	}
	if !m.mayMatchIn(f) {
		return found, nil
	}
	search := &search{File: f, matcher: m, mem: mem, found: found, hasNotes: access.IsQuarantine(f.Footer.Columns)}
	search.indexes = datafile.NewIndexes(fetchedAtOnce)
	if search.hasNotes {
		search.derivePeriods(stored)
	}
	for group := range f.Footer.Groups() {
		if err := search.group(ctx, group); err != nil {
			return found, f.Wrap(err)
		}
		search.rowsBefore += f.Footer.GroupRows(group)
	}
	return search.found, nil
}

// withTimestamps reads INT96 as microseconds, which hold every year.
func withTimestamps(f File) *datafile.File {
	zones := map[string]string{}
	for path, c := range contract.Walk(f.Dataset) {
		zones[path.Key()] = c.Type.Timezone
	}
	typed := *f.File
	typed.Footer = f.Footer.WithTimestamps(func(l *parquet.Leaf) (scalar.Unit, string) {
		if f.InTable {
			return scalar.Microsecond, zones[l.Path.Key()]
		}
		return scalar.Microsecond, l.Type.Timezone
	})
	return &typed
}

// A search goes through one file's rows in order.
type search struct {
	File
	*matcher
	mem      memory.Allocator
	indexes  *datafile.Indexes
	hasNotes bool
	// derived are the tested columns that are worked out from others, which dated has.
	derived []calendar.Period
	dated   []contract.Column

	// rowsBefore are those of the row groups that are done, and row is the next to be judged.
	rowsBefore, row int64
	found           Found
}

// derivePeriods takes a quarantine file's own columns, since a table's schema does not have their time zones.
func (s *search) derivePeriods(stored []contract.Column) {
	for _, period := range s.Periods {
		name := period.Column().Name
		at := slices.IndexFunc(stored, func(c contract.Column) bool { return c.Name == period.Of })
		if at < 0 || !calendar.HasPeriods(stored[at].Type) || s.Has(name) || !s.predicate.Tests(contract.Path{name}) {
			continue
		}
		s.derived = append(s.derived, period)
		s.dated = withMissing(s.dated, stored[at:at+1])
	}
}

func (s *search) group(ctx context.Context, group int) error {
	var chunks []*parquet.Chunk
	for i, leaf := range s.Leaves {
		isNote := s.hasNotes && (leaf.Path[0] == access.RawNote || leaf.Path[0] == access.TextNote)
		givesPeriod := slices.ContainsFunc(s.derived, func(p calendar.Period) bool { return p.Of == leaf.Path[0] })
		if !isNote && !givesPeriod && !s.predicate.Tests(leaf.Path) {
			continue
		}
		chunk, err := s.Footer.Chunk(group, i, s.Keys.In(ctx))
		if err != nil {
			return err
		}
		chunks = append(chunks, chunk)
	}
	rows, err := s.candidates(ctx, group, chunks)
	if rows == nil || err != nil {
		return err
	}
	if err := s.Fetch(ctx, chunks, fetchedAtOnce); err != nil {
		return err
	}
	batches := s.Decode(ctx, group, chunks, s.mem)
	defer batches.Close()
	batches.Only(rows)
	return datafile.EachBatch(ctx, batches, func(batch arrow.RecordBatch) error {
		s.row = s.rowsBefore + batches.Reached() - batch.NumRows()
		return s.batch(ctx, batch)
	})
}

// candidates returns the rows that must be judged, and narrows the chunks to them.
func (s *search) candidates(ctx context.Context, group int, chunks []*parquet.Chunk) (parquet.Rows, error) {
	if s.hasNotes || !s.Footer.HasOwnIndexes() { // a bad row may have its value only in a note
		return s.Footer.AllRows(group), nil
	}
	tested := datafile.Tested{}
	for _, c := range chunks {
		tested[c.Leaf().Path.Key()] = datafile.TestedColumn{Chunk: c}
	}
	rows, err := s.indexes.Candidates(ctx, s.File.File, group, s.predicate, tested, datafile.Length(chunks))
	if err != nil {
		return nil, err
	}
	return rows, s.indexes.Narrow(ctx, s.File.File, group, chunks, rows)
}

func (s *search) batch(ctx context.Context, decoded arrow.RecordBatch) error {
	tested, err := s.testedColumns(decoded)
	if err != nil {
		return err
	}
	defer tested.Release()
	var notes *notes
	if s.hasNotes {
		notes = notesOf(decoded)
		notes.shareWith(s.derived)
	}
	for _, v := range s.judge(ctx, tested, notes) {
		last := len(s.found.Rows) - 1
		switch {
		case v == unknown:
			s.found.Unjudged++
		case v == yes && last >= 0 && s.found.Rows[last].End == s.row:
			s.found.Rows[last].End++
		case v == yes:
			s.found.Rows = append(s.found.Rows, parquet.Range{Start: s.row, End: s.row + 1})
		}
		s.row++
	}
	return context.Cause(ctx) // a filter that is interrupted gives wrong answers
}

// testedColumns adds the file's partition values or periods, and nulls for what it lacks.
func (s *search) testedColumns(decoded arrow.RecordBatch) (arrow.RecordBatch, error) {
	rows := int(decoded.NumRows())
	dated, err := columns.Conform(s.mem, schema.Arrow(s.dated), decoded, 0, rows)
	if err != nil {
		return nil, err
	}
	defer dated.Release()
	withPeriods := columns.WithPeriods(s.mem, decoded, dated, s.derived)
	defer withPeriods.Release()
	fields, arrays := withPeriods.Schema().Fields(), slices.Clone(withPeriods.Columns())
	for _, p := range s.Partitions {
		if value := s.Values[p.Name]; value != nil && !s.Has(p.Name) {
			constant := columns.Constant(s.mem, p.Type, *value, rows)
			defer constant.Release()
			fields = append(fields, arrow.Field{Name: p.Name, Type: constant.DataType(), Nullable: true})
			arrays = append(arrays, constant)
		}
	}
	batch := array.NewRecordBatch(arrow.NewSchema(fields, nil), arrays, int64(rows))
	defer batch.Release()
	return columns.Conform(s.mem, schema.Arrow(s.columns), batch, 0, rows)
}
