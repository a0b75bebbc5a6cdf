package delta

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/holonomy-go/holonomy/app/internal/objects"
	"github.com/holonomy-go/holonomy/app/internal/parallel"
	"github.com/holonomy-go/holonomy/ports"
)

// Dir is the log's directory, below the table's.
const Dir = "_delta_log/"

// These bound the memory that a log can ask for.
const (
	maxCommitBytes = 512 << 20
	// maxActions is for one commit, or one checkpoint.
	maxActions = 5_000_000
	// Up to commitsAtOnce commits are read ahead, but one over smallCommitBytes waits for its turn.
	commitsAtOnce    = 32
	smallCommitBytes = 1 << 20
)

// A Log is the log of the table at Root, if there is one. It is safe for concurrent use.
type Log struct {
	Objects *objects.Client
	// Root ends with a slash.
	Root ports.Location
}

func (l *Log) commitAt(version int64) ports.Location {
	return l.Root.Join(fmt.Sprintf("%s%020d.json", Dir, version))
}

func (l *Log) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the Delta table %s: %w", l.Root, err)
}

// A Listing is what the log's directory holds. It is the only way in which we find
// a checkpoint, so _last_checkpoint may be stale or missing.
type Listing struct {
	// Commits has each commit's time of change, by version.
	Commits map[int64]time.Time
	// Files has every file that belongs to a version: checksums and parts of checkpoints too.
	Files []VersionedFile

	newest      int64
	checkpoints []checkpoint // those that are complete, newest first
	hasV2       bool
}

// A VersionedFile is a file of the log, and the first version that it tells of.
type VersionedFile struct {
	Version int64
	At      ports.Location
}

type checkpoint struct {
	version int64
	parts   []ports.Location
}

var (
	logName  = regexp.MustCompile(`^\.?(\d{20})\.([^/]+)$`)
	partName = regexp.MustCompile(`^checkpoint\.(\d{10})\.(\d{10})\.parquet$`)
	v2Name   = regexp.MustCompile(`^checkpoint\.[^.]+\.(json|parquet)$`)
)

// List finds the log's files. If there is no table, the Listing is empty.
func (l *Log) List(ctx context.Context) (*Listing, error) {
	dir := l.Root.Join(Dir)
	store, err := l.Objects.Store(dir)
	if err != nil {
		return nil, err
	}
	found := &Listing{Commits: map[int64]time.Time{}, newest: -1}
	parts := map[[2]int64][]ports.Location{} // by version, and the number of parts
	for o, err := range store.List(ctx, dir) {
		if err != nil {
			return nil, err
		}
		name := strings.TrimPrefix(o.Location.Path, dir.Path)
		match := logName.FindStringSubmatch(name)
		if match == nil {
			continue
		}
		version, err := strconv.ParseInt(match[1], 10, 63)
		if err != nil {
			continue
		}
		at, kind := dir.Join(name), match[2]
		found.Files = append(found.Files, VersionedFile{version, at})
		part := partName.FindStringSubmatch(kind)
		switch {
		case name[0] == '.': // Hadoop's checksum
		case kind == "json":
			found.Commits[version] = o.Modified
			found.newest = max(found.newest, version)
		case kind == "checkpoint.parquet":
			parts[[2]int64{version, 1}] = []ports.Location{at}
		case part != nil && part[1] != "0000000000" && part[1] <= part[2]:
			count, _ := strconv.ParseInt(part[2], 10, 64) // ten digits fit
			parts[[2]int64{version, count}] = append(parts[[2]int64{version, count}], at)
		case v2Name.MatchString(kind):
			found.hasV2 = true
		}
	}
	for key, names := range parts {
		if int64(len(names)) == key[1] {
			found.checkpoints = append(found.checkpoints, checkpoint{key[0], names})
			found.newest = max(found.newest, key[0])
		}
	}
	slices.SortFunc(found.checkpoints, func(a, b checkpoint) int { return cmp.Compare(b.version, a.version) })
	return found, nil
}

// IsTable reports whether there is a log.
func (n *Listing) IsTable() bool { return len(n.Files) > 0 }

// Options govern [Log.Load].
type Options struct {
	// Version is the newest by default.
	Version *int64
	// FilesOnly leaves out of a checkpoint what only a writer needs.
	FilesOnly bool
}

// errGone means that a file of the log is not there.
var errGone = errors.New("is not in its log")

// Load lists the log and reads it. If there is no table, the State does not exist.
func (l *Log) Load(ctx context.Context, opts Options) (*State, error) {
	listing, err := l.List(ctx)
	if err != nil {
		return nil, err
	}
	s, err := l.loadListed(ctx, listing, opts)
	if !errors.Is(err, errGone) {
		return s, l.wrap(err)
	}
	// Old files may have been cleaned away since they were listed.
	listing, err = l.List(ctx)
	if err != nil {
		return nil, err
	}
	s, err = l.loadListed(ctx, listing, opts)
	return s, l.wrap(err)
}

func (l *Log) loadListed(ctx context.Context, listing *Listing, opts Options) (*State, error) {
	if !listing.IsTable() {
		return newState(), nil
	}
	version := listing.newest
	if opts.Version != nil {
		version = *opts.Version
		if version < 0 || version > listing.newest {
			return nil, ports.Errorf(ports.ErrInvalid, "it has no version %d; its newest is %d", version,
				listing.newest)
		}
	}
	s, err := l.startFrom(ctx, listing, version, opts)
	if err != nil {
		return nil, err
	}
	if err := l.replay(ctx, s, version); err != nil {
		return nil, err
	}
	return s, l.check(s)
}

