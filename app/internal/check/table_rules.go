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

	// These are of the part in hand.
	hashes  []keyHash
	repeats []int
	// free is the slot for the key of the row in hand, if that is new.
	free *slot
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

// findRepeats returns the rows of a part, counted from its start, that repeat an earlier row's key.
// A row that is rejected, as those that are bad already will be, leaves its keys free for a later one.
func (c *Checker) findRepeats(part arrow.RecordBatch, isBad map[int]bool) (failures []columns.Failure) {
	for _, rule := range c.unique {
		rule.begin(part)
	}
	for row := range int(part.NumRows()) {
		isRejected := len(isBad) > 0 && isBad[row]
		for _, rule := range c.unique {
			if rule.isRepeatedBy(row) && c.opts.Reject != nil {
				isRejected = true
			}
		}
		for _, rule := range c.unique {
			if rule.free != nil && !isRejected {
				rule.taken.add(rule.hashes[row], rule.free)
			}
		}
	}
	for _, rule := range c.unique {
		if rule.repeats != nil {
			path := contract.Path{rule.columns[0]}
			failures = append(failures, columns.Failure{Path: path, Rule: rule.name, Detail: rule.detail, Rows: rule.repeats})
		}
	}
	return failures
}

func (r *uniqueRule) begin(part arrow.RecordBatch) {
	var key []arrow.Array
	for _, name := range r.columns {
		key = append(key, part.Column(part.Schema().FieldIndices(name)[0]))
	}
	r.hashes = r.taken.hash(r.hashes, key)
	r.repeats = nil
}

// isRepeatedBy must be given every row of the part, in order.
func (r *uniqueRule) isRepeatedBy(row int) bool {
	const rowsAhead = 64
	if row%rowsAhead == 0 {
		r.taken.prefetch(r.hashes[row:min(row+rowsAhead, len(r.hashes))])
	}
	r.free = nil
	if r.hashes[row].hasNull {
		return false
	}
	r.free = r.taken.find(r.hashes[row])
	if r.free == nil {
		r.repeats = append(r.repeats, row)
	}
	return r.free == nil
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

// KeyBytes is the most memory that the keys so far can cost.
func (c *Checker) KeyBytes() (bytes int64) {
	for _, rule := range c.unique {
		bytes += bytesPerKey * rule.taken.count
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
