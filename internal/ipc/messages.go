package ipc

import (
	"errors"
	"io"

	arrowipc "github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/holonomy-go/holonomy/ports"
)

// maxHeld bounds the batches that wait for a dictionary on input that cannot seek.
const maxHeld = 256 << 20

// messages feeds Arrow's decoder. A file may keep its dictionaries anywhere, and
// the decoder wants them first, so batches wait until every dictionary has come.
type messages struct {
	frames  *frames
	missing map[int64]bool // the dictionaries that are still to come
	err     error          // what ended the input, before Arrow rewords it

	held      []message // the waiting batches, if the input cannot seek
	heldBytes int
	rewind    int64 // where they start, if it can
	scanned   int64 // dictionaries before this offset have been passed on
}

func (m *messages) Retain()  {}
func (m *messages) Release() {}

func (m *messages) Message() (*arrowipc.Message, error) {
	next, err := m.next()
	if err != nil {
		m.err = err
		return nil, err
	}
	return arrowipc.NewMessage(memory.NewBufferBytes(next.metadata), memory.NewBufferBytes(next.body)), nil
}

func (m *messages) next() (message, error) {
	if len(m.missing) == 0 && len(m.held) > 0 {
		next := m.held[0]
		m.held[0], m.held = message{}, m.held[1:]
		return next, nil
	}
	if len(m.missing) == 0 && m.rewind > 0 {
		m.scanned = m.frames.offset
		if err := m.frames.seek(m.rewind); err != nil {
			return message{}, err
		}
		m.rewind = 0
	}
	for {
		start := m.frames.offset
		next, err := m.frames.next()
		switch {
		case errors.Is(err, io.EOF) && (m.rewind > 0 || len(m.held) > 0):
			return next, damaged("a dictionary is missing")
		case err != nil:
			return next, err
		case next.kind == arrowipc.MessageSchema:
			for _, id := range next.dictionaries {
				m.missing[id] = true
			}
			return next, nil
		case next.kind == arrowipc.MessageDictionaryBatch:
			if start >= m.scanned {
				delete(m.missing, next.dictionaries[0])
				return next, nil
			}
		case len(m.missing) == 0:
			return next, nil
		default:
			if err := m.postpone(next, start); err != nil {
				return next, err
			}
		}
	}
}

func (m *messages) postpone(batch message, start int64) error {
	if m.frames.seeker != nil {
		if m.rewind == 0 {
			m.rewind = start
		}
		return nil
	}
	m.held = append(m.held, batch)
	if m.heldBytes += len(batch.metadata) + len(batch.body); m.heldBytes > maxHeld {
		return ports.Errorf(ports.ErrInvalid, "the Arrow file has more than %d MiB of batches before its dictionaries, "+
			"so it cannot be read from a pipe; name the file itself, or send an Arrow stream", maxHeld>>20)
	}
	return nil
}
