package app

import (
	"cmp"
	"context"
	"time"

	"github.com/holonomy-go/holonomy/app/internal/caller"
	"github.com/holonomy-go/holonomy/app/internal/merge"
	"github.com/holonomy-go/holonomy/app/internal/scan"
	"github.com/holonomy-go/holonomy/app/internal/table"
	"github.com/holonomy-go/holonomy/app/internal/write"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/internal/access"
	"github.com/holonomy-go/holonomy/internal/disk"
	"github.com/holonomy-go/holonomy/ports"
)

// TableOptions govern a change to a Delta table.
type TableOptions struct {
	// Purpose and UserContext are audited, as in [WriteOptions], and go into the table's history.
	Purpose, UserContext string
	// Progress, if set, is told of the files that are done, one call at a time.
	Progress func(done, total int)
}

func (o TableOptions) claim() caller.Claim {
	return caller.Claim{Purpose: o.Purpose, UserContext: o.UserContext}
}

// A TableChange says what an operation did to a Delta table.
type TableChange struct {
	URI string `json:"uri"`
	// Version is the table's afterwards.
	Version      int64 `json:"version"`
	FilesAdded   int   `json:"files_added"`
	FilesRemoved int   `json:"files_removed"`
}

func changeOf(t *table.Table, c table.Changes) *TableChange {
	return &TableChange{t.Root().String(), t.State.Version, c.FilesAdded, c.FilesRemoved}
}

func (op *operation) author() table.Author {
	return table.Author{Name: op.caller.Name, Purpose: op.caller.Purpose}
}

// openTable returns the table at a location, which may not exist.
func (e *Engine) openTable(op *operation, at ports.Location) (*table.Table, error) {
	return table.Open(op.ctx, at.Join(""), table.Options{Objects: op.objects, Now: e.config.Now, Warn: op.warn})
}

func (e *Engine) openExistingTable(op *operation, uri string) (*table.Table, error) {
	at, err := op.locate(uri)
	if err != nil {
		return nil, err
	}
	t, err := e.openTable(op, at)
	if err != nil {
		return nil, err
	}
	return t, t.MustExist()
}

// upkeepPlan is for files that are written again, and lacks only their protection.
func (e *Engine) upkeepPlan(op *operation, target ports.Location) write.Plan {
	codec, _ := codecNamed(e.config.Compression) // New has checked it
	return write.Plan{
		Codec: codec, RowGroupBytes: e.config.RowGroupBytes, NoDeltas: e.config.CompatibleEncodings,
		Keys: e.keys, Target: target,
		Bound:     ports.KeyContext{Identity: op.caller.Name, Purpose: op.caller.Purpose},
		Allocator: e.config.Allocator, Stop: func(error) {},
	}
}

// ConvertTable turns a directory of Parquet files, with any job state, into a Delta
// table in place. It copies no data. A table stays as it is.
func (e *Engine) ConvertTable(ctx context.Context, uri string, opts TableOptions) (change *TableChange, err error) {
	err = e.do(ctx, "convert", opts.claim(), func(op *operation) error {
		at, err := op.locate(uri)
		if err != nil {
			return err
		}
		t, err := e.openTable(op, at)
		if err != nil {
			return err
		}
		if t.State.Exists() {
			change = changeOf(t, table.Changes{})
			return t.StopOlderReleases(op.ctx) // its conversion may have been killed just before that
		}
		directory, err := e.describeDirectory(op, t, uri)
		if err != nil {
			return err
		}
		if err := op.intend(); err != nil {
			return err
		}
		directory.Progress = opts.Progress
		files, err := t.Convert(op.ctx, directory, op.author())
		if err == nil {
			change = changeOf(t, table.Changes{FilesAdded: files})
		}
		return err
	})
	return change, err
}

func (e *Engine) describeDirectory(op *operation, t *table.Table, typed string) (d table.Directory, err error) {
	rules, err := op.rules.Policy(op.ctx, nil)
	if err != nil {
		return d, err
	}
	registered, err := op.rules.Registered(op.ctx, t.Root(), typed)
	if err != nil {
		return d, err
	}
	d.Sources, err = t.FinishedSources(op.ctx)
	if err != nil {
		return d, err
	}
	files, err := takeSnapshot(op, t.Root(), false, nil)
	if err != nil {
		return d, err
	}
	d.Files = len(files.Files)
	declared := cmp.Or(registered, &contract.Contract{}).Columns
	d.Partitions, d.Footers = scan.Footers(op.ctx, op.objects, files, e.keys.Open, declared)
	d.Sensitive = func(leaves []access.Leaf) []contract.Path { return access.Sensitive(rules, registered, leaves) }
	return d, nil
}

