package flight

import (
	"encoding/binary"
	"io"

	"github.com/apache/arrow-go/v18/arrow/flight"

	"github.com/holonomy-go/holonomy/internal/ipc"
	"github.com/holonomy-go/holonomy/ports"
)

// A frame of the plain protocol is a marker, a length of four bytes, and that many bytes.
const (
	markerGet   = "GET "
	markerPut   = "PUT "
	markerNote  = "NOTE"
	markerArrow = "\xff\xff\xff\xff" // Arrow's own, whose frame the message's body follows
)

func plainFrame(marker string, text []byte) []byte {
	prefix := binary.LittleEndian.AppendUint32([]byte(marker), uint32(len(text)))
	return append(prefix, text...)
}

// A plainReader cuts what a client sends into Flight's messages.
type plainReader struct{ in io.Reader }

// frame returns [io.EOF] if the client has ended its side.
func (r plainReader) frame() (marker string, text []byte, err error) {
	var prefix [8]byte
	if _, err := io.ReadFull(r.in, prefix[:]); err != nil {
		return "", nil, err
	}
	length := binary.LittleEndian.Uint32(prefix[4:])
	if length > ipc.MaxMetadata {
		return "", nil, ports.Errorf(ports.ErrInvalid, "a frame claims more than %d MiB", ipc.MaxMetadata>>20)
	}
	text, err = ipc.ReadClaimed(r.in, int(length))
	return string(prefix[:4]), text, err
}

// next returns the next message of a put.
func (r plainReader) next() (*flight.FlightData, error) {
	marker, text, err := r.frame()
	switch {
	case err != nil:
		return nil, err
	case marker == markerNote:
		return &flight.FlightData{AppMetadata: text}, nil
	case marker != markerArrow:
		return nil, ports.Errorf(ports.ErrInvalid, "a frame of a write is neither a command nor Arrow data")
	case len(text) == 0: // the end of one IPC stream, which commits nothing
		return &flight.FlightData{}, nil
	}
	length, err := ipc.BodyLength(text)
	if err != nil { // the fault is in the request, and not in a stored file
		return nil, ports.Errorf(ports.ErrInvalid, "%v", err)
	}
	body, err := ipc.ReadClaimed(r.in, length)
	return &flight.FlightData{DataHeader: text, DataBody: body}, err
}
