package jobstate

import (
	"context"
	"path"
	"strconv"
	"strings"

	"github.com/holonomy-go/holonomy/app/internal/parallel"
	"github.com/holonomy-go/holonomy/ports"
)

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
		sources = append(sources, Source{ID: id, Done: names[id+"/"+strconv.Itoa(generation)+DoneSuffix]})
	}
	const requestsAtOnce = 32
	err := parallel.Limit(len(sources), requestsAtOnce, func(i int) (err error) {
		sources[i].Record, err = Read(ctx, store, target, sources[i].ID, newest[sources[i].ID])
		return err
	})
	return sources, err
}
