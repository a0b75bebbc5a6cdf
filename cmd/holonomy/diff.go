package main

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/cmd/internal/console"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/drift"
	"github.com/holonomy-go/holonomy/ports"
)

func (c *cli) diffCommand() *cobra.Command {
	var (
		policyFile fileFlag
		target     string
		asJSON     bool
	)
	command := &cobra.Command{
		Use:   "diff [OLD] NEW",
		Short: "List the changes between two contracts, and fail if any is breaking",
		Long: `List the changes between two contract files, each as compatible or breaking.
The exit code is 6 if any is breaking, as when a column stops being encrypted.

With one file, list what publishing it would change in the registry.`,
		Example: `  holonomy contract diff published.json customers.json
  holonomy contract diff customers.json --target lake/customers/`,
		Args: func(command *cobra.Command, args []string) error {
			if len(args) < 2 || target != "" {
				return console.Takes("NEW")(command, args)
			}
			return console.Takes("OLD", "NEW")(command, args)
		},
		RunE: c.withEngine(func(ctx context.Context, engine *app.Engine, args []string) error {
			var contracts []*contract.Contract
			for _, path := range args {
				loaded, err := app.LoadContract(path)
				if err != nil {
					return err
				}
				contracts = append(contracts, loaded)
			}
			rules, err := loadFlag(ctx, policyFile, app.LoadPolicy)
			if err != nil {
				return err
			}
			var edits []drift.Edit
			switch {
			case len(contracts) == 2:
				edits, err = engine.DiffContracts(ctx, contracts[0], contracts[1], rules)
			case target == "" && contracts[0].Target == "":
				err = ports.Errorf(ports.ErrInvalid,
					"NEW is missing; name a second file, or say --target URI to compare with the registry")
			default:
				edits, err = engine.DiffWithRegistry(ctx, contracts[0], target, rules)
			}
			if err != nil {
				return err
			}
			return c.printEdits(edits, asJSON)
		}),
	}
	policyFile.policy(command.Flags())
	command.Flags().StringVar(&target, "target", "",
		"compare with the registry's contract for `URI` (default: the contract's own target)")
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return command
}

func (c *cli) printEdits(edits []drift.Edit, asJSON bool) (err error) {
	breaking := slices.ContainsFunc(edits, func(e drift.Edit) bool { return e.Breaking })
	switch {
	case asJSON:
		err = console.JSON(c.stdout, map[string]any{"breaking": breaking, "changes": append([]drift.Edit{}, edits...)})
	case len(edits) == 0:
		console.Say(c.stderr, "No column has changed")
	default:
		c.sayEdits(edits)
	}
	// A reader that has gone must not turn a breaking change into a success.
	if breaking {
		return console.ErrBreaking
	}
	return err
}

func (c *cli) sayEdits(edits []drift.Edit) {
	verdicts := map[bool]string{false: "compatible", true: "breaking"}
	for _, e := range edits {
		console.Say(c.stdout, "%-10s  %s", verdicts[e.Breaking], e)
	}
}
