package columns

import (
	"bytes"
	"cmp"
	"context"
	"math"
	"slices"
	"sort"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/holonomy-go/holonomy/app/internal/parallel"
	"github.com/holonomy-go/holonomy/app/internal/schema"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/scalar"
)

// A Failure is one rule broken in one column of a batch.
type Failure struct {
	Path contract.Path
	Rule contract.Rule
	// Detail never quotes a value, nor a rule, which can be as telling.
	Detail string
	// Rows rise, and list a row once for each bad value in it.
	Rows []int
}

// A Checker applies a contract's rules to values. It serves one goroutine at a time.
type Checker struct{ columns []*checked }

type checked struct {
	path     contract.Path
	required bool
	rules    []rule
	children []*checked
	pass     []byte
	// plain and verdicts serve a dictionary array, whose values are never nested.
	plain    arrow.DataType
	verdicts verdicts
}

type rule struct {
	name   contract.Rule
	detail string
	test   func(ctx context.Context, arr arrow.Array, pass []byte)
}

// NewChecker compiles the rules of a valid contract.
func NewChecker(c *contract.Contract) (*Checker, error) {
	columns, err := compile(nil, c.Columns)
	return &Checker{columns}, err
}

func compile(parent contract.Path, columns []contract.Column) (out []*checked, err error) {
	for _, c := range columns {
		path := parent.Child(c.Name)
		k := &checked{path: path, required: c.Required}
		if !c.Type.Kind.IsNested() {
			k.plain = schema.Type(c)
		}
		if k.rules, err = rulesOf(&c); err != nil {
			return nil, err
		}
		if k.children, err = compile(path, c.Children); err != nil {
			return nil, err
		}
		out = append(out, k)
	}
	return out, nil
}

func rulesOf(c *contract.Column) (rules []rule, err error) {
	if test, detail := storable(c.Type); test != nil {
		rules = append(rules, rule{contract.RuleValue, detail, quick(test)})
	}
	if c.Regex != "" {
		test, err := matches(c.Regex)
		if err != nil {
			return nil, err
		}
		rules = append(rules, rule{contract.RuleRegex, "does not match the regex", test})
	}
	if c.MinLength != 0 || c.MaxLength != 0 {
		test := lengthWithin(c.MinLength, cmp.Or(c.MaxLength, math.MaxInt64))
		rules = append(rules, rule{contract.RuleLength, "is too short or too long", quick(test)})
	}
	allowed, err := c.Allowed()
	if err != nil {
		return nil, err
	} else if allowed != nil {
		rules = append(rules, rule{
			contract.RuleAllowedValues, "is not among the allowed values", quick(oneOf(c.Type, allowed)),
		})
	}
	bounds, err := c.Range()
	if err != nil {
		return nil, err
	} else if bounds != (scalar.Range{}) {
		rules = append(rules, rule{contract.RuleRange, "is outside the range", quick(within(c.Type, bounds))})
	}
	return rules, nil
}

// quick is for a test that is over too soon to need stopping.
func quick(t test) func(context.Context, arrow.Array, []byte) {
	return func(_ context.Context, arr arrow.Array, pass []byte) { t(arr, pass) }
}

// Check takes a batch that [Conform] made, and returns its failures in the contract's order.
// It tests once each entry of a dictionary that a row has: see [KeepingDictionaries].
// expanded is what [Expand] made of the batch, or nil if the caller has no need of that.
func (c *Checker) Check(ctx context.Context, batch, expanded arrow.RecordBatch) ([]Failure, error) {
	found := make([][]Failure, len(c.columns))
	err := parallel.Limit(len(found), parallel.Workers(batch.NumRows()*batch.NumCols()), func(i int) error {
		var plain arrow.Array
		if expanded != nil {
			plain = expanded.Column(i)
		}
		found[i] = c.columns[i].check(ctx, batch.Column(i), plain, func(row int) (int, bool) { return row, true })
		return nil
	})
	if err := cmp.Or(err, context.Cause(ctx)); err != nil { // a test that was stopped has failed its values
		return nil, err
	}
	return slices.Concat(found...), nil
}

// A locator returns the row that an array's i-th place belongs to, and false if
// that place is inside a null, where anything may be.
type locator func(i int) (row int, counts bool)

func (k *checked) check(ctx context.Context, arr, expanded arrow.Array, locate locator) (found []Failure) {
	if arr.Len() == 0 {
		return nil
	}
	k.pass = slices.Grow(k.pass[:0], arr.Len())[:arr.Len()]
	if dictionary, ok := arr.(*array.Dictionary); ok {
		return k.checkDictionary(ctx, dictionary, expanded, locate)
	}
	locateValue := func(i int) (int, bool) {
		row, counts := locate(i)
		return row, counts && arr.IsValid(i)
	}
	if k.required && arr.NullN() > 0 {
		for i := range k.pass {
			k.pass[i] = flag(arr.IsValid(i))
		}
		found = k.report(found, requiredRule, locate)
	}
	for _, r := range k.rules {
		r.test(ctx, arr, k.pass)
		found = k.report(found, r, locateValue)
	}
	children, locateChild := childrenOf(arr, locateValue)
	expandedChildren, _ := childrenOf(expanded, nil)
	if expanded == nil {
		expandedChildren = make([]arrow.Array, len(children))
	}
	for i, child := range k.children {
		found = append(found, child.check(ctx, children[i], expandedChildren[i], locateChild)...)
	}
	return found
}

func (k *checked) checkDictionary(
	ctx context.Context, arr *array.Dictionary, expanded arrow.Array, locate locator,
) (found []Failure) {
	rows, all := k.judgeRows(ctx, arr, expanded)
	reportBit := func(bit verdict, r rule) {
		if all&bit == 0 {
			return
		}
		for i, v := range rows {
			k.pass[i] = flag(v&bit == 0)
		}
		found = k.report(found, r, locate)
	}
	if k.required {
		reportBit(isNull, requiredRule)
	}
	for n, r := range k.rules {
		reportBit(breaksFirstRule<<n, r)
	}
	return found
}

var requiredRule = rule{name: contract.RuleRequired, detail: "is null"}

// report adds a Failure to found if a place that counts has not passed.
func (k *checked) report(found []Failure, broken rule, locate locator) []Failure {
	var rows []int
	for i := 0; ; i++ {
		next := bytes.IndexByte(k.pass[i:], 0)
		if i += next; next < 0 {
			break
		}
		if row, counts := locate(i); counts {
			rows = append(rows, row)
		}
	}
	if rows == nil {
		return found
	}
	return append(found, Failure{k.path, broken.name, broken.detail, rows})
}

// childrenOf returns the arrays that a nested one holds, in the order of a
// contract column's children, and how to locate their places.
func childrenOf(arr arrow.Array, locate locator) ([]arrow.Array, locator) {
	switch a := arr.(type) {
	case *array.Struct:
		fields := make([]arrow.Array, a.NumField())
		for i := range fields {
			fields[i] = a.Field(i)
		}
		return fields, locate
	case array.ListLike:
		locateItem := func(item int) (int, bool) {
			return locate(sort.Search(a.Len(), func(i int) bool { _, end := a.ValueOffsets(i); return end > int64(item) }))
		}
		if a.DataType().ID() == arrow.MAP {
			return childrenOf(a.ListValues(), locateItem)
		}
		return []arrow.Array{a.ListValues()}, locateItem
	}
	return nil, nil
}
