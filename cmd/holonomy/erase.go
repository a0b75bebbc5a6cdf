package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/cmd/internal/console"
)

func (c *cli) eraseCommand() *cobra.Command {
	var opts app.EraseOptions
	var policyFile fileFlag
	var valuesFile string
	var asJSON bool
	command := &cobra.Command{
		Use:   "erase URI (--where EXPR | --column NAME --values FILE)",
		Short: "Remove a person's rows from every file that holds them",
		Long: `Remove rows from every file below URI, from its jobs' quarantines and from what
killed runs left staged. A Delta table that changes loses its history. This cannot
be undone, so try --dry-run first. It is safe to run again after any failure.`,
		Example: `  holonomy erase s3://lake/orders/ --where "email = 'ann@example.org'" --suppress
  holonomy erase s3://lake/orders/ --column customer_id --values requests.txt`,
		Args: console.Takes("URI"),
		RunE: c.withEngine(func(ctx context.Context, engine *app.Engine, args []string) (err error) {
			opts.Policy, err = loadFlag(ctx, policyFile, app.LoadPolicy)
			if err != nil {
				return err
			}
			opts.Values, err = unlessInterrupted(ctx, func() ([]string, error) {
				return console.ReadValues(valuesFile, c.stdin)
			})
			if err != nil {
				return err
			}
			report, err := engine.Erase(ctx, args[0], opts)
			return console.Receipt{Stdout: c.stdout, Stderr: c.stderr, AsJSON: asJSON, Erases: true}.Print(report, err)
		}),
	}
	console.SubjectFlags(command, &opts, &valuesFile)
	roleFlag(command.Flags(), &opts.Role)
	rewriteFlags(command.Flags(), &opts.RewriteOptions, &policyFile, &asJSON)
	return command
}
