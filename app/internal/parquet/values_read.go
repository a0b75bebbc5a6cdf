package parquet

import (
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/holonomy-go/holonomy/app/internal/parquet/encoding"
	"github.com/holonomy-go/holonomy/app/internal/parquet/format"
)

// A valueDecoder appends a chunk's non-null values to Arrow buffers. Every
// encoding is first brought to one of three forms: PLAIN, dictionary indices, or strings' lengths and bytes.
type valueDecoder struct {
	leaf *Leaf
	mem  memory.Allocator

	// The dictionary, in Arrow's layout. A string is dictionary[ends[i]:ends[i+1]].
	dictionary []byte
	ends       []int32
	size       int
	longest    int

	// checked is set by [Group.CheckValues]. A valid dictionary spares its pages the check.
	checked, validDictionary bool

	indexed bool
	indices encoding.RLE[uint32]
	plain   []byte
	storage []byte
	// If hasLengths is set, lengths has those of the page's remaining strings, and plain only their bytes.
	hasLengths bool
	lengths    []int32
	// neverLengths is for a caller that reads plain itself.
	neverLengths bool

	// The batch: values of a fixed width, or else offsets and the bytes they point into.
	count       int
	fixed, data *memory.Buffer
	lastData    int
}

func (d *valueDecoder) width() int { return arrowWidth(d.leaf.Type) }

func (d *valueDecoder) setDictionary(plain []byte, count int) error {
	smallest := d.leaf.width
	if smallest == 0 {
		smallest = lengthBytes
	}
	if count < 0 || count > len(plain)/smallest || d.leaf.Physical == format.Boolean {
		return errPage
	}
	if d.size = count; d.width() > 0 {
		d.dictionary = make([]byte, count*d.width())
		_, err := convert(d.dictionary, plain, d.leaf)
		d.validDictionary = d.checked && err == nil && checkFixed(d.leaf.Type, d.dictionary) == nil
		return err
	}
	d.dictionary, d.ends = make([]byte, len(plain)+shortString), make([]int32, count+1)
	_, err := copyPlainStrings(d.dictionary, d.ends, plain, d.leaf.width)
	d.validDictionary = d.checked && err == nil && checkStrings(d.leaf.Type, d.dictionary, d.ends) == nil
	for i := range count {
		d.longest = max(d.longest, int(d.ends[i+1]-d.ends[i]))
	}
	return err
}

// setPage starts on a page with at most limit values.
func (d *valueDecoder) setPage(used format.Encoding, page []byte, limit int) (err error) {
	l := d.leaf
	d.indexed, d.plain, limit = false, nil, min(limit, maxPageBytes/8)
	d.hasLengths = false
	switch {
	case len(page) == 0: // all null
	case l.Physical == format.Boolean && (used == format.Plain || used == format.RLE):
		d.dictionary, d.size, d.indexed, d.indices = []byte{0, 1}, 2, true, encoding.NewBits(page)
		if used == format.RLE {
			runs, _, _ := cutLengthPrefixed(page)
			d.indices = encoding.NewRLE[uint32](runs, 1)
		}
	case used == format.Plain:
		d.plain = page
	case used == format.RLEDictionary || used == format.PlainDictionary:
		d.indexed, d.indices = true, encoding.NewRLE[uint32](page[1:], uint(page[0]))
	case used == format.DeltaBinaryPacked && l.Physical == format.Int32:
		err = undeltaPlain[int32](d, page, limit)
	case used == format.DeltaBinaryPacked && l.Physical == format.Int64:
		err = undeltaPlain[int64](d, page, limit)
	case used == format.DeltaLengthByteArray && l.Physical == format.ByteArray && d.width() == 0 && !d.neverLengths:
		d.hasLengths = true
		d.lengths, d.plain, err = undelta[int32](d, page, limit)
	case (used == format.DeltaLengthByteArray || used == format.DeltaByteArray) && l.Physical >= format.ByteArray:
		d.storage, err = encoding.AppendDeltaStrings(d.storage[:0], page, used == format.DeltaByteArray, l.width, limit, maxPageBytes)
		d.plain = d.storage
	case used == format.ByteStreamSplit && l.Physical != format.Boolean:
		d.storage, err = encoding.AppendUnsplit(d.storage[:0], page, l.width)
		d.plain = d.storage
	default:
		return unsupported("its %s values are in encoding number %d", l.Physical, used)
	}
	if err != nil {
		return errPage
	}
	return nil
}

func undelta[T int32 | int64](d *valueDecoder, page []byte, limit int) (values []T, rest []byte, err error) {
	values, rest, err = encoding.DecodeDelta(view[T](d.storage[:cap(d.storage)]), page, limit)
	d.storage = bytesOf(values[:cap(values)])
	return values, rest, err
}

func undeltaPlain[T int32 | int64](d *valueDecoder, page []byte, limit int) error {
	values, _, err := undelta[T](d, page, limit)
	d.plain = bytesOf(values)
	return err
}

// begin starts a batch, with room for so many places.
func (d *valueDecoder) begin(places int) {
	d.release()
	d.count, d.fixed = 0, memory.NewResizableBuffer(d.mem)
	if d.width() > 0 {
		d.fixed.Reserve(places * d.width())
		return
	}
	d.data = memory.NewResizableBuffer(d.mem)
	d.data.Reserve(d.lastData + d.lastData/16 + shortString)
	d.fixed.Reserve((places + 1) * lengthBytes)
	clear(resize(d.fixed, lengthBytes))
}

func (d *valueDecoder) release() {
	for _, b := range []*memory.Buffer{d.fixed, d.data} {
		if b != nil {
			b.Release()
		}
	}
	d.fixed, d.data = nil, nil
}

// resize grows a buffer in steps that keep the copying in proportion.
func resize(b *memory.Buffer, size int) []byte {
	if size > b.Cap() {
		b.Reserve(max(size, b.Cap()+b.Cap()/2))
	}
	b.ResizeNoShrink(size)
	return b.Bytes()
}

// read appends n values.
func (d *valueDecoder) read(n int) error {
	if n == 0 {
		return nil
	}
	start := d.count
	if err := d.decode(n); err != nil {
		return err
	}
	switch {
	case !d.checked, d.indexed && d.validDictionary:
		return nil
	case d.width() == 0:
		return checkStrings(d.leaf.Type, d.data.Bytes(), view[int32](d.fixed.Bytes())[start:])
	}
	return checkFixed(d.leaf.Type, d.fixed.Bytes()[start*d.width():])
}

func (d *valueDecoder) decode(n int) (err error) {
	var indices []uint32
	if d.indexed {
		s := scratches.Get().(*scratch)
		defer scratches.Put(s)
		s.indices, indices = encoding.Extend(s.indices[:0], n)
		if d.indices.Read(indices) != nil || !allBelow(indices, uint32(d.size)) {
			return errPage
		}
	}
	start, width := d.count, d.width()
	d.count += n
	if width == 0 {
		return d.readStrings(view[int32](resize(d.fixed, (d.count+1)*lengthBytes))[start:], indices)
	}
	out := resize(d.fixed, d.count*width)[start*width:]
	if d.indexed {
		gatherFixed(out, d.dictionary, width, indices)
		return nil
	}
	d.plain, err = convert(out, d.plain, d.leaf)
	return err
}
