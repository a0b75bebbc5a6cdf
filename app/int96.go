package app

import (
	"errors"
	"slices"
	"strings"

	"github.com/holonomy-go/holonomy/app/internal/parquet"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/scalar"
)

// typeInt96 gives a file's INT96 timestamps, which have no unit of their own, the
// one that a contract has for them.
func (d *dataset) typeInt96(f *dataFile) {
	if !slices.ContainsFunc(f.footer.Leaves, (*parquet.Leaf).IsInt96) {
		return
	}
	declared := map[string]scalar.Type{}
	for path, c := range contract.Walk(d.declared) {
		declared[path.Key()] = c.Type
	}
	f.footer = f.footer.WithInt96Units(func(l *parquet.Leaf) scalar.Unit {
		if t := declared[l.Path.Key()]; t.Kind == scalar.Timestamp {
			return t.Unit
		}
		return min(l.Type.Unit, d.int96)
	})
}

// outgrowsNanoseconds tries the first rows of the first files. A date such as
// 9999-12-31, which stands for "never", is usually among them if it is anywhere.
func (d *dataset) outgrowsNanoseconds(wanted []string) bool {
	const files, bytesOfEach = 8, 1 << 20
	if d.guard.access.Principal != "" { // the type would tell of rows that may be hidden
		return false
	}
	for _, s := range d.files[:min(len(d.files), files)] {
		f := s.kept
		if f == nil || f.footer.Groups() == 0 {
			continue
		}
		var chunks []*parquet.Chunk
		for i, l := range f.footer.Leaves {
			named := func(name string) bool { return strings.HasPrefix(name+".", l.Path[0]+".") }
			if !l.IsInt96() || f.leaves[i].encrypted || (len(wanted) > 0 && !slices.ContainsFunc(wanted, named)) {
				continue
			}
			if chunk, err := f.footer.Chunk(0, i, nil); err == nil {
				chunks = append(chunks, chunk)
			}
		}
		// Any other error is reported when the file's turn comes.
		if len(chunks) == 0 || f.fetch(d.op.ctx, chunks, bytesOfEach) != nil {
			continue
		}
		fetchMore := func(offset int64, p []byte) error { return f.read(d.op.ctx, offset, p) }
		group := f.footer.Decode(0, chunks, fetchMore, d.op.config.Allocator)
		batch, err := group.Next()
		if err == nil {
			batch.Release()
		}
		group.Close()
		if errors.Is(err, parquet.ErrInt96Range) {
			return true
		}
	}
	return false
}
