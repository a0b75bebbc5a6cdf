package temporal

import (
	"errors"
	"strings"
	"testing"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/app/batch"
	"github.com/holonomy-go/holonomy/ports"
)

func TestGoCodeIsNotSubmitted(t *testing.T) {
	jobs := []batch.Job{{Name: "a", Target: "out", Feeds: []app.Feed{{Name: "f", Version: "1"}}}}
	_, err := Submit(t.Context(), nil, jobs, SubmitOptions{})
	if !errors.Is(err, ports.ErrInvalid) || !strings.Contains(err.Error(), "Go code cannot be sent") {
		t.Errorf("got %v", err)
	}
}
