package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/holonomy-go/holonomy"
	"github.com/holonomy-go/holonomy/adapters/temporal"
	"github.com/holonomy-go/holonomy/cmd/internal/console"
	"github.com/holonomy-go/holonomy/ports"
)

func (c *cli) submitCommand() *cobra.Command {
	var opts temporal.SubmitOptions
	var asJSON bool
	command := &cobra.Command{
		Use:   "submit JOBFILE",
		Short: "Run a job file on the workers, and wait for it",
		Long: `Run a job file on the workers, and wait for it. The rows and the exit code are
those of 'holonomy run'. If this command is interrupted, the run goes on.`,
		Example: "  holonomy-temporal submit jobs.yaml --json > summary.json",
		Args:    console.Takes("JOBFILE"),
		RunE: func(command *cobra.Command, args []string) error {
			if opts.HeartbeatTimeout < time.Second {
				return errors.New("--heartbeat-timeout is at least 1s")
			}
			c.started, opts.TaskQueue = true, c.taskQueue
			return c.submit(command.Context(), args[0], opts, asJSON)
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print the summary as JSON on standard output")
	command.Flags().DurationVar(&opts.HeartbeatTimeout, "heartbeat-timeout", 30*time.Second, "give a worker's sources to another once it is silent for this `DURATION`")
	return command
}

func (c *cli) submit(ctx context.Context, path string, opts temporal.SubmitOptions, asJSON bool) error {
	file, err := holonomy.LoadJobs(path)
	if err != nil {
		return err
	}
	if len(file.Configured) > 0 {
		return ports.Errorf(ports.ErrInvalid, "%s sets %s, but workers take no configuration from a job; move that to the workers' own",
			path, strings.Join(file.Configured, ", "))
	}
	connection, err := c.dial(ctx, console.Warnings(c.stderr, console.JobHints()))
	if err != nil {
		return err
	}
	defer connection.Close()
	var workflowID string
	opts.Started = func(id string) {
		workflowID = id
		console.Say(c.stderr, "Waiting for workflow %s on task queue %s", id, opts.TaskQueue)
	}
	summary, err := temporal.Submit(ctx, connection, file.Jobs, opts)
	if summary == nil {
		if ctx.Err() != nil && workflowID != "" {
			return fmt.Errorf("the run goes on; to stop it: temporal workflow cancel --workflow-id %s", workflowID)
		}
		return err
	}
	unlisted := -int64(len(summary.Failures))
	for _, t := range summary.Jobs {
		if t.Loaded+t.Skipped+t.Failed == 0 && err == nil {
			console.Say(c.stderr, "WARNING: job %q has no source", t.Job)
		}
		unlisted += t.Failed
	}
	for _, f := range summary.Failures {
		console.Failed(c.stderr, f.Source, f.Error, f.Remedies)
	}
	if unlisted > 0 {
		console.Say(c.stderr, "and %d more, which the workers have logged", unlisted)
	}
	if asJSON {
		return cmp.Or(err, console.JSON(c.stdout, hintedSummary(workflowID, summary)))
	}
	return cmp.Or(err, console.Tabulate(c.stderr, summary.Jobs))
}

// hintedSummary is the JSON form of a run.
func hintedSummary(workflowID string, summary *temporal.Summary) any {
	type hinted struct {
		temporal.Failure
		Hints []string `json:"hints,omitempty"`
	}
	failures := []hinted{}
	for _, f := range summary.Failures {
		hints := console.JobHints().For(f.Remedies)
		f.Remedies = "" // the hints stand for them
		failures = append(failures, hinted{f, hints})
	}
	return struct {
		Workflow string `json:"workflow_id"`
		*temporal.Summary
		Failures []hinted `json:"failures"`
	}{workflowID, summary, failures}
}
