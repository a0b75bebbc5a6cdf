package ipc

import (
	"slices"

	arrowipc "github.com/apache/arrow-go/v18/arrow/ipc"
)

// MaxMetadata is the most bytes that a message may have before its body.
const MaxMetadata = maxMetadata

// Body checks a message's metadata, and tells how many bytes of body follow it. Only the body of a
// batch is done with when its batch is: a [Decoder] keeps that of a dictionary.
func Body(metadata []byte) (length int, isBatch bool, err error) {
	m, err := parseMessage(slices.Clip(metadata))
	if err != nil {
		return 0, false, err
	}
	return m.bodyLength, m.kind == arrowipc.MessageRecordBatch, nil
}
