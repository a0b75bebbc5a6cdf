package flight

import (
	"bytes"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

func FuzzPlainReader(f *testing.F) {
	f.Add(append(plainFrame(markerNote, []byte("sync")), plainFrame(markerArrow, nil)...))
	f.Add(plainFrame(markerArrow, []byte("\x04\x00\x00\x00garbage")))
	schema := arrow.NewSchema([]arrow.Field{{Name: "id", Type: arrow.PrimitiveTypes.Int64}}, nil)
	batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, bytes.NewBufferString(`[{"id": 1}]`))
	if err != nil {
		f.Fatal(err)
	}
	var stream bytes.Buffer
	if err := ipc.NewWriter(&stream, ipc.WithSchema(schema)).Write(batch); err != nil {
		f.Fatal(err)
	}
	f.Add(stream.Bytes())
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
