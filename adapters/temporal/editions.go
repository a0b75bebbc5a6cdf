package temporal

import (
	"reflect"

	"github.com/holonomy-go/holonomy/app/batch"
)

// A worker of the first release drops the fields of a job that it does not know. So a run that has
// one of those goes by other names for its workflow and its activities, which that worker lacks.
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

// needsSecondEdition lists the fields that every worker knows, so that a new one cannot be forgotten.
func needsSecondEdition(job batch.Job) bool {
	first := batch.Job{
		Name: job.Name, Purpose: job.Purpose, Source: job.Source, Target: job.Target, Dir: job.Dir,
		Contract: job.Contract, PartitionBy: job.PartitionBy, FileBytes: job.FileBytes, Compression: job.Compression,
		Replace: job.Replace, Quarantine: job.Quarantine, MaxInvalid: job.MaxInvalid, Format: job.Format,
		Delimiter: job.Delimiter, Encoding: job.Encoding, DateFormat: job.DateFormat, DecimalMark: job.DecimalMark,
		NullTexts: job.NullTexts,
	}
	return !reflect.DeepEqual(job, first)
}
