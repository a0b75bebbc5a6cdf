package app

import (
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/holonomy-go/holonomy/app/internal/columns"
	"github.com/holonomy-go/holonomy/app/internal/parallel"
	"github.com/holonomy-go/holonomy/app/internal/schema"
	"github.com/holonomy-go/holonomy/domain/partition"
)

const (
	// spreadBytes is how much of a source is gathered before it is dealt out to its partitions.
	spreadBytes = 96 << 20
	// So many of a source's files stay open between deals, and as many again are
	// open during one. The other partitions get a new file each time.
	openFiles = 8
)

// A spread deals rows out to the files of their partitions.
type spread struct {
	*staging
	plan   *writePlan
	schema *arrow.Schema

	held []arrow.RecordBatch
	// bytes is what the held rows take when they are packed, and footprint what they keep alive.
	bytes     int64
	footprint columns.Footprint
	// rows has, for each partition's directory, its rows in each held batch.
	rows map[string][]heldRows
	open map[string]*stagedFile
}

type heldRows struct {
	batch int
	at    []int
}

func newSpread(s *staging, whole *writePlan) (*spread, error) {
	plan, err := whole.withoutColumns(s.layout.PartitionBy)
	if err != nil {
		return nil, err
	}
	plan.rowGroupBytes = min(plan.rowGroupBytes, s.fileBytes())
	return &spread{staging: s, plan: plan, schema: schema.Arrow(plan.contract.Columns), rows: map[string][]heldRows{}, open: map[string]*stagedFile{}}, nil
}

func (s *spread) add(batch arrow.RecordBatch) error {
	if len(s.layout.PartitionBy) == 0 {
		return s.pass(batch)
	}
	for _, group := range columns.GroupBy(batch, s.layout.PartitionBy) {
		var dir string
		for _, c := range s.plan.partitions {
			dir += partition.Dir(c, columns.ValueAt(batch, c, group[0]))
		}
		s.rows[dir] = append(s.rows[dir], heldRows{len(s.held), group})
	}
	batch.Retain()
	s.held, s.result.Rows = append(s.held, batch), s.result.Rows+batch.NumRows()
	for part := range columns.Split(batch, batch.Schema(), spreadBytes) {
		s.bytes += part.Bytes + 8*int64(part.Rows) // with the rows' numbers
	}
	s.footprint.Add(batch)
	// The newest batch may be a part of a huge one, which the source keeps alive in any case.
	var newest columns.Footprint
	newest.Add(batch)
	if max(s.bytes, s.footprint.Bytes()-newest.Bytes()) >= spreadBytes {
		return s.flush(false)
	}
	return nil
}

// pass writes a batch at once. With no partitions, nothing is gained by gathering rows.
func (s *spread) pass(batch arrow.RecordBatch) (err error) {
	s.result.Rows += batch.NumRows()
	s.open[""], err = s.write("", s.open[""], batch)
	return err
}

func (s *spread) release() {
	for _, batch := range s.held {
		batch.Release()
	}
	s.held, s.bytes, s.rows = nil, 0, map[string][]heldRows{}
	s.footprint = columns.Footprint{}
}

func (s *spread) flush(last bool) error {
	defer s.release()
	dirs := slices.Sorted(maps.Keys(s.rows))
	files, stays := make([]*stagedFile, len(dirs)), make([]bool, len(dirs))
	for i, dir := range dirs {
		var was bool
		if files[i], was = s.open[dir]; !last && (was || len(s.open) < openFiles) {
			s.open[dir], stays[i] = files[i], true
		}
	}
	err := parallel.Limit(len(dirs), openFiles, func(i int) (err error) {
		if files[i], err = s.deal(dirs[i], files[i]); err != nil || files[i] == nil {
			return err
		}
		if stays[i] {
			return files[i].EndRowGroup() // so that an open file holds no pages
		}
		return files[i].commit()
	})
	for i, dir := range dirs {
		if stays[i] {
			s.open[dir] = files[i]
		}
	}
	return err
}

// deal writes a partition's rows, from its open file on, and returns the one then open. Either may be nil.
func (s *spread) deal(dir string, f *stagedFile) (_ *stagedFile, err error) {
	for _, rows := range s.rows[dir] {
		batch, err := columns.Take(s.op.config.Allocator, s.schema, s.held[rows.batch], rows.at)
		if err != nil {
			return nil, err
		}
		f, err = s.write(dir, f, batch)
		batch.Release()
		if err != nil {
			return nil, err
		}
	}
	return f, nil
}

// write adds a batch to a partition's open file, or to a new one, and returns the one then open. Either may be nil.
func (s *spread) write(dir string, f *stagedFile, batch arrow.RecordBatch) (_ *stagedFile, err error) {
	if f == nil {
		if f, err = s.create(s.plan, nil, dir); err != nil {
			return nil, err
		}
	}
	if err := f.Write(batch); err != nil {
		return nil, err
	}
	if f.Size() >= s.fileBytes() {
		return nil, f.commit()
	}
	return f, nil
}
