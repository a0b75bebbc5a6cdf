package ipc

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/holonomy-go/holonomy/internal/remedy"
	"github.com/holonomy-go/holonomy/ports"
)

const (
	fileMagic    = "ARROW1"
	continuation = "\xff\xff\xff\xff"

	maxMetadata = 64 << 20
	// maxBody bounds one batch, both as it is stored and once it is decompressed.
	maxBody = 1<<31 - 1
	// trusted is how much is allocated for bytes that may never come.
	trusted = 16 << 20
)

// frames cuts its input into messages. A file is read as the stream inside it.
type frames struct {
	source io.Reader
	in     *bufio.Reader
	offset int64
	isFile bool

	seeker       io.Seeker // nil for a pipe
	origin, size int64     // where the data starts in seeker, and how long it is
}

func newFrames(r io.Reader) *frames {
	f := &frames{source: r, in: bufio.NewReader(r)}
	if s, ok := r.(io.Seeker); ok {
		if origin, err := s.Seek(0, io.SeekCurrent); err == nil {
			f.seeker, f.origin = s, origin
		}
	}
	return f
}

func (f *frames) seek(offset int64) error {
	if _, err := f.seeker.Seek(f.origin+offset, io.SeekStart); err != nil {
		return fmt.Errorf("reading the Arrow data: %w", err)
	}
	f.in.Reset(f.source)
	f.offset = offset
	return nil
}

// next returns a checked message, or io.EOF if the data ends as it should.
func (f *frames) next() (message, error) {
	read := f.metadata
	if f.offset == 0 {
		read = f.firstMetadata
	}
	metadata, err := read()
	if err != nil {
		return message{}, err
	}
	m, err := parseMessage(metadata)
	if err != nil {
		return m, err
	}
	if m.body, err = f.read(m.bodyLength); err != nil {
		return m, err
	}
	return m, m.checkBody()
}

func (f *frames) firstMetadata() ([]byte, error) {
	if f.seeker != nil {
		if end, err := f.seeker.Seek(0, io.SeekEnd); err == nil {
			f.size = end - f.origin
		}
		if err := f.seek(0); err != nil {
			return nil, err
		}
	}
	head, err := f.in.Peek(8)
	if err != nil {
		return nil, readError(err)
	}
	if f.isFile = bytes.HasPrefix(head, []byte(fileMagic)); !f.isFile {
		// Before Arrow 0.15 a stream began with the bare length of its schema.
		if n := binary.LittleEndian.Uint32(head); string(head[:4]) != continuation && (n == 0 || n > maxMetadata) {
			err := ports.Errorf(ports.ErrCorrupt,
				"the input does not begin as an Arrow file or stream does; if it has another format, give that")
			return nil, remedy.With(err, remedy.Format)
		}
		return f.metadata()
	}
	// Writers pad the magic to their alignment, which can be 64 bytes.
	for f.offset == 0 || f.offset < 64 && binary.LittleEndian.Uint64(head) == 0 {
		if _, err := f.read(8); err != nil {
			return nil, err
		}
		if head, err = f.in.Peek(8); err != nil {
			return nil, readError(err)
		}
	}
	if binary.LittleEndian.Uint32(head) == 4 {
		return f.bareSchema()
	}
	return f.metadata()
}

// bareSchema reads the schema of a file from Polars, which has no length before
// it. It ends at the next marker, whose bytes are not text and not an offset.
func (f *frames) bareSchema() ([]byte, error) {
	var schema []byte
	for len(schema) < maxMetadata {
		word, err := f.in.Peek(4)
		if err != nil {
			return nil, readError(err)
		}
		if string(word) == continuation {
			return slices.Clip(schema), nil
		}
		if word, err = f.read(8); err != nil {
			return nil, err
		}
		schema = append(schema, word...)
	}
	return nil, damaged("its schema has no end")
}

func (f *frames) metadata() ([]byte, error) {
	word, err := f.read(4)
	if err == nil && string(word) == continuation {
		word, err = f.read(4)
	}
	if err != nil {
		return nil, err
	}
	switch n := binary.LittleEndian.Uint32(word); {
	case n == 0:
		return nil, f.end()
	case n > maxMetadata:
		return nil, damaged("a message claims more than %d MiB of metadata", maxMetadata>>20)
	default:
		return f.read(int(n))
	}
}

// end checks what follows the end marker, where more rows would go unnoticed.
func (f *frames) end() error {
	rest, err := io.ReadAll(io.LimitReader(f.in, maxMetadata))
	if err != nil {
		return readError(err)
	}
	if !f.isFile {
		if len(bytes.Trim(rest, "\x00")) > 0 {
			return ports.Errorf(ports.ErrCorrupt, "the Arrow stream has more data after its end marker; send one stream at a time")
		}
		return io.EOF
	}
	footer := len(rest) - len(fileMagic) - 4
	if footer < 0 || !bytes.HasSuffix(rest, []byte(fileMagic)) {
		return damaged("the file is cut short in its footer")
	}
	if padding := footer - int(binary.LittleEndian.Uint32(rest[footer:])); padding < 0 || padding >= 64 {
		return damaged("the file's footer does not follow its last batch")
	}
	return io.EOF
}

// read allocates in step with the bytes that arrive, unless they are known to be there.
func (f *frames) read(n int) ([]byte, error) {
	step := trusted
	if f.offset+int64(n) <= f.size {
		step = n
	}
	data, err := readGrowing(f.in, n, step)
	if err != nil {
		return nil, readError(err)
	}
	f.offset += int64(n)
	return data, nil
}

func readError(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return ports.Errorf(ports.ErrCorrupt, "the Arrow data is cut short before its end marker; check that its writer finished and closed it")
	}
	return fmt.Errorf("reading the Arrow data: %w", err)
}
