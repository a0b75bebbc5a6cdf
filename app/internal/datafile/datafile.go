// Package datafile opens a stored Parquet file: its footer, the label that Holonomy
// keeps there, and its column chunks.
package datafile

import (
	"context"
	"fmt"
	"slices"

	"github.com/holonomy-go/holonomy/app/internal/objects"
	"github.com/holonomy-go/holonomy/app/internal/parquet"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/dek"
	"github.com/holonomy-go/holonomy/domain/policy"
	"github.com/holonomy-go/holonomy/internal/access"
	"github.com/holonomy-go/holonomy/ports"
)

// Keys finds the key that some key metadata describes. It is called concurrently.
type Keys func(ctx context.Context, metadata []byte) ([]byte, error)

// In binds keys, which may be nil, to a context.
func (k Keys) In(ctx context.Context) parquet.Keys {
	if k == nil {
		return nil
	}
	return func(metadata []byte) ([]byte, error) { return k(ctx, metadata) }
}

// A File is an object whose footer has been read. It is safe for concurrent use.
type File struct {
	*objects.Object
	Footer      *parquet.File
	FooterBytes int64
	// Label is empty if another program wrote the file.
	Label Label
	// Leaves has the protection of each of the footer's leaves.
	Leaves []access.Leaf
	// SideFile is where its key material was found, if that is not in the footer.
	SideFile *ports.Object
}

// Open verifies the footer with keys, unless they are nil.
func Open(ctx context.Context, o *objects.Object, keys Keys) (*File, error) {
	f := &File{Object: o}
	if err := f.readFooter(ctx, keys); err != nil {
		return nil, f.Wrap(err)
	}
	if err := f.readLabel(); err != nil {
		return nil, f.Wrap(err)
	}
	return f, nil
}

// Peek uses keys only for an encrypted footer, and so does not verify a plaintext one.
func Peek(ctx context.Context, o *objects.Object, keys Keys) (*File, error) {
	if !parquet.HasEncryptedFooter(o.Tail) {
		keys = nil
	}
	return Open(ctx, o, keys)
}

func (f *File) readFooter(ctx context.Context, keys Keys) (err error) {
	f.FooterBytes, err = parquet.FooterBytes(f.Tail, f.Size)
	if err != nil {
		return err
	}
	side := &sideFile{of: f.Object}
	err = f.WithEnd(ctx, f.FooterBytes, func(end []byte) (err error) {
		f.Footer, err = parquet.Open(end, f.Size, side.before(keys).In(ctx))
		return err
	})
	if err != nil {
		return err
	}
	f.SideFile, err = side.bringInside(ctx, f.Footer)
	return err
}

// Wrap names the file in an error, and keeps nil.
func (f *File) Wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("reading %s: %w", f.Location, err)
}

// FooterKeyID returns "" for an unsigned file, and for key metadata that is not ours to read.
func (f *File) FooterKeyID() string {
	if !f.Footer.Signed {
		return ""
	}
	id, _ := dek.MasterKeyID(f.Footer.FooterKey)
	return id
}

// Protection returns the one that the file has. A master key is "" if its key metadata is not ours to read.
func (f *File) Protection() access.Protection {
	p := access.Protection{
		Contract:      &contract.Contract{Name: f.Label.Contract, Version: f.Label.Version, Columns: f.Columns(nil)},
		Partitions:    f.Label.PartitionColumns(),
		Periods:       f.Label.Periods,
		FooterKeyID:   f.FooterKeyID(),
		EncryptFooter: f.Footer.FooterEncrypted,
	}
	for i, leaf := range contract.Leaves(p.Contract.Columns) {
		stored := f.Leaves[i]
		leaf.Tags = stored.Tags
		key := policy.LeafKey{Leaf: leaf, Encrypted: stored.Encrypted, MasterKeyID: stored.KeyID}
		if stored.Encrypted && stored.KeyID == "" && f.Footer.Groups() == 0 {
			key.MasterKeyID = p.FooterKeyID // only a chunk would say, and there is no value to protect
		}
		p.Leaves = append(p.Leaves, key)
	}
	return p
}

// Has reports whether the file itself has a top-level column.
func (f *File) Has(column string) bool {
	return slices.ContainsFunc(f.Footer.Columns, func(c contract.Column) bool { return c.Name == column })
}

// Columns returns the file's own columns, with Encrypt set on its encrypted
// leaves, and then the partitions that it does not have a column for.
func (f *File) Columns(partitions []contract.Column) []contract.Column {
	columns, _ := markEncrypted(f.Footer.Columns, f.Leaves)
	for _, p := range partitions {
		if !f.Has(p.Name) {
			columns = append(columns, p)
		}
	}
	return columns
}

// markEncrypted returns a copy of some columns, and the leaves that come after theirs.
func markEncrypted(columns []contract.Column, leaves []access.Leaf) (marked []contract.Column, rest []access.Leaf) {
	marked = slices.Clone(columns)
	for i := range marked {
		c := &marked[i]
		if c.Type.Kind.IsNested() {
			c.Children, leaves = markEncrypted(c.Children, leaves)
			continue
		}
		c.Encrypt = leaves[0].Encrypted
		leaves = leaves[1:]
	}
	return marked, leaves
}
