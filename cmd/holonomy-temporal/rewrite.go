package main

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"
	"go.temporal.io/sdk/client"

	"github.com/holonomy-go/holonomy/adapters/temporal"
	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/cmd/internal/console"
)

func (c *cli) encryptCommand() *cobra.Command {
	var opts app.EncryptOptions
	var contractFile string
	s := &submission{cli: c}
	command := &cobra.Command{
		Use:   "encrypt URI",
		Short: "Have the workers encrypt a lake in place",
		Long: `Have the workers do what 'holonomy encrypt' does, and wait for them. The policy
and the keys are the workers' own. If this command is interrupted, the run goes on.`,
		Example: "  holonomy-temporal encrypt s3://lake/ --replace-key hr-2024=hr-2026 --shares 32",
		Args:    console.Takes("URI"),
		RunE: s.run(func(command *cobra.Command, args []string) (err error) {
			if command.Flags().Changed("contract") {
				opts.Contract, err = app.LoadContract(contractFile)
			}
			if err != nil {
				return err
			}
			s.warnOfUnenforced(opts.Contract)
			ctx := command.Context()
			err = s.rewrite(ctx, false, func(connection client.Client) (*app.RewriteReport, error) {
				return temporal.Encrypt(ctx, connection, args[0], opts, s.opts)
			})
			return s.unlessLeftRunning(ctx, err)
		}),
	}
	command.Flags().StringVar(&contractFile, "contract", "", "the contract's `FILE`, for where the registry has none")
	console.KeyFlags(command.Flags(), &opts)
	s.rewriteFlags(command, &opts.RewriteOptions)
	return command
}

func (c *cli) eraseCommand() *cobra.Command {
	var opts app.EraseOptions
	var valuesFile string
	s := &submission{cli: c}
	command := &cobra.Command{
		Use:   "erase URI (--where EXPR | --column NAME --values FILE)",
		Short: "Have the workers remove a person's rows",
		Long: `Have the workers do what 'holonomy erase' does, and wait for them. Temporal never
stores the filter or the values: this command hands them to each worker, so keep
it running. If it is interrupted, the run is cancelled, and can be started again.`,
		Example: "  holonomy-temporal erase s3://lake/ --column email --values requests.txt --suppress",
		Args:    console.Takes("URI"),
		RunE: s.run(func(command *cobra.Command, args []string) (err error) {
			opts.Values, err = console.ReadValues(valuesFile, os.Stdin)
			if err != nil {
				return err
			}
			ctx := command.Context()
			err = s.rewrite(ctx, true, func(connection client.Client) (*app.RewriteReport, error) {
				return temporal.Erase(ctx, connection, args[0], opts, s.opts)
			})
			if errors.Is(err, context.Canceled) {
				return errors.Join(errors.New("the erasure is not complete; run it again"), err)
			}
			return err
		}),
	}
	console.SubjectFlags(command, &opts, &valuesFile)
	command.Flags().StringVar(&opts.Role, "role", "", "erase as this `PRINCIPAL`, if the workers' token holds several")
	s.rewriteFlags(command, &opts.RewriteOptions)
	return command
}

func (s *submission) rewriteFlags(command *cobra.Command, opts *app.RewriteOptions) {
	flags := command.Flags()
	flags.StringVar(&opts.Purpose, "purpose", "", "`TEXT` that says why this is done, for the audit log and the KMS")
	flags.StringVar(&opts.UserContext, "user-context", "", "the `NAME` of who does it, unless the workers have a token")
	flags.BoolVar(&opts.DryRun, "dry-run", false, "say what would change, and change nothing")
	flags.IntVar(&opts.Shares, "shares", 8, "divide the files among `N` activities, at most 64")
	s.flags(command)
}

// rewrite prints the report that submit returns, with the workers' warnings.
func (s *submission) rewrite(
	ctx context.Context, erases bool, submit func(client.Client) (*app.RewriteReport, error),
) error {
	logger := console.Warnings(s.stderr, console.Hints{})
	connection, err := s.dial(ctx, logger)
	if err != nil {
		return err
	}
	defer connection.Close()
	report, err := submit(connection)
	if report == nil {
		return err
	}
	for _, warning := range report.Warnings {
		logger.Warn(warning)
	}
	if len(report.Rewritten) < report.FilesRewritten {
		logger.Warn("the report counts every file, and names only the first ones")
	}
	return console.Receipt{Stdout: s.stdout, Stderr: s.stderr, AsJSON: s.asJSON, Erases: erases}.Print(report, err)
}
