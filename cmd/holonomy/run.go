package main

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/holonomy-go/holonomy"
	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/app/batch"
	"github.com/holonomy-go/holonomy/cmd/internal/console"
)

func (c *cli) runCommand() *cobra.Command {
	var opts batch.Options
	var asJSON bool
	var picked console.JobFlags
	var policyFile fileFlag
	command := &cobra.Command{
		Use:   "run JOBFILE",
		Short: "Load the sources of a job file into their datasets",
		Long: `Load the sources of a job file into their datasets. A rerun skips what is done,
and finishes what was interrupted. One bad source does not stop the others; the
exit code is that of the first. A job file, in YAML or TOML:

  jobs:
    - name: orders
      source: landing/*.csv
      target: lake/orders/
      contract: orders.json
      partition_by: [country]
      on_invalid: quarantine
      quarantine: lake/_quarantine/orders/

The text flags of write are the keys format, delimiter, encoding, date_format,
decimal_mark, null_texts, quoted_empty, unquoted_empty, quote, escape,
no_header, epoch and century_start.`,
		Example: `  holonomy run jobs.yaml --dry-run
  holonomy run jobs.yaml --job orders --reload
  holonomy run jobs.yaml --json > report.json`,
		Args: console.Takes("JOBFILE"),
		RunE: c.run(func(ctx context.Context, args []string) error {
			c.hints = console.JobHints()
			file, err := holonomy.LoadJobs(args[0])
			if err != nil {
				return err
			}
			jobs, err := picked.Select(file.Jobs)
			if err != nil {
				return err
			}
			opts.Policy, err = loadFlag(ctx, policyFile, app.LoadPolicy)
			if err != nil {
				return err
			}
			engine, err := holonomy.Open(ctx, append(c.options(), holonomy.WithJobFile(file))...)
			if err != nil {
				return err
			}
			opts.Progress = progressBar()
			report, err := batch.Run(ctx, engine, jobs, opts)
			if err = errors.Join(err, engine.Close()); report == nil {
				return err
			}
			c.explainRun(jobs, report, opts.DryRun && !asJSON)
			if asJSON {
				return cmp.Or(err, console.JSON(c.stdout, c.hintedReport(report)))
			} else if opts.DryRun {
				return err
			}
			return cmp.Or(err, c.tabulate(report))
		}),
	}
	command.Flags().BoolVar(&opts.DryRun, "dry-run", false,
		"show the contract and what would become of each source, try the keys, and write nothing")
	picked.Register(command.Flags())
	policyFile.policy(command.Flags())
	command.Flags().BoolVar(&asJSON, "json", false, "print the report as JSON on standard output")
	return command
}

// hintedReport is the JSON form of a run.
func (c *cli) hintedReport(report *batch.Report) any {
	type hinted struct {
		batch.Outcome
		Hints []string `json:"hints,omitempty"`
	}
	sources := []hinted{}
	for _, o := range report.Sources {
		sources = append(sources, hinted{o, c.hints.For(o.Remedies)})
	}
	return struct {
		*batch.Report
		Sources []hinted `json:"sources"`
	}{report, sources}
}

// progressBar returns nil unless a person is watching.
func progressBar() func(done, total int) {
	if !term.IsTerminal(int(os.Stderr.Fd())) {
		return nil
	}
	var bar *progressbar.ProgressBar
	return func(done, total int) {
		if bar == nil || bar.GetMax() != total {
			bar = progressbar.NewOptions(total, progressbar.OptionSetWriter(os.Stderr), progressbar.OptionShowCount(), progressbar.OptionClearOnFinish())
		}
		_ = bar.Set(done) // a terminal that is gone needs no bar
	}
}

func (c *cli) explainRun(jobs []batch.Job, report *batch.Report, inFull bool) {
	for i, job := range report.Jobs {
		if len(job.Sources) == 0 && jobs[i].MinSources == 0 {
			console.Say(c.stderr, "%s", console.NoSource(jobs[i]))
		}
		if inFull {
			console.Say(c.stdout, "Job %s would load what is new of %s into %s", job.Job, count(int64(len(job.Sources)), "source"), job.Write.URI)
			describeWrite(c.stdout, &job.Write)
			c.describeForecasts(job)
		}
	}
	for _, o := range report.Sources {
		if o.Status == batch.Failed {
			console.Failed(c.stderr, o.Source, o.Error, o.Remedies)
		}
	}
}

func (c *cli) describeForecasts(job batch.Preview) {
	for _, keyID := range job.KeysTried {
		console.Say(c.stdout, "  KMS:       key %s works", keyID)
	}
	for _, f := range job.Forecasts {
		fate := "would be " + string(f.Status)
		if f.Status == batch.Failed {
			fate = "would fail"
		}
		console.Say(c.stdout, "  source:    %s (%s, %s)", f.Source, f.State, fate)
		if f.Note != "" {
			console.Say(c.stdout, "             %s", f.Note)
		}
	}
}

// tabulate counts the rows of this run only.
func (c *cli) tabulate(report *batch.Report) error {
	var jobs []batch.Totals
	for _, job := range report.Jobs {
		t := batch.Totals{Job: job.Job}
		for _, o := range report.Sources {
			if o.Job == job.Job {
				t.Add(o)
			}
		}
		jobs = append(jobs, t)
	}
	return console.Tabulate(c.stderr, jobs)
}
