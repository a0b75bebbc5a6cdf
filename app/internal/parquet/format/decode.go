package format

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
)

// Decode fills one of this package's structures and returns the number of bytes
// that it read. Byte slices in the result point into data. Memory use is
// proportional to the bytes read, whatever lengths they claim. If data ends
// early the error is [io.ErrUnexpectedEOF].
func Decode(data []byte, structure any) (int, error) {
	d := decoder{rest: data}
	d.structure(reflect.ValueOf(structure).Elem())
	return len(data) - len(d.rest), d.err
}

// A decoder returns zeros after its first error, which ends every loop.
type decoder struct {
	rest  []byte
	depth int
	err   error
}

var errMalformed = errors.New("malformed Thrift data")

func (d *decoder) fail(err error) {
	if d.err == nil {
		d.err, d.rest = err, nil
	}
}

func (d *decoder) take(n uint64) []byte {
	if n > uint64(len(d.rest)) {
		d.fail(io.ErrUnexpectedEOF)
		return nil
	}
	b := d.rest[:n:n]
	d.rest = d.rest[n:]
	return b
}

func (d *decoder) byte() byte {
	if b := d.take(1); b != nil {
		return b[0]
	}
	return 0
}

func (d *decoder) uvarint() uint64 {
	v, n := binary.Uvarint(d.rest)
	switch {
	case n == 0:
		d.fail(io.ErrUnexpectedEOF)
	case n < 0:
		d.fail(errMalformed)
	default:
		d.rest = d.rest[n:]
	}
	return v
}

func (d *decoder) varint() int64 {
	v := d.uvarint()
	return int64(v>>1) ^ -int64(v&1)
}

// fieldHeader advances id and returns the wire type, or wireStop.
func (d *decoder) fieldHeader(id *int64) byte {
	b := d.byte()
	switch {
	case b == wireStop:
	case b&15 == wireStop:
		d.fail(errMalformed)
	case b>>4 != 0:
		*id += int64(b >> 4)
	default:
		*id = d.varint()
	}
	return b & 15
}

func (d *decoder) listHeader() (wire byte, n uint64) {
	b := d.byte()
	if n = uint64(b >> 4); n == 15 {
		n = d.uvarint()
	}
	return b & 15, n
}

func (d *decoder) structure(v reflect.Value) {
	fields := fieldsOf(v.Type())
	var id int64
	var seen uint32
	for wire := d.fieldHeader(&id); wire != wireStop; wire = d.fieldHeader(&id) {
		i := slices.IndexFunc(fields, func(f field) bool { return f.id == id && !f.other })
		if i < 0 && wire == wireStruct && len(fields) > 0 && fields[len(fields)-1].other {
			v.Field(len(fields) - 1).Set(reflect.ValueOf(d.member(id)))
			continue
		}
		if i < 0 || (fields[i].wire != wire && (fields[i].wire != wireTrue || wire != wireFalse)) {
			d.skip(wire)
			continue
		}
		seen |= 1 << i
		d.value(v.Field(i), wire)
	}
	for i, f := range fields {
		if f.required && seen&(1<<i) == 0 {
			d.fail(fmt.Errorf("%s has no %s", v.Type().Name(), v.Type().Field(i).Name))
		}
	}
}

func (d *decoder) member(id int64) Member {
	start := d.rest
	d.skip(wireStruct)
	return Member{id: int16(id), value: string(start[:len(start)-len(d.rest)])}
}

func (d *decoder) value(v reflect.Value, wire byte) {
	if v.Kind() == reflect.Pointer {
		v.Set(reflect.New(v.Type().Elem()))
		v = v.Elem()
	}
	switch wire {
	case wireTrue, wireFalse:
		v.SetBool(wire == wireTrue)
	case wireByte:
		v.SetInt(int64(int8(d.byte())))
	case wireBinary:
		if b := d.take(d.uvarint()); v.Kind() == reflect.String {
			v.SetString(string(b))
		} else {
			v.SetBytes(b)
		}
	case wireList:
		elem, n := d.listHeader()
		if elem == wireFalse { // writers differ on which of the two stands for a list of booleans
			elem = wireTrue
		}
		if n > 0 && elem != wireType(v.Type().Elem()) {
			d.fail(errMalformed)
		}
		v.SetZero()
		v.Grow(int(min(n, 16)))
		for i := 0; uint64(i) < n && d.err == nil; i++ {
			v.Grow(1)
			v.SetLen(i + 1)
			if elem == wireTrue {
				v.Index(i).SetBool(d.byte() == wireTrue)
			} else {
				d.value(v.Index(i), elem)
			}
		}
	case wireStruct:
		d.structure(v)
	default:
		v.SetInt(d.varint())
	}
}

// skip passes over a field that this package does not know.
func (d *decoder) skip(wire byte) {
	if d.depth++; d.depth > 32 {
		d.fail(errMalformed)
	}
	switch wire {
	case wireTrue, wireFalse:
	case wireByte:
		d.take(1)
	case wireI16, wireI32, wireI64:
		d.uvarint()
	case wireDouble:
		d.take(8)
	case wireBinary:
		d.take(d.uvarint())
	case wireList, wireSet:
		elem, n := d.listHeader()
		d.skipElements(n, elem)
	case wireMap:
		if n := d.uvarint(); n > 0 {
			types := d.byte()
			d.skipElements(n, types>>4, types&15)
		}
	case wireStruct:
		var id int64
		for wire := d.fieldHeader(&id); wire != wireStop; wire = d.fieldHeader(&id) {
			d.skip(wire)
		}
	default:
		d.fail(errMalformed)
	}
	d.depth--
}

func (d *decoder) skipElements(n uint64, wires ...byte) {
	for ; n > 0 && d.err == nil; n-- {
		for _, wire := range wires {
			if wire == wireTrue || wire == wireFalse { // outside a struct, a bool is a byte
				wire = wireByte
			}
			d.skip(wire)
		}
	}
}
