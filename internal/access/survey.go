package access

import (
	"slices"

	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/drift"
	"github.com/holonomy-go/holonomy/domain/policy"
)

// A Survey gathers what the files of one read say, for [Survey.View].
type Survey struct {
	Schemas drift.Survey
	// Encrypted are the leaves that are encrypted in any of the files.
	Encrypted []EncryptedLeaf

	grant Grant
	rows  int64
	// declared are a table's columns, or nil.
	declared []contract.Column
	// unasked are the top-level columns that a read gives only if it names them.
	unasked     map[string]bool
	encryptedAt map[string]int
	// masks has the strictest mask that any file's tags give each leaf, by its path's key.
	masks map[string]policy.Mask
}

// An EncryptedLeaf has the master keys that a leaf has in any of the files.
type EncryptedLeaf struct {
	Path   contract.Path
	KeyIDs []string
}

// NewSurvey returns a survey of no files.
func NewSurvey(g Grant) *Survey {
	return &Survey{
		grant: g, unasked: map[string]bool{}, encryptedAt: map[string]int{}, masks: map[string]policy.Mask{},
	}
}

// LeaveOut keeps a top-level column out of a read that names no columns.
func (s *Survey) LeaveOut(column string) { s.unasked[column] = true }

// Declare gives a table's schema, before any file is added. Only its columns can be read.
// A policy's filters still see all that the files have, since anyone may have written a log.
func (s *Survey) Declare(columns []contract.Column) {
	s.declared = columns
	s.Schemas.Add("the table's schema", columns)
}

// names returns the top-level columns that can be read.
func (s *Survey) names() []string {
	all := s.Schemas.Names()
	if s.declared == nil {
		return all
	}
	return all[:len(s.declared)]
}

// Add notes a file that has been admitted, and returns the number of its schema.
func (s *Survey) Add(name string, f File, columns []contract.Column, rows int64) (schema int) {
	s.rows += rows
	for _, leaf := range f.Leaves {
		if leaf.Encrypted {
			s.noteEncrypted(leaf)
		}
	}
	isPlaintextSource := s.grant.forWrite && !f.Signed
	if s.grant.Principal() != "" && !isPlaintextSource {
		s.noteMasks(f)
	}
	return s.Schemas.Add(name, columns)
}

func (s *Survey) noteEncrypted(leaf Leaf) {
	i, seen := s.encryptedAt[leaf.Path.Key()]
	if !seen {
		i = len(s.Encrypted)
		s.encryptedAt[leaf.Path.Key()] = i
		s.Encrypted = append(s.Encrypted, EncryptedLeaf{Path: leaf.Path})
	}
	if !slices.Contains(s.Encrypted[i].KeyIDs, leaf.KeyID) {
		s.Encrypted[i].KeyIDs = append(s.Encrypted[i].KeyIDs, leaf.KeyID)
	}
}

// noteMasks takes tags from the contract and the footer together. Anyone could
// have written those of an unsigned footer, so they can only hide more.
func (s *Survey) noteMasks(f File) {
	demands := demandsOf(f.Registered)
	holdsCopies := hasNotes(f.Leaves)
	for _, leaf := range slices.Concat(f.Leaves, f.Partitions) {
		declared := demands.on(leaf.Path)
		both := declared
		both.Tags = slices.Concat(declared.Tags, leaf.Tags)
		mask := s.grant.access.Mask(both, leaf.Encrypted)
		if !f.Signed {
			mask = mask.And(s.grant.access.Mask(declared, leaf.Encrypted))
		}
		s.masks[leaf.Path.Key()] = mask.And(s.masks[leaf.Path.Key()])
		if holdsCopies && mask != policy.Plaintext && !slices.Contains(noteNames, leaf.Path[0]) {
			s.maskCopies(both)
		}
	}
	s.maskPeriods(f.Periods)
}

// maskCopies masks the texts in a quarantine file that may hold a masked leaf's value.
// Their own tags do not do for that: a leaf may be masked for having none.
func (s *Survey) maskCopies(of contract.Leaf) {
	for _, note := range []contract.Path{{TextNote, of.Path[0]}, {RawNote}} {
		mask := s.grant.access.Mask(contract.Leaf{Path: note, Tags: of.Tags}, true)
		s.masks[note.Key()] = mask.And(s.masks[note.Key()])
	}
}

// encryptsPartOf reports whether any file encrypts a leaf of a top-level column.
func (s *Survey) encryptsPartOf(column string) bool {
	return slices.ContainsFunc(s.Encrypted, func(l EncryptedLeaf) bool { return l.Path[0] == column })
}
