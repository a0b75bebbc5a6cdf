package parquet

import (
	"encoding/binary"
	"math/bits"

	"github.com/holonomy-go/holonomy/app/internal/parquet/encoding"
	"github.com/holonomy-go/holonomy/app/internal/parquet/format"
	"github.com/holonomy-go/holonomy/domain/scalar"
)

const (
	maxDictionaryBytes = 1 << 20
	// dictionarySample is how many values are looked at to foresee a dictionary's size.
	dictionarySample = 2048
)

// A valueEncoder picks the encoding of each page of a chunk from the values in
// it: a dictionary while that pays, and then deltas or PLAIN. It uses only
// encodings that Spark, PyArrow, DuckDB and Polars all read.
type valueEncoder struct {
	noDeltas   bool
	dictionary encoding.Dictionary
	// The part of the dictionary that finished pages refer to.
	usedBytes, usedValues int
	gaveUp                bool
}

func (e *valueEncoder) reset() {
	e.dictionary.Reset()
	*e = valueEncoder{noDeltas: e.noDeltas, dictionary: e.dictionary}
}

// encode appends count PLAIN values to s.body. last is set on a chunk's last page.
func (e *valueEncoder) encode(s *scratch, l *Leaf, plain []byte, count int, last bool) format.Encoding {
	if count == 0 {
		return format.Plain
	}
	if l.Physical != format.Boolean && !e.gaveUp {
		if e.gaveUp = !e.index(s, l, plain, count, last); !e.gaveUp {
			e.usedBytes, e.usedValues = len(e.dictionary.Values), e.dictionary.Len()
			s.body = encoding.AppendRLE(append(s.body, byte(e.indexBits())), s.indices, e.indexBits())
			return format.RLEDictionary
		}
	}
	kind := l.Type.Kind
	mayUseDeltas := !e.noDeltas && (kind == scalar.Int32 || kind == scalar.Int64 || kind.IsTemporal())
	switch {
	case l.Physical == format.Boolean:
		s.body = encoding.AppendBits(s.body, plain)
	case mayUseDeltas && l.width == 4 && encoding.DeltaBits(view[int32](plain)) <= 24:
		s.body = encoding.AppendDelta(s.body, view[int32](plain))
		return format.DeltaBinaryPacked
	case mayUseDeltas && l.width == 8 && encoding.DeltaBits(view[int64](plain)) <= 48:
		s.body = encoding.AppendDelta(s.body, view[int64](plain))
		return format.DeltaBinaryPacked
	default:
		s.body = append(s.body, plain...)
	}
	return format.Plain
}

func (e *valueEncoder) indexBits() uint { return max(1, uint(bits.Len(uint(e.dictionary.Len()-1)))) }

// index fills s.indices, and reports whether the dictionary is worth having.
func (e *valueEncoder) index(s *scratch, l *Leaf, plain []byte, count int, last bool) bool {
	s.indices, _ = encoding.Extend(s.indices[:0], count)
	sample := min(count, dictionarySample)
	rest, ok := e.dictionary.Encode(s.indices[:sample], plain, l.width, maxDictionaryBytes)
	if !ok {
		return false
	}
	first := e.usedValues == 0
	if first && sample < count {
		// Among n draws from k values, about n²/2k are repeats.
		repeats := sample - e.dictionary.Len()
		affordable := maxDictionaryBytes / (len(plain) / count)
		if last {
			affordable = min(affordable, count/2)
		}
		if 2*repeats < sample && int64(sample*sample) > 2*int64(repeats)*int64(affordable) {
			return false
		}
	}
	if _, ok = e.dictionary.Encode(s.indices[sample:], rest, l.width, maxDictionaryBytes); !ok {
		return false
	}
	return !first || !last || len(e.dictionary.Values)+count*int(e.indexBits())/8 < len(plain)
}

// dictionaryPage returns the values that the chunk's pages refer to.
func (e *valueEncoder) dictionaryPage() (plain []byte, count int) {
	return e.dictionary.Values[:e.usedBytes], e.usedValues
}

// appendChosen appends once each value of a PLAIN dictionary that some indices refer to.
func appendChosen(dst []byte, l *Leaf, dictionary []byte, size int, indices []uint32) []byte {
	isChosen := make([]bool, size)
	for _, index := range indices {
		isChosen[index] = true
	}
	for _, chosen := range isChosen {
		length := l.width
		if length == 0 {
			length = lengthBytes + int(binary.LittleEndian.Uint32(dictionary))
		}
		if chosen {
			dst = append(dst, dictionary[:length]...)
		}
		dictionary = dictionary[length:]
	}
	return dst
}
