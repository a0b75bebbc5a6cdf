package parquet

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/holonomy-go/holonomy/app/internal/parquet/encoding"
	"github.com/holonomy-go/holonomy/app/internal/parquet/format"
	"github.com/holonomy-go/holonomy/ports"
)

func binaryFile(values []string) foreign {
	o := foreign{leaf: format.SchemaElement{Type: new(format.ByteArray)}}
	for _, v := range values {
		o.values = append(o.values, plainText(v))
	}
	return o
}

func (o foreign) withLengths(lengths []int32, text string) foreign {
	o.editPage = func(header *format.PageHeader, _ []byte) []byte {
		body := append(encoding.AppendDelta(nil, lengths), text...)
		header.Data.Encoding, header.UncompressedSize = format.DeltaLengthByteArray, int32(len(body))
		return body
	}
	return o
}

func TestStringsOfEveryLengthLeaveNothingInThePadding(t *testing.T) {
	var want []string
	var lengths []int32
	var indices []byte
	for i := range 200 {
		want = append(want, strings.Repeat(string(rune('a'+i%26)), i*37%100))
		lengths = append(lengths, int32(len(want[i])))
		indices = append(indices, byte(i))
	}
	indexed := binaryFile(want)
	indexed.indices = indices
	files := map[string]foreign{
		"plain": binaryFile(want), "dictionary": indexed,
		"lengths": binaryFile(want).withLengths(lengths, strings.Join(want, "")),
	}
	for name, o := range files {
		for _, step := range []int64{1, 7, 200} {
			g := o.decode(t, o.open(t))
			g.step = step
			var got []string
			for len(got) < len(want) {
				batch, err := g.Next()
				if err != nil {
					t.Fatal(name, err)
				}
				column := batch.Column(0).(*array.Binary)
				for i := range column.Len() {
					got = append(got, string(column.Value(i)))
				}
				data := column.Data().Buffers()[2]
				if padding := bytes.Trim(data.Buf()[data.Len():], "\x00"); len(padding) > 0 {
					t.Errorf("%s, %d at a time: %q follows row %d", name, step, padding, len(got))
				}
				batch.Release()
			}
			if !slices.Equal(got, want) {
				t.Errorf("%s, %d at a time: got %q", name, step, got)
			}
		}
	}
}

func TestLengthsThatDoNotFitTheirStrings(t *testing.T) {
	for name, lengths := range map[string][]int32{
		"too few": {2}, "negative": {3, -1}, "too long": {2, 3}, "overflowing": {1<<31 - 1, 1<<31 - 1},
	} {
		o := binaryFile([]string{"ab", "cd"}).withLengths(lengths, "abcd")
		if _, err := o.decode(t, o.open(t)).Next(); !errors.Is(err, ports.ErrCorrupt) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
