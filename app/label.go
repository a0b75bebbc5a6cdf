package app

import (
	"encoding/json"
	"errors"

	"github.com/holonomy-go/holonomy/app/internal/parquet"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/dek"
	"github.com/holonomy-go/holonomy/domain/partition"
	"github.com/holonomy-go/holonomy/domain/scalar"
	"github.com/holonomy-go/holonomy/ports"
)

const (
	labelKey    = "holonomy"
	labelFormat = 1
)

// A label is what Holonomy records in a footer. It leaves out the contract's
// rules, since allowed values can be sensitive.
type label struct {
	Format   int    `json:"format"`
	Contract string `json:"contract"`
	Version  string `json:"version,omitempty"`
	// Columns are the leaves that have tags or a key.
	Columns []labelledLeaf `json:"columns,omitempty"`
	// Partitions are the columns that the file's directories stand for.
	Partitions []labelledPartition `json:"partitions,omitempty"`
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

// partitions leaves out any whose type a directory cannot hold.
func (l label) partitions() (columns []contract.Column) {
	for _, p := range l.Partitions {
		if t, err := scalar.ParseType(p.Type); err == nil && partition.CanHold(t) {
			columns = append(columns, contract.Column{Name: p.Name, Type: t, Tags: p.Tags})
		}
	}
	return columns
}

func labelFor(p *writePlan) map[string]string {
	l := label{Format: labelFormat, Contract: p.contract.Name, Version: p.contract.Version}
	for _, c := range p.partitions {
		l.Partitions = append(l.Partitions, labelledPartition{c.Name, c.Type.Name(), c.Tags})
	}
	for _, leaf := range p.leaves {
		if leaf.Encrypted || len(leaf.Tags) > 0 {
			l.Columns = append(l.Columns, labelledLeaf{leaf.Path, leaf.Tags, leaf.MasterKeyID})
		}
	}
	text, _ := json.Marshal(l) // strings always encode
	return map[string]string{labelKey: string(text)}
}

// A protection is what a file says about one of its leaves.
type protection struct {
	tags      []string
	encrypted bool
	keyID     string // "" if the key metadata is not ours to read
}

// readLabel returns a file's label, which is empty if another program wrote the
// file, and the protection of each of its leaves.
func readLabel(f *parquet.File) (l label, leaves []protection, err error) {
	if text := f.Metadata(labelKey); text != "" {
		if err := json.Unmarshal([]byte(text), &l); err != nil {
			return l, nil, ports.Errorf(ports.ErrCorrupt, "its footer's %q entry is damaged", labelKey)
		}
		if l.Format > labelFormat {
			return l, nil, ports.Errorf(errors.ErrUnsupported, "it has format version %d, and this Holonomy reads up to %d; upgrade it", l.Format, labelFormat)
		}
	}
	labelled := map[string]labelledLeaf{}
	for _, leaf := range l.Columns {
		labelled[leaf.Path.Key()] = leaf
	}
	for i, leaf := range f.Leaves {
		said := labelled[leaf.Path.Key()]
		p := protection{tags: said.Tags}
		if f.Groups() == 0 {
			// There is no chunk to ask, and no value to expose.
			p.encrypted, p.keyID = f.Signed && (l.Format == 0 || said.KeyID != ""), said.KeyID
		} else if metadata, encrypted := f.LeafKey(i); encrypted {
			p.encrypted = true
			p.keyID, _ = dek.MasterKeyID(metadata)
		}
		leaves = append(leaves, p)
	}
	return l, leaves, nil
}

// footerKeyID returns "" for an unsigned file, and for key metadata that is not ours to read.
func (f *dataFile) footerKeyID() string {
	if !f.footer.Signed {
		return ""
	}
	id, _ := dek.MasterKeyID(f.footer.FooterKey)
	return id
}
