package source

import (
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"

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

// callerReader marks the errors of the caller's reader, to tell them from a decompressor's,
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
			return err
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
