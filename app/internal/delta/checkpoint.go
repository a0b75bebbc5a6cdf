package delta

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/holonomy-go/holonomy/app/internal/datafile"
	"github.com/holonomy-go/holonomy/app/internal/objects"
	"github.com/holonomy-go/holonomy/app/internal/parquet"
	"github.com/holonomy-go/holonomy/app/internal/parquet/compress"
	"github.com/holonomy-go/holonomy/app/internal/schema"
	"github.com/holonomy-go/holonomy/app/internal/write"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/internal/access"
	"github.com/holonomy-go/holonomy/ports"
)

const (
	// maxCheckpointBytes bounds what a small, well-compressed file can unpack to.
	maxCheckpointBytes = 4 << 30
	// TombstoneLife is how long a checkpoint remembers a removed file.
	TombstoneLife = 30 * 24 * time.Hour
)

var errV2Checkpoint = lacking("reading", "v2Checkpoint")

// A checkpointReader turns one checkpoint into a state.
type checkpointReader struct {
	log                 *Log
	filesOnly           bool
	state               *State
	rowsLeft, bytesLeft int64
}

func (l *Log) newCheckpointReader(filesOnly bool) *checkpointReader {
	return &checkpointReader{
		log: l, filesOnly: filesOnly, state: newState(), rowsLeft: maxActions, bytesLeft: maxCheckpointBytes,
	}
}

func (r *checkpointReader) read(ctx context.Context, c checkpoint) (*State, error) {
	for _, at := range c.parts {
		o, err := r.log.Objects.Open(ctx, at)
		if errors.Is(err, ports.ErrNotFound) {
			return nil, damaged("the checkpoint of version %d %w", c.version, errGone)
		} else if err != nil {
			return nil, err
		}
		f, err := datafile.Open(ctx, o, nil)
		if err != nil {
			return nil, err
		}
		for group := range f.Footer.Groups() {
			if err := r.readGroup(ctx, f, group); err != nil {
				return nil, f.Wrap(err)
			}
		}
	}
	if !r.state.isComplete() {
		return nil, damaged("the checkpoint of version %d has no protocol or no schema", c.version)
	}
	r.state.Version = c.version
	r.state.anchor = anchor{at: c.parts[0]}
	r.state.latest = r.state.anchor
	return r.state, nil
}

func (r *checkpointReader) wants(leaf contract.Path) bool {
	onlyForWriters := slices.Contains([]string{"remove", "txn", "domainMetadata"}, leaf[0])
	return hasField(reflect.TypeFor[Action](), leaf) && (!onlyForWriters || !r.filesOnly)
}

func (r *checkpointReader) readGroup(ctx context.Context, f *datafile.File, group int) error {
	r.rowsLeft -= f.Footer.GroupRows(group)
	if r.rowsLeft < 0 {
		return unsupported("its checkpoint has more than the limit of %d actions", maxActions)
	}
	var chunks []*parquet.Chunk
	for i, leaf := range f.Footer.Leaves {
		if !r.wants(leaf.Path) {
			continue
		}
		chunk, err := f.Footer.Chunk(group, i, nil)
		if err != nil {
			return err
		}
		chunks = append(chunks, chunk)
	}
	const fetchedAtOnce = 48 << 20
	if err := f.Fetch(ctx, chunks, fetchedAtOnce); err != nil {
		return err
	}
	batches := f.Decode(ctx, group, chunks, memory.DefaultAllocator)
	defer batches.Close()
	return datafile.EachBatch(ctx, batches, r.add)
}

func (r *checkpointReader) add(batch arrow.RecordBatch) error {
	for _, column := range batch.Columns() {
		r.bytesLeft -= int64(column.Data().SizeInBytes())
	}
	if r.bytesLeft < 0 {
		return unsupported("its checkpoint unpacks to more than the limit of %d GiB", maxCheckpointBytes>>30)
	}
	actions, err := actionsOf(batch)
	if err != nil {
		return err
	}
	for _, a := range actions {
		switch {
		case a.Sidecar != nil:
			return errV2Checkpoint
		case a.lacksPath():
			return damaged("one of its actions names no file")
		}
		r.log.put(r.state, a)
	}
	return nil
}

