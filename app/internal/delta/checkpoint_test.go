package delta

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/holonomy-go/holonomy/ports"
)

const classic = "checkpoint.parquet"

func TestACheckpointStandsForTheCommitsUpToIt(t *testing.T) {
	for _, pointer := range []string{"", `{"version": 2}`, `{"version": 1}`, `{"version": 99, "parts": 3}`, `{"ver`} {
		l := fourVersions(t)
		l.putCheckpoint(1, classic, creation+add("a")+add("b"))
		l.putCheckpoint(2, classic, creation+add("b")+remove("a"))
		if pointer != "" {
			l.put("_last_checkpoint", pointer)
		}
		l.expect(at(0), "0: a")
		l.deleteCommits(0, 1, 2)
		l.expect(nil, "3: b c")
		l.expect(at(1), "1: a b")
		l.expectRefusal(at(0), ports.ErrNotFound, "version 0 is no longer in its log, whose oldest is 1")
		l.deleteCommits(3)
		l.expect(nil, "2: b")
	}
}

func TestACheckpointInParts(t *testing.T) {
	l := newLog(t)
	l.putCheckpoint(7, partKind(1, 3), add("a"))
	l.putCheckpoint(7, partKind(2, 3), add("b")+plainMetadata)
	l.putCheckpoint(7, partKind(1, 2), add("a")+add("b"))
	l.expectRefusal(nil, ports.ErrCorrupt, "there is no checkpoint")
	l.putCheckpoint(7, partKind(3, 3), plainProtocol+add("c"))
	l.expect(nil, "7: a b c")
}

func TestAnIncompleteCheckpointIsPassedOver(t *testing.T) {
	for _, parts := range [][]int{{1}, {2}, {0, 1}, {1, 3}} {
		l := fourVersions(t)
		for _, part := range parts {
			l.putCheckpoint(3, partKind(part, 2), creation+add("b"))
		}
		l.expect(nil, "3: b c")
	}
}

func TestADamagedCheckpointIsPassedOver(t *testing.T) {
	for name, damage := range map[string]func(whole string) string{
		"empty":     func(string) string { return "" },
		"cut short": func(whole string) string { return whole[:len(whole)/2] },
		"altered":   func(whole string) string { return strings.Replace(whole, "unusual", "unusuaI", 1) },
	} {
		t.Run(name, func(t *testing.T) {
			l := newLog(t, creation+add("unusual"), add("b"))
			l.putCheckpoint(1, classic, creation+add("unusual")+add("b"))
			l.put(fileOf(1, classic), damage(string(must(os.ReadFile(l.path(fileOf(1, classic)))))))
			l.expect(nil, "1: b unusual")
			l.deleteCommits(0)
			l.expectRefusal(nil, ports.ErrCorrupt, fileOf(1, classic))
		})
	}
}

func TestACheckpointWithNoSchemaIsDamaged(t *testing.T) {
	l := newLog(t, creation+add("a"), add("b"), creation)
	l.putCheckpoint(1, classic, add("b"))
	l.expect(nil, "2: a b")
}

// The two differ in their deletion vectors, after a restore to before the vector.
func TestATombstoneInACheckpointTakesNoFileAway(t *testing.T) {
	l := newLog(t)
	l.putCheckpoint(4, partKind(1, 2), creation+add("a"))
	l.putCheckpoint(4, partKind(2, 2), remove("a")+remove("b"))
	l.expect(nil, "4: a")
	if tombstones := l.load().Tombstones; len(tombstones) != 1 || tombstones["b"] == nil {
		t.Errorf("got the tombstones %v", tombstones)
	}
}

func TestTheLimitsOfACheckpointCountAllItsParts(t *testing.T) {
	l := newLog(t)
	long := strings.Repeat("a", 100_000) // which takes little room in a file
	l.putCheckpoint(1, partKind(1, 2), creation+add(long+"1"))
	l.putCheckpoint(1, partKind(2, 2), add(long+"2"))
	read := func(rows, bytes int64) error {
		r := l.newCheckpointReader(true)
		r.rowsLeft, r.bytesLeft = rows, bytes
		_, err := r.read(t.Context(), must(l.List(t.Context())).checkpoints[0])
		return err
	}
	if err := read(4, 1<<20); err != nil {
		t.Error(err)
	}
	expectError(t, read(3, 1<<20), errors.ErrUnsupported, "actions")
	expectError(t, read(4, 199_000), errors.ErrUnsupported, "unpacks to more")
}

func column(name string, t arrow.DataType) arrow.Field {
	return arrow.Field{Name: name, Type: t, Nullable: true}
}

var (
	stringType = arrow.BinaryTypes.String
	// theirColumns are in another order than ours, and have fields that we do not know.
	theirColumns = arrow.NewSchema([]arrow.Field{
		column("sidecar", arrow.StructOf(column("path", stringType))),
		column("add", arrow.StructOf(
			column("size", arrow.PrimitiveTypes.Int64), column("path", stringType),
			column("partitionValues", arrow.MapOf(stringType, stringType)),
			column("stats_parsed", arrow.StructOf(column("numRecords", arrow.PrimitiveTypes.Float64))),
			column("deletionVector", arrow.StructOf(column("storageType", stringType))),
		)),
		column("metaData", arrow.StructOf(column("schemaString", stringType))),
		column("protocol", arrow.StructOf(
			column("minReaderVersion", arrow.PrimitiveTypes.Int64), column("readerFeatures", arrow.ListOf(stringType)),
		)),
	}, nil)
	theirCreation = `{"protocol": {"minReaderVersion": 1}} {"metaData": {"schemaString": "s"}}`
)

