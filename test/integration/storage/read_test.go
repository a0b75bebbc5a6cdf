//go:build integration && unix

package storage_test

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"golang.org/x/sync/errgroup"

	"github.com/holonomy-go/holonomy"
	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/ports"
	"github.com/holonomy-go/holonomy/test/internal/proxy"
)

const tailBytes = 64 << 10

func TestInspectingAFileIsOneRequest(t *testing.T) {
	l := newLake(t)
	l.ok(writeEvents(t.Context(), l.open(), l.uri("a.parquet"), 0, 12*rowsPerMiB, events))
	l.proxy.Take()
	output := l.run(0, "inspect", l.uri("a.parquet"))
	if tally := l.proxy.Take(); len(tally.Requests) != 1 || tally.Received() != tailBytes || !strings.Contains(output, "payload") {
		t.Errorf("got %+v\n%s", tally, output)
	}
}

func TestTwoColumnsOfFiftyCostTheirChunks(t *testing.T) {
	const length = 30_000
	l := newLake(t)
	e := l.open(holonomy.WithSetting("write.row_group_size", "4MiB"))
	var fields []arrow.Field
	var columns []string
	for i := range 50 {
		fields = append(fields, arrow.Field{Name: fmt.Sprint("c", i), Type: arrow.PrimitiveTypes.Int64})
		columns = append(columns, fmt.Sprintf(`{"name": "c%d", "type": "int64"}`, i))
	}
	b := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema(fields, nil))
	for i := range 50 * length {
		b.Field(i % 50).(*array.Int64Builder).Append(rand.Int64())
	}
	wide := must(contract.Parse([]byte(`{"name": "wide", "columns": [` + strings.Join(columns, ",") + `]}`)))
	must(e.Write(t.Context(), b.NewRecordBatch(), l.uri("a"), app.WriteOptions{Contract: wide}))

	// Another reader tells what the chunks weigh.
	body := must(server.Client.GetObject(t.Context(), &s3.GetObjectInput{Bucket: new("lake"), Key: new(l.prefix + "a")})).Body
	footer := must(file.NewParquetReader(bytes.NewReader(must(io.ReadAll(body))))).MetaData()
	l.ok(body.Close())
	var chunks int64
	for group := range footer.NumRowGroups() {
		for _, column := range []int{3, 31} {
			chunks += must(footer.RowGroup(group).ColumnChunk(column)).TotalCompressedSize()
		}
	}

	l.proxy.Take()
	output := l.run(0, "read", l.uri("a"), "--columns", "c3,c31", "--format", "csv")
	got, limit := l.proxy.Take().Received(), chunks+chunks/10+max(tailBytes, int64(footer.Size())+8)
	if t.Logf("fetched %d bytes for chunks of %d", got, chunks); got < chunks || got > limit || strings.Count(output, "\n") != length+1 {
		t.Errorf("fetched %d bytes, want %d to %d, for %d lines", got, chunks, limit, strings.Count(output, "\n"))
	}
}

// manyFiles is more than one page of a listing.
const manyFiles = 1200

func (l *lake) writeMany() {
	l.Helper()
	e := l.open()
	var group errgroup.Group
	group.SetLimit(16)
	for i := range int64(manyFiles) {
		group.Go(func() error {
			return writeEvents(l.Context(), e, l.uri(fmt.Sprintf("day=%02d/%04d.parquet", i/100, i)), 2*i, 2, events)
		})
	}
	l.ok(group.Wait())
	l.proxy.Take()
}

func TestADatasetOfManyFiles(t *testing.T) {
	l := newLake(t)
	l.writeMany()
	l.proxy.SetDelay(300 * time.Millisecond) // so that the requests pile up
	e := l.open()
	stats := l.expectEvents(e, l.uri(""), 0, 2*manyFiles)
	tally := l.proxy.Take()
	const masterKeys = 2
	const listings = 2 + 1 + 3 // its pages, a Delta log of its own, and each format of table at the bucket's root
	if stats.KMSCalls != masterKeys || len(tally.Of("list")) != listings || len(tally.Requests) != manyFiles+listings ||
		tally.Peak > 100 || tally.Peak < 20 {
		t.Errorf("got %+v, with %d requests, %d of them listings, and %d at once", stats, len(tally.Requests), len(tally.Of("list")), tally.Peak)
	}

	// The limit is the Engine's, and not each operation's.
	var wg sync.WaitGroup
	for range 2 {
		wg.Go(func() {
			if found, err := e.Inspect(t.Context(), l.uri("")); err != nil || found.Files != manyFiles {
				t.Errorf("got %+v, %v", found, err)
			}
		})
	}
	wg.Wait()
	if peak := l.proxy.Take().Peak; peak > 100 {
		t.Errorf("%d requests were in flight", peak)
	}
}

func TestReplacingAnObjectDuringAReadIsAnError(t *testing.T) {
	const n = 20 * rowsPerMiB
	for name, replacement := range map[string]int64{"by one as long": n, "by a short one": 1} {
		t.Run(name, func(t *testing.T) {
			l := newLake(t)
			e := l.open()
			l.ok(writeEvents(t.Context(), e, l.uri("a"), 0, n, events))
			replaced := make(chan struct{})
			l.proxy.SetRule(func(r *http.Request) proxy.Fault {
				var offset int64
				if _, _ = fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-", &offset); offset > 10<<20 {
					<-replaced
				}
				return proxy.Pass
			})
			rows, err := e.Read(t.Context(), l.uri("a"), app.ReadOptions{})
			l.ok(err)
			defer rows.Release()
			if !rows.Next() {
				t.Error(rows.Err())
			}
			read := rows.RecordBatch().NumRows()
			err = writeEvents(t.Context(), e, l.uri("a"), 1_000_000, replacement, events)
			close(replaced)
			l.ok(err)
			_, err = l.verify(rows, read)
			l.is(err, ports.ErrChanged)
		})
	}
}
