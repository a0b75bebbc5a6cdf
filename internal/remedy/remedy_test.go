package remedy

import (
	"errors"
	"fmt"
	"io"
	"testing"
)

func TestOf(t *testing.T) {
	date := New("a date", DateFormat)
	for name, c := range map[string]struct {
		err  error
		want Set
	}{
		"nil":      {With(nil, Sweep), ""},
		"plain":    {io.EOF, ""},
		"wrapped":  {fmt.Errorf("reading: %w", date), "date_format"},
		"stacked":  {With(date, Sweep, LogIn), "sweep log_in date_format"},
		"joined":   {errors.Join(io.EOF, date, With(io.EOF, Sweep)), "date_format sweep"},
		"repeated": {errors.Join(date, date), "date_format"},
	} {
		if got := Of(c.err); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAnErrorKeepsItsTextAndKind(t *testing.T) {
	err := With(io.EOF, Sweep)
	if !errors.Is(err, io.EOF) || err.Error() != io.EOF.Error() {
		t.Errorf("got %v", err)
	}
}