// CheckpointIsDue follows the table's delta.checkpointInterval, or else every tenth version.
func (s *State) CheckpointIsDue() bool {
	interval, err := strconv.ParseInt(s.Metadata.Configuration["delta.checkpointInterval"], 10, 64)
	if err != nil || interval < 1 {
		interval = 10
	}
	return s.Version > 0 && s.Version%interval == 0
}

// Checkpoint writes a state that was loaded in full, and points _last_checkpoint at it.
func (l *Log) Checkpoint(ctx context.Context, s *State, now time.Time) error {
	at := l.Root.Join(fmt.Sprintf("%s%020d.checkpoint.parquet", Dir, s.Version))
	store, err := l.Objects.Store(at)
	if err != nil {
		return err
	}
	actions := s.actions(now.Add(-TombstoneLife))
	if err := writeActions(ctx, write.Place{Store: store, At: at}, actions); err != nil {
		return l.wrap(fmt.Errorf("writing a checkpoint: %w", err))
	}
	if isStray, err := l.removeIfStray(ctx, s, at); isStray || err != nil {
		return l.wrap(err)
	}
	pointer, _ := json.Marshal(map[string]int64{"version": s.Version, "size": int64(len(actions))})
	return objects.Put(ctx, store, l.Root.Join(Dir+"_last_checkpoint"), pointer, ports.CreateOptions{})
}

// actions returns all that a checkpoint holds.
func (s *State) actions(oldestTombstone time.Time) []Action {
	actions := []Action{{Protocol: &s.Protocol}, {Metadata: &s.Metadata}}
	for _, name := range slices.Sorted(maps.Keys(s.Domains)) {
		actions = append(actions, Action{Domain: &Domain{Name: name, Configuration: s.Domains[name]}})
	}
	for _, id := range slices.Sorted(maps.Keys(s.txns)) {
		actions = append(actions, Action{Txn: s.txns[id]})
	}
	for _, name := range slices.Sorted(maps.Keys(s.Files)) {
		add := *s.Files[name]
		add.DataChange = false
		actions = append(actions, Action{Add: &add})
	}
	for _, name := range slices.Sorted(maps.Keys(s.Tombstones)) {
		remove := *s.Tombstones[name]
		remove.DataChange = false
		if remove.DeletionTimestamp != nil && *remove.DeletionTimestamp >= oldestTombstone.UnixMilli() {
			actions = append(actions, Action{Remove: &remove})
		}
	}
	return actions
}

func writeActions(ctx context.Context, place write.Place, actions []Action) error {
	columns := columnsOf(reflect.TypeFor[Action]())
	codec, _ := compress.Named("snappy")
	plan := write.Plan{
		Protection: access.Protection{Contract: &contract.Contract{Name: "checkpoint", Columns: columns}},
		Codec:      codec, RowGroupBytes: 32 << 20, Stop: func(error) {},
		NoDeltas: true, // every reader of the table must read this file
	}
	file, err := write.Create(ctx, plan, place)
	if err != nil {
		return err
	}
	builder := array.NewRecordBuilder(memory.DefaultAllocator, schema.Arrow(columns))
	defer builder.Release()
	const rowsAtOnce = 4096
	for some := range slices.Chunk(actions, rowsAtOnce) {
		for _, a := range some {
			appendFields(builder.Fields(), reflect.ValueOf(a))
		}
		batch := builder.NewRecordBatch()
		err := file.Write(batch)
		batch.Release()
		if err != nil {
			return errors.Join(err, file.Abort())
		}
	}
	if _, err := file.Commit(); err != nil {
		return errors.Join(err, file.Abort())
	}
	return nil
}
