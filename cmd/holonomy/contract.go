package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/cmd/internal/console"
	"github.com/holonomy-go/holonomy/cmd/internal/render"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/internal/disk"
)

func (c *cli) contractCommand() *cobra.Command {
	return group("contract", "Manage contracts",
		c.publishCommand(), c.getCommand(), c.listContractsCommand(), c.diffCommand(),
		c.importCommand(), c.exportCommand())
}

func (c *cli) publishCommand() *cobra.Command {
	var (
		opts   app.PublishOptions
		asJSON bool
	)
	command := &cobra.Command{
		Use:   "publish FILE",
		Short: "Put a contract in the registry, to govern a target and all below it",
		Long: `Put a contract in the registry, to govern a target and all below it. List what it
changes, and keep the version that it replaces.

A breaking change, such as a tag that is removed, gets a warning. If
registry.on_breaking is refuse, it is refused with exit code 6.`,
		Example: `  holonomy contract publish customers.json --target lake/customers/`,
		Args:    console.Takes("FILE"),
		RunE: c.withEngine(func(ctx context.Context, engine *app.Engine, args []string) error {
			document, err := app.LoadContract(args[0])
			if err != nil {
				return err
			}
			published, err := engine.PublishContractWith(ctx, document, opts)
			if err != nil && !errors.Is(err, app.ErrBreaking) {
				return err
			}
			var printErr error
			if asJSON {
				printErr = console.JSON(c.stdout, published)
			} else {
				c.sayEdits(published.Changes)
			}
			if err == nil {
				console.Say(c.stderr, "Published contract %q for %s", document.Name, published.Target)
			}
			if published.Kept != "" {
				console.Say(c.stderr, "The version before it is kept as %s", published.Kept)
			}
			return cmp.Or(err, printErr)
		}),
	}
	flags := command.Flags()
	flags.StringVar(&opts.Target, "target", "", "the `URI` that it governs (default: the contract's own target)")
	flags.BoolVar(&opts.AllowBreaking, "allow-breaking", false, "publish a breaking change too")
	flags.BoolVar(&asJSON, "json", false, "print JSON")
	return command
}

func (c *cli) getCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "get URI",
		Short:   "Print the registry's contract for a target",
		Example: `  holonomy contract get lake/customers/2026.parquet`,
		Args:    console.Takes("URI"),
		RunE: c.withEngine(func(ctx context.Context, engine *app.Engine, args []string) error {
			document, err := engine.Contract(ctx, args[0])
			if err != nil {
				return err
			}
			return console.JSON(c.stdout, document)
		}),
	}
}

func (c *cli) listContractsCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:     "list",
		Short:   "List the registry's contracts and their targets",
		Example: `  holonomy contract list --json`,
		Args:    console.Takes(),
		RunE: c.withEngine(func(ctx context.Context, engine *app.Engine, _ []string) error {
			listed, err := engine.Contracts(ctx)
			switch {
			case err != nil:
				return err
			case asJSON:
				return console.JSON(c.stdout, listed)
			case len(listed) == 0:
				console.Say(c.stderr, "The registry has no contracts")
				return nil
			}
			return printContracts(c.stdout, listed)
		}),
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return command
}

func printContracts(w io.Writer, listed []app.RegisteredContract) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "TARGET\tNAME\tVERSION") // Flush reports a failure
	for _, entry := range listed {
		name := render.Escape(cmp.Or(entry.Name, "(unusable)"))
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\n", render.Escape(entry.Target), name, render.Escape(entry.Version))
	}
	return console.UnlessReaderGone(table.Flush())
}

func (c *cli) importCommand() *cobra.Command {
	var object string
	command := &cobra.Command{
		Use:   "import FILE",
		Short: "Print an Open Data Contract Standard document as a contract of ours",
		Long: `Print an Open Data Contract Standard 3.x document, or a contract in YAML, as a
contract in JSON. What cannot be enforced is listed in a warning.`,
		Example: `  holonomy contract import shop.odcs.yaml --object orders > orders.json`,
		Args:    console.Takes("FILE"),
		RunE: c.run(func(ctx context.Context, args []string) error {
			document, err := c.loadToConvert(ctx, args[0], object)
			if err != nil {
				return err
			}
			return console.JSON(c.stdout, document)
		}),
	}
	command.Flags().StringVar(&object, "object", "", "the `NAME` of the object to take, if there are several")
	command.Flags().Bool("json", false, "print JSON, which is the default")
	return command
}

func (c *cli) exportCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "export FILE",
		Short:   "Print a contract in the Open Data Contract Standard 3.1",
		Example: `  holonomy contract export orders.json > orders.odcs.yaml`,
		Args:    console.Takes("FILE"),
		RunE: c.run(func(ctx context.Context, args []string) error {
			document, err := c.loadToConvert(ctx, args[0], "")
			if err != nil {
				return err
			}
			text, err := document.MarshalODCS()
			if err != nil {
				return err
			}
			_, err = c.stdout.Write(text)
			return console.UnlessReaderGone(err)
		}),
	}
}

func (c *cli) loadToConvert(ctx context.Context, path, object string) (*contract.Contract, error) {
	parse := func(data []byte) (*contract.Contract, error) { return contract.ParseObject(data, object) }
	load := func() (*contract.Contract, error) { return disk.Load(path, parse) }
	document, err := unlessInterrupted(ctx, load)
	if warning := document.Warning(); warning != "" {
		console.Say(c.stderr, "WARNING: %s", warning)
	}
	return document, err
}
