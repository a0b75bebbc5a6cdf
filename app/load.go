package app

import (
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/policy"
	"github.com/holonomy-go/holonomy/internal/disk"
)

// LoadContract reads a contract from a local file, in any form that [contract.Parse] reads.
func LoadContract(path string) (*contract.Contract, error) { return disk.Load(path, contract.Parse) }

// LoadPolicy reads a policy from a local file.
func LoadPolicy(path string) (*policy.Policy, error) { return disk.Load(path, policy.Parse) }
