package jobstate

import (
	"context"
	"errors"
	"path"
	"strconv"
	"strings"
	"sync"

	"github.com/holonomy-go/holonomy/app/internal/parallel"
	"github.com/holonomy-go/holonomy/ports"
)

const requestsAtOnce = 32

// At returns where a directory has a source's record, or the mark that it is done.
func At(target ports.Location, id string, generation int, suffix string) ports.Location {
	return target.Join(StateDir + id + "/" + strconv.Itoa(generation) + suffix)
}

// Read reads one record of a directory.
func Read(
	ctx context.Context, store ports.ObjectStore, target ports.Location, id string, generation int,
) (*Record, error) {
	at := At(target, id, generation, RecordSuffix)
	_, text, err := store.ReadTail(ctx, at, MaxRecord)
	if err != nil {
		return nil, err
	}
	r, err := Parse(text, id, at.String())
	if err == nil && r.Generation != generation {
		return nil, Damaged(at.String())
	}
	return r, err
}

// A Source is the newest record of one source of a directory.
type Source struct {
	ID string
	*Record
	// Done is set once all its files are in place.
	Done bool
}

// ReadAll returns every source that has been loaded into a directory.
func ReadAll(ctx context.Context, store ports.ObjectStore, target ports.Location) ([]Source, error) {
	return ReadOthers(ctx, store, target, nil)
}

// ReadOthers is [ReadAll] without the sources of some ids, whose records it does not read.
func ReadOthers(
	ctx context.Context, store ports.ObjectStore, target ports.Location, except map[string]bool,
) ([]Source, error) {
	dir := target.Join(StateDir)
	newest, names := map[string]int{}, map[string]bool{}
	for o, err := range store.List(ctx, dir) {
		if err != nil {
			return nil, err
		}
		name := strings.TrimPrefix(o.Location.Path, dir.Path)
		names[name] = true
		if generation, err := strconv.Atoi(strings.TrimSuffix(path.Base(name), RecordSuffix)); err == nil {
			newest[path.Dir(name)] = max(newest[path.Dir(name)], generation)
		}
	}
	var sources []Source
	for id, generation := range newest {
		if except[id] {
			continue
		}
		sources = append(sources, Source{ID: id, Done: names[id+"/"+strconv.Itoa(generation)+DoneSuffix]})
	}
	err := parallel.Limit(len(sources), requestsAtOnce, func(i int) (err error) {
		sources[i].Record, err = Read(ctx, store, target, sources[i].ID, newest[sources[i].ID])
		return err
	})
	return sources, err
}

// ReplacedFiles returns the names of the data files in some sources' older records. Such a
// file is there only if its move landed after its source had been replaced.
func ReplacedFiles(
	ctx context.Context, store ports.ObjectStore, target ports.Location, sources []Source,
) (map[string]bool, error) {
	var mu sync.Mutex
	names := map[string]bool{}
	err := parallel.Limit(len(sources), requestsAtOnce, func(i int) error {
		for generation := 1; generation < sources[i].Generation; generation++ {
			old, err := Read(ctx, store, target, sources[i].ID, generation)
			if errors.Is(err, ports.ErrNotFound) { // a job can do without it
				continue
			} else if err != nil {
				return err
			}
			mu.Lock()
			for _, m := range old.DataFiles() {
				names[m.Final] = true
			}
			mu.Unlock()
		}
		return nil
	})
	return names, err
}
