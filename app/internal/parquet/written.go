package parquet

import (
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/scalar"
)

// UnknownNulls is the count of nulls of a leaf whose writer gave none that can be believed.
const UnknownNulls = -1

// LeafStats describe the values of one leaf in a whole file.
type LeafStats struct {
	Path contract.Path
	Type scalar.Type
	// Nulls also counts the rows in which a struct round the leaf is null. It may be [UnknownNulls].
	Nulls int64
	// Bounds has no ends if the leaf has no value or a very long one, if it may
	// have a NaN, or if its writer gave none that can be believed. Another
	// writer's ends may lie outside the values.
	Bounds scalar.Range
}

// Rows returns the number of rows that have been emitted.
func (w *Writer) Rows() int64 { return w.meta.NumRows }

// Stats describes what has been emitted of the leaves that are in no list or map.
// It leaves out the encrypted ones, whose statistics are values.
func (w *Writer) Stats() (all []LeafStats) {
	emitted := &File{meta: w.meta, producer: parseProducer(w.meta.CreatedBy)}
	for _, c := range w.chunks {
		if c.key == nil && c.leaf.node.rep == 0 {
			all = append(all, emitted.statsOf(c.leaf))
		}
	}
	return all
}

// Stats is [Writer.Stats] for a stored file. A signed file with no row groups
// has none, because nothing in it says which leaves are encrypted.
func (f *File) Stats() (all []LeafStats) {
	for i, l := range f.Leaves {
		encrypted := f.Signed
		if f.Groups() > 0 {
			_, encrypted = f.LeafKey(i)
		}
		if !encrypted && l.node.rep == 0 {
			all = append(all, f.statsOf(l))
		}
	}
	return all
}

func (f *File) statsOf(l *Leaf) LeafStats {
	whole := LeafStats{Path: l.Path, Type: l.Type}
	bounded, counted := true, true
	for _, group := range f.meta.RowGroups {
		if group.NumRows == 0 {
			continue
		}
		chunk := Chunk{
			leaf: l, meta: group.Columns[l.index].MetaData, ordered: f.isOrdered(l.index), producer: f.producer,
		}
		if chunk.meta == nil {
			return LeafStats{Path: l.Path, Type: l.Type, Nulls: UnknownNulls}
		}
		nulls := chunk.nulls()
		counted = counted && nulls != UnknownNulls
		whole.Nulls += nulls
		stats := chunk.Stats()
		if stats.Bounds.Min == nil || (l.Type.Kind.IsFloat() && !stats.NoNaN) {
			bounded = bounded && stats.AllNull
			continue
		}
		whole.Bounds = widened(whole.Bounds, stats.Bounds)
	}
	if !bounded {
		whole.Bounds = scalar.Range{}
	}
	if !counted {
		whole.Nulls = UnknownNulls
	}
	return whole
}

func widened(whole, part scalar.Range) scalar.Range {
	if whole.Min == nil || scalar.Compare(*part.Min, *whole.Min) < 0 {
		whole.Min = part.Min
	}
	if whole.Max == nil || scalar.Compare(*part.Max, *whole.Max) > 0 {
		whole.Max = part.Max
	}
	return whole
}

// nulls may return [UnknownNulls].
func (c *Chunk) nulls() int64 {
	stored := c.meta.Statistics
	switch {
	case c.leaf.node.def == 0:
		return 0
	case stored == nil, stored.NullCount == nil, c.producer.hasWrongStatistics(c.leaf), c.producer.miscountsNulls():
		return UnknownNulls
	case *stored.NullCount < 0, *stored.NullCount > c.meta.NumValues:
		return UnknownNulls
	}
	return *stored.NullCount
}

// isOrdered reports whether a leaf's statistics follow the order of its type.
func (f *File) isOrdered(leaf int) bool {
	return leaf < len(f.meta.ColumnOrders) && f.meta.ColumnOrders[leaf].TypeDefined != nil
}
