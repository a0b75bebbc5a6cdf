package batch

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/app/internal/friend"
	"github.com/holonomy-go/holonomy/app/internal/stage"
	"github.com/holonomy-go/holonomy/app/internal/write"
	"github.com/holonomy-go/holonomy/ports"
)

// ErrSourceChanged means that a source has other content than when it was loaded.
var ErrSourceChanged = errors.New("has changed since it was loaded")

// A unit is one source of a dataset.
type unit struct {
	*dataset
	loader *Loader
	source ports.Location
	id     string

	// isOvertaken is set once a rival has made a record first, which is as good as a reload.
	isOvertaken bool
	// reloading is the record that a reload is to follow, or nil.
	reloading *record
	// removedRows are those that a removal takes out.
	removedRows int64
	warnings    []string
}

// load starts again each time that a rival has made a record first.
func (u *unit) load(ctx context.Context) (*record, Status, error) {
	for status := Skipped; ; {
		s, err := u.identify(ctx)
		if err != nil {
			return nil, "", err
		}
		u.id = s.id
		if s.last != nil && !s.done {
			status = resumedStatus(s.last)
		}
		next, err := u.catchUp(ctx, s)
		if next == nil && err == nil {
			return s.last, status, nil
		}
		if err == nil {
			err = u.commit(ctx, next)
		}
		switch {
		case errors.Is(err, errSuperseded):
			u.startAgain()
		case err != nil:
			return nil, "", err
		default:
			u.warnIfEmptied(s.last, next)
			return next, u.statusOf(s.last, next), nil
		}
	}
}

// catchUp makes the target agree with the newest record. It returns the record to make, or nil if that one stands.
func (u *unit) catchUp(ctx context.Context, s state) (*record, error) {
	if s.last == nil {
		return u.describe(ctx, nil)
	}
	var err error
	if !s.done {
		err = u.finish(ctx, s.last)
	}
	if err == nil {
		err = u.verify(ctx, s.last)
	}
	if missing, ok := errors.AsType[missingFile](err); ok {
		return u.repair(ctx, s, missing)
	} else if err != nil {
		return nil, err
	}
	return u.follow(ctx, s.last)
}

// repair returns the record that loads a source again. A file that was once in
// place may have been removed on purpose, so that takes a job that replaces.
func (u *unit) repair(ctx context.Context, s state, missing missingFile) (*record, error) {
	if removal, err := u.removal(ctx, s.last); removal != nil || err != nil {
		return removal, err
	}
	if s.done && !u.job.Replace {
		return nil, ports.Errorf(ports.ErrNotFound, "%v, and held rows of this source; restore it, say "+
			"on_change: replace to load the source again, or take the source away if those rows are to stay out",
			missing)
	}
	next, err := u.describe(ctx, s.last)
	if errors.Is(err, ports.ErrNotFound) {
		return nil, ports.Errorf(ports.ErrNotFound,
			"%v, and so is its source; put the source back and run again", missing)
	} else if err != nil {
		return nil, err
	}
	if next.SHA256 != s.last.SHA256 {
		return next, u.mayReplace(s.last, next)
	}
	return next, nil
}

// commit stages a record's files, makes it and finishes it.
func (u *unit) commit(ctx context.Context, next *record) error {
	makeRecord := u.stage
	if next.Unloaded {
		makeRecord = u.recordRemoval
	}
	err := makeRecord(ctx, next)
	if err == nil {
		err = u.finish(ctx, next)
		if missing, ok := errors.AsType[missingFile](err); ok {
			return ports.Errorf(ports.ErrChanged, "%s was removed before it was published; run again", missing.at)
		}
		return err
	}
	// A rival that won has cleared this attempt's files away, whatever error that gave.
	s, _ := u.latest(ctx, u.id)
	if s.last == nil || s.last.Generation < next.Generation {
		return err
	}
	// The record can be this attempt's own, if only the store's answer was lost.
	if slices.Equal(s.last.Files, next.Files) {
		return errSuperseded
	}
	return cmp.Or(u.clear(ctx, next), errSuperseded)
}

