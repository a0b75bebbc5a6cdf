package access

import (
	"slices"

	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/partition"
	"github.com/holonomy-go/holonomy/domain/policy"
	"github.com/holonomy-go/holonomy/internal/calendar"
)

// PartitionedBy returns the protection of files that leave the named columns to their
// directories. A name may also be a [calendar.Period], whose own column stays in the files.
func (p Protection) PartitionedBy(names []string) (Protection, error) {
	rest := *p.Contract
	rest.Columns = slices.DeleteFunc(slices.Clone(rest.Columns), func(c contract.Column) bool {
		return slices.Contains(names, c.Name)
	})
	for _, name := range names {
		period, isPeriod := calendar.ParsePeriod(name, p.Contract.Columns)
		var column contract.Column
		var err error
		if isPeriod {
			column, err = p.periodColumn(period)
			p.Periods = append(p.Periods, period)
		} else {
			column, err = p.partitionColumn(name)
		}
		switch {
		case err != nil:
			return p, err
		case slices.ContainsFunc(p.Partitions, func(c contract.Column) bool { return c.Name == column.Name }):
			return p, invalid("partition column %q is named twice; keep one", column.Name)
		case len(rest.Columns) == 0:
			return p, invalid("every column is a partition, which leaves none for the files")
		}
		p.Partitions = append(p.Partitions, column)
	}
	p.Contract = &rest
	p.Leaves = slices.DeleteFunc(slices.Clone(p.Leaves), func(l policy.LeafKey) bool {
		return slices.Contains(names, l.Path[0])
	})
	return p, nil
}

func (p Protection) plaintextColumn(name string) (c contract.Column, err error) {
	at := slices.IndexFunc(p.Contract.Columns, func(c contract.Column) bool { return c.Name == name })
	if at < 0 {
		return c, invalid("partition column %q is not in contract %q", name, p.Contract.Name)
	}
	if slices.ContainsFunc(p.Leaves, func(l policy.LeafKey) bool { return l.Path[0] == name && l.Encrypted }) {
		return c, invalid("column %q is encrypted, so it cannot be a partition: its values would be in the path", name)
	}
	return p.Contract.Columns[at], nil
}

func (p Protection) partitionColumn(name string) (contract.Column, error) {
	column, err := p.plaintextColumn(name)
	switch {
	case err != nil || partition.CanHold(column.Type):
		return column, err
	case calendar.HasPeriods(column.Type):
		return column, invalid("column %q has type %s; a partition is a string, an integer, a boolean or a date, "+
			"such as day(%[1]s)", name, column.Type)
	}
	return column, invalid("column %q has type %s; a partition is a string, an integer, a boolean or a date",
		name, column.Type)
}

// periodColumn has the tags of the column that it is worked out from.
func (p Protection) periodColumn(period calendar.Period) (contract.Column, error) {
	column := period.Column()
	from, err := p.plaintextColumn(period.Of)
	isNamesake := func(c contract.Column) bool { return contract.Fold(c.Name) == contract.Fold(column.Name) }
	switch {
	case err != nil:
		return column, err
	case !calendar.HasPeriods(from.Type):
		return column, invalid("column %q has type %s; %s needs a date or a timestamp", from.Name, from.Type, period)
	case slices.ContainsFunc(p.Contract.Columns, isNamesake):
		return column, invalid("%s makes the column %q, which contract %q has already; partition by that column, "+
			"or take it out of the contract", period, column.Name, p.Contract.Name)
	}
	column.Tags = from.Tags
	return column, nil
}

// maskPeriods hides a period wherever the column that it is worked out from is masked.
func (s *Survey) maskPeriods(periods []calendar.Period) {
	for _, period := range periods {
		mask := s.masks[contract.Path{period.Of}.Key()]
		own := contract.Path{period.Column().Name}.Key()
		showsNoMore := mask == policy.Plaintext || (mask == policy.Year && period.Unit == calendar.Year)
		switch {
		case !showsNoMore:
			s.masks[own] = s.masks[own].And(policy.Redact)
		case period.Unit == calendar.Year && s.masks[own] == policy.Year: // by the tags that it shares
			s.masks[own] = policy.Plaintext
		}
	}
}
