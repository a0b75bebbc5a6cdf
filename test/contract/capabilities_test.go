package contract_test

import (
	"context"
	"strings"
	"testing"

	"github.com/holonomy-go/holonomy/adapters/storage/file"
	"github.com/holonomy-go/holonomy/ports"
	"github.com/holonomy-go/holonomy/test/contract"
)

type basicStore struct{ ports.ObjectStore }

// looksFirst checks the version when the upload starts, and not when it commits.
type looksFirst struct{ *file.Store }

func (s looksFirst) CreateReplacement(ctx context.Context, at ports.Location, version string) (ports.Upload, error) {
	if err := s.ReadRange(ctx, at, version, 0, nil); err != nil {
		return nil, err
	}
	return s.Create(ctx, at, ports.CreateOptions{})
}

func TestACapabilityIsCheckedOnlyWhereItIsOffered(t *testing.T) {
	for name, tc := range map[string]struct {
		store               ports.ObjectStore
		unsupported, failed int
	}{
		"a store with no capability": {basicStore{file.New()}, 5, 0},
		"a store that only looks":    {looksFirst{file.New()}, 0, 3},
	} {
		var unsupported, failed int
		for _, c := range contract.Storage(contract.StorageFixture{Store: tc.store, Dir: dir(t, ""), NoService: true}) {
			if !strings.Contains(c.Name, "replace") && !strings.Contains(c.Name, "old versions") {
				continue
			}
			if lacking, err := c.Try(t.Context()); lacking {
				unsupported++
			} else if err != nil {
				failed++
			}
		}
		if unsupported != tc.unsupported || failed != tc.failed {
			t.Errorf("%s: %d cases are unsupported, and %d fail", name, unsupported, failed)
		}
	}
}
