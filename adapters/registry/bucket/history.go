package bucket

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/holonomy-go/holonomy/ports"
)

const mostAttempts = 20

// A stored is a target's document, as it was read.
type stored struct {
	name     string
	object   ports.Object
	document []byte // nil if there is none
}

// UpdateContract implements [ports.ContractUpdater]. Rivals are kept apart only
// if the store honours [ports.CreateOptions.IfAbsent] and is a [ports.Replacer].
func (r *Registry) UpdateContract(
	ctx context.Context, target string, update func(current []byte) ([]byte, error),
) (kept string, err error) {
	if target == "" {
		return "", errNoTarget
	}
	for range mostAttempts {
		current, err := r.current(ctx, target)
		if err != nil {
			return "", err
		}
		document, err := update(current.document)
		if err != nil || bytes.Equal(document, current.document) {
			return "", err
		}
		kept, err := r.keep(ctx, target, current)
		if err != nil {
			return "", err
		}
		err = r.replace(ctx, target, current, document)
		if !errors.Is(err, ports.ErrChanged) && !errors.Is(err, ports.ErrExists) {
			return kept, err
		}
	}
	return "", ports.Errorf(ports.ErrChanged,
		"others published a contract for %s first, %d times in a row; try again", target, mostAttempts)
}

func (r *Registry) current(ctx context.Context, target string) (stored, error) {
	names := r.contractNames(target)
	for _, name := range names {
		object, document, err := r.readObject(ctx, name)
		if err == nil {
			return stored{name, object, append([]byte{}, document...)}, nil
		}
		// Publishing makes a directory that is missing.
		if !errors.Is(err, ports.ErrNotFound) && !errors.Is(err, fs.ErrNotExist) {
			return stored{}, err
		}
	}
	return stored{name: names[0]}, nil
}

// keep copies a document to the history, under a name that rivals agree on, and returns its location.
func (r *Registry) keep(ctx context.Context, target string, current stored) (string, error) {
	names := r.contractNames(target)
	shortest := names[len(names)-1]
	if isHashed(shortest) {
		if err := r.write(ctx, targetNote(shortest), []byte(target)); err != nil {
			return "", err
		}
	}
	if current.document == nil {
		return "", nil
	}
	published := current.object.Modified.UTC().Format("20060102T150405.000Z")
	sum := sha256.Sum256(current.document)
	name := fmt.Sprintf("%s%s-%x.json", historyOf(shortest), published, sum[:8])
	return r.root.Join(name).String(), r.write(ctx, name, current.document)
}

func historyOf(name string) string { return "history/" + strings.TrimSuffix(name, ".json") + "/" }

// targetNote is the object that says which target a hashed name stands for.
func targetNote(name string) string { return historyOf(name) + "target" }

func isHashed(name string) bool { return strings.HasPrefix(name, "sha256.") }

func (r *Registry) replace(ctx context.Context, target string, current stored, document []byte) error {
	err := r.upload(current.name, document, func(at ports.Location) (ports.Upload, error) {
		if current.document == nil {
			return r.store.Create(ctx, at, ports.CreateOptions{IfAbsent: true})
		}
		replacer, ok := r.store.(ports.Replacer)
		if !ok {
			return nil, errors.ErrUnsupported
		}
		return replacer.CreateReplacement(ctx, at, current.object.Version)
	})
	if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, ports.ErrInvalid) { // the condition, or the long name
		return r.PublishContract(ctx, target, document)
	}
	return err
}
