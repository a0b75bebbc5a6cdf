package jobfile

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/app/batch"
	"github.com/holonomy-go/holonomy/internal/config"
)

// A draft is a job, with the values that [draft.finish] has yet to put into it.
type draft struct {
	batch.Job
	contractPath, fileSize string
	quarantines            bool
}

type key struct {
	name string
	read reader
}

// keys is the one list of a job's keys.
func (d *draft) keys() []key {
	return []key{
		{"name", text(&d.Name)},
		{"purpose", text(&d.Purpose)},
		{"source", location(&d.Source)},
		{"target", location(&d.Target)},
		{"quarantine", location(&d.Quarantine)},
		{"table", text(&d.Table)},
		{"partition_by", texts(&d.PartitionBy)},
		{"on_change", failOr("replace", &d.Replace)},
		{"on_missing", either("keep", "remove", &d.RemoveMissing)},
		{"min_sources", wholeNumber(&d.MinSources)},
		{"max_invalid", share(&d.MaxInvalid)},
		{"one_run_at_a_time", flag(&d.OneRunAtATime)},
		{"compression", text(&d.Compression)},
		{"format", text(&d.Format)},
		{"delimiter", text(&d.Delimiter)},
		{"encoding", text(&d.Encoding)},
		{"date_format", text(&d.DateFormat)},
		{"decimal_mark", text(&d.DecimalMark)},
		{"null_texts", texts(&d.NullTexts)},
		{"quoted_empty", text(&d.QuotedEmpty)},
		{"unquoted_empty", text(&d.UnquotedEmpty)},
		{"quote", text(&d.Quote)},
		{"escape", text(&d.Escape)},
		{"no_header", flag(&d.NoHeader)},
		{"epoch", text(&d.Epoch)},
		{"century_start", year(&d.CenturyStart)},
		{"rename", renames(&d.Rename)},
		{"ignore_columns", texts(&d.IgnoreColumns)},
		{"extra_columns", text(&d.ExtraColumns)},
		{"cast", flag(&d.Cast)},
		{"as_files", flag(&d.AsFiles)},
		{"contract", location(&d.contractPath)},
		{"file_size", text(&d.fileSize)},
		{"on_invalid", failOr("quarantine", &d.quarantines)},
	}
}

const defaultMaxInvalid = 0.5

// parseJob returns the job's name even with an error.
func parseJob(values map[string]any, dir string) (batch.Job, error) {
	d := &draft{Job: batch.Job{Dir: dir, MaxInvalid: defaultMaxInvalid}}
	err := d.read(values)
	if err == nil {
		err = d.finish()
	}
	return d.Job, err
}

// read reports an unknown key before any other mistake, which it may explain.
func (d *draft) read(values map[string]any) (mistake error) {
	var known []string
	for _, k := range d.keys() {
		known = append(known, k.name)
		if values[k.name] == nil {
			continue
		}
		if err := k.read(values[k.name]); err != nil {
			mistake = cmp.Or(mistake, fmt.Errorf("%q %w", k.name, err))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if !slices.Contains(known, name) {
			return fmt.Errorf("unknown key %q; a job has %s", name, strings.Join(known, ", "))
		}
	}
	return mistake
}

func (d *draft) finish() (err error) {
	if !d.quarantines {
		d.Quarantine = ""
	} else if d.Quarantine == "" {
		return errors.New(`on_invalid: quarantine needs "quarantine", the directory for bad rows`)
	}
	if d.fileSize != "" {
		d.FileBytes, err = config.SizeInBytes(d.fileSize)
		if err != nil {
			return fmt.Errorf(`"file_size": %w`, err)
		}
	}
	if d.Name == "" || d.Source == "" || d.Target == "" {
		return errors.New(`it needs a "name", a "source" and a "target"`)
	}
	if d.contractPath == "" {
		return nil
	}
	path, err := config.ParsePath(d.contractPath, d.Dir)
	if err != nil {
		return fmt.Errorf(`"contract": %w`, err)
	}
	d.Contract, err = app.LoadContract(path)
	return err
}
