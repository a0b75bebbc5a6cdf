package source

import (
	"bytes"
	"encoding/binary"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/scalar"
)

// A column gathers values in Arrow's layout. Unlike Arrow's builders it can take
// values back, which a row that turns out to be broken needs, and it keeps its
// buffers from one batch to the next.
type column struct {
	scalar.Type
	name, path   string
	dataType     arrow.DataType
	children     []*column
	names        names          // of a struct's fields
	zone         *time.Location // nil for a timestamp with no time zone
	below, above uint64         // the magnitudes that an integer can have

	width  int // of a value in data, or 0 if it varies; a boolean takes a byte
	weight int // the most memory that a value takes, besides its text and its items

	length  int
	nulls   []int32 // the positions of the nulls, in order
	offsets []int32 // nil if the type has none
	data    []byte
}

func newColumn(c contract.Column, path contract.Path, dataType arrow.DataType) *column {
	b := &column{Type: c.Type, name: c.Name, path: path.String(), dataType: dataType}
	if fixed, ok := dataType.(arrow.FixedWidthDataType); ok {
		b.width = (fixed.BitWidth() + 7) / 8
	}
	var fields []arrow.Field
	switch k := c.Type.Kind; {
	case k == scalar.UUID:
		b.width = 16
	case k == scalar.String, k == scalar.Binary:
		b.offsets = []int32{0}
	case k == scalar.List:
		b.offsets, fields = []int32{0}, dataType.(*arrow.ListType).Fields()
	case k == scalar.Map:
		b.offsets, fields = []int32{0}, dataType.(*arrow.MapType).Elem().(*arrow.StructType).Fields()
	case k == scalar.Struct:
		b.names, fields = namesOf(c.Children), dataType.(*arrow.StructType).Fields()
	case k.IsInteger(), k == scalar.Duration:
		least, greatest := c.Type.Limits()
		b.below, b.above = least.Abs(least).Uint64(), greatest.Uint64()
	case c.Type.Timezone != "":
		b.zone, _ = c.Type.Location() // the contract has been validated
	}
	b.weight = 4 + max(b.width, 4)
	for i, child := range c.Children {
		b.children = append(b.children, newColumn(child, path.Child(child.Name), fields[i].Type))
		if b.Kind == scalar.Struct {
			b.weight += b.children[i].weight
		}
	}
	return b
}

// addWord adds the low bytes of a word as a value.
func (c *column) addWord(word uint64) {
	c.data = binary.LittleEndian.AppendUint64(c.data, word)[:len(c.data)+c.width]
	c.length++
}

// addBytes adds a string or a binary value.
func (c *column) addBytes(value []byte) {
	c.data = append(c.data, value...)
	c.endAt(len(c.data))
}

// endAt adds a value that ends at an offset in the column's data or its items.
func (c *column) endAt(offset int) {
	c.offsets = append(c.offsets, int32(offset))
	c.length++
}

func (c *column) addNull() { c.padTo(c.length + 1) }

// padTo adds nulls until there are n values. A struct's fields may be shorter than the struct: they
// are padded when they next get a value, or at the end. So a row costs little for the keys that it lacks.
func (c *column) padTo(n int) {
	if n <= c.length {
		return
	}
	nulls := slices.Grow(c.nulls, n-c.length)
	for i := c.length; i < n; i++ {
		nulls = append(nulls, int32(i))
	}
	if c.offsets != nil {
		offsets, end := slices.Grow(c.offsets, n-c.length), c.offsets[c.length]
		for range n - c.length {
			offsets = append(offsets, end)
		}
		c.offsets = offsets
	} else {
		c.data = append(c.data, make([]byte, (n-c.length)*c.width)...)
	}
	c.nulls, c.length = nulls, n
}

// truncate keeps the first n values, and drops any part of a later one.
func (c *column) truncate(n int) {
	if n > c.length { // a field that has not been padded
		return
	}
	kept, _ := slices.BinarySearch(c.nulls, int32(n))
	c.length, c.nulls = n, c.nulls[:kept]
	size := n * c.width
	if c.offsets != nil {
		c.offsets = c.offsets[:n+1]
		n = int(c.offsets[n])
		size = min(n, len(c.data))
	}
	c.data = c.data[:size]
	for _, child := range c.children {
		child.truncate(n)
	}
}

// value returns the stored bytes of a value that is not nested.
func (c *column) value(i int) []byte {
	if c.offsets != nil {
		return c.data[c.offsets[i]:c.offsets[i+1]]
	}
	return c.data[i*c.width:][:c.width]
}

// finish copies the values into Arrow's memory, and empties the column.
func (c *column) finish(mem memory.Allocator) arrow.ArrayData {
	buffers := []*memory.Buffer{c.validity(mem)}
	if c.offsets != nil {
		buffers = append(buffers, copyOf(arrow.Int32Traits.CastToBytes(c.offsets), mem))
	}
	switch {
	case c.Kind == scalar.Boolean:
		packed := make([]byte, bitutil.BytesForBits(int64(c.length)))
		for i, b := range c.data {
			packed[i/8] |= b << (i % 8)
		}
		buffers = append(buffers, copyOf(packed, mem))
	case c.Kind != scalar.Null && !c.Kind.IsNested():
		buffers = append(buffers, copyOf(c.data, mem))
	}
	defer memory.ReleaseBuffers(buffers)

	children := make([]arrow.ArrayData, len(c.children))
	for i, child := range c.children {
		if c.Kind == scalar.Struct {
			child.padTo(c.length)
		}
		children[i] = child.finish(mem)
		defer children[i].Release()
	}
	if m, ok := c.dataType.(*arrow.MapType); ok {
		entries := array.NewData(m.Elem(), children[0].Len(), []*memory.Buffer{nil}, children, 0, 0)
		defer entries.Release()
		children = []arrow.ArrayData{entries}
	}
	data := array.NewData(c.dataType, c.length, buffers, children, len(c.nulls), 0)
	c.length, c.nulls, c.data = 0, emptied(c.nulls), emptied(c.data)
	if c.offsets != nil {
		c.offsets = append(emptied(c.offsets), 0)
	}
	return data
}

func (c *column) validity(mem memory.Allocator) *memory.Buffer {
	if len(c.nulls) == 0 || c.Kind == scalar.Null {
		return nil
	}
	size := int(bitutil.BytesForBits(int64(c.length)))
	if len(c.nulls) == c.length {
		return copyOf(make([]byte, size), mem)
	}
	bitmap := bytes.Repeat([]byte{0xff}, size)
	for _, i := range c.nulls {
		bitutil.ClearBit(bitmap, int(i))
	}
	return copyOf(bitmap, mem)
}

func copyOf(data []byte, mem memory.Allocator) *memory.Buffer {
	b := memory.NewResizableBuffer(mem)
	b.Resize(len(data))
	copy(b.Bytes(), data)
	return b
}

// emptied keeps a buffer only while it is well used. Otherwise columns that are
// large in turn would each stay as large as they ever were.
func emptied[T any](buffer []T) []T {
	if cap(buffer) > 4*len(buffer)+256 {
		return nil
	}
	return buffer[:0]
}
