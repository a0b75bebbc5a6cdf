package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/ports"
)

var (
	unclassified   = contract.Fold(contract.Unclassified)
	alwaysRequired = []string{"pii", "phi", "pci", "sensitive", "confidential", unclassified}
)

// A LeafKey says how one leaf is stored.
type LeafKey struct {
	contract.Leaf
	Encrypted bool
	// MasterKeyID is empty for a plaintext leaf, and for an encrypted one that
	// nothing gives a key.
	MasterKeyID string
}

// Requires reports whether a leaf must be encrypted. It must if
//
//   - its contract asks for that;
//   - it is tagged pii, phi, pci, sensitive, confidential or [contract.Unclassified];
//   - it has a tag in "required_tags", or one in "keys": whoever gives a tag a
//     key means it to be used, and ignoring the entry would leave plaintext;
//   - "required_columns" has its dotted path, or that of a column that holds
//     it. The "element" of a list may be left out of the path.
//
// Tags and names compare whole and without regard to case.
func (p *Policy) Requires(leaf contract.Leaf) bool {
	p = p.orEmpty()
	return leaf.Encrypt || leaf.KeyID != "" || slices.ContainsFunc(leaf.Tags, p.requiresTag) || p.requiresPath(leaf.Path)
}

func (p *Policy) orEmpty() *Policy {
	if p == nil {
		return &Policy{}
	}
	return p
}

func (p *Policy) requiresTag(tag string) bool {
	tag = contract.Fold(tag)
	return p.requiredTags[tag] || slices.Contains(alwaysRequired, tag)
}

func (p *Policy) requiresPath(path contract.Path) bool {
	for i := range path {
		if slices.ContainsFunc(spellings(path[:i+1]), func(name string) bool { return p.requiredColumns[name] }) {
			return true
		}
	}
	return false
}

// Encryption decides for each of [contract.Leaves], in order, whether it is
// encrypted, as [Policy.Requires] does. The master key is the policy's for the
// leaf's tags, else the contract's, else defaultKey. Two tags that demand
// different keys are [ports.ErrInvalid].
func (p *Policy) Encryption(columns []contract.Column, defaultKey string) (leaves []LeafKey, warnings []string, err error) {
	p = p.orEmpty()
	for _, leaf := range contract.Leaves(columns) {
		decided := LeafKey{Leaf: leaf, Encrypted: p.Requires(leaf)}
		if decided.Encrypted {
			key, err := p.keyForTags(leaf)
			if err != nil {
				return nil, nil, err
			}
			decided.MasterKeyID = cmp.Or(key, leaf.KeyID, defaultKey)
		}
		leaves = append(leaves, decided)
	}
	return leaves, p.warnings(leaves), nil
}

func (p *Policy) keyForTags(leaf contract.Leaf) (string, error) {
	var key, keyTag string
	for _, tag := range leaf.Tags {
		switch other := p.keys[contract.Fold(tag)]; {
		case other == "":
		case key == "":
			key, keyTag = other, tag
		case other != key:
			return "", ports.Errorf(ports.ErrInvalid,
				"column %q can have one master key, but the policy demands %q for its tag %q and %q for its tag %q; remove a tag, or give both the same key",
				leaf.Path.String(), key, keyTag, other, tag)
		}
	}
	return key, nil
}

// knowsTag is for a tag on a plaintext leaf, where public and internal are no typing mistakes.
func (p *Policy) knowsTag(tag string) bool {
	tag = contract.Fold(tag)
	return p.maskedTags[tag] || tag == "public" || tag == "internal"
}

func (p *Policy) warnings(leaves []LeafKey) (warnings []string) {
	var todo, unknownTags, namesakes []string
	for _, leaf := range leaves {
		name := fmt.Sprintf("%q", leaf.Path.String())
		if leaf.Encrypted {
			if slices.ContainsFunc(leaf.Tags, func(tag string) bool { return contract.Fold(tag) == unclassified }) {
				todo = append(todo, name)
			}
			continue
		}
		unknown := slices.DeleteFunc(slices.Clone(leaf.Tags), p.knowsTag)
		if len(unknown) > 0 {
			unknownTags = append(unknownTags, fmt.Sprintf("%s (%s)", name, strings.Join(unknown, ", ")))
		}
		if slices.ContainsFunc(leaf.Path, func(part string) bool { return p.requiredColumns[contract.Fold(part)] }) {
			namesakes = append(namesakes, name)
		}
	}
	warn := func(format string, names []string) {
		const shown = 10
		if n := len(names); n > shown {
			names = append(names[:shown], fmt.Sprintf("and %d more", n-shown))
		}
		if len(names) > 0 {
			warnings = append(warnings, fmt.Sprintf(format, strings.Join(names, ", ")))
		}
	}
	warn("columns still tagged "+contract.Unclassified+" are encrypted: %s; classify them in the contract", todo)
	warn("columns with a tag that no policy mentions stay in plaintext: %s; check the spelling, or set \"encrypt\": true", unknownTags)
	warn("nested fields with the name of a required column stay in plaintext: %s; to encrypt them, put their paths in \"required_columns\"", namesakes)
	return warnings
}
