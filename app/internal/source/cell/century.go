package cell

import (
	"github.com/holonomy-go/holonomy/internal/remedy"
	"github.com/holonomy-go/holonomy/ports"
)

var (
	errCentury = remedy.New("has a year with no century; give the year in which its century starts, such as 1950",
		remedy.CenturyStart)
	errAmbiguousYear = remedy.New("is a date whose year may be first or last; give the date format, DMY, MDY or YMD",
		remedy.DateFormatYear)
)

// SetCenturyStart puts two-digit years among the hundred from first on. With 0 they are refused.
func (p *Parser) SetCenturyStart(first int) error {
	if first != 0 && (first < 1000 || first > 9900) {
		err := ports.Errorf(ports.ErrInvalid,
			"a century cannot start in the year %d; give a year from 1000 to 9900, such as 1950 or 2000", first)
		return remedy.With(err, remedy.CenturyStart)
	}
	p.centuryStart = int64(first)
	return nil
}

// year takes a year, and reports whether it had only two digits.
func (p *Parser) year(s *scanner) (year int64, short bool, err error) {
	year, width := s.number()
	switch {
	case width == 4:
		return year, false, nil
	case width != 2:
		return 0, false, errDate
	case p.centuryStart == 0:
		return 0, true, errCentury
	}
	return p.inCentury(year), true, nil
}

func (p *Parser) inCentury(twoDigits int64) int64 {
	return p.centuryStart + (twoDigits+100-p.centuryStart%100)%100
}

// settleShort decides which of three numbers is the year, when the first and the last both have two digits.
func (p *Parser) settleShort(first, second, lastAsYear int64) (int64, error) {
	asYMD, errYMD := days(p.inCentury(first), second, lastAsYear%100)
	if p.yearFirst {
		return asYMD, errYMD
	}
	yearLast, err := p.settle(lastAsYear, first, second)
	if p.order == eitherFirst && errYMD == nil && (err != nil || yearLast != asYMD) {
		return 0, errAmbiguousYear
	}
	return yearLast, err
}
