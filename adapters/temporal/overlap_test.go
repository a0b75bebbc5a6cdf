package temporal

import (
	"errors"
	"strings"
	"testing"

	"github.com/holonomy-go/holonomy/app/batch"
	"github.com/holonomy-go/holonomy/ports"
)

func TestOverlappingJobsAreNotSubmitted(t *testing.T) {
	jobs := []batch.Job{{Name: "a", Source: "in", Target: "out"}, {Name: "b", Source: "out", Target: "further"}}
	_, err := Submit(t.Context(), nil, jobs, SubmitOptions{})
	if !errors.Is(err, ports.ErrInvalid) || !strings.Contains(err.Error(), "job b reads the target of job a") {
		t.Errorf("got %v", err)
	}
}
