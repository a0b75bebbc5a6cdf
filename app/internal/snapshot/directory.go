package snapshot

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/holonomy-go/holonomy/app/internal/objects"
	"github.com/holonomy-go/holonomy/app/internal/parallel"
	"github.com/holonomy-go/holonomy/app/internal/parquet"
	"github.com/holonomy-go/holonomy/domain/partition"
	"github.com/holonomy-go/holonomy/ports"
)

// ofDirectory lists the Parquet files below a plain directory, in the order of their names.
func ofDirectory(ctx context.Context, client *objects.Client, root ports.Location, opts Options) (*Snapshot, error) {
	store, err := client.Store(root)
	if err != nil {
		return nil, err
	}
	var files []*File
	for o, err := range store.List(ctx, root) {
		if err != nil {
			return nil, err
		}
		name, isBelow := strings.CutPrefix(o.Location.Path, root.Path)
		if err := RefuseMarker(root, name); err != nil && !opts.AsFiles {
			return nil, err
		}
		if isBelow && !partition.Hidden(name) {
			files = append(files, &File{At: root.Join(name), Name: name, Size: o.Size})
		}
	}
	if len(files) > 0 && !opts.AsFiles {
		if err := RefuseInside(ctx, store, root, opts.WithoutLinks(root)); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(files, func(a, b *File) int { return strings.Compare(a.Name, b.Name) })
	files, others, err := splitOffOtherFormats(ctx, client, files)
	if err != nil {
		return nil, err
	}
	if len(others) > 0 {
		opts.Warn(fmt.Sprintf("files that are not Parquet are skipped: %d below %s, such as %s",
			len(others), root, others[0]))
	}
	odd := slices.DeleteFunc(slices.Clone(files), func(f *File) bool {
		return NamedParquet(f.Name) || path.Ext(f.Name) == ""
	})
	if len(odd) > 0 {
		opts.Warn(fmt.Sprintf("Parquet files with other extensions are read too: %d below %s, such as %s",
			len(odd), root, odd[0]))
	}
	return &Snapshot{Root: root, Files: files}, nil
}

// NamedParquet reports whether a file has one of Parquet's extensions.
func NamedParquet(name string) bool {
	return slices.Contains([]string{".parquet", ".parq", ".pq"}, strings.ToLower(path.Ext(name)))
}

// splitOffOtherFormats finds files such as README.md. One that is named as Parquet,
// or begins as it does, is never among them: if the rest does not fit then it is
// damaged, and rows are missing.
func splitOffOtherFormats(ctx context.Context, client *objects.Client, all []*File) (kept, others []*File, err error) {
	isOther := make([]bool, len(all))
	err = parallel.Limit(len(all), client.MaxRequests(), func(i int) error {
		f := all[i]
		// Hive's files have no extension. An empty one marks a directory.
		if NamedParquet(f.Name) || (path.Ext(f.Name) == "" && f.Size > 0) {
			return nil
		}
		o, err := client.Open(ctx, f.At)
		if err != nil {
			return err
		}
		head := make([]byte, min(4, o.Size))
		err = o.Read(ctx, 0, head)
		isOther[i] = !parquet.IsMagic(head)
		return err
	})
	for i, f := range all {
		if isOther[i] {
			others = append(others, f)
		} else {
			kept = append(kept, f)
		}
	}
	return kept, others, err
}
