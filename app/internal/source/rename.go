package source

import (
	"maps"
	"slices"
	"strings"

	"github.com/holonomy-go/holonomy/ports"
)

// Names lead from a source's top-level columns to the contract's.
type Names struct {
	// Rename has the contract's name for a name in the source.
	Rename map[string]string
	// Ignore has the names in the source of the columns to leave out.
	Ignore []string
	// Extra says what a column that is not in the contract does: "fail", the default, or "ignore".
	Extra string
}

// IgnoresExtra reports whether a column that is not in the contract is left out.
func (n Names) IgnoresExtra() bool { return strings.EqualFold(n.Extra, "ignore") }

// Validate refuses names that contradict one another.
func (n Names) Validate() error {
	if n.Extra != "" && !strings.EqualFold(n.Extra, "fail") && !n.IgnoresExtra() {
		return ports.Errorf(ports.ErrInvalid,
			"extra columns either fail or are ignored; give fail or ignore, not %q", n.Extra)
	}
	for _, old := range slices.Sorted(maps.Keys(n.Rename)) {
		switch {
		case n.Rename[old] == "":
			return ports.Errorf(ports.ErrInvalid, "column %q is renamed to nothing; give its name in the contract", old)
		case slices.Contains(n.Ignore, old):
			return ports.Errorf(ports.ErrInvalid, "column %q is both renamed and ignored; keep one of the two", old)
		}
	}
	return nil
}
