// Package encoding implements Parquet's encodings of values and levels. Its
// decoders take untrusted bytes: they fail rather than panic.
package encoding

import (
	"encoding/binary"
	"errors"
	"slices"
)

// ErrMalformed is every decoder's error.
var ErrMalformed = errors.New("its values are malformed or cut short")

type unsigned interface{ ~uint8 | ~uint32 | ~uint64 }

// appendPacked appends the low width bits of each value, least significant
// first. The values must have no other bits set.
func appendPacked[T unsigned](dst []byte, values []T, width uint) []byte {
	start, size := len(dst), (len(values)*int(width)+7)/8
	dst = slices.Grow(dst, size+8)
	out := dst[start : start+size+8]
	var word uint64
	var used uint
	for _, v := range values {
		word |= uint64(v) << (used & 63)
		if used += width; used >= 64 {
			binary.LittleEndian.PutUint64(out, word)
			out, used = out[8:], used-64
			word = uint64(v) >> (width - used)
		}
	}
	binary.LittleEndian.PutUint64(out, word)
	return dst[:start+size]
}

// unpack fills dst from the values that start at the given bit of src, which
// must hold them all.
func unpack[T unsigned](dst []T, src []byte, bit, width uint) {
	if width == 0 {
		clear(dst)
		return
	}
	mask := ^uint64(0) >> (64 - width)
	var i int
	if levels, ok := any(dst).([]uint8); ok && width < 8 {
		i = unpackEights(levels, src, bit, width)
	} else if width <= 14 {
		i = unpackFours(dst, src, bit, width)
	} else if width <= 28 {
		i = unpackPairs(dst, src, bit, width)
	}
	bit += uint(i) * width
	for ; width <= 56 && i < len(dst) && int(bit>>3)+8 <= len(src); i, bit = i+1, bit+width {
		dst[i] = T(wordAt(src, bit) & mask)
	}
	for ; i < len(dst); i, bit = i+1, bit+width {
		var b [9]byte
		copy(b[:], src[bit>>3:])
		dst[i] = T((binary.LittleEndian.Uint64(b[:])>>(bit&7) | uint64(b[8])<<(64-bit&7)) & mask)
	}
}

// wordAt returns at least the 57 bits that start at the given one.
func wordAt(src []byte, bit uint) uint64 {
	at := bit >> 3
	return binary.LittleEndian.Uint64(src[at:at+8:at+8]) >> (bit & 7)
}

// unpackEights, unpackFours and unpackPairs take so many values from each word,
// for as long as src has a whole one. They return the number of values.
func unpackEights(dst, src []byte, bit, width uint) (done int) {
	// Each step moves the upper half of every group of values to the middle of the group's room.
	four := uint64(1)<<(4*width) - 1
	twos := (uint64(1)<<(2*width) - 1) * 0x00000001_00000001
	ones := (uint64(1)<<width - 1) * 0x0001_0001_0001_0001
	for ; done+8 <= len(dst) && int(bit>>3)+8 <= len(src); done, bit = done+8, bit+8*width {
		word := wordAt(src, bit)
		word = word&four | word>>(4*width&63)&four<<32
		word = word&twos | word>>(2*width&63)&twos<<16
		word = word&ones | word>>(width&63)&ones<<8
		binary.LittleEndian.PutUint64(dst[done:done+8:done+8], word)
	}
	return done
}

func unpackFours[T unsigned](dst []T, src []byte, bit, width uint) (done int) {
	mask := uint64(1)<<width - 1
	for ; done+4 <= len(dst) && int(bit>>3)+8 <= len(src); done, bit = done+4, bit+4*width {
		four := dst[done : done+4 : done+4]
		word := wordAt(src, bit)
		four[0], word = T(word&mask), word>>(width&63)
		four[1], word = T(word&mask), word>>(width&63)
		four[2], word = T(word&mask), word>>(width&63)
		four[3] = T(word & mask)
	}
	return done
}

func unpackPairs[T unsigned](dst []T, src []byte, bit, width uint) (done int) {
	mask := uint64(1)<<width - 1
	for ; done+2 <= len(dst) && int(bit>>3)+8 <= len(src); done, bit = done+2, bit+2*width {
		pair := dst[done : done+2 : done+2]
		word := wordAt(src, bit)
		pair[0], pair[1] = T(word&mask), T(word>>(width&63)&mask)
	}
	return done
}

// AppendBits packs bytes that are 0 or 1, which is PLAIN for booleans.
func AppendBits(dst, values []byte) []byte {
	const gather = 0x0102040810204080 // a product with it has the low bit of each byte in its top byte
	dst, whole := Extend(dst, len(values)/8)
	for i := range whole {
		whole[i] = byte(binary.LittleEndian.Uint64(values[8*i:8*i+8:8*i+8]) * gather >> 56)
	}
	return appendPacked(dst, values[8*len(whole):], 1)
}

// Fill sets every element of s to v.
func Fill[T any](s []T, v T) {
	if len(s) == 0 {
		return
	}
	s[0] = v
	for done := 1; done < len(s); done *= 2 {
		copy(s[done:], s[:done])
	}
}

// Extend makes s longer by n elements of no set value, and returns those too.
func Extend[T any](s []T, n int) (all, added []T) {
	all = slices.Grow(s, n)[:len(s)+n]
	return all, all[len(s):]
}

// AppendUnsplit turns BYTE_STREAM_SPLIT values of the given width into PLAIN.
func AppendUnsplit(dst, src []byte, width int) ([]byte, error) {
	if width == 0 || len(src)%width != 0 {
		return nil, ErrMalformed
	}
	dst, out := Extend(dst, len(src))
	count := len(src) / width
	for stream := range width {
		for i, b := range src[stream*count:][:count] {
			out[i*width+stream] = b
		}
	}
	return dst, nil
}
