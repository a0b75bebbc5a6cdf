package cell

import (
	"bytes"
	"errors"
	"math"
	"math/bits"
	"strconv"

	"github.com/holonomy-go/holonomy/internal/remedy"
)

var (
	errNumber      = errors.New("is not a number")
	errAmbiguous   = remedy.New("is an ambiguous number; give the decimal mark, . or ,", remedy.DecimalMark)
	errComma       = remedy.New("has a decimal comma; give the comma as the decimal mark", remedy.DecimalComma)
	errOtherMark   = remedy.New("is not a number with the decimal mark that was given; check that", remedy.DecimalMark)
	errFraction    = errors.New("is not a whole number")
	errScale       = errors.New("has more decimal places than the column's type holds")
	errRange       = errors.New("is outside what the column's type holds")
	errAbbreviated = errors.New("is a long number in scientific notation, which may have lost digits; export it in full")
)

// A Syntax says who wrote a number.
type Syntax bool

const (
	// Local numbers follow the Parser's decimal mark, and may group their digits.
	Local Syntax = false
	// JSON numbers have a decimal point, whatever the options say.
	JSON Syntax = true
)

// A number is digits times ten to the exponent. The digits have no leading zero,
// and last until the Parser's next call.
type number struct {
	negative bool
	digits   []byte
	exponent int
}

// plain reads what most numbers are: at most 19 digits, perhaps with a minus
// sign, and perhaps with a decimal mark that cannot mean anything else.
func (p *Parser) plain(text []byte, syntax Syntax) (negative bool, digits uint64, places int, ok bool) {
	if negative = len(text) > 0 && text[0] == '-'; negative {
		text = text[1:]
	}
	if len(text) == 0 || len(text) > 19 {
		return false, 0, 0, false
	}
	for i, c := range text {
		if c-'0' <= 9 {
			digits = digits*10 + uint64(c-'0')
			continue
		}
		after := len(text) - 1 - i
		if places > 0 || after == 0 || !p.isMark(c, after, syntax) {
			return false, 0, 0, false
		}
		places = after
	}
	return negative, digits, places, true
}

func (p *Parser) isMark(c byte, digitsAfter int, syntax Syntax) bool {
	switch {
	case syntax == JSON:
		return c == '.'
	case p.mark != 0:
		return c == p.mark
	case p.commaLikely:
		return digitsAfter != 3 && (c == '.' || c == ',')
	}
	return c == '.'
}

// number settles which character is the decimal mark. In a column of whole
// numbers 1.000 is as likely to be a thousand as to be one.
func (p *Parser) number(text []byte, syntax Syntax, whole bool) (number, error) {
	mark := p.mark
	if syntax == JSON {
		mark = '.'
	}
	if mark == 0 {
		_, asComma := p.scan(text, ',')
		_, asPoint := p.scan(text, '.')
		switch mark = '.'; {
		case asComma && asPoint:
			if bytes.IndexByte(text, ',') >= 0 || (whole || p.commaLikely) && bytes.IndexByte(text, '.') >= 0 {
				return number{}, errAmbiguous
			}
		case asComma && !p.commaLikely:
			return number{}, errComma
		case asComma:
			mark = ','
		}
	}
	if n, ok := p.scan(text, mark); ok {
		return n, nil
	}
	if _, ok := p.scan(text, '.'+','-mark); ok {
		return number{}, errOtherMark
	}
	return number{}, errNumber
}

// scan reads a number under one decimal mark.
func (p *Parser) scan(text []byte, mark byte) (n number, ok bool) {
	s := scanner(text)
	if n.negative = s.take("-") || s.take("\u2212"); !n.negative {
		s.take("+")
	}
	first := s.digits()
	p.digits = append(p.digits[:0], first...)
	if separator := s.groupSeparator(mark); separator != "" {
		if len(first) == 0 || len(first) > 3 || first[0] == '0' {
			return n, false
		}
		for s.take(separator) {
			group := s.digits()
			if len(group) != 3 {
				return n, false
			}
			p.digits = append(p.digits, group...)
		}
	}
	if s.takeByte(mark) {
		fraction := s.digits()
		p.digits, n.exponent = append(p.digits, fraction...), -len(fraction)
	}
	if s.take("e") || s.take("E") {
		sign := s.sign()
		exponent, width := s.number()
		if width == 0 || width > 9 {
			return n, false
		}
		n.exponent += int(sign * exponent)
	}
	n.digits = bytes.TrimLeft(p.digits, "0")
	return n, len(s) == 0 && len(p.digits) > 0
}

func (s scanner) groupSeparator(mark byte) string {
	for _, separator := range [...]string{",", ".", " ", "'", "\u00a0", "\u202f", "\u2019"} {
		if separator[0] != mark && s.take(separator) {
			return separator
		}
	}
	return ""
}

// A Wide is a 256-bit integer in two's complement, with its low word first.
type Wide [4]uint64

func (w Wide) negated() Wide {
	var borrow uint64
	for i := range w {
		w[i], borrow = bits.Sub64(0, w[i], borrow)
	}
	return w
}

