// Package lake finds every dataset below a location, and every file that may hold its
// rows: also those that a reader skips, such as a table's old files, a job's quarantine
// and what a killed run left staged. It goes by names, and opens no footer.
package lake

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/holonomy-go/holonomy/app/internal/delta"
	"github.com/holonomy-go/holonomy/app/internal/jobstate"
	"github.com/holonomy-go/holonomy/app/internal/snapshot"
	"github.com/holonomy-go/holonomy/app/internal/table"
	"github.com/holonomy-go/holonomy/ports"
)

// A Dataset is one file, a plain directory with its partitions, or a table.
type Dataset struct {
	// Root ends with a slash, unless it is the one file.
	Root ports.Location
	// Files may include some that turn out not to be Parquet.
	Files []*File
	// Summaries are the _metadata files, which repeat the statistics of those below them.
	Summaries []ports.Location
	// Quarantines are the directories of its jobs' bad rows, and Sources what those jobs have loaded.
	Quarantines []ports.Location
	Sources     []jobstate.Source

	// Table and Logged, its newest version, are set for a Delta table.
	Table  *table.Table
	Logged *snapshot.Snapshot
	// Err is why it cannot be changed: it is a table of another format, or its log or job state cannot be read.
	Err error

	// listed is where it was looked for, which is inside Root if only a partition was named.
	listed      ports.Location
	tableFormat string
	ownFiles    []string // below _holonomy/
	// ceded are the files in it that are the bad rows of another dataset, which has them instead.
	ceded map[ports.Location]bool
}

// IsTable also counts a table of another format, and one whose log cannot be read.
func (d *Dataset) IsTable() bool { return d.Table != nil || (d.Err != nil && d.tableFormat != "") }

// IsWhole is false if only one file or one partition was named.
func (d *Dataset) IsWhole() bool { return d.Root.IsDir() && d.listed == d.Root }

// A Finder is safe for concurrent use if its functions are.
type Finder struct {
	table.Options
	WithoutLinks func(ports.Location) ports.Location
}

// Find returns the datasets at or below a location, in the order of their names. It costs one listing.
func (f Finder) Find(ctx context.Context, at ports.Location) ([]*Dataset, error) {
	if !at.IsDir() {
		d, err := f.oneFile(ctx, at)
		if !errors.Is(err, ports.ErrNotFound) {
			return []*Dataset{d}, err
		}
	}
	datasets, err := f.list(ctx, at.Join(""))
	if err != nil {
		return nil, err
	}
	for _, d := range datasets {
		f.complete(ctx, d)
	}
	datasets = withoutDoubles(datasets)
	if len(datasets) == 0 {
		return nil, NothingAt(at)
	}
	return datasets, context.Cause(ctx)
}

// NothingAt is the error for a location with no dataset.
func NothingAt(at ports.Location) error {
	return ports.Errorf(ports.ErrNotFound, "there is no Parquet file at or below %s", at)
}

// Again returns a dataset as it is now.
func (f Finder) Again(ctx context.Context, d *Dataset) (*Dataset, error) {
	if !d.Root.IsDir() {
		return d, nil
	}
	datasets, err := f.list(ctx, d.listed)
	for _, found := range datasets {
		if found.Root == d.Root {
			f.complete(ctx, found)
			found.cede(d.ceded)
			return found, found.Err
		}
	}
	return &Dataset{Root: d.Root, listed: d.listed}, err
}

// RefuseInsideTable returns an error for a location that is only a part of a table. Its files
// cannot change by themselves, since the table's log has their sizes and statistics.
func (f Finder) RefuseInsideTable(ctx context.Context, at ports.Location) error {
	store, err := f.Objects.Store(at)
	if err != nil {
		return err
	}
	err = snapshot.RefuseInside(ctx, store, at, f.WithoutLinks(at))
	if errors.Is(err, snapshot.ErrTable) {
		cause, _, _ := strings.Cut(err.Error(), ", and "+snapshot.ErrTable.Error())
		return ports.Errorf(ports.ErrInvalid, "%s, whose log describes its files; name the whole table", cause)
	}
	return err
}

func (f Finder) oneFile(ctx context.Context, at ports.Location) (*Dataset, error) {
	o, err := f.Objects.Open(ctx, at)
	if err != nil {
		return nil, err
	}
	dir, name := path.Split(at.Path)
	file := &File{At: at, Size: o.Size, isParquet: true}
	file.Name = strings.TrimPrefix(at.Path, abovePartitions(at).Path)
	file.Checksum = at
	file.Checksum.Path = dir + "." + name + ".crc"
	d := &Dataset{Root: at, Files: []*File{file}, listed: at}
	return d, f.addSummariesAbove(ctx, d)
}

