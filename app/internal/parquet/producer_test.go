package parquet

import (
	"errors"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/holonomy-go/holonomy/app/internal/arrowtest"
	"github.com/holonomy-go/holonomy/app/internal/parquet/compress"
	"github.com/holonomy-go/holonomy/app/internal/parquet/format"
	"github.com/holonomy-go/holonomy/domain/scalar"
	"github.com/holonomy-go/holonomy/ports"
)

func elementOf(kind scalar.Kind) format.SchemaElement { return leafElement(scalar.Type{Kind: kind}) }

func decimalElement(precision int32) format.SchemaElement {
	return leafElement(scalar.Type{Kind: scalar.Decimal, Precision: precision})
}

func chunkOf(meta *format.FileMetaData) *format.ColumnMetaData {
	return meta.RowGroups[0].Columns[0].MetaData
}

func TestStatisticsAreBelievedOnlyOfWritersThatGotThemRight(t *testing.T) {
	text, signed, unsigned := elementOf(scalar.String), elementOf(scalar.Int32), elementOf(scalar.Uint32)
	for _, tc := range []struct {
		createdBy     string
		leaf          format.SchemaElement
		nulls, bounds bool
	}{
		{"parquet-cpp-arrow version 4.0.1", text, false, false},
		{"parquet-cpp-arrow version 5.0.0", signed, false, true},
		{"parquet-cpp-arrow version 6.0.0", text, true, true},
		{"parquet-cpp-arrow version 25.0.0", decimalElement(30), true, true},
		{"parquet-cpp version 1.5.1-SNAPSHOT", text, false, false},
		{"parquet-cpp version 1.5.1-SNAPSHOT", decimalElement(30), false, false},
		{"parquet-cpp version 1.3.0", unsigned, false, true},
		{"parquet-cpp version 1.2.0", unsigned, false, false},
		{"parquet-mr", text, false, false},
		{"parquet-mr (build abc)", text, false, false},
		{"parquet-mr version 1.6.0 (build abc)", signed, true, true},
		{"parquet-mr version 1.9.0 (build abc)", text, false, false},
		{"parquet-mr version 1.9.0 (build abc)", unsigned, false, false},
		{"parquet-mr version 1.9.0 (build abc)", decimalElement(30), false, false},
		{"parquet-mr version 1.10.0 (build abc)", text, true, true},
		{"Arrow2 - Native Rust implementation of Arrow", text, false, true},
		{"", text, false, false},
		{"", signed, true, true},
		{"DuckDB version v1.1.0 (build abc)", text, true, true},
		{"holonomy version 1", text, true, true},
	} {
		bound := make([]byte, max(4, tc.leaf.TypeLength))
		f := foreign{leaf: tc.leaf, values: [][]byte{bound}, editFooter: func(meta *format.FileMetaData) {
			meta.CreatedBy = tc.createdBy
			chunkOf(meta).Statistics = &format.Statistics{NullCount: new(int64(0)), Min: bound, Max: bound}
		}}.open(t)
		c, err := f.Chunk(0, 0, nil)
		if err != nil {
			t.Fatal(err)
		}
		if stats := c.Stats(); stats.NoNull != tc.nulls || (stats.Bounds.Min != nil) != tc.bounds {
			t.Errorf("%q, %v: got %+v", tc.createdBy, c.leaf.Type, stats)
		}
	}
}

func TestARequiredColumnIsNeverAllNull(t *testing.T) {
	o := twoNumbers(func(meta *format.FileMetaData) {
		chunkOf(meta).Statistics = &format.Statistics{NullCount: new(int64(2))}
	})
	if c, err := o.open(t).Chunk(0, 0, nil); err != nil || c.Stats().AllNull {
		t.Errorf("error %v, or the null count was believed", err)
	}
}

func twoNumbers(editFooter func(*format.FileMetaData)) foreign {
	values := [][]byte{plainNumber[int32](7), plainNumber[int32](8)}
	return foreign{leaf: elementOf(scalar.Int32), values: values, editFooter: editFooter}
}

var theTwoNumbers = [][]any{arrowtest.Values(int32Array(7, 8))}

func int32Array(values ...int32) arrow.Array {
	b := array.NewInt32Builder(mem)
	b.AppendValues(values, nil)
	return b.NewArray()
}

func TestTheRowGroupsCountWhenTheFooterDisagrees(t *testing.T) {
	for _, claimed := range []int64{0, 1, 5} {
		o := twoNumbers(func(meta *format.FileMetaData) { meta.NumRows = claimed })
		if rows := o.open(t).Rows; rows != 2 {
			t.Errorf("got %d rows where the footer says %d", rows, claimed)
		}
		expectValues(t, o.bytes(), 1<<20, theTwoNumbers)
	}
	for name, edit := range map[string]func(*format.FileMetaData){
		"a row group that lost its count": func(meta *format.FileMetaData) { meta.RowGroups[0].NumRows = 0 },
		"no row groups":                   func(meta *format.FileMetaData) { meta.RowGroups = nil },
		"our own file": func(meta *format.FileMetaData) {
			meta.CreatedBy = "holonomy version 1"
			meta.NumRows = 0
		},
	} {
		file := twoNumbers(edit).bytes()
		if _, err := Open(file, int64(len(file)), nil); !errors.Is(err, ports.ErrCorrupt) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestAChunkLengthWithoutTheDictionaryHeader(t *testing.T) {
	header := format.PageHeader{Dictionary: &format.DictionaryPageHeader{}}
	writers := map[string]bool{"parquet-mr": true, "parquet-mr version 1.2.8": true, "parquet-mr version 1.2.9": false}
	for createdBy, early := range writers {
		o := twoNumbers(func(meta *format.FileMetaData) {
			meta.CreatedBy = createdBy
			chunkOf(meta).TotalCompressedSize -= int64(len(format.Append(nil, header)))
		})
		o.indices = []byte{0, 1}
		if early {
			expectValues(t, o.bytes(), 5, theTwoNumbers)
		} else if _, err := leafArray(o.decode(t, o.open(t))); !errors.Is(err, ports.ErrCorrupt) {
			t.Errorf("%s: got %v", createdBy, err)
		}
	}
}

func TestVersion2PagesThatDenyBeingCompressed(t *testing.T) {
	o := twoNumbers(func(meta *format.FileMetaData) {
		meta.CreatedBy = "parquet-cpp version 1.5.1-SNAPSHOT"
		chunkOf(meta).Codec = int32(compress.Snappy)
	})
	o.editPage = func(header *format.PageHeader, body []byte) []byte {
		header.Type = format.DataPageV2
		header.Data = nil
		header.DataV2 = &format.DataPageHeaderV2{NumValues: 2, Compressed: new(false)}
		return compress.Snappy.Append(nil, body)
	}
	expectValues(t, o.bytes(), 1<<20, theTwoNumbers)
}

func FuzzParseProducer(f *testing.F) {
	f.Add("parquet-mr version 1.5.0-cdh5.5.0 (build abc)")
	f.Fuzz(func(t *testing.T, createdBy string) {
		if o := parseProducer(createdBy); o.before(o.name, 0, 0, 0) {
			t.Errorf("%q has a negative version", createdBy)
		}
	})
}
