package batch

import (
	"slices"
	"strings"

	"github.com/holonomy-go/holonomy/ports"
)

// Select returns the jobs of some names, or all if no name is given, set to reload. Each gets
// those of reload's sources that are its own. A name or a source that no job has is an error.
func Select(jobs []Job, names []string, reload Reload) ([]Job, error) {
	var known []string
	var selected []Job
	for _, job := range jobs {
		known = append(known, job.Name)
		if len(names) == 0 || slices.Contains(names, job.Name) {
			job.Reload = Reload{Quarantined: reload.Quarantined, All: reload.All}
			selected = append(selected, job)
		}
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, ports.Errorf(ports.ErrInvalid, "there is no job %q; the jobs are %s",
				name, strings.Join(known, ", "))
		}
	}
	for _, source := range reload.Sources {
		if err := giveToJobs(selected, source); err != nil {
			return nil, err
		}
	}
	return selected, nil
}

func giveToJobs(jobs []Job, source string) error {
	isTaken := false
	for i, job := range jobs {
		job, err := job.withFeedSource()
		if err != nil {
			return err
		}
		at, err := job.locate(source)
		if err != nil {
			return err
		}
		if job.covers(at) {
			jobs[i].Reload.Sources = append(jobs[i].Reload.Sources, source)
			isTaken = true
		}
	}
	if !isTaken {
		return errNoSuchSource(source)
	}
	return nil
}

func errNoSuchSource(name string) error {
	return ports.Errorf(ports.ErrInvalid, "%s cannot be reloaded, since it is not a source of a job that is run; "+
		"name one file, as a dry run lists it", name)
}
