package columns

import (
	"fmt"
	"math"
	"math/big"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/float16"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/holonomy-go/holonomy/app/internal/schema"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/scalar"
)

// Widen returns a plain array with the types of column to, which [scalar.Common]
// has made from its own. Fields that it lacks stay absent, for [Conform] to fill.
func Widen(mem memory.Allocator, arr arrow.Array, to contract.Column) (arrow.Array, error) {
	data, err := widen(mem, arr.Data(), to)
	if err != nil {
		return nil, fmt.Errorf("column %q: %w", to.Name, err)
	}
	defer data.Release()
	return array.MakeFromData(data), nil
}

// WidenBatch gives a plain batch the types of those columns that it shares with a
// wider schema, whose columns are to. The others stay as they are.
func WidenBatch(
	mem memory.Allocator, batch arrow.RecordBatch, wider *arrow.Schema, to []contract.Column,
) (arrow.RecordBatch, error) {
	fields, arrays := batch.Schema().Fields(), slices.Clone(batch.Columns())
	for i, c := range to {
		at := batch.Schema().FieldIndices(c.Name)[0]
		if arrow.TypeEqual(fields[at].Type, wider.Field(i).Type) {
			continue
		}
		// A part of a long array would cost as much as all of it.
		compact, err := array.Concatenate(arrays[at:at+1], mem)
		if err != nil {
			return nil, err
		}
		defer compact.Release()
		arrays[at], err = Widen(mem, compact, c)
		if err != nil {
			return nil, err
		}
		defer arrays[at].Release()
		fields[at].Type = arrays[at].DataType()
	}
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), arrays, batch.NumRows()), nil
}

func widen(mem memory.Allocator, data arrow.ArrayData, to contract.Column) (arrow.ArrayData, error) {
	dt, buffers := data.DataType(), data.Buffers()
	nested, isNested := dt.(arrow.NestedType)
	if !isNested {
		from := schema.Columns([]arrow.Field{{Type: dt}})[0].Type
		if from.Kind == scalar.Null || from.Same(to.Type) {
			data.Retain()
			return data, nil
		}
		values, err := widenValues(mem, data, from, to.Type)
		defer values.Release()
		if err != nil {
			return nil, err
		}
		return array.NewData(schema.Type(to), data.Len(), []*memory.Buffer{buffers[0], values}, nil, data.NullN(), data.Offset()), nil
	}
	if to.Type.Kind == scalar.Map { // which Arrow has as a list of structs
		to.Children = []contract.Column{{Name: nested.Fields()[0].Name, Type: scalar.Type{Kind: scalar.Struct}, Children: to.Children}}
	}
	fields, children := nested.Fields(), make([]arrow.ArrayData, nested.NumFields())
	for i, f := range fields {
		child, err := widen(mem, data.Children()[i], to.Children[slices.IndexFunc(to.Children, func(c contract.Column) bool { return c.Name == f.Name })])
		if err != nil {
			return nil, err
		}
		defer child.Release()
		fields[i].Type, children[i] = child.DataType(), child
	}
	switch to.Type.Kind {
	case scalar.Struct:
		dt = arrow.StructOf(fields...)
	case scalar.List:
		dt = arrow.ListOfField(fields[0])
	default:
		pair := fields[0].Type.(*arrow.StructType)
		dt = arrow.MapOfFields(pair.Field(0), pair.Field(1))
	}
	return array.NewData(dt, data.Len(), buffers, children, data.NullN(), data.Offset()), nil
}

// widenValues converts the whole buffer, and leaves zero in the places of nulls.
func widenValues(mem memory.Allocator, data arrow.ArrayData, from, to scalar.Type) (*memory.Buffer, error) {
	narrow, wide, n := plainWidth(from), plainWidth(to), data.Offset()+data.Len()
	out := Zeroed(mem, n*wide)
	factor, units := from.Factor(to), new(big.Int)
	for i := range n {
		src, dst := data.Buffers()[1].Bytes()[i*narrow:][:narrow], out.Bytes()[i*wide:][:wide]
		switch valid := data.Buffers()[0]; {
		case valid != nil && valid.Len() > 0 && bitutil.BitIsNotSet(valid.Bytes(), i):
		case from.Kind.IsFloat():
			putFloat(dst, schema.Float(src))
		case from.Kind.IsUnsigned():
			copy(dst, src)
		case from.Kind == scalar.Decimal && from.Scale != to.Scale:
			copy(dst, twosComplement(units.Mul(schema.Units(src, true), factor), wide))
		default:
			resizeInteger(dst, src)
			if from.Kind.IsTemporal() && !multiply(dst, factor.Int64()) {
				return out, fmt.Errorf("a value of type %s does not fit %s, which its table or other files have", from,
					to)
			}
		}
	}
	return out, nil
}

func multiply(value []byte, by int64) (fits bool) {
	if len(value) == 4 { // a time of day in milliseconds
		arrow.GetData[int32](value)[0] *= int32(by)
		return true
	}
	v := &arrow.GetData[int64](value)[0]
	fits = math.MinInt64/by <= *v && *v <= math.MaxInt64/by
	*v *= by
	return fits
}

func putFloat(dst []byte, v float64) {
	if len(dst) == 4 {
		arrow.GetData[float32](dst)[0] = float32(v)
	} else {
		arrow.GetData[float64](dst)[0] = v
	}
}

// Constant returns an array in which every one of n rows is v, which its type holds.
func Constant(mem memory.Allocator, t scalar.Type, v scalar.Value, n int) arrow.Array {
	data := constant(mem, t, v, n)
	defer data.Release()
	return array.MakeFromData(data)
}

func constant(mem memory.Allocator, t scalar.Type, v scalar.Value, n int) arrow.ArrayData {
	dt, value := schema.Type(contract.Column{Type: t}), []byte(v.Bytes)
	buffers := []*memory.Buffer{nil}
	switch {
	case t.Kind == scalar.Boolean:
		value = twosComplement(v.Units.Num(), 1)
	case t.Kind.IsExact():
		value = twosComplement(v.Units.Num(), width(dt))
	case t.Kind == scalar.Float16:
		value = float16.New(float32(v.Float)).ToLEBytes()
	case t.Kind.IsFloat():
		value = make([]byte, width(dt))
		putFloat(value, v.Float)
	case t.Kind != scalar.UUID:
		buffers = append(buffers, memory.NewBufferBytes(arrow.GetBytes([]int32{0, int32(len(value))})))
	}
	one := array.MakeFromData(array.NewData(dt, 1, append(buffers, memory.NewBufferBytes(value)), nil, 0, 0))
	return take(mem, dt, one, listed(make([]int, n)))
}
