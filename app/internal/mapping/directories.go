package mapping

import (
	"context"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/holonomy-go/holonomy/app/internal/columns"
	"github.com/holonomy-go/holonomy/app/internal/schema"
	"github.com/holonomy-go/holonomy/app/internal/snapshot"
	"github.com/holonomy-go/holonomy/app/internal/source"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/partition"
	"github.com/holonomy-go/holonomy/domain/policy"
	"github.com/holonomy-go/holonomy/domain/scalar"
	"github.com/holonomy-go/holonomy/ports"
)

// A directoryColumn is a column of the contract that a directory above the source has a value for, as in country=DE/.
type directoryColumn struct {
	contract.Column
	value *scalar.Value // nil for null
	// refusal and warnings count only once a row needs the value, since a file's own column wins.
	refusal  error
	warnings []string
	// isUnused is set if the source's batches have the column, though its file does not.
	isUnused bool
}

// TakeDirectories gives the rows the columns that a source has in its path, and lacks
// itself. A directory that names no column of the contract is only a directory.
func (s *Step) TakeDirectories(path string) {
	s.takeDirectories(path, func(string) bool { return true })
}

// TakeRenamedDirectories is TakeDirectories for only the keys that are renamed, and so asked for.
func (s *Step) TakeRenamedDirectories(path string) {
	s.takeDirectories(path, func(key string) bool { return s.opts.Names.Rename[key] != "" })
}

func (s *Step) takeDirectories(path string, takes func(key string) bool) {
	keys, _ := partition.Read([]string{path}, nil)
	for _, key := range slices.Backward(keys) { // the innermost wins
		name, isKept := nameOf(s.opts.Names, key.Name)
		want := s.wanted[name]
		if want == nil {
			want = s.folded[contract.Fold(name)]
		}
		if isKept && takes(key.Name) && want != nil && !slices.Contains(s.DirectoryColumns(), want.Name) {
			s.directories = append(s.directories, s.readDirectory(path, key.Name, *want))
		}
	}
}

// readDirectory reads a value as the read of a dataset does.
func (s *Step) readDirectory(path, key string, want contract.Column) directoryColumn {
	files := snapshot.Snapshot{Files: []*snapshot.File{{Name: path}}}
	typed, warnings := files.Typed([]contract.Column{{Name: key, Type: want.Type}}, nil)
	d := directoryColumn{Column: want, value: typed.Files[0].Values[key]}
	if d.value == nil {
		return d
	}
	if want.Type.Kind == scalar.String && d.value.Bytes == "NULL" {
		d.warnings = warnings
	}
	fits := slices.ContainsFunc(typed.Partitions, func(p contract.Column) bool {
		return p.Name == key && p.Type == want.Type
	})
	if !fits {
		d.refusal = &contract.ViolationError{Contract: s.contract.Name, Violations: []contract.Violation{{
			Column: want.Name, Rule: contract.RuleType,
			Detail: "is in the name of a directory, with a value that is not of type " + want.Type.String(),
		}}}
	}
	return d
}

// RefuseEncryptedDirectories is for a job, which keeps the path of a source beside its rows.
func (s *Step) RefuseEncryptedDirectories(leaves []policy.LeafKey) {
	for i, d := range s.directories {
		encryptsIt := func(l policy.LeafKey) bool { return l.Encrypted && l.Path[0] == d.Name }
		if d.value != nil && slices.ContainsFunc(leaves, encryptsIt) {
			s.directories[i].refusal = ports.Errorf(ports.ErrInvalid,
				"column %q is encrypted, and its value is in the "+
					"name of a directory, which the job's state would keep in plaintext; make it a plaintext column, "+
					"or add it to the rows", d.Name)
		}
	}
}

// DirectoryColumns names the contract's columns that the source's directories stand for.
func (s *Step) DirectoryColumns() (names []string) {
	for _, d := range s.directories {
		names = append(names, d.Name)
	}
	return names
}

// Supplied names the contract's columns that a text's header can do without.
func (s *Step) Supplied() (names []string) {
	if s.opts.Transform == nil {
		return s.DirectoryColumns()
	}
	for _, c := range s.contract.Columns {
		names = append(names, c.Name)
	}
	return names
}

// FindUnused is for JSON, whose batches have every column of the contract. It reads a
// source until it knows which of the directories' columns no row has a value in.
func (s *Step) FindUnused(ctx context.Context, open func(context.Context) (source.Reader, error)) error {
	unused := s.DirectoryColumns()
	if unused == nil {
		return nil
	}
	r, err := open(ctx)
	if err != nil {
		return err
	}
	defer r.Close()
	for len(unused) > 0 {
		batch, err := r.Next()
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is a file that is cut short
			break
		} else if err != nil {
			return err
		}
		unused = slices.DeleteFunc(unused, func(name string) bool {
			at := batch.Rows.Schema().FieldIndices(name)
			return len(at) > 0 && int64(batch.Rows.Column(at[0]).NullN()) < batch.Rows.NumRows()
		})
		batch.Rows.Release()
	}
	for i, d := range s.directories {
		s.directories[i].isUnused = slices.Contains(unused, d.Name)
	}
	return nil
}

func (s *Step) addDirectoryColumns(rows arrow.RecordBatch) (arrow.RecordBatch, error) {
	if len(s.directories) == 0 {
		rows.Retain()
		return rows, nil
	}
	fields := rows.Schema().Fields()
	arrays := slices.Clone(rows.Columns())
	for i := range s.directories {
		d := &s.directories[i]
		at := slices.IndexFunc(fields, func(f arrow.Field) bool { return s.standsFor(f.Name, d.Name) })
		if at >= 0 && !d.isUnused {
			continue
		}
		values, err := s.valuesOf(d, int(rows.NumRows()))
		if err != nil {
			return nil, err
		}
		defer values.Release()
		if at < 0 {
			at = len(fields)
			fields = append(fields, arrow.Field{})
			arrays = append(arrays, nil)
		}
		fields[at] = arrow.Field{Name: d.Name, Type: values.DataType(), Nullable: true}
		arrays[at] = values
	}
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), arrays, rows.NumRows()), nil
}

// standsFor allows for another spelling. The checks refuse that, where a directory's value would hide the file's own.
func (s *Step) standsFor(name, wanted string) bool {
	return name == wanted || (s.wanted[name] == nil && contract.Fold(name) == contract.Fold(wanted))
}

func (s *Step) valuesOf(d *directoryColumn, rows int) (arrow.Array, error) {
	if d.value == nil || rows == 0 {
		nulls := array.NewBuilder(s.opts.Allocator, schema.Type(d.Column))
		defer nulls.Release()
		nulls.AppendNulls(rows)
		return nulls.NewArray(), nil
	}
	if d.refusal != nil {
		return nil, d.refusal
	}
	for _, warning := range d.warnings {
		s.opts.Warn(warning)
	}
	d.warnings = nil
	return columns.Constant(s.opts.Allocator, d.Type, *d.value, rows), nil
}
