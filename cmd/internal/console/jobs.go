package console

import (
	"fmt"

	"github.com/spf13/pflag"

	"github.com/holonomy-go/holonomy/app/batch"
	"github.com/holonomy-go/holonomy/ports"
)

// JobFlags say which jobs of a file are run, and what they reload.
type JobFlags struct {
	names  []string
	reload batch.Reload
}

// Register adds the flags to a command's.
func (f *JobFlags) Register(flags *pflag.FlagSet) {
	flags.StringArrayVar(&f.names, "job", nil, "run only the job of this `NAME` (repeatable)")
	flags.BoolVar(&f.reload.Quarantined, "reload", false,
		"load the sources that have quarantined rows again, under today's contract")
	flags.BoolVar(&f.reload.All, "reload-all", false, "load every source again")
	flags.StringArrayVar(&f.reload.Sources, "reload-source", nil, "load this `FILE` again (repeatable)")
}

// Select applies the flags. A path in one starts at the working directory, and not at the job file.
func (f *JobFlags) Select(jobs []batch.Job) ([]batch.Job, error) {
	reload := f.reload
	reload.Sources = nil
	for _, typed := range f.reload.Sources {
		at, err := ports.ParseLocation(typed, "")
		if err != nil {
			return nil, err
		}
		reload.Sources = append(reload.Sources, at.String())
	}
	return batch.Select(jobs, f.names, reload)
}

// NoSource is the warning for a job that has found nothing.
func NoSource(job batch.Job) string {
	warning := fmt.Sprintf("WARNING: job %q has no source", job.Name)
	if job.RemoveMissing {
		return warning + ", so it removes none; to fail such a run, say min_sources: 1"
	}
	return warning
}
