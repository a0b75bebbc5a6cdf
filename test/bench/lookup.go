//go:build linux

package main

import (
	"bytes"
	"context"
	"fmt"
	"os"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/holonomy-go/holonomy/app"
)

const (
	// soughtRow has the e-mail address that is looked up. peers.py has the same number.
	soughtRow    = 2_718_281
	soughtColumn = "email"
)

// lookups has each program find one person, with every column, in the file that it wrote.
func lookups(name string) comparison {
	written := []step{
		write("Holonomy", "", "people", "ours.parquet"),
		write("DuckDB, plaintext", "duckdb", "people", "duckdb.parquet"),
	}
	written[1].Plaintext = true
	return comparison{name, written, changed(written, func(s *step) { s.Do = "look up" })}
}

// people are orders with a Bloom filter for the e-mail address.
func people() kind {
	row := orders()
	for _, field := range row.spec["fields"].([]any) {
		if spec := field.(map[string]any); spec["name"] == soughtColumn {
			spec["lookup"] = true
		}
	}
	return row
}

// A lookup is an e-mail address, with its rows as the input has them and as they were found, in JSON Lines.
type lookup struct {
	address   string
	want, got bytes.Buffer
}

func addressesOf(batch arrow.RecordBatch) *array.String {
	return batch.Column(batch.Schema().FieldIndices(soughtColumn)[0]).(*array.String)
}

// newLookup is not timed, and holds one batch of the input at a time.
func newLookup(shape string) (*lookup, error) {
	l := &lookup{}
	row := int64(soughtRow)
	err := eachBatch(shape, func(_ int, batch arrow.RecordBatch) error {
		if 0 <= row && row < batch.NumRows() {
			l.address = string([]byte(addressesOf(batch).Value(int(row))))
		}
		row -= batch.NumRows()
		return nil
	})
	if err != nil {
		return nil, err
	}
	return l, eachBatch(shape, func(_ int, batch arrow.RecordBatch) error {
		addresses := addressesOf(batch)
		for i := range addresses.Len() {
			if addresses.Value(i) != l.address {
				continue
			}
			if err := array.RecordToJSON(batch.NewSlice(int64(i), int64(i+1)), &l.want); err != nil {
				return err
			}
		}
		return nil
	})
}

// find fails if it gets other rows, or fetches over a tenth of the file.
func (l *lookup) find(ctx context.Context, engine *app.Engine, s step) (note string, err error) {
	rows, err := engine.Read(ctx, s.File, app.ReadOptions{Where: fmt.Sprintf("%s = '%s'", soughtColumn, l.address)})
	if err != nil {
		return "", err
	}
	defer rows.Release()
	for rows.Next() {
		if err := array.RecordToJSON(rows.RecordBatch(), &l.got); err != nil {
			return "", err
		}
	}
	if rows.Err() != nil {
		return "", rows.Err()
	}
	if l.got.String() != l.want.String() {
		return "", errDiffers
	}
	file, err := os.Stat(s.File)
	if err != nil {
		return "", err
	}
	stats := rows.Stats()
	percent := 100 * float64(stats.Bytes) / float64(file.Size())
	if percent > 10 {
		return "", fmt.Errorf("the lookup fetched %.1f%% of the file", percent)
	}
	return fmt.Sprintf("%.1f%% of the file, in %d requests", percent, stats.Requests), nil
}
