package columns

import (
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/holonomy-go/holonomy/app/internal/schema"
	"github.com/holonomy-go/holonomy/internal/calendar"
)

// WithPeriods returns a batch with a column more for each period. They are worked out from
// checked, which has the same rows with the contract's time zones.
func WithPeriods(mem memory.Allocator, batch, checked arrow.RecordBatch, periods []calendar.Period) arrow.RecordBatch {
	fields := batch.Schema().Fields()
	arrays := slices.Clone(batch.Columns())
	for _, period := range periods {
		values := periodsOf(mem, period, columnNamed(checked, period.Of))
		defer values.Release()
		fields = append(fields, arrow.Field{Name: period.Column().Name, Type: values.DataType(), Nullable: true})
		arrays = append(arrays, values)
	}
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), arrays, batch.NumRows())
}

// periodsOf gives null outside the years 1 to 9999, which other engines cannot read from a directory's name.
func periodsOf(mem memory.Allocator, period calendar.Period, arr arrow.Array) arrow.Array {
	builder := array.NewBuilder(mem, schema.Type(period.Column()))
	defer builder.Release()
	builder.Reserve(arr.Len())
	timeAt := localTimeAt(arr)
	for row := range arr.Len() {
		year, month, day := timeAt(row).Date()
		if arr.IsNull(row) || year < 1 || year > 9999 {
			builder.AppendNull()
			continue
		}
		midnight := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
		switch b := builder.(type) {
		case *array.Date32Builder:
			b.Append(arrow.Date32(midnight.Unix() / secondsPerDay))
		case *array.StringBuilder:
			b.Append(midnight.Format("2006-01"))
		case *array.Int32Builder:
			b.Append(int32(year))
		}
	}
	return builder.NewArray()
}

// localTimeAt takes dates, or timestamps that have been checked, so that their seconds are within package time's.
func localTimeAt(arr arrow.Array) func(row int) time.Time {
	switch a := arr.(type) {
	case *array.Date32:
		return func(row int) time.Time { return time.Unix(int64(a.Value(row))*secondsPerDay, 0).UTC() }
	case *array.Date64:
		return func(row int) time.Time { return time.UnixMilli(int64(a.Value(row))).UTC() }
	}
	timestamps := arr.(*array.Timestamp)
	t := schema.Columns([]arrow.Field{{Type: arr.DataType()}})[0].Type
	zone, err := t.Location()
	if err != nil { // no valid contract has such a zone
		zone = time.UTC
	}
	unit := timestamps.DataType().(*arrow.TimestampType).Unit
	return func(row int) time.Time { return timestamps.Value(row).ToTime(unit).In(zone) }
}
