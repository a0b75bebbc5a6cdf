package parquet

import (
	"bytes"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/holonomy-go/holonomy/app/internal/parallel"
	"github.com/holonomy-go/holonomy/app/internal/parquet/encoding"
	"github.com/holonomy-go/holonomy/app/internal/schema"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/scalar"
)

// witness returns a leaf that is being read and whose levels describe n, or nil.
func (g *Group) witness(n *node) *chunkReader {
	for _, child := range n.children {
		if r := g.witness(child); r != nil {
			return r
		}
	}
	return g.byLeaf[n.leaf]
}

func fieldOf(n *node, data arrow.ArrayData) arrow.Field {
	return arrow.Field{Name: n.name, Type: data.DataType(), Nullable: n.optional || data.DataType().ID() == arrow.NULL}
}

// assembleBatch makes a batch of what the readers have just read.
func (g *Group) assembleBatch(rows int64) (arrow.RecordBatch, error) {
	roots := slices.DeleteFunc(slices.Clone(g.roots), func(root *node) bool { return g.witness(root) == nil })
	fields, columns := make([]arrow.Field, len(roots)), make([]arrow.Array, len(roots))
	defer func() {
		for _, column := range columns {
			if column != nil {
				column.Release()
			}
		}
	}()
	err := parallel.Limit(len(roots), parallel.Workers(rows*int64(len(roots))), func(i int) error {
		data, err := g.assemble(roots[i], int(rows))
		if err != nil {
			return err
		}
		defer data.Release()
		fields[i], columns[i] = fieldOf(roots[i], data), array.MakeFromData(data)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), columns, rows), nil
}

// assemble builds n's array, which its parent says has the given length.
func (g *Group) assemble(n *node, length int) (arrow.ArrayData, error) {
	r := g.witness(n)
	if r == nil || n.kind == scalar.Null {
		return array.NewData(arrow.Null, length, []*memory.Buffer{nil}, nil, length, 0), nil
	}
	s := scratches.Get().(*scratch)
	defer scratches.Put(s)
	present, ok := r.presence(s, n, length)
	if !ok {
		return nil, r.pages.wrap(corrupt("its levels contradict themselves or those of the columns beside it"))
	}
	var validity *memory.Buffer
	nulls := 0
	if n.optional && present != nil {
		validity, nulls = g.bitmap(present), bytes.Count(present, []byte{0})
		defer validity.Release()
	}
	if n.leaf != nil {
		buffers := append([]*memory.Buffer{validity}, g.leafBuffers(&r.values, present, length)...)
		defer r.values.release()
		return array.NewData(schema.Type(contract.Column{Type: n.leaf.Type}), length, buffers, nil, nulls, 0), nil
	}
	buffers, childLength := []*memory.Buffer{validity}, length
	if n.kind != scalar.Struct {
		offsets := memory.NewResizableBuffer(g.mem)
		defer offsets.Release()
		buffers, childLength = append(buffers, offsets), r.listOffsets(view[int32](resize(offsets, (length+1)*lengthBytes)), n)
	}
	var fields []arrow.Field
	var children []arrow.ArrayData
	for _, child := range n.children {
		data, err := g.assemble(child, childLength)
		if err != nil {
			return nil, err
		}
		defer data.Release()
		fields, children = append(fields, fieldOf(child, data)), append(children, data)
	}
	var dt arrow.DataType = arrow.StructOf(fields...)
	switch n.kind {
	case scalar.List:
		dt = arrow.ListOfField(fields[0])
	case scalar.Map:
		if children[0].NullN() > 0 {
			return nil, r.pages.wrap(corrupt("a map has a null key"))
		}
		m := arrow.MapOf(fields[0].Type, fields[1].Type)
		m.SetItemNullable(fields[1].Nullable)
		pairs := array.NewData(m.Elem(), childLength, []*memory.Buffer{nil}, children, 0, 0)
		defer pairs.Release()
		dt, children = m, []arrow.ArrayData{pairs}
	}
	return array.NewData(dt, length, buffers, children, nulls, 0), nil
}

func (g *Group) bitmap(flags []byte) *memory.Buffer {
	b := memory.NewResizableBuffer(g.mem)
	size := int(bitutil.BytesForBits(int64(len(flags))))
	b.Reserve(size + 8) // AppendBits writes whole words
	encoding.AppendBits(resize(b, size)[:0], flags)
	return b
}

// leafBuffers spreads the decoded values out over their places. The decoder keeps the buffers.
func (g *Group) leafBuffers(d *valueDecoder, present []byte, length int) []*memory.Buffer {
	width := d.width()
	if width == 0 {
		offsets := view[int32](resize(d.fixed, (length+1)*lengthBytes))
		for place, value := len(present), d.count; place > value; place-- {
			offsets[place] = offsets[value]
			value -= int(present[place-1])
		}
		end := int(offsets[length])
		clear(resize(d.data, end+shortString)[end:]) // the last pieces have bytes of other rows
		d.data.ResizeNoShrink(end)
		return []*memory.Buffer{d.fixed, d.data}
	}
	values := resize(d.fixed, length*width)
	switch width {
	case 1:
		spread(values, present, d.count)
	case 2:
		spread(view[uint16](values), present, d.count)
	case 4:
		spread(view[uint32](values), present, d.count)
	case 8:
		spread(view[uint64](values), present, d.count)
	case 16:
		spreadWide(view[[16]byte](values), present, d.count)
	default:
		spreadWide(view[[32]byte](values), present, d.count)
	}
	if d.leaf.Type.Kind == scalar.Boolean {
		packed := g.bitmap(values)
		d.fixed.Release()
		d.fixed = packed
	}
	return []*memory.Buffer{d.fixed}
}

// spread moves the first count values to the places that are present, and zeroes the others.
func spread[T uint8 | uint16 | uint32 | uint64](values []T, present []byte, count int) {
	place := len(present) - 1
	for ; place >= count && count > 0; place-- { // with no branch on a null, which cannot be foreseen
		isPresent := present[place]
		values[place] = values[count-1] & -T(isPresent)
		count -= int(isPresent)
	}
	if count == 0 {
		clear(values[:place+1])
	}
}

// spreadWide is spread for values that are no machine word.
func spreadWide[T any](values []T, present []byte, count int) {
	var zero T
	for place := len(present) - 1; place >= count; place-- {
		if present[place] == 0 {
			values[place] = zero
		} else {
			count--
			values[place] = values[count]
		}
	}
}
