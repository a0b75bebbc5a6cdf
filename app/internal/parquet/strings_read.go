package parquet

import "encoding/binary"

// piece is how many bytes one instruction moves. Whole pieces are much faster to copy than exact lengths.
const piece = 16

func copyPiece(dst []byte, to int, src []byte, from int) {
	*(*[piece]byte)(dst[to : to+piece : to+piece]) = [piece]byte(src[from : from+piece : from+piece])
}

// readStrings fills offsets, whose first element is set. The batch usually has room already, so
// only the strings that do not fit are measured before they are copied.
func (d *valueDecoder) readStrings(offsets []int32, indices []uint32) error {
	if d.indexed {
		return d.readIndexedStrings(offsets, indices)
	}
	if d.hasLengths {
		return d.readStringsByLengths(offsets)
	}
	if d.leaf.width == 0 {
		done, used := copyStringsInPieces(d.data.Buf(), offsets, d.plain)
		offsets, d.plain = offsets[done:], d.plain[used:]
	}
	data, err := d.growData(int64(offsets[0]) + plainStringBytes(d.plain, len(offsets)-1, d.leaf.width))
	if err != nil {
		return err
	}
	if d.leaf.width == 0 {
		done, used := copyStringsInPieces(data, offsets, d.plain)
		offsets, d.plain = offsets[done:], d.plain[used:]
	}
	d.plain, err = copyPlainStrings(data, offsets, d.plain, d.leaf.width)
	return err
}

func (d *valueDecoder) readIndexedStrings(offsets []int32, indices []uint32) error {
	done := gatherStringsInPieces(d.data.Buf(), offsets, d.dictionary, d.ends, indices)
	offsets, indices = offsets[done:], indices[done:]
	end := int64(offsets[0])
	for _, index := range indices {
		end += int64(d.ends[index+1] - d.ends[index])
	}
	data, err := d.growData(end)
	if err != nil {
		return err
	}
	gatherStringsInPieces(data, offsets, d.dictionary, d.ends, indices)
	return nil
}

func (d *valueDecoder) readStringsByLengths(offsets []int32) error {
	ends := offsets[1:]
	if len(ends) > len(d.lengths) {
		return errPage
	}
	start := int64(offsets[0])
	end := start
	for i, length := range d.lengths[:len(ends)] {
		if length < 0 {
			return errPage
		}
		end += int64(length)
		ends[i] = int32(end)
	}
	if end-start > int64(len(d.plain)) {
		return errPage
	}
	data, err := d.growData(end)
	if err != nil {
		return err
	}
	copied := copy(data[start:end], d.plain)
	d.lengths, d.plain = d.lengths[len(ends):], d.plain[copied:]
	return nil
}

// growData makes room for strings up to end, and for the pieces of the last one.
func (d *valueDecoder) growData(end int64) ([]byte, error) {
	if end > maxBatchBytes {
		return nil, errTooLarge
	}
	d.lastData = int(end)
	return resize(d.data, int(end)+shortString), nil
}

// gatherStringsInPieces copies strings from a dictionary, which has a piece to spare, for as long as data has room.
func gatherStringsInPieces(data []byte, offsets []int32, dictionary []byte, ends []int32, indices []uint32) (done int) {
	at := int(offsets[0])
	offsets = offsets[1:][:len(indices)]
	data = data[:len(data):len(data)]
	for i, index := range indices {
		from := int(ends[index])
		size := int(ends[int(index)+1]) - from
		if at+size+piece > len(data) {
			return i
		}
		copyPiece(data, at, dictionary, from)
		for copied := piece; copied < size; copied += piece {
			copyPiece(data, at+copied, dictionary, from+copied)
		}
		at += size
		offsets[i] = int32(at)
	}
	return len(indices)
}

// copyStringsInPieces copies PLAIN strings until it nears the end of data or of plain.
// It returns how many, and the bytes that they took in plain.
func copyStringsInPieces(data []byte, offsets []int32, plain []byte) (done, used int) {
	at := int(offsets[0])
	offsets = offsets[1:]
	data, plain = data[:len(data):len(data)], plain[:len(plain):len(plain)]
	for i := range offsets {
		from := used + lengthBytes
		if from > len(plain) {
			return i, used
		}
		size := int(int32(binary.LittleEndian.Uint32(plain[used:from:from])))
		if size < 0 || size > len(plain)-from-2*piece || size > len(data)-at-2*piece {
			return i, used
		}
		copyPiece(data, at, plain, from)
		copyPiece(data, at+piece, plain, from+piece)
		for copied := 2 * piece; copied < size; copied += piece {
			copyPiece(data, at+copied, plain, from+copied)
		}
		at, used = at+size, from+size
		offsets[i] = int32(at)
	}
	return len(offsets), used
}

// plainStringBytes returns the length of the first n strings, or of as many as there are.
func plainStringBytes(plain []byte, n, width int) (total int64) {
	if width > 0 {
		return min(int64(n)*int64(width), int64(len(plain)))
	}
	for at := int64(0); n > 0 && at+lengthBytes <= int64(len(plain)); n-- {
		size := int64(binary.LittleEndian.Uint32(plain[at:]))
		at, total = at+lengthBytes+size, total+size
	}
	return min(total, int64(len(plain)))
}

// copyPlainStrings fills offsets, whose first element is set, and the data that they point into.
func copyPlainStrings(data []byte, offsets []int32, plain []byte, width int) (rest []byte, err error) {
	at := int(offsets[0])
	for i := 1; i < len(offsets); i++ {
		size := width
		if width == 0 {
			if len(plain) < lengthBytes {
				return nil, errPage
			}
			size, plain = int(binary.LittleEndian.Uint32(plain)), plain[lengthBytes:]
		}
		if uint(size) > uint(len(plain)) {
			return nil, errPage
		}
		copyString(data[at:], plain, size)
		plain, at = plain[size:], at+size
		offsets[i] = int32(at)
	}
	return plain, nil
}
