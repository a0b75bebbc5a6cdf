package parquet

import (
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/scalar"
)

// LeafStats describe the values of one leaf in a whole file.
type LeafStats struct {
	Path contract.Path
	Type scalar.Type
	// Nulls also counts the rows in which a struct round the leaf is null.
	Nulls int64
	// Bounds has no ends if the leaf has no value, a NaN or a very long value.
	Bounds scalar.Range
}

// Rows returns the number of rows that have been emitted.
func (w *Writer) Rows() int64 { return w.meta.NumRows }

// Stats describes what has been emitted of the leaves that are in no list or map.
// It leaves out the encrypted ones, whose statistics are values.
func (w *Writer) Stats() (all []LeafStats) {
	for i, c := range w.chunks {
		if c.key == nil && c.leaf.node.rep == 0 {
			all = append(all, w.statsOf(i))
		}
	}
	return all
}

func (w *Writer) statsOf(leaf int) LeafStats {
	l := w.chunks[leaf].leaf
	whole := LeafStats{Path: l.Path, Type: l.Type}
	bounded := true
	for _, group := range w.meta.RowGroups {
		chunk := Chunk{leaf: l, meta: group.Columns[leaf].MetaData, ordered: true, producer: parseProducer(w.meta.CreatedBy)}
		whole.Nulls += *chunk.meta.Statistics.NullCount
		stats := chunk.Stats()
		least, greatest := stats.Bounds.Min, stats.Bounds.Max
		if least == nil {
			bounded = bounded && stats.AllNull
			continue
		}
		if whole.Bounds.Min == nil || scalar.Compare(*least, *whole.Bounds.Min) < 0 {
			whole.Bounds.Min = least
		}
		if whole.Bounds.Max == nil || scalar.Compare(*greatest, *whole.Bounds.Max) > 0 {
			whole.Bounds.Max = greatest
		}
	}
	if !bounded {
		whole.Bounds = scalar.Range{}
	}
	return whole
}
