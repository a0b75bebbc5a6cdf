package lake

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/holonomy-go/holonomy/app/internal/objects"
	"github.com/holonomy-go/holonomy/app/internal/parquet"
	"github.com/holonomy-go/holonomy/app/internal/snapshot"
	"github.com/holonomy-go/holonomy/app/internal/table"
	"github.com/holonomy-go/holonomy/domain/partition"
	"github.com/holonomy-go/holonomy/ports"
)

// A Role says how a file can be changed.
type Role int

const (
	// Plain files are known by their names alone, and are replaced in place.
	Plain Role = iota
	// Live files are in a table's newest version, and are replaced by a commit.
	Live
	// Removed files serve only a table's history.
	Removed
	// Uncommitted files are a Holonomy writer's, who may be dead or may yet commit them to the table.
	Uncommitted
)

// A File is one that may hold rows of a Dataset.
type File struct {
	At   ports.Location
	Size int64
	Role Role
	// Name is below the dataset's root, and has its partitions. A staged file has the name that it is to get.
	Name string
	// Values are those that the log gives a Live file.
	Values partition.Values
	// IsQuarantined is set for one of the dataset's files in a quarantine, and Quarantine is that directory.
	IsQuarantined bool
	Quarantine    ports.Location
	// Checksum, if set, is where Hadoop may keep one, by which it would refuse the file once that has changed.
	Checksum ports.Location

	// isParquet is set if the file is damaged, and not just of another format, unless it is Parquet.
	isParquet bool
}

// ErrNotParquet is for a file such as README.md.
var ErrNotParquet = errors.New("it is not Parquet")

// Open costs one request, unless the file is neither named nor ends as Parquet does.
func (f *File) Open(ctx context.Context, client *objects.Client) (*objects.Object, error) {
	o, err := client.Open(ctx, f.At)
	if errors.Is(err, ports.ErrNotFound) && f.IsHidden() && !f.isParquet { // such as another run's test of the store
		return nil, ErrNotParquet
	}
	if err != nil || f.isParquet || parquet.IsMagic(o.Tail[max(0, len(o.Tail)-4):]) {
		return o, err
	}
	head := make([]byte, min(4, o.Size))
	if err := o.Read(ctx, 0, head); err != nil {
		return nil, err
	}
	if !parquet.IsMagic(head) {
		return nil, ErrNotParquet
	}
	return o, nil
}

// IsHidden reports whether the file is one that no reader takes for data, whatever its format.
func (f *File) IsHidden() bool { return partition.Hidden(path.Base(f.At.Path)) }

// Directories returns the columns whose values are in a file's path, or in its table's log.
func (d *Dataset) Directories(f *File) (names []string) {
	if f.Role == Live {
		return d.Table.State.Metadata.PartitionColumns
	}
	columns, _ := partition.Read([]string{f.Name}, nil)
	for _, c := range columns {
		names = append(names, c.Name)
	}
	return names
}

// readLog gives a table's files their roles. It comes after the listing, so that it knows of any that is committed.
func (f Finder) readLog(ctx context.Context, d *Dataset) error {
	t, err := table.Open(ctx, d.Root, f.Options)
	if err != nil || !t.State.Exists() {
		return err
	}
	d.Logged, err = snapshot.OfState(d.Root, t.State)
	if err != nil {
		return fmt.Errorf("the Delta table %s: %w", d.Root, err)
	}
	d.Table = t
	listed := d.Files
	d.Files = nil
	for _, live := range d.Logged.Files {
		d.Files = append(d.Files, &File{
			At: live.At, Size: live.Size, Role: Live, Name: live.Name, Values: live.Values, isParquet: true,
		})
	}
	for _, file := range listed {
		switch {
		case t.State.Files[file.Name] != nil:
			continue
		case t.State.Tombstones[file.Name] != nil, strings.HasPrefix(file.Name, changesDir):
			file.Role = Removed
		case table.IsAttemptsFile(file.Name):
			file.Role = Uncommitted
		}
		d.Files = append(d.Files, file)
	}
	return nil
}