// PossibleRootsOf returns each directory that [Finder.Find] may take for the root of a file's
// dataset: its own, and those above it as far as its outermost partition's parent.
func PossibleRootsOf(at ports.Location) []ports.Location {
	at.Path, _ = path.Split(at.Path)
	roots := []ports.Location{at}
	for strings.Contains(at.Path, "=") {
		at.Path, _ = path.Split(strings.TrimSuffix(at.Path, "/"))
		roots = append(roots, at)
	}
	return roots
}

// rootsOf is [PossibleRootsOf] only as far as partitions follow one another.
func rootsOf(at ports.Location) []ports.Location {
	at.Path, _ = path.Split(at.Path)
	roots := []ports.Location{at}
	for strings.Contains(path.Base(at.Path), "=") {
		at.Path, _ = path.Split(strings.TrimSuffix(at.Path, "/"))
		roots = append(roots, at)
	}
	return roots
}

func abovePartitions(at ports.Location) ports.Location {
	roots := rootsOf(at)
	return roots[len(roots)-1]
}

func (f Finder) list(ctx context.Context, dir ports.Location) ([]*Dataset, error) {
	store, err := f.Objects.Store(dir)
	if err != nil {
		return nil, err
	}
	l := layout{sizes: map[string]int64{}, tables: map[string]string{}}
	for o, err := range store.List(ctx, dir) {
		if err != nil {
			return nil, err
		}
		l.note(strings.TrimPrefix(o.Location.Path, dir.Path), o.Size)
	}
	byRoot := map[string]*Dataset{}
	for _, name := range slices.Sorted(maps.Keys(l.sizes)) {
		root := l.rootOf(name)
		if byRoot[root] == nil {
			byRoot[root] = &Dataset{Root: dir.Join(root), listed: dir.Join(root), tableFormat: l.tables[root]}
			if root == "" && !l.isRoot("") {
				byRoot[root].Root = abovePartitions(dir)
			}
		}
		byRoot[root].add(dir, name, l)
	}
	byName := func(a, b *Dataset) int { return cmp.Compare(a.Root.Path, b.Root.Path) }
	return slices.SortedFunc(maps.Values(byRoot), byName), nil
}

func (d *Dataset) add(dir ports.Location, listedName string, l layout) {
	at := dir.Join(listedName)
	name := strings.TrimPrefix(at.Path, d.Root.Path)
	parent, base := path.Split(listedName)
	f := &File{At: at, Name: name, Size: l.sizes[listedName], isParquet: snapshot.NamedParquet(name)}
	if _, isThere := l.sizes[parent+"."+base+".crc"]; isThere {
		f.Checksum = dir.Join(parent + "." + base + ".crc")
	}
	switch {
	case strings.HasPrefix(name, jobstate.StagingDir) && f.Size > 0:
		f.isParquet = true
		d.Files = append(d.Files, f)
	case strings.HasPrefix(name, jobstate.OwnDir):
		d.ownFiles = append(d.ownFiles, name)
	case base == summaryName:
		d.Summaries = append(d.Summaries, at)
	case strings.HasPrefix(name, delta.Dir), base == "_common_metadata", path.Ext(base) == ".crc":
	case f.isParquet || f.Size > 0:
		d.Files = append(d.Files, f)
	}
}

// complete adds what the names do not tell.
func (f Finder) complete(ctx context.Context, d *Dataset) {
	switch d.tableFormat {
	case "":
	case deltaFormat:
		d.Err = f.readLog(ctx, d)
	default:
		d.Err = ports.Errorf(errors.ErrUnsupported, "%s is %s table, whose own records of its files Holonomy cannot "+
			"keep true; load its rows into a directory or a Delta table", d.Root, d.tableFormat)
	}
	switch {
	case d.Err != nil:
	case d.IsWhole():
		d.Err = f.readJobs(ctx, d)
	default:
		d.Err = f.addSummariesAbove(ctx, d)
	}
}

// withoutDoubles leaves a quarantine's files to the target that they belong to, and drops what is then empty.
func withoutDoubles(datasets []*Dataset) []*Dataset {
	owners := map[ports.Location]*Dataset{}
	for _, d := range datasets {
		for _, f := range d.Files {
			if f.IsQuarantined && owners[f.At] == nil {
				owners[f.At] = d
			}
		}
	}
	return slices.DeleteFunc(datasets, func(d *Dataset) bool {
		others := map[ports.Location]bool{}
		for _, f := range d.Files {
			if cmp.Or(owners[f.At], d) != d {
				others[f.At] = true
			}
		}
		d.cede(others)
		return len(d.Files) == 0 && len(d.Summaries) == 0 && d.Table == nil && d.Err == nil
	})
}

func (d *Dataset) cede(files map[ports.Location]bool) {
	d.ceded = files
	d.Files = slices.DeleteFunc(d.Files, func(f *File) bool { return files[f.At] })
}
