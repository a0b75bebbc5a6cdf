package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/holonomy-go/holonomy/app/internal/parallel"
	"github.com/holonomy-go/holonomy/app/internal/parquet"
	"github.com/holonomy-go/holonomy/app/internal/source"
	"github.com/holonomy-go/holonomy/app/internal/tables"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/partition"
	"github.com/holonomy-go/holonomy/ports"
)

// A listing is the files that a location stands for: itself, or those below it.
type listing struct {
	root    ports.Location
	members []*member
	// partitions are the columns that the files' directories name.
	partitions []contract.Column
	// guessed are the partitions that are strings only for want of a declared type.
	guessed []string
}

// A member is one file of a listing.
type member struct {
	at     ports.Location
	name   string // below the root; empty if the file is the root
	size   int64
	values partition.Values
	object *object // if it has been opened already
}

func (m *member) String() string { return cmp.Or(m.name, m.at.String()) }

// listOptions say how the names below a directory are understood.
type listOptions struct {
	// asFiles lists a table's files as if they were a plain directory.
	asFiles bool
	// declared are the columns whose types the partitions should have.
	declared func() ([]contract.Column, error)
	// open gives a file whose label may be believed, for the other partitions' types.
	open func(context.Context, *member) (*dataFile, error)
	// tolerant does without those types if no file can be opened.
	tolerant bool
}

// list costs one request for a file, and no listing.
func (op *operation) list(at ports.Location, opts listOptions) (*listing, error) {
	l := &listing{root: at.Join("")}
	absent := ports.Errorf(ports.ErrNotFound, "there is no Parquet file below %s", l.root)
	if !at.IsDir() {
		o, err := op.openObject(op.ctx, at)
		if err == nil {
			err = otherFormat(o)
		}
		if !errors.Is(err, ports.ErrNotFound) {
			return &listing{root: at, members: []*member{{at: at, object: o}}}, err
		}
		absent = err
	}
	store, err := op.Store(at)
	if err != nil {
		return nil, err
	}
	for o, err := range store.List(op.ctx, l.root) {
		if err != nil {
			return nil, err
		}
		name, below := strings.CutPrefix(o.Location.Path, l.root.Path)
		if err := tables.RefuseMarker(l.root, name); err != nil && !opts.asFiles {
			return nil, err
		}
		if below && !partition.Hidden(name) {
			l.members = append(l.members, &member{at: l.root.Join(name), name: name, size: o.Size})
		}
	}
	if len(l.members) > 0 && !opts.asFiles {
		if err := tables.RefuseInside(op.ctx, store, l.root, withoutLinks(l.root)); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(l.members, func(a, b *member) int { return strings.Compare(a.name, b.name) })
	if err := op.dropStrangers(l); err != nil {
		return nil, err
	}
	if len(l.members) == 0 {
		return nil, absent
	}
	return l, op.readPartitions(l, opts)
}

// otherFormat refuses a file such as a.csv, which would otherwise pass for damaged Parquet.
func otherFormat(o *object) error {
	format, err := source.Detect(o.Location.Path, "")
	if err == nil && format != source.Parquet && !parquet.IsMagic(o.tail[max(0, len(o.tail)-4):]) {
		return ports.Errorf(ports.ErrInvalid, "%s is not Parquet; 'holonomy inspect -g' drafts a contract for such a file, and 'holonomy write' converts it", o.Location)
	}
	return nil
}

func namedParquet(name string) bool {
	return slices.Contains([]string{".parquet", ".parq", ".pq"}, strings.ToLower(path.Ext(name)))
}

// dropStrangers passes over files such as README.md, with a warning. One that is
// named as Parquet, or begins as it does, is never passed over: if the rest does
// not fit then it is damaged, and rows are missing.
func (op *operation) dropStrangers(l *listing) error {
	strange := make([]bool, len(l.members))
	err := parallel.Limit(len(l.members), op.config.MaxRequests, func(i int) error {
		m := l.members[i]
		// Hive's files have no extension. An empty one marks a directory.
		if namedParquet(m.name) || (path.Ext(m.name) == "" && m.size > 0) {
			return nil
		}
		o, err := op.openObject(op.ctx, m.at)
		if err != nil {
			return err
		}
		head := make([]byte, min(4, o.Size))
		err = o.read(op.ctx, 0, head)
		strange[i] = !parquet.IsMagic(head)
		return err
	})
	if err != nil {
		return err
	}
	var kept, skipped, odd []*member
	for i, m := range l.members {
		if strange[i] {
			skipped = append(skipped, m)
		} else if kept = append(kept, m); !namedParquet(m.name) && path.Ext(m.name) != "" {
			odd = append(odd, m)
		}
	}
	if skipped != nil {
		op.warn(fmt.Sprintf("files that are not Parquet are skipped: %d below %s, such as %s", len(skipped), l.root, skipped[0]))
	}
	if odd != nil {
		op.warn(fmt.Sprintf("Parquet files with other extensions are read too: %d below %s, such as %s", len(odd), l.root, odd[0]))
	}
	l.members = kept
	return nil
}

// A dataFile is a file whose footer has been opened.
type dataFile struct {
	*object
	member      *member
	footer      *parquet.File
	footerBytes int64
	label       label
	leaves      []protection
	registered  *contract.Contract
	schema      int // its group in a read's survey
}

func (op *operation) openFile(ctx context.Context, m *member, keys parquet.Keys) (f *dataFile, err error) {
	f = &dataFile{member: m, object: m.object}
	if f.object == nil {
		if f.object, err = op.openObject(ctx, m.at); errors.Is(err, ports.ErrNotFound) {
			return nil, ports.Errorf(ports.ErrChanged, "%s was removed while its dataset was being read, or is a link to nothing", m.at)
		} else if err != nil {
			return nil, err
		}
	}
	if f.footer, f.footerBytes, err = f.openFooter(ctx, keys); err == nil {
		f.label, f.leaves, err = readLabel(f.footer)
	}
	if err != nil {
		return nil, f.wrap(err)
	}
	return f, nil
}

func (f *dataFile) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("reading %s: %w", f.Location, err)
}

// columns returns the file's own columns, with Encrypt set on its encrypted
// leaves, and then the partitions that it does not have a column for.
func (f *dataFile) columns(partitions []contract.Column) []contract.Column {
	leaf := 0
	var mark func([]contract.Column) []contract.Column
	mark = func(columns []contract.Column) []contract.Column {
		columns = slices.Clone(columns)
		for i := range columns {
			if c := &columns[i]; c.Type.Kind.IsNested() {
				c.Children = mark(c.Children)
			} else {
				c.Encrypt, leaf = f.leaves[leaf].encrypted, leaf+1
			}
		}
		return columns
	}
	columns := mark(f.footer.Columns)
	for _, p := range partitions {
		if !f.has(p.Name) {
			columns = append(columns, p)
		}
	}
	return columns
}

func (f *dataFile) has(column string) bool {
	return slices.ContainsFunc(f.footer.Columns, func(c contract.Column) bool { return c.Name == column })
}
