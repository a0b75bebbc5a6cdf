package objects

import (
	"context"
	"errors"

	"github.com/holonomy-go/holonomy/ports"
)

// Put stores a small object, whole or not at all.
func Put(
	ctx context.Context, store ports.ObjectStore, at ports.Location, content []byte, opts ports.CreateOptions,
) error {
	upload, err := store.Create(ctx, at, opts)
	if err != nil {
		return err
	}
	_, err = upload.Write(content)
	if err == nil {
		err = upload.Commit()
	}
	return errors.Join(err, upload.Abort())
}
