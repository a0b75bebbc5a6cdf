package batch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/app/internal/friend"
	"github.com/holonomy-go/holonomy/app/internal/snapshot"
	"github.com/holonomy-go/holonomy/app/internal/source"
	"github.com/holonomy-go/holonomy/domain/partition"
	"github.com/holonomy-go/holonomy/internal/disk"
	"github.com/holonomy-go/holonomy/ports"
)

// A Preview is what a job would do.
type Preview struct {
	Job string `json:"job"`
	// Sources are sorted. They include any that has vanished since an attempt to load it was interrupted,
	// and those that have vanished and are to be removed or reloaded.
	Sources []string `json:"sources"`
	// Write has the contract, and which columns are encrypted under which keys.
	Write app.WriteResult `json:"write"`
	// Forecasts has one for each of Sources, and KeysTried the master keys that the KMS took. Only a dry run has them.
	Forecasts []Forecast `json:"forecasts,omitempty"`
	KeysTried []string   `json:"keys_tried,omitempty"`

	// shortfall is set if the job has too few sources. None is then listed.
	shortfall error
	sizes     map[string]int64
	// newTarget is set if no source has been loaded into it.
	newTarget *dataset
}

// Plan checks a job, and lists its sources. It writes nothing, and makes no key.
func Plan(ctx context.Context, e *app.Engine, job Job) (sources []string, err error) {
	p, err := NewLoader(e).preview(ctx, job)
	if err != nil {
		return nil, err
	}
	return p.Sources, p.shortfall
}

func (l *Loader) preview(ctx context.Context, job Job) (*Preview, error) {
	d, err := l.open(ctx, job)
	if err != nil {
		return nil, err
	}
	layout, err := d.layout("", "")
	if err != nil {
		return nil, err
	}
	decided, err := friend.Of(l.engine).Preview(ctx, d.target.String(), d.writeOptions(), layout, false)
	if err != nil {
		return nil, err
	}
	p := &Preview{Job: job.Name, Write: decided.Result}
	p.sizes, err = d.sources(ctx)
	if err != nil {
		return nil, err
	}
	found, err := l.noteLanded(ctx, d, p.sizes)
	if err != nil {
		return nil, err
	}
	var interrupted []string
	if d.table != nil {
		interrupted, err = l.previewTable(ctx, d, decided.Protection)
	} else {
		interrupted, err = p.previewDirectory(ctx, d)
	}
	if err != nil {
		return nil, err
	}
	if p.shortfall = job.checkEnough(found); p.shortfall != nil {
		p.Sources = []string{}
		return p, nil
	}
	unlisted, err := l.unlistedSources(ctx, d, found)
	for _, source := range slices.Concat(interrupted, unlisted) {
		p.sizes[source] += 0
	}
	p.Sources = append([]string{}, slices.Sorted(maps.Keys(p.sizes))...)
	return p, err
}

func (p *Preview) previewDirectory(ctx context.Context, d *dataset) (interrupted []string, err error) {
	if err := snapshot.RefuseWithin(ctx, d.store, d.target, disk.WithoutLinks(d.target)); err != nil {
		return nil, err
	}
	names, err := d.list(ctx, d.target.Join(stateDir))
	if err != nil {
		return nil, fmt.Errorf("reading the state below %s: %w", d.target, err)
	}
	if len(names) == 0 {
		p.newTarget = d
	}
	return d.interrupted(ctx, names)
}

