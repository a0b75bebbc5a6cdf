package datafile

import (
	"context"
	"math/big"
	"slices"

	"golang.org/x/sync/semaphore"

	"github.com/holonomy-go/holonomy/app/internal/parquet"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/filter"
	"github.com/holonomy-go/holonomy/domain/scalar"
)

const (
	// offsetIndexBytes bounds the offset indexes that are fetched for one row group.
	offsetIndexBytes = 1 << 20
	// To look for a value in a Bloom filter takes about as long as to test rowsForEachProbe rows.
	// A list of up to fewProbes is looked for in any row group, since that may save a request.
	rowsForEachProbe, fewProbes = 64, 100
)

// Indexes consults page indexes and Bloom filters, for one operation. It is safe for concurrent use.
type Indexes struct {
	// LeastSaving is the bytes that make one more request worth its time.
	LeastSaving int64

	bloomBytes int64
	bloomRoom  *semaphore.Weighted
}

// NewIndexes takes the most bytes of Bloom filters to hold at once. A larger filter is not used.
func NewIndexes(bloomBytes int64) *Indexes {
	return &Indexes{LeastSaving: 128 << 10, bloomBytes: bloomBytes, bloomRoom: semaphore.NewWeighted(bloomBytes)}
}

// Tested has a filter's columns in one row group, by their paths' keys. Nothing is known of one that it lacks.
type Tested map[string]TestedColumn

// A TestedColumn is what is known of a column, and where more may be learnt.
type TestedColumn struct {
	// Stats are in the units of the type that the filter gives the column.
	Stats filter.Stats
	// Chunk is nil if its indexes are not to be used.
	Chunk *parquet.Chunk
}

// A search is for the rows of one row group that may meet a filter.
type search struct {
	*Indexes
	file   *File
	all    parquet.Rows
	tested Tested
	// left has the rows that may pass a test of a column, once that is fewer than all.
	left map[*filter.Predicate]parquet.Rows
}

// Candidates returns the rows that may meet p, or nil for none. atStake is the bytes that would be fetched for all.
func (x *Indexes) Candidates(
	ctx context.Context, f *File, group int, p *filter.Predicate, tested Tested, atStake int64,
) (parquet.Rows, error) {
	s := &search{
		Indexes: x, file: f, all: f.Footer.AllRows(group), tested: tested, left: map[*filter.Predicate]parquet.Rows{},
	}
	columns := s.applyStatistics(p)
	for _, tests := range columns {
		if err := s.applyBloomFilter(ctx, tests, atStake); err != nil || s.rowsOf(p) == nil {
			return nil, err
		}
	}
	if atStake >= 2*x.LeastSaving {
		for _, tests := range columns {
			if err := s.applyColumnIndex(ctx, tests); err != nil || s.rowsOf(p) == nil {
				return nil, err
			}
		}
	}
	return s.rowsOf(p), nil
}

// ColumnTests returns the parts of a predicate that test a column.
func ColumnTests(p *filter.Predicate) (tests []*filter.Predicate) {
	if p.Column != nil {
		return []*filter.Predicate{p}
	}
	for _, part := range p.Parts {
		tests = append(tests, ColumnTests(part)...)
	}
	return tests
}

func mayPass(test *filter.Predicate, stats filter.Stats) bool {
	return test.MayMatch(func(contract.Path, scalar.Type) filter.Stats { return stats })
}

// applyStatistics returns the tests that are still open, of each column that has a chunk.
func (s *search) applyStatistics(p *filter.Predicate) (columns [][]*filter.Predicate) {
	places := map[*parquet.Chunk]int{}
	for _, test := range ColumnTests(p) {
		column := s.tested[test.Column.Key()]
		if !mayPass(test, column.Stats) {
			s.left[test] = nil
			continue
		}
		if column.Chunk == nil {
			continue
		}
		if _, isPlaced := places[column.Chunk]; !isPlaced {
			places[column.Chunk] = len(columns)
			columns = append(columns, nil)
		}
		place := places[column.Chunk]
		columns[place] = append(columns[place], test)
	}
	return columns
}

func (s *search) rowsOf(p *filter.Predicate) (rows parquet.Rows) {
	switch p.Op {
	case filter.All:
		rows = s.all
		for _, part := range p.Parts {
			rows = rows.And(s.rowsOf(part))
		}
		return rows
	case filter.Any:
		for _, part := range p.Parts {
			rows = rows.Or(s.rowsOf(part))
		}
		return rows
	}
	if left, isNarrowed := s.left[p]; isNarrowed {
		return left
	}
	return s.all
}

