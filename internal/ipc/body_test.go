package ipc

import (
	"bytes"
	"errors"
	"io"
	"testing"
)

// A roomReader notes the largest buffer that it was offered.
type roomReader struct {
	io.Reader
	most int
}

func (r *roomReader) Read(p []byte) (int, error) {
	r.most = max(r.most, len(p))
	return r.Reader.Read(p)
}

func TestAClaimTakesNoMemoryBeforeItsBytesCome(t *testing.T) {
	sent := bytes.Repeat([]byte("abc"), 100)
	in := &roomReader{Reader: bytes.NewReader(sent)}
	if _, err := ReadClaimed(in, 1<<30); !errors.Is(err, io.ErrUnexpectedEOF) || in.most > trusted {
		t.Errorf("got %v, with room for %d bytes", err, in.most)
	}
	got, err := readGrowing(bytes.NewReader(sent), len(sent)-1, 7)
	if err != nil || !bytes.Equal(got, sent[:len(sent)-1]) {
		t.Errorf("got %q and %v", got, err)
	}
}
