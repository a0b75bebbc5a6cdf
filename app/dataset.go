package app

import (
	"context"
	"slices"

	"github.com/holonomy-go/holonomy/app/internal/parallel"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/drift"
	"github.com/holonomy-go/holonomy/domain/filter"
	"github.com/holonomy-go/holonomy/domain/policy"
	"github.com/holonomy-go/holonomy/domain/scalar"
	"github.com/holonomy-go/holonomy/ports"
)

// footerBudget bounds the memory of the footers that are kept from the planning
// of a read until their turn. The rest are fetched again.
const footerBudget = 128 << 20

// A dataset is the files of a read, each with its footer verified.
type dataset struct {
	op      *operation
	guard   *guard
	typed   string
	asFiles bool
	// declared are the columns of the contract that a source is read under.
	declared []contract.Column
	// int96 is the unit of the INT96 timestamps that no contract gives one.
	int96 scalar.Unit

	isDirectory bool
	partitions  []contract.Column
	footerKeys  []string

	files  []*surveyed
	survey drift.Survey
	// encrypted are the leaves that are encrypted in any of the files.
	encrypted []encryptedLeaf
	rows      int64
	// masks has the strictest mask that any file's tags give each leaf, by its path's key.
	masks map[string]policy.Mask
	// shadowed is set if a file has a column with a partition's name.
	shadowed bool
}

type surveyed struct {
	*member
	version string
	schema  int
	kept    *dataFile // nil if over the budget
}

type encryptedLeaf struct {
	path   contract.Path
	keyIDs []string
}

// openDataset opens no file that where rules out by its directory, as long as
// enough says that the others tell all that the read needs to know of the schema.
func (op *operation) openDataset(
	blank dataset, at ports.Location, where *filter.Filter, enough func(*dataset) bool,
) (*dataset, error) {
	g := blank.guard
	l, err := op.list(at, listOptions{asFiles: blank.asFiles, open: blank.open, declared: func() ([]contract.Column, error) {
		registered, err := op.registered(at.Join(""), blank.typed)
		if registered == nil {
			return blank.declared, err
		}
		return slices.Concat(blank.declared, registered.Columns), nil
	}})
	if err != nil {
		return nil, err
	}
	if where != nil && g.access.Principal == "" {
		op.warnOfTextComparisons(l, where)
	}
	open := func(members []*member) (*dataset, error) {
		d := blank
		d.partitions, d.masks = l.partitions, map[string]policy.Mask{}
		d.isDirectory = members[0].name != ""
		return &d, d.add(members)
	}
	// A principal's masks depend on every file's tags, so its filter must not choose the files.
	if where != nil && g.access.Principal == "" {
		onPaths := where.Relax(l.partitions)
		likely := slices.DeleteFunc(slices.Clone(l.members), func(m *member) bool {
			return !mayHold(onPaths, m.values)
		})
		if len(likely) == 0 { // one file still gives the schema
			likely = l.members[:1]
		}
		if len(likely) < len(l.members) {
			if d, err := open(likely); err != nil || (!d.shadowed && enough(d)) {
				return d, err
			}
		}
	}
	return open(l.members)
}

func tagsOf(columns []contract.Column, name string) []string {
	if i := slices.IndexFunc(columns, func(c contract.Column) bool { return c.Name == name }); i >= 0 {
		return columns[i].Tags
	}
	return nil
}

func (d *dataset) open(ctx context.Context, m *member) (*dataFile, error) {
	f, err := d.op.openFile(ctx, m, d.guard.keys(ctx, d.op))
	if err != nil {
		return nil, err
	}
	if err := d.guard.admit(d.op, f, d.typed); err != nil {
		return nil, f.wrap(err)
	}
	d.typeInt96(f)
	return f, nil
}

func (d *dataset) add(members []*member) error {
	budget, known := int64(footerBudget), map[string]int{}
	for f, err := range parallel.Ahead(d.op.ctx, d.op.config.MaxRequests, parallel.Each(members), d.open) {
		if err != nil {
			return err
		}
		entry := &surveyed{member: f.member, version: f.Version}
		const parsedSize = 6 // times a footer's bytes, roughly
		if budget -= int64(len(f.tail)) + parsedSize*f.footerBytes; budget >= 0 || len(members) == 1 {
			entry.kept = f
		}
		d.files = append(d.files, entry)
		entry.schema, d.rows = d.survey.Add(f.member.String(), f.columns(d.partitions)), d.rows+f.footer.Rows
		// A source's access is known only once a signed file has asked for it.
		if (f.footer.Signed || !d.guard.asSource) && d.guard.access.Principal != "" {
			d.noteMasks(f)
		}
		d.shadowed = d.shadowed || slices.ContainsFunc(d.partitions, func(p contract.Column) bool { return f.has(p.Name) })
		d.noteEncrypted(f, known)
		if id := f.footerKeyID(); !slices.Contains(d.footerKeys, id) {
			d.footerKeys = append(d.footerKeys, id)
		}
	}
	return nil
}

func (d *dataset) noteMasks(f *dataFile) {
	demands := demandsOf(f.registered)
	note := func(path contract.Path, p protection) {
		d.masks[path.Key()] = max(d.masks[path.Key()], d.guard.maskOf(demands.on(path), p, f.footer.Signed))
	}
	for i, leaf := range f.footer.Leaves {
		note(leaf.Path, f.leaves[i])
	}
	for _, p := range d.partitions {
		if !f.has(p.Name) {
			note(contract.Path{p.Name}, protection{tags: tagsOf(f.label.partitions(), p.Name)})
		}
	}
}

func (d *dataset) noteEncrypted(f *dataFile, known map[string]int) {
	for i, leaf := range f.leaves {
		if !leaf.encrypted {
			continue
		}
		path := f.footer.Leaves[i].Path
		n, seen := known[path.Key()]
		if !seen {
			n, known[path.Key()] = len(d.encrypted), len(d.encrypted)
			d.encrypted = append(d.encrypted, encryptedLeaf{path: path})
		}
		if e := &d.encrypted[n]; !slices.Contains(e.keyIDs, leaf.keyID) {
			e.keyIDs = append(e.keyIDs, leaf.keyID)
		}
	}
}

// reopen gives up a kept footer, or fetches the same one again.
func (d *dataset) reopen(ctx context.Context, s *surveyed) (f *dataFile, err error) {
	if f, s.kept = s.kept, nil; f == nil {
		if f, err = d.open(ctx, s.member); err != nil {
			return nil, err
		}
	}
	if f.schema = s.schema; f.Version != s.version {
		return nil, ports.Errorf(ports.ErrChanged, "%s was replaced while its dataset was being read", s.at)
	}
	return f, nil
}