// theirCheckpoint is written by another Parquet library.
func theirCheckpoint(columns *arrow.Schema, rows string) string {
	batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, columns, strings.NewReader(rows),
		array.WithMultipleDocs())
	defer must(batch, err).Release()
	var stored bytes.Buffer
	writer := must(pqarrow.NewFileWriter(columns, &stored, nil, pqarrow.DefaultWriterProps()))
	return must(stored.String, errors.Join(writer.Write(batch), writer.Close()))()
}

func TestAnotherWritersCheckpoint(t *testing.T) {
	l := newLog(t)
	l.put(fileOf(3, classic), theirCheckpoint(theirColumns, theirCreation+`{"add": {"path": "a", "size": 5,
		"partitionValues": [{"key": "k", "value": "v"}, {"key": "n", "value": null}],
		"stats_parsed": {"numRecords": 1}}}`))
	want := map[string]*Add{"a": {Path: "a", Size: 5, PartitionValues: map[string]*string{"k": new("v"), "n": nil}}}
	if diff := cmp.Diff(want, l.load().Files); diff != "" {
		t.Error(diff)
	}
	l.put(fileOf(4, classic), theirCheckpoint(theirColumns,
		theirCreation+`{"add": {"path": "a", "deletionVector": {"storageType": "u"}}}`))
	l.expectRefusal(nil, errors.ErrUnsupported, "deletion vectors")
}

func TestACheckpointWithOtherTypesIsDamaged(t *testing.T) {
	l := newLog(t)
	numbered := arrow.NewSchema([]arrow.Field{
		column("add", arrow.StructOf(column("path", arrow.PrimitiveTypes.Int64))),
	}, nil)
	l.put(fileOf(3, classic), theirCheckpoint(numbered, `{"add": {"path": 1}}`))
	l.expectRefusal(nil, ports.ErrCorrupt, "another type")
}

func TestAV2CheckpointIsNeverTakenForAWholeOne(t *testing.T) {
	for kind, content := range map[string]string{
		"checkpoint.80a0.json":    creation,
		"checkpoint.80a0.parquet": theirCheckpoint(theirColumns, theirCreation),
		classic:                   theirCheckpoint(theirColumns, theirCreation+`{"sidecar": {"path": "s.parquet"}}`),
	} {
		l := newLog(t, creation+add("a"), needing("v2Checkpoint"), plainProtocol) // the feature is dropped again
		l.put(fileOf(1, kind), content)
		l.expect(nil, "2: a")
		l.deleteCommits(0)
		l.expectRefusal(nil, errors.ErrUnsupported, "V2 checkpoints")
	}
}

func TestACheckpointKeepsAllThatAWriterNeeds(t *testing.T) {
	now := time.UnixMilli(1).Add(TombstoneLife + time.Millisecond)
	l := newLog(t, needing("timestampNtz")+`{"metaData": {"id": "t", "name": "n", "description": "d",
		"format": {"provider": "parquet", "options": {}}, "schemaString": "s", "partitionColumns": ["k", "n"],
		"createdTime": 7, "configuration": {"c": "v"}}}
		{"add": {"path": "a%20b", "partitionValues": {"k": "", "n": null}, "size": 3, "modificationTime": 4,
			"stats": "{}", "tags": {"t": "v"}}}
		{"txn": {"appId": "stream", "version": 9}} {"remove": {"path": "recent", "deletionTimestamp": 2, "size": 8}}
		{"domainMetadata": {"domain": "kept", "configuration": "k"}}
		{"domainMetadata": {"domain": "dropped", "configuration": "d"}}`+remove("expired"),
		`{"domainMetadata": {"domain": "dropped", "configuration": "d", "removed": true}}`)
	want := l.load()
	if err := l.Checkpoint(t.Context(), want, now); err != nil {
		t.Fatal(err)
	}
	l.deleteCommits(0, 1)
	delete(want.Tombstones, "expired")
	got := l.load()
	anchors := cmpopts.IgnoreFields(State{}, "anchor", "latest")
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(State{}), anchors); diff != "" {
		t.Error(diff)
	}
	if len(got.Domains) != 1 || len(got.Tombstones) != 1 || len(got.txns) != 1 {
		t.Errorf("got %+v", got)
	}
	if pointer := string(must(os.ReadFile(l.path("_last_checkpoint")))); pointer != `{"size":6,"version":1}` {
		t.Errorf("_last_checkpoint is %s", pointer)
	}
}

func TestWhenACheckpointIsDue(t *testing.T) {
	for interval, want := range map[string]string{"": "[10 20]", "7": "[7 14]", "0": "[10 20]", "often": "[10 20]"} {
		s := newState()
		s.Metadata.Configuration = map[string]string{"delta.checkpointInterval": interval}
		var due []int64
		for s.Version = range int64(21) {
			if s.CheckpointIsDue() {
				due = append(due, s.Version)
			}
		}
		if fmt.Sprint(due) != want {
			t.Errorf("interval %q: got %v", interval, due)
		}
	}
}
