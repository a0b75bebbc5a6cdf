package main

import (
	"context"
	"errors"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/holonomy-go/holonomy"
	"github.com/holonomy-go/holonomy/adapters/temporal"
	"github.com/holonomy-go/holonomy/cmd/internal/console"
	"github.com/holonomy-go/holonomy/ports"
)

func (c *cli) workerCommand() *cobra.Command {
	var opts temporal.WorkerOptions
	var configFile string
	command := &cobra.Command{
		Use:   "worker",
		Short: "Load the sources that are submitted to a task queue",
		Long: `Load the sources that are submitted to a task queue, until a signal comes.
Providers, endpoints, policy and authentication are this worker's own settings,
and kms.provider must be among them.`,
		Example: "  holonomy-temporal worker --config worker.toml --concurrency 8",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if opts.Concurrency < 1 {
				return errors.New("--concurrency is at least 1")
			}
			c.started, opts.TaskQueue = true, c.taskQueue
			return c.work(command.Context(), configFile, opts)
		},
	}
	flags := command.Flags()
	flags.StringVar(&configFile, "config", "", "read settings from `FILE` (TOML or YAML) in place of .holonomy.toml")
	flags.IntVar(&opts.Concurrency, "concurrency", 4, "load `N` sources at once")
	flags.StringArrayVar(&opts.Dirs, "allow-dir", nil, "let jobs read and write below `DIR`, which every worker must share (repeatable)")
	return command
}

func (c *cli) work(ctx context.Context, configFile string, opts temporal.WorkerOptions) (err error) {
	settings, err := holonomy.Settings(holonomy.WithConfigFile(configFile))
	if err != nil {
		return err
	}
	for _, s := range settings {
		if s.Key == "kms.provider" && s.Source == "default" {
			return ports.Errorf(ports.ErrInvalid, "a worker needs kms.provider to be set, since by default each machine would make master keys of its own; "+
				`name a key service, or "local" with a kms.keyring that every worker shares`)
		}
	}
	logger := slog.New(slog.NewTextHandler(c.stderr, &slog.HandlerOptions{ReplaceAttr: console.JobHints().ReplaceAttr}))
	engine, err := holonomy.Open(ctx, holonomy.WithConfigFile(configFile), holonomy.WithLogger(logger))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, engine.Close()) }()
	connection, err := c.dial(ctx, logger)
	if err != nil {
		return err
	}
	defer connection.Close()
	w, err := temporal.NewWorker(connection, engine, opts)
	if err != nil {
		return err
	}
	stop := make(chan any)
	defer context.AfterFunc(ctx, func() { close(stop) })()
	return w.Run(stop)
}
