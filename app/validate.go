package app

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/holonomy-go/holonomy/app/internal/caller"
	"github.com/holonomy-go/holonomy/app/internal/check"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/policy"
	"github.com/holonomy-go/holonomy/domain/scalar"
	"github.com/holonomy-go/holonomy/ports"
)

// ValidateOptions govern [Engine.Validate].
type ValidateOptions struct {
	// Contract is used unless the registry has one for Target. With no contract
	// from either, .holonomy_contract.json in the working directory is.
	Contract *contract.Contract
	// Policy governs the reading of a Parquet source, unless the registry has one.
	Policy *policy.Policy
	// Target, if set, is where the source would be written.
	Target string
	// Purpose and UserContext are audited if the source is a Parquet file.
	Purpose, UserContext string
}

// A ValidateResult describes a source that keeps its contract.
type ValidateResult struct {
	Contract string `json:"contract"`
	Rows     int64  `json:"rows"`
}

// Validate checks all of a source, as a write would, and writes nothing.
func (e *Engine) Validate(ctx context.Context, src Source, opts ValidateOptions) (result *ValidateResult, err error) {
	claim := caller.Claim{Purpose: opts.Purpose, UserContext: opts.UserContext}
	err = e.do(ctx, unaudited, claim, func(op *operation) error {
		c, err := contractToValidate(op, opts)
		if err != nil {
			return err
		}
		in, err := e.openSource(op, sourceRequest{Source: src, contract: c, claim: claim, policy: opts.Policy})
		if err != nil {
			return err
		}
		defer in.Close()
		if in.IsTable && !src.Cast {
			c = withMicroseconds(c)
		}
		checker, err := e.newChecker(c)
		if err != nil {
			return err
		}
		checker.ExpectDirectoryValues(in.At)
		if err := in.Drain(op.ctx, checker, math.MaxInt64, nil); err != nil {
			return err
		}
		err = checker.Finish()
		if _, isViolation := errors.AsType[*contract.ViolationError](err); isViolation {
			return err
		} else if err != nil {
			op.warn("a write would refuse this source: " + err.Error())
		}
		result = &ValidateResult{Contract: c.Name, Rows: checker.Report().RowsChecked}
		return nil
	})
	return result, err
}

// withMicroseconds returns a contract that a table keeps: it stores coarser timestamps in that unit.
func withMicroseconds(c *contract.Contract) *contract.Contract {
	var refine func([]contract.Column) []contract.Column
	refine = func(columns []contract.Column) []contract.Column {
		columns = slices.Clone(columns)
		for i := range columns {
			column := &columns[i]
			column.Children = refine(column.Children)
			if column.Type.Kind == scalar.Timestamp {
				column.Type.Unit = max(column.Type.Unit, scalar.Microsecond)
			}
		}
		return columns
	}
	refined := *c
	refined.Columns = refine(c.Columns)
	return &refined
}

func contractToValidate(op *operation, opts ValidateOptions) (*contract.Contract, error) {
	var target *ports.Location
	if opts.Target != "" {
		at, err := op.locate(opts.Target)
		if err != nil {
			return nil, err
		}
		target = &at
	}
	found, err := op.rules.Contract(op.ctx, target, opts.Target, opts.Contract)
	return found.Contract, err
}

func (e *Engine) newChecker(c *contract.Contract) (*check.Checker, error) {
	return check.New(c, check.Options{Allocator: e.config.Allocator, RowGroupBytes: e.config.RowGroupBytes})
}
