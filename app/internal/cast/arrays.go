package cast

import (
	"slices"
	"sort"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/holonomy-go/holonomy/app/internal/schema"
	"github.com/holonomy-go/holonomy/domain/scalar"
)

// A misfit is a value that could not be cast.
type misfit struct {
	// at is its place in the array in hand, or that of the value which holds it.
	at      int
	outcome outcome
	// of is the plan of the value, and nulled that of what is null in its stead.
	of, nulled *plan
}

// convert takes an array as [columns.Conform] makes it. A map's key may not be null, so there the map becomes null.
func (p *plan) convert(mem memory.Allocator, arr arrow.Array, mayBeNull bool) (arrow.ArrayData, []misfit) {
	if !p.changes {
		arr.Data().Retain()
		return arr.Data(), nil
	}
	var made parts
	defer made.release()
	var misfits []misfit
	switch a := arr.(type) {
	case *array.Struct:
		made.children, misfits = p.convertFields(mem, a)
	case array.ListLike:
		misfits = p.convertLists(mem, a, &made)
	default:
		made.buffers, misfits = p.convertValues(mem, arr)
	}
	valid := validityOf(mem, arr)
	defer valid.Release()
	for i, m := range misfits {
		if m.nulled == nil && mayBeNull {
			misfits[i].nulled = p
			bitutil.ClearBit(valid.Bytes(), m.at)
		}
	}
	nulls := arr.Len() - bitutil.CountSetBits(valid.Bytes(), 0, arr.Len())
	buffers := append([]*memory.Buffer{valid}, made.buffers...)
	return array.NewData(schema.Type(p.to), arr.Len(), buffers, made.children, nulls, 0), misfits
}

// parts are those of an array, but for its validity.
type parts struct {
	buffers  []*memory.Buffer
	children []arrow.ArrayData
}

func (p *parts) release() {
	for _, b := range p.buffers {
		b.Release()
	}
	for _, child := range p.children {
		child.Release()
	}
}

func (p *plan) convertFields(mem memory.Allocator, arr *array.Struct) (fields []arrow.ArrayData, misfits []misfit) {
	for i, child := range p.children {
		field, found := child.convert(mem, arr.Field(i), true)
		fields = append(fields, field)
		misfits = append(misfits, found...)
	}
	// Anything may be inside a null.
	return fields, slices.DeleteFunc(misfits, func(m misfit) bool { return arr.IsNull(m.at) })
}

func (p *plan) convertLists(mem memory.Allocator, arr array.ListLike, made *parts) (misfits []misfit) {
	var items arrow.ArrayData
	if p.from.Type.Kind == scalar.Map {
		items, misfits = p.convertPairs(mem, arr.ListValues().(*array.Struct))
	} else {
		items, misfits = p.children[0].convert(mem, arr.ListValues(), true)
	}
	offsets := arr.Data().Buffers()[1]
	offsets.Retain()
	*made = parts{[]*memory.Buffer{offsets}, []arrow.ArrayData{items}}
	for i, m := range misfits {
		misfits[i].at = sort.Search(arr.Len(), func(list int) bool {
			_, end := arr.ValueOffsets(list)
			return end > int64(m.at)
		})
	}
	return slices.Compact(misfits)
}

func (p *plan) convertPairs(mem memory.Allocator, pairs *array.Struct) (arrow.ArrayData, []misfit) {
	keys, inKeys := p.children[0].convert(mem, pairs.Field(0), false)
	defer keys.Release()
	values, inValues := p.children[1].convert(mem, pairs.Field(1), true)
	defer values.Release()
	pairType := schema.Type(p.to).(*arrow.MapType).Elem()
	data := array.NewData(pairType, pairs.Len(), []*memory.Buffer{nil}, []arrow.ArrayData{keys, values}, 0, 0)
	return data, append(inKeys, inValues...)
}

func (p *plan) convertValues(mem memory.Allocator, arr arrow.Array) ([]*memory.Buffer, []misfit) {
	if p.to.Type.Kind == scalar.String || p.to.Type.Kind == scalar.Binary {
		return p.convertToBytes(mem, arr)
	}
	convert := func(dst, src []byte) outcome {
		copy(dst, src)
		return keptIf(len(src) == len(dst))
	}
	if p.to.Type.Kind != scalar.UUID {
		convert = converterOf(p.from.Type, p.to.Type)
	}
	width := widthOf(schema.Type(p.to))
	values := zeroed(mem, arr.Len()*width)
	dst := values.Bytes()
	src := storedValues(arr)
	hasNulls := arr.NullN() > 0
	var misfits []misfit
	for i := range arr.Len() {
		if hasNulls && arr.IsNull(i) {
			continue
		}
		if result := convert(dst[i*width:][:width], src(i)); result != kept {
			misfits = append(misfits, misfit{at: i, outcome: result, of: p})
		}
	}
	return []*memory.Buffer{values}, misfits
}

func (p *plan) convertToBytes(mem memory.Allocator, arr arrow.Array) (buffers []*memory.Buffer, misfits []misfit) {
	src := storedValues(arr)
	offsets := zeroed(mem, (arr.Len()+1)*arrow.Int32SizeBytes)
	ends := arrow.GetData[int32](offsets.Bytes())[1:]
	var content []byte
	for i := range arr.Len() {
		switch {
		case arr.IsNull(i):
		case p.to.Type.Kind == scalar.String && !utf8.Valid(src(i)):
			misfits = append(misfits, misfit{at: i, outcome: wouldChange, of: p})
		default:
			content = append(content, src(i)...)
		}
		ends[i] = int32(len(content))
	}
	return []*memory.Buffer{offsets, memory.NewBufferBytes(content)}, misfits
}

// storedValues gives the bytes of each value of a plain array that is not nested. A boolean is a byte.
func storedValues(arr arrow.Array) func(i int) []byte {
	switch a := arr.(type) {
	case *array.Binary:
		return a.Value
	case *array.String:
		return func(i int) []byte { return []byte(a.Value(i)) }
	case *array.Boolean:
		return func(i int) []byte {
			if a.Value(i) {
				return []byte{1}
			}
			return []byte{0}
		}
	}
	width := widthOf(arr.DataType())
	values := arr.Data().Buffers()[1].Bytes()[arr.Data().Offset()*width:]
	return func(i int) []byte { return values[i*width:][:width] }
}

func widthOf(dt arrow.DataType) int { return dt.Layout().Buffers[1].ByteWidth }

func validityOf(mem memory.Allocator, arr arrow.Array) *memory.Buffer {
	valid := zeroed(mem, (arr.Len()+7)/8)
	if arr.NullN() == 0 {
		memory.Set(valid.Bytes(), 0xff)
	} else {
		bitutil.CopyBitmap(arr.NullBitmapBytes(), arr.Data().Offset(), arr.Len(), valid.Bytes(), 0)
	}
	return valid
}

func zeroed(mem memory.Allocator, size int) *memory.Buffer {
	b := memory.NewResizableBuffer(mem)
	b.Resize(size)
	clear(b.Bytes())
	return b
}
