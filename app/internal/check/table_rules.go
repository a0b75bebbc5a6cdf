package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/holonomy-go/holonomy/app/internal/columns"
	"github.com/holonomy-go/holonomy/domain/contract"
)

// A uniqueRule is a primary key or a unique column, with the keys that rows have taken.
type uniqueRule struct {
	name    contract.Rule
	columns []string
	detail  string
	taken   *keySet
}

func uniqueRulesOf(c *contract.Contract) (rules []uniqueRule) {
	const repeats = "repeats that of an earlier row"
	if key := c.PrimaryKey; len(key) > 0 {
		detail := repeats
		if len(key) > 1 {
			detail = fmt.Sprintf("repeats, together with %s, the primary key of an earlier row", quoted(key[1:]))
		}
		rules = append(rules, uniqueRule{contract.RulePrimaryKey, key, detail, newKeySet()})
	}
	for _, column := range c.Columns {
		alone := []string{column.Name}
		if column.Unique && !slices.Equal(alone, c.PrimaryKey) {
			rules = append(rules, uniqueRule{contract.RuleUnique, alone, repeats, newKeySet()})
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

// A claim is one rule's look at the rows of a part.
type claim struct {
	*uniqueRule
	keyAt    func(row int) ([]byte, bool)
	repeated []int
	// These are of the row in hand.
	isNew bool
	hash  keyHash
	slot  int
}

// findRepeats returns the rows of a part, counted from its start, that repeat an earlier row's key.
// A row that is rejected, as those that are bad already will be, leaves its keys free for a later one.
func (c *Checker) findRepeats(part arrow.RecordBatch, isBad map[int]bool) (failures []columns.Failure) {
	claims := make([]claim, len(c.unique))
	for i := range claims {
		claims[i] = claim{uniqueRule: &c.unique[i], keyAt: columns.KeyAt(part, c.unique[i].columns)}
	}
	for row := range int(part.NumRows()) {
		isRejected := len(isBad) > 0 && isBad[row]
		for i := range claims {
			if claims[i].repeats(row) && c.opts.Reject != nil {
				isRejected = true
			}
		}
		for i := range claims {
			if k := &claims[i]; k.isNew && !isRejected {
				k.taken.add(k.hash, k.slot)
			}
		}
	}
	for _, k := range claims {
		if k.repeated != nil {
			path := contract.Path{k.columns[0]}
			failures = append(failures, columns.Failure{Path: path, Rule: k.name, Detail: k.detail, Rows: k.repeated})
		}
	}
	return failures
}

func (k *claim) repeats(row int) (found bool) {
	key, hasKey := k.keyAt(row)
	if hasKey {
		k.hash = k.taken.hash(key)
		found, k.slot = k.taken.has(k.hash)
	}
	k.isNew = hasKey && !found
	if found {
		k.repeated = append(k.repeated, row)
	}
	return found
}

// checkKeys adds the repeated keys of a part to the failures that have been noted for it.
func (c *Checker) checkKeys(part arrow.RecordBatch, from origin, failures []columns.Failure) []columns.Failure {
	isBad := map[int]bool{}
	if c.opts.Reject != nil {
		for _, r := range c.badRows(from, int(part.NumRows()), failures) {
			isBad[r.Index] = true
		}
	}
	repeats := c.findRepeats(part, isBad)
	for i := range repeats {
		c.noteFailure(&repeats[i], from)
	}
	return append(failures, repeats...)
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
