package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/cmd/internal/console"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/ports"
)

func (c *cli) writeCommand() *cobra.Command {
	var (
		src                      app.Source
		opts                     app.WriteOptions
		contractFile, policyFile fileFlag
		asJSON                   bool
	)
	command := &cobra.Command{
		Use:   "write SOURCE TARGET",
		Short: "Check a file against its contract, and write it as encrypted Parquet",
		Long: `Check a file against its contract, and write it as Parquet with its sensitive
columns encrypted. The target appears whole, or stays as it was.

SOURCE is CSV, TSV or JSON Lines (each also .gz or .zst), Arrow IPC or Parquet, or - for
standard input. A TARGET that is a Delta table is appended to.`,
		Example: `  holonomy write customers.csv customers.parquet --contract customers.json
  gunzip -c events.jsonl.gz | holonomy write - events.parquet --format jsonl`,
		Args: console.Takes("SOURCE", "TARGET"),
		RunE: c.withEngine(func(ctx context.Context, engine *app.Engine, args []string) (err error) {
			if args[1] == "-" {
				return ports.Errorf(ports.ErrInvalid, "the target cannot be standard output, where a file could be left half written; name a file")
			}
			if opts.Contract, err = loadFlag(ctx, contractFile, app.LoadContract); err != nil {
				return err
			}
			if opts.Policy, err = loadFlag(ctx, policyFile, app.LoadPolicy); err != nil {
				return err
			}
			if err := c.openSource(ctx, &src, args[0]); err != nil {
				return err
			}
			result, err := engine.WriteFrom(ctx, src, args[1], opts)
			if result == nil {
				return c.refusal(err, asJSON)
			}
			var unprinted error
			if asJSON {
				unprinted = console.JSON(c.stdout, result)
			}
			if !asJSON || unprinted != nil { // or else the rows would be appended again
				c.summarize(result)
			}
			return cmp.Or(err, unprinted)
		}),
	}
	flags := command.Flags()
	contractFile.contract(flags)
	policyFile.policy(flags)
	callerFlags(flags, &opts.Purpose, &opts.UserContext)
	sourceFlags(flags, &src)
	roleFlag(flags, &src.Role)
	flags.StringVar(&opts.Compression, "compression", "", "the `CODEC`: snappy, zstd, gzip or none (default: write.compression, or snappy)")
	flags.BoolVar(&opts.NoClobber, "no-clobber", false, "fail rather than replace the target")
	flags.StringSliceVar(&src.Decrypt, "decrypt", nil, "`COLUMNS` that are encrypted in the source and may be written as plaintext")
	flags.BoolVar(&asJSON, "json", false, "print the summary, or the violations, as JSON on standard output")
	return command
}

func (c *cli) summarize(r *app.WriteResult) {
	console.Say(c.stderr, "Wrote %s (%s) to %s", count(r.Rows, "row"), count(r.Bytes, "byte"), r.URI)
	if r.TableVersion != nil {
		console.Say(c.stderr, "  table:     at version %d", *r.TableVersion)
	}
	if r.RowsSuppressed > 0 {
		console.Say(c.stderr, "  left out:  %s, suppressed by an erasure", count(r.RowsSuppressed, "row"))
	}
	describeWrite(c.stderr, r)
}

func describeWrite(w io.Writer, r *app.WriteResult) {
	console.Say(w, "  contract:  %s, from the %s", strings.TrimSpace(r.Contract+" "+r.ContractVersion), r.ContractOrigin)
	var keys []string
	byKey := map[string][]string{}
	for _, e := range r.Encrypted {
		if byKey[e.KeyID] == nil {
			keys = append(keys, e.KeyID)
		}
		byKey[e.KeyID] = append(byKey[e.KeyID], e.Column)
	}
	for _, key := range keys {
		console.Say(w, "  encrypted: %s (key %s)", strings.Join(byKey[key], ", "), key)
	}
	if len(r.Plaintext) > 0 {
		console.Say(w, "  plaintext: %s", strings.Join(r.Plaintext, ", "))
	}
	switch {
	case len(keys) == 0:
		console.Say(w, "  encrypted: nothing. No column is sensitive, so this is ordinary Parquet.")
	case r.FooterEncrypted:
		console.Say(w, "  footer:    encrypted (key %s)", r.FooterKeyID)
	default:
		console.Say(w, "  footer:    plaintext, signed (key %s)", r.FooterKeyID)
	}
}

// A verdict is the JSON form of a check.
type verdict struct {
	Valid      bool        `json:"valid"`
	Contract   string      `json:"contract"`
	Rows       int64       `json:"rows"`
	Violations []violation `json:"violations"`
}

type violation struct {
	contract.Violation
	Hints []string `json:"hints,omitempty"`
}

// refusal returns err, after printing its violations if JSON is wanted.
func (c *cli) refusal(err error, asJSON bool) error {
	if v, ok := errors.AsType[*contract.ViolationError](err); ok && asJSON {
		refused := verdict{Contract: v.Contract, Rows: v.RowsChecked}
		for _, each := range v.Violations {
			refused.Violations = append(refused.Violations, violation{each, c.hints.For(each.Remedies)})
		}
		_ = console.JSON(c.stdout, refused) // err decides the exit code
	}
	return err
}

func (c *cli) validateCommand() *cobra.Command {
	var (
		src                      app.Source
		opts                     app.ValidateOptions
		contractFile, policyFile fileFlag
		asJSON                   bool
	)
	command := &cobra.Command{
		Use:     "validate SOURCE",
		Short:   "Check a whole file against a contract, and write nothing",
		Example: `  holonomy validate customers.csv --contract customers.json`,
		Args:    console.Takes("SOURCE"),
		RunE: c.withEngine(func(ctx context.Context, engine *app.Engine, args []string) (err error) {
			if opts.Contract, err = loadFlag(ctx, contractFile, app.LoadContract); err != nil {
				return err
			}
			if opts.Policy, err = loadFlag(ctx, policyFile, app.LoadPolicy); err != nil {
				return err
			}
			if err := c.openSource(ctx, &src, args[0]); err != nil {
				return err
			}
			result, err := engine.Validate(ctx, src, opts)
			if err != nil {
				return c.refusal(err, asJSON)
			}
			if asJSON {
				valid := verdict{Valid: true, Contract: result.Contract, Rows: result.Rows, Violations: []violation{}}
				return console.JSON(c.stdout, valid)
			}
			console.Say(c.stderr, "Valid: %s checked against contract %q", count(result.Rows, "row"), result.Contract)
			return nil
		}),
	}
	flags := command.Flags()
	contractFile.contract(flags)
	policyFile.policy(flags)
	callerFlags(flags, &opts.Purpose, &opts.UserContext)
	sourceFlags(flags, &src)
	roleFlag(flags, &src.Role)
	flags.StringVar(&opts.Target, "target", "", "use the registry's contract for this `URI`, as a write to it would")
	flags.BoolVar(&asJSON, "json", false, "print the result as JSON on standard output")
	return command
}
