package render

import (
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
)

const secondsPerDay = 24 * 60 * 60

// divide rounds down, so that the remainder is never negative.
func divide(n, by int64) (quotient, remainder int64) {
	if quotient, remainder = n/by, n%by; remainder < 0 {
		return quotient - 1, remainder + by
	}
	return quotient, remainder
}

// secondsOf divides by constants, which is several times as fast as by a variable.
func secondsOf(units int64, unit arrow.TimeUnit) (seconds, fraction int64) {
	switch unit {
	case arrow.Millisecond:
		return divide(units, 1e3)
	case arrow.Microsecond:
		return divide(units, 1e6)
	case arrow.Nanosecond:
		return divide(units, 1e9)
	}
	return units, 0
}

// appendPair writes a number from 0 to 99 as two digits.
func appendPair(dst []byte, n int64) []byte { return append(dst, '0'+uint8(n)/10, '0'+uint8(n)%10) }

func appendPadded(dst []byte, n int64, width int) []byte {
	if width == 2 && 0 <= n && n < 100 {
		return appendPair(dst, n)
	}
	for limit := int64(10); width > 1; width, limit = width-1, limit*10 {
		if n < limit {
			dst = append(dst, '0')
		}
	}
	return strconv.AppendInt(dst, n, 10)
}

// appendDate writes ISO 8601, in which a year outside 0 to 9999 has a sign.
func appendDate(dst []byte, days int64) []byte {
	// The calendar repeats every 400 years, and package time stops short of the far ones.
	cycles, days := divide(days, 146097)
	y, month, day := time.Unix(days*secondsPerDay, 0).UTC().Date()
	year := int64(y) + 400*cycles
	if year < 0 {
		dst, year = append(dst, '-'), -year
	} else if year > 9999 {
		dst = append(dst, '+')
	}
	dst = append(appendPair(appendPadded(dst, year/100, 2), year%100), '-')
	dst = append(appendPair(dst, int64(month)), '-')
	return appendPair(dst, int64(day))
}

// appendTime writes a fraction only where there is one, with all the digits of its unit.
func appendTime(dst []byte, units int64, unit arrow.TimeUnit) []byte {
	seconds, fraction := secondsOf(units, unit)
	return appendClock(dst, seconds, fraction, unit)
}

func appendClock(dst []byte, seconds, fraction int64, unit arrow.TimeUnit) []byte {
	hours, seconds := divide(seconds, 3600)
	dst = append(appendPadded(dst, hours, 2), ':')
	dst = append(appendPair(dst, seconds/60), ':')
	dst = appendPair(dst, seconds%60)
	if fraction != 0 {
		dst = appendPadded(append(dst, '.'), fraction, 3*int(unit))
	}
	return dst
}

// appendTimestamp writes the clocks of a zone with their offset, or with none if
// the zone is nil. It uses UTC where RFC 3339 could not say the offset.
func appendTimestamp(dst []byte, units int64, unit arrow.TimeUnit, zone *time.Location) []byte {
	seconds, fraction := secondsOf(units, unit)
	var offset int64
	if zone != nil && zone != time.UTC && -1e12 < seconds && seconds < 1e12 {
		if _, east := time.Unix(seconds, 0).In(zone).Zone(); east%60 == 0 && -secondsPerDay < east && east < secondsPerDay {
			offset = int64(east)
		}
	}
	days, seconds := divide(seconds+offset, secondsPerDay)
	dst = appendClock(append(appendDate(dst, days), 'T'), seconds, fraction, unit)
	switch {
	case zone == nil:
		return dst
	case offset == 0:
		return append(dst, 'Z')
	case offset < 0:
		dst, offset = append(dst, '-'), -offset
	default:
		dst = append(dst, '+')
	}
	return appendPadded(append(appendPadded(dst, offset/3600, 2), ':'), offset/60%60, 2)
}
