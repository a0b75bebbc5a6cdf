package main

import (
	"context"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/cmd/internal/console"
)

// rewriteFlags adds what encrypt and erase both take.
func rewriteFlags(flags *pflag.FlagSet, opts *app.RewriteOptions, policyFile *fileFlag, asJSON *bool) {
	opts.Progress = progressBar()
	policyFile.policy(flags)
	callerFlags(flags, &opts.Purpose, &opts.UserContext)
	flags.BoolVar(&opts.DryRun, "dry-run", false, "say what would change, and change nothing")
	flags.BoolVar(asJSON, "json", false, "print the report as JSON")
}

func (c *cli) encryptCommand() *cobra.Command {
	var opts app.EncryptOptions
	var contractFile, policyFile fileFlag
	var asJSON bool
	command := &cobra.Command{
		Use:   "encrypt URI",
		Short: "Make every stored file meet today's contract and policy, in place",
		Long: `Make every file below URI meet today's contract and policy, in place, and leave
alone those that do. A Delta table that changes loses its history, and other
engines stop writing it. It is safe to run again after any failure.`,
		Example: `  holonomy encrypt s3://lake/orders/ --contract orders.json --dry-run
  holonomy encrypt s3://lake/ --replace-key hr-2024=hr-2026`,
		Args: console.Takes("URI"),
		RunE: c.withEngine(func(ctx context.Context, engine *app.Engine, args []string) (err error) {
			opts.Contract, err = loadFlag(ctx, contractFile, app.LoadContract)
			if err != nil {
				return err
			}
			opts.Policy, err = loadFlag(ctx, policyFile, app.LoadPolicy)
			if err != nil {
				return err
			}
			report, err := engine.Encrypt(ctx, args[0], opts)
			return console.Receipt{Stdout: c.stdout, Stderr: c.stderr, AsJSON: asJSON}.Print(report, err)
		}),
	}
	flags := command.Flags()
	contractFile.contract(flags)
	console.KeyFlags(flags, &opts)
	rewriteFlags(flags, &opts.RewriteOptions, &policyFile, &asJSON)
	return command
}
