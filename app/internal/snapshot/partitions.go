package snapshot

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/filter"
	"github.com/holonomy-go/holonomy/domain/partition"
	"github.com/holonomy-go/holonomy/domain/scalar"
)

// InPartition reports whether a directory of the file stands for a value.
func (f *File) InPartition() bool { return strings.Contains(path.Dir(f.Name), "=") }

// Typed returns a copy with its partition columns and its files' values. A column
// has its type in a contract's declared columns, or in those that a job recorded.
func (s *Snapshot) Typed(declared, recorded []contract.Column) (typed *Snapshot, warnings []string) {
	// A job's strings stay strings under any contract, since 049 and NULL would not come back.
	texts := slices.DeleteFunc(slices.Clone(recorded), func(c contract.Column) bool {
		return c.Type.Kind != scalar.String
	})
	partitions, values := partition.Read(s.names(), slices.Concat(texts, declared, recorded))
	typed = &Snapshot{Root: s.Root, Partitions: partitions}
	for i, f := range s.Files {
		own := *f
		own.Values = values[i]
		typed.Files = append(typed.Files, &own)
	}
	for _, p := range partitions {
		saysString := func(c contract.Column) bool { return c.Name == p.Name && c.Type.Kind == scalar.String }
		if !saysString(p) || slices.ContainsFunc(recorded, saysString) {
			continue
		}
		if !slices.ContainsFunc(declared, saysString) {
			typed.guessed = append(typed.guessed, p.Name)
		}
		saysNULL := func(v partition.Values) bool { return v[p.Name] != nil && v[p.Name].Bytes == "NULL" }
		if slices.ContainsFunc(values, saysNULL) {
			warnings = append(warnings, fmt.Sprintf("the directory %s=NULL is read as the text NULL; "+
				"if DuckDB wrote it for nulls, rename it %[1]s=__HIVE_DEFAULT_PARTITION__", p.Name))
		}
	}
	return typed, warnings
}

func (s *Snapshot) names() []string {
	names := make([]string, len(s.Files))
	for i, f := range s.Files {
		names[i] = f.Name
	}
	return names
}

// Matching leaves out the files that a filter rules out by their directories, or by their table's log.
func (s *Snapshot) Matching(where *filter.Filter) []*File {
	if s.Table != nil {
		return s.matchingInLog(where)
	}
	onPaths := where.Relax(s.Partitions)
	return slices.DeleteFunc(slices.Clone(s.Files), func(f *File) bool { return !mayHold(onPaths, f.Values) })
}

func mayHold(p *filter.Predicate, values partition.Values) bool {
	return p.MayMatch(func(column contract.Path, _ scalar.Type) filter.Stats {
		return filter.Constant(values[column[0]])
	})
}

// lookalikes are the types that a partition is never taken for unless a contract says so.
var lookalikes = []scalar.Type{
	{Kind: scalar.Timestamp, Unit: scalar.Microsecond},
	{Kind: scalar.Timestamp, Unit: scalar.Microsecond, Timezone: "UTC"},
	{Kind: scalar.Float64},
}

// TextComparisonWarning speaks up if a filter would choose other directories were
// a partition the timestamp or the number that all its values look like.
func (s *Snapshot) TextComparisonWarning(where *filter.Filter) string {
	for _, name := range s.guessed {
		for _, t := range lookalikes {
			if where.Mentions(name) && s.choosesOthersAs(contract.Column{Name: name, Type: t}, where) {
				return fmt.Sprintf("partition %q is compared as text, which gives other rows than comparing it as %s "+
					"would; spell the value as its directories do, or publish a contract that gives its type", name, t)
			}
		}
	}
	return ""
}

func (s *Snapshot) choosesOthersAs(c contract.Column, where *filter.Filter) bool {
	columns, values := partition.Read(s.names(), append([]contract.Column{c}, s.Partitions...))
	asText, asTyped := where.Relax(s.Partitions), where.Relax(columns)
	if !asTyped.Tests(contract.Path{c.Name}) {
		return false
	}
	for i, f := range s.Files {
		if mayHold(asText, f.Values) != mayHold(asTyped, values[i]) {
			return true
		}
	}
	return false
}
