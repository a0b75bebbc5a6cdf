// Package disk has the two things that the Engine asks of the local disk itself,
// and not of a store: a document that the user named, and where a link leads.
package disk

import (
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"

	"github.com/holonomy-go/holonomy/ports"
)

// Load reads and parses a contract or a policy, from a pipe too.
func Load[T any](name string, parse func([]byte) (*T, error)) (*T, error) {
	data, err := readDocument(name)
	if err != nil {
		return nil, err
	}
	document, err := parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return document, nil
}

func readDocument(name string) ([]byte, error) {
	f, err := os.Open(name)
	if err != nil {
		return nil, ports.Errorf(ports.ErrInvalid, "%w", err)
	}
	defer func() { _ = f.Close() }()
	const aboveTheParsersLimit = 64 << 20
	data, err := io.ReadAll(io.LimitReader(f, aboveTheParsersLimit))
	if err != nil {
		return nil, ports.Errorf(ports.ErrInvalid, "%w", err)
	}
	return data, nil
}

// WithoutLinks follows symbolic links as far as a local path exists, so that a
// link is not a way round a contract. The working directory may be one.
func WithoutLinks(at ports.Location) ports.Location {
	if at.Scheme != "file" {
		return at
	}
	for existing := at; ; existing.Path = path.Dir(existing.Path) {
		if resolved, ok := resolve(existing, at.Path[len(existing.Path):]); ok {
			if !at.IsDir() {
				resolved.Path = path.Clean(resolved.Path)
			}
			return resolved
		}
		if existing.Path == "/" {
			return at
		}
	}
}

func resolve(existing ports.Location, rest string) (resolved ports.Location, ok bool) {
	name, err := filepath.EvalSymlinks(existing.FilePath())
	if err != nil {
		return resolved, false
	}
	resolved, err = ports.ParseLocation(name+"/"+rest, "")
	return resolved, err == nil
}
