// Package batch loads many sources into a dataset, so that a rerun is always safe.
//
// [Plan] lists a job's sources, and [Load] is the unit of work: it takes one of
// them from wherever an earlier attempt left it to done. [Run] does both for
// some jobs in this process. holonomy.LoadJobs reads a job file.
package batch

import (
	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/internal/remedy"
	"github.com/holonomy-go/holonomy/ports"
)

// A Job says what to load and where. It holds no configuration, key or token,
// and survives JSON, so it can be sent to another machine.
type Job struct {
	Name    string `json:"name"`
	Purpose string `json:"purpose,omitempty"`
	// Source is a file, a glob or a directory, and Target a directory.
	Source string `json:"source"`
	Target string `json:"target"`
	// Dir is where relative locations start. A source that is named so is remembered by its
	// path from there, so that the whole tree can be moved.
	Dir string `json:"dir,omitempty"`
	// Contract is used unless the registry has one for Target.
	Contract *contract.Contract `json:"contract,omitempty"`

	// Table is "delta" to make a new target a Delta table. One that exists is known by its log.
	Table string `json:"table,omitempty"`

	PartitionBy []string `json:"partition_by,omitempty"`
	// FileBytes is the size at which a file is ended: 256 MiB by default.
	FileBytes   int64  `json:"file_bytes,omitempty"`
	Compression string `json:"compression,omitempty"`
	// Replace loads a changed source again in place of its old rows. Otherwise that is an error.
	Replace bool `json:"replace,omitempty"`
	// RemoveMissing unloads a source that has vanished, with its bad rows. Otherwise its rows stay.
	RemoveMissing bool `json:"remove_missing,omitempty"`
	// MinSources fails the job, which then changes nothing, if fewer sources than this are found.
	MinSources int `json:"min_sources,omitempty"`
	// Reload is for one run, and so is no key of a job file.
	Reload Reload `json:"reload,omitzero"`
	// Quarantine, if set, is the directory for bad rows. Otherwise one fails its source.
	Quarantine string `json:"quarantine,omitempty"`
	// MaxInvalid is the share of a source's rows, from 0 to 1, that may be quarantined.
	// Zero allows none. Only a job file has a default, which is 0.5.
	MaxInvalid float64 `json:"max_invalid,omitempty"`
	// OneRunAtATime promises that no two runs overlap, and so allows a target whose
	// store cannot create an object only if it is absent.
	OneRunAtATime bool `json:"one_run_at_a_time,omitempty"`

	// These are as in [app.Source].
	Format      string   `json:"format,omitempty"`
	Delimiter   string   `json:"delimiter,omitempty"`
	Encoding    string   `json:"encoding,omitempty"`
	DateFormat  string   `json:"date_format,omitempty"`
	DecimalMark string   `json:"decimal_mark,omitempty"`
	NullTexts   []string `json:"null_texts,omitempty"`
	QuotedEmpty string   `json:"quoted_empty,omitempty"`
	AsFiles     bool     `json:"as_files,omitempty"`

	// So are these, for text as databases export it.
	UnquotedEmpty string `json:"unquoted_empty,omitempty"`
	Quote         string `json:"quote,omitempty"`
	Escape        string `json:"escape,omitempty"`
	NoHeader      bool   `json:"no_header,omitempty"`
	Epoch         string `json:"epoch,omitempty"`
	CenturyStart  int    `json:"century_start,omitempty"`

	// So are these.
	Rename        map[string]string `json:"rename,omitempty"`
	IgnoreColumns []string          `json:"ignore_columns,omitempty"`
	ExtraColumns  string            `json:"extra_columns,omitempty"`
	Cast          bool              `json:"cast,omitempty"`

	// Feeds, unless nil, are the sources in place of Source. Transform is as in [app.Source].
	// They are Go code, so a job that has either does not survive JSON, and cannot be sent.
	Feeds     []app.Feed    `json:"feeds,omitzero"`
	Transform app.Transform `json:"transform,omitzero"`
}

// A Status is how a source ended.
type Status string

// The statuses.
const (
	Loaded   Status = "loaded"
	Replaced Status = "replaced"
	// Reloaded means that it had not changed, and was loaded again as [Job.Reload] asked.
	Reloaded Status = "reloaded"
	// Removed means that it had vanished, and its rows were taken out.
	Removed Status = "removed"
	// Resumed means that an earlier attempt had staged it, and this one published it.
	Resumed Status = "resumed"
	// Skipped means that it was done already.
	Skipped Status = "skipped"
	Failed  Status = "failed"
)

// An Outcome is what became of one source. Unless it failed, RowsRead is
// RowsWritten plus RowsQuarantined plus RowsSuppressed. It holds no value from the source.
type Outcome struct {
	Job             string `json:"job"`
	Source          string `json:"source"`
	Status          Status `json:"status"`
	RowsRead        int64  `json:"rows_read"`
	RowsWritten     int64  `json:"rows_written"`
	RowsQuarantined int64  `json:"rows_quarantined"`
	RowsSuppressed  int64  `json:"rows_suppressed,omitempty"`
	Files           int    `json:"files"`
	Warning         string `json:"warning,omitempty"`
	Error           string `json:"error,omitempty"`
	// Remedies is what Error advises. It serves Holonomy's own commands, and may change in any release.
	Remedies remedy.Set `json:"-"`

	// RowsAdded or RowsDropped is by how many a transform has changed the number of rows, in all.
	// The sum above is then RowsRead plus RowsAdded less RowsDropped.
	RowsAdded   int64 `json:"rows_added,omitempty"`
	RowsDropped int64 `json:"rows_dropped,omitempty"`
}

// Totals count a job's sources, and the rows of those that one run loaded.
type Totals struct {
	Job             string `json:"job"`
	Loaded          int64  `json:"loaded"`
	Skipped         int64  `json:"skipped"`
	Failed          int64  `json:"failed"`
	Removed         int64  `json:"removed,omitempty"`
	RowsRead        int64  `json:"rows_read"`
	RowsWritten     int64  `json:"rows_written"`
	RowsQuarantined int64  `json:"rows_quarantined"`
	RowsSuppressed  int64  `json:"rows_suppressed,omitempty"`
	RowsAdded       int64  `json:"rows_added,omitempty"`
	RowsDropped     int64  `json:"rows_dropped,omitempty"`
}

// Add counts a source.
func (t *Totals) Add(o Outcome) {
	switch o.Status {
	case Skipped:
		t.Skipped++
	case Failed:
		t.Failed++
	case Removed:
		t.Removed++
	default:
		t.Loaded++
		t.RowsRead += o.RowsRead
		t.RowsWritten += o.RowsWritten
		t.RowsQuarantined += o.RowsQuarantined
		t.RowsSuppressed += o.RowsSuppressed
		t.RowsAdded += o.RowsAdded
		t.RowsDropped += o.RowsDropped
	}
}

func (j Job) locate(uri string) (ports.Location, error) { return ports.ParseLocation(uri, j.Dir) }
