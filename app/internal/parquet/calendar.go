package parquet

import (
	"errors"
	"slices"
	"time"

	"github.com/holonomy-go/holonomy/app/internal/parquet/format"
	"github.com/holonomy-go/holonomy/domain/scalar"
	"github.com/holonomy-go/holonomy/ports"
)

// A calendar says how a leaf counts early dates. Parquet's is Gregorian all the
// way back. Spark 2, and later ones in their LEGACY mode, are Julian before 1582-10-15.
type calendar uint8

const (
	gregorian calendar = iota
	// julian values differ from Gregorian ones by whole days.
	julian
	// julianInZone timestamps also differ, before 1900, by what Java's old and
	// new tables say of the writer's time zone. We have neither table.
	julianInZone
)

const (
	firstGregorianDay = -141427 // 1582-10-15
	firstDayOf1900    = -25567
)

const (
	sparkVersionKey     = "org.apache.spark.version"
	sparkSchemaKey      = "org.apache.spark.sql.parquet.row.metadata"
	sparkZoneKey        = "org.apache.spark.timeZone"
	sparkLegacyKey      = "org.apache.spark.legacyDateTime"
	sparkLegacyInt96Key = "org.apache.spark.legacyINT96"
)

var errOldCalendar = ports.Errorf(errors.ErrUnsupported,
	"a timestamp before 1900 is in Spark's legacy calendar (hybrid Julian), where its meaning depends on the "+
		"writer's time zone; have Spark write it again with spark.sql.parquet.datetimeRebaseModeInWrite "+
		"and int96RebaseModeInWrite set to CORRECTED")

func (f *File) hasMetadata(key string) bool {
	return slices.ContainsFunc(f.meta.KeyValues, func(kv format.KeyValue) bool { return kv.Key == key })
}

// setCalendars goes by the entries that Spark leaves in a footer.
func (f *File) setCalendars() {
	// The first versions of Spark stored their schema, and not their version.
	isEarlySpark := f.hasMetadata(sparkSchemaKey) && f.producer.before("parquet-mr", 1, 11, 0)
	isSpark := isEarlySpark || f.hasMetadata(sparkVersionKey)
	spark := parseVersion(f.Metadata(sparkVersionKey))
	legacy := f.hasMetadata(sparkLegacyKey) || (isSpark && spark.before(3, 0, 0))
	legacyInt96 := f.hasMetadata(sparkLegacyInt96Key) || (isSpark && spark.before(3, 1, 0))
	ofTimestamps := julianInZone
	if slices.Contains([]string{"UTC", "Etc/UTC", "GMT", "Etc/GMT", "Z", "+00:00"}, f.Metadata(sparkZoneKey)) {
		ofTimestamps = julian
	}
	for _, l := range f.Leaves {
		switch {
		case l.IsInt96():
			if legacyInt96 {
				l.calendar = ofTimestamps
			}
		case !legacy:
		case l.stored.Kind == scalar.Date32:
			l.calendar = julian
		// Spark 3.4 brought timestamps with no zone, which are always Gregorian.
		case l.stored.Kind == scalar.Timestamp && (l.stored.Timezone != "" || spark.before(3, 4, 0)):
			l.calendar = ofTimestamps
		}
	}
}

// toGregorian corrects Arrow values in place, so that each has the date that its writer was given.
func toGregorian(values []byte, l *Leaf) error {
	switch {
	case l.calendar == gregorian:
		return nil
	case l.Type.Kind == scalar.Date32:
		return rebase(view[int32](values), 1, l.calendar)
	case l.Type.Kind == scalar.Date64:
		return rebase(view[int64](values), millisPerDay, l.calendar)
	}
	return rebase(view[int64](values), secondsPerDay*l.Type.Unit.PerSecond(), l.calendar)
}

func rebase[T int32 | int64](values []T, perDay int64, from calendar) error {
	for i, v := range values {
		if v >= 0 {
			continue
		}
		day := floorDivide(int64(v), perDay)
		if from == julianInZone && day < firstDayOf1900 {
			return errOldCalendar
		}
		if day < firstGregorianDay {
			values[i] += T((gregorianDay(day) - day) * perDay)
		}
	}
	return nil
}

// gregorianDay returns the day whose Gregorian date is the given day's Julian
// date. As in Spark, a 29 February that only the Julian calendar has is 1 March.
func gregorianDay(day int64) int64 {
	const (
		marchOfYear0 = -719470 // in the Julian calendar
		fourYears    = 4*365 + 1
	)
	// A year that begins in March has its leap day last.
	days := day - marchOfYear0
	year := floorDivide(4*days+3, fourYears)
	dayOfYear := days - floorDivide(year*fourYears, 4)
	return time.Date(int(year), time.March, 1, 0, 0, 0, 0, time.UTC).Unix()/secondsPerDay + dayOfYear
}

func floorDivide(n, by int64) int64 {
	if n%by < 0 {
		return n/by - 1
	}
	return n / by
}
