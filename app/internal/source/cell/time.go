package cell

import (
	"errors"
	"math"
	"math/bits"
	"time"

	"github.com/holonomy-go/holonomy/domain/scalar"
)

var (
	errTime      = errors.New("is not a time such as 13:45:00")
	errTimestamp = errors.New("is not a timestamp such as 2026-01-31T13:45:00")
	errTooFine   = errors.New("has a finer fraction of a second than the column's type holds")
	errHasTime   = errors.New("has a time of day or a UTC offset, but the column holds dates")
	errHasOffset = errors.New("has a UTC offset, but the column has no time zone")
	errZoneName  = errors.New("ends in a word that is not UTC, and the names of time zones are ambiguous; write an offset such as +01:00")
)

const secondsPerDay = 24 * 60 * 60

// A moment is a date and a time as they were written.
type moment struct {
	days, seconds, nanos int64
	offset               int64
	hasClock, hasOffset  bool
}

// Date32 returns days since 1970. A time of day is allowed if it is midnight.
func (p *Parser) Date32(text []byte) (int64, error) {
	days, err := p.day(text)
	if err == nil && (days < math.MinInt32 || days > math.MaxInt32) {
		return 0, errRange
	}
	return days, err
}

// Date64 is Date32 in milliseconds.
func (p *Parser) Date64(text []byte) (int64, error) {
	days, err := p.day(text)
	if err != nil {
		return 0, err
	}
	return scale(days, secondsPerDay*1000, 0)
}

func (p *Parser) day(text []byte) (int64, error) {
	m, err := p.moment(text)
	switch {
	case errors.Is(err, errTimestamp):
		return 0, errDate
	case err == nil && (m.seconds != 0 || m.nanos != 0 || m.offset != 0):
		return 0, errHasTime
	}
	return m.days, err
}

// Time returns units since midnight.
func Time(text []byte, unit scalar.Unit) (int64, error) {
	s := scanner(text)
	if rest := s; len(rest.digits()) > 2 { // as likely a count of seconds as hhmmss
		return 0, errTime
	}
	seconds, nanos, err := s.clock()
	if err != nil {
		return 0, err
	}
	if len(s) > 0 {
		return 0, errTime
	}
	return units(seconds, nanos, unit)
}

// Timestamp returns units since 1970. The zone is nil for a column that has
// none; otherwise it is the zone of a text with no offset.
func (p *Parser) Timestamp(text []byte, unit scalar.Unit, zone *time.Location) (int64, error) {
	m, err := p.moment(text)
	switch {
	case errors.Is(err, errDate):
		return 0, errTimestamp
	case err != nil:
		return 0, err
	case m.hasOffset && zone == nil:
		return 0, errHasOffset
	case !m.hasOffset && zone != nil && zone != time.UTC:
		if m.offset, err = p.offsetIn(zone, m); err != nil {
			return 0, err
		}
	}
	shifted := m.seconds - m.offset + secondsPerDay // never negative
	seconds, err := scale(m.days-1+shifted/secondsPerDay, secondsPerDay, shifted%secondsPerDay)
	if err != nil {
		return 0, err
	}
	return units(seconds, m.nanos, unit)
}

// A period is a stretch of wall-clock seconds in which a zone has one offset.
type period struct {
	zone             *time.Location
	from, to, offset int64
}

func (p *Parser) offsetIn(zone *time.Location, m moment) (int64, error) {
	if m.days < math.MinInt32 || m.days > math.MaxInt32 {
		return 0, errRange
	}
	wall := m.days*secondsPerDay + m.seconds
	if known := p.period; known.zone == zone && known.from < wall && wall < known.to {
		return known.offset, nil
	}
	at, err := scalar.Instant(time.Unix(wall, 0).UTC(), zone)
	if err != nil {
		return 0, err
	}
	p.period = period{zone, math.MinInt64, math.MaxInt64, wall - at.Unix()}
	start, end := at.In(zone).ZoneBounds()
	if !start.IsZero() {
		p.period.from = start.Unix() + 2*secondsPerDay
	}
	if !end.IsZero() {
		p.period.to = end.Unix() - 2*secondsPerDay
	}
	return p.period.offset, nil
}

