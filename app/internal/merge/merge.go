// Package merge joins small files into one, under the protection that they have.
// It decodes their rows, since small files have small row groups.
package merge

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/holonomy-go/holonomy/app/internal/datafile"
	"github.com/holonomy-go/holonomy/app/internal/parallel"
	"github.com/holonomy-go/holonomy/app/internal/rewrite"
	"github.com/holonomy-go/holonomy/app/internal/scan"
	"github.com/holonomy-go/holonomy/app/internal/snapshot"
	"github.com/holonomy-go/holonomy/app/internal/write"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/policy"
	"github.com/holonomy-go/holonomy/internal/access"
)

// A Merger is safe for concurrent use.
type Merger struct {
	// Scan must show every row and column as it is.
	Scan scan.Options
	// Plan lacks only its Protection.
	Plan write.Plan
	// Partitions names the table's, which a few writers also store in their files.
	Partitions []string
}

// A Group is files that can become one without any row's protection changing.
type Group struct {
	Files []*snapshot.File
	// Rows has each file's.
	Rows []int64

	bytes  int64
	newest described
	leaves map[string]policy.LeafKey // of all the files, by the path's key
	// model is the newest file that has rows. The merged one has Bloom filters where it has.
	model *snapshot.File
}

// KeyIDs lists the group's master keys.
func (g *Group) KeyIDs() []string { return g.newest.protection.KeyIDs() }

type described struct {
	file       *snapshot.File
	rows       int64
	protection access.Protection
	// storedPartitions are those that are columns of the file. Other files' rows would be null in them.
	storedPartitions []string
}

// Group sorts each list of files into groups of several, with at most so many bytes in each.
func (m Merger) Group(ctx context.Context, lists [][]*snapshot.File, maxBytes int64) (groups []*Group, err error) {
	for _, files := range lists {
		var own []*Group
		for d, err := range parallel.Ahead(ctx, m.Scan.Objects.MaxRequests(), parallel.Each(files), m.describe) {
			if err != nil {
				return nil, err
			}
			i := slices.IndexFunc(own, func(g *Group) bool {
				return g.bytes+d.file.Size <= maxBytes && g.agreesWith(d)
			})
			if i < 0 {
				i = len(own)
				own = append(own, &Group{leaves: map[string]policy.LeafKey{}})
			}
			own[i].add(d)
		}
		groups = append(groups, slices.DeleteFunc(own, func(g *Group) bool { return len(g.Files) < 2 })...)
	}
	return groups, nil
}

func (m Merger) open(ctx context.Context, file *snapshot.File) (*datafile.File, error) {
	object, err := file.Open(ctx, m.Scan.Objects)
	if err != nil {
		return nil, err
	}
	return datafile.Open(ctx, object, m.Scan.Keys)
}

func (m Merger) describe(ctx context.Context, file *snapshot.File) (d described, err error) {
	f, err := m.open(ctx, file)
	if err != nil {
		return d, err
	}
	pinned := *file
	pinned.Version = f.Version
	d = described{file: &pinned, rows: f.Footer.Rows}
	d.storedPartitions = slices.DeleteFunc(slices.Clone(m.Partitions), func(name string) bool { return !f.Has(name) })
	d.protection, err = rewrite.SameProtection(f)
	return d, f.Wrap(err)
}

func (g *Group) agreesWith(d described) bool {
	p, newest := d.protection, g.newest.protection
	if p.FooterKeyID != newest.FooterKeyID || p.EncryptFooter != newest.EncryptFooter ||
		!maps.EqualFunc(tagsOf(p.Partitions), tagsOf(newest.Partitions), slices.Equal) ||
		!slices.Equal(p.Periods, newest.Periods) || !slices.Equal(d.storedPartitions, g.newest.storedPartitions) {
		return false
	}
	return !slices.ContainsFunc(p.Leaves, func(leaf policy.LeafKey) bool {
		other, isKnown := g.leaves[leaf.Path.Key()]
		return isKnown && (other.Encrypted != leaf.Encrypted || other.MasterKeyID != leaf.MasterKeyID ||
			!slices.Equal(other.Tags, leaf.Tags))
	})
}

// tagsOf leaves out the columns that have none.
func tagsOf(columns []contract.Column) map[string][]string {
	tags := map[string][]string{}
	for _, c := range columns {
		if len(c.Tags) > 0 {
			tags[c.Name] = c.Tags
		}
	}
	return tags
}

func (g *Group) add(d described) {
	g.Files = append(g.Files, d.file)
	g.Rows = append(g.Rows, d.rows)
	g.bytes += d.file.Size
	g.newest = d
	if d.rows > 0 {
		g.model = d.file
	}
	for _, leaf := range d.protection.Leaves {
		g.leaves[leaf.Path.Key()] = leaf
	}
}

// Merge writes a group's rows, in order, as one file. table has the types of what the files leave open.
func (m Merger) Merge(ctx context.Context, g *Group, table []contract.Column, to write.Place) (write.Written, error) {
	opts := m.Scan
	opts.Types = table
	opts.Warn = func(string) {} // that the files' schemas differ is no news in a table
	s, _, err := scan.Plan(ctx, &snapshot.Snapshot{Root: to.At, Files: g.Files}, opts)
	if err != nil {
		return write.Written{}, err
	}
	lookedUp, err := m.lookedUp(ctx, g.model)
	if err != nil {
		return write.Written{}, err
	}
	plan := m.Plan
	plan.Protection = g.protectionOf(withLookups(nil, s.Columns(), lookedUp))
	plan.Bound.Dataset = plan.Contract.Name
	file, err := write.Create(ctx, plan, to)
	if err != nil {
		return write.Written{}, err
	}
	written, err := copyRows(ctx, s, file, g)
	if err != nil {
		return write.Written{}, errors.Join(err, file.Abort())
	}
	return written, nil
}

func (g *Group) protectionOf(columns []contract.Column) access.Protection {
	p := g.newest.protection
	p.Contract = &contract.Contract{Name: p.Contract.Name, Version: p.Contract.Version, Columns: columns}
	p.Leaves = nil
	for _, leaf := range contract.Leaves(columns) {
		p.Leaves = append(p.Leaves, g.leaves[leaf.Path.Key()])
	}
	return p
}

func copyRows(ctx context.Context, s *scan.Scan, file *write.File, g *Group) (write.Written, error) {
	rows, err := s.Run(ctx, func(batch arrow.RecordBatch) error {
		defer batch.Release()
		return file.Write(batch)
	})
	if err != nil {
		return write.Written{}, err
	}
	for _, own := range g.Rows {
		rows -= own
	}
	if rows != 0 {
		return write.Written{}, fmt.Errorf("internal error: a merged file would have %+d rows against its parts", rows)
	}
	return file.Commit()
}
