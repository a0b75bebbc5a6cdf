package ipc

import "slices"

// MaxMetadata is the most bytes that a message may have before its body.
const MaxMetadata = maxMetadata

// BodyLength checks a message's metadata, and tells how many bytes of body follow it.
func BodyLength(metadata []byte) (int, error) {
	m, err := parseMessage(slices.Clip(metadata))
	return m.bodyLength, err
}
