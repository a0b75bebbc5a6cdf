package app_test

import (
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/domain/policy"
	"github.com/holonomy-go/holonomy/ports"
)

func TestACallerMayRefillItsBuffers(t *testing.T) {
	const batches, size = 50, 1000
	w := newWorld(t)
	values := make([]int64, size)
	buffers := []*memory.Buffer{nil, memory.NewBufferBytes(arrow.GetBytes(values))}
	column := array.NewInt64Data(array.NewData(arrow.PrimitiveTypes.Int64, size, buffers, nil, 0, 0))
	fields := []arrow.Field{{Name: "id", Type: column.DataType()}}
	batch := array.NewRecordBatch(arrow.NewSchema(fields, nil), []arrow.Array{column}, size)

	writer := must(w.NewWriter(t.Context(), w.path("f"), app.WriteOptions{Contract: ids}))
	var want []int64
	for n := range int64(batches) {
		for i := range values {
			values[i] = n + 1
		}
		want = append(want, values...)
		if err := writer.WriteBatch(batch); err != nil {
			t.Fatal(err)
		}
		clear(values)
	}
	must(writer.Commit())

	rows := must(w.Read(t.Context(), w.path("f"), app.ReadOptions{}))
	defer rows.Release()
	var got []int64
	for rows.Next() {
		got = append(got, rows.RecordBatch().Column(0).(*array.Int64).Values()...)
	}
	if !slices.Equal(got, want) {
		t.Errorf("other values were stored than were given; error %v", rows.Err())
	}
}

func TestTheFootersKeyIsShownAndAudited(t *testing.T) {
	w := newWorld(t, func(c *app.Config) { c.FooterKeyID = "for-footers" })
	w.put("f", users, userRows)
	found := must(json.Marshal(must(w.Inspect(t.Context(), w.path("f")))))
	if !strings.Contains(string(found), `"footer_key_ids":["for-footers"]`) {
		t.Errorf("got %s", found)
	}
	must(w.get("f", app.ReadOptions{Columns: []string{"id"}}))
	if last := w.records[len(w.records)-1]; !slices.Equal(last.KeyIDs, []string{"for-footers"}) {
		t.Errorf("the read is audited with the keys %q", last.KeyIDs)
	}
}

func TestAnOutageDoesNotLetAnOlderPolicyIn(t *testing.T) {
	w := newWorld(t)
	if err := w.PublishPolicy(t.Context(), must(policy.Parse([]byte(`{"sequence": 5}`)))); err != nil {
		t.Fatal(err)
	}
	for _, failure := range []error{ports.ErrUnavailable, ports.ErrDenied, ports.ErrInvalid} {
		w.intercept(func(call string) error {
			if call == "registry.Policy" {
				return failure
			}
			return nil
		})
		expectError(t, w.PublishPolicy(t.Context(), must(policy.Parse([]byte(`{"sequence": 1}`)))), failure)
	}
	if stored := must(policy.Parse(must(w.registry.Policy(t.Context())))); stored.Sequence() != 5 {
		t.Errorf("the registry has sequence %d", stored.Sequence())
	}
}

// cancelling ends its context at the allocation with which the checks of a batch begin.
type cancelling struct {
	memory.Allocator
	cancel context.CancelFunc
}

func (c cancelling) Allocate(size int) []byte {
	c.cancel()
	return c.Allocator.Allocate(size)
}

// Either batch would take hours to check, so the test ends only if the checks stop.
func TestChecksHonourCancellation(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	letters := make([]byte, 7<<20)
	for i := range letters {
		letters[i] = "ab"[r.IntN(2)]
	}
	c := parseContract(`{"name": "s", "type": "string", "regex": "a` + strings.Repeat(`[ab]{1000}`, 300) + `c"}`)
	for _, length := range []int{4000, len(letters)} {
		ctx, cancel := context.WithCancel(t.Context())
		w := newWorld(t, func(c *app.Config) { c.Allocator = cancelling{c.Allocator, cancel} })
		b := array.NewLargeStringBuilder(memory.DefaultAllocator) // which the Engine must convert
		for text := range slices.Chunk(letters, length) {
			b.Append(string(text))
		}
		column := b.NewArray()
		fields := []arrow.Field{{Name: "s", Type: column.DataType()}}
		batch := array.NewRecordBatch(arrow.NewSchema(fields, nil), []arrow.Array{column}, int64(column.Len()))
		_, err := w.Write(ctx, batch, w.path("f"), app.WriteOptions{Contract: c})
		if !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	}
}

func TestAPolicyOfALaterReleaseIsNotReplacedByAnOlderOne(t *testing.T) {
	w := newWorld(t)
	if err := w.registry.PublishPolicy(t.Context(), []byte(`{"sequence": 9, "later_feature": true}`)); err != nil {
		t.Fatal(err)
	}
	expectError(t, w.PublishPolicy(t.Context(), must(policy.Parse([]byte(`{"sequence": 1}`)))), ports.ErrDenied)
}
