package app

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"

	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/policy"
	"github.com/holonomy-go/holonomy/ports"
)

// LoadContract reads a contract from a local file.
func LoadContract(path string) (*contract.Contract, error) { return load(path, contract.Parse) }

// LoadPolicy reads a policy from a local file.
func LoadPolicy(path string) (*policy.Policy, error) { return load(path, policy.Parse) }

func load[T any](path string, parse func([]byte) (*T, error)) (*T, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, ports.Errorf(ports.ErrInvalid, "%w", err)
	}
	defer func() { _ = f.Close() }()
	const aboveTheParsersLimit = 64 << 20
	data, err := io.ReadAll(io.LimitReader(f, aboveTheParsersLimit))
	if err != nil {
		return nil, ports.Errorf(ports.ErrInvalid, "%w", err)
	}
	document, err := parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return document, nil
}

// registered returns the registry's contract for a location, or nil.
func (op *operation) registered(at ports.Location, typed string) (*contract.Contract, error) {
	if op.config.Registry == nil {
		return nil, nil
	}
	for _, target := range slices.Concat(contract.RegistryTargets(withoutLinks(at), ""), contract.RegistryTargets(at, typed)) {
		// The files of a dataset share their parents, and one answer for each.
		lookUp, _ := op.contracts.LoadOrStore(target, sync.OnceValues(func() (*contract.Contract, error) {
			document, err := op.config.Registry.Contract(op.ctx, target)
			return parseRegistered(document, err, contract.Parse, "the registry's contract for "+target)
		}))
		if c, err := lookUp.(func() (*contract.Contract, error))(); c != nil || err != nil {
			return c, err
		}
	}
	return nil, nil
}

// withoutLinks follows symbolic links as far as a local path exists, so that a
// link is not a way round a contract. The working directory may be one.
func withoutLinks(at ports.Location) ports.Location {
	if at.Scheme != "file" {
		return at
	}
	for existing := at; ; existing.Path = path.Dir(existing.Path) {
		if name, err := filepath.EvalSymlinks(existing.FilePath()); err == nil {
			if resolved, err := ports.ParseLocation(name+"/"+at.Path[len(existing.Path):], ""); err == nil {
				if !at.IsDir() {
					resolved.Path = path.Clean(resolved.Path)
				}
				return resolved
			}
		}
		if existing.Path == "/" {
			return at
		}
	}
}

func parseRegistered[T any](document []byte, err error, parse func([]byte) (*T, error), what string) (parsed *T, _ error) {
	if errors.Is(err, ports.ErrNotFound) {
		return nil, nil
	}
	if err == nil {
		parsed, err = parse(document)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", what, err)
	}
	return parsed, nil
}

// resolveContract finds the contract for a write to at, which may be nowhere.
func (op *operation) resolveContract(at *ports.Location, typed string, passed *contract.Contract) (contract.Resolution, error) {
	found, err := contract.Resolve(contract.Sources{
		Registry: func() (*contract.Contract, error) {
			if at == nil {
				return nil, nil
			}
			return op.registered(*at, typed)
		},
		Caller: passed,
		WorkingDirectory: func() (*contract.Contract, error) {
			c, err := LoadContract(filepath.Join(op.dir, contract.FileName))
			if errors.Is(err, fs.ErrNotExist) {
				return nil, nil
			}
			return c, err
		},
	})
	if err != nil {
		return found, err
	}
	if found.Overrode {
		op.warn(fmt.Sprintf("the registry's contract %q governs this target, so the different one that was passed is ignored", found.Contract.Name))
	}
	op.record.Contract = found.Contract.Name
	return found, nil
}

// resolvePolicy returns the registry's policy, or else the caller's, or else nil.
func (op *operation) resolvePolicy(passed *policy.Policy) (*policy.Policy, error) {
	central, err := op.registeredPolicy()
	if err != nil {
		return nil, err
	}
	if central != nil && passed != nil {
		op.warn("the registry has a policy, so the one that was passed is ignored")
	}
	p := cmp.Or(central, passed)
	if err := op.trust(p); err != nil {
		return nil, err
	}
	return p, nil
}

func (op *operation) registeredPolicy() (*policy.Policy, error) {
	if op.config.Registry == nil {
		return nil, nil
	}
	document, err := op.config.Registry.Policy(op.ctx)
	p, err := parseRegistered(document, err, policy.Parse, "the registry's policy")
	if document != nil && err != nil && op.config.PolicyKey != nil {
		return nil, ports.Errorf(ports.ErrDenied, "a policy that cannot be verified is not used: %v", err)
	}
	return p, err
}

var errNoRegistry = ports.Errorf(ports.ErrInvalid, "no registry is configured; set HOLONOMY_POLICY_BUCKET to a bucket or a directory")

// PublishContract makes a contract govern all writes to target and below it. If
// target is empty it is the contract's own. The result is the name under which
// the contract is published.
func (e *Engine) PublishContract(ctx context.Context, c *contract.Contract, target string) (published string, err error) {
	err = e.do(ctx, "publish", "", "", func(op *operation) error {
		if err := c.Validate(); err != nil {
			return err
		}
		if target = cmp.Or(target, c.Target); target == "" {
			return ports.Errorf(ports.ErrInvalid, `contract %q has no "target", and none was given`, c.Name)
		}
		at, err := op.locate(target)
		if err != nil {
			return err
		}
		if e.config.Registry == nil {
			return errNoRegistry
		}
		op.record.Contract, published = c.Name, contract.Canonical(at)
		if err := op.intend(); err != nil {
			return err
		}
		compact, _ := c.MarshalJSON() // a valid contract always encodes
		var document bytes.Buffer
		if err := json.Indent(&document, compact, "", "  "); err != nil {
			return err
		}
		return e.config.Registry.PublishContract(op.ctx, published, document.Bytes())
	})
	return published, err
}

// Contract returns the registry's contract for a target, or for its nearest
// parent that has one. If there is none the error is [ports.ErrNotFound].
func (e *Engine) Contract(ctx context.Context, target string) (c *contract.Contract, err error) {
	err = e.do(ctx, "", "", "", func(op *operation) error {
		at, err := op.locate(target)
		if err != nil {
			return err
		}
		if e.config.Registry == nil {
			return errNoRegistry
		}
		if c, err = op.registered(at.Join(""), target); c == nil && err == nil {
			return ports.Errorf(ports.ErrNotFound, "the registry has no contract for %s or any of its parents", contract.Canonical(at))
		}
		return err
	})
	return c, err
}
