package batch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/holonomy-go/holonomy/app/internal/jobstate"
	"github.com/holonomy-go/holonomy/app/internal/table"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/partition"
	"github.com/holonomy-go/holonomy/ports"
)

// ErrTooFewSources means that a job has found fewer sources than its [Job.MinSources].
var ErrTooFewSources = errors.New("too few sources")

// landed are the sources that a listing has found.
type landed map[string]bool

// A landing is all of a job that decides what its listing finds. Only its name tells a job's feeds from another's.
type landing struct{ name, dir, source, target, quarantine string }

// landedFor lists a job's sources, unless this run has.
func (l *Loader) landedFor(ctx context.Context, d *dataset) (landed, error) {
	return l.memoOfLanded(d.job).get(d.target, func() (landed, error) {
		sizes, err := d.sources(ctx)
		if err != nil {
			return nil, err
		}
		return d.landedOf(ctx, sizes)
	})
}

// noteLanded keeps a plan's listing for the run.
func (l *Loader) noteLanded(ctx context.Context, d *dataset, sizes map[string]int64) (landed, error) {
	return l.memoOfLanded(d.job).get(d.target, func() (landed, error) { return d.landedOf(ctx, sizes) })
}

func (l *Loader) memoOfLanded(job Job) *memo[landed] {
	key := landing{job.Name, job.Dir, job.Source, job.Target, job.Quarantine}
	kept, _ := l.landed.LoadOrStore(key, new(memo[landed]))
	return kept.(*memo[landed])
}

// landedOf leaves out a job's one file, which is planned even if it is not there.
func (d *dataset) landedOf(ctx context.Context, sizes map[string]int64) (landed, error) {
	found := landed{}
	for source := range sizes {
		found[source] = true
	}
	at, err := d.job.locate(d.job.Source)
	if size, isOneFile := sizes[at.String()]; err != nil || !isOneFile || size > 0 {
		return found, err
	}
	isThere, err := d.exists(ctx, at.String())
	if !isThere {
		clear(found)
	}
	return found, err
}

func (j Job) checkEnough(found landed) error {
	if len(found) >= j.MinSources {
		return nil
	}
	return fmt.Errorf("%w: the job found %d, and its min_sources is %d, so it changes nothing; "+
		"find out why the files have not arrived", ErrTooFewSources, len(found), j.MinSources)
}

// failure stands for a whole job.
func (j Job) failure(err error) Outcome {
	return Outcome{Job: j.Name, Source: j.Source, Status: Failed, Error: err.Error()}
}

// covers reports whether the job's listing would find a file, if that were there.
func (j Job) covers(file ports.Location) bool {
	at, err := j.locate(j.Source)
	if err != nil || file == at {
		return err == nil
	}
	dir, matches, _, err := j.pattern(at)
	name, isBelow := strings.CutPrefix(file.Path, dir.Path)
	isOnServer := file.Scheme == dir.Scheme && file.Host == dir.Host
	return err == nil && isOnServer && isBelow && matches.MatchString(name) && !partition.Hidden(name)
}

// unlistedSources returns the sources that a listing lacks, and that the run has to do with all the same.
func (l *Loader) unlistedSources(ctx context.Context, d *dataset, found landed) (sources []string, err error) {
	job := d.job
	for _, name := range job.Reload.Sources {
		at, err := job.locate(name)
		if err != nil || !job.covers(at) {
			return nil, errNoSuchSource(name)
		}
		sources = append(sources, at.String())
	}
	if !job.RemoveMissing && !job.Reload.Quarantined && !job.Reload.All {
		return sources, nil
	}
	others, err := d.records(ctx, d.usualIDs(found))
	if err != nil {
		return nil, fmt.Errorf("reading the state below %s: %w", d.target, err)
	}
	for _, s := range others {
		u := &unit{dataset: d, loader: l, id: s.ID}
		u.source, err = job.locate(s.Source)
		if err != nil || s.Job != job.Name || found[u.source.String()] || found[s.SourceAt] {
			continue
		}
		isRemoved := job.RemoveMissing && len(found) > 0
		isWanted := u.owns(s.Record) && (isRemoved || job.Reload.takes(s.Record))
		if s.Unloaded && d.table == nil {
			if isWanted, err = u.hasLateFiles(ctx, s.Record); err != nil {
				return nil, err
			}
		}
		if isWanted {
			sources = append(sources, u.source.String())
		}
	}
	return sources, nil
}

// usualIDs are those that sources have, unless their job has named them in another way.
func (d *dataset) usualIDs(found landed) map[string]bool {
	ids := map[string]bool{}
	for source := range found {
		at, err := d.job.locate(source)
		if err == nil && at.Scheme == "file" {
			ids[hashOf(d.remember(at, d.job.Source))] = true
		} else if err == nil {
			ids[hashOf(contract.Canonical(at))] = true
		}
	}
	return ids
}

// records returns the newest record of each source in the target, but for those of some ids.
func (d *dataset) records(ctx context.Context, except map[string]bool) (sources []jobstate.Source, err error) {
	if d.table == nil {
		return jobstate.ReadOthers(ctx, d.store, d.target, except)
	}
	err = d.table.with(func(t *table.Table) error {
		for _, id := range t.SourceIDs() {
			if except[id] {
				continue
			}
			r, err := t.Record(id)
			if err != nil {
				return err
			}
			sources = append(sources, jobstate.Source{ID: id, Record: r, Done: true})
		}
		return nil
	})
	return sources, err
}

// hasLateFiles finds what a slow run moved into place after its source was removed, and was killed before it took back.
func (u *unit) hasLateFiles(ctx context.Context, removal *record) (bool, error) {
	files, err := u.published(ctx, u.target)
	if err == nil && u.quarantine != nil {
		var badRows []partFile
		badRows, err = u.published(ctx, *u.quarantine)
		files = slices.Concat(files, badRows)
	}
	if err != nil {
		return false, err
	}
	for _, f := range files {
		if isLate, err := u.isOfEarlierLoad(ctx, f, removal); isLate || err != nil {
			return isLate, err
		}
	}
	return false, nil
}
