package app

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/filter"
	"github.com/holonomy-go/holonomy/domain/partition"
	"github.com/holonomy-go/holonomy/domain/scalar"
)

// readPartitions gives a listing its partition columns, and its members their values.
func (op *operation) readPartitions(l *listing, opts listOptions) error {
	declared, err := opts.declared()
	if err != nil {
		return err
	}
	recorded, err := recordedPartitions(op.ctx, l.members, opts.open)
	if err != nil && !opts.tolerant {
		return err
	}
	types := slices.Concat(declared, recorded)
	var values []partition.Values
	l.partitions, values = partition.Read(l.names(), types)
	for i, m := range l.members {
		m.values = values[i]
	}
	for _, p := range l.partitions {
		isIt := func(c contract.Column) bool { return c.Name == p.Name && c.Type.Kind == scalar.String }
		if p.Type.Kind != scalar.String || slices.ContainsFunc(recorded, isIt) {
			continue
		}
		if !slices.ContainsFunc(declared, isIt) {
			l.guessed = append(l.guessed, p.Name)
		}
		if slices.ContainsFunc(values, func(v partition.Values) bool { return v[p.Name] != nil && v[p.Name].Bytes == "NULL" }) {
			op.warn(fmt.Sprintf("the directory %s=NULL is read as the text NULL; if DuckDB wrote it for nulls, "+
				"rename it %[1]s=__HIVE_DEFAULT_PARTITION__", p.Name))
		}
	}
	return nil
}

func (l *listing) names() []string {
	names := make([]string, len(l.members))
	for i, m := range l.members {
		names[i] = m.name
	}
	return names
}

// recordedPartitions returns the types that a job recorded in the first partitioned
// file that can be believed. One that cannot is reported if its rows are wanted.
func recordedPartitions(
	ctx context.Context, members []*member, open func(context.Context, *member) (*dataFile, error),
) ([]contract.Column, error) {
	const mostTries = 8
	var failures []error
	for _, m := range members {
		if !strings.Contains(path.Dir(m.name), "=") {
			continue
		}
		if len(failures) == mostTries {
			return nil, failures[0]
		}
		f, err := open(ctx, m)
		if err == nil {
			m.object = f.object
			return f.label.partitions(), nil
		}
		failures = append(failures, err)
	}
	return nil, cmp.Or(failures...)
}

// warnOfTextComparisons speaks up if a filter would choose other directories were
// a partition the timestamp or the number that all its values look like.
func (op *operation) warnOfTextComparisons(l *listing, where *filter.Filter) {
	lookalikes := []scalar.Type{{Kind: scalar.Timestamp, Unit: scalar.Microsecond}, {Kind: scalar.Float64}}
	lookalikes = append(lookalikes, scalar.Type{Kind: scalar.Timestamp, Unit: scalar.Microsecond, Timezone: "UTC"})
	asText := where.Relax(l.partitions)
	for _, name := range l.guessed {
		if !where.Mentions(name) {
			continue
		}
		for _, t := range lookalikes {
			columns, values := partition.Read(l.names(), append([]contract.Column{{Name: name, Type: t}}, l.partitions...))
			typed := where.Relax(columns)
			if !typed.Tests(contract.Path{name}) {
				continue
			}
			for i, m := range l.members {
				if mayHold(asText, m.values) != mayHold(typed, values[i]) {
					op.warn(fmt.Sprintf("partition %q is compared as text, which gives other rows than comparing it as %s "+
						"would; spell the value as its directories do, or publish a contract that gives its type", name, t))
					return
				}
			}
		}
	}
}

func mayHold(p *filter.Predicate, values partition.Values) bool {
	return p.MayMatch(func(column contract.Path, _ scalar.Type) filter.Stats { return filter.Constant(values[column[0]]) })
}
