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
	"github.com/holonomy-go/holonomy/app/batch"
	"github.com/holonomy-go/holonomy/cmd/internal/console"
)

func (c *cli) runCommand() *cobra.Command {
	var opts batch.Options
	var asJSON bool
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
  holonomy run jobs.yaml --json > report.json`,
		Args: console.Takes("JOBFILE"),
		RunE: c.run(func(ctx context.Context, args []string) error {
			c.hints = console.JobHints()
			file, err := holonomy.LoadJobs(args[0])
			if err != nil {
				return err
			}
			engine, err := holonomy.Open(ctx, append(c.options(), holonomy.WithJobFile(file))...)
			if err != nil {
				return err
			}
			opts.Progress = progressBar()
			report, err := batch.Run(ctx, engine, file.Jobs, opts)
			if err = errors.Join(err, engine.Close()); report == nil {
				return err
			}
			c.explainRun(report, opts.DryRun && !asJSON)
			if asJSON {
				return cmp.Or(err, console.JSON(c.stdout, c.hintedReport(report)))
			} else if opts.DryRun {
				return err
			}
			return cmp.Or(err, c.tabulate(report))
		}),
	}
	command.Flags().BoolVar(&opts.DryRun, "dry-run", false, "show the sources, the contract and the keys, and write nothing")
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

func (c *cli) explainRun(report *batch.Report, inFull bool) {
	for _, job := range report.Jobs {
		if len(job.Sources) == 0 {
			console.Say(c.stderr, "WARNING: job %q has no source", job.Job)
		}
		if inFull {
			console.Say(c.stdout, "Job %s would load what is new of %s into %s", job.Job, count(int64(len(job.Sources)), "source"), job.Write.URI)
			describeWrite(c.stdout, &job.Write)
			for _, source := range job.Sources {
				console.Say(c.stdout, "  source:    %s", source)
			}
		}
	}
	for _, o := range report.Sources {
		if o.Status == batch.Failed {
			console.Failed(c.stderr, o.Source, o.Error, o.Remedies)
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
