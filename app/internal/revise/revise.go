// Package revise writes a lake's files again where they are, as encrypt and erase need.
// A [Task] says what becomes of each file. This package makes that count: in a directory
// by replacing a file only if it is unchanged, and in a table by a commit.
package revise

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/holonomy-go/holonomy/app/internal/datafile"
	"github.com/holonomy-go/holonomy/app/internal/jobstate"
	"github.com/holonomy-go/holonomy/app/internal/lake"
	"github.com/holonomy-go/holonomy/app/internal/parallel"
	"github.com/holonomy-go/holonomy/app/internal/rewrite"
	"github.com/holonomy-go/holonomy/app/internal/table"
	"github.com/holonomy-go/holonomy/app/internal/write"
	"github.com/holonomy-go/holonomy/ports"
)

const (
	filesAtOnce = 16
	// A file takes its size of roomBytes, up to mostRoom, so that only two large ones are rewritten at once.
	roomBytes, mostRoom = 64 << 20, 32 << 20
	// mostPasses bounds the chase after a job that goes on changing the dataset.
	mostPasses = 8
)

// A Revision is what is to become of a file.
type Revision struct {
	Plan write.Plan
	Drop []rewrite.Range
	// MayDropOthers is set if Drop may have more rows than were asked for. Such a file,
	// which no job has yet recorded, is deleted, so that its source is loaded again.
	MayDropOthers bool
	// HidesNothing is set if the old file may stay in a table's history.
	HidesNothing bool
}

// A Task is encrypting or erasing.
type Task interface {
	// Revise returns nil for a file that stays as it is. It is called concurrently.
	Revise(ctx context.Context, d *lake.Dataset, f *lake.File, opened *datafile.File) (*Revision, error)
	// HistoryMustGo reports whether a table's log may show what it must not, though no file does.
	HistoryMustGo(ctx context.Context, d *lake.Dataset) (bool, error)
}

// Options govern a [Run].
type Options struct {
	Finder lake.Finder
	Keys   datafile.Keys
	Task   Task
	// Operation and By go into a table's history.
	Operation string
	By        table.Author
	// Protects is set if a table is to keep encrypted what the new files encrypt, and no summary may show it.
	Protects bool
	DryRun   bool
	// Share of Shares is the part of the work to do. A table is never divided.
	Share, Shares int
	Progress      func(done, total int)
}

// A Change is a file that was rewritten or deleted, or that would be.
type Change struct {
	At                 ports.Location
	Bytes, RowsDropped int64
	KeyIDs             []string
}

// A Failure is a file or a dataset that was left as it is.
type Failure struct {
	At  ports.Location
	Err error
}

// A Result says what a run did, or would do.
type Result struct {
	Changed   []Change
	Unchanged int
	Failures  []Failure
	// Purged are the tables whose history is gone.
	Purged []ports.Location
	// OtherFiles are not Parquet, and were left alone.
	OtherFiles []ports.Location
}

// A run works on one dataset at a time, and on several of its files at once.
type run struct {
	Options
	room      *semaphore.Weighted
	progress  *parallel.Progress
	summaries []summary

	mu      sync.Mutex // guards the rest
	result  Result
	canSwap map[ports.Location]func() error // by a store's root
	// done has the files that need no more looking at, as long as they keep their roles.
	done map[visit]bool
	// lost has the files that a rival changed first, in this pass.
	lost []Failure
}

type visit struct {
	at   ports.Location
	role lake.Role
}

// Run goes on past a file or a dataset that fails. Its own error is only that of ctx.
func Run(ctx context.Context, root ports.Location, datasets []*lake.Dataset, opts Options) (*Result, error) {
	r := &run{
		Options: opts, room: semaphore.NewWeighted(roomBytes),
		done: map[visit]bool{}, canSwap: map[ports.Location]func() error{},
	}
	total := 0
	for _, d := range datasets {
		total += len(r.pending(d))
	}
	r.progress = parallel.NewProgress(total, func(done, _ int) {
		if opts.Progress != nil {
			opts.Progress(done, max(done, total))
		}
	})
	r.noteSummaries(ctx, datasets)
	uploads := r.watchUploads(ctx, root, datasets)
	for _, d := range datasets {
		if err := r.dataset(ctx, d); err != nil && ctx.Err() == nil {
			r.fail(d.Root, err)
		}
	}
	r.discardDead(ctx, uploads)
	if ctx.Err() == nil { // a writer may have begun one meanwhile, and been killed
		r.discardDead(ctx, r.watchUploads(ctx, root, datasets))
	}
	return &r.result, context.Cause(ctx)
}

