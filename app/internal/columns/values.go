package columns

import (
	"bytes"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

func storage(dt arrow.DataType) arrow.DataType {
	if ext, ok := dt.(arrow.ExtensionType); ok {
		return ext.StorageType()
	}
	return dt
}

// sameLayout reports whether from's buffers can serve as they are for to.
func sameLayout(to, from arrow.DataType) bool { return storage(to).ID() == from.ID() }

func width(dt arrow.DataType) int { return storage(dt).(arrow.FixedWidthDataType).Bytes() }

// fixedBytes returns the values of an array of a fixed width.
func fixedBytes(arr arrow.Array) []byte {
	if arr.Len() == 0 {
		return nil
	}
	w := width(arr.DataType())
	return arr.Data().Buffers()[1].Bytes()[arr.Data().Offset()*w:][:arr.Len()*w]
}

// textAt returns a function that gives an array's values as strings that share
// its memory. A value of a fixed width is given as its bytes.
func textAt(arr arrow.Array) func(row int) string {
	switch a := arr.(type) {
	case interface{ Value(int) string }:
		return a.Value
	case interface{ ValueString(int) string }:
		return a.ValueString
	case *array.Boolean:
		return func(row int) string { return "\x00\x01"[flag(a.Value(row)):][:1] }
	}
	values, w := fixedBytes(arr), width(arr.DataType())
	all := unsafe.String(unsafe.SliceData(values), len(values))
	return func(row int) string { return all[row*w:][:w] }
}

// takeValues returns the buffers, after the validity, of a type that is not nested.
func takeValues(mem memory.Allocator, to arrow.DataType, arr arrow.Array, rows selection) []*memory.Buffer {
	switch to.ID() {
	case arrow.STRING, arrow.BINARY:
		return takeStrings(mem, arr, rows)
	case arrow.BOOL:
		out, bools := bitmap(mem, rows.n), arr.(*array.Boolean)
		for i := range rows.n {
			bitutil.SetBitTo(out.Bytes(), i, rows.index(i) >= 0 && bools.Value(rows.index(i)))
		}
		return []*memory.Buffer{out}
	}
	src, from, w := fixedBytes(arr), width(arr.DataType()), width(to)
	out := Zeroed(mem, rows.n*w)
	dst := out.Bytes()
	for i := range rows.n {
		switch row := rows.index(i); {
		case row < 0:
		case from != w:
			resizeInteger(dst[i*w:][:w], src[row*from:][:from])
		case w == 8:
			*(*[8]byte)(dst[i*8:]) = [8]byte(src[row*8:])
		default:
			copy(dst[i*w:][:w], src[row*w:])
		}
	}
	return []*memory.Buffer{out}
}

// resizeInteger changes the width of a two's complement number. One that does
// not fit becomes a number beyond every precision, for the checks to find.
func resizeInteger(dst, src []byte) {
	n := copy(dst, src)
	sign := byte(int8(dst[n-1]) >> 7)
	for i := n; i < len(dst); i++ {
		dst[i] = sign
	}
	if bytes.Count(src[n:], []byte{sign}) != len(src)-n {
		dst[n-1] = 0x7f
	}
}

func takeStrings(mem memory.Allocator, arr arrow.Array, rows selection) []*memory.Buffer {
	text, offsets := textAt(arr), Zeroed(mem, (rows.n+1)*arrow.Int32SizeBytes)
	at := arrow.GetData[int32](offsets.Bytes())
	mayBeNull := arr.Data().NullN() != 0
	for i := range rows.n {
		at[i+1] = at[i]
		if row := rows.index(i); row >= 0 && (!mayBeNull || arr.IsValid(row)) {
			at[i+1] += int32(len(text(row)))
		}
	}
	data := memory.NewResizableBuffer(mem)
	data.Resize(int(at[rows.n]))
	dst := data.Bytes()
	for i := range rows.n {
		if at[i+1] > at[i] {
			copy(dst[at[i]:], text(rows.index(i)))
		}
	}
	return []*memory.Buffer{offsets, data}
}