// A TableVersion is one commit of a Delta table, as its writer described it.
type TableVersion struct {
	Version int64     `json:"version"`
	Time    time.Time `json:"time"`
	// Operation is Delta's word for it, such as "WRITE" or "OPTIMIZE".
	Operation    string `json:"operation"`
	Identity     string `json:"identity"`
	Purpose      string `json:"purpose"`
	Engine       string `json:"engine"`
	FilesAdded   int    `json:"files_added"`
	FilesRemoved int    `json:"files_removed"`
}

// TableHistory returns the versions that are still in a Delta table's log, newest first.
func (e *Engine) TableHistory(ctx context.Context, uri string) (history []TableVersion, err error) {
	err = e.do(ctx, unaudited, caller.Claim{}, func(op *operation) error {
		t, err := e.openExistingTable(op, uri)
		if err != nil {
			return err
		}
		versions, err := t.History(op.ctx)
		history = make([]TableVersion, len(versions))
		for i, v := range versions {
			history[i] = TableVersion{
				v.Number, v.Time, v.Operation, v.By.Name, v.By.Purpose, v.Engine, v.FilesAdded, v.FilesRemoved,
			}
		}
		return err
	})
	return history, err
}

// RestoreTable goes back to an older version of a Delta table, as a new commit.
// A job then loads again whatever has been loaded or replaced since that version.
func (e *Engine) RestoreTable(
	ctx context.Context, uri string, version int64, opts TableOptions,
) (change *TableChange, err error) {
	err = e.do(ctx, "restore", opts.claim(), func(op *operation) error {
		t, err := e.openExistingTable(op, uri)
		if err != nil {
			return err
		}
		if err := op.intend(); err != nil {
			return err
		}
		changes, err := t.Restore(op.ctx, version, op.author())
		if err == nil {
			change = changeOf(t, changes)
		}
		return err
	})
	return change, err
}

// CompactOptions govern [Engine.CompactTable].
type CompactOptions struct {
	TableOptions
	// FileBytes is the size up to which files are merged: 256 MiB by default.
	FileBytes int64
}

// CompactTable merges each partition's small files. No row changes, nor its master keys.
// What it has committed is in the result, also along with an error.
func (e *Engine) CompactTable(ctx context.Context, uri string, opts CompactOptions) (change *TableChange, err error) {
	err = e.do(ctx, "compact", opts.claim(), func(op *operation) error {
		if opts.FileBytes < 0 {
			return ports.Errorf(ports.ErrInvalid, "the file size cannot be negative")
		}
		t, err := e.openExistingTable(op, uri)
		if err != nil {
			return err
		}
		rules, err := op.rules.Policy(op.ctx, nil)
		if err != nil {
			return err
		}
		if err := op.intend(); err != nil {
			return err
		}
		merger := merge.Merger{Scan: e.scanOptions(op, uri, access.Upkeep(rules)), Plan: e.upkeepPlan(op, t.Root())}
		compaction := table.CompactOptions{
			FileBytes: cmp.Or(opts.FileBytes, write.DefaultFileBytes), Merger: merger, Progress: opts.Progress,
		}
		done, err := t.Compact(op.ctx, compaction, op.author())
		op.audit.noteRows(done.Rows)
		op.audit.noteKeys(done.KeyIDs...)
		change = changeOf(t, done.Changes)
		return err
	})
	return change, err
}

// VacuumOptions govern [Engine.VacuumTable].
type VacuumOptions struct {
	TableOptions
	// OlderThan is the retention: every version that was the newest within it can
	// still be read. The default is 168 hours.
	OlderThan *time.Duration
	// DryRun removes nothing, and is not audited.
	DryRun bool
}

// A VacuumResult lists the files that a vacuum removed, or would.
type VacuumResult struct {
	URI   string   `json:"uri"`
	Files []string `json:"files"`
	Bytes int64    `json:"bytes"`
}

// VacuumTable removes the data files that no version within the retention needs.
// It never takes those of a Holonomy writer that is still running.
func (e *Engine) VacuumTable(ctx context.Context, uri string, opts VacuumOptions) (result *VacuumResult, err error) {
	vacuum := table.VacuumOptions{
		OlderThan: 168 * time.Hour, DryRun: opts.DryRun, WithoutLinks: disk.WithoutLinks, Progress: opts.Progress,
	}
	if opts.OlderThan != nil {
		vacuum.OlderThan = *opts.OlderThan
	}
	err = e.do(ctx, unlessDryRun("vacuum", opts.DryRun), opts.claim(), func(op *operation) error {
		if vacuum.OlderThan < 0 {
			return ports.Errorf(ports.ErrInvalid, "the retention cannot be negative")
		}
		t, err := e.openExistingTable(op, uri)
		if err != nil {
			return err
		}
		if err := op.intend(); err != nil {
			return err
		}
		files, err := t.Vacuum(op.ctx, vacuum, op.author())
		if err != nil {
			return err
		}
		result = &VacuumResult{URI: t.Root().String(), Files: []string{}}
		for _, f := range files {
			result.Files = append(result.Files, f.Location.String())
			result.Bytes += f.Size
		}
		return nil
	})
	return result, err
}
