package batch

import (
	"context"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/app/internal/jobstate"
	"github.com/holonomy-go/holonomy/app/internal/objects"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/partition"
	"github.com/holonomy-go/holonomy/domain/policy"
	"github.com/holonomy-go/holonomy/ports"
)

// Package jobstate describes the records and where they are.
type (
	record = jobstate.Record
	move   = jobstate.Move
)

const (
	ownDir       = jobstate.OwnDir
	stateDir     = jobstate.StateDir
	stagingDir   = jobstate.StagingDir
	recordSuffix = jobstate.RecordSuffix
	doneSuffix   = jobstate.DoneSuffix
	prefixDigits = jobstate.PrefixDigits
)

// A dataset is a job's target.
type dataset struct {
	engine     *app.Engine
	job        Job
	store      ports.ObjectStore
	target     ports.Location
	quarantine *ports.Location
	// table is set if the target is a Delta table, or is to become one.
	table *tableTarget
	// policy is the run's, and may be nil.
	policy *policy.Policy
}

func openDataset(e *app.Engine, job Job) (d *dataset, err error) {
	if job, err = job.withFeedSource(); err != nil {
		return nil, err
	}
	if job.Target == "" || job.FileBytes < 0 || job.MaxInvalid < 0 || job.MaxInvalid > 1 {
		return nil, ports.Errorf(ports.ErrInvalid, "a job needs a target, and its max_invalid is a share from 0 to 1")
	}
	if job.Table != "" && !strings.EqualFold(job.Table, "delta") {
		return nil, ports.Errorf(ports.ErrInvalid, "%q is no kind of table that a job writes; the only one is delta",
			job.Table)
	}
	if job.MinSources < 0 {
		return nil, ports.Errorf(ports.ErrInvalid, "a job's min_sources cannot be negative")
	}
	d = &dataset{engine: e, job: job}
	if d.target, err = job.locate(job.Target); err != nil {
		return nil, err
	}
	d.target = d.target.Join("")
	if job.Quarantine != "" {
		at, err := job.locate(job.Quarantine)
		if err != nil {
			return nil, err
		}
		d.quarantine = new(at.Join(""))
		if name, inside := below(*d.quarantine, d.target); inside && !partition.Hidden(name) {
			return nil, ports.Errorf(ports.ErrInvalid, "the quarantine %s would be read as part of the target; move it, or begin its name with _", at)
		}
	}
	if source, err := job.locate(job.Source); err == nil && d.holds(source) {
		return nil, ports.Errorf(ports.ErrInvalid, "the source %s is inside the job's target or its quarantine; keep them apart", source)
	}
	d.store, err = e.Store(d.target)
	return d, err
}

func below(at, dir ports.Location) (name string, ok bool) {
	return strings.CutPrefix(contract.Canonical(at), contract.Canonical(dir))
}

// holds reports whether a file has the name of the job's own output, on whatever server.
func (d *dataset) holds(at ports.Location) bool {
	_, inside := below(at, d.target)
	if !inside && d.quarantine != nil {
		_, inside = below(at, *d.quarantine)
	}
	return inside
}

// isOutput is holds, but for a file that is known to be on another server.
func (d *dataset) isOutput(ctx context.Context, at ports.Location) bool {
	for _, dir := range []*ports.Location{&d.target, d.quarantine} {
		if dir == nil {
			continue
		}
		if name, inside := below(at, *dir); inside && d.compare(ctx, at, dir.Join(name)) != otherObject {
			return true
		}
	}
	return false
}

// quarantineStaging returns the directory in which this target stages a source's bad rows.
func (d *dataset) quarantineStaging(id string) ports.Location {
	return d.quarantine.Join(jobstate.QuarantineStaging(id, d.target))
}

// remember returns the name that state has for a location. One that the job gives
// by a relative path keeps that path, so that the whole tree can be moved.
func (d *dataset) remember(at ports.Location, typed string) string {
	if base, err := d.job.locate("."); err == nil && at.Scheme == "file" && !filepath.IsAbs(typed) && !strings.Contains(typed, "://") {
		if name, err := filepath.Rel(base.FilePath(), at.FilePath()); err == nil {
			return "./" + filepath.ToSlash(name)
		}
	}
	return at.String()
}

func (d *dataset) list(ctx context.Context, dir ports.Location) (map[string]bool, error) {
	store, err := d.engine.Store(dir)
	if err != nil {
		return nil, err
	}
	names := map[string]bool{}
	for o, err := range store.List(ctx, dir) {
		if err != nil {
			return nil, err
		}
		names[strings.TrimPrefix(o.Location.Path, dir.Path)] = true
	}
	return names, nil
}

func (d *dataset) stateAt(id string, generation int, suffix string) ports.Location {
	return jobstate.At(d.target, id, generation, suffix)
}

// A state is how far a source has come.
type state struct {
	id   string
	last *record // the newest, or nil
	done bool    // whether last is finished
}

// newest returns the number of a source's newest record, or 0, and whether it is finished.
func (d *dataset) newest(ctx context.Context, id string) (generation int, done bool, err error) {
	names, err := d.list(ctx, d.target.Join(stateDir+id+"/"))
	for name := range names {
		if n, err := strconv.Atoi(strings.TrimSuffix(name, recordSuffix)); err == nil {
			generation = max(generation, n)
		}
	}
	return generation, names[strconv.Itoa(generation)+doneSuffix], err
}

func (d *dataset) latest(ctx context.Context, id string) (state, error) {
	if d.table != nil {
		last, err := d.table.record(id)
		return state{id, last, true}, err
	}
	generation, done, err := d.newest(ctx, id)
	if err != nil || generation == 0 {
		return state{id: id}, err
	}
	last, err := d.readRecord(ctx, id, generation)
	return state{id, last, done}, err
}

func (d *dataset) readRecord(ctx context.Context, id string, generation int) (*record, error) {
	return jobstate.Read(ctx, d.store, d.target, id, generation)
}

func (d *dataset) put(ctx context.Context, at ports.Location, content []byte, opts ports.CreateOptions) error {
	store, err := d.engine.Store(at)
	if err != nil {
		return err
	}
	if err := objects.Put(ctx, store, at, content, opts); err != nil {
		return fmt.Errorf("noting the job's state: %w", err)
	}
	return nil
}
