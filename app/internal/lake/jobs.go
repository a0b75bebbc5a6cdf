package lake

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/holonomy-go/holonomy/app/internal/jobstate"
	"github.com/holonomy-go/holonomy/ports"
)

// readJobs adds what a job's state tells: the partitions of its staged files, and its bad rows.
func (f Finder) readJobs(ctx context.Context, d *Dataset) (err error) {
	d.Sources, err = f.sourcesOf(ctx, d)
	if err != nil {
		return err
	}
	finalNames := map[string]string{}
	for _, s := range d.Sources {
		for _, m := range s.DataFiles() {
			finalNames[m.Staged] = m.Final
		}
	}
	for _, file := range d.Files {
		if final, isRecorded := finalNames[file.Name]; isRecorded {
			file.Name = final
		}
	}
	if err := f.findQuarantines(ctx, d); err != nil {
		return err
	}
	for _, dir := range d.Quarantines {
		if err := f.addBadRows(ctx, d, dir); err != nil {
			return fmt.Errorf("the quarantine of %s: %w", d.Root, err)
		}
	}
	return nil
}

func (f Finder) sourcesOf(ctx context.Context, d *Dataset) (sources []jobstate.Source, err error) {
	if d.Table == nil {
		if len(d.ownFiles) == 0 {
			return nil, nil
		}
		store, err := f.Objects.Store(d.Root)
		if err != nil {
			return nil, err
		}
		return jobstate.ReadAll(ctx, store, d.Root)
	}
	for _, id := range d.Table.SourceIDs() {
		r, err := d.Table.Record(id)
		if err != nil {
			return nil, err
		}
		sources = append(sources, jobstate.Source{ID: id, Record: r, Done: true})
	}
	return sources, nil
}

// findQuarantines goes by the jobs' notes. Where there is none, or it may be out of date, it goes by their records.
func (f Finder) findQuarantines(ctx context.Context, d *Dataset) error {
	known := map[string]bool{"": true}
	for _, name := range d.ownFiles {
		if !strings.HasPrefix(name, jobstate.QuarantinesDir) {
			continue
		}
		store, err := f.Objects.Store(d.Root)
		if err != nil {
			return err
		}
		note, err := jobstate.ReadQuarantineNote(ctx, store, d.Root.Join(name))
		if err != nil {
			return err
		}
		known[note.Name] = known[note.Name] || note.IsSureOf(d.Root)
		f.addQuarantine(d, note.LocationFor(d.Root))
	}
	var missed *jobstate.Record
	for _, s := range d.Sources {
		if known[s.Quarantine] || len(s.Files) == 0 {
			continue
		}
		dir, err := f.searchQuarantine(ctx, d, s.Record)
		if errors.Is(err, ports.ErrNotFound) {
			missed = s.Record
			continue
		} else if err != nil {
			return err
		}
		known[s.Quarantine] = true
		f.addQuarantine(d, dir)
	}
	if missed != nil && !known[missed.Quarantine] {
		f.Warn(fmt.Sprintf("job %q put bad rows of %s into %s, and they were not found; "+
			"unless they have been cleared away, name that directory too", missed.Job, d.Root, missed.Quarantine))
	}
	return nil
}

// addQuarantine takes no server on trust, since anyone who can write to the target can have named it.
func (f Finder) addQuarantine(d *Dataset, dir ports.Location) {
	namesServer := strings.HasPrefix(dir.Scheme, "http") && (dir.Scheme != d.Root.Scheme || dir.Host != d.Root.Host)
	switch {
	case namesServer:
		f.Warn(fmt.Sprintf("the quarantine of %s is on another server, and is left out; name %s too", d.Root, dir))
	case !slices.Contains(d.Quarantines, dir):
		d.Quarantines = append(d.Quarantines, dir)
	}
}

// searchQuarantine finds the directory that has a record's bad rows. The file's name there is unique.
func (f Finder) searchQuarantine(ctx context.Context, d *Dataset, r *jobstate.Record) (ports.Location, error) {
	dirs := slices.Clone(d.Quarantines)
	if strings.HasPrefix(r.Quarantine, "./") {
		dirs = append(dirs, likelyQuarantines(d.Root, r)...)
	} else {
		named, err := ports.ParseLocation(r.Quarantine, "")
		mayBeOnAnotherMachine := named.Scheme == "file" && d.Root.Scheme != "file"
		if err != nil || !mayBeOnAnotherMachine {
			return named.Join(""), err
		}
		dirs = append(dirs, named.Join(""))
	}
	badRows := r.Files[len(r.Files)-1]
	for _, dir := range dirs {
		for _, name := range []string{badRows.Staged, badRows.Final} {
			if _, err := f.Objects.Open(ctx, dir.Join(name)); !isOutOfReach(err) {
				return dir, err
			}
		}
	}
	return ports.Location{}, ports.ErrNotFound
}

// likelyQuarantines is for a record that names one by its path from the job
// file, which is likely to be above the target or the source.
func likelyQuarantines(target ports.Location, r *jobstate.Record) []ports.Location {
	source, _ := ports.ParseLocation(r.SourceAt, "") // one that is not local is passed over
	workingDir, _ := ports.ParseLocation("./", "")
	dirs := slices.Concat(localDirs(target), localDirs(source), localDirs(workingDir))
	for i, dir := range dirs {
		dirs[i].Path = strings.TrimSuffix(path.Join(dir.Path, r.Quarantine), "/") + "/"
	}
	return dirs
}

// localDirs returns the directories that hold a local path, the nearest first.
func localDirs(at ports.Location) (dirs []ports.Location) {
	for at.Scheme == "file" && (dirs == nil || at.Path != "/") {
		at.Path = path.Dir(at.Path)
		dirs = append(dirs, at)
	}
	return dirs
}

// addBadRows takes only the dataset's own files, since other targets may share its quarantine.
func (f Finder) addBadRows(ctx context.Context, d *Dataset, dir ports.Location) error {
	store, err := f.Objects.Store(dir)
	if err != nil {
		return err
	}
	owner := jobstate.NewOwner(d.Root, d.Sources, d.ownFiles)
	for o, err := range store.List(ctx, dir) {
		if err != nil {
			return err
		}
		name := strings.TrimPrefix(o.Location.Path, dir.Path)
		if owner.Owns(name) {
			d.Files = append(d.Files, &File{
				At: o.Location, Size: o.Size, Name: path.Base(name), isParquet: true,
				IsQuarantined: true, Quarantine: dir,
			})
		}
	}
	return nil
}
