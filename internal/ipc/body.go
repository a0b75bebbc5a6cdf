package ipc

import (
	"io"
	"slices"
)

// MaxMetadata is the most bytes that a message may have before its body.
const MaxMetadata = maxMetadata

// BodyLength checks a message's metadata, and tells how many bytes of body follow it.
func BodyLength(metadata []byte) (int, error) {
	m, err := parseMessage(slices.Clip(metadata))
	return m.bodyLength, err
}

// ReadClaimed reads as many bytes as a peer has said will follow. It allocates in step with those that arrive.
func ReadClaimed(in io.Reader, n int) ([]byte, error) { return readGrowing(in, n, trusted) }

// readGrowing allocates at most step bytes before any has come.
func readGrowing(in io.Reader, n, step int) (data []byte, err error) {
	for len(data) < n {
		grown := make([]byte, min(n, max(step, 4*len(data))))
		if _, err := io.ReadFull(in, grown[copy(grown, data):]); err != nil {
			return nil, err
		}
		data = grown
	}
	return data, nil
}
