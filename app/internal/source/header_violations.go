package source

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/holonomy-go/holonomy/app/internal/source/cell"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/internal/remedy"
)

// evident reports whether so many of some names are the contract's that the
// rest must be names too, and not someone's data.
func evident(known, all, inContract int) bool {
	return 2*known > all || known >= 3 || 2*known == all && known == inContract
}

func (h *header) showsName(name []byte, c *contract.Contract) bool {
	return evident(h.matched, h.named, len(c.Columns)) && len(name) <= maxShownName
}

func (h *header) violations(c *contract.Contract) (found []contract.Violation) {
	const extra = remedy.Set(remedy.ExtraColumn)
	present := make([]bool, len(c.Columns))
	var withheld []string
	for i, target := range h.targets {
		v := contract.Violation{Rule: contract.RuleUnexpectedColumn}
		position := i + 1 - h.before
		switch name := cell.Trim(h.labels[i].name); {
		case target == unnamed, target == ignored:
			continue
		case target != unknown && !present[target]:
			present[target] = true
			continue
		case target != unknown:
			v.Column, v.Detail = c.Columns[target].Name, fmt.Sprintf("appears twice, again at cell %d", position)
			v.Remedies = remedy.Set(remedy.NamePosition)
		case !utf8.Valid(name):
			why := whyNotUTF8(name)
			v.Detail = fmt.Sprintf("cell %d of the header %v", position, why)
			v.Remedies = remedy.Of(why)
		case h.labels[i].ruled || h.showsName(name, c):
			v.Column, v.Detail, v.Remedies = string(name), "is not in the contract", extra
		default:
			withheld = append(withheld, fmt.Sprint(position))
			continue
		}
		found = append(found, v)
	}
	if len(withheld) > 0 {
		detail := fmt.Sprintf(
			"line %d is the nearest to a header, but has names that are not in the contract (%d in all, at cell %s); "+
				"they are not shown in case they are data",
			h.firstLine, len(withheld), strings.Join(withheld[:min(len(withheld), 5)], ", "))
		v := contract.Violation{Rule: contract.RuleUnexpectedColumn, Detail: detail, Remedies: extra}
		if !evident(h.matched, h.named, len(c.Columns)) { // a value may happen to spell a name
			v.Remedies = extra.Union(remedy.Set(remedy.NoHeader))
		}
		found = append(found, v)
	}
	for i, column := range c.Columns {
		if column.Required && !present[i] {
			found = append(found, contract.Violation{
				Column: column.Name, Rule: contract.RuleMissingColumn, Detail: "is required and missing",
			})
		}
	}
	if len(found) == 0 && !slices.Contains(present, true) {
		const detail = "every column of the header is left out; keep one that is in the contract"
		found = append(found, contract.Violation{Rule: contract.RuleMissingColumn, Detail: detail})
	}
	return found
}

func noHeader(input []byte, c *contract.Contract) error {
	if err := notCSV(input); err != nil {
		return err
	}
	err := fmt.Errorf("the file has no header: none of its first %d rows names a column such as %q; "+
		"add one, say that it has none, or give the delimiter", headerRows, c.Columns[0].Name)
	return remedy.With(err, remedy.NoHeader, remedy.Delimiter)
}

// notCSV says what else the start of a file looks like, or returns nil.
func notCSV(input []byte) error {
	switch start := bytes.TrimSpace(input[:min(len(input), 1<<10)]); {
	case len(start) == 0:
		return errors.New("the file is empty; it needs at least a header")
	case bytes.IndexByte(start, 0) >= 0:
		return fmt.Errorf("the file has no header, and %w", errZeroBytes)
	case start[0] == '{', opensArray(start) && bytes.IndexByte(start, '{') > 0:
		return remedy.New("the file has no header, and begins as JSON does; give the format jsonl", remedy.FormatJSONL)
	case !utf8.Valid(start[:afterLastBreak(start)]):
		return fmt.Errorf("the file has no header that can be read, and %w", errNotUTF8)
	}
	return nil
}
