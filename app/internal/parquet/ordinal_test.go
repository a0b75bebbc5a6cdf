package parquet

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/holonomy-go/holonomy/app/internal/arrowtest"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/scalar"
	"github.com/holonomy-go/holonomy/ports"
)

// The format numbers row groups, columns and pages with a signed 16-bit integer.
const formatLimit = 1<<15 - 1

func encryptedIntegers(columns int) WriterOptions {
	opts := WriterOptions{RowGroupBytes: 1 << 30, FooterKey: keyNumber(0)}
	for i := range columns {
		column := contract.Column{Name: fmt.Sprint("c", i), Type: scalar.Type{Kind: scalar.Int32}, Required: true}
		opts.Columns = append(opts.Columns, column)
		opts.LeafKeys = append(opts.LeafKeys, keyNumber(1))
	}
	return opts
}

func plainBatch(columns []contract.Column, rows int) (arrow.RecordBatch, [][]any) {
	g := arrowtest.New(1, mem)
	g.Plain = true
	return g.Batch(columns, rows)
}

// writeRowByRow calls cut after each row.
func writeRowByRow(opts WriterOptions, batch arrow.RecordBatch, cut func(*Writer) error) ([]byte, error) {
	var file []byte
	w, err := NewWriter(opts, func(parts [][]byte) error {
		file = append(file, slices.Concat(parts...)...)
		return nil
	})
	if err != nil {
		return nil, err
	}
	for row := range batch.NumRows() {
		if err := w.Write(batch.NewSlice(row, row+1)); err != nil {
			return nil, err
		}
		if err := cut(w); err != nil {
			return nil, err
		}
	}
	err = w.Close()
	return file, err
}

func TestRowGroupsAndPagesAtTheOrdinalLimit(t *testing.T) {
	var s scratch
	for name, cut := range map[string]func(*Writer) error{
		"row groups": (*Writer).EndRowGroup,
		"pages":      func(w *Writer) error { return w.chunks[0].endPage(&s, false) },
	} {
		t.Run(name, func(t *testing.T) {
			opts := encryptedIntegers(1)
			batch, values := plainBatch(opts.Columns, formatLimit+1)
			file, err := writeRowByRow(opts, batch.NewSlice(0, formatLimit), cut)
			if err != nil {
				t.Fatal(err)
			}
			want := [][]any{values[0][:formatLimit]}
			expectValues(t, file, 1<<30, want)
			expectArrowGoAgrees(t, file, opts.Columns, want)

			_, err = writeRowByRow(opts, batch, cut)
			if !errors.Is(err, ports.ErrInvalid) || !strings.Contains(err.Error(), "at most 32767 "+name) {
				t.Errorf("one more gave %v", err)
			}
		})
	}
}

func TestColumnsStopShortOfTheOrdinalLimit(t *testing.T) {
	if contract.MaxColumns > formatLimit {
		t.Fatalf("%d columns cannot be numbered", contract.MaxColumns)
	}
	opts := encryptedIntegers(contract.MaxColumns)
	batch, want := plainBatch(opts.Columns, 1)
	file := write(t, opts, batch)
	expectValues(t, file, 1<<30, want)
	expectArrowGoAgrees(t, file, opts.Columns, want)

	_, err := NewWriter(encryptedIntegers(contract.MaxColumns+1), nil)
	if err == nil || !strings.Contains(err.Error(), fmt.Sprintf("more than %d columns", contract.MaxColumns)) {
		t.Errorf("one more gave %v", err)
	}
}