// magnitude returns n times ten to the scale, if that is whole and has at most
// the given number of digits.
func (n number) magnitude(precision, scale int) (w Wide, err error) {
	digits := bytes.TrimRight(n.digits, "0")
	zeros := n.exponent + scale + len(n.digits) - len(digits)
	switch {
	case len(digits) == 0:
		return w, nil
	case zeros < 0 && scale == 0:
		return w, errFraction
	case zeros < 0:
		return w, errScale
	case len(digits)+zeros > precision:
		return w, errRange
	}
	for i := range len(digits) + zeros {
		var carry uint64
		if i < len(digits) {
			carry = uint64(digits[i] - '0')
		}
		for j := range w {
			high, low := bits.Mul64(w[j], 10)
			w[j], carry = bits.Add64(low, carry, 0)
			carry += high
		}
	}
	return w, nil
}

// Integer reads a whole number from -below to above, and returns it in two's complement.
func (p *Parser) Integer(text []byte, syntax Syntax, below, above uint64) (uint64, error) {
	negative, magnitude, places, ok := p.plain(text, syntax)
	if !ok || places > 0 {
		n, err := p.number(text, syntax, true)
		if err != nil {
			return 0, err
		}
		w, err := n.magnitude(20, 0)
		switch {
		case err != nil:
			return 0, err
		case w[1] != 0:
			return 0, errRange
		case n.exponent > 0 && w[0] >= 1e11: // from here a spreadsheet writes 1.23457E+11 for an identifier
			return 0, errAbbreviated
		}
		negative, magnitude = n.negative, w[0]
	}
	switch {
	case negative && magnitude <= below:
		return -magnitude, nil
	case !negative && magnitude <= above:
		return magnitude, nil
	}
	return 0, errRange
}

var powersOfTen = [...]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18}

// Decimal reads a number exactly, and returns it times ten to the scale.
func (p *Parser) Decimal(text []byte, syntax Syntax, precision, scale int) (Wide, error) {
	var w Wide
	negative, digits, places, ok := p.plain(text, syntax)
	if pad := scale - places; ok && pad >= 0 && pad <= 18 && digits < powersOfTen[min(precision-pad, 18)] {
		w[1], w[0] = bits.Mul64(digits, powersOfTen[pad])
	} else {
		n, err := p.number(text, syntax, scale == 0)
		if err != nil {
			return w, err
		}
		if w, err = n.magnitude(precision, scale); err != nil {
			return w, err
		}
		negative = n.negative
	}
	if negative {
		w = w.negated()
	}
	return w, nil
}

// Float returns the bits of the nearest float of 16, 32 or 64 bits. A number
// that would become zero or an infinity is an error.
func (p *Parser) Float(text []byte, syntax Syntax, size int) (uint64, error) {
	f, err := p.float(text, syntax, size)
	switch {
	case err != nil:
		return 0, err
	case size == 64:
		return math.Float64bits(f), nil
	case size == 32:
		return uint64(math.Float32bits(float32(f))), nil
	}
	return half(f)
}

func (p *Parser) float(text []byte, syntax Syntax, size int) (float64, error) {
	negative, digits, places, ok := p.plain(text, syntax)
	sign := 1.0
	if negative {
		sign = -1
	}
	if ok {
		return sign * quotient(digits, powersOfTen[places], size), nil
	}
	switch string(lower(new([12]byte), text)) {
	case "nan":
		return math.NaN(), nil
	case "inf", "+inf", "infinity", "+infinity":
		return math.Inf(1), nil
	case "-inf", "-infinity":
		return math.Inf(-1), nil
	}
	n, err := p.number(text, syntax, false)
	if err != nil {
		return 0, err
	}
	if n.negative {
		sign = -1
	}
	if len(n.digits) == 0 {
		return math.Copysign(0, sign), nil
	}
	// With the point first, strconv's cap on the exponent cannot meet a long run of digits.
	canonical := append(append(make([]byte, 0, 32), '.'), n.digits...)
	canonical = strconv.AppendInt(append(canonical, 'e'), int64(n.exponent+len(n.digits)), 10)
	f, err := strconv.ParseFloat(string(canonical), max(size, 32))
	if err != nil || f == 0 {
		return 0, errRange
	}
	return sign * f, nil
}

// quotient returns the float that is nearest to a/b.
func quotient(a, b uint64, size int) float64 {
	if size != 32 && a < 1<<53 || a == 0 { // both are exact as floats, so there is just one rounding
		return float64(a) / float64(b)
	}
	// Scaled, the quotient has 62 or 63 bits. Its last notes a remainder, to settle a tie.
	up, down := bits.LeadingZeros64(a), bits.LeadingZeros64(b)
	q, remainder := bits.Div64(a<<up>>2, a<<up<<62, b<<down)
	scaled := int64(q | min(remainder, 1))
	f := float64(scaled)
	if size == 32 {
		f = float64(float32(scaled))
	}
	return f * math.Float64frombits(uint64(1023+down-up-62)<<52)
}

// half rounds to the nearest float16. Arrow's conversion truncates, and turns
// the smallest values into zero.
func half(f float64) (uint64, error) {
	const infinity, nan = 0x7c00, 0x7e00
	sign := math.Float64bits(f) >> 63 << 15
	switch f = math.Abs(f); {
	case math.IsNaN(f):
		return nan, nil
	case math.IsInf(f, 0):
		return sign | infinity, nil
	case f == 0:
		return sign, nil
	}
	_, exponent := math.Frexp(f)
	step := max(exponent-11, -24)
	magnitude := uint64(step+24)<<10 + uint64(math.RoundToEven(math.Ldexp(f, -step)))
	if magnitude == 0 || magnitude >= infinity {
		return 0, errRange
	}
	return sign | magnitude, nil
}
