package rewrite

import (
	"context"
	"slices"

	"github.com/holonomy-go/holonomy/app/internal/datafile"
)

const (
	windowBytes = 256 << 10
	// windowCount is one for each kind of index, since a chunk takes one of each from three places.
	windowCount = 3
)

// windows read a file's page indexes and Bloom filters, with many small ones to a request.
type windows struct {
	ctx  context.Context
	file *datafile.File
	held []window // the one that was used longest ago first
}

type window struct {
	start int64
	data  []byte
}

// fetch is a [parquet.Fetch].
func (w *windows) fetch(offset int64, p []byte) error {
	if len(p) >= windowBytes {
		return w.file.Read(w.ctx, offset, p)
	}
	i := slices.IndexFunc(w.held, func(held window) bool {
		return held.start <= offset && offset+int64(len(p)) <= held.start+int64(len(held.data))
	})
	var used window
	if i >= 0 {
		used = w.held[i]
		w.held = slices.Delete(w.held, i, i+1)
	} else {
		used = window{offset, make([]byte, max(int64(len(p)), min(windowBytes, w.file.Size-offset)))}
		if err := w.file.Read(w.ctx, offset, used.data); err != nil {
			return err
		}
	}
	w.held = append(w.held[max(0, len(w.held)-windowCount+1):], used)
	copy(p, used.data[offset-used.start:])
	return nil
}
