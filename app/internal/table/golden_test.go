package table

import (
	"errors"
	"testing"

	"github.com/holonomy-go/holonomy/adapters/storage/file"
	"github.com/holonomy-go/holonomy/app/internal/objects"
	"github.com/holonomy-go/holonomy/ports"
)

func TestAWriterThatAReleaseAbandonedCannotCommit(t *testing.T) {
	root, err := ports.ParseLocation("../../testdata/purged1/table/", "")
	if err != nil {
		t.Fatal(err)
	}
	pool := objects.NewPool(map[string]ports.ObjectStore{"file": file.New()}, 4, 1<<20)
	golden, err := Open(t.Context(), root, Options{Objects: pool.NewClient()})
	if err != nil {
		t.Fatal(err)
	}
	slow, _ := attemptOf("part-slowwriter22-00000.parquet")
	if err := slow.checkNotAbandoned(golden.State); !errors.Is(err, ports.ErrChanged) {
		t.Errorf("got %v", err)
	}
	if err := NewAttempt("", 0).checkNotAbandoned(golden.State); err != nil {
		t.Errorf("got %v for another writer", err)
	}
}
