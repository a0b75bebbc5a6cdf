package source

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/holonomy-go/holonomy/app/internal/source/cell"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/scalar"
	"github.com/holonomy-go/holonomy/ports"
)

// extras describes the columns that were left out for not being in the contract. It holds no data.
type extras struct {
	shown []string
	more  bool
}

const keysWithheld = "keys that are not shown in case they are data"

func (e *extras) add(description string) {
	switch {
	case slices.Contains(e.shown, description):
	case len(e.shown) < maxNamedKeys:
		e.shown = append(e.shown, description)
	default:
		e.more = true
	}
}

func (e *extras) addCell(index int) { e.add("cell " + strconv.Itoa(index+1)) }

func (e *extras) merge(other extras) {
	for _, description := range other.shown {
		e.add(description)
	}
	e.more = e.more || other.more
}

// warning returns nil if nothing was left out.
func (e *extras) warning() error {
	if len(e.shown) == 0 {
		return nil
	}
	list := strings.Join(e.shown, ", ")
	if e.more {
		list += " and more"
	}
	return errors.New("columns that are not in the contract were left out: " + list)
}

// leaveOutExtras ignores the header's unknown names, unless the row may be a title or a row of data.
func (h *header) leaveOutExtras(c *contract.Contract) (found []contract.Violation) {
	if h.rivalLine > 0 && (slices.Contains(h.targets, unknown) || slices.Contains(h.targets, unnamed)) {
		return []contract.Violation{{Rule: contract.RuleUnexpectedColumn, Detail: fmt.Sprintf(
			"lines %d and %d name as many of the contract's columns, so either could be the header; "+
				"remove the title, or ignore the extra columns by name", h.firstLine, h.rivalLine)}}
	}
	if !h.standsOut(c) {
		return nil
	}
	var cells cell.Parser
	for i, target := range h.targets {
		if target != unknown {
			continue
		}
		h.targets[i] = ignored
		name := cell.Trim(h.labels[i].name)
		if h.showsName(name, c) && utf8.Valid(name) && dataIn(&cells, name) == "" {
			h.extras.add(strconv.Quote(string(name)))
		} else {
			h.extras.addCell(i)
		}
	}
	return nil
}

// standsOut reports whether a row is surely a header, whatever its unknown cells are.
// One name alone may be a word in a row of data, so the contract and the other cells must bear it out.
func (h *header) standsOut(c *contract.Contract) bool {
	if h.matched > 1 {
		return true
	}
	var cells cell.Parser
	isTelling := len(c.Columns) == 1
	for i, target := range h.targets {
		name := cell.Trim(h.labels[i].name)
		if target == unknown && dataIn(&cells, name) != "" && !calendarYear.Match(name) {
			return false
		}
		if target >= 0 && !h.labels[i].placed {
			isTelling = isTelling || c.Columns[target].Required || c.Columns[target].Type.Kind != scalar.String
		}
	}
	return isTelling
}

// A keyUse says what became of the top-level keys of JSON.
type keyUse struct{ anyKept, anyLeftOut bool }

func (u *keyUse) merge(other keyUse) {
	u.anyKept = u.anyKept || other.anyKept
	u.anyLeftOut = u.anyLeftOut || other.anyLeftOut
}

// errNoKeyLeft keeps a file that wraps its rows, or the wrong file, from being written as rows of nulls.
var errNoKeyLeft = ports.Errorf(ports.ErrInvalid, "every key of the file is ignored, or is not in the contract; "+
	"rename those that belong in it or, if the rows are inside an object, save them as one array or as JSON Lines")

// maxKnownKeys bounds what a table remembers of a file whose keys are data.
const maxKnownKeys = 2 * contract.MaxColumns

// keyTarget returns the column of a top-level key, or unknown, or ignored.
func (t *table) keyTarget(key []byte) int {
	target, ok := t.keyTargets[string(key)]
	if ok {
		return target
	}
	if target = t.mapping.ofKey(key).target(t.root.names); target == unnamed {
		target = unknown
	}
	if len(t.keyTargets) < maxKnownKeys && len(key) <= maxShownName {
		t.keyTargets[string(key)] = target
	}
	return target
}

// leaveOutKeys notes top-level keys that are not in the contract.
func (t *table) leaveOutKeys(keys []string, evident bool) {
	for _, key := range keys {
		switch {
		case !evident:
			t.doubts.extras.add(keysWithheld)
		case t.doubts.extras.more || slices.Contains(t.doubts.extras.shown, `"`+key+`"`):
		case fieldName.MatchString(key):
			t.doubts.extras.add(`"` + key + `"`)
		default:
			t.doubts.extras.add(keysWithheld)
		}
	}
}
