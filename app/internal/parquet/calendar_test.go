package parquet

import (
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/holonomy-go/holonomy/app/internal/parquet/format"
	"github.com/holonomy-go/holonomy/domain/scalar"
)

// bySpark gives a footer Spark's entries, as pairs of a key's last part and its value.
func bySpark(pairs ...string) func(*format.FileMetaData) {
	return func(meta *format.FileMetaData) {
		for i := 0; i < len(pairs); i += 2 {
			entry := format.KeyValue{Key: "org.apache.spark." + pairs[i], Value: pairs[i+1]}
			meta.KeyValues = append(meta.KeyValues, entry)
		}
		meta.CreatedBy = "parquet-mr version 1.10.1"
	}
}

func midnightOf(date string) time.Time {
	at, _ := time.Parse(time.DateOnly, date)
	return at
}

func TestDatesInTheOldCalendar(t *testing.T) {
	// What Spark stores, read as if it were Gregorian, and the date that it was given.
	for stored, want := range map[string]string{
		"0000-12-30": "0001-01-01", "1000-01-06": "1000-01-01", "1000-03-05": "1000-02-28", "1000-03-07": "1000-03-01",
		"1582-10-14": "1582-10-04", "1582-10-15": "1582-10-15", "1850-01-01": "1850-01-01", "2024-02-29": "2024-02-29",
	} {
		plain := plainNumber(int32(midnightOf(stored).Unix() / secondsPerDay))
		o := foreign{leaf: elementOf(scalar.Date32), inStruct: true, values: [][]byte{plain}}
		o.editFooter = func(meta *format.FileMetaData) {
			bySpark("version", "2.4.8")(meta)
			chunkOf(meta).Statistics = &format.Statistics{Min: plain, Max: plain}
		}
		g := o.decode(t, o.open(t))
		values, err := leafArray(g)
		if err != nil {
			t.Fatal(err)
		}
		got := values.(*array.Date32).Value(0)
		if got.FormattedString() != want {
			t.Errorf("got %s, want %s", got.FormattedString(), want)
		}
		if bounds := g.readers[0].pages.Stats().Bounds; scalar.Compare(*bounds.Max, scalar.Int(int64(got))) != 0 {
			t.Errorf("%s: the statistics would prune it", want)
		}
	}
}

func TestTimestampsInTheOldCalendar(t *testing.T) {
	const asStored, rebased, refused = "0000-12-30", "0001-01-01", ""
	const clock = 90*time.Minute + time.Microsecond
	for _, tc := range []struct {
		footer              []string
		int96, inUTC, local string
	}{
		{nil, asStored, asStored, asStored},
		{[]string{"version", "3.5.1"}, asStored, asStored, asStored},
		{[]string{"version", "10.0.0"}, asStored, asStored, asStored},
		{[]string{"version", "2.4.8"}, refused, refused, refused},
		{[]string{"sql.parquet.row.metadata", "{}"}, refused, refused, refused},
		{[]string{"version", "3.0.3"}, refused, asStored, asStored},
		{[]string{"version", "3.3.0", "legacyDateTime", ""}, asStored, refused, refused},
		{[]string{"version", "3.5.1", "legacyINT96", "", "timeZone", "UTC"}, rebased, asStored, asStored},
		{[]string{"version", "3.5.1", "legacyDateTime", "", "timeZone", "Etc/UTC"}, asStored, rebased, asStored},
		{[]string{"version", "3.5.1", "legacyDateTime", "", "timeZone", "Asia/Tokyo"}, asStored, refused, asStored},
	} {
		check := func(leaf format.SchemaElement, plain func(time.Time) []byte, stored, want string) {
			t.Helper()
			o := foreign{leaf: leaf, values: [][]byte{plain(midnightOf(stored).Add(clock))}, indices: []byte{0}}
			o.editFooter = bySpark(tc.footer...)
			f := o.open(t).WithInt96Units(func(*Leaf) scalar.Unit { return scalar.Microsecond })
			got, err := firstInstant(t, o.decode(t, f))
			if want == refused {
				expectRefusal(t, err, `"c"`, "Julian")
			} else if err != nil || !got.Equal(midnightOf(want).Add(clock)) {
				t.Errorf("%v, %s: got %v and %v, want %s", tc.footer, f.Leaves[0].Annotation, got, err, want)
			}
		}
		micros := func(at time.Time) []byte { return plainNumber(at.UnixMicro()) }
		inUTC := leafElement(scalar.Type{Kind: scalar.Timestamp, Unit: scalar.Microsecond, Timezone: "UTC"})
		check(int96Leaf, plainInt96, asStored, tc.int96)
		check(inUTC, micros, asStored, tc.inUTC)
		check(leafElement(scalar.Type{Kind: scalar.Timestamp, Unit: scalar.Microsecond}), micros, asStored, tc.local)
		check(int96Leaf, plainInt96, "1900-01-01", "1900-01-01")
		check(inUTC, micros, "1900-01-01", "1900-01-01")
	}
}
