package parquet

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/holonomy-go/holonomy/app/internal/parquet/format"
	"github.com/holonomy-go/holonomy/domain/scalar"
	"github.com/holonomy-go/holonomy/ports"
)

const (
	secondsPerDay  = 24 * 60 * 60
	nanosPerSecond = 1_000_000_000
	// unixEpochDay is the Julian day number of 1970-01-01.
	unixEpochDay = 2440588
)

// ErrInt96Range means that an INT96 value does not fit nanoseconds. A coarser
// unit, chosen with [File.WithInt96Units], may hold it.
var ErrInt96Range = ports.Errorf(errors.ErrUnsupported,
	"an INT96 timestamp lies outside the years 1678 to 2261, which are all that nanoseconds can hold")

// IsInt96 reports whether the leaf holds INT96 timestamps, which have no unit of their own.
func (l *Leaf) IsInt96() bool { return l.Physical == format.Int96 }

// WithInt96Units returns a File that reads each INT96 leaf in the unit that
// unitOf gives for it. To leave a leaf as it is, return its Type.Unit. A value
// with digits that its unit cannot hold fails the read. f does not change.
func (f *File) WithInt96Units(unitOf func(*Leaf) scalar.Unit) *File {
	return f.WithTimestamps(func(l *Leaf) (scalar.Unit, string) { return unitOf(l), l.Type.Timezone })
}

// WithTimestamps is [File.WithInt96Units] that also gives every timestamp a time zone, which changes no value.
func (f *File) WithTimestamps(typeOf func(*Leaf) (int96 scalar.Unit, zone string)) *File {
	changed := *f
	changed.Leaves = make([]*Leaf, len(f.Leaves))
	changed.roots = cloneNodes(f.roots, changed.Leaves)
	for i, l := range f.Leaves {
		if l.Type.Kind != scalar.Timestamp {
			continue
		}
		unit, zone := typeOf(l)
		changed.Leaves[i].Type.Timezone = zone
		if l.IsInt96() {
			changed.Leaves[i].Type.Unit = unit
		}
	}
	changed.Columns = columnsOf(changed.roots)
	return &changed
}

// cloneNodes copies a tree, and puts the copy of each leaf at its index in leaves.
func cloneNodes(nodes []*node, leaves []*Leaf) []*node {
	var clones []*node
	for _, n := range nodes {
		clone := new(*n)
		clone.children = cloneNodes(n.children, leaves)
		if n.leaf != nil {
			clone.leaf = new(*n.leaf)
			clone.leaf.node = clone
			leaves[n.leaf.index] = clone.leaf
		}
		clones = append(clones, clone)
	}
	return clones
}

// convertInt96 reads Impala's timestamps: nanoseconds into a day, and the Julian day.
func convertInt96(dst []int64, src []byte, t scalar.Type) error {
	perSecond := t.Unit.PerSecond()
	nanosPerUnit := nanosPerSecond / perSecond
	mostSeconds := math.MaxInt64 / perSecond
	for i := range dst {
		seconds, nanos := splitInt96(src[12*i:])
		if nanos%nanosPerUnit != 0 {
			return ports.Errorf(errors.ErrUnsupported,
				"an INT96 timestamp has more digits of a second than %s holds; use a finer unit", t.Name())
		}
		dst[i] = seconds*perSecond + nanos/nanosPerUnit
		if seconds <= mostSeconds && seconds >= -mostSeconds && (seconds == 0 || (dst[i] < 0) == (seconds < 0)) {
			continue
		}
		if t.Unit == scalar.Nanosecond {
			return ErrInt96Range
		}
		return ports.Errorf(errors.ErrUnsupported,
			"an INT96 timestamp is too far from 1970 for %s; use a coarser unit", t.Name())
	}
	return nil
}

// splitInt96 returns the time since 1970, in two parts that do not differ in sign.
func splitInt96(value []byte) (seconds, nanos int64) {
	nanos = int64(binary.LittleEndian.Uint64(value))
	day := int64(int32(binary.LittleEndian.Uint32(value[8:])))
	seconds = (day-unixEpochDay)*secondsPerDay + nanos/nanosPerSecond
	nanos %= nanosPerSecond
	switch {
	case seconds < 0 && nanos > 0:
		return seconds + 1, nanos - nanosPerSecond
	case seconds > 0 && nanos < 0:
		return seconds - 1, nanos + nanosPerSecond
	}
	return seconds, nanos
}
