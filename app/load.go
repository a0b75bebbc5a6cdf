package app

import (
	"fmt"

	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/policy"
	"github.com/holonomy-go/holonomy/internal/disk"
)

// LoadContract reads a contract from a local file, in any form that [contract.Parse] reads.
func LoadContract(path string) (*contract.Contract, error) { return load(path, contract.Parse) }

// LoadPolicy reads a policy from a local file.
func LoadPolicy(path string) (*policy.Policy, error) { return load(path, policy.Parse) }

func load[T any](path string, parse func([]byte) (*T, error)) (*T, error) {
	data, err := disk.ReadDocument(path)
	if err != nil {
		return nil, err
	}
	document, err := parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return document, nil
}
