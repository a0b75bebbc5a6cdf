// Package bucket keeps a registry as objects under one prefix of any store.
//
// The policy is holonomy_master_policy.json, and a target's contract is
// <the target in base64url, unpadded>.json. Where the store cannot hold so long
// a name, the contract is sha256.<the target's SHA-256 in hex>.json. Either may hold YAML.
// The versions that a contract has replaced are below history/<its name, without .json>/.
package bucket

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/holonomy-go/holonomy/ports"
)

const (
	policyName       = "holonomy_master_policy.json"
	maxDocumentBytes = 16 << 20
	maxFileNameBytes = 255
	maxKeyBytes      = 1024 // S3's limit on a whole key
)

var errNoTarget = ports.Errorf(ports.ErrInvalid, "a contract is published for a target, and none was given")

// A Registry is a [ports.Registry]. It caches nothing.
//
// Reading from a directory that is missing is [ports.ErrInvalid], since a wrong
// path or a lost mount must not pass for an empty registry. Publishing makes
// the directory: that is how a registry begins.
type Registry struct {
	store ports.ObjectStore
	root  ports.Location
}

// New returns the registry that is kept below root.
func New(store ports.ObjectStore, root ports.Location) *Registry { return &Registry{store, root} }

// Contract implements [ports.Registry].
func (r *Registry) Contract(ctx context.Context, target string) (document []byte, err error) {
	for _, name := range r.contractNames(target) {
		if document, err = r.read(ctx, name); !errors.Is(err, ports.ErrNotFound) {
			break
		}
	}
	return document, err
}

// PublishContract implements [ports.Registry].
func (r *Registry) PublishContract(ctx context.Context, target string, document []byte) error {
	if target == "" {
		return errNoTarget
	}
	names := r.contractNames(target)
	err := r.write(ctx, names[0], document)
	// A store that keeps objects as files, as SeaweedFS does, refuses the long name.
	// The other is of use only if no document under the first would hide it.
	if len(names) > 1 && errors.Is(err, ports.ErrInvalid) {
		if _, absent := r.read(ctx, names[0]); errors.Is(absent, ports.ErrNotFound) {
			return r.write(ctx, names[1], document)
		}
	}
	return err
}

// Policy implements [ports.Registry].
func (r *Registry) Policy(ctx context.Context) ([]byte, error) { return r.read(ctx, policyName) }

// PublishPolicy implements [ports.Registry].
func (r *Registry) PublishPolicy(ctx context.Context, document []byte) error {
	return r.write(ctx, policyName, document)
}

// contractNames returns the names that a contract may have, the one to publish
// first. A bucket that was copied from a directory has that directory's names.
func (r *Registry) contractNames(target string) []string {
	plain := base64.RawURLEncoding.EncodeToString([]byte(target)) + ".json"
	// The first dot keeps these apart from every plain name.
	hashed := fmt.Sprintf("sha256.%x.json", sha256.Sum256([]byte(target)))
	switch {
	case len(plain) <= maxFileNameBytes:
		return []string{plain}
	case r.root.Scheme == "file", len(r.root.Join(plain).Path[1:]) > maxKeyBytes:
		return []string{hashed}
	}
	return []string{plain, hashed}
}

func (r *Registry) read(ctx context.Context, name string) ([]byte, error) {
	_, document, err := r.readObject(ctx, name)
	return document, err
}

func (r *Registry) readObject(ctx context.Context, name string) (ports.Object, []byte, error) {
	at := r.root.Join(name)
	object, document, err := r.store.ReadTail(ctx, at, maxDocumentBytes)
	if errors.Is(err, ports.ErrNotFound) {
		if err := r.checkDirectory(); err != nil {
			return object, nil, err
		}
	}
	switch {
	case err != nil:
		return object, nil, fmt.Errorf("reading the registry %s: %w", r.root, err)
	case object.Size > maxDocumentBytes:
		return object, nil, tooLarge(at)
	}
	return object, document, nil
}

// checkDirectory asks the system, because a store reports a missing bucket but
// cannot tell a missing directory from an empty one.
func (r *Registry) checkDirectory() error {
	if r.root.Scheme != "file" {
		return nil
	}
	dir := r.root.FilePath()
	switch info, err := os.Stat(dir); {
	case errors.Is(err, fs.ErrNotExist):
		return ports.Errorf(errors.Join(ports.ErrInvalid, fs.ErrNotExist),
			"the registry directory %s does not exist; create it, or correct policy.central_bucket", dir)
	case err != nil:
		return ports.Errorf(ports.ErrInvalid, "the registry directory cannot be used: %w; correct policy.central_bucket", err)
	case !info.IsDir():
		return ports.Errorf(ports.ErrInvalid, "the registry %s is a file; set policy.central_bucket to a directory", dir)
	}
	return nil
}

func (r *Registry) write(ctx context.Context, name string, document []byte) error {
	return r.upload(name, document, func(at ports.Location) (ports.Upload, error) {
		return r.store.Create(ctx, at, ports.CreateOptions{})
	})
}

func (r *Registry) upload(name string, document []byte, create func(ports.Location) (ports.Upload, error)) error {
	at := r.root.Join(name)
	if len(document) > maxDocumentBytes {
		return tooLarge(at)
	}
	upload, err := create(at)
	if err == nil {
		if _, err = upload.Write(document); err == nil {
			err = upload.Commit()
		}
		err = errors.Join(err, upload.Abort())
	}
	if err != nil {
		return fmt.Errorf("publishing to the registry %s: %w", r.root, err)
	}
	return nil
}

func tooLarge(at ports.Location) error {
	return ports.Errorf(ports.ErrInvalid, "the registry's document %s is larger than the limit of %d MiB", at, maxDocumentBytes>>20)
}
