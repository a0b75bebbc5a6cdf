package app

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/holonomy-go/holonomy/app/internal/caller"
	"github.com/holonomy-go/holonomy/app/internal/scan"
	"github.com/holonomy-go/holonomy/app/internal/snapshot"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/drift"
)

// An Inspection is what the footers of a file or a dataset say. A plaintext
// footer has not been verified.
type Inspection struct {
	URI       string `json:"uri"`
	Files     int    `json:"files"`
	Rows      int64  `json:"rows"`
	RowGroups int    `json:"row_groups"`
	Bytes     int64  `json:"bytes"`
	// TableVersion is set for a Delta table.
	TableVersion *int64 `json:"table_version,omitempty"`
	// Footers lists the kinds that occur: "unsigned", "signed" and "encrypted".
	Footers []string `json:"footers"`
	// FooterKeyIDs are the master keys of the signed and the encrypted footers.
	// Without its footer's key, none of a file's encrypted columns can be read.
	FooterKeyIDs []string `json:"footer_key_ids,omitempty"`
	// Contracts names those, with their versions, that Holonomy wrote the files under.
	Contracts []string `json:"contracts,omitempty"`
	// Columns has each leaf once for every way in which some file stores it.
	Columns []ColumnInfo `json:"columns"`
	// Partitions are the columns that the files' directories stand for.
	Partitions []string `json:"partitions,omitempty"`
	// Drift is set if there is more than one of Schemas.
	Drift   bool          `json:"drift"`
	Schemas []drift.Group `json:"schemas"`
	// Unreadable files are in none of the other figures.
	Unreadable []UnreadableFile `json:"unreadable,omitempty"`

	survey drift.Survey
	stored storedLeaves
	// table has a Delta table's schema.
	table []contract.Column
}

// A ColumnInfo describes a leaf: a column as Parquet stores it.
type ColumnInfo struct {
	Name         string `json:"name"`
	PhysicalType string `json:"physical_type"`
	LogicalType  string `json:"logical_type"`
	// Type is the leaf's type in a contract.
	Type      string   `json:"type"`
	Encrypted bool     `json:"encrypted"`
	KeyID     string   `json:"key_id,omitempty"`
	Tags      []string `json:"tags,omitempty"`
}

// An UnreadableFile is a file of a dataset whose footer could not be read.
type UnreadableFile struct {
	File  string `json:"file"`
	Error string `json:"error"`
}

// Inspect reads the footer of a file, or of every file in a dataset, and no data.
// It needs a key only for an encrypted footer. If some files of a dataset cannot
// be read, it returns what the others say along with the first one's error.
func (e *Engine) Inspect(ctx context.Context, uri string) (*Inspection, error) {
	return e.InspectWith(ctx, uri, InspectOptions{})
}

// InspectOptions govern [Engine.InspectWith].
type InspectOptions struct {
	// AtVersion and AsFiles are as in [ReadOptions].
	AtVersion *int64
	AsFiles   bool
}

// InspectWith is [Engine.Inspect] with options.
func (e *Engine) InspectWith(ctx context.Context, uri string, opts InspectOptions) (found *Inspection, err error) {
	err = e.do(ctx, unaudited, caller.Claim{}, func(op *operation) (err error) {
		found, err = e.inspect(op, uri, opts)
		return err
	})
	return found, err
}

func (e *Engine) inspect(op *operation, uri string, opts InspectOptions) (*Inspection, error) {
	at, err := op.locate(uri)
	if err != nil {
		return nil, err
	}
	files, err := takeSnapshot(op, at, opts.AsFiles, opts.AtVersion)
	if err != nil {
		return nil, err
	}
	partitions, footers := scan.Footers(op.ctx, op.objects, files, e.keys.Open, nil)
	found := &Inspection{URI: files.Root.String(), Partitions: namesOf(partitions), stored: storedLeaves{}}
	listed := map[string]bool{}
	var first error
	for footer, err := range footers {
		if err != nil {
			return nil, err
		}
		if footer.Err == nil {
			found.add(footer, partitions, listed)
			found.stored.add(footer.File, e.config)
			continue
		}
		first = cmp.Or(first, footer.Err)
		found.Unreadable = append(found.Unreadable, UnreadableFile{footer.Entry.String(), footer.Err.Error()})
	}
	if found.Files == 0 && first != nil {
		return nil, first
	}
	if files.Table != nil {
		found.addTable(files.Table)
	}
	found.Schemas = found.survey.Groups
	found.Drift = len(found.Schemas) > 1
	if first != nil {
		return found, fmt.Errorf("%d of %d files cannot be read; the first: %w",
			len(found.Unreadable), len(files.Files), first)
	}
	return found, nil
}

// add counts a file, and lists those of its columns that are not yet listed.
func (n *Inspection) add(footer scan.Footer, partitions []contract.Column, listed map[string]bool) {
	f := footer.File
	n.Files++
	n.Rows += f.Footer.Rows
	n.RowGroups += f.Footer.Groups()
	n.Bytes += f.Size
	n.survey.Add(footer.Entry.String(), f.Columns(partitions))
	n.Contracts = appendNew(n.Contracts, strings.TrimSpace(f.Label.Contract+" "+f.Label.Version))
	n.FooterKeyIDs = appendNew(n.FooterKeyIDs, f.FooterKeyID())
	switch {
	case f.Footer.FooterEncrypted:
		n.Footers = appendNew(n.Footers, "encrypted")
	case f.Footer.Signed:
		n.Footers = appendNew(n.Footers, "signed")
	default:
		n.Footers = appendNew(n.Footers, "unsigned")
	}
	for i, leaf := range f.Footer.Leaves {
		c := ColumnInfo{
			Name: leaf.Path.String(), PhysicalType: leaf.Physical.String(), LogicalType: leaf.Annotation,
			Type: leaf.Type.Canonical().String(), Encrypted: f.Leaves[i].Encrypted, KeyID: f.Leaves[i].KeyID,
			Tags: f.Leaves[i].Tags,
		}
		if key := fmt.Sprintf("%q %v", leaf.Path, c); !listed[key] {
			n.Columns = append(n.Columns, c)
			listed[key] = true
		}
	}
}

// addTable lists the columns that the schema has, and no file yet.
func (n *Inspection) addTable(t *snapshot.Table) {
	n.TableVersion = &t.Version
	n.table = t.Columns
	listed := map[string]bool{}
	for _, c := range n.Columns {
		listed[c.Name] = true
	}
	for path, c := range contract.Walk(t.Columns) {
		if !c.Type.Kind.IsNested() && !listed[path.String()] && !slices.Contains(n.Partitions, path[0]) {
			n.Columns = append(n.Columns, ColumnInfo{Name: path.String(), Type: c.Type.String()})
		}
	}
}

// appendNew passes over an item that is empty, or in the list already.
func appendNew(list []string, item string) []string {
	if item == "" || slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
