// Package jobfile reads a file of jobs, in YAML or TOML.
//
// A new job key is a row in keys.go, which fills a field of [batch.Job].
package jobfile

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/holonomy-go/holonomy/app/batch"
	"github.com/holonomy-go/holonomy/internal/config"
	"github.com/holonomy-go/holonomy/ports"
)

// A File is at least one job, and the configuration that stands beside them.
type File struct {
	Jobs     []batch.Job
	Settings config.Layer
}

// Load reads a job file, and the contracts that it names.
func Load(path string) (*File, error) {
	data, err := os.ReadFile(path)
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err != nil {
		return nil, ports.Errorf(ports.ErrInvalid, "the job file cannot be read: %w", err)
	}
	return parse(path, data)
}

func parse(path string, data []byte) (*File, error) {
	doc, err := config.Decode(path, data)
	if err != nil {
		return nil, ports.Errorf(ports.ErrInvalid, "%s: %w", path, err)
	}
	list, _ := doc["jobs"].([]any)
	purpose := doc["purpose"]
	delete(doc, "jobs")
	delete(doc, "purpose")
	settings, err := config.JobLayer(path, doc)
	if err != nil {
		return nil, fmt.Errorf(`%w (besides configuration, a job file has "purpose" and a list of "jobs")`, err)
	}
	jobs, err := parseJobs(list, purpose, filepath.Dir(path))
	if err != nil {
		return nil, ports.Errorf(ports.ErrInvalid, "%s: %w", path, err)
	}
	return &File{Jobs: jobs, Settings: settings}, nil
}

// parseJobs gives the file's purpose to the jobs that have none.
func parseJobs(list []any, purpose any, dir string) (jobs []batch.Job, err error) {
	if len(list) == 0 {
		return nil, errors.New(`it needs a list of "jobs"`)
	}
	for i, item := range list {
		values, ok := item.(map[string]any)
		if !ok {
			return nil, fmt.Errorf("job %d is not a set of keys and values", i+1)
		}
		if values["purpose"] == nil {
			values["purpose"] = purpose
		}
		job, err := parseJob(values, dir)
		if err == nil && slices.ContainsFunc(jobs, func(other batch.Job) bool { return other.Name == job.Name }) {
			err = errors.New("another job has the same name")
		}
		if err != nil {
			return nil, fmt.Errorf("job %s: %w", cmp.Or(job.Name, strconv.Itoa(i+1)), err)
		}
		jobs = append(jobs, job)
	}
	return jobs, batch.CheckOverlap(jobs)
}
