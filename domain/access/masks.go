package access

import (
	"slices"

	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/policy"
	"github.com/holonomy-go/holonomy/domain/scalar"
)

// applyMasks returns columns as their masks show them, and notes each mask in masks.
// A nested column whose leaves are all redacted is null as a whole, since its shape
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
			mask = maskOf(path)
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
	children = applyMasks(path, c.Children, masks, maskOf)
	isShown := func(child contract.Column) bool { return masks[path.Child(child.Name).Key()] != policy.Redact }
	if c.Type.Kind == scalar.Map && !isShown(children[0]) {
		children = applyMasks(path, c.Children, masks, func(contract.Path) policy.Mask { return policy.Redact })
		children[0].Required = true
	}
	if slices.ContainsFunc(children, isShown) {
		return children, policy.Plaintext
	}
	return children, policy.Redact
}

// maskedColumn gives a column the type of its masked values, which package columns makes.
func maskedColumn(c contract.Column, mask policy.Mask) contract.Column {
	switch mask {
	case policy.Hash:
		c.Type = scalar.Type{Kind: scalar.String}
	case policy.Redact:
		c.Required = c.Required && c.Type.Kind == scalar.String
	}
	return c
}
