package parquet

import (
	"errors"
	"slices"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/decimal256"

	"github.com/holonomy-go/holonomy/domain/scalar"
	"github.com/holonomy-go/holonomy/ports"
)

// CheckValues makes Next fail on a value that Arrow can store and its type
// forbids: a string that is not UTF-8, a time outside the day, or a decimal with
// too many digits. It is for a caller that does not apply a contract, whose
// checks find the same values and name their rows. Call it before Next.
func (g *Group) CheckValues() {
	for _, r := range g.readers {
		// Our own files passed a contract's checks when they were written.
		r.values.checked = !r.pages.producer.isHolonomy()
	}
}

// invalidValue is not damage: other writers store such values as they are given.
func invalidValue(cause string, args ...any) error {
	return ports.Errorf(errors.ErrUnsupported, cause+"; correct it where the file was written", args...)
}

// checkStrings takes all the text at once, and then sees that no value starts inside a character.
func checkStrings(t scalar.Type, data []byte, offsets []int32) error {
	if t.Kind != scalar.String {
		return nil
	}
	end := offsets[len(offsets)-1]
	splitsCharacter := func(at int32) bool { return at < end && !utf8.RuneStart(data[at]) }
	if !utf8.Valid(data[offsets[0]:end]) || slices.ContainsFunc(offsets, splitsCharacter) {
		return invalidValue("a string is not UTF-8")
	}
	return nil
}

// checkFixed takes Arrow values of a fixed width.
func checkFixed(t scalar.Type, values []byte) error {
	switch {
	case t.Kind == scalar.Time && !areTimesOfDay(t, values):
		return invalidValue("a time is negative, or is 24:00:00 or later")
	case t.Kind == scalar.Decimal && !fitPrecision(t, values):
		return invalidValue("a decimal has more digits than %s holds", t.Name())
	}
	return nil
}

func areTimesOfDay(t scalar.Type, values []byte) bool {
	perDay := secondsPerDay * t.Unit.PerSecond()
	if arrowWidth(t) == 4 {
		return allBelow(view[uint32](values), uint32(perDay))
	}
	return allBelow(view[uint64](values), uint64(perDay))
}

func allBelow[T uint32 | uint64](values []T, limit T) bool {
	for ; len(values) >= 4; values = values[4:] {
		if values[0] >= limit || values[1] >= limit || values[2] >= limit || values[3] >= limit {
			return false
		}
	}
	return len(values) == 0 || slices.Max(values) < limit
}

func fitPrecision(t scalar.Type, values []byte) bool {
	if arrowWidth(t) == 16 {
		limit := decimal128.GetScaleMultiplier(int(t.Precision))
		least := limit.Negate()
		return !slices.ContainsFunc(view[decimal128.Num](values), func(v decimal128.Num) bool {
			return !least.Less(v) || !v.Less(limit)
		})
	}
	limit := decimal256.GetScaleMultiplier(int(t.Precision))
	least := limit.Negate()
	return !slices.ContainsFunc(view[decimal256.Num](values), func(v decimal256.Num) bool {
		return !least.Less(v) || !v.Less(limit)
	})
}
