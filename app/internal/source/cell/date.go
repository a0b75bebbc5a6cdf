package cell

import (
	"errors"
	"strings"

	"github.com/holonomy-go/holonomy/internal/remedy"
)

var (
	errDate          = errors.New("is not a date such as 2026-01-31")
	errNoSuchDay     = errors.New("is a day that is not in the calendar")
	errAmbiguousDate = remedy.New("is an ambiguous date; give the date format, DMY or MDY", remedy.DateFormat)
	errOtherOrder    = remedy.New("is not a date in the date format that was given; check that", remedy.DateFormat)
	errSerial        = errors.New("is a bare number, not a date; export it as text such as 2026-01-31")
)

type dateOrder uint8

const (
	eitherFirst dateOrder = iota
	dayFirst
	monthFirst
)

var (
	months   = strings.Fields("january february march april may june july august september october november december")
	weekdays = strings.Fields("monday tuesday wednesday thursday friday saturday sunday")
)

// name takes a name, or its first three or more letters, and returns its number from 1.
func (s *scanner) name(names []string) int64 {
	rest := *s
	if word := lower(new([12]byte), rest.letters()); len(word) >= 3 {
		for i, name := range names {
			if len(word) <= len(name) && name[:len(word)] == string(word) {
				*s = (*s)[len(word):]
				return int64(i + 1)
			}
		}
	}
	return 0
}

// gap takes what stands between the parts of a date that has a name in it.
func (s *scanner) gap() {
	_ = s.take(".,") || s.takeByte('-') || s.takeByte('/') || s.takeByte('.') || s.takeByte(',')
	s.spaces()
}

// isoDate is a short cut for a valid date in the form 2026-01-31.
func (s *scanner) isoDate() (int64, bool) {
	text := *s
	if len(text) < 10 || text[4] != '-' || text[7] != '-' || max(text.pair(0), text.pair(2)) > 99 {
		return 0, false
	}
	n, err := days(100*text.pair(0)+text.pair(2), text.pair(5), text.pair(8))
	if err == nil {
		*s = (*s)[10:]
	}
	return n, err == nil
}

// date takes a date and returns its days since 1970.
func (p *Parser) date(s *scanner) (int64, error) {
	if len(*s) > 0 && (*s)[0] > '9' {
		if s.name(weekdays) > 0 {
			s.gap()
		}
		if month := s.name(months); month > 0 {
			s.gap()
			day, width := s.number()
			s.ordinal()
			return p.finishNamed(s, month, day, width)
		}
	}
	before := len(*s)
	sign := s.sign()
	signed := len(*s) < before
	first, width := s.number()
	switch {
	case width == 8 && !signed && (len(*s) == 0 || (*s)[0] == 'T' || (*s)[0] == ' '):
		return days(first/1e4, first/100%100, first%100)
	case width > 0 && len(*s) == 0:
		return 0, errSerial
	case width >= 4 && width <= 12:
		return s.finishYearFirst(sign * first)
	case width == 0 || width > 2 || signed:
		return 0, errDate
	}
	rest := *s
	rest.ordinal()
	rest.gap()
	if month := rest.name(months); month > 0 {
		*s = (*s)[len(*s)-len(rest):]
		if p.yearFirst && p.centuryStart != 0 && width == 2 {
			return p.finishNamedYearFirst(s, first, month)
		}
		return p.finishNamed(s, month, first, width)
	}
	second, separator := s.middle()
	if separator == 0 {
		return 0, errDate
	}
	year, short, err := p.year(s)
	switch {
	case err != nil:
		return 0, err
	case short && width == 2:
		return p.settleShort(first, second, year)
	case short && p.yearFirst:
		return 0, errOtherOrder
	}
	return p.settle(year, first, second)
}

func (s *scanner) ordinal() { _ = s.take("st") || s.take("nd") || s.take("rd") || s.take("th") }

// middle takes a number between two separators of one kind. The separator is 0 if there is none.
func (s *scanner) middle() (value int64, separator byte) {
	if len(*s) == 0 {
		return 0, 0
	}
	separator, *s = (*s)[0], (*s)[1:]
	value, width := s.number()
	if separator != '-' && separator != '/' && separator != '.' || width == 0 || width > 2 || !s.takeByte(separator) {
		return 0, 0
	}
	return value, separator
}

func (s *scanner) finishYearFirst(year int64) (int64, error) {
	month, separator := s.middle()
	day, width := s.number()
	if separator == 0 || width == 0 || width > 2 {
		return 0, errDate
	}
	return days(year, month, day)
}

// finishNamedYearFirst reads the end of 26-Jan-31. A year of four digits there is still the year.
func (p *Parser) finishNamedYearFirst(s *scanner, first, month int64) (int64, error) {
	s.gap()
	switch last, width := s.number(); width {
	case 1, 2:
		return days(p.inCentury(first), month, last)
	case 4:
		return days(last, month, first)
	}
	return 0, errDate
}

func (p *Parser) finishNamed(s *scanner, month, day int64, dayWidth int) (int64, error) {
	if dayWidth == 0 || dayWidth > 2 {
		return 0, errDate
	}
	s.gap()
	year, _, err := p.year(s)
	if err != nil {
		return 0, err
	}
	return days(year, month, day)
}

// settle decides which of two numbers is the day.
func (p *Parser) settle(year, first, second int64) (int64, error) {
	asDMY, errDMY := days(year, second, first)
	asMDY, errMDY := days(year, first, second)
	switch {
	case errDMY != nil && errMDY != nil:
		return 0, errNoSuchDay
	case p.order == eitherFirst && errDMY == nil && errMDY == nil && asDMY != asMDY:
		return 0, errAmbiguousDate
	case p.order != monthFirst && errDMY == nil:
		return asDMY, nil
	case p.order != dayFirst && errMDY == nil:
		return asMDY, nil
	}
	return 0, errOtherOrder
}

var daysBefore = [...]int64{0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365}

// days counts from 1970 in the proleptic Gregorian calendar. Package time stops
// short of the years that a timestamp in seconds can hold.
func days(year, month, day int64) (int64, error) {
	if month < 1 || month > 12 {
		return 0, errNoSuchDay
	}
	start, end := daysBefore[month-1], daysBefore[month]
	if month >= 2 && year%4 == 0 && (year%100 != 0 || year%400 == 0) {
		if end++; month > 2 {
			start++
		}
	}
	if day < 1 || day > end-start {
		return 0, errNoSuchDay
	}
	// The calendar repeats every 400 years, so a shift keeps every quotient positive.
	const cycles, cycleDays, daysTo1970 = 1e10, 146097, 719162
	past := year - 1 + 400*cycles
	return past*365 + past/4 - past/100 + past/400 - cycles*cycleDays - daysTo1970 + start + day - 1, nil
}