// sources returns the size of each. A directory or a glob that matches nothing is no error.
func (d *dataset) sources(ctx context.Context) (map[string]int64, error) {
	if d.job.Feeds != nil {
		return d.job.feedSizes()
	}
	at, err := d.job.locate(d.job.Source)
	if err != nil {
		return nil, err
	}
	store, err := d.engine.Store(at)
	if err != nil {
		return nil, err
	}
	if !at.IsDir() { // a name that looks like a glob may still be a file's
		if o, _, err := store.ReadTail(ctx, at, 1); !errors.Is(err, ports.ErrNotFound) {
			return map[string]int64{at.String(): o.Size}, err
		}
	}
	dir, matches, isGlob, err := d.job.pattern(at)
	if err != nil {
		return nil, err
	}
	sizes := map[string]int64{}
	var inTable error
	hasParquet := false
	for o, err := range store.List(ctx, dir) {
		if err != nil {
			return nil, err
		}
		name := strings.TrimPrefix(o.Location.Path, dir.Path)
		if d.isOutput(ctx, o.Location) {
			continue
		}
		inTable = cmp.Or(inTable, snapshot.RefuseMarker(dir, name))
		if matches.MatchString(name) && !partition.Hidden(name) {
			sizes[o.Location.String()] = o.Size
			format, err := source.Detect(name, d.job.Format)
			hasParquet = hasParquet || err != nil || format == source.Parquet
		}
	}
	if hasParquet && !d.job.AsFiles {
		if err := cmp.Or(inTable, snapshot.RefuseInside(ctx, store, dir, disk.WithoutLinks(dir))); err != nil {
			return nil, err
		}
	}
	if len(sizes) == 0 && !isGlob && !at.IsDir() {
		sizes[at.String()] = 0 // for Load to say whether it is missed
	}
	return sizes, nil
}

// pattern returns the directory that a job's source, which is at, is listed from, and the names that count there.
func (j Job) pattern(at ports.Location) (dir ports.Location, matches *regexp.Regexp, isGlob bool, err error) {
	dir, matches, isGlob = at.Join(""), everything, strings.ContainsAny(j.Source, wildcards)
	if isGlob {
		// The job file's own directory may have such characters, which are not the user's pattern.
		typed := j.Source[strings.LastIndexAny(j.Source[:strings.IndexAny(j.Source, wildcards)], `/\`)+1:]
		pattern := strings.ReplaceAll(typed, `\`, "/")
		var ok bool
		if dir.Path, ok = strings.CutSuffix(at.Path, pattern); ok {
			matches, err = compileGlob(pattern)
		}
		if !ok || err != nil {
			err = ports.Errorf(ports.ErrInvalid, "the source %q is not a pattern of *, **, ? and [abc]", j.Source)
		}
	}
	return dir, matches, isGlob, err
}

const wildcards = "*?["

var (
	everything = regexp.MustCompile("")
	globPart   = regexp.MustCompile(`(?s)\*\*/|\*\*|\[!?[^\]/]+\]|.`)
)

func compileGlob(pattern string) (*regexp.Regexp, error) {
	if strings.HasSuffix(pattern, "/") {
		pattern += "**"
	}
	return regexp.Compile("(?s)^" + globPart.ReplaceAllStringFunc(pattern, func(part string) string {
		if special, ok := map[string]string{"**/": "(.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}[part]; ok {
			return special
		}
		if len(part) > 2 && part[0] == '[' {
			return strings.Replace(part, "[!", "[^/", 1)
		}
		return regexp.QuoteMeta(part)
	}) + "$")
}

// interrupted returns this job's sources whose newest files are staged and not all published.
func (d *dataset) interrupted(ctx context.Context, names map[string]bool) (sources []string, err error) {
	for name := range names {
		id, file := path.Dir(name), path.Base(name)
		generation, err := strconv.Atoi(strings.TrimSuffix(file, recordSuffix))
		isDone := names[id+"/"+strconv.Itoa(generation)+doneSuffix]
		isSuperseded := names[id+"/"+strconv.Itoa(generation+1)+recordSuffix]
		if err != nil || isDone || isSuperseded {
			continue
		}
		r, err := d.readRecord(ctx, id, generation)
		if err != nil {
			return nil, fmt.Errorf("reading the state below %s: %w", d.target, err)
		}
		if r.Job != d.job.Name {
			continue
		}
		at, err := d.job.locate(r.Source)
		if err != nil {
			return nil, fmt.Errorf("reading the state below %s: %w", d.target, err)
		}
		sources = append(sources, at.String())
	}
	return sources, nil
}
