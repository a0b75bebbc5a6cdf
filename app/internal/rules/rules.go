// Package rules fetches the contract and the policy that apply to an operation: from
// the registry, the caller or the working directory. What they mean is decided in domain.
package rules

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/ports"
)

// A Finder serves one operation, and asks the registry about each name only once.
// It is safe for concurrent use, and its functions must be.
type Finder struct {
	// Registry may be nil.
	Registry ports.Registry
	// PolicyKey, if set, must have signed the policy. Sequences is then needed too.
	PolicyKey ed25519.PublicKey
	Sequences ports.SequenceStore
	Now       func() time.Time
	// Dir is the caller's working directory, and LoadContract reads a file there.
	Dir          string
	LoadContract func(path string) (*contract.Contract, error)
	// WithoutLinks gives a location's other name, so that a link is not a way round a contract.
	WithoutLinks func(ports.Location) ports.Location
	Warn         func(string)

	answers sync.Map // by name, a function that returns the registry's answer
}

// Registered returns the registry's contract for a location, which was typed so, or nil.
func (f *Finder) Registered(ctx context.Context, at ports.Location, typed string) (*contract.Contract, error) {
	if f.Registry == nil {
		return nil, nil
	}
	names := slices.Concat(contract.RegistryTargets(f.WithoutLinks(at), ""), contract.RegistryTargets(at, typed))
	for _, name := range names {
		c, err := f.lookUp(ctx, name)
		if c != nil || err != nil {
			return c, err
		}
	}
	return nil, nil
}

// lookUp gives the files of a dataset one answer for each parent that they share.
func (f *Finder) lookUp(ctx context.Context, name string) (*contract.Contract, error) {
	answer, _ := f.answers.LoadOrStore(name, sync.OnceValues(func() (*contract.Contract, error) {
		document, err := f.Registry.Contract(ctx, name)
		return parseRegistered(document, err, contract.Parse, "the registry's contract for "+name)
	}))
	return answer.(func() (*contract.Contract, error))()
}

func parseRegistered[T any](document []byte, err error, parse func([]byte) (*T, error), what string) (*T, error) {
	if errors.Is(err, ports.ErrNotFound) {
		return nil, nil
	}
	var parsed *T
	if err == nil {
		parsed, err = parse(document)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", what, err)
	}
	return parsed, nil
}

// Contract finds the contract for a write to at, which may be nowhere.
func (f *Finder) Contract(
	ctx context.Context, at *ports.Location, typed string, passed *contract.Contract,
) (contract.Resolution, error) {
	found, err := contract.Resolve(contract.Sources{
		Registry: func() (*contract.Contract, error) {
			if at == nil {
				return nil, nil
			}
			return f.Registered(ctx, *at, typed)
		},
		Caller:           passed,
		WorkingDirectory: f.InWorkingDirectory,
	})
	if err == nil && found.Overrode {
		f.Warn(fmt.Sprintf(
			"the registry's contract %q governs this target, so the different one that was passed is ignored",
			found.Contract.Name))
	}
	if err != nil {
		return found, err
	}
	// The one that was passed may differ from the registry's only in what is not enforced.
	for _, warning := range slices.Compact([]string{found.Contract.Warning(), passed.Warning()}) {
		if warning != "" {
			f.Warn(warning)
		}
	}
	return found, nil
}

// InWorkingDirectory returns the contract that lies there, or nil. JSON wins over YAML.
func (f *Finder) InWorkingDirectory() (found *contract.Contract, err error) {
	stem := strings.TrimSuffix(contract.FileName, ".json")
	var used string
	for _, name := range []string{contract.FileName, stem + ".yaml", stem + ".yml"} {
		c, err := f.LoadContract(filepath.Join(f.Dir, name))
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case found != nil:
			f.Warn(fmt.Sprintf("the working directory has %s, so %s is ignored; keep one", used, name))
		case err != nil:
			return nil, err
		default:
			found, used = c, name
		}
	}
	return found, nil
}
