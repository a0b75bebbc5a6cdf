package format

import (
	"encoding/binary"
	"reflect"
	"strconv"
	"strings"
	"sync"
)

// The compact protocol's wire types.
const (
	wireStop = iota
	wireTrue
	wireFalse
	wireByte
	wireI16
	wireI32
	wireI64
	wireDouble
	wireBinary
	wireList
	wireSet
	wireMap
	wireStruct
)

func wireType(t reflect.Type) byte {
	switch t.Kind() {
	case reflect.Pointer:
		return wireType(t.Elem())
	case reflect.Bool:
		return wireTrue
	case reflect.Int8:
		return wireByte
	case reflect.Int16:
		return wireI16
	case reflect.Int32:
		return wireI32
	case reflect.Int64:
		return wireI64
	case reflect.Struct:
		return wireStruct
	}
	if t.Kind() == reflect.String || t.Elem().Kind() == reflect.Uint8 {
		return wireBinary
	}
	return wireList
}

type field struct {
	id       int64
	wire     byte
	required bool
	always   bool // whether it is written when it is zero
	other    bool // whether it is a union's [Member]
}

var fieldCache sync.Map

func fieldsOf(t reflect.Type) []field {
	if cached, ok := fieldCache.Load(t); ok {
		return cached.([]field)
	}
	var fields []field
	for f := range t.Fields() {
		tag, option, _ := strings.Cut(f.Tag.Get("thrift"), ",")
		id, _ := strconv.ParseInt(tag, 10, 16)
		fields = append(fields, field{
			id: id, wire: wireType(f.Type), required: option == "required", always: option != "",
			other: f.Type == reflect.TypeFor[Member](),
		})
	}
	fieldCache.Store(t, fields)
	return fields
}

// Append encodes one of this package's structures. The bytes are those that
// Thrift itself would write, which matters: Arrow checks a footer's signature
// by encoding the footer again.
func Append(b []byte, structure any) []byte { return appendValue(b, reflect.ValueOf(structure)) }

func appendValue(b []byte, v reflect.Value) []byte {
	v = reflect.Indirect(v)
	switch wireType(v.Type()) {
	case wireTrue: // in a list, since a field's header holds its value
		if v.Bool() {
			return append(b, wireTrue)
		}
		return append(b, wireFalse)
	case wireByte:
		return append(b, byte(v.Int()))
	case wireBinary:
		b = binary.AppendUvarint(b, uint64(v.Len()))
		if v.Kind() == reflect.String {
			return append(b, v.String()...)
		}
		return append(b, v.Bytes()...)
	case wireList:
		b = append(b, byte(min(v.Len(), 15))<<4|wireType(v.Type().Elem()))
		if v.Len() >= 15 {
			b = binary.AppendUvarint(b, uint64(v.Len()))
		}
		for i := range v.Len() {
			b = appendValue(b, v.Index(i))
		}
		return b
	case wireStruct:
		return appendStruct(b, v)
	}
	return binary.AppendVarint(b, v.Int())
}

func appendMember(b []byte, m Member, last int64) []byte {
	if step := int64(m.id) - last; step > 0 && step <= 15 {
		b = append(b, byte(step)<<4|wireStruct)
	} else {
		b = binary.AppendVarint(append(b, wireStruct), int64(m.id))
	}
	return append(b, m.value...)
}

func appendStruct(b []byte, v reflect.Value) []byte {
	var last int64
	for i, f := range fieldsOf(v.Type()) {
		value := v.Field(i)
		if !f.always && value.IsZero() {
			continue
		}
		if f.other {
			b = appendMember(b, value.Interface().(Member), last)
			continue
		}
		// No id here is over 15, so the short form of the header always serves.
		b = append(b, byte(f.id-last)<<4|f.wire)
		last = f.id
		if f.wire != wireTrue {
			b = appendValue(b, value)
		} else if !reflect.Indirect(value).Bool() {
			b[len(b)-1] += wireFalse - wireTrue
		}
	}
	return append(b, wireStop)
}
