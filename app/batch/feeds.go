package batch

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/ports"
)

// feedRoot stands for the Source of a job that has Feeds. State knows each by its name below it.
const feedRoot = "feed://go/"

// withFeedSource refuses Feeds that a rerun could not tell apart, or tell from their earlier selves.
func (j Job) withFeedSource() (Job, error) {
	if j.Feeds == nil {
		return j, nil
	}
	if j.Source != "" {
		return j, ports.Errorf(ports.ErrInvalid, "a job has a Source or Feeds; make two jobs of it")
	}
	seen := make(map[string]bool, len(j.Feeds))
	for _, f := range j.Feeds {
		at, err := ports.ParseLocation(feedRoot+f.Name, "")
		switch {
		case err != nil || at.IsDir():
			return j, ports.Errorf(ports.ErrInvalid, "%q cannot name a feed; name it as a file, such as orders/2026-03-01",
				f.Name)
		case f.Version == "" || f.Open == nil:
			return j, ports.Errorf(ports.ErrInvalid,
				"feed %q needs an Open function, and a Version that changes whenever its rows do", f.Name)
		case seen[f.Name]:
			return j, ports.Errorf(ports.ErrInvalid, "two feeds are named %q; give each a name of its own", f.Name)
		}
		seen[f.Name] = true
	}
	j.Source = feedRoot
	return j, nil
}

// feedSizes is as [dataset.sources]. Nothing tells a feed's size, so its share of memory starts small.
func (j Job) feedSizes() map[string]int64 {
	sizes := map[string]int64{}
	for _, f := range j.Feeds {
		sizes[feedRoot+f.Name] = 0
	}
	return sizes
}

// feedAt returns nil if a location is that of none of the job's Feeds.
func (j Job) feedAt(at ports.Location) *app.Feed {
	uri := at.String()
	if i := slices.IndexFunc(j.Feeds, func(f app.Feed) bool { return feedRoot+f.Name == uri }); i >= 0 {
		return &j.Feeds[i]
	}
	return nil
}

// describeFeed is as [unit.describe], with a hash of the name and the version in place of the content's.
func (u *unit) describeFeed(last *record) (*record, error) {
	feed := u.job.feedAt(u.source)
	if feed == nil {
		return nil, ports.Errorf(ports.ErrNotFound, "%s is not among the job's feeds", u.source)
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