// startFrom returns the newest checkpoint that can be read, or else the state before the first commit.
func (l *Log) startFrom(ctx context.Context, listing *Listing, version int64, opts Options) (*State, error) {
	var failure error
	for _, c := range listing.checkpoints {
		if c.version > version {
			continue
		}
		s, err := l.newCheckpointReader(opts.FilesOnly).read(ctx, c)
		if !errors.Is(err, ports.ErrCorrupt) && !errors.Is(err, errV2Checkpoint) {
			return s, err
		}
		failure = cmp.Or(failure, err)
	}
	_, hasFirst := listing.Commits[0]
	switch {
	case hasFirst:
		return newState(), nil
	case failure != nil:
		return nil, failure
	case listing.hasV2:
		return nil, errV2Checkpoint
	case len(listing.checkpoints) > 0:
		return nil, ports.Errorf(ports.ErrNotFound, "version %d is no longer in its log, whose oldest is %d",
			version, listing.checkpoints[len(listing.checkpoints)-1].version)
	}
	return nil, damaged("version 0 %w, and there is no checkpoint", errGone)
}

// replay goes by numbers and not by the listing, which may have missed a commit that was made meanwhile.
func (l *Log) replay(ctx context.Context, s *State, version int64) error {
	for commit, err := range l.commits(ctx, s.Version+1, version, 1) {
		if err != nil {
			return err
		}
		l.advance(s, commit)
	}
	return nil
}

func (l *Log) advance(s *State, commit Commit) {
	l.apply(s, commit.Actions)
	s.Version++
	s.latest = commit.anchor
	s.anchor = cmp.Or(s.anchor, s.latest)
}

// A Commit is one version's changes.
type Commit struct {
	Version int64
	Actions []Action
	// Time is the one in its Info, or else its file's.
	Time time.Time

	anchor anchor
}

// commits yields those from first to last, in steps of 1 or -1.
func (l *Log) commits(ctx context.Context, first, last, step int64) iter.Seq2[Commit, error] {
	versions := func(context.Context) iter.Seq2[int64, error] {
		return func(yield func(int64, error) bool) {
			for v := first; (last-v)*step >= 0; v += step {
				if !yield(v, nil) {
					return
				}
			}
		}
	}
	readAhead := func(ctx context.Context, version int64) (take func() (Commit, error), err error) {
		o, err := l.openCommit(ctx, version)
		if err != nil {
			return nil, err
		}
		if o.Size > smallCommitBytes {
			return func() (Commit, error) { return l.commitIn(ctx, o, version) }, nil
		}
		commit, err := l.commitIn(ctx, o, version)
		return func() (Commit, error) { return commit, nil }, err
	}
	return func(yield func(Commit, error) bool) {
		for take, err := range parallel.Ahead(ctx, commitsAtOnce, versions, readAhead) {
			var commit Commit
			if err == nil {
				commit, err = take()
			}
			if !yield(commit, err) || err != nil {
				return
			}
		}
	}
}

// History yields the commits that are still in the log, newest first, from a version on.
func (l *Log) History(ctx context.Context, from int64) iter.Seq2[Commit, error] {
	return func(yield func(Commit, error) bool) {
		for commit, err := range l.commits(ctx, from, 0, -1) {
			if errors.Is(err, errGone) || !yield(commit, l.wrap(err)) {
				return
			}
		}
	}
}

func (l *Log) readCommit(ctx context.Context, version int64) (Commit, error) {
	o, err := l.openCommit(ctx, version)
	if err != nil {
		return Commit{}, err
	}
	return l.commitIn(ctx, o, version)
}

func (l *Log) openCommit(ctx context.Context, version int64) (*objects.Object, error) {
	o, err := l.Objects.Open(ctx, l.commitAt(version))
	if errors.Is(err, ports.ErrNotFound) {
		return nil, damaged("version %d %w", version, errGone)
	}
	return o, err
}

func (l *Log) commitIn(ctx context.Context, o *objects.Object, version int64) (Commit, error) {
	if o.Size > maxCommitBytes {
		return Commit{}, unsupported("version %d is larger than the limit of %d MiB", version, maxCommitBytes>>20)
	}
	actions, err := parseCommit(o.NewReader(ctx), maxActions)
	if err != nil {
		return Commit{}, fmt.Errorf("version %d: %w", version, err)
	}
	commit := Commit{Version: version, Actions: actions, Time: o.Modified, anchor: l.anchorOfCommit(version, o.Tail)}
	if at := InfoOf(actions).Timestamp; at > 0 {
		commit.Time = time.UnixMilli(at)
	}
	return commit, nil
}

// Refresh brings a state that was loaded in full up to the newest version.
func (l *Log) Refresh(ctx context.Context, s *State) error {
	for s.Exists() {
		commit, err := l.readCommit(ctx, s.Version+1)
		if errors.Is(err, errGone) {
			break
		} else if err != nil {
			return l.wrap(err)
		}
		l.advance(s, commit)
	}
	anchored, err := l.moveAnchor(ctx, s)
	if err != nil {
		return err
	}
	if anchored {
		return l.wrap(l.check(s))
	}
	loaded, err := l.Load(ctx, Options{})
	if err != nil {
		return err
	}
	*s = *loaded
	_, err = l.moveAnchor(ctx, s)
	return err
}
