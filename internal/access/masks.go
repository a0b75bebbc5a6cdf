package access

import (
	"slices"

	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/policy"
	"github.com/holonomy-go/holonomy/domain/scalar"
)

// applyMasks returns columns as their masks show them, and notes each mask in masks.
// A nested column whose leaves are all hidden is null as a whole, since its shape
// would tell something, and so is a map whose keys are.
func applyMasks(
	parent contract.Path, columns []contract.Column, masks map[string]policy.Mask,
	maskOf func(contract.Path) policy.Mask,
) (masked []contract.Column) {
	for _, c := range columns {
		path := parent.Child(c.Name)
		var mask policy.Mask
		if c.Type.Kind.IsNested() {
			c.Children, mask = maskChildren(path, c, masks, maskOf)
		} else {
			mask = fitted(maskOf(path), c.Type.Kind)
		}
		if mask != policy.Plaintext {
			masks[path.Key()] = mask
		}
		masked = append(masked, maskedColumn(c, mask))
	}
	return masked
}

func maskChildren(
	path contract.Path, c contract.Column, masks map[string]policy.Mask, maskOf func(contract.Path) policy.Mask,
) (children []contract.Column, whole policy.Mask) {
	if c.Type.Kind == scalar.Map {
		maskOf = withDistinctKeys(path.Child(c.Children[0].Name), maskOf)
	}
	children = applyMasks(path, c.Children, masks, maskOf)
	isShown := func(child contract.Column) bool { return !hidesAll(masks[path.Child(child.Name).Key()]) }
	if c.Type.Kind == scalar.Map && !isShown(children[0]) {
		hidden := func(leaf contract.Path) policy.Mask { return maskOf(leaf).And(policy.Redact) }
		children = applyMasks(path, c.Children, masks, hidden)
		children[0].Required = true
	}
	if slices.ContainsFunc(children, isShown) {
		return children, policy.Plaintext
	}
	return children, policy.Redact
}

// withDistinctKeys redacts a map's keys where a part of them would be shown.
// Two keys could then be equal, and many readers refuse such a map.
func withDistinctKeys(keys contract.Path, maskOf func(contract.Path) policy.Mask) func(contract.Path) policy.Mask {
	return func(leaf contract.Path) policy.Mask {
		mask := maskOf(leaf)
		if leaf.Within(keys) && mask != policy.Plaintext && mask != policy.Hash {
			return mask.And(policy.Redact)
		}
		return mask
	}
}

// hidesAll reports whether a mask needs nothing of the stored values.
func hidesAll(mask policy.Mask) bool { return mask == policy.Redact || mask == policy.Null }

// fitted returns Redact in place of a mask that is not for that kind of value.
func fitted(mask policy.Mask, kind scalar.Kind) policy.Mask {
	isForText := mask == policy.Last4 || mask == policy.EmailDomain
	hasYear := kind == scalar.Date32 || kind == scalar.Date64 || kind == scalar.Timestamp
	if (isForText && kind != scalar.String) || (mask == policy.Year && !hasYear) {
		return policy.Redact
	}
	return mask
}

// maskedColumn gives a column the type of its masked values, which package columns makes.
func maskedColumn(c contract.Column, mask policy.Mask) contract.Column {
	switch mask {
	case policy.Hash:
		c.Type = scalar.Type{Kind: scalar.String}
	case policy.Redact:
		c.Required = c.Required && c.Type.Kind == scalar.String
	case policy.Null:
		c.Required = false
	}
	return c
}
