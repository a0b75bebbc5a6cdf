package datafile

import (
	"encoding/json"
	"errors"
	"slices"

	"github.com/holonomy-go/holonomy/app/internal/parquet"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/dek"
	"github.com/holonomy-go/holonomy/domain/partition"
	"github.com/holonomy-go/holonomy/domain/scalar"
	"github.com/holonomy-go/holonomy/internal/access"
	"github.com/holonomy-go/holonomy/internal/calendar"
	"github.com/holonomy-go/holonomy/ports"
)

const (
	labelKey    = "holonomy"
	labelFormat = 1
)

// A Label is what Holonomy records in a footer. It leaves out the contract's
// rules, since allowed values can be sensitive.
type Label struct {
	Format   int    `json:"format"`
	Contract string `json:"contract"`
	Version  string `json:"version,omitempty"`
	// Columns are the leaves that have tags or a key.
	Columns []labelledLeaf `json:"columns,omitempty"`
	// Partitions are the columns that the file's directories stand for.
	Partitions []labelledPartition `json:"partitions,omitempty"`
	// Periods are those of the Partitions that are worked out from a column of the file.
	Periods []calendar.Period `json:"periods,omitempty"`
}

type labelledLeaf struct {
	Path  contract.Path `json:"path"`
	Tags  []string      `json:"tags,omitempty"`
	KeyID string        `json:"key_id,omitempty"`
}

type labelledPartition struct {
	Name string   `json:"name"`
	Type string   `json:"type"`
	Tags []string `json:"tags,omitempty"`
}

// PartitionColumns leaves out any whose type a directory cannot hold.
func (l Label) PartitionColumns() (columns []contract.Column) {
	for _, p := range l.Partitions {
		t, err := scalar.ParseType(p.Type)
		if err == nil && partition.CanHold(t) {
			columns = append(columns, contract.Column{Name: p.Name, Type: t, Tags: p.Tags})
		}
	}
	return columns
}

// Metadata returns the footer's entries for a file that is protected as p says.
func Metadata(p access.Protection) map[string]string {
	l := Label{Format: labelFormat, Contract: p.Contract.Name, Version: p.Contract.Version, Periods: p.Periods}
	for _, c := range p.Partitions {
		l.Partitions = append(l.Partitions, labelledPartition{c.Name, c.Type.Name(), c.Tags})
	}
	for _, leaf := range p.Leaves {
		if leaf.Encrypted || len(leaf.Tags) > 0 {
			l.Columns = append(l.Columns, labelledLeaf{leaf.Path, leaf.Tags, leaf.MasterKeyID})
		}
	}
	text, _ := json.Marshal(l) // strings always encode
	return map[string]string{labelKey: string(text)}
}

// Entries returns the file's footer entries, with the label of a file that is protected
// as p says in place of its own. A file with no label gets none, unless it is to be encrypted.
func (f *File) Entries(p access.Protection) []parquet.Entry {
	isLabel := func(e parquet.Entry) bool { return e.Key == labelKey }
	entries := f.Footer.Entries()
	if p.FooterKeyID == "" && !slices.ContainsFunc(entries, isLabel) {
		return entries
	}
	return append(slices.DeleteFunc(entries, isLabel), parquet.Entry{Key: labelKey, Value: Metadata(p)[labelKey]})
}

// readLabel sets the file's Label and Leaves.
func (f *File) readLabel() error {
	if text := f.Footer.Metadata(labelKey); text != "" {
		if err := json.Unmarshal([]byte(text), &f.Label); err != nil {
			return ports.Errorf(ports.ErrCorrupt, "its footer's %q entry is damaged", labelKey)
		}
	}
	if f.Label.Format > labelFormat {
		return ports.Errorf(errors.ErrUnsupported,
			"it has format version %d, and this Holonomy reads up to %d; upgrade it",
			f.Label.Format, labelFormat)
	}
	labelled := map[string]labelledLeaf{}
	for _, leaf := range f.Label.Columns {
		labelled[leaf.Path.Key()] = leaf
	}
	for i, stored := range f.Footer.Leaves {
		said := labelled[stored.Path.Key()]
		leaf := access.Leaf{Path: stored.Path, Tags: said.Tags}
		if f.Footer.Groups() == 0 {
			// There is no chunk to ask, and no value to expose.
			leaf.Encrypted = f.Footer.Signed && (f.Label.Format == 0 || said.KeyID != "")
			leaf.KeyID = said.KeyID
		} else if metadata, encrypted := f.Footer.LeafKey(i); encrypted {
			leaf.Encrypted = true
			leaf.KeyID, _ = dek.MasterKeyID(metadata)
		}
		f.Leaves = append(f.Leaves, leaf)
	}
	return nil
}