// applyBloomFilter takes the tests of one column.
func (s *search) applyBloomFilter(ctx context.Context, tests []*filter.Predicate, atStake int64) error {
	chunk := s.tested[tests[0].Column.Key()].Chunk
	mostValues := max(fewProbes, int(s.all.Count()/rowsForEachProbe))
	tests = slices.DeleteFunc(slices.Clone(tests), func(test *filter.Predicate) bool {
		isLookup := test.Op == filter.In && !test.Negated && len(test.Values) > 0 && len(test.Values) <= mostValues
		return !isLookup || chunk.Leaf().BloomHashes(test.Values[0], test.Type) == nil
	})
	if len(tests) == 0 {
		return nil
	}
	piece, err := chunk.BloomFilter(s.file.fetchIn(ctx), min(s.bloomBytes, max(atStake, s.LeastSaving)))
	if piece == nil {
		return err
	}
	room := min(piece.Length, s.bloomBytes)
	if err := s.bloomRoom.Acquire(ctx, room); err != nil {
		return err
	}
	defer s.bloomRoom.Release(room)
	if err := s.file.fetchWhole(ctx, piece); err != nil {
		return err
	}
	bits, err := chunk.OpenBloomFilter(piece.Data)
	if bits == nil {
		return err
	}
	for _, test := range tests {
		mayHave := func(v scalar.Value) bool {
			return slices.ContainsFunc(chunk.Leaf().BloomHashes(v, test.Type), bits.MayHave)
		}
		if !slices.ContainsFunc(test.Values, mayHave) {
			s.left[test] = nil
		}
	}
	return nil
}

// applyColumnIndex takes the tests of one column.
func (s *search) applyColumnIndex(ctx context.Context, tests []*filter.Predicate) error {
	chunk := s.tested[tests[0].Column.Key()].Chunk
	tests = slices.DeleteFunc(slices.Clone(tests), func(test *filter.Predicate) bool { return s.rowsOf(test) == nil })
	bounds, offsets := chunk.ColumnIndex(), chunk.OffsetIndex()
	if len(tests) == 0 || bounds == nil || offsets == nil {
		return nil
	}
	if err := s.file.fetchWhole(ctx, bounds, offsets); err != nil {
		return err
	}
	if err := chunk.SetOffsetIndex(offsets.Data); err != nil {
		return err
	}
	pages, err := chunk.PageStats(bounds.Data)
	if pages == nil {
		return err
	}
	for i := range pages {
		pages[i].Stats = ScaledStats(pages[i].Stats, chunk.Leaf().Type, tests[0].Type)
	}
	for _, test := range tests {
		var rows parquet.Rows
		for _, page := range pages {
			if mayPass(test, page.Stats) {
				rows = rows.Plus(page.Rows, 0)
			}
		}
		s.left[test] = rows
	}
	return context.Cause(ctx)
}

// Narrow leaves out of some chunks, which are not yet fetched, the pages that have none of the rows.
func (x *Indexes) Narrow(ctx context.Context, f *File, group int, chunks []*parquet.Chunk, rows parquet.Rows) error {
	isLong := func(c *parquet.Chunk) bool { return c.Length > x.LeastSaving }
	if rows == nil || rows.Count() == f.Footer.GroupRows(group) || !slices.ContainsFunc(chunks, isLong) {
		return nil
	}
	var indexed []*parquet.Chunk
	var pieces []*parquet.Piece
	room := int64(offsetIndexBytes)
	for _, c := range chunks { // the short ones too, so that one request brings them all
		if piece := c.OffsetIndex(); piece != nil && piece.Length <= room {
			room -= piece.Length
			indexed = append(indexed, c)
			pieces = append(pieces, piece)
		}
	}
	if err := f.fetchWhole(ctx, pieces...); err != nil {
		return err
	}
	for i, c := range indexed {
		if err := c.SetOffsetIndex(pieces[i].Data); err != nil {
			return err
		}
	}
	for _, c := range chunks {
		c.Narrow(rows, x.LeastSaving)
	}
	return nil
}

func (f *File) fetchWhole(ctx context.Context, pieces ...*parquet.Piece) error {
	return f.fetchPieces(ctx, pieces, f.Size)
}

// Scaled returns a value, which may be nil, in the units of a wider type.
func Scaled(v *scalar.Value, from, to scalar.Type) *scalar.Value {
	if v == nil || v.Units == nil || from == to {
		return v
	}
	return &scalar.Value{Units: new(big.Rat).Mul(v.Units, new(big.Rat).SetInt(from.Factor(to)))}
}

// ScaledStats returns statistics in the units of a wider type.
func ScaledStats(stats filter.Stats, from, to scalar.Type) filter.Stats {
	stats.Bounds.Min = Scaled(stats.Bounds.Min, from, to)
	stats.Bounds.Max = Scaled(stats.Bounds.Max, from, to)
	return stats
}
