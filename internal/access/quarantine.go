package access

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/policy"
	"github.com/holonomy-go/holonomy/domain/scalar"
	"github.com/holonomy-go/holonomy/ports"
)

// A Quarantine says how a source's bad rows are stored. Its file has the contract's
// columns, all encrypted and none required, and then these notes:
//
//	_source, _row, _line, _reason   in plaintext
//	_text.<column>                  a cell that could not be read, under its column's key
//	_raw                            a row that could not be split into cells
type Quarantine struct {
	Protection
	Data, Notes []contract.Column
	// Withheld has the columns, or "" for the row, whose text is not stored. It would
	// span several master keys, and any one of them would open it.
	Withheld map[string]bool
}

// The notes of a quarantine file that hold a source's text.
const (
	TextNote = "_text"
	RawNote  = "_raw"
)

var noteNames = []string{"_source", "_row", "_line", "_reason", TextNote, RawNote}

// IsQuarantine reports whether a file with these columns holds bad rows.
func IsQuarantine(columns []contract.Column) bool {
	notes := columns[max(0, len(columns)-len(noteNames)):]
	if !slices.EqualFunc(notes, noteNames, func(c contract.Column, name string) bool { return c.Name == name }) {
		return false
	}
	cells, raw := notes[len(notes)-2], notes[len(notes)-1]
	isNoText := func(c contract.Column) bool { return c.Type.Kind != scalar.String }
	return cells.Type.Kind == scalar.Struct && !slices.ContainsFunc(cells.Children, isNoText) && !isNoText(raw)
}

// hasNotes is [IsQuarantine] for one who has only a file's leaves.
func hasNotes(leaves []Leaf) bool {
	for _, name := range noteNames {
		if !slices.ContainsFunc(leaves, func(l Leaf) bool { return l.Path[0] == name }) {
			return false
		}
	}
	return true
}

// WithoutNotes returns a quarantine file's leaves and columns as its dataset has them.
// There, only those with a tag are known to be encrypted.
func WithoutNotes(all []Leaf, columns []contract.Column) (leaves []Leaf, data []contract.Column) {
	for _, leaf := range all {
		if !slices.Contains(noteNames, leaf.Path[0]) {
			leaf.Encrypted = len(leaf.Tags) > 0
			leaves = append(leaves, leaf)
		}
	}
	return leaves, columns[:len(columns)-len(noteNames)]
}

// Quarantine returns how the rows that p does not take are stored at a location.
func (p Protection) Quarantine(keys KeySettings, at ports.Location) (*Quarantine, error) {
	if keys.KeyID == "" || keys.FooterKeyID == "" {
		return nil, invalid("a quarantine file is encrypted, which needs a master key; set kms.key_id")
	}
	if err := keys.mayEncryptFor(at); err != nil {
		return nil, err
	}
	q := &Quarantine{Data: optional(p.Contract.Columns), Withheld: map[string]bool{}}
	q.Notes = q.notesOn(p.Leaves)
	q.Contract = &contract.Contract{
		Name: p.Contract.Name, Version: p.Contract.Version, Columns: slices.Concat(q.Data, q.Notes),
	}
	if err := q.Contract.Validate(); err != nil {
		return nil, fmt.Errorf("the quarantine file's own columns do not fit beside the contract's: %w", err)
	}
	for _, leaf := range p.Leaves {
		leaf.Encrypted = true
		leaf.MasterKeyID = cmp.Or(leaf.MasterKeyID, keys.KeyID)
		q.Leaves = append(q.Leaves, leaf)
	}
	for _, leaf := range contract.Leaves(q.Notes) {
		key := policy.LeafKey{Leaf: leaf, Encrypted: leaf.Encrypt}
		if key.Encrypted {
			key.MasterKeyID = cmp.Or(leaf.KeyID, keys.KeyID)
		}
		q.Leaves = append(q.Leaves, key)
	}
	q.FooterKeyID = keys.FooterKeyID
	q.EncryptFooter = keys.EncryptFooter
	return q, nil
}

func (q *Quarantine) notesOn(leaves []policy.LeafKey) []contract.Column {
	text := scalar.Type{Kind: scalar.String}
	number := scalar.Type{Kind: scalar.Int64}
	raw := contract.Column{Name: "_raw", Type: text, Encrypt: true}
	var cells []contract.Column
	for _, leaf := range leaves {
		name := leaf.Path[0]
		if len(cells) == 0 || cells[len(cells)-1].Name != name {
			cells = append(cells, contract.Column{Name: name, Type: text, Encrypt: true})
		}
		q.cover(&cells[len(cells)-1], name, leaf)
		q.cover(&raw, "", leaf)
	}
	slices.Sort(raw.Tags)
	raw.Tags = slices.Compact(raw.Tags)
	return []contract.Column{
		{Name: "_source", Type: text}, {Name: "_row", Type: number}, {Name: "_line", Type: number},
		{Name: "_reason", Type: text}, {Name: "_text", Type: scalar.Type{Kind: scalar.Struct}, Children: cells}, raw,
	}
}

// cover gives a note the tags and the key of a leaf whose text it may hold.
func (q *Quarantine) cover(note *contract.Column, name string, leaf policy.LeafKey) {
	note.KeyID = cmp.Or(note.KeyID, leaf.MasterKeyID)
	note.Tags = append(note.Tags, leaf.Tags...)
	if leaf.Encrypted && leaf.MasterKeyID != note.KeyID {
		q.Withheld[name] = true
	}
}

func optional(columns []contract.Column) []contract.Column {
	columns = slices.Clone(columns)
	for i := range columns {
		c := &columns[i]
		c.Required = false
		c.Children = optional(c.Children)
		if c.Type.Kind == scalar.Map {
			c.Children[0].Required = true
		}
	}
	return columns
}
