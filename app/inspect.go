package app

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/holonomy-go/holonomy/app/internal/parallel"
	"github.com/holonomy-go/holonomy/app/internal/parquet"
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
	// AsFiles is as in [ReadOptions].
	AsFiles bool
}

// InspectWith is [Engine.Inspect] with options.
func (e *Engine) InspectWith(ctx context.Context, uri string, opts InspectOptions) (found *Inspection, err error) {
	err = e.do(ctx, "", "", "", func(op *operation) (err error) {
		found, err = op.inspect(uri, opts)
		return err
	})
	return found, err
}

func (op *operation) inspect(uri string, opts InspectOptions) (*Inspection, error) {
	at, err := op.locate(uri)
	if err != nil {
		return nil, err
	}
	l, err := op.list(at, listOptions{
		asFiles:  opts.AsFiles,
		tolerant: true,
		declared: func() ([]contract.Column, error) { return nil, nil },
		open:     func(ctx context.Context, m *member) (*dataFile, error) { return op.peek(ctx, m, op.fileKeys(ctx)) },
	})
	if err != nil {
		return nil, err
	}
	type attempt struct {
		member *member
		file   *dataFile
		err    error
	}
	found, seen := &Inspection{URI: l.root.String(), Partitions: namesOf(l.partitions)}, map[string]bool{}
	var first error
	for a, err := range parallel.Ahead(op.ctx, op.config.MaxRequests, parallel.Each(l.members), func(ctx context.Context, m *member) (attempt, error) {
		f, err := op.peek(ctx, m, op.fileKeys(ctx))
		return attempt{m, f, err}, context.Cause(ctx)
	}) {
		switch {
		case err != nil:
			return nil, err
		case a.err == nil:
			found.add(a.file, l.partitions, seen)
			continue
		case first == nil:
			first = a.err
		}
		found.Unreadable = append(found.Unreadable, UnreadableFile{a.member.String(), a.err.Error()})
	}
	if found.Files == 0 {
		return nil, first
	}
	found.Schemas, found.Drift = found.survey.Groups, len(found.survey.Groups) > 1
	if first != nil {
		return found, fmt.Errorf("%d of %d files cannot be read; the first: %w", len(found.Unreadable), len(l.members), first)
	}
	return found, nil
}

// peek does not use keys, unless its footer is encrypted.
func (op *operation) peek(ctx context.Context, m *member, keys parquet.Keys) (f *dataFile, err error) {
	opened := *m
	if opened.object == nil {
		if opened.object, err = op.openObject(ctx, m.at); err != nil {
			return nil, err
		}
	}
	if !parquet.HasEncryptedFooter(opened.object.tail) {
		keys = nil
	}
	return op.openFile(ctx, &opened, keys)
}

func (n *Inspection) add(f *dataFile, partitions []contract.Column, seen map[string]bool) {
	n.Files, n.Rows, n.RowGroups, n.Bytes = n.Files+1, n.Rows+f.footer.Rows, n.RowGroups+f.footer.Groups(), n.Bytes+f.Size
	n.survey.Add(f.member.String(), f.columns(partitions))
	note := func(list *[]string, item string) {
		if item != "" && !slices.Contains(*list, item) {
			*list = append(*list, item)
		}
	}
	note(&n.Contracts, strings.TrimSpace(f.label.Contract+" "+f.label.Version))
	note(&n.FooterKeyIDs, f.footerKeyID())
	switch {
	case f.footer.FooterEncrypted:
		note(&n.Footers, "encrypted")
	case f.footer.Signed:
		note(&n.Footers, "signed")
	default:
		note(&n.Footers, "unsigned")
	}
	for i, leaf := range f.footer.Leaves {
		c := ColumnInfo{
			Name: leaf.Path.String(), PhysicalType: leaf.Physical.String(), LogicalType: leaf.Annotation, Type: leaf.Type.Canonical().String(),
			Encrypted: f.leaves[i].encrypted, KeyID: f.leaves[i].keyID, Tags: f.leaves[i].tags,
		}
		if key := fmt.Sprintf("%q %v", leaf.Path, c); !seen[key] {
			n.Columns, seen[key] = append(n.Columns, c), true
		}
	}
}
