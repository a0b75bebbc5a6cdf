package flight

import (
	"bytes"
	"testing"
)

func FuzzPlainReader(f *testing.F) {
	f.Add(append(plainFrame(markerNote, []byte("sync")), plainFrame(markerArrow, nil)...))
	f.Add(plainFrame(markerArrow, []byte("\x04\x00\x00\x00garbage")))
	f.Fuzz(func(t *testing.T, sent []byte) {
		r, taken := plainReader{bytes.NewReader(sent)}, 0
		for data, err := r.next(); err == nil; data, err = r.next() {
			taken += 8 + len(data.AppMetadata) + len(data.DataHeader) + len(data.DataBody)
			if taken > len(sent) {
				t.Fatalf("%d bytes came of %d", taken, len(sent))
			}
		}
	})
}
