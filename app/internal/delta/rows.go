package delta

import (
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/scalar"
)

// A checkpoint's row is an Action, with the names that its JSON has. This file maps
// one to the other by the structs' tags, so that an action is described only once.

// A member is a field of an action's struct.
type member struct {
	index int
	name  string
	// isOptional is set if the JSON leaves out its zero value, which is then null.
	isOptional bool
	isWritten  bool
}

var members sync.Map // of []member, by struct type

func membersOf(t reflect.Type) []member {
	if known, ok := members.Load(t); ok {
		return known.([]member)
	}
	var list []member
	for field := range t.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		if use := field.Tag.Get("checkpoint"); use != "never" {
			list = append(list, member{field.Index[0], name, options != "", use != "read"})
		}
	}
	members.Store(t, list)
	return list
}

// hasField reports whether a leaf of a checkpoint is part of a struct.
func hasField(t reflect.Type, leaf contract.Path) bool {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return true
	}
	return len(leaf) > 0 && slices.ContainsFunc(membersOf(t), func(m member) bool {
		return m.name == leaf[0] && hasField(t.Field(m.index).Type, leaf[1:])
	})
}

var kinds = map[reflect.Kind]scalar.Kind{
	reflect.String: scalar.String, reflect.Bool: scalar.Boolean, reflect.Int32: scalar.Int32,
	reflect.Int64:  scalar.Int64,
	reflect.Struct: scalar.Struct, reflect.Slice: scalar.List, reflect.Map: scalar.Map,
}

func columnsOf(t reflect.Type) (columns []contract.Column) {
	for _, m := range membersOf(t) {
		if m.isWritten {
			columns = append(columns, columnFor(m.name, t.Field(m.index).Type))
		}
	}
	return columns
}

func columnFor(name string, t reflect.Type) contract.Column {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	c := contract.Column{Name: name, Type: scalar.Type{Kind: kinds[t.Kind()]}}
	switch t.Kind() {
	case reflect.Struct:
		c.Children = columnsOf(t)
	case reflect.Slice:
		c.Children = []contract.Column{columnFor("element", t.Elem())}
	case reflect.Map:
		c.Children = []contract.Column{columnFor("key", t.Key()), columnFor("value", t.Elem())}
		c.Children[0].Required = true
	}
	return c
}

func appendFields(builders []array.Builder, v reflect.Value) {
	for _, m := range membersOf(v.Type()) {
		if !m.isWritten {
			continue
		}
		if field := v.Field(m.index); m.isOptional && field.IsZero() {
			builders[0].AppendNull()
		} else {
			appendValue(builders[0], field)
		}
		builders = builders[1:]
	}
}

func appendValue(builder array.Builder, v reflect.Value) {
	v = reflect.Indirect(v)
	if !v.IsValid() {
		builder.AppendNull()
		return
	}
	switch b := builder.(type) {
	case *array.StringBuilder:
		b.Append(v.String())
	case *array.BooleanBuilder:
		b.Append(v.Bool())
	case *array.Int32Builder:
		b.Append(int32(v.Int()))
	case *array.Int64Builder:
		b.Append(v.Int())
	case *array.StructBuilder:
		b.Append(true)
		fields := make([]array.Builder, b.NumField())
		for i := range fields {
			fields[i] = b.FieldBuilder(i)
		}
		appendFields(fields, v)
	case *array.MapBuilder:
		b.Append(true)
		for _, key := range slices.SortedFunc(slices.Values(v.MapKeys()), byText) {
			appendValue(b.KeyBuilder(), key)
			appendValue(b.ItemBuilder(), v.MapIndex(key))
		}
	case *array.ListBuilder:
		b.Append(true)
		for i := range v.Len() {
			appendValue(b.ValueBuilder(), v.Index(i))
		}
	}
}

func byText(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) }

func actionsOf(batch arrow.RecordBatch) ([]Action, error) {
	rows := array.RecordToStructArray(batch)
	defer rows.Release()
	actions := make([]Action, rows.Len())
	for row := range actions {
		if !decode(reflect.ValueOf(&actions[row]).Elem(), rows, row) {
			return nil, damaged("it has a column of another type than the protocol says")
		}
	}
	return actions, nil
}

// decode sets v to a row of arr, and reports whether their types fit.
func decode(v reflect.Value, arr arrow.Array, row int) bool {
	if arr.DataType().ID() == arrow.NULL || arr.IsNull(row) {
		return true
	}
	if v.Kind() == reflect.Pointer {
		v.Set(reflect.New(v.Type().Elem()))
		v = v.Elem()
	}
	switch a := arr.(type) {
	case *array.String:
		return set(v, strings.Clone(a.Value(row)))
	case *array.Binary: // text that its writer did not mark as such
		return set(v, string(a.Value(row)))
	case *array.Boolean:
		return set(v, a.Value(row))
	case *array.Int32:
		return setInteger(v, int64(a.Value(row)))
	case *array.Int64:
		return setInteger(v, a.Value(row))
	case *array.Struct:
		return v.Kind() == reflect.Struct && decodeStruct(v, a, row)
	case array.ListLike:
		return decodeItems(v, a, row)
	}
	return false
}

func set[T any](v reflect.Value, value T) bool {
	target, fits := reflect.TypeAssert[*T](v.Addr())
	if fits {
		*target = value
	}
	return fits
}

func setInteger(v reflect.Value, n int64) bool {
	fits := v.CanInt() && !v.OverflowInt(n)
	if fits {
		v.SetInt(n)
	}
	return fits
}

func decodeStruct(v reflect.Value, arr *array.Struct, row int) bool {
	for _, m := range membersOf(v.Type()) {
		i, isThere := arr.DataType().(*arrow.StructType).FieldIdx(m.name)
		if isThere && !decode(v.Field(m.index), arr.Field(i), row) {
			return false
		}
	}
	return true
}

func decodeItems(v reflect.Value, arr array.ListLike, row int) bool {
	start, end := arr.ValueOffsets(row)
	pairs, isMap := arr.(*array.Map)
	fits := true
	switch {
	case v.Kind() == reflect.Slice && !isMap:
		v.Set(reflect.MakeSlice(v.Type(), int(end-start), int(end-start)))
		for i := range v.Len() {
			fits = fits && decode(v.Index(i), arr.ListValues(), int(start)+i)
		}
	case v.Kind() == reflect.Map && isMap:
		v.Set(reflect.MakeMap(v.Type()))
		for i := int(start); i < int(end); i++ {
			key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
			fits = fits && decode(key, pairs.Keys(), i) && decode(value, pairs.Items(), i)
			v.SetMapIndex(key, value)
		}
	default:
		return false
	}
	return fits
}
