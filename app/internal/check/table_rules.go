package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/holonomy-go/holonomy/app/internal/columns"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/scalar"
)

// A uniqueRule is a primary key or a unique column, with the keys that rows have taken.
type uniqueRule struct {
	name    contract.Rule
	columns []string
	detail  string
	taken   *keySet
}

func newUniqueRule(name contract.Rule, columns []string, detail string) *uniqueRule {
	return &uniqueRule{name: name, columns: columns, detail: detail, taken: newKeySet(len(columns))}
}

func uniqueRulesOf(c *contract.Contract) (rules []*uniqueRule) {
	const repeats = "repeats that of an earlier row"
	if key := c.PrimaryKey; len(key) > 0 {
		detail := repeats
		if len(key) > 1 {
			detail = fmt.Sprintf("repeats, together with %s, the primary key of an earlier row", quoted(key[1:]))
		}
		rules = append(rules, newUniqueRule(contract.RulePrimaryKey, key, detail))
	}
	for _, column := range c.Columns {
		alone := []string{column.Name}
		if column.Unique && column.Type.Kind != scalar.Null && !slices.Equal(alone, c.PrimaryKey) {
			rules = append(rules, newUniqueRule(contract.RuleUnique, alone, repeats))
		}
	}
	return rules
}

func quoted(names []string) string {
	var texts []string
	for _, name := range names {
		texts = append(texts, fmt.Sprintf("%q", name))
	}
	return strings.Join(texts, " and ")
}

// withRequiredKey returns the contract that rows are held to: a primary key is never null.
func withRequiredKey(c *contract.Contract) *contract.Contract {
	keyed := *c
	keyed.Columns = slices.Clone(c.Columns)
	for i, column := range keyed.Columns {
		keyed.Columns[i].Required = column.Required || slices.Contains(c.PrimaryKey, column.Name)
	}
	return &keyed
}

// checkKeys adds the repeated keys of a part to the failures that have been noted for it.
// A row that is already known to be rejected leaves its key free for a later one.
func (c *Checker) checkKeys(
	part arrow.RecordBatch, from origin, failures []columns.Failure,
) ([]columns.Failure, error) {
	for _, rule := range c.unique {
		skipped := make([]bool, part.NumRows())
		if c.opts.Reject != nil {
			for _, r := range c.badRows(from, len(skipped), failures) {
				skipped[r.Index] = true
			}
		}
		repeats, err := rule.findRepeats(part, skipped)
		if err != nil {
			return nil, err
		}
		failure := columns.Failure{Path: rule.columns[:1], Rule: rule.name, Detail: rule.detail, Rows: repeats}
		c.noteFailure(&failure, from)
		failures = append(failures, failure)
	}
	return failures, nil
}

// findRepeats also skips the rows with a null, which is equal to nothing.
func (r *uniqueRule) findRepeats(part arrow.RecordBatch, skipped []bool) ([]int, error) {
	var key []arrow.Array
	for _, name := range r.columns {
		column := part.Column(part.Schema().FieldIndices(name)[0])
		key = append(key, column)
		if column.NullN() == 0 {
			continue
		}
		for row := range skipped {
			skipped[row] = skipped[row] || column.IsNull(row)
		}
	}
	return r.taken.add(key, skipped)
}

// KeyBytes is the most memory that the keys so far can cost.
func (c *Checker) KeyBytes() (bytes int64) {
	for _, rule := range c.unique {
		bytes += bytesPerKey * rule.taken.count()
	}
	return bytes
}

// checkRowCount does not count the rejected rows.
func (c *Checker) checkRowCount() error {
	good := c.report.RowsChecked - c.rejected
	if good >= c.contract.MinRows {
		return nil
	}
	detail := fmt.Sprintf("too few rows keep the contract: %d, where its min_rows is %d", good, c.contract.MinRows)
	c.report.Add(contract.Violation{Rule: contract.RuleMinRows, Detail: detail})
	return c.Report()
}
