package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	arrays "github.com/holonomy-go/holonomy/app/internal/columns"
	"github.com/holonomy-go/holonomy/app/internal/schema"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/scalar"
	"github.com/holonomy-go/holonomy/internal/ipc"
)

// inferArrow believes that a field is not nullable only if the data bears that
// out, since Arrow's writers do not check.
func inferArrow(r io.Reader, ignored []string) ([]contract.Column, error) {
	batches, err := ipc.NewReader(r, memory.DefaultAllocator)
	if err != nil {
		return nil, err
	}
	defer batches.Close()
	c := &contract.Contract{Name: "arrow", Columns: schema.Columns(batches.Schema().Fields())}
	isIgnored := func(c contract.Column) bool { return slices.Contains(ignored, c.Name) }
	c.Columns = slices.DeleteFunc(c.Columns, isIgnored) // which may be what no contract can describe
	if err := c.Validate(); err != nil {
		return nil, fmt.Errorf("no contract can describe the Arrow schema: %w", err)
	}
	claims := map[string]*contract.Column{}
	var mapKeys []string
	for path, column := range contract.Walk(c.Columns) {
		if column.Type.Kind == scalar.Map {
			mapKeys = append(mapKeys, path.Child("key").Key())
		}
		if column.Required && !slices.Contains(mapKeys, path.Key()) {
			claims[path.Key()] = column
		}
	}
	checker, err := arrays.NewChecker(c)
	if err != nil {
		return nil, err
	}
	plain := schema.Arrow(c.Columns)
	for len(claims) > 0 {
		batch, err := batches.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		err = dropFalseClaims(claims, checker, plain, batch)
		if batch.Release(); err != nil {
			return nil, err
		}
	}
	return c.Columns, nil
}

func dropFalseClaims(claims map[string]*contract.Column, checker *arrays.Checker, plain *arrow.Schema, batch arrow.RecordBatch) error {
	// A dictionary can stand for far more than its own size.
	for rows := range arrays.Split(batch, plain, maxBatchWeight) {
		part, err := arrays.Conform(memory.DefaultAllocator, plain, batch, rows.Start, rows.Rows)
		if err != nil {
			return err
		}
		failures, err := checker.Check(context.Background(), part, nil)
		if part.Release(); err != nil {
			return err
		}
		for _, f := range failures {
			if column := claims[f.Path.Key()]; column != nil && f.Rule == contract.RuleRequired {
				column.Required = false
				delete(claims, f.Path.Key())
			}
		}
	}
	return nil
}