// describe returns the record that would follow last, which may be nil, for the source as it is now.
func (u *unit) describe(ctx context.Context, last *record) (*record, error) {
	if u.job.Feeds != nil {
		return u.describeFeed(last)
	}
	store, err := u.engine.Store(u.source)
	if err != nil {
		return nil, err
	}
	o, _, err := store.ReadTail(ctx, u.source, 1)
	if err != nil {
		return nil, err
	}
	next := &record{
		Format: 1, Generation: 1, Job: u.job.Name, Source: u.remember(u.source, u.job.Source),
		SourceAt: u.source.String(), TargetAt: u.target.String(), Version: o.Version, Files: []move{},
	}
	if last != nil {
		next.Generation += last.Generation
		if o.Version == last.Version {
			next.SHA256 = last.SHA256
			return next, nil
		}
	}
	h, window := sha256.New(), make([]byte, min(o.Size, 8<<20))
	for offset := int64(0); offset < o.Size; offset += int64(len(window)) {
		part := window[:min(int64(len(window)), o.Size-offset)]
		if err := store.ReadRange(ctx, u.source, o.Version, offset, part); err != nil {
			return nil, err
		}
		h.Write(part)
	}
	next.SHA256 = hex.EncodeToString(h.Sum(nil))
	return next, nil
}

// examine returns the record to make, or nil if last stands.
func (u *unit) examine(ctx context.Context, last *record) (*record, error) {
	next, err := u.describe(ctx, last)
	switch {
	case errors.Is(err, ports.ErrNotFound):
		return nil, nil
	case err != nil:
		return nil, err
	case next.SHA256 == last.SHA256:
		return nil, nil
	}
	return next, u.mayReplace(last, next)
}

func (u *unit) mayReplace(last, next *record) error {
	switch {
	case areNamesakes(last, next):
		return ports.Errorf(ports.ErrInvalid, "job %q has loaded %s into this target under the same name, %s, "+
			"and it may be another source; rename this file to add its rows, or run that job from its old place "+
			"to replace them", last.Job, last.SourceAt, last.Source)
	case !u.job.Replace && u.job.Feeds != nil:
		return fmt.Errorf("%s %w; give its new rows a new Name, or set the job's Replace", u.source, ErrSourceChanged)
	case !u.job.Replace:
		return fmt.Errorf("%s %w; put its new rows in a new file, or say on_change: replace",
			u.source, ErrSourceChanged)
	}
	return nil
}

// areNamesakes reports whether two records may be of different files that have one relative path.
func areNamesakes(last, next *record) bool {
	return strings.HasPrefix(next.Source, "./") && (last.Job != next.Job || (last.SourceAt != next.SourceAt && last.TargetAt == next.TargetAt))
}

func (j Job) writeOptions() app.WriteOptions {
	return app.WriteOptions{Purpose: j.Purpose, Contract: j.Contract, Compression: j.Compression}
}

func (d *dataset) writeOptions() app.WriteOptions {
	opts := d.job.writeOptions()
	opts.Policy = d.policy
	return opts
}

func (j Job) sourceAt(at ports.Location) app.Source {
	return app.Source{
		URI: at.String(), Format: j.Format, Delimiter: j.Delimiter, Encoding: j.Encoding, DateFormat: j.DateFormat,
		DecimalMark: j.DecimalMark, NullTexts: j.NullTexts, QuotedEmpty: j.QuotedEmpty,
		UnquotedEmpty: j.UnquotedEmpty,
		Quote:         j.Quote, Escape: j.Escape, NoHeader: j.NoHeader, Epoch: j.Epoch, CenturyStart: j.CenturyStart,
		Rename: j.Rename, IgnoreColumns: j.IgnoreColumns, ExtraColumns: j.ExtraColumns,
		Cast: j.Cast, Feed: j.feedAt(at), Transform: j.Transform,
	}
}

// layout says where one attempt at a source stages its files.
func (d *dataset) layout(id, attempt string) (layout stage.Layout, err error) {
	layout = stage.Layout{PartitionBy: d.job.PartitionBy, MaxInvalid: d.job.MaxInvalid}
	layout.FileBytes = d.job.FileBytes
	if d.table != nil {
		layout.ForTable = true
		layout.PartitionBy = d.table.partitionBy(d.job)
	}
	layout.Place = func(_ string, n int) write.Place {
		return write.Place{Store: d.store, At: d.target.Join(stagingDir + id + "/" + attempt + "-" + strconv.Itoa(n))}
	}
	if d.quarantine != nil {
		layout.Quarantine = &write.Place{At: d.quarantineStaging(id).Join(attempt + "-bad")}
		layout.Quarantine.Store, err = d.engine.Store(*d.quarantine)
		if d.quarantine.Scheme == "file" {
			layout.Quarantine.Store = directoryMaker{layout.Quarantine.Store}
		}
	}
	return layout, err
}

