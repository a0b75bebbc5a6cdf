package source

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"

	"github.com/holonomy-go/holonomy/internal/charset"
	"github.com/holonomy-go/holonomy/internal/remedy"
	"github.com/holonomy-go/holonomy/ports"
)

const (
	// blockSize is how much text one goroutine parses at a time.
	blockSize = 1 << 20
	// maxRow bounds the text of a row, without its line break.
	maxRow = 64 << 20
)

// encodingNamed returns encoding.Nop for UTF-8, whose decoder would replace bad
// bytes that have to be reported.
func encodingNamed(name string) (encoding.Encoding, error) {
	if name == "" {
		return encoding.Nop, nil
	}
	e, err := htmlindex.Get(name)
	if err != nil {
		err := ports.Errorf(ports.ErrInvalid,
			"unknown encoding %q; give a name such as utf-8, utf-16le, windows-1252, latin1 or shift_jis", name)
		return nil, remedy.With(err, remedy.Encoding)
	}
	if e == unicode.UTF8 {
		return encoding.Nop, nil
	}
	return e, nil
}

var notText = map[string]error{
	"PAR1\x15":         remedy.New("a Parquet file; give the format parquet", remedy.FormatParquet),
	"ARROW1\x00":       remedy.New("an Arrow file; give the format arrow", remedy.FormatArrow),
	"\xff\xff\xff\xff": remedy.New("an Arrow stream; give the format arrow", remedy.FormatArrow),
	"PK\x03\x04":       errors.New("a zip archive or a spreadsheet; unpack it, or save it as CSV"),
	"\x28\xb5\x2f\xfd": errors.New("compressed with zstd; decompress it first"),
}

// decode returns the text that r holds, as UTF-8.
func decode(caller callerReader, e encoding.Encoding) (r io.Reader, err error) {
	in := bufio.NewReaderSize(caller, 64<<10)
	magic, err := in.Peek(8)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	for prefix, what := range notText {
		if strings.HasPrefix(string(magic), prefix) {
			return nil, ports.Errorf(ports.ErrInvalid, "the input is not text but %w", what)
		}
	}
	if r = in; bytes.HasPrefix(magic, []byte{0x1f, 0x8b}) {
		if r, err = gzip.NewReader(in); err != nil {
			return nil, blame(err)
		}
	}
	return charset.NewReader(r, e), nil
}

// callerReader marks the errors of the caller's reader, to tell them from gzip's,
// and leaves that reader alone once closed is.
type callerReader struct {
	io.Reader
	closed <-chan struct{}
}

type callerError struct{ error }

func (e callerError) Unwrap() error { return e.error }

func (r callerReader) Read(p []byte) (int, error) {
	select {
	case <-r.closed:
		return 0, callerError{io.ErrClosedPipe}
	default:
	}
	n, err := r.Reader.Read(p)
	if err == nil || err == io.EOF { //nolint:errorlint // only the bare one is the end
		return n, err
	}
	if errors.Is(err, io.EOF) { // a dropped connection must not pass for the end of the rows
		err = fmt.Errorf("%v: %w", err, io.ErrUnexpectedEOF) //nolint:errorlint // it must no longer be io.EOF
	}
	return n, callerError{fmt.Errorf("reading the input: %w", err)}
}

func blame(err error) error {
	if errors.As(err, new(callerError)) {
		return err
	}
	return ports.Errorf(ports.ErrCorrupt, "the gzip data is damaged or cut short (%v); copy it again", err)
}

var errLongRow = errors.New("a row is too long")

// An input is a window on the text, which starts at a row.
type input struct {
	r     io.Reader
	size  int
	text  []byte
	ended bool
	spare chan []byte // buffers that have been parsed
}

// grow reads on, until the window is a block long or twice as long as it was.
func (in *input) grow() error {
	const limit = maxRow + len("\r\n") + 1 // a line break is known by what follows it
	if len(in.text) >= limit {
		return errLongRow
	}
	want := in.size
	if len(in.text) > want/2 {
		want = min(2*len(in.text), limit)
	}
	if cap(in.text) < want {
		in.text = append(make([]byte, 0, want), in.text...)
	}
	for len(in.text) < want && !in.ended {
		n, err := in.r.Read(in.text[len(in.text):want])
		in.text = in.text[:len(in.text)+n]
		if in.ended = err == io.EOF; err != nil && !in.ended {
			return blame(err)
		}
	}
	return nil
}

// block returns the next whole rows, or io.EOF. whole says how much of a text they are.
func (in *input) block(whole func([]byte) int) ([]byte, error) {
	for {
		if in.ended {
			block := in.text
			if in.text = nil; len(block) == 0 {
				return nil, io.EOF
			}
			return block, nil
		}
		if n := whole(in.text); n > 0 {
			block := in.text[:n]
			in.text = append(in.buffer(), in.text[n:]...)
			return block, nil
		}
		if err := in.grow(); err != nil {
			return nil, err
		}
	}
}

func (in *input) buffer() []byte {
	select {
	case b := <-in.spare:
		return b[:0]
	default:
		return make([]byte, 0, in.size)
	}
}

func (in *input) recycle(block []byte) {
	if cap(block) == in.size {
		select {
		case in.spare <- block:
		default:
		}
	}
}
