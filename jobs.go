package holonomy

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/app/batch"
	"github.com/holonomy-go/holonomy/ports"
)

// A JobFile is what [LoadJobs] read. Give it to [WithJobFile] for its configuration to apply.
type JobFile struct {
	Jobs []batch.Job
	// Configured names the configuration keys that the file sets.
	Configured []string

	settings layer
}

// WithJobFile applies a job file's configuration, above the other files' and
// below the variables. It has the limits of a .holonomy.toml that is merely found.
func WithJobFile(f *JobFile) Option { return func(o *options) { o.jobs = f.settings } }

// LoadJobs reads a job file, in YAML or TOML, and the contracts that it names.
// In a job's locations it replaces ${NAME} with that environment variable.
func LoadJobs(path string) (*JobFile, error) {
	data, err := os.ReadFile(path)
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err != nil {
		return nil, ports.Errorf(ports.ErrInvalid, "the job file cannot be read: %w", err)
	}
	return parseJobs(path, data)
}

func parseJobs(path string, data []byte) (*JobFile, error) {
	invalid := func(err error) (*JobFile, error) { return nil, ports.Errorf(ports.ErrInvalid, "%s: %w", path, err) }
	entries, err := decode(path, data)
	if err != nil {
		return invalid(err)
	}
	f, all := &JobFile{settings: layer{source: path, dir: filepath.Dir(path), values: map[string]string{}}}, entries.All()
	for _, entry := range entries.Keys() {
		if entry != "jobs" && entry != "purpose" {
			if err := f.settings.add(strings.ReplaceAll(entry, entries.Delim(), "."), all[entry]); err != nil {
				return nil, fmt.Errorf(`%w (besides configuration, a job file has "purpose" and a list of "jobs")`, err)
			}
		}
	}
	f.Configured = slices.Sorted(maps.Keys(f.settings.values))
	list, _ := all["jobs"].([]any)
	if len(list) == 0 {
		return invalid(errors.New(`it needs a list of "jobs"`))
	}
	for i, item := range list {
		fields, ok := item.(map[string]any)
		if !ok {
			return invalid(fmt.Errorf("job %d is not a set of keys and values", i+1))
		}
		if fields["purpose"] == nil {
			fields["purpose"] = all["purpose"]
		}
		job, err := (&jobFields{values: fields}).job(f.settings.dir)
		if err == nil && slices.ContainsFunc(f.Jobs, func(other batch.Job) bool { return other.Name == job.Name }) {
			err = errors.New("another job has the same name")
		}
		if err != nil {
			return invalid(fmt.Errorf("job %s: %w", cmp.Or(job.Name, strconv.Itoa(i+1)), err))
		}
		f.Jobs = append(f.Jobs, job)
	}
	for _, job := range f.Jobs {
		for _, other := range f.Jobs {
			source, _ := ports.ParseLocation(job.Source, job.Dir) // planning reports what cannot be read
			if target, err := ports.ParseLocation(other.Target, other.Dir); err == nil && other.Name != job.Name && strings.HasPrefix(source.Join("").String(), target.Join("").String()) {
				return invalid(fmt.Errorf("job %s reads the target of job %s, and a file's jobs run together; put it in a file of its own", job.Name, other.Name))
			}
		}
	}
	return f, nil
}

// jobFields hands out a job's values, and keeps the first mistake and the keys that were asked for.
type jobFields struct {
	values map[string]any
	known  []string
	err    error
}

func (f *jobFields) fail(format string, args ...any) {
	f.err = cmp.Or(f.err, fmt.Errorf(format, args...))
}

// texts takes one value or a list of them.
func (f *jobFields) texts(key string) (texts []string) {
	f.known = append(f.known, key)
	items, isList := f.values[key].([]any)
	if !isList && f.values[key] != nil {
		items = []any{f.values[key]}
	}
	for _, item := range items {
		text, ok := item.(string)
		if !ok { // YAML would have changed 007 or NO on its way to a number or a boolean
			f.fail("%q takes text; put it in quotes", key)
		}
		texts = append(texts, text)
	}
	return texts
}

