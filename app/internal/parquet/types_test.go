package parquet

import (
	"reflect"
	"testing"

	"github.com/holonomy-go/holonomy/app/internal/parquet/format"
	"github.com/holonomy-go/holonomy/domain/scalar"
)

func TestEachTypeHasTheConvertedTypeThatTheFormatRequires(t *testing.T) {
	for name, want := range map[string]*format.ConvertedType{
		"time_s": new(format.TimeMillis), "time_ms": new(format.TimeMillis), "time_us": new(format.TimeMicros),
		"timestamp_s": new(format.TimestampMillis), "timestamp_ms": new(format.TimestampMillis),
		"timestamp_us": new(format.TimestampMicros), "time_ns": nil, "timestamp_ns": nil,
		"date32": new(format.Date), "date64": new(format.Date), "string": new(format.UTF8),
		"int8": new(format.Sint8), "int16": new(format.Sint16), "uint8": new(format.Uint8),
		"uint16": new(format.Uint16), "uint32": new(format.Uint32), "uint64": new(format.Uint64),
		"uuid": nil, "float16": nil, "duration_ms": nil,
	} {
		columnType, err := scalar.ParseType(name)
		if err != nil {
			t.Fatal(err)
		}
		e := leafElement(columnType)
		if !reflect.DeepEqual(e.Converted, want) {
			t.Errorf("%s has another converted type", name)
		}
		if read, _ := leafType(&e); read.Timezone != "" {
			t.Errorf("%s comes back with a zone", name)
		}
	}
}