// dataset looks again after each pass, since a job may have moved or merged files meanwhile.
func (r *run) dataset(ctx context.Context, d *lake.Dataset) (err error) {
	if d.IsTable() && !r.isMine(d.Root.Path) {
		return nil
	}
	if d.Err != nil { // each share reports it, since the others may not have met it
		return d.Err
	}
	h := &history{condemned: map[ports.Location]bool{}}
	for pass := 1; ; pass++ {
		changed := len(r.result.Changed)
		r.lost = nil
		if err := r.pass(ctx, d, h); err != nil {
			return err
		}
		isQuiet := pass > 1 && len(r.lost) == 0 && len(r.result.Changed) == changed
		if isQuiet || r.DryRun || pass == mostPasses {
			err := r.endHistory(ctx, d, h)
			if !errors.Is(err, ports.ErrChanged) || r.DryRun || pass == mostPasses {
				r.result.Failures = append(r.result.Failures, r.lost...)
				return err
			}
		}
		d, err = r.Finder.Again(ctx, d)
		if err != nil {
			return err
		}
	}
}

func (r *run) pass(ctx context.Context, d *lake.Dataset, h *history) error {
	if d.Table != nil {
		if err := d.Table.State.CheckWritable(); err != nil {
			return fmt.Errorf("the Delta table %s: %w", d.Root, err)
		}
	}
	var plain, live, old []*lake.File
	for _, f := range r.pending(d) {
		switch f.Role {
		case lake.Plain:
			plain = append(plain, f)
		case lake.Live:
			live = append(live, f)
		default:
			old = append(old, f)
		}
	}
	if err := r.replaceInTable(ctx, d, live, h); err != nil {
		return err
	}
	r.replaceInPlace(ctx, d, plain, h)
	r.judgeOld(ctx, d, old, h)
	return context.Cause(ctx)
}

func (r *run) pending(d *lake.Dataset) []*lake.File {
	return slices.DeleteFunc(slices.Clone(d.Files), func(f *lake.File) bool {
		unit := d.Root.Path
		if !d.IsTable() {
			unit += cmp.Or(jobstate.AttemptOf(f.Name), f.Name) // a job may move its file between two shares' listings
		}
		return r.done[visit{f.At, f.Role}] || !r.isMine(unit)
	})
}

func (r *run) isMine(unit string) bool {
	return r.Shares <= 1 || int(crc32.ChecksumIEEE([]byte(unit))%uint32(r.Shares)) == r.Share
}

// each works on files at once, and notes what became of those that fail.
func (r *run) each(ctx context.Context, files []*lake.File, work func(i int, f *lake.File) error) {
	_ = parallel.Limit(len(files), filesAtOnce, func(i int) error { // its only error is that of ctx
		f := files[i]
		room := roomFor(f)
		if err := r.room.Acquire(ctx, room); err != nil {
			return err
		}
		defer r.room.Release(room)
		err := parallel.Try(func() error { return work(i, f) })
		if ctx.Err() == nil {
			r.settle(f, err)
		}
		return ctx.Err()
	})
}

// roomFor doubles a remote file's share, since its upload holds parts in memory too.
func roomFor(f *lake.File) int64 {
	room := min(max(f.Size, 0), mostRoom)
	if f.At.Scheme != "file" {
		return 2 * room
	}
	return room
}

func (r *run) settle(f *lake.File, err error) {
	defer r.progress.Step()
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case errors.Is(err, ports.ErrChanged), errors.Is(err, ports.ErrNotFound):
		r.lost = append(r.lost, Failure{f.At, err})
		return
	case errors.Is(err, lake.ErrNotParquet) && !f.IsHidden():
		r.result.OtherFiles = append(r.result.OtherFiles, f.At)
	case err != nil && !errors.Is(err, lake.ErrNotParquet):
		r.result.Failures = append(r.result.Failures, Failure{f.At, err})
	}
	r.done[visit{f.At, f.Role}] = true
}

func (r *run) fail(at ports.Location, err error) {
	r.locked(func() { r.result.Failures = append(r.result.Failures, Failure{at, err}) })
}

func (r *run) locked(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do()
}

// A decision is an opened file, and its revision or nil.
type decision struct {
	*Revision
	opened *datafile.File
}

func (r *run) decide(ctx context.Context, d *lake.Dataset, f *lake.File) (next decision, err error) {
	object, err := f.Open(ctx, r.Finder.Objects)
	if err != nil {
		return next, err
	}
	next.opened, err = datafile.Open(ctx, object, r.Keys)
	if err != nil {
		return next, err
	}
	next.Revision, err = r.Task.Revise(ctx, d, f, next.opened)
	if err != nil || next.Revision != nil {
		return next, err
	}
	if r.Protects && next.opened.Footer.Signed { // a summary may be older than the file's encryption
		if err := r.removeSummariesOf(f); err != nil {
			return next, err
		}
	}
	if f.Role == lake.Plain || f.Role == lake.Live {
		r.locked(func() { r.result.Unchanged++ })
	}
	return next, nil
}

func (d decision) change() Change {
	c := Change{At: d.opened.Location, Bytes: d.opened.Size, KeyIDs: d.Plan.KeyIDs()}
	for _, rows := range d.Drop {
		c.RowsDropped += rows.End - rows.Start
	}
	return c
}

func (r *run) write(ctx context.Context, d decision, to write.Place) (write.Written, error) {
	return rewrite.File(ctx, rewrite.Request{Source: d.opened, Keys: r.Keys, Plan: d.Plan, Drop: d.Drop, Place: to})
}
