package suppress

import (
	"bytes"
	"context"
	"slices"
	"sort"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/holonomy-go/holonomy/app/internal/check"
	"github.com/holonomy-go/holonomy/app/internal/columns"
	"github.com/holonomy-go/holonomy/app/internal/mention"
	"github.com/holonomy-go/holonomy/app/internal/objects"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/scalar"
	"github.com/holonomy-go/holonomy/ports"
)

// longestInText is the longest value that is found in the text of a bad row. The list does not tell the lengths.
const longestInText = 256

// A Sieve drops one load's suppressed rows, on one goroutine. The zero value drops none.
type Sieve struct {
	columns []typedColumn
	hasher  *hasher
	mem     memory.Allocator
	dropped int64

	version string // of the list, or empty
	reload  func(context.Context) (*list, error)
}

// A typedColumn has its path as the load's contract spells it.
type typedColumn struct {
	column
	of scalar.Type
}

// A Load is what a Sieve is for.
type Load struct {
	Objects   *objects.Client
	Dataset   ports.Location
	Contract  *contract.Contract
	Secret    []byte
	Allocator memory.Allocator
}

// NewSieve refuses a load that could not keep to its dataset's list. It costs one request.
func (c *Cache) NewSieve(ctx context.Context, load Load) (*Sieve, error) {
	s := &Sieve{mem: load.Allocator}
	s.reload = func(ctx context.Context) (*list, error) { return c.load(ctx, load.Objects, load.Dataset) }
	l, err := s.reload(ctx)
	if l == nil {
		return s, err
	}
	if err := l.checkSecret(load.Secret); err != nil {
		return nil, err
	}
	s.version = l.version
	s.hasher = newHasher(load.Secret, "values")
	for _, listed := range l.Columns {
		found := findColumn(load.Contract.Columns, listed.Path)
		if found == nil {
			return nil, ports.Errorf(ports.ErrInvalid, "%s keeps out rows by their column %q, which contract %q lacks; "+
				"put the column back, or remove that file and let those rows in", l.at, listed.Path.String(),
				load.Contract.Name)
		}
		found.Hashes = listed.Hashes
		s.columns = append(s.columns, *found)
	}
	return s, nil
}

// findColumn leads through structs only, and prefers the same letter case.
func findColumn(all []contract.Column, path contract.Path) *typedColumn {
	found := &typedColumn{of: scalar.Type{Kind: scalar.Struct}}
	for _, name := range path {
		i := slices.IndexFunc(all, func(c contract.Column) bool { return c.Name == name })
		if i < 0 {
			i = slices.IndexFunc(all, func(c contract.Column) bool { return strings.EqualFold(c.Name, name) })
		}
		if i < 0 || found.of.Kind != scalar.Struct {
			return nil
		}
		found.Path = found.Path.Child(all[i].Name)
		found.of = all[i].Type
		all = all[i].Children
	}
	if found.of.Kind.IsNested() {
		return nil
	}
	return found
}

// Dropped counts the rows so far.
func (s *Sieve) Dropped() int64 { return s.dropped }

// IsEmpty reports whether the dataset has no list.
func (s *Sieve) IsEmpty() bool { return len(s.columns) == 0 }

// CheckCurrent fails if values have been suppressed since the Sieve was made.
func (s *Sieve) CheckCurrent(ctx context.Context) error {
	l, err := s.reload(ctx)
	if l != nil && l.version != s.version {
		return ports.Errorf(ports.ErrChanged, "values were added to %s during the load, which may hold them", l.at)
	}
	return err
}

// Accepting returns next, for only the rows that are not suppressed.
func (s *Sieve) Accepting(next check.Accept) check.Accept {
	if s.IsEmpty() {
		return next
	}
	return func(part arrow.RecordBatch) error {
		isSuppressed := s.testOf(part)
		var kept []int
		for row := range int(part.NumRows()) {
			if !isSuppressed(row) {
				kept = append(kept, row)
			}
		}
		s.dropped += part.NumRows() - int64(len(kept))
		if len(kept) == int(part.NumRows()) {
			return next(part)
		}
		if len(kept) == 0 {
			return nil
		}
		rest, err := columns.Take(s.mem, part.Schema(), part, kept)
		if err != nil {
			return err
		}
		defer rest.Release()
		return next(rest)
	}
}

// Rejecting is [Sieve.Accepting] for bad rows, whose text is searched too.
func (s *Sieve) Rejecting(next check.Reject) check.Reject {
	if s.IsEmpty() {
		return next
	}
	return func(part arrow.RecordBatch, bad []check.BadRow) error {
		isSuppressed := s.testOf(part)
		kept := slices.DeleteFunc(slices.Clone(bad), func(r check.BadRow) bool {
			return isSuppressed(r.Index) || s.isNamedIn(r)
		})
		s.dropped += int64(len(bad) - len(kept))
		if len(kept) == 0 {
			return nil
		}
		return next(part, kept)
	}
}

func (s *Sieve) testOf(part arrow.RecordBatch) func(row int) bool {
	texts := make([]func(int) (string, bool), len(s.columns))
	for i, c := range s.columns {
		texts[i] = columns.Formatted(part, c.Path, c.of)
	}
	return func(row int) bool {
		for i, c := range s.columns {
			if text, isValid := texts[i](row); isValid && s.has(c.column, text) {
				return true
			}
		}
		return false
	}
}

func (s *Sieve) isNamedIn(r check.BadRow) bool {
	var cells []mention.Cell
	for _, f := range r.Faults {
		cells = append(cells, mention.Cell{Column: f.Cell, Text: f.Text})
	}
	return slices.ContainsFunc(s.columns, func(c typedColumn) bool {
		texts := mention.Texts{Longest: longestInText, Has: func(text string) bool { return s.has(c.column, text) }}
		return texts.NameRow(cells, c.Path, c.of)
	})
}

func (s *Sieve) has(c column, text string) bool {
	wanted := s.hasher.hash(text)
	_, found := sort.Find(c.count(), func(i int) int { return bytes.Compare(wanted, c.hash(i)) })
	return found
}
