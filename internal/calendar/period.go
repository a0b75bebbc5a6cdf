// Package calendar has the partitions that are worked out from a date or a timestamp.
package calendar

import (
	"regexp"
	"slices"
	"strings"

	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/scalar"
)

// The units of a [Period].
const (
	Day   = "day"
	Month = "month"
	Year  = "year"
)

// A Period is a partition that is worked out from a date or a timestamp, such as day(placed).
// Footers and Delta logs hold it as JSON.
type Period struct {
	Unit string `json:"unit"`
	Of   string `json:"of"`
}

var periodSyntax = regexp.MustCompile(`^\s*(?i:(day|month|year))\s*\(\s*(.+?)\s*\)\s*$`)

// ParsePeriod reports false for any other text, and for one that is the name of one of the columns.
func ParsePeriod(text string, columns []contract.Column) (Period, bool) {
	match := periodSyntax.FindStringSubmatch(text)
	if match == nil || slices.ContainsFunc(columns, func(c contract.Column) bool { return c.Name == text }) {
		return Period{}, false
	}
	return Period{Unit: strings.ToLower(match[1]), Of: match[2]}, true
}

func (p Period) String() string { return p.Unit + "(" + p.Of + ")" }

// Column is the one that a reader gets. Its values are like 2026-01-31, "2026-01" and 2026.
func (p Period) Column() contract.Column {
	kinds := map[string]scalar.Kind{Day: scalar.Date32, Month: scalar.String, Year: scalar.Int32}
	return contract.Column{Name: p.Of + "_" + p.Unit, Type: scalar.Type{Kind: kinds[p.Unit]}}
}

// HasPeriods reports whether values of a type have a day, a month and a year.
func HasPeriods(t scalar.Type) bool {
	return t.Kind == scalar.Date32 || t.Kind == scalar.Date64 || t.Kind == scalar.Timestamp
}

// PeriodNamed returns the one of some periods whose column has a name.
func PeriodNamed(periods []Period, name string) (Period, bool) {
	i := slices.IndexFunc(periods, func(p Period) bool { return p.Column().Name == name })
	if i < 0 {
		return Period{}, false
	}
	return periods[i], true
}
