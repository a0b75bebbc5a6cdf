package mapping

import (
	"slices"

	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/policy"
	"github.com/holonomy-go/holonomy/internal/access"
	"github.com/holonomy-go/holonomy/ports"
)

// KeepsEncrypted is [access.Protection.KeepsEncrypted] for what the step makes of the encrypted leaves
// that are read. One is released by its name in the contract or, if that is not in doubt, in the source.
func (s *Step) KeepsEncrypted(p access.Protection, read []access.EncryptedLeaf, released []string) (string, error) {
	released = slices.Clone(released)
	leaves := slices.Clone(read)
	for i, leaf := range read {
		name, _ := nameOf(s.opts.Names, leaf.Path[0])
		leaves[i].Path = slices.Concat(contract.Path{name}, leaf.Path[1:])
		if s.wanted[leaf.Path[0]] == nil && isReleased(leaf.Path, released) {
			released = append(released, leaves[i].Path.String())
		}
	}
	if err := s.checkTransform(p, leaves, released); err != nil {
		return "", err
	}
	return p.KeepsEncrypted(leaves, released)
}

func isReleased(leaf contract.Path, released []string) bool {
	return slices.Contains(released, leaf.String()) || slices.Contains(released, leaf[0])
}

// checkTransform allows for a transform that copies any value into any column.
func (s *Step) checkTransform(p access.Protection, leaves []access.EncryptedLeaf, released []string) error {
	hasPlaintext := slices.ContainsFunc(p.Leaves, func(l policy.LeafKey) bool { return !l.Encrypted })
	if s.opts.Transform == nil || !hasPlaintext {
		return nil
	}
	var exposed []string
	for _, leaf := range leaves {
		if !isReleased(leaf.Path, released) {
			exposed = append(exposed, leaf.Path.String())
		}
	}
	if exposed == nil {
		return nil
	}
	return ports.Errorf(ports.ErrInvalid, "these columns are %w, if the transform copied them: %q; "+
		"ignore them, or name them as columns to decrypt", access.ErrWouldDecrypt, exposed)
}
