package drift

import (
	"fmt"
	"slices"
	"strings"

	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/policy"
	"github.com/holonomy-go/holonomy/domain/scalar"
)

// The kinds of change that only contracts have.
const (
	MasterKey     Kind = "master_key"
	Tags          Kind = "tags"
	Regex         Kind = "regex"
	AllowedValues Kind = "allowed_values"
	Range         Kind = "range"
	Length        Kind = "length"
	Unique        Kind = "unique"
	PrimaryKey    Kind = "primary_key"
	MinRows       Kind = "min_rows"
)

// An Edit is one difference between two contracts.
type Edit struct {
	Kind Kind `json:"kind"`
	// Column is a dotted path. For Reordered it is the struct. It is empty for the table.
	Column string `json:"column"`
	// Breaking means that data which was valid is refused, or that something
	// which a reader could rely on is gone.
	Breaking bool `json:"breaking"`
	// Detail is a predicate. It never quotes a rule, which can be as telling as a value.
	Detail string `json:"detail"`
}

func (e Edit) String() string {
	if e.Column == "" {
		return "the table " + e.Detail
	}
	return fmt.Sprintf("%q %s", e.Column, e.Detail)
}

// Diff lists how one valid contract differs from another, at every depth.
// Encryption is judged as a write would under p, which may be nil, and defaultKey.
func Diff(from, to *contract.Contract, p *policy.Policy, defaultKey string) ([]Edit, error) {
	return diff(from, to, p, defaultKey, nil)
}

func diff(from, to *contract.Contract, p *policy.Policy, defaultKey string, untagged map[string]bool) ([]Edit, error) {
	d := differ{untagged: untagged}
	var err error
	if d.was, err = storageOf(from, p, defaultKey); err != nil {
		return nil, fmt.Errorf("the old contract: %w", err)
	}
	if d.is, err = storageOf(to, p, defaultKey); err != nil {
		return nil, fmt.Errorf("the new contract: %w", err)
	}
	d.columns(nil, from.Columns, to.Columns)
	d.tableRules(from, to)
	return d.edits, nil
}

type differ struct {
	was, is map[string]storage // by the key of a column's path
	// untagged has the columns whose change of tags is breaking.
	untagged map[string]bool
	edits    []Edit
}

// A storage is how the leaves of a column are stored.
type storage struct {
	plaintext bool     // some are
	keys      []string // of the others, sorted
}

func storageOf(c *contract.Contract, p *policy.Policy, defaultKey string) (map[string]storage, error) {
	leaves, _, err := p.Encryption(c.Columns, defaultKey)
	byPath := map[string]storage{}
	for _, leaf := range leaves {
		for n := range leaf.Path {
			at := leaf.Path[:n+1].Key()
			s := byPath[at]
			if i, found := slices.BinarySearch(s.keys, leaf.MasterKeyID); !leaf.Encrypted {
				s.plaintext = true
			} else if !found {
				s.keys = slices.Insert(s.keys, i, leaf.MasterKeyID)
			}
			byPath[at] = s
		}
	}
	return byPath, err
}

const (
	breaking   = true
	compatible = false
)

func (d *differ) note(kind Kind, path contract.Path, breaks bool, format string, args ...any) {
	d.edits = append(d.edits, Edit{kind, path.String(), breaks, fmt.Sprintf(format, args...)})
}

func (d *differ) columns(parent contract.Path, from, to []contract.Column) {
	old, current := index(from), index(to)
	var oldOrder, newOrder []string
	for _, c := range from {
		if current[c.Name] == nil {
			d.note(Removed, parent.Child(c.Name), breaking, "is removed or renamed")
		} else {
			oldOrder = append(oldOrder, c.Name)
		}
	}
	for i, c := range to {
		switch path := parent.Child(c.Name); {
		case old[c.Name] != nil:
			newOrder = append(newOrder, c.Name)
			d.column(path, old[c.Name], &to[i])
		case c.Required:
			d.note(Added, path, breaking, "is added and required (%s, %s)", c.Type, d.is[path.Key()])
		default:
			d.note(Added, path, compatible, "is added (%s, %s)", c.Type, d.is[path.Key()])
		}
	}
	if !slices.Equal(oldOrder, newOrder) {
		d.note(Reordered, parent, compatible, "has its columns in another order")
	}
}

func (s storage) String() string {
	if s.plaintext && s.keys != nil {
		return "partly encrypted"
	}
	return encryption[!s.plaintext]
}

func (d *differ) column(path contract.Path, was, is *contract.Column) {
	lossless := widens(was.Type, is.Type)
	if !lossless {
		d.note(Retyped, path, breaking, "changes from %s to %s, which is not a lossless widening", was.Type, is.Type)
	} else if !was.Type.Same(is.Type) {
		d.note(Retyped, path, compatible, "widens from %s to %s", was.Type, is.Type)
	}
	if is.Required && !was.Required {
		d.note(Nullability, path, breaking, "becomes required, so nulls are refused")
	} else if was.Required && !is.Required {
		d.note(Nullability, path, breaking, "stops being required, so readers may meet nulls")
	}
	if before, after := tagList(was.Tags), tagList(is.Tags); before != after {
		d.note(Tags, path, d.untagged[path.Key()], "changes its tags from [%s] to [%s]", before, after)
	}
	d.unique(path, was, is)
	if lossless && was.Type.Kind != scalar.Null {
		d.length(path, was, is)
	}
	if was.Type.Kind.IsNested() && was.Type.Kind == is.Type.Kind {
		d.columns(path, was.Children, is.Children)
		return
	}
	d.encryption(path)
	if lossless && was.Type.Kind != scalar.Null {
		d.rules(path, rulesOf(was, is.Type), rulesOf(is, is.Type))
	}
}

// widens leaves out a change to nanoseconds, which reach only 292 years from zero.
func widens(from, to scalar.Type) bool {
	if (from.Kind == scalar.Timestamp || from.Kind == scalar.Duration) && from.Unit < to.Unit && to.Unit == scalar.Nanosecond {
		return false
	}
	common, ok := scalar.Common(from, to)
	return ok && common.Same(to)
}

func tagList(tags []string) string {
	var folded []string
	for _, tag := range tags {
		folded = append(folded, contract.Fold(tag))
	}
	slices.Sort(folded)
	return strings.Join(slices.Compact(folded), ", ")
}

func (d *differ) encryption(path contract.Path) {
	switch was, is := d.was[path.Key()], d.is[path.Key()]; {
	case was.keys != nil && is.plaintext:
		d.note(Encryption, path, breaking, "stops being encrypted")
	case was.keys == nil && is.keys != nil:
		d.note(Encryption, path, compatible, "becomes encrypted, so its readers need %s", keyNames(is.keys))
	case !slices.Equal(was.keys, is.keys):
		d.note(MasterKey, path, breaking, "moves from %s to %s, which changes who can read it", keyNames(was.keys), keyNames(is.keys))
	}
}

func keyNames(keys []string) string {
	names := make([]string, len(keys))
	for i, key := range keys {
		if names[i] = fmt.Sprintf("master key %q", key); key == "" {
			names[i] = "the default master key"
		}
	}
	return strings.Join(names, " and ")
}
