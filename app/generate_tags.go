package app

import (
	"cmp"
	"slices"

	"github.com/holonomy-go/holonomy/app/internal/datafile"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/policy"
)

// storedLeaves is what Holonomy's own files say of their leaves, by the key of each one's path.
// A leaf has the tags that any file gives it, and is encrypted if it is in any file.
type storedLeaves map[string]contract.Leaf

func (s storedLeaves) add(f *datafile.File, keys Config) {
	for _, leaf := range f.Leaves {
		if f.Label.Format == 0 { // another program's file, whose keys are not ours to name
			if leaf.Encrypted {
				s.merge(contract.Leaf{Path: leaf.Path, Tags: []string{contract.Unclassified}})
			}
			continue
		}
		// The footer has the default key too, under the name that the KMS gave it.
		isDefault := leaf.KeyID == keys.KeyID || leaf.KeyID == f.FooterKeyID() && keys.FooterKeyID == keys.KeyID
		if isDefault {
			leaf.KeyID = ""
		}
		s.merge(contract.Leaf{Path: leaf.Path, Tags: leaf.Tags, Encrypt: leaf.Encrypted, KeyID: leaf.KeyID})
	}
	for _, partition := range f.Label.PartitionColumns() {
		s.merge(contract.Leaf{Path: contract.Path{partition.Name}, Tags: partition.Tags})
	}
}

func (s storedLeaves) merge(leaf contract.Leaf) {
	known := s[leaf.Path.Key()]
	for _, tag := range leaf.Tags {
		known.Tags = appendNew(known.Tags, tag)
	}
	known.Encrypt = known.Encrypt || leaf.Encrypt
	known.KeyID = cmp.Or(known.KeyID, leaf.KeyID)
	s[leaf.Path.Key()] = known
}

// classify gives a draft's columns the protection that they were stored with.
// One that had no tag and was not encrypted is [contract.Unclassified].
func (s storedLeaves) classify(parent contract.Path, columns []contract.Column) {
	var noPolicy *policy.Policy
	for i := range columns {
		c := &columns[i]
		path := parent.Child(c.Name)
		if len(c.Children) > 0 {
			s.classify(path, c.Children)
			liftSharedTags(c)
			continue
		}
		stored := s[path.Key()]
		c.Tags, c.KeyID = slices.Clone(stored.Tags), stored.KeyID
		c.Encrypt = stored.Encrypt && !noPolicy.Requires(contract.Leaf{Tags: c.Tags, KeyID: c.KeyID})
		if len(c.Tags) == 0 && !stored.Encrypt {
			c.Tags = []string{contract.Unclassified}
		}
	}
}

// liftSharedTags moves the tags that all of a column's children have to the column, since files record only leaves.
func liftSharedTags(c *contract.Column) {
	c.Tags = slices.Clone(c.Children[0].Tags)
	for _, child := range c.Children {
		c.Tags = slices.DeleteFunc(c.Tags, func(tag string) bool { return !slices.Contains(child.Tags, tag) })
	}
	for i := range c.Children {
		child := &c.Children[i]
		child.Tags = slices.DeleteFunc(child.Tags, func(tag string) bool { return slices.Contains(c.Tags, tag) })
	}
}
