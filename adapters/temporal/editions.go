package temporal

import "github.com/holonomy-go/holonomy/app/batch"

// A worker of the first release drops the fields of a job that it does not know. So a run that has
// one of those below goes by other names for its workflow and its activities, which that worker lacks.
const secondEdition = ".2"

// named returns the name that the workflow, or one of its activities, has in this run.
func (r *run) named(name string) string {
	for _, job := range r.Jobs {
		if needsSecondEdition(job) {
			return name + secondEdition
		}
	}
	return name
}

func needsSecondEdition(job batch.Job) bool {
	reloads := job.Reload.Quarantined || job.Reload.All || len(job.Reload.Sources) > 0
	reshapes := len(job.Rename) > 0 || len(job.IgnoreColumns) > 0 || job.ExtraColumns != ""
	return reloads || reshapes || job.RemoveMissing || job.MinSources > 0
}
