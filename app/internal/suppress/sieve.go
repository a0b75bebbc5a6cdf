package suppress

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sort"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/holonomy-go/holonomy/app/internal/check"
	"github.com/holonomy-go/holonomy/app/internal/columns"
	"github.com/holonomy-go/holonomy/app/internal/mention"
	"github.com/holonomy-go/holonomy/app/internal/objects"
	"github.com/holonomy-go/holonomy/app/internal/parallel"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/scalar"
	"github.com/holonomy-go/holonomy/ports"
)

// longestInText is the longest value that is found in the text of a bad row. The list does not tell the lengths.
const longestInText = 256

// A Sieve drops one load's suppressed rows, on one goroutine.
type Sieve struct {
	load    Load
	cache   *Cache
	lists   []*list
	columns []typedColumn
	hasher  *hasher
	dropped int64
}

// A typedColumn has its path as the load's contract spells it.
type typedColumn struct {
	column
	of scalar.Type
}

// A Load is what a Sieve is for.
type Load struct {
	Objects *objects.Client
	// Target is a file or a dataset, and Roots are the directories whose lists it must keep to.
	Target    ports.Location
	Roots     []ports.Location
	Contract  *contract.Contract
	Secret    []byte
	Allocator memory.Allocator
	Warn      func(string)
}

// NewSieve refuses a load that could not keep to its lists. It costs one request for each root.
func (c *Cache) NewSieve(ctx context.Context, load Load) (s *Sieve, err error) {
	s = &Sieve{load: load, cache: c, hasher: newHasher(load.Secret, "values")}
	s.lists, err = s.currentLists(ctx)
	if err != nil {
		return nil, err
	}
	for _, l := range s.lists {
		if err := s.keepTo(l); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// currentLists passes over one outside the target that the store refuses to speak of,
// since a write takes no permission to read or to list what is beside it.
func (s *Sieve) currentLists(ctx context.Context) ([]*list, error) {
	roots := s.load.Roots
	lists := make([]*list, len(roots))
	err := parallel.Limit(len(roots), len(roots), func(i int) (err error) {
		lists[i], err = s.cache.load(ctx, s.load.Objects, roots[i])
		isRefused := errors.Is(err, ports.ErrDenied) || errors.Is(err, ports.ErrInvalid)
		if isRefused && errors.Is(err, errNoAnswer) && roots[i] != s.load.Target {
			s.warnIfDenied(err)
			return nil
		}
		return err
	})
	return slices.DeleteFunc(lists, func(l *list) bool { return l == nil }), err
}

func (s *Sieve) warnIfDenied(err error) {
	if errors.Is(err, ports.ErrDenied) {
		s.load.Warn("the store does not say whether this dataset suppresses erased values, so they may be written; " +
			"allow this writer to list the dataset, and to read its " + fileName)
	}
}

func (s *Sieve) keepTo(l *list) error {
	if err := l.checkSecret(s.load.Secret); err != nil {
		return err
	}
	for _, listed := range l.Columns {
		found := findColumn(s.load.Contract.Columns, listed.Path)
		if found == nil {
			return ports.Errorf(ports.ErrInvalid, "%s keeps out rows by their column %q, which contract %q lacks; "+
				"put the column back, or remove that file and let those rows in", l.at, listed.Path.String(),
				s.load.Contract.Name)
		}
		found.Hashes = listed.Hashes
		s.columns = append(s.columns, *found)
	}
	return nil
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

// ErrOutdated comes with [ports.ErrChanged] from [Sieve.CheckCurrent].
var ErrOutdated = errors.New("an erasure has suppressed values during the load")

// CheckCurrent fails if values have been suppressed since the Sieve was made. An erasure makes its list
// before it searches, so one that this does not notice will find the files that have been committed by now.
func (s *Sieve) CheckCurrent(ctx context.Context) error {
	lists, err := s.currentLists(ctx)
	for _, now := range lists {
		isSame := func(then *list) bool { return then.at == now.at && then.version == now.version }
		if !slices.ContainsFunc(s.lists, isSame) {
			return ports.Errorf(ports.ErrChanged, "%w, which may hold them; load it again", ErrOutdated)
		}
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
		rest, err := columns.Take(s.load.Allocator, part.Schema(), part, kept)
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
	cells = slices.Compact(cells) // the faults of one cell share its text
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
