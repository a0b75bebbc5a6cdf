package batch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/partition"
	"github.com/holonomy-go/holonomy/ports"
)

// Below the target, each source has a directory of state, named by its id:
//
//	_holonomy/state/<id>/<generation>.json   a record, made only if absent: the moment at which a load counts
//	_holonomy/state/<id>/<generation>.done   its files are all in place
//	_holonomy/staging/<id>/<generation>-<attempt>-<n>
//
// Several targets can share a quarantine, so each stages its bad rows apart. A record that
// says so has format 2. In format 1 the directory has no part for the target.
//
//	_holonomy/staging/<id>-<target>/<generation>-<attempt>-bad
//
// There is no lock. Rival attempts stage files of their own, and the one that
// makes the record wins. Anyone can finish a record, any number of times.
const (
	ownDir       = "_holonomy/"
	stateDir     = ownDir + "state/"
	stagingDir   = ownDir + "staging/"
	recordSuffix = ".json"
	doneSuffix   = ".done"
	recordFormat = 2
	maxRecord    = 256 << 20
)

// A record is one load of a source.
type record struct {
	Format     int    `json:"format"`
	Generation int    `json:"generation"`
	Job        string `json:"job"`
	Source     string `json:"source"`
	// SourceAt and TargetAt are where they were, to tell a moved tree from a namesake in another.
	SourceAt string `json:"source_at"`
	TargetAt string `json:"target_at"`
	// Version tells cheaply that the source is the same. If it differs, SHA256 decides.
	Version     string `json:"version"`
	SHA256      string `json:"sha256"`
	Written     int64  `json:"rows_written"`
	Quarantined int64  `json:"rows_quarantined"`
	// Quarantine is the directory of the last of Files, if rows were quarantined.
	Quarantine string `json:"quarantine,omitempty"`
	Files      []move `json:"files"`
}

// dataFiles are those in the target.
func (r *record) dataFiles() []move {
	if r.Quarantine != "" && len(r.Files) > 0 {
		return r.Files[:len(r.Files)-1]
	}
	return r.Files
}

// A move has two names below the target or the quarantine.
type move struct {
	Staged string `json:"staged"`
	Final  string `json:"final"`
}

// A dataset is a job's target.
type dataset struct {
	engine     *app.Engine
	job        Job
	store      ports.ObjectStore
	target     ports.Location
	quarantine *ports.Location
}

func openDataset(e *app.Engine, job Job) (d *dataset, err error) {
	if job.Source == "" || job.Target == "" || job.FileBytes < 0 || job.MaxInvalid < 0 || job.MaxInvalid > 1 {
		return nil, ports.Errorf(ports.ErrInvalid, "a job needs a source and a target, and its max_invalid is a share from 0 to 1")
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
	return d.quarantine.Join(stagingDir + id + "-" + hashOf(d.target.String())[:16] + "/")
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
	return d.target.Join(stateDir + id + "/" + strconv.Itoa(generation) + suffix)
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
	generation, done, err := d.newest(ctx, id)
	if err != nil || generation == 0 {
		return state{id: id}, err
	}
	last, err := d.readRecord(ctx, id, strconv.Itoa(generation)+recordSuffix)
	return state{id, last, done}, err
}

// readRecord takes no name on trust, since a record says which files are moved and deleted.
func (d *dataset) readRecord(ctx context.Context, id, name string) (*record, error) {
	at := d.target.Join(stateDir + id + "/" + name)
	_, text, err := d.store.ReadTail(ctx, at, maxRecord)
	if err != nil {
		return nil, err
	}
	var r record
	damaged := json.Unmarshal(text, &r) != nil || strconv.Itoa(r.Generation)+recordSuffix != name
	if r.Format > recordFormat {
		return nil, ports.Errorf(errors.ErrUnsupported, "%s has format %d, and this Holonomy reads up to %d; upgrade it", at, r.Format, recordFormat)
	}
	for i, m := range r.Files {
		isBadRows := i == len(r.dataFiles())
		isStaged := strings.HasPrefix(m.Staged, stagingDir+id+"/") ||
			(isBadRows && strings.HasPrefix(m.Staged, stagingDir+id+"-"))
		isFinal := strings.HasPrefix(filepath.Base(m.Final), "part-"+id[:min(len(id), prefixDigits)]+"-")
		damaged = damaged || !isStaged || !isFinal || !filepath.IsLocal(m.Staged) || !filepath.IsLocal(m.Final)
	}
	if damaged {
		return nil, errDamaged(at)
	}
	return &r, nil
}

func errDamaged(at ports.Location) error {
	return ports.Errorf(ports.ErrCorrupt, "%s is damaged, so there is no telling which rows are loaded; restore it", at)
}

func (d *dataset) put(ctx context.Context, at ports.Location, content []byte, opts ports.CreateOptions) error {
	store, err := d.engine.Store(at)
	if err != nil {
		return err
	}
	upload, err := store.Create(ctx, at, opts)
	if err != nil {
		return err
	}
	if _, err = upload.Write(content); err == nil {
		err = upload.Commit()
	}
	if err = errors.Join(err, upload.Abort()); err != nil {
		return fmt.Errorf("noting the job's state: %w", err)
	}
	return nil
}