func (f *jobFields) text(key string) string {
	texts := f.texts(key)
	if len(texts) > 1 {
		f.fail("%q takes one value", key)
	}
	return strings.Join(texts, "")
}

// variable matches $${, which stands for ${, and whatever else begins with ${.
var variable = regexp.MustCompile(`\$\$\{|\$\{(?:([A-Za-z_][A-Za-z0-9_]*)\})?`)

// location expands variables. An empty one is refused, or ${LAKE}/t would be a directory at the root.
func (f *jobFields) location(key string) string {
	return variable.ReplaceAllStringFunc(f.text(key), func(match string) string {
		if match == "$${" {
			return "${"
		}
		name := strings.Trim(match, "${}")
		if name == "" {
			f.fail("%q has a ${ that does not begin a ${NAME}; for those two characters, write $${", key)
			return match
		}
		value := os.Getenv(name)
		if value == "" {
			f.fail("%q uses the variable %s, which is not set or is empty; set it", key, name)
		}
		return value
	})
}

func (f *jobFields) flag(key string) bool {
	f.known = append(f.known, key)
	value, ok := f.values[key].(bool)
	if !ok && f.values[key] != nil {
		f.fail("%q is either true or false", key)
	}
	return value
}

// chose reports whether a key has the value other, and not its default, "fail".
func (f *jobFields) chose(key, other string) bool {
	text := strings.ToLower(f.text(key))
	if text != "" && text != "fail" && text != other {
		f.fail("%q is either fail or %s", key, other)
	}
	return text == other
}

func (f *jobFields) share(key string, fallback float64) float64 {
	if f.known = append(f.known, key); f.values[key] == nil {
		return fallback
	}
	text, percent := strings.CutSuffix(fmt.Sprint(f.values[key]), "%")
	share, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if percent {
		share /= 100
	}
	if inRange := 0 <= share && share <= 1; err != nil || !inRange {
		f.fail("%q is a share from 0 to 1, or a percentage such as 5%%", key)
	}
	return share
}

func (f *jobFields) job(dir string) (job batch.Job, err error) {
	job = batch.Job{
		Name: f.text("name"), Purpose: f.text("purpose"), Dir: dir,
		Source: f.location("source"), Target: f.location("target"), Quarantine: f.location("quarantine"),
		PartitionBy: f.texts("partition_by"), Replace: f.chose("on_change", "replace"),
		MaxInvalid: f.share("max_invalid", 0.5), OneRunAtATime: f.flag("one_run_at_a_time"),
		Compression: f.text("compression"), Format: f.text("format"), Delimiter: f.text("delimiter"), Encoding: f.text("encoding"),
		DateFormat: f.text("date_format"), DecimalMark: f.text("decimal_mark"), NullTexts: f.texts("null_texts"),
		QuotedEmpty: f.text("quoted_empty"), AsFiles: f.flag("as_files"),
	}
	contract, size := f.location("contract"), f.text("file_size")
	if !f.chose("on_invalid", "quarantine") {
		job.Quarantine = ""
	} else if job.Quarantine == "" {
		f.fail(`on_invalid: quarantine needs "quarantine", the directory for bad rows`)
	}
	if size != "" {
		if job.FileBytes, err = sizeInBytes(size); err != nil {
			f.fail(`"file_size": %w`, err)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(f.values)) {
		if !slices.Contains(f.known, key) {
			return job, fmt.Errorf("unknown key %q; a job has %s", key, strings.Join(f.known, ", "))
		}
	}
	if job.Name == "" || job.Source == "" || job.Target == "" {
		f.fail(`it needs a "name", a "source" and a "target"`)
	}
	if f.err != nil || contract == "" {
		return job, f.err
	}
	if contract, err = parsePath(contract, dir); err != nil {
		return job, fmt.Errorf(`"contract": %w`, err)
	}
	job.Contract, err = app.LoadContract(contract)
	return job, err
}
