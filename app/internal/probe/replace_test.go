package probe

import (
	"context"
	"errors"
	"os"
	"testing"

	"github.com/holonomy-go/holonomy/adapters/storage/file"
	"github.com/holonomy-go/holonomy/ports"
)

// A carelessStore answers a replacement with refusal or, if that is nil, with a plain write.
type carelessStore struct {
	ports.ObjectStore
	refusal error
}

func (s carelessStore) CreateReplacement(ctx context.Context, at ports.Location, _ string) (ports.Upload, error) {
	if s.refusal != nil {
		return nil, s.refusal
	}
	return s.Create(ctx, at, ports.CreateOptions{})
}

func TestReplace(t *testing.T) {
	for name, tc := range map[string]struct {
		store ports.ObjectStore
		want  bool
		err   error
	}{
		"honours the condition": {file.New(), true, nil},
		"has no such method":    {struct{ ports.ObjectStore }{file.New()}, false, nil},
		"ignores the condition": {carelessStore{file.New(), nil}, false, nil},
		"refuses the condition": {carelessStore{file.New(), ports.ErrInvalid}, false, nil},
		"has not announced it":  {carelessStore{file.New(), errors.ErrUnsupported}, false, nil},
		"is down":               {carelessStore{file.New(), ports.ErrUnavailable}, false, ports.ErrUnavailable},
	} {
		t.Run(name, func(t *testing.T) {
			dir, err := ports.ParseLocation(t.TempDir(), "")
			if err != nil {
				t.Fatal(err)
			}
			if got, err := Replace(t.Context(), tc.store, dir); got != tc.want || !errors.Is(err, tc.err) {
				t.Errorf("got %t and %v, want %t and %v", got, err, tc.want, tc.err)
			}
			if left, err := os.ReadDir(dir.FilePath()); err != nil || len(left) > 0 {
				t.Errorf("the probe left %v (%v)", left, err)
			}
		})
	}
}
