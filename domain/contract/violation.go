package contract

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/holonomy-go/holonomy/internal/remedy"
)

// A Rule is one of the ways in which data can break a contract.
type Rule string

// The rules. The first three concern a whole column, and the rest single values.
const (
	RuleUnexpectedColumn Rule = "unexpected_column"
	RuleMissingColumn    Rule = "missing_column"
	RuleType             Rule = "type"
	RuleRequired         Rule = "required"
	RuleRegex            Rule = "regex"
	RuleAllowedValues    Rule = "allowed_values"
	RuleRange            Rule = "range"
	// RuleValue is broken by text that is not a value of the column's type, and
	// by a value that the type cannot hold, such as a string that is not UTF-8.
	RuleValue Rule = "value"
	// RuleRow is broken by a row of a text file that cannot be split into columns.
	RuleRow Rule = "row"
	// RuleLength is broken by a value that is too short or too long.
	RuleLength Rule = "length"
	// RuleUnique and RulePrimaryKey are broken by a row that repeats an earlier one.
	RuleUnique     Rule = "unique"
	RulePrimaryKey Rule = "primary_key"
	// RuleMinRows is broken by the data as a whole.
	RuleMinRows Rule = "min_rows"
)

// MaxRowsListed is how many row numbers a [Violation] keeps.
const MaxRowsListed = 5

// A Violation is one rule broken in one column, however often. It holds no
// value from the data, nor any of the contract's allowed values.
type Violation struct {
	Column string `json:"column"`
	Rule   Rule   `json:"rule"`
	// Detail says what is wrong, as a predicate: "is null".
	Detail string `json:"detail"`
	// Count is the number of bad values, or 0 if the whole column is at fault.
	Count int64 `json:"count"`
	// Rows are the first bad rows. The first row of data is row 1.
	Rows []int64 `json:"rows,omitempty"`
	// Lines are where those rows start, if they came from a text file.
	Lines []int64 `json:"lines,omitempty"`
	// Remedies is what Detail advises. It serves Holonomy's own commands, and may change in any release.
	Remedies remedy.Set `json:"-"`
}

func (v Violation) String() string {
	var b strings.Builder
	subject := "a value "
	switch {
	case v.Column == "" && v.Count > 0:
		subject = "a row "
	case v.Column == "":
		subject = ""
	case v.Count == 0:
		subject = fmt.Sprintf("column %q ", v.Column)
	default:
		fmt.Fprintf(&b, "column %q: ", v.Column)
	}
	b.WriteString(subject + v.Detail)
	if v.Count > 0 {
		fmt.Fprintf(&b, " (%s: %d in all, at %s", v.Rule, v.Count, numbers("row", v.Rows))
		if len(v.Lines) > 0 {
			b.WriteString("; " + numbers("line", v.Lines))
		}
		b.WriteString(")")
	}
	return b.String()
}

func numbers(noun string, ns []int64) string {
	texts := make([]string, len(ns))
	for i, n := range ns {
		texts[i] = strconv.FormatInt(n, 10)
	}
	if len(ns) > 1 {
		noun += "s"
	}
	return noun + " " + strings.Join(texts, ", ")
}

// A ViolationError says that data breaks its contract, in every way that was found.
type ViolationError struct {
	// Contract is the contract's name.
	Contract   string
	Violations []Violation
	// RowsChecked is how many rows had been checked when the checking stopped.
	RowsChecked int64
}

func (e *ViolationError) Error() string {
	const shown = 50
	var b strings.Builder
	fmt.Fprintf(&b, "the data breaks contract %q:", e.Contract)
	for _, v := range e.Violations[:min(shown, len(e.Violations))] {
		b.WriteString("\n  " + v.String())
	}
	if more := len(e.Violations) - shown; more > 0 {
		fmt.Fprintf(&b, "\n  and %d more", more)
	}
	return b.String()
}

// Remedies returns those of all the violations. Like [Violation.Remedies], it may change in any release.
func (e *ViolationError) Remedies() remedy.Set {
	var all remedy.Set
	for _, v := range e.Violations {
		all = all.Union(v.Remedies)
	}
	return all
}

// Summary is the error without the names of unexpected columns, which come from
// the data and so are not fit for a log that is kept for good.
func (e *ViolationError) Summary() string {
	summary := ViolationError{Contract: e.Contract}
	for _, v := range e.Violations {
		if v.Rule == RuleUnexpectedColumn {
			v = Violation{Rule: v.Rule, Detail: "it has a column that is not in the contract"}
		}
		summary.Add(v)
	}
	return summary.Error()
}

// Add counts violations that were found in later rows.
func (e *ViolationError) Add(found ...Violation) {
	for _, v := range found {
		i := slices.IndexFunc(e.Violations, func(seen Violation) bool {
			return seen.Column == v.Column && seen.Rule == v.Rule && seen.Detail == v.Detail
		})
		if i < 0 {
			e.Violations = append(e.Violations, v)
			continue
		}
		seen := &e.Violations[i]
		seen.Count += v.Count
		seen.Rows = append(seen.Rows, v.Rows[:min(len(v.Rows), MaxRowsListed-len(seen.Rows))]...)
		seen.Lines = append(seen.Lines, v.Lines[:min(len(v.Lines), MaxRowsListed-len(seen.Lines))]...)
	}
}