// stage writes the files, and then the record that makes them count.
func (u *unit) stage(ctx context.Context, r *record) error {
	opts, err := u.loader.recordOptions(ctx, u.dataset)
	if err != nil {
		return err
	}
	attempt := strconv.Itoa(r.Generation) + "-" + strings.ToLower(rand.Text()[:12])
	layout, err := u.layout(u.id, attempt)
	if err != nil {
		return err
	}
	if err := u.loader.noteQuarantine(ctx, u.dataset); err != nil {
		return err
	}
	// On a disk this makes the directory, so that a killed attempt's temporary files are in it.
	marker := u.target.Join(stagingDir + u.id + "/" + strconv.Itoa(r.Generation) + "-begun")
	if err := u.put(ctx, marker, nil, ports.CreateOptions{}); err != nil {
		return err
	}
	steps := friend.Of(u.engine)
	staged, _, err := steps.Stage(ctx, u.job.sourceAt(u.source), u.target.String(), u.writeOptions(), layout)
	if err != nil {
		_ = u.store.Delete(ctx, marker) // else the next load that succeeds does it
		return err
	}
	final := "part-" + u.id[:prefixDigits] + "-" + attempt
	for i, f := range staged.Files {
		name := fmt.Sprintf("%s%s-%05d.parquet", f.Directory, final, i)
		r.Files = append(r.Files, move{Staged: strings.TrimPrefix(f.At.Path, u.target.Path), Final: name})
	}
	u.noteRows(r, staged, layout, final+".parquet")
	if err := u.fitsNames(r); err != nil {
		return errors.Join(err, u.clear(ctx, r))
	}
	if err := u.checkUnchanged(ctx, r); err != nil {
		return errors.Join(err, u.clear(ctx, r))
	}
	if err := u.checkErasures(ctx, r); err != nil {
		return errors.Join(err, u.clear(ctx, r))
	}
	return u.putRecord(ctx, r, opts)
}

func (u *unit) putRecord(ctx context.Context, r *record, opts ports.CreateOptions) error {
	text, _ := json.MarshalIndent(r, "", " ") // strings and numbers always encode
	return u.put(ctx, u.stateAt(u.id, r.Generation, recordSuffix), text, opts)
}

// noteRows puts a load's counts into its record and, if it has bad rows, their file under its final name.
func (u *unit) noteRows(r *record, staged stage.Output, layout stage.Layout, final string) {
	if !u.isReload(r) {
		r.RunID = u.loader.RunID
	}
	r.Written = staged.Rows
	r.Quarantined = staged.Quarantined
	r.Suppressed = staged.Suppressed
	r.Gained = staged.Gained
	if r.Quarantined > 0 {
		r.Format = 2
		r.Quarantine = u.remember(*u.quarantine, u.job.Quarantine)
		stagedName := strings.TrimPrefix(layout.Quarantine.At.Path, u.quarantine.Path)
		r.Files = append(r.Files, move{Staged: stagedName, Final: final})
	}
}

// checkUnchanged makes sure that the rows are those of the content whose hash is recorded.
func (u *unit) checkUnchanged(ctx context.Context, r *record) error {
	again, err := u.examine(ctx, r)
	if (again != nil && err == nil) || errors.Is(err, ErrSourceChanged) {
		return ports.Errorf(ports.ErrChanged, "%s changed while it was being loaded", u.source)
	}
	return err
}

// fitsNames refuses, before the record is made, a file that could never be moved into place.
func (u *unit) fitsNames(r *record) error {
	for _, m := range r.Files {
		for part := range strings.SplitSeq(m.Final, "/") {
			if column, _, _ := strings.Cut(part, "="); len(part) > 255 || len(u.target.Path)+len(m.Final) > 1000 {
				return ports.Errorf(ports.ErrInvalid, "a value of partition %q is too long for a name, once escaped: a directory has 255 bytes, and a path 1,000", column)
			}
		}
	}
	return nil
}
