package cast

import (
	"sort"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/holonomy-go/holonomy/app/internal/columns"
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

// A report is told of each misfit.
type report func(misfit)

// convert takes an array as [columns.Conform] makes it. A map's key may not be null, so there the map becomes null.
func (p *plan) convert(mem memory.Allocator, arr arrow.Array, mayBeNull bool, outer report) arrow.ArrayData {
	if !p.changes {
		arr.Data().Retain()
		return arr.Data()
	}
	valid := validityOf(mem, arr)
	defer valid.Release()
	note := func(m misfit) {
		if arr.IsNull(m.at) { // anything may be inside a null
			return
		}
		if m.nulled == nil && mayBeNull {
			m.nulled = p
			bitutil.ClearBit(valid.Bytes(), m.at)
		}
		outer(m)
	}
	var made parts
	defer made.release()
	switch a := arr.(type) {
	case *array.Struct:
		for i, child := range p.children {
			made.children = append(made.children, child.convert(mem, a.Field(i), true, note))
		}
	case array.ListLike:
		made = p.convertLists(mem, a, note)
	default:
		made.buffers = p.convertValues(mem, arr, note)
	}
	nulls := arr.Len() - bitutil.CountSetBits(valid.Bytes(), 0, arr.Len())
	buffers := append([]*memory.Buffer{valid}, made.buffers...)
	return array.NewData(schema.Type(p.to), arr.Len(), buffers, made.children, nulls, 0)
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

func (p *plan) convertLists(mem memory.Allocator, arr array.ListLike, note report) parts {
	noteItem := func(m misfit) {
		m.at = sort.Search(arr.Len(), func(list int) bool {
			_, end := arr.ValueOffsets(list)
			return end > int64(m.at)
		})
		note(m)
	}
	var items arrow.ArrayData
	if p.from.Type.Kind == scalar.Map {
		items = p.convertPairs(mem, arr.ListValues().(*array.Struct), noteItem)
	} else {
		items = p.children[0].convert(mem, arr.ListValues(), true, noteItem)
	}
	offsets := arr.Data().Buffers()[1]
	offsets.Retain()
	return parts{[]*memory.Buffer{offsets}, []arrow.ArrayData{items}}
}

func (p *plan) convertPairs(mem memory.Allocator, pairs *array.Struct, note report) arrow.ArrayData {
	keys := p.children[0].convert(mem, pairs.Field(0), false, note)
	defer keys.Release()
	values := p.children[1].convert(mem, pairs.Field(1), true, note)
	defer values.Release()
	pairType := schema.Type(p.to).(*arrow.MapType).Elem()
	return array.NewData(pairType, pairs.Len(), []*memory.Buffer{nil}, []arrow.ArrayData{keys, values}, 0, 0)
}

func (p *plan) convertValues(mem memory.Allocator, arr arrow.Array, note report) []*memory.Buffer {
	if p.to.Type.Kind == scalar.String || p.to.Type.Kind == scalar.Binary {
		return p.convertToBytes(mem, arr, note)
	}
	convert := copyIfAsLong
	if p.to.Type.Kind != scalar.UUID {
		convert = converterOf(p.from.Type, p.to.Type)
	}
	width := widthOf(schema.Type(p.to))
	values := columns.Zeroed(mem, arr.Len()*width)
	dst := values.Bytes()
	src := storedValues(arr)
	hasNulls := arr.NullN() > 0
	for i := range arr.Len() {
		if hasNulls && arr.IsNull(i) {
			continue
		}
		if result := convert(dst[i*width:][:width], src(i)); result != kept {
			note(misfit{at: i, outcome: result, of: p})
		}
	}
	return []*memory.Buffer{values}
}

func copyIfAsLong(dst, src []byte) outcome {
	copy(dst, src)
	return keptIf(len(src) == len(dst))
}

func (p *plan) convertToBytes(mem memory.Allocator, arr arrow.Array, note report) []*memory.Buffer {
	src := storedValues(arr)
	offsets := columns.Zeroed(mem, (arr.Len()+1)*arrow.Int32SizeBytes)
	ends := arrow.GetData[int32](offsets.Bytes())[1:]
	var content []byte
	for i := range arr.Len() {
		switch {
		case arr.IsNull(i):
		case p.to.Type.Kind == scalar.String && !utf8.Valid(src(i)):
			note(misfit{at: i, outcome: wouldChange, of: p})
		default:
			content = append(content, src(i)...)
		}
		ends[i] = int32(len(content))
	}
	return []*memory.Buffer{offsets, memory.NewBufferBytes(content)}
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
	valid := columns.Zeroed(mem, (arr.Len()+7)/8)
	if arr.NullN() == 0 {
		memory.Set(valid.Bytes(), 0xff)
	} else {
		bitutil.CopyBitmap(arr.NullBitmapBytes(), arr.Data().Offset(), arr.Len(), valid.Bytes(), 0)
	}
	return valid
}
