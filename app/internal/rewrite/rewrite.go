// Package rewrite makes a Parquet file from another, page by page and under fresh data
// keys, leaving out some rows. It decides nothing: its caller brings the plan and the rows.
package rewrite

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/holonomy-go/holonomy/app/internal/datafile"
	"github.com/holonomy-go/holonomy/app/internal/parallel"
	"github.com/holonomy-go/holonomy/app/internal/parquet"
	"github.com/holonomy-go/holonomy/app/internal/write"
	"github.com/holonomy-go/holonomy/domain/policy"
	"github.com/holonomy-go/holonomy/internal/access"
	"github.com/holonomy-go/holonomy/ports"
)

// A Range is rows of a file, from Start up to but not including End.
type Range = parquet.Range

// A Request describes one rewrite.
type Request struct {
	// Source has been opened and verified by the caller.
	Source *datafile.File
	// Keys opens the source's encrypted leaves.
	Keys datafile.Keys
	// Plan has one of its Leaves for each leaf of Source, in order. Its Contract gives only the
	// label's name and version. Its Codec, RowGroupBytes, NoDeltas and Allocator are not used, and Stop may be nil.
	Plan write.Plan
	// Drop is rising, and no two of its ranges overlap.
	Drop  []Range
	Place write.Place
}

// File commits the new file, or leaves nothing. Its place may be the source's.
func File(ctx context.Context, r Request) (write.Written, error) {
	written, err := r.run(ctx)
	if err != nil {
		return write.Written{}, fmt.Errorf("rewriting %s: %w", r.Source.Location, err)
	}
	return written, nil
}

func (r Request) run(ctx context.Context) (written write.Written, err error) {
	if err := errors.Join(r.checkPlan(), r.checkDrop()); err != nil {
		return written, err
	}
	if r.Plan.Stop == nil {
		r.Plan.Stop = func(error) {} // the next page to be written meets the error
	}
	r.Drop = slices.DeleteFunc(slices.Clone(r.Drop), func(rows Range) bool { return rows.Start == rows.End })
	file, err := write.CreateLike(ctx, r.Plan, r.Place, r.Source.Footer, r.entries())
	if err != nil {
		return written, err
	}
	err = parallel.Try(func() (err error) {
		if err := r.copyTo(ctx, file); err != nil {
			return err
		}
		written, err = file.Commit()
		return err
	})
	if err != nil {
		return written, errors.Join(err, file.Abort())
	}
	return written, nil
}

func (r Request) copyTo(ctx context.Context, file *write.File) error {
	pages := newReadAhead(ctx, r.Source, blocksAhead)
	defer pages.close()
	if len(r.Drop) > 0 {
		pages.behind = blocksBehind
	}
	return file.Copy(sourceOf(ctx, r.Source, r.Keys, pages), r.Drop)
}

func sourceOf(ctx context.Context, f *datafile.File, keys datafile.Keys, pages *readAhead) parquet.Source {
	indexes := &windows{ctx: ctx, file: f}
	return parquet.Source{Footer: f.Footer, Keys: keys.In(ctx), Fetch: pages.fetch, FetchApart: indexes.fetch}
}

func (r Request) checkPlan() error {
	samePath := func(planned policy.LeafKey, stored access.Leaf) bool { return slices.Equal(planned.Path, stored.Path) }
	if !slices.EqualFunc(r.Plan.Leaves, r.Source.Leaves, samePath) {
		return ports.Errorf(ports.ErrInvalid, "the plan is for other columns than the file has")
	}
	for i, leaf := range r.Plan.Leaves {
		name := leaf.Path.String()
		switch wasEncrypted := r.Source.Leaves[i].Encrypted; {
		case wasEncrypted && !leaf.Encrypted:
			return ports.Errorf(ports.ErrInvalid, "column %q is %w; give it a key", name, access.ErrWouldDecrypt)
		case wasEncrypted && r.Keys == nil:
			return ports.Errorf(ports.ErrDenied, "column %q is encrypted, and there are no keys to open it", name)
		case leaf.Encrypted && (leaf.MasterKeyID == "" || r.Plan.FooterKeyID == ""):
			return ports.Errorf(ports.ErrInvalid,
				"column %q must be encrypted, and it or the footer has no master key; set kms.key_id", name)
		}
	}
	return nil
}

func (r Request) checkDrop() error {
	var last int64
	for _, rows := range r.Drop {
		if rows.Start < last || rows.End < rows.Start || rows.End > r.Source.Footer.Rows {
			return ports.Errorf(ports.ErrInvalid, "the rows to drop are out of order, or are not all in the file")
		}
		last = rows.End
	}
	return nil
}

// SameProtection keeps a file's own master keys, tags, label and kind of footer.
func SameProtection(f *datafile.File) (access.Protection, error) {
	p := f.Protection()
	if f.Footer.Signed && p.FooterKeyID == "" {
		return access.Protection{}, f.Wrap(unnamedKey("its footer"))
	}
	for _, leaf := range p.Leaves {
		if leaf.Encrypted && leaf.MasterKeyID == "" {
			return access.Protection{}, f.Wrap(unnamedKey(fmt.Sprintf("column %q", leaf.Path.String())))
		}
	}
	return p, nil
}

func unnamedKey(owner string) error {
	return ports.Errorf(errors.ErrUnsupported,
		"the key metadata of %s names no master key; write the file again with the program that made it", owner)
}

// Authenticate verifies a file's footer, decrypts every module of its encrypted leaves,
// and checks every checksum that its plaintext pages have. It decodes no value.
func Authenticate(ctx context.Context, f *datafile.File, keys datafile.Keys) error {
	if f.Footer.Signed && keys == nil {
		return f.Wrap(ports.Errorf(ports.ErrDenied, "it is signed, and there are no keys to verify it"))
	}
	f, err := datafile.Open(ctx, f.Object, keys) // the caller may only have peeked
	if err != nil {
		return err
	}
	pages := newReadAhead(ctx, f, blocksAhead)
	defer pages.close()
	return f.Wrap(parallel.Try(sourceOf(ctx, f, keys, pages).Authenticate))
}
