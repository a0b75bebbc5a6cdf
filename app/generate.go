package app

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/holonomy-go/holonomy/app/internal/caller"
	"github.com/holonomy-go/holonomy/app/internal/check"
	"github.com/holonomy-go/holonomy/app/internal/mapping"
	"github.com/holonomy-go/holonomy/app/internal/parallel"
	"github.com/holonomy-go/holonomy/app/internal/source"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/drift"
	"github.com/holonomy-go/holonomy/domain/policy"
)

// GenerateContract drafts a contract that a source keeps: from the footers of a
// Parquet file or dataset, from the schema of an Arrow file, or from all the rows
// of a text file. Every column is tagged [contract.Unclassified], and so is
// encrypted until someone decides otherwise, but for those that Holonomy's own
// files have tagged or encrypted: they stay as they are there.
func (e *Engine) GenerateContract(ctx context.Context, src Source) (c *contract.Contract, err error) {
	err = e.do(ctx, unaudited, caller.Claim{}, func(op *operation) error {
		if src.Feed != nil || src.Transform != nil {
			return errDraftOfGoCode
		}
		format, err := src.format()
		if err != nil {
			return err
		}
		c = &contract.Contract{Name: "dataset", Version: "1.0"}
		if src.Reader == nil {
			at, err := op.locate(src.URI)
			if err != nil {
				return err
			}
			name, _, _ := strings.Cut(path.Base(at.Path), ".")
			c.Name, c.Target = cmp.Or(strings.Trim(name, "/ "), at.Host, c.Name), at.String()
		}
		var stored storedLeaves
		if format == source.Parquet {
			stored, err = e.describeParquet(op, src, c)
		} else {
			c.Columns, err = inferColumns(op, src, format)
		}
		if err != nil {
			return err
		}
		c.Columns = slices.DeleteFunc(c.Columns, check.IsUnnamedIndex)
		stored.classify(nil, c.Columns)
		if !isText(format) { // whose reader has renamed its columns
			c.Columns, err = mapping.Draft(c.Columns, src.names())
			if err != nil {
				return err
			}
		}
		if err := c.Validate(); err != nil {
			return fmt.Errorf("no contract can describe %s: %w", src.name(), err)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return c, nil
}

func (e *Engine) describeParquet(op *operation, src Source, c *contract.Contract) (storedLeaves, error) {
	if src.Reader != nil {
		return nil, errParquetStream
	}
	found, err := e.inspect(op, src.URI, InspectOptions{AsFiles: src.AsFiles, AtVersion: src.AtVersion})
	if err != nil {
		return nil, err
	}
	c.Target = found.URI
	if found.table != nil {
		c.Columns = found.table
		return found.stored, nil
	}
	if found.Drift {
		op.warn(drift.Report(found.Schemas, 3))
	}
	isIgnored := func(name string) bool { return slices.Contains(src.IgnoreColumns, name) }
	c.Columns, err = found.survey.Unify(slices.DeleteFunc(slices.Clone(found.survey.Names()), isIgnored))
	return found.stored, err
}

// inferColumns reads on another goroutine, so that a silent pipe cannot hold up a cancellation.
func inferColumns(op *operation, src Source, format source.Format) ([]contract.Column, error) {
	_, content, err := openBytes(op, src)
	if err != nil {
		return nil, err
	}
	var columns []contract.Column
	var warnings []error
	done := make(chan error, 1)
	go func() {
		done <- parallel.Try(func() (err error) {
			columns, warnings, err = source.Infer(content(op.ctx), format, src.textOptions())
			return err
		})
	}()
	inferErr, _, err := parallel.Receive(op.ctx, done)
	if err = cmp.Or(err, inferErr); err != nil {
		return nil, fmt.Errorf("reading %s: %w", src.name(), err)
	}
	for _, warning := range warnings {
		op.warnOf(warning)
	}
	return columns, nil
}

// DraftPolicy returns a policy to start from, with the columns of a Parquet file or dataset.
func (e *Engine) DraftPolicy(ctx context.Context, uri string) ([]byte, error) {
	found, err := e.Inspect(ctx, uri)
	if err != nil {
		return nil, err
	}
	var columns []contract.Column
	for _, c := range found.Columns {
		columns = append(columns, contract.Column{Name: c.Name, Encrypt: c.Encrypted})
	}
	for _, name := range found.Partitions {
		columns = append(columns, contract.Column{Name: name})
	}
	return policy.Draft(columns), nil
}
