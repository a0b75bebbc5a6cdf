package bucket

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/holonomy-go/holonomy/ports"
)

// Contracts implements [ports.ContractLister].
func (r *Registry) Contracts(ctx context.Context) ([]ports.ListedContract, error) {
	names, err := r.names(ctx)
	if err != nil {
		return nil, err
	}
	var listed []ports.ListedContract
	for _, name := range names {
		target, err := r.targetOf(ctx, name)
		if err != nil {
			return nil, err
		}
		if target == "" {
			continue
		}
		entry := ports.ListedContract{Target: target}
		switch path.Ext(name) {
		case ".json":
			entry.Document, entry.Err = r.read(ctx, name)
		case ".yaml", ".yml":
			entry.Err = ports.Errorf(ports.ErrInvalid,
				"%s governs nothing; give it the ending .json, which may hold YAML too, or publish it", name)
		default:
			continue
		}
		listed = append(listed, entry)
	}
	return listed, ctx.Err()
}

// names returns those of the objects that lie directly below the root, but for the policy.
func (r *Registry) names(ctx context.Context) (names []string, err error) {
	if err := r.checkDirectory(); err != nil {
		return nil, err
	}
	dir := r.root.Join("")
	for object, err := range r.store.List(ctx, dir) {
		if err != nil {
			return nil, fmt.Errorf("listing the registry %s: %w", r.root, err)
		}
		name := strings.TrimPrefix(object.Location.Path, dir.Path)
		if name != policyName && !strings.Contains(name, "/") {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, nil
}

// targetOf returns "" for a name that is no contract's, and the name itself for a hash that has no note.
func (r *Registry) targetOf(ctx context.Context, name string) (string, error) {
	if isHashed(name) {
		target, err := r.read(ctx, targetNote(name))
		if errors.Is(err, ports.ErrNotFound) {
			return name, nil
		}
		return string(target), err
	}
	target, err := base64.RawURLEncoding.Strict().DecodeString(strings.TrimSuffix(name, path.Ext(name)))
	if isTarget := err == nil && utf8.Valid(target); !isTarget {
		return "", nil
	}
	return string(target), nil
}
