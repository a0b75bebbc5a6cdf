// Command holonomy checks data against a contract, writes it as Parquet with its
// sensitive columns encrypted, and reads it back.
package main

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/holonomy-go/holonomy"
	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/cmd/internal/console"
	"github.com/holonomy-go/holonomy/cmd/internal/telemetry"
	"github.com/holonomy-go/holonomy/cmd/internal/version"
)

func main() {
	ctx := console.Interruptible()
	// A closed pipe must be an error and not a death, so that the read is audited.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	stdout := &stream{ctx: ctx, w: os.Stdout}
	c := &cli{stdin: os.Stdin, stdout: stdout, stderr: &stream{ctx: ctx, w: os.Stderr}}
	flushTelemetry := telemetry.Start("holonomy", c.stderr)
	command, err := c.root().ExecuteContextC(ctx)
	if err == nil {
		err = console.UnlessReaderGone(stdout.err()) // of text that is printed with no check
	} else if !c.started && stdout.err() == nil {
		err = console.Misused(command, err)
	}
	code := console.Report(c.stderr, "holonomy", c.hints, err, ctx.Err() != nil)
	if code != 0 && ctx.Err() != nil {
		console.Say(c.stderr, "hint: each file is written whole or not at all; run the command again to finish")
	}
	flushTelemetry()
	os.Exit(code)
}

// A cli is what all commands share.
type cli struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	configFile     string
	// started is set once the arguments are accepted. An error before that is one of usage.
	started bool
	// hints are those of the command that has started.
	hints console.Hints
}

func (c *cli) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "holonomy",
		Short: "Check data against a contract, and store it as Parquet with its sensitive columns encrypted",
		Example: `  holonomy write customers.csv customers.parquet --contract customers.json
  holonomy read customers.parquet --columns id,email`,
		SilenceErrors: true,
		SilenceUsage:  true,
		Version:       version.String(),
	}
	root.Flags().Bool("version", false, "print the version") // or cobra would take -v, which inspect has for --verbose
	root.SetOut(c.stdout)
	root.SetErr(c.stderr)
	console.PlainSwitches(root)
	root.PersistentFlags().StringVar(&c.configFile, "config", "", "read settings from `FILE` (TOML or YAML) in place of .holonomy.toml")
	root.AddCommand(
		c.writeCommand(), c.readCommand(), c.validateCommand(), c.inspectCommand(), c.runCommand(),
		c.contractCommand(),
		c.verifyLakeCommand(), c.encryptCommand(), c.eraseCommand(),
		c.tableCommand(),
		c.policyCommand(),
		group("auth", "Log in and out", c.loginCommand(), c.logoutCommand(), c.tokenCommand()),
		group("kms", "Wrap and unwrap keys for another program's KMS client", c.wrapCommand(), c.unwrapCommand()),
		group("plugin", "List and check plugins", c.listCommand(), c.checkCommand()),
		group("audit", "Work with the audit log", c.verifyCommand(), c.auditLogCommand()),
		group("config", "Work with the configuration", c.showCommand()),
		c.sweepCommand(),
		c.serveCommand(),
		console.Version(root.Name()),
	)
	return root
}

// group makes a command that only holds others. Left to itself, cobra would
// answer a mistyped subcommand with help and success.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	g := &cobra.Command{
		Use: name, Short: short, Example: commands[0].Example, Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return errors.New("a subcommand is needed") },
	}
	g.AddCommand(commands...)
	return g
}

type runFunc = func(*cobra.Command, []string) error

func (c *cli) run(f func(ctx context.Context, args []string) error) runFunc {
	return func(command *cobra.Command, args []string) error {
		c.started = true
		c.hints = console.FlagHints(command)
		return f(command.Context(), args)
	}
}

func (c *cli) options() []holonomy.Option {
	logger := console.Warnings(c.stderr, c.hints)
	return []holonomy.Option{holonomy.WithConfigFile(c.configFile), holonomy.WithLogger(logger)}
}

func (c *cli) withEngine(f func(ctx context.Context, engine *app.Engine, args []string) error) runFunc {
	return c.run(func(ctx context.Context, args []string) error {
		return c.useEngine(ctx, func(engine *app.Engine) error { return f(ctx, engine, args) })
	})
}

func (c *cli) useEngine(ctx context.Context, use func(*app.Engine) error) error {
	engine, err := holonomy.Open(ctx, c.options()...)
	if err != nil {
		return err
	}
	return errors.Join(use(engine), engine.Close())
}
