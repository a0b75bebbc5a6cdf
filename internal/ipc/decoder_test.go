package ipc

import (
	"bytes"
	"strings"
	"testing"

	arrowipc "github.com/apache/arrow-go/v18/arrow/ipc"
)

// cutSample returns the messages of a stream: a schema, a dictionary and a batch.
func cutSample(t testing.TB) (sent []message) {
	batch := sample(t)
	var stream bytes.Buffer
	write(t, arrowipc.NewWriter(&stream, arrowipc.WithSchema(batch.Schema())), batch)
	frames := newFrames(&stream)
	for range 3 {
		m, err := frames.next()
		if err != nil {
			t.Fatal(err)
		}
		sent = append(sent, m)
	}
	return sent
}

// FuzzDecoder replaces one message of a stream.
func FuzzDecoder(f *testing.F) {
	sent := cutSample(f)
	for place, m := range sent {
		f.Add(place, m.metadata, m.body)
		f.Add(place, m.metadata[:len(m.metadata)/2], m.body)
		f.Add(place, m.metadata, m.body[:len(m.body)/2])
	}
	f.Fuzz(func(t *testing.T, place int, metadata, body []byte) {
		var d Decoder
		defer d.Close()
		for i, m := range sent {
			if i == place {
				m = message{metadata: metadata, body: body}
			}
			batch, err := d.Decode(m.metadata, m.body)
			if err != nil {
				if strings.Contains(err.Error(), "MARKER") && !bytes.Contains(metadata, []byte("MARKER")) {
					t.Errorf("an error quotes a value: %v", err)
				}
				return
			}
			if batch != nil {
				batch.Release()
			}
		}
	})
}
