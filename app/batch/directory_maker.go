package batch

import (
	"context"

	"github.com/holonomy-go/holonomy/app/internal/objects"
	"github.com/holonomy-go/holonomy/ports"
)

// A directoryMaker makes a file's directory before it begins the file. A disk keeps an unfinished file in the
// nearest directory that exists. For a new quarantine that is outside it, where no rerun and no erasure looks.
type directoryMaker struct{ ports.ObjectStore }

func (m directoryMaker) Create(ctx context.Context, at ports.Location, opts ports.CreateOptions) (ports.Upload, error) {
	marker := at
	marker.Path += "-begun"
	if err := objects.Put(ctx, m.ObjectStore, marker, nil, ports.CreateOptions{}); err != nil {
		return nil, err
	}
	_ = m.Delete(ctx, marker) // else the next load that succeeds does it
	return m.ObjectStore.Create(ctx, at, opts)
}
