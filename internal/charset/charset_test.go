package charset

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"testing"
	"testing/iotest"
	"unicode/utf16"

	"golang.org/x/text/encoding"
)

func TestDecode(t *testing.T) {
	for data, want := range map[string]string{
		"": "", "a": "a", "a\xff": "a\xff", Mark + "a\ufffd": "a\ufffd",
		"\xff\xfe": "", "\xff\xfea\x00\xfd\xff": "a\ufffd", "\xfe\xff\x00a\xff\xfd": "a\ufffd",
	} {
		if got, err := Decode([]byte(data)); string(got) != want || err != nil {
			t.Errorf("%q: got %q and %v", data, got, err)
		}
	}
}

// FuzzUTF16 wants the text that was encoded, or else ErrHalf, however the bytes arrive.
func FuzzUTF16(f *testing.F) {
	for _, seed := range []string{
		"a\x00", "a", "\x3d\xd8\x00\xde", "\x3d\xd8", "\x3d\xd8a\x00", "\x00\xde\x00\xde", "\xfd\xff\x00\xde",
		"a\xfd\xffa\x00\xd8",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		units := make([]uint16, len(body)/2)
		for i := range units {
			units[i] = binary.LittleEndian.Uint16(body[2*i:])
		}
		want := utf16.Decode(units)
		whole := len(body)%2 == 0 && slices.Equal(utf16.Encode(want), units)
		data := append([]byte("\xff\xfe"), body...)
		got, err := Decode(data)
		if errors.Is(err, ErrHalf) == whole || whole && string(got) != string(want) {
			t.Errorf("got %q and %v", got, err)
		}
		got, err = io.ReadAll(NewReader(iotest.OneByteReader(bytes.NewReader(data)), encoding.Nop))
		if err != nil || bytes.Contains(got, []byte(Half)) == whole {
			t.Errorf("a byte at a time, got %q and %v", got, err)
		}
	})
}
