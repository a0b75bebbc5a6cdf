package columns

import (
	"math"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/holonomy-go/holonomy/domain/scalar"
)

const (
	secondsPerDay = 24 * 60 * 60
	// The calendar repeats itself every 400 years.
	secondsPerCycle = 146097 * secondsPerDay
)

// years gives each date or timestamp as the first instant of its year, in the column's time
// zone. Where the type does not reach back so far, it gives the first one that the type holds.
func years(mem memory.Allocator, t scalar.Type, arr arrow.Array) arrow.ArrayData {
	zone, err := t.Location()
	if err != nil { // no contract and no file that can be opened has such a zone
		zone = time.UTC
	}
	out := Zeroed(mem, arr.Len()*width(arr.DataType()))
	switch t.Kind {
	case scalar.Date32:
		mapValid(arr, out, func(days int32) int32 {
			start := startOfYear(int64(days)*secondsPerDay, 1, zone)
			return int32(max(start/secondsPerDay, math.MinInt32))
		})
	case scalar.Date64:
		const perDay = 1000 * secondsPerDay
		const firstDay = math.MinInt64 / perDay * perDay
		mapValid(arr, out, func(v int64) int64 { return max(startOfYear(v, 1000, zone), firstDay) })
	default:
		mapValid(arr, out, func(v int64) int64 { return startOfYear(v, t.Unit.PerSecond(), zone) })
	}
	valid, nullCount := validity(mem, arr, selection{n: arr.Len()})
	return assemble(arr.DataType(), arr.Len(), nullCount, []*memory.Buffer{valid, out}, nil)
}

// mapValid leaves the slots of nulls as they are in out.
func mapValid[T int32 | int64](arr arrow.Array, out *memory.Buffer, f func(T) T) {
	results := arrow.GetData[T](out.Bytes())
	for row, v := range arrow.GetData[T](fixedBytes(arr)) {
		if arr.IsValid(row) {
			results[row] = f(v)
		}
	}
}

// startOfYear counts in units since 1970, and stops at the least int64.
func startOfYear(v, perSecond int64, zone *time.Location) int64 {
	seconds, fraction := v/perSecond, v%perSecond
	if fraction < 0 {
		seconds--
		fraction += perSecond
	}
	seconds = nearToday(seconds)
	first := newYear(time.Unix(seconds, 0).In(zone).Year(), zone)
	elapsed := (seconds-first.Unix())*perSecond + fraction
	if elapsed > 0 && v < math.MinInt64+elapsed {
		return math.MinInt64
	}
	return v - elapsed
}

// nearToday moves an instant by whole cycles of the calendar into the range of package
// time. It stays before, or after, every change that a time zone has had.
func nearToday(seconds int64) int64 {
	const kept = 2
	switch cycles := seconds / secondsPerCycle; {
	case cycles > kept:
		return seconds - (cycles-kept)*secondsPerCycle
	case cycles < -kept:
		return seconds - (cycles+kept)*secondsPerCycle
	}
	return seconds
}

// newYear is right even where the clocks skipped that midnight, or showed it twice.
func newYear(year int, zone *time.Location) time.Time {
	midnight := time.Date(year, time.January, 1, 0, 0, 0, 0, zone)
	if midnight.Year() < year {
		_, change := midnight.ZoneBounds()
		return change
	}
	if before := midnight.Add(-time.Second); before.Year() == year {
		_, offset := before.Zone()
		return time.Date(year, time.January, 1, 0, 0, 0, 0, time.FixedZone("", offset))
	}
	return midnight
}
