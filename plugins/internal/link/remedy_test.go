package link

import (
	"errors"
	"testing"

	"github.com/holonomy-go/holonomy/internal/remedy"
	"github.com/holonomy-go/holonomy/ports"
)

func TestAnErrorKeepsItsRemedies(t *testing.T) {
	got := Error(Status(remedy.With(ports.Errorf(ports.ErrDenied, "still open"), remedy.Sweep)))
	if !errors.Is(got, ports.ErrDenied) || got.Error() != "still open" || remedy.Of(got) != remedy.Set(remedy.Sweep) {
		t.Errorf("got %v, with the remedies %q", got, remedy.Of(got))
	}
}
