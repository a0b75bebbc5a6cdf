package snapshot

import (
	"context"
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/holonomy-go/holonomy/app/internal/parallel"
	"github.com/holonomy-go/holonomy/domain/partition"
	"github.com/holonomy-go/holonomy/ports"
)

// ErrTable refuses a table as a plain directory. Its directory keeps the files of
// deleted and replaced rows, and only its log says which count.
var ErrTable = errors.New("its files can hold rows that the table has deleted or replaced")

// A format is known by the names in one directory at a table's root.
type format struct {
	name, dir string
	files     *regexp.Regexp
}

var formats = []format{
	{"a Delta Lake", "_delta_log/", regexp.MustCompile(``)},
	{"an Apache Hudi", ".hoodie/", regexp.MustCompile(``)},
	{"an Apache Iceberg", "metadata/", regexp.MustCompile(
		`^([^/]*\.metadata\.json(\.gz)?|version-hint\.text|snap-[^/]*\.avro|[^/]*-m\d+\.avro)$`)},
}

func (f format) refusal(dataset ports.Location, relation string, table ports.Location) error {
	if dataset == table {
		return ports.Errorf(ports.ErrInvalid, "%s is %s table, and %w", dataset, f.name, ErrTable)
	}
	return ports.Errorf(ports.ErrInvalid, "%s %s %s table, %s, and %w", dataset, relation, f.name, table, ErrTable)
}

// RefuseMarker returns an error if a name below a directory shows that the
// directory is or holds a table. One that readers skip anyway does not count.
func RefuseMarker(dir ports.Location, name string) error {
	for _, f := range formats {
		at := strings.LastIndex("/"+name, "/"+f.dir)
		if at >= 0 && f.files.MatchString(name[at+len(f.dir):]) && !partition.Hidden(name[:at]) {
			return f.refusal(dir, "holds", dir.Join(name[:at]))
		}
	}
	return nil
}

// TableOf returns the directory, below that of a name, of which the name shows that it is a table.
// format is such as "an Apache Hudi", or empty if the name shows nothing.
func TableOf(name string) (dir, format string) {
	for _, f := range formats {
		at := strings.LastIndex("/"+name, "/"+f.dir)
		if at >= 0 && f.files.MatchString(name[at+len(f.dir):]) {
			return name[:at], f.name
		}
	}
	return "", ""
}

// RefuseInside returns an error if a directory lies inside a table, under any of
// its names. A parent that the caller may not list is taken for no table.
func RefuseInside(ctx context.Context, store ports.ObjectStore, names ...ports.Location) error {
	return findTable(ctx, store, parentsOfAll(names), func(f format, root ports.Location) error {
		return f.refusal(names[0], "lies inside", root)
	})
}

// RefuseWithin returns an error if a job's target, under any of its names, is or lies inside a table.
func RefuseWithin(ctx context.Context, store ports.ObjectStore, names ...ports.Location) error {
	return findTable(ctx, store, append(parentsOfAll(names), names[0]), func(f format, root ports.Location) error {
		return ports.Errorf(ports.ErrInvalid, "%s is %s table, which would never show the rows of a job "+
			"that only adds files; choose a target outside it", root, f.name)
	})
}

func parentsOfAll(dirs []ports.Location) (parents []ports.Location) {
	for _, dir := range dirs {
		for _, parent := range parentsOf(dir) {
			if !slices.Contains(parents, parent) {
				parents = append(parents, parent)
			}
		}
	}
	return parents
}

// findTable returns the error that refuse gives for a table at any of the roots.
func findTable(
	ctx context.Context, store ports.ObjectStore, roots []ports.Location, refuse func(format, ports.Location) error,
) error {
	const requestsAtOnce = 24
	return parallel.Limit(len(roots)*len(formats), requestsAtOnce, func(i int) error {
		root, f := roots[i/len(formats)], formats[i%len(formats)]
		found, err := f.isAt(ctx, store, root)
		if found {
			return refuse(f, root)
		}
		if errors.Is(err, ports.ErrDenied) || errors.Is(err, ports.ErrInvalid) {
			return nil
		}
		return err
	})
}

// parentsOf stops at a directory that readers skip, such as a quarantine: a table
// above it has no rows there.
func parentsOf(dir ports.Location) (parents []ports.Location) {
	for dir.Path != "/" {
		above, name := path.Split(strings.TrimSuffix(dir.Path, "/"))
		isAboveBucket := above == "/" && strings.HasPrefix(dir.Scheme, "http")
		if partition.Hidden(name+"/") || isAboveBucket {
			break
		}
		dir.Path = above
		parents = append(parents, dir)
	}
	return parents
}

func (f format) isAt(ctx context.Context, store ports.ObjectStore, root ports.Location) (bool, error) {
	const mostNames = 100 // of a directory that only has the name of a table's
	dir, seen := root.Join(f.dir), 0
	for o, err := range store.List(ctx, dir) {
		if err != nil {
			return false, err
		}
		if f.files.MatchString(strings.TrimPrefix(o.Location.Path, dir.Path)) {
			return true, nil
		}
		seen++
		if seen == mostNames {
			break
		}
	}
	return false, nil
}
