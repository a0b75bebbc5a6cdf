package main

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/holonomy-go/holonomy"
	"github.com/holonomy-go/holonomy/adapters/temporal"
	"github.com/holonomy-go/holonomy/cmd/internal/console"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/ports"
)

func (c *cli) submitCommand() *cobra.Command {
	s := &submission{cli: c}
	var picked console.JobFlags
	command := &cobra.Command{
		Use:   "submit JOBFILE",
		Short: "Run a job file on the workers, and wait for it",
		Long: `Run a job file on the workers, and wait for it. The rows and the exit code are
those of 'holonomy run'. If this command is interrupted, the run goes on.`,
		Example: "  holonomy-temporal submit jobs.yaml --json > summary.json",
		Args:    console.Takes("JOBFILE"),
		RunE: s.run(func(command *cobra.Command, args []string) error {
			if err := refuseFlagsOfRun(command.Flags()); err != nil {
				return err
			}
			return s.submitJobs(command.Context(), args[0], picked)
		}),
	}
	s.flags(command)
	picked.Register(command.Flags())
	command.Flags().Bool("dry-run", false, "refused: use 'holonomy run --dry-run'")
	command.Flags().String("policy", "", "refused: the workers go by the registry's policy, and take no `FILE`")
	return command
}

// refuseFlagsOfRun says why, where an unknown flag would leave the user guessing.
func refuseFlagsOfRun(flags *pflag.FlagSet) error {
	if isDryRun, _ := flags.GetBool("dry-run"); isDryRun {
		return ports.Errorf(ports.ErrInvalid,
			"the workers make no dry run; use 'holonomy run --dry-run' with their configuration")
	}
	if flags.Changed("policy") {
		return ports.Errorf(ports.ErrInvalid,
			"the workers take no policy from whoever submits; publish it with 'holonomy policy publish'")
	}
	return nil
}

func (s *submission) submitJobs(ctx context.Context, path string, picked console.JobFlags) error {
	file, err := holonomy.LoadJobs(path)
	if err != nil {
		return err
	}
	if len(file.Configured) > 0 {
		return ports.Errorf(ports.ErrInvalid, "%s sets %s, but workers take no configuration from a job; move that to the workers' own",
			path, strings.Join(file.Configured, ", "))
	}
	jobs, err := picked.Select(file.Jobs)
	if err != nil {
		return err
	}
	for _, job := range jobs {
		s.warnOfUnenforced(job.Contract)
	}
	connection, err := s.dial(ctx, console.Warnings(s.stderr, console.JobHints()))
	if err != nil {
		return err
	}
	defer connection.Close()
	summary, err := temporal.Submit(ctx, connection, jobs, s.opts)
	if summary == nil {
		return s.unlessLeftRunning(ctx, err)
	}
	unlisted := -int64(len(summary.Failures))
	for i, t := range summary.Jobs {
		if t.Loaded+t.Skipped+t.Failed+t.Removed == 0 && err == nil {
			console.Say(s.stderr, "%s", console.NoSource(jobs[i]))
		}
		unlisted += t.Failed
	}
	for _, warning := range summary.Warnings {
		console.Say(s.stderr, "WARNING: %s", warning)
	}
	for _, f := range summary.Failures {
		console.Failed(s.stderr, f.Source, f.Error, f.Remedies)
	}
	if unlisted > 0 {
		console.Say(s.stderr, "and %d more, which the workers have logged", unlisted)
	}
	if s.asJSON {
		return cmp.Or(err, console.JSON(s.stdout, hintedSummary(s.workflowID, summary)))
	}
	return cmp.Or(err, console.Tabulate(s.stderr, summary.Jobs))
}

// warnOfUnenforced speaks for the workers, which get only what a contract enforces.
func (s *submission) warnOfUnenforced(c *contract.Contract) {
	if warning := c.Warning(); warning != "" {
		console.Say(s.stderr, "WARNING: %s", warning)
	}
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
