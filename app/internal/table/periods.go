package table

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/holonomy-go/holonomy/app/internal/delta"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/internal/calendar"
)

// withPeriods leaves a head as it is if there are none.
func withPeriods(head delta.Head, periods []calendar.Period) delta.Head {
	if len(periods) == 0 {
		return head
	}
	text, _ := json.Marshal(periods) // strings always encode
	properties := map[string]string{}
	maps.Copy(properties, head.Metadata.Configuration)
	properties[delta.PeriodsKey] = string(text)
	head.Metadata.Configuration = properties
	return head
}

// PartitionBy returns the table's partitions as a job names them, with day(placed) for placed_day.
func (t *Table) PartitionBy() []string {
	periods := t.State.Metadata.Periods()
	names := slices.Clone(t.State.Metadata.PartitionColumns)
	for i, name := range names {
		if period, isPeriod := calendar.PeriodNamed(periods, name); isPeriod {
			names[i] = period.String()
		}
	}
	return names
}

// partitions returns the names of the shape's partition columns, and the periods among them.
func (s Shape) partitions() (names []string, periods []calendar.Period) {
	for _, name := range s.PartitionBy {
		if period, isPeriod := calendar.ParsePeriod(name, s.Contract.Columns); isPeriod {
			periods = append(periods, period)
			name = period.Column().Name
		}
		names = append(names, name)
	}
	return names, periods
}

// columns returns the contract's, and then the periods'.
func (s Shape) columns() []contract.Column {
	columns := slices.Clone(s.Contract.Columns)
	_, periods := s.partitions()
	for _, period := range periods {
		columns = append(columns, period.Column())
	}
	return columns
}
