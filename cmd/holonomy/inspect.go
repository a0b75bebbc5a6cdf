package main

import (
	"cmp"
	"context"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holonomy-go/holonomy/adapters/storage/file"
	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/cmd/internal/console"
	"github.com/holonomy-go/holonomy/cmd/internal/render"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/drift"
)

func (c *cli) inspectCommand() *cobra.Command {
	var (
		src                                    app.Source
		output                                 string
		generate, verbose, asJSON, failOnDrift bool
	)
	command := &cobra.Command{
		Use:   "inspect URI",
		Short: "Show the columns of a file or a dataset, and its schema drift, or draft a contract",
		Long: `Show the columns of a Parquet file or a dataset, from its footers alone, and say
how its files' schemas differ.

With -g, draft a contract instead. That also works on CSV, JSON Lines and Arrow.`,
		Example: `  holonomy inspect s3://lake/customers/ -v --fail-on-drift
  holonomy inspect customers.csv -g -o .holonomy_contract.json`,
		Args: console.Takes("URI"),
		RunE: c.withEngine(func(ctx context.Context, engine *app.Engine, args []string) error {
			if sameFile(args[0], output) {
				return errOutputIsSource
			}
			if generate {
				return c.generate(ctx, engine, src, args[0], output)
			}
			found, err := engine.InspectWith(ctx, args[0], app.InspectOptions{
				AtVersion: src.AtVersion, AsFiles: src.AsFiles,
			})
			if found == nil {
				return err
			}
			printErr := c.output(ctx, file.New(), output, func(w io.Writer) error {
				if asJSON {
					return console.JSON(w, found)
				}
				return printColumns(w, found, verbose)
			})
			c.remark(found, verbose)
			if err == nil && found.Drift && failOnDrift {
				err = console.ErrDrift
			}
			return cmp.Or(err, printErr)
		}),
	}
	flags := command.Flags()
	flags.BoolVarP(&generate, "generate-contract", "g", false, "draft a contract, with every column tagged "+contract.Unclassified)
	flags.StringVarP(&output, "output", "o", "", "write to `FILE`")
	flags.BoolVarP(&verbose, "verbose", "v", false, "also show encryption, key ids and tags, and every file that has drifted")
	flags.BoolVar(&asJSON, "json", false, "print JSON")
	flags.BoolVar(&failOnDrift, "fail-on-drift", false, "exit with code 6 if the files' schemas differ")
	sourceFlags(flags, &src)
	command.MarkFlagsMutuallyExclusive("generate-contract", "fail-on-drift")
	return command
}

func (c *cli) generate(ctx context.Context, engine *app.Engine, src app.Source, arg, output string) error {
	if err := c.openSource(ctx, &src, arg); err != nil {
		return err
	}
	draft, err := engine.GenerateContract(ctx, src)
	if err != nil {
		return err
	}
	if err := c.output(ctx, file.New(), output, func(w io.Writer) error { return console.JSON(w, draft) }); err != nil {
		return err
	}
	isClassified := func(leaf contract.Leaf) bool { return !slices.Contains(leaf.Tags, contract.Unclassified) }
	state := "Every column is tagged %s, and so is encrypted."
	if slices.ContainsFunc(contract.Leaves(draft.Columns), isClassified) {
		state = "Columns keep the tags and the encryption that they are stored with. " +
			"Any that had neither is tagged %s, and so is encrypted."
	}
	console.Say(c.stderr, state+" Tag the sensitive ones, such as \"pii\", and remove that tag.\n"+
		"Before you publish the contract, set \"target\" to where the data is written.", contract.Unclassified)
	return nil
}

func (c *cli) remark(found *app.Inspection, verbose bool) {
	most := 20
	if verbose {
		most = math.MaxInt
	}
	if found.Drift {
		console.Say(c.stderr, "WARNING: %s", drift.Report(found.Schemas, most))
	}
	for _, u := range found.Unreadable {
		console.Say(c.stderr, "WARNING: %s", u.Error)
	}
	if found.TableVersion != nil {
		console.Say(c.stderr, "A Delta table, at version %d", *found.TableVersion)
	}
	if len(found.Partitions) > 0 {
		console.Say(c.stderr, "Partitioned by %s", strings.Join(found.Partitions, ", "))
	}
	if verbose {
		console.Say(c.stderr, "%s in %s (%s); footer: %s", count(found.Rows, "row"), count(int64(found.Files), "file"), count(found.Bytes, "byte"), strings.Join(found.Footers, ", "))
	}
}

func printColumns(w io.Writer, found *app.Inspection, verbose bool) error {
	header := []string{"Column Name", "Physical Type", "Logical Type (Arrow)", "Encryption", "Key ID", "Tags"}
	if !verbose {
		header = header[:3]
	}
	var rows [][]string
	for _, c := range found.Columns {
		encryption := "plaintext"
		if c.Encrypted {
			encryption = "encrypted"
		}
		rows = append(rows, []string{c.Name, c.PhysicalType, c.LogicalType, encryption, c.KeyID, strings.Join(c.Tags, ", ")}[:len(header)])
	}
	if verbose {
		for _, keyID := range found.FooterKeyIDs {
			rows = append(rows, []string{"(footer)", "", "", strings.Join(found.Footers, ", "), keyID, ""})
		}
	}
	return render.Table(w, header, rows)
}
