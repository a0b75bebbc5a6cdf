package batch

import (
	"context"
	"errors"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/holonomy-go/holonomy/domain/partition"
	"github.com/holonomy-go/holonomy/ports"
)

// partName matches what a job publishes, and gives the prefix of the id, the
// generation, and the number that a data file has and a quarantine file has not.
var partName = regexp.MustCompile(`^(?:[^/]*=[^/]*/)*part-([0-9a-f]{8})-([0-9]+)-[a-z2-7]{12}(-[0-9]+)?\.parquet$`)

// partFiles are the files that jobs have published below a directory, by the prefix of their source's id.
type partFiles map[string][]partFile

type partFile struct {
	name       string
	generation int
	isData     bool
}

// published returns the files below dir that may be the source's, as they were at some time in this run.
func (u *unit) published(ctx context.Context, dir ports.Location) ([]partFile, error) {
	files, err := u.loader.listings.get(dir, func() (partFiles, error) {
		names, err := u.list(ctx, dir)
		return findPartFiles(names), err
	})
	return files[u.id[:prefixDigits]], err
}

// findPartFiles leaves out any other job's target that lies in the directory.
func findPartFiles(names map[string]bool) partFiles {
	targets := map[string]bool{}
	for name := range names {
		if dir, _, found := strings.Cut(name, "/"+ownDir); found {
			targets[dir] = true
		}
	}
	files := partFiles{}
	for name := range names {
		match := partName.FindStringSubmatch(name)
		if match == nil || partition.Hidden(name) {
			continue
		}
		dir := path.Dir(name)
		for dir != "." && !targets[dir] {
			dir = path.Dir(dir)
		}
		if generation, err := strconv.Atoi(match[2]); err == nil && dir == "." {
			files[match[1]] = append(files[match[1]], partFile{name, generation, match[3] != ""})
		}
	}
	return files
}

// verify compares a finished record with what is there. It removes the source's stray files,
// and returns a [missingFile] if a data file is gone. It goes by names, since a file may be
// rewritten in place, and does not miss a quarantine file, which people clear away.
func (u *unit) verify(ctx context.Context, r *record) error {
	files, err := u.published(ctx, u.target)
	if err != nil {
		return err
	}
	if err := u.removeStrayData(ctx, r, files); err != nil {
		return err
	}
	if err := u.removeStrayBadRows(ctx, r); err != nil {
		return err
	}
	err = u.checkPresent(ctx, r, files)
	if _, isMissing := errors.AsType[missingFile](err); isMissing {
		return u.unlessSuperseded(ctx, r, err)
	}
	return err
}

// checkPresent returns a [missingFile] if one of a record's data files is gone. It changes nothing.
func (u *unit) checkPresent(ctx context.Context, r *record, files []partFile) error {
	listed := map[string]bool{}
	for _, f := range files {
		listed[f.name] = true
	}
	for _, m := range r.DataFiles() {
		if listed[m.Final] {
			continue
		}
		at := u.target.Join(m.Final)
		_, _, err := u.store.ReadTail(ctx, at, 1) // it may be newer than the listing
		if errors.Is(err, ports.ErrNotFound) {
			return missingFile{at}
		} else if err != nil {
			return err
		}
	}
	return nil
}

// removeStrayData is safe with an old listing: a file is published only once its
// record is made, so one that is not in its generation's record never will be.
func (u *unit) removeStrayData(ctx context.Context, r *record, files []partFile) error {
	wanted := map[string]bool{} // by base name, since a link can give a file a second directory
	for _, m := range r.Files {
		wanted[path.Base(m.Final)] = true
	}
	strays := slices.DeleteFunc(slices.Clone(files), func(f partFile) bool {
		return !f.isData || f.generation > r.Generation || wanted[path.Base(f.name)]
	})
	if len(strays) == 0 {
		return nil
	}
	others, err := u.filesOfOtherSources(ctx)
	if err != nil {
		return err
	}
	for _, f := range strays {
		if others[path.Base(f.name)] {
			continue
		}
		if err := u.store.Delete(ctx, u.target.Join(f.name)); err != nil {
			return err
		}
	}
	return nil
}

// filesOfOtherSources returns the base names in every record of the sources whose ids begin as this one's does.
func (u *unit) filesOfOtherSources(ctx context.Context) (map[string]bool, error) {
	names, err := u.list(ctx, u.target.Join(stateDir))
	if err != nil {
		return nil, err
	}
	files := map[string]bool{}
	for name := range names {
		id, base, _ := strings.Cut(name, "/")
		generation, err := strconv.Atoi(strings.TrimSuffix(base, recordSuffix))
		if id == u.id || !strings.HasPrefix(id, u.id[:prefixDigits]) || err != nil {
			continue
		}
		r, err := u.readRecord(ctx, id, generation)
		if err != nil {
			return nil, err
		}
		for _, m := range r.Files {
			files[path.Base(m.Final)] = true
		}
	}
	return files, nil
}

// removeStrayBadRows takes only what an earlier record names, since other targets may share the quarantine.
func (u *unit) removeStrayBadRows(ctx context.Context, r *record) error {
	if u.quarantine == nil || r.Generation == 1 {
		return nil
	}
	files, err := u.published(ctx, *u.quarantine)
	if err != nil {
		return err
	}
	store, err := u.engine.Store(*u.quarantine)
	if err != nil {
		return err
	}
	for _, f := range files {
		if f.isData {
			continue
		}
		isStray, err := u.isOfEarlierLoad(ctx, f, r)
		if err != nil {
			return err
		}
		if isStray {
			if err := store.Delete(ctx, u.quarantine.Join(f.name)); err != nil {
				return err
			}
		}
	}
	return nil
}

// isOfEarlierLoad reports whether a record of the source from before r names a file.
func (u *unit) isOfEarlierLoad(ctx context.Context, f partFile, r *record) (bool, error) {
	if f.generation < 1 || f.generation >= r.Generation {
		return false, nil
	}
	old, err := u.readRecord(ctx, u.id, f.generation)
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(old.Files, func(m move) bool { return m.Final == f.name }), nil
}
