package batch

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/ports"
)

// feedRoot stands for the Source of a job that has Feeds. State knows each by its name below it.
const feedRoot = "feed://go/"

// withFeedSource gives a job that has Feeds the Source that stands for them.
func (j Job) withFeedSource() (Job, error) {
	if j.Feeds == nil && j.Source == "" {
		return j, ports.Errorf(ports.ErrInvalid,
			"a job needs a Source or Feeds; if there is nothing to load, make Feeds empty and not nil")
	}
	if j.Feeds == nil {
		return j, nil
	}
	if j.Source != "" && j.Source != feedRoot {
		return j, ports.Errorf(ports.ErrInvalid, "a job has a Source or Feeds; make two jobs of it")
	}
	j.Source = feedRoot
	return j, nil
}

// feedSizes is as [dataset.sources]. Nothing tells a feed's size, so its share of memory starts small.
func (j Job) feedSizes() (map[string]int64, error) {
	sizes := map[string]int64{}
	for _, f := range j.Feeds {
		if err := checkFeed(f); err != nil {
			return nil, err
		}
		if _, isTaken := sizes[feedRoot+f.Name]; isTaken {
			return nil, ports.Errorf(ports.ErrInvalid, "two feeds are named %q; give each a name of its own", f.Name)
		}
		sizes[feedRoot+f.Name] = 0
	}
	return sizes, nil
}

// checkFeed refuses one that a rerun could not know again.
func checkFeed(f app.Feed) error {
	if at, err := ports.ParseLocation(feedRoot+f.Name, ""); err != nil || at.IsDir() {
		return ports.Errorf(ports.ErrInvalid, "%q cannot name a feed; name it as a file, such as orders/2026", f.Name)
	}
	if f.Version == "" || f.Open == nil {
		return ports.Errorf(ports.ErrInvalid,
			"feed %q needs an Open function, and a Version that changes whenever its rows do", f.Name)
	}
	return nil
}

// feedAt returns nil if a location is that of none of the job's Feeds.
func (j Job) feedAt(at ports.Location) *app.Feed {
	name, isFeed := strings.CutPrefix(at.String(), feedRoot)
	i := slices.IndexFunc(j.Feeds, func(f app.Feed) bool { return f.Name == name })
	if !isFeed || i < 0 {
		return nil
	}
	return &j.Feeds[i]
}

// describeFeed is as [unit.describe], with a hash of the name and the version in place of the content's.
func (u *unit) describeFeed(last *record) (*record, error) {
	feed := u.job.feedAt(u.source)
	if feed == nil {
		return nil, ports.Errorf(ports.ErrNotFound, "%s is not among the job's feeds", u.source)
	}
	if err := checkFeed(*feed); err != nil {
		return nil, err
	}
	// Two jobs' versions say nothing of each other's rows, which would be skipped or replaced.
	if last != nil && !last.Unloaded && last.Job != u.job.Name {
		return nil, ports.Errorf(ports.ErrInvalid, "job %q has loaded a feed named %q into this target; give this "+
			"feed another name to add its rows or, if it is the same feed, give this job that name",
			last.Job, feed.Name)
	}
	sum := sha256.Sum256([]byte(feed.Name + "\x00" + feed.Version))
	next := &record{
		Format: 1, Generation: 1, Job: u.job.Name, Source: u.source.String(), SourceAt: u.source.String(),
		TargetAt: u.target.String(), Version: feed.Version, SHA256: hex.EncodeToString(sum[:]), Files: []move{},
	}
	if last != nil {
		next.Generation += last.Generation
	}
	return next, nil
}

// noteGained counts as read the rows that the source had, and not those that a transform made of them.
func (o *Outcome) noteGained(rows int64) {
	o.RowsRead -= rows
	o.RowsAdded = max(0, rows)
	o.RowsDropped = max(0, -rows)
}
