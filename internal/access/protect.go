package access

import (
	"errors"
	"fmt"
	"slices"

	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/policy"
	"github.com/holonomy-go/holonomy/internal/calendar"
	"github.com/holonomy-go/holonomy/ports"
)

// ErrWouldDecrypt means that a column is encrypted in the source of a write and would be plaintext in its target.
var ErrWouldDecrypt = errors.New("encrypted in the source and would be written as plaintext")

// KeySettings are what the configuration says about encryption.
type KeySettings struct {
	// KeyID is the master key of a column that neither the policy nor the contract gives one.
	KeyID, FooterKeyID string
	EncryptFooter      bool
	// LocalTargetsOnly is for a KMS that nobody chose, whose keys may die with the machine.
	LocalTargetsOnly bool
}

// A Protection says how a file is stored. It does not change.
type Protection struct {
	// Contract has the file's own columns, and Leaves the key of each of their leaves.
	Contract *contract.Contract
	Leaves   []policy.LeafKey
	// Partitions are the columns that are in the directories' names instead.
	Partitions []contract.Column
	// Periods are those of the Partitions that are worked out from another column.
	Periods []calendar.Period
	// FooterKeyID is empty if no column is encrypted. The file is then ordinary Parquet.
	FooterKeyID   string
	EncryptFooter bool
}

// Protect decides which columns of a contract are encrypted at a target, and under which keys. p may be nil.
func Protect(
	c *contract.Contract, p *policy.Policy, keys KeySettings, target ports.Location,
) (protection Protection, warnings []string, err error) {
	protection.Contract = c
	protection.Leaves, warnings, err = p.Encryption(c.Columns, keys.KeyID)
	if err != nil {
		return Protection{}, nil, err
	}
	for _, leaf := range protection.Leaves {
		if !leaf.Encrypted {
			continue
		}
		if leaf.MasterKeyID == "" || keys.FooterKeyID == "" {
			return Protection{}, warnings, invalid(
				"column %q must be encrypted, and it or the footer has no master key; set kms.key_id",
				leaf.Path.String())
		}
		if err := keys.mayEncryptFor(target); err != nil {
			return Protection{}, warnings, err
		}
		protection.FooterKeyID = keys.FooterKeyID
		protection.EncryptFooter = keys.EncryptFooter
	}
	if keys.EncryptFooter && !protection.EncryptFooter {
		warnings = append(warnings, "the footer is not encrypted, because no column is: the file is ordinary Parquet")
	}
	return protection, warnings, nil
}

func (k KeySettings) mayEncryptFor(target ports.Location) error {
	if k.LocalTargetsOnly && target.Scheme != "file" {
		return invalid("%s is remote and no KMS was chosen: a key made on this machine would die with it, "+
			"and the data too; set kms.provider (HOLONOMY_KMS_PROVIDER), to local if that is what you want", target)
	}
	return nil
}

// KeyIDs lists the master keys, the footer's last. One may be there several times.
func (p Protection) KeyIDs() (ids []string) {
	for _, leaf := range p.Leaves {
		if leaf.Encrypted {
			ids = append(ids, leaf.MasterKeyID)
		}
	}
	if p.FooterKeyID != "" {
		ids = append(ids, p.FooterKeyID)
	}
	return ids
}

// KeepsEncrypted refuses to store in plaintext what a source encrypts, unless that column is among the released.
func (p Protection) KeepsEncrypted(source []EncryptedLeaf, released []string) (warning string, err error) {
	oldKeys := map[string][]string{}
	for _, leaf := range source {
		oldKeys[leaf.Path.Key()] = leaf.KeyIDs
	}
	var exposed, moved []string
	for _, leaf := range p.Leaves {
		name := leaf.Path.String()
		old := oldKeys[leaf.Path.Key()]
		switch {
		case old == nil:
		case leaf.Encrypted && !slices.Contains(old, leaf.MasterKeyID):
			moved = append(moved, name)
		case !leaf.Encrypted && !slices.Contains(released, name) && !slices.Contains(released, leaf.Path[0]):
			exposed = append(exposed, name)
		}
	}
	if exposed != nil {
		return "", invalid("these columns are %w: %q", ErrWouldDecrypt, exposed)
	}
	if moved != nil {
		return fmt.Sprintf("these columns get another master key than they have in the source: %q", moved), nil
	}
	return "", nil
}
