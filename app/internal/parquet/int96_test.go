package parquet

import (
	"errors"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/holonomy-go/holonomy/app/internal/parquet/format"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/scalar"
)

var int96Leaf = format.SchemaElement{Type: new(format.Int96)}

func plainInt96(at time.Time) []byte {
	midnight := at.Truncate(24 * time.Hour)
	day := midnight.Unix()/secondsPerDay + unixEpochDay
	return slices.Concat(plainNumber(int64(at.Sub(midnight))), plainNumber(int32(day)))
}

func firstInstant(t *testing.T, g *Group) (time.Time, error) {
	t.Helper()
	values, err := leafArray(g)
	if err != nil {
		return time.Time{}, err
	}
	return values.(*array.Timestamp).Value(0).ToTime(values.DataType().(*arrow.TimestampType).Unit), nil
}

func TestInt96InEachUnit(t *testing.T) {
	last := time.Date(9999, 12, 31, 2, 0, 0, 0, time.UTC)
	for name, tc := range map[string]struct {
		at      time.Time
		unit    scalar.Unit
		refusal string
	}{
		"the first nanosecond":   {time.Unix(0, math.MinInt64), scalar.Nanosecond, ""},
		"the last nanosecond":    {time.Unix(0, math.MaxInt64), scalar.Nanosecond, ""},
		"just before 1970":       {time.Unix(0, -1), scalar.Nanosecond, ""},
		"before the first":       {time.Unix(0, math.MinInt64).Add(-1), scalar.Nanosecond, "nanoseconds"},
		"after the last":         {time.Unix(0, math.MaxInt64).Add(1), scalar.Nanosecond, "nanoseconds"},
		"9999 in nanoseconds":    {last, scalar.Nanosecond, "nanoseconds"},
		"9999 in microseconds":   {last.Add(time.Microsecond), scalar.Microsecond, ""},
		"9999 in seconds":        {last, scalar.Second, ""},
		"year 1 in milliseconds": {time.Time{}.Add(time.Millisecond), scalar.Millisecond, ""},
		"a lost nanosecond":      {last.Add(1), scalar.Microsecond, "more digits"},
		"a lost millisecond":     {time.Time{}.Add(time.Millisecond), scalar.Second, "more digits"},
		"beyond microseconds":    {last.AddDate(300_000, 0, 0), scalar.Microsecond, "too far"},
	} {
		t.Run(name, func(t *testing.T) {
			for _, indices := range [][]byte{nil, {0}} {
				o := foreign{leaf: int96Leaf, inStruct: true, values: [][]byte{plainInt96(tc.at)}, indices: indices}
				f := o.open(t).WithInt96Units(func(*Leaf) scalar.Unit { return tc.unit })
				got, err := firstInstant(t, o.decode(t, f))
				if errors.Is(err, ErrInt96Range) != (tc.refusal == "nanoseconds") {
					t.Errorf("got %v", err)
				}
				if tc.refusal != "" {
					expectRefusal(t, err, `"s.c"`, tc.refusal)
				} else if err != nil || !got.Equal(tc.at) {
					t.Errorf("got %v and %v, want %v", got, err, tc.at)
				}
			}
		})
	}
}

func TestChoosingAnInt96UnitChangesOnlyTheCopy(t *testing.T) {
	f := foreign{leaf: int96Leaf, inStruct: true}.open(t)
	var asked []contract.Path
	changed := f.WithInt96Units(func(l *Leaf) scalar.Unit {
		asked = append(asked, l.Path)
		return scalar.Microsecond
	})
	if len(asked) != 1 || asked[0].String() != "s.c" {
		t.Errorf("was asked about %v", asked)
	}
	for file, want := range map[*File]scalar.Unit{f: scalar.Nanosecond, changed: scalar.Microsecond} {
		if file.Leaves[0].Type.Unit != want || file.Columns[0].Children[0].Type.Unit != want {
			t.Errorf("got %v and %v, want unit %v", file.Leaves[0].Type, file.Columns, want)
		}
	}
}