func (p *Parser) moment(text []byte) (m moment, err error) {
	s := scanner(text)
	var iso bool
	if m.days, iso = s.isoDate(); !iso {
		m.days, err = p.date(&s)
	}
	if err != nil || len(s) == 0 {
		return m, err
	}
	m.hasClock = true
	s.takeByte(',')
	if !s.takeByte('T') && !s.spaces() && !s.takeByte('t') {
		return m, errTimestamp
	}
	if m.seconds, m.nanos, err = s.clock(); errors.Is(err, errTime) {
		return m, errTimestamp
	} else if err != nil || len(s) == 0 {
		return m, err
	}
	m.hasOffset = true
	m.offset, err = s.offset()
	return m, err
}

// clock takes a time of day, on a clock of 24 hours or of 12.
func (s *scanner) clock() (seconds, nanos int64, err error) {
	hour, width := s.number()
	ok := width == 1 || width == 2
	var minute, second int64
	hasMinutes, hasSeconds := false, false
	if width == 6 { // the basic form of ISO 8601
		hour, minute, second = hour/1e4, hour/100%100, hour%100
		ok, hasMinutes, hasSeconds = true, true, true
	} else if hasMinutes = s.takeByte(':'); hasMinutes {
		minute, width = s.number()
		ok = ok && width == 2
		if hasSeconds = s.takeByte(':'); hasSeconds {
			second, width = s.number()
			ok = ok && width == 2
		}
	}
	if hasSeconds && (s.takeByte('.') || s.takeByte(',')) {
		fraction := s.digits()
		ok = ok && len(fraction) > 0
		for i, c := range fraction {
			if i < 9 {
				nanos += int64(c-'0') * int64(powersOfTen[8-i])
			} else if c != '0' {
				return 0, 0, errTooFine
			}
		}
	}
	if add, found := s.meridiem(); found {
		ok = ok && 1 <= hour && hour <= 12
		hour = hour%12 + add
	} else if !hasMinutes {
		ok = false
	}
	if !ok || hour > 23 || minute > 59 || second > 59 {
		return 0, 0, errTime
	}
	return hour*3600 + minute*60 + second, nanos, nil
}

// meridiem takes AM or PM, and returns the hours that it adds.
func (s *scanner) meridiem() (hours int64, found bool) {
	if len(*s) < 2 {
		return 0, false
	}
	rest := *s
	rest.spaces()
	switch string(lower(new([12]byte), rest.letters())) {
	case "am":
	case "pm":
		hours = 12
	default:
		return 0, false
	}
	*s = (*s)[len(*s)-len(rest):]
	return hours, true
}

// offset reads the rest of the text as seconds east of UTC.
func (s *scanner) offset() (int64, error) {
	if string(*s) == "Z" {
		return 0, nil
	}
	s.spaces()
	if word := s.letters(); len(word) > 0 {
		switch string(lower(new([12]byte), word)) {
		case "z", "utc", "gmt":
		default:
			return 0, errZoneName
		}
		if len(*s) == 0 || (*s)[0] == '[' && zoneName.Match(*s) {
			return 0, nil
		}
	}
	offset, ok := s.signedOffset()
	if !ok || len(*s) > 0 && !s.isZoneName(offset) {
		return 0, errTimestamp
	}
	return offset, nil
}

// signedOffset takes +01, +0100 or +01:00.
func (s *scanner) signedOffset() (int64, bool) {
	if len(*s) == 0 || (*s)[0] != '+' && (*s)[0] != '-' {
		return 0, false
	}
	sign := s.sign()
	hours, width := s.number()
	ok := width == 2 || width == 4
	var minutes, seconds int64
	if width == 4 {
		hours, minutes = hours/100, hours%100
	} else if s.takeByte(':') {
		minutes, width = s.number()
		ok = ok && width == 2
		if s.takeByte(':') {
			seconds, width = s.number()
			ok = ok && width == 2
		}
	}
	return sign * (hours*3600 + minutes*60 + seconds), ok && hours <= 23 && minutes <= 59 && seconds <= 59
}

func units(seconds, nanos int64, unit scalar.Unit) (int64, error) {
	perSecond := unit.PerSecond()
	if nanos*perSecond%1e9 != 0 {
		return 0, errTooFine
	}
	return scale(seconds, perSecond, nanos*perSecond/1e9)
}

// scale returns whole*size + part, if that fits. The part is from 0 to size-1.
func scale(whole, size, part int64) (int64, error) {
	high, low := bits.Mul64(uint64(whole), uint64(size))
	if whole < 0 {
		high -= uint64(size)
	}
	low, carry := bits.Add64(low, uint64(part), 0)
	if int64(high+carry) != int64(low)>>63 {
		return 0, errRange
	}
	return int64(low), nil
}
