package cell

import (
	"bytes"
	"errors"
	"math"
	"strconv"
	"time"

	"github.com/holonomy-go/holonomy/domain/scalar"
	"github.com/holonomy-go/holonomy/internal/remedy"
)

// A Class is the kind of value that a text is when no contract says. It is
// narrower than what the parsers accept: NO is a country, and 007 is a code.
type Class uint8

// The classes.
const (
	Text Class = iota
	// Code is digits whose spelling a number would lose, such as 007 or +4930.
	Code
	// Unsure would be a number or a date with an option, or if it were better written.
	Unsure
	// Missing is a word such as NA.
	Missing
	Boolean
	Number
	// Moment is a date, with or without a time.
	Moment
	// Clock is a time of day.
	Clock
	// Classes is how many there are.
	Classes
)

// Traits are what a value asks of its type. Those of several values are their union.
type Traits uint16

// The traits of a Number, and then those of a Moment.
const (
	NotInt64 Traits = 1 << iota
	NotUint64
	// NotFloat64 means that a float64 would not print as the same number.
	NotFloat64
	NotDecimal
	// Finite is any number but NaN and the infinities.
	Finite
	// BareExponent is a text such as 12E3, which is a code unless it is among Real numbers.
	BareExponent
	Real

	HasClock
	HasOffset
	LacksOffset
	// NotNanoseconds means that it is too far from 1970 to be counted in them.
	NotNanoseconds

	// Word is a Missing value that is more than a mark such as a dash.
	Word
)

// A Description says which types hold a text without loss.
type Description struct {
	Class  Class
	Traits Traits
	// Whole and Places are a Number's digits before and after the decimal mark.
	Whole, Places int
	// Unit is the coarsest that holds a Moment or a Clock.
	Unit scalar.Unit
	// Doubt says why it is Unsure.
	Doubt error
}

var errGrouped = remedy.New(
	"has digits in groups, as a number or a code may; if it is a number, give the decimal mark, . or ,",
	remedy.GroupedDigits)

// Describe takes a trimmed text. The Parser reads it as any type that the
// Description does not rule out.
func (p *Parser) Describe(text []byte, syntax Syntax) Description {
	switch string(lower(new([12]byte), text)) {
	case "true", "false":
		return Description{Class: Boolean}
	case "nan", "inf", "-inf", "infinity", "-infinity":
		return Description{Class: Number, Traits: NotInt64 | NotUint64 | NotDecimal}
	}
	if LooksNull(text) {
		if len(text) > 1 {
			return Description{Class: Missing, Traits: Word}
		}
		return Description{Class: Missing}
	}
	if d := p.describeNumber(text, syntax); d.Class != Text {
		return d
	}
	if len(text) >= 8 && text[2] == ':' && text[5] == ':' { // 13:45 may be a score or a ratio
		if nanos, err := Time(text, scalar.Nanosecond); err == nil {
			return Description{Class: Clock, Unit: unitOf(nanos)}
		}
	}
	return p.describeMoment(text)
}

func (p *Parser) describeNumber(text []byte, syntax Syntax) Description {
	n, err := p.number(text, syntax, false)
	if errors.Is(err, errNumber) {
		return Description{}
	}
	unsigned := bytes.TrimPrefix(bytes.TrimPrefix(text, []byte("-")), []byte("\u2212"))
	var marks, exponent int
	for i, c := range unsigned {
		if c|0x20 == 'e' {
			exponent = i
			break
		} else if c-'0' > 9 {
			marks++
		}
	}
	switch {
	case unsigned[0] == '+', len(unsigned) > 1 && unsigned[0] == '0' && unsigned[1]-'0' <= 9:
		return Description{Class: Code}
	case err != nil:
		return Description{Class: Unsure, Doubt: err}
	case marks > 0 && n.exponent == 0 && exponent == 0 && unsigned[len(unsigned)-1]-'0' > 9:
		return Description{Class: Code} // 1. is an ordinal
	case marks > 0 && n.exponent == 0 && exponent == 0 && p.mark == 0:
		return Description{Class: Unsure, Doubt: errGrouped}
	}
	d := Description{Class: Number, Traits: Finite, Whole: max(len(n.digits)+n.exponent, 0), Places: max(-n.exponent, 0)}
	if !n.survivesFloat64() {
		d.Traits |= NotFloat64
	}
	switch {
	case exponent > 0 && marks == 0 && syntax == Local && unsigned[exponent+1]-'0' <= 9:
		d.Traits |= NotInt64 | NotUint64 | BareExponent
	case exponent > 0 || n.exponent < 0 || n.negative && len(n.digits) == 0:
		// With no places at all, Decimal would find 1.000e3 ambiguous.
		d.Traits, d.Places = d.Traits|NotInt64|NotUint64|Real, max(d.Places, 1)
	default:
		d.Traits |= n.integerTraits()
	}
	return d
}

func (n number) integerTraits() (t Traits) {
	if n.negative {
		t = NotUint64
	}
	if len(n.digits) <= 15 {
		return t
	}
	magnitude, err := strconv.ParseUint(string(n.digits), 10, 64)
	if err != nil {
		return NotInt64 | NotUint64 | NotFloat64
	}
	if magnitude > 1<<53 {
		t |= NotFloat64
	}
	if magnitude > 1<<63 || magnitude == 1<<63 && !n.negative {
		t |= NotInt64
	}
	return t
}

func (n number) survivesFloat64() bool {
	digits, size := bytes.TrimRight(n.digits, "0"), len(n.digits)+n.exponent
	if len(digits) == 0 || len(digits) <= 15 && -300 < size && size < 300 {
		return true
	}
	if len(digits) > 17 {
		return false
	}
	written := append(append(make([]byte, 0, 32), '.'), digits...)
	f, err := strconv.ParseFloat(string(strconv.AppendInt(append(written, 'e'), int64(size), 10)), 64)
	if err != nil || f == 0 {
		return false
	}
	printed, _, _ := bytes.Cut(strconv.AppendFloat(make([]byte, 0, 32), f, 'e', -1, 64), []byte("e"))
	return printed[0] == digits[0] && bytes.Equal(printed[min(2, len(printed)):], digits[1:])
}

func (p *Parser) describeMoment(text []byte) Description {
	const (
		firstDay, lastDay = -719162, 2932896 // of the years 1 and 9999; 12345-01-02 is a code
		nanosecondDays    = math.MaxInt64/int64(24*time.Hour) - 2
	)
	m, err := p.moment(text)
	switch {
	case errors.Is(err, errAmbiguousDate), errors.Is(err, errOtherOrder), errors.Is(err, errZoneName), errors.Is(err, errTooFine),
		errors.Is(err, errAmbiguousYear),
		errors.Is(err, errCentury) && bytes.IndexByte(text, '.') < 0: // 1.2.10 is a version
		return Description{Class: Unsure, Doubt: err}
	case err != nil, m.days < firstDay, m.days > lastDay:
		return Description{}
	}
	d := Description{Class: Moment, Traits: LacksOffset, Unit: unitOf(m.nanos)}
	if m.hasOffset {
		d.Traits = HasOffset
	}
	if m.hasClock {
		d.Traits |= HasClock
	}
	if max(m.days, -m.days) > nanosecondDays {
		d.Traits |= NotNanoseconds
	}
	return d
}

func unitOf(nanos int64) (unit scalar.Unit) {
	for nanos%(1e9/unit.PerSecond()) != 0 {
		unit++
	}
	return unit
}
