package app_test

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/app/internal/parquet"
)

var lookedUpUsers = parseContract(`{"name": "id", "type": "int64"}, {"name": "code", "type": "string", "lookup": true},
	{"name": "email", "type": "string", "encrypt": true, "lookup": true}`)

func longCode(id int) string { return fmt.Sprintf("%05d%s", id, strings.Repeat("-", 400)) }

func scatteredEmail(id int) string { return fmt.Sprintf("%x@x", uint64(id)*0x9e3779b97f4a7c15) }

// putLookedUp writes a few row groups, in which the codes take several pages.
func (w *world) putLookedUp(name string, rows int) {
	var text strings.Builder
	for id := range rows {
		fmt.Fprintf(&text, `{"id": %d, "code": %q, "email": %q}`+"\n", id, longCode(id), scatteredEmail(id))
	}
	w.put(name, lookedUpUsers, text.String())
}

func TestErasingByIndexesTakesTheRightRows(t *testing.T) {
	w := newErasableWorld(t)
	w.reopen(w.erasable, func(c *app.Config) { c.RowGroupBytes = 4 << 20 })
	const rows = 30_000
	w.putLookedUp("f", rows)
	for gone, id := range []int{29_999, 17_000, 17_001, 0, 8_191} {
		where := "code = '" + longCode(id) + "'"
		if gone%2 == 1 {
			where = "email = '" + scatteredEmail(id) + "'"
		}
		w.expectErased("f", app.EraseOptions{Where: where}, 1)
		w.expectErased("f", app.EraseOptions{Where: where}, 0)
		others, _ := w.cost("f", app.ReadOptions{Columns: []string{"id"}, Where: fmt.Sprint("id <> ", id)})
		if want := int64(rows - gone - 1); others != want {
			t.Fatalf("after erasing %d, %d others are left, want %d", id, others, want)
		}
	}
}

// The pages are damaged here, so an erasure that read them would fail.
func TestAnErasureReadsNoPageThatABloomFilterRulesOut(t *testing.T) {
	w := newErasableWorld(t)
	w.putLookedUp("f", 100)
	stored := must(os.ReadFile(w.path("f")))
	chunk := must(must(parquet.Open(stored, int64(len(stored)), nil)).Chunk(0, 1, nil))
	stored[chunk.Offset+chunk.Length-1] ^= 1
	overwrite(t, w.path("f"), stored)
	w.expectErased("f", app.EraseOptions{Where: "code = '00050'"}, 0)
	if _, err := w.erase("f", app.EraseOptions{Where: "code = '" + longCode(50) + "'"}); err == nil {
		t.Error("the damage was not noticed")
	}
}

func TestADamagedBloomFilterSavesNoRowFromErasure(t *testing.T) {
	w := newErasableWorld(t)
	w.putLookedUp("f", 100)
	stored := must(os.ReadFile(w.path("f")))
	chunk := must(must(parquet.Open(stored, int64(len(stored)), nil)).Chunk(0, 1, nil))
	filter := must(chunk.BloomFilter(nil, 1<<20))
	const header, checksum = 16, 4
	copy(stored[filter.Offset+header:], bytes.Repeat([]byte{0}, int(filter.Length-header-checksum)))
	overwrite(t, w.path("f"), stored)
	w.expectErased("f", app.EraseOptions{Where: "code = '" + longCode(50) + "'"}, 1)
	w.expectErased("f", app.EraseOptions{Where: "code = '" + longCode(51) + "'"}, 1) // the copy is whole
}
