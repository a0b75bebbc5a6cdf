package source

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/holonomy-go/holonomy/app/internal/source/cell"
	"github.com/holonomy-go/holonomy/domain/scalar"
	"github.com/holonomy-go/holonomy/internal/remedy"
)

// A tally is what has been seen of a column's scalar values. It does not grow.
type tally struct {
	count, firstLine [cell.Classes]int64
	// needs is the union of the values' Descriptions, with the first Doubt.
	needs cell.Description
	// misfitLine is where the numbers, or the moments, stopped fitting one type.
	misfitLine int64
	// nullWordLine is the first with a word such as NULL or NA.
	nullWordLine int64
}

func (t *tally) add(d cell.Description, line int64) {
	if t.count[d.Class]++; t.count[d.Class] == 1 {
		t.firstLine[d.Class] = line
	}
	if d.Traits&cell.Word != 0 && t.nullWordLine == 0 {
		t.nullWordLine = line
	}
	n := &t.needs
	n.Traits |= d.Traits
	n.Whole, n.Places, n.Unit = max(n.Whole, d.Whole), max(n.Places, d.Places), max(n.Unit, d.Unit)
	if n.Doubt == nil {
		n.Doubt = d.Doubt
	}
	if t.misfitLine == 0 && (d.Class == cell.Number || d.Class == cell.Moment) {
		if _, misfit := t.typeOf(d.Class); misfit != "" {
			t.misfitLine = line
		}
	}
}

func (t *tally) has(traits cell.Traits) bool { return t.needs.Traits&traits == traits }

var (
	stringType = scalar.Type{Kind: scalar.String}
	typed      = []cell.Class{cell.Boolean, cell.Number, cell.Moment, cell.Clock}
	plurals    = [cell.Classes]string{cell.Boolean: "booleans", cell.Number: "numbers", cell.Moment: "dates", cell.Clock: "times"}
)

// typeOf returns the type that holds the values of a class, or else a predicate
// for the one that came last.
func (t *tally) typeOf(class cell.Class) (_ scalar.Type, misfit string) {
	switch class {
	case cell.Boolean:
		return scalar.Type{Kind: scalar.Boolean}, ""
	case cell.Clock:
		return scalar.Type{Kind: scalar.Time, Unit: t.needs.Unit}, ""
	case cell.Moment:
		return t.momentType()
	}
	switch digits := t.needs.Whole + t.needs.Places; {
	case !t.has(cell.NotInt64):
		return scalar.Type{Kind: scalar.Int64}, ""
	case !t.has(cell.NotUint64):
		return scalar.Type{Kind: scalar.Uint64}, ""
	case !t.has(cell.NotFloat64):
		return scalar.Type{Kind: scalar.Float64}, ""
	case t.has(cell.NotDecimal) || digits > scalar.MaxPrecision:
		return stringType, "is a number that neither float64 nor one decimal type holds exactly along with the others"
	case digits > 38:
		return scalar.Type{Kind: scalar.Decimal, Precision: scalar.MaxPrecision, Scale: int32(t.needs.Places)}, ""
	}
	// The most that other tools read, which leaves room for later files.
	return scalar.Type{Kind: scalar.Decimal, Precision: 38, Scale: int32(t.needs.Places)}, ""
}

func (t *tally) momentType() (_ scalar.Type, misfit string) {
	switch {
	case t.has(cell.HasOffset | cell.LacksOffset):
		return stringType, "differs from those before it in having a UTC offset; give all of them one, or none"
	case t.has(cell.NotNanoseconds) && t.needs.Unit == scalar.Nanosecond:
		return stringType, "brings together nanoseconds and a year that a count of them does not reach"
	case t.has(cell.HasOffset):
		return scalar.Type{Kind: scalar.Timestamp, Unit: t.needs.Unit, Timezone: "UTC"}, ""
	case t.has(cell.HasClock):
		return scalar.Type{Kind: scalar.Timestamp, Unit: t.needs.Unit}, ""
	}
	return scalar.Type{Kind: scalar.Date32}, ""
}

// commonest returns the typed class that has the most values.
func (t *tally) commonest() cell.Class {
	return slices.MaxFunc(typed, func(a, b cell.Class) int { return cmp.Compare(t.count[a], t.count[b]) })
}

// obstacle says what keeps the column from having the type of a class, or returns nil.
func (t *tally) obstacle(class cell.Class) error {
	at := func(line int64, predicate error) error {
		return fmt.Errorf("the value on line %d %w", line, predicate)
	}
	var stranger int64
	for other, line := range t.firstLine {
		if c := cell.Class(other); line > 0 && c != class && c != cell.Missing && (stranger == 0 || line < stranger) {
			stranger = line
		}
	}
	_, misfit := t.typeOf(class)
	switch {
	case t.needs.Doubt != nil:
		return at(t.firstLine[cell.Unsure], t.needs.Doubt)
	case stranger > 0:
		const step = "correct it or, if it stands for a missing value, give it as a null text"
		return at(stranger, remedy.New("is unlike its "+plurals[class]+"; "+step, remedy.CorrectOrNull))
	case t.count[cell.Missing] > 0:
		return at(t.firstLine[cell.Missing], errLooksNull)
	case misfit != "":
		return at(t.misfitLine, errors.New(misfit))
	}
	return nil
}

// choose returns the type of values that could all be strings. If they stay
// strings though most look like something else, it says why.
func (t *tally) choose() (_ scalar.Type, why error) {
	class := t.commonest()
	likely := t.count[class] + t.count[cell.Unsure]
	// Postal codes have no leading zero now and then, and Nan is a name.
	spelled := t.count[cell.Code] > 0 || t.has(cell.BareExponent) && !t.has(cell.Real) ||
		class == cell.Number && t.count[class] > 0 && !t.has(cell.Finite)
	if likely == 0 || likely < t.count[cell.Text] || spelled {
		return stringType, nil
	}
	if why = t.obstacle(class); why != nil {
		return stringType, why
	}
	chosen, _ := t.typeOf(class) // a misfit is an obstacle
	return chosen, nil
}
