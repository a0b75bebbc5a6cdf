package source

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/holonomy-go/holonomy/app/internal/source/cell"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/scalar"
	"github.com/holonomy-go/holonomy/internal/remedy"
	"github.com/holonomy-go/holonomy/ports"
)

// headerRows is how far down a file its header is looked for.
const headerRows = 100

// What a header cell is, if it is not the position of a column.
const (
	unknown = -1
	unnamed = -2
)

// A header is the row that names the columns, or a row that might.
type header struct {
	delimiter  byte
	text       []byte
	start, end int   // where it is in the input, with its line break
	line       int64 // the one after it
	// targets has a column for each cell: one of the contract's at first, and of
	// columns once the header is accepted.
	targets        []int
	named, matched int

	columns []contract.Column
	// blankIsNull is set where a row of nulls has no other spelling than a blank row.
	blankIsNull bool
	// spaced is set if a space follows every delimiter in the header.
	spaced  bool
	spacing spacing
}

// A spacing says what a space after a delimiter is, in a file whose header has them.
type spacing uint8

const (
	spaceUnsettled spacing = iota
	spaceInValue
	spaceInDelimiter
)

func (h *header) syntax() syntax {
	return syntax{
		columns: h.columns,
		whole:   func(text []byte) int { return wholeRows(text, h.delimiter) },
		row:     func(t *table, text []byte) (int, int64) { return t.csvRow(h, text) },
	}
}

// delimitersFor returns the delimiters to try, the likeliest first.
func delimitersFor(f Format, option string) (string, spacing, error) {
	space := spaceInValue
	if len(option) == 2 && option[1] == ' ' {
		option, space = option[:1], spaceInDelimiter
	}
	words := map[string]string{"tab": "\t", `\t`: "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " "}
	switch d := cmp.Or(words[strings.ToLower(option)], option); {
	case d == "" && f == TSV:
		return "\t,;|", spaceUnsettled, nil
	case d == "":
		return ",;\t|", spaceUnsettled, nil
	case len(d) == 1 && d[0] < utf8.RuneSelf && !strings.Contains("\"\r\n", d):
		return d, space, nil
	}
	err := ports.Errorf(ports.ErrInvalid,
		"%q cannot be a delimiter; give tab, or one ASCII character that is not a quote", option)
	return "", space, remedy.With(err, remedy.Delimiter)
}

var excelHint = regexp.MustCompile(`^(?i:sep)=([\t -!#-~])(?:\r|\n)`)

// readHeader finds the header, and leaves the input at the row after it.
func readHeader(
	in *input, c *contract.Contract, delimiters string, how conventions, supplied []string,
) (*header, error) {
	h, err := seekHeader(in, namesOf(c.Columns), delimiters)
	if err != nil {
		return nil, err
	}
	violations := exceptSupplied(h.violations(in.text, c), supplied)
	if len(violations) == 0 {
		h.accept(c, in.text[h.end:])
		violations = h.dataAbove(in.text[:h.start], how)
	}
	if len(violations) > 0 {
		return nil, &contract.ViolationError{Contract: c.Name, Violations: violations}
	}
	if len(h.targets) > contract.MaxColumns {
		return nil, errWideHeader
	}
	in.text = in.text[h.end:]
	return h, nil
}

var errWideHeader = ports.Errorf(ports.ErrInvalid, "the header has more cells than the limit of %d; remove the empty ones, or split the file", contract.MaxColumns)

// seekHeader reads on until [findHeader] is settled, and consumes nothing.
func seekHeader(in *input, names names, delimiters string) (*header, error) {
	for {
		delimiters = hinted(in.text, delimiters)
		h, settled := findHeader(in, names, delimiters)
		if settled {
			return h, nil
		}
		if err := in.grow(); errors.Is(err, errLongRow) && h != nil {
			return h, nil
		} else if err != nil {
			return nil, located(err, 1+countBreaks(in.text[:wholeRows(in.text, delimiters[0])]))
		}
	}
}

// hinted narrows a choice of delimiters to the one that Excel's first line names.
func hinted(text []byte, delimiters string) string {
	if hint := excelHint.FindSubmatch(text[:min(len(text), 8)]); hint != nil && len(delimiters) > 1 {
		return string(hint[1])
	}
	return delimiters
}

// findHeader returns the row that names the most columns, or nil, and whether
// more of the input could change that. It stops at a row that names nothing else.
func findHeader(in *input, names names, delimiters string) (best *header, settled bool) {
	var row csvRow
	var scratch []byte
	starts, lines := make([]int, len(delimiters)), make([]int64, len(delimiters))
	whole := make([]int, len(delimiters))
	for i := range whole {
		whole[i] = wholeRows(in.text, delimiters[i])
	}
	settled = true
	for range headerRows {
		perfect := false
		for i, delimiter := range []byte(delimiters) {
			rest := in.text[starts[i]:]
			if len(rest) > 0 {
				row.split(rest, delimiter, contract.MaxColumns+1)
			}
			// A row counts once the next is complete too, because accept looks at that.
			if len(rest) == 0 || !in.ended && starts[i]+row.size >= whole[i] {
				settled, starts[i] = settled && in.ended, len(in.text)
				continue
			}
			lines[i] += row.breaks
			h := &header{delimiter: delimiter, start: starts[i], end: starts[i] + row.size, line: lines[i] + 1}
			starts[i] = h.end
			if h.match(&row, names, &scratch); h.matched > 0 && (best == nil || h.matched > best.matched) {
				best = h
				perfect = h.matched == h.named && h.matched >= min(2, len(names.exact))
			}
		}
		if perfect {
			return best, true
		}
	}
	return best, settled
}

func (h *header) match(row *csvRow, names names, scratch *[]byte) {
	if row.broken != "" {
		return
	}
	for _, c := range row.cells {
		name := row.value(c, scratch)
		target := names.find(name)
		switch {
		case target >= 0:
			h.named, h.matched = h.named+1, h.matched+1
		case len(cell.Trim(name)) > 0:
			h.named++
		default:
			target = unnamed
		}
		h.targets = append(h.targets, target)
	}
	h.text = row.text
}

// evident reports whether so many of some names are the contract's that the
// rest must be names too, and not someone's data.
func evident(known, all, inContract int) bool {
	return 2*known > all || known >= 3 || 2*known == all && known == inContract
}

func (h *header) violations(input []byte, c *contract.Contract) (found []contract.Violation) {
	if h == nil {
		why := noHeader(input, c)
		return []contract.Violation{{Rule: contract.RuleMissingColumn, Detail: why.Error(), Remedies: remedy.Of(why)}}
	}
	var row csvRow
	row.split(h.text, h.delimiter, len(h.targets))
	present := make([]bool, len(c.Columns))
	var withheld []string
	for i, target := range h.targets {
		v := contract.Violation{Rule: contract.RuleUnexpectedColumn}
		switch name := cell.Trim(row.value(row.cells[i], new([]byte))); {
		case target == unnamed:
			continue
		case target != unknown && !present[target]:
			present[target] = true
			continue
		case target != unknown:
			v.Column, v.Detail = c.Columns[target].Name, "appears twice"
		case !utf8.Valid(name):
			why := whyNotUTF8(name)
			v.Detail = fmt.Sprintf("cell %d of the header %v", i+1, why)
			v.Remedies = remedy.Of(why)
		case evident(h.matched, h.named, len(c.Columns)) && len(name) <= 200:
			v.Column, v.Detail = string(name), "is not in the contract"
		default:
			withheld = append(withheld, fmt.Sprint(i+1))
			continue
		}
		found = append(found, v)
	}
	if len(withheld) > 0 {
		found = append(found, contract.Violation{Rule: contract.RuleUnexpectedColumn, Detail: fmt.Sprintf(
			"line %d is the nearest to a header, but has names that are not in the contract (%d in all, at cell %s); they are not shown in case they are data",
			1+countBreaks(input[:h.start]), len(withheld), strings.Join(withheld[:min(len(withheld), 5)], ", "))})
	}
	for i, column := range c.Columns {
		if column.Required && !present[i] {
			found = append(found, contract.Violation{Column: column.Name, Rule: contract.RuleMissingColumn, Detail: "is required and missing"})
		}
	}
	return found
}

func noHeader(input []byte, c *contract.Contract) error {
	if err := notCSV(input); err != nil {
		return err
	}
	err := fmt.Errorf("the file has no header: none of its first %d rows names a column such as %q; "+
		"add one, or give the delimiter", headerRows, c.Columns[0].Name)
	return remedy.With(err, remedy.Delimiter)
}

// notCSV says what else the start of a file looks like, or returns nil.
func notCSV(input []byte) error {
	switch start := bytes.TrimSpace(input[:min(len(input), 1<<10)]); {
	case len(start) == 0:
		return errors.New("the file is empty; it needs at least a header")
	case bytes.IndexByte(start, 0) >= 0:
		return fmt.Errorf("the file has no header, and %w", errZeroBytes)
	case start[0] == '{':
		return remedy.New("the file has no header, and begins as JSON does; give the format jsonl", remedy.FormatJSONL)
	case !utf8.Valid(start[:afterLastBreak(start)]):
		return fmt.Errorf("the file has no header that can be read, and %w", errNotUTF8)
	}
	return nil
}

// accept turns a header that has no violations into the layout of the rows.
func (h *header) accept(c *contract.Contract, rows []byte) {
	h.text = bytes.Clone(h.text)
	h.spaced = bytes.Count(h.text, []byte{h.delimiter, ' '}) >= max(h.named-1, 1)
	// Empty cells may pad the header alone. The first row says whether they do,
	// so that a later row which lacks a cell is still noticed.
	var first csvRow
	first.split(bytes.TrimLeft(rows, "\r\n"), h.delimiter, 0)
	if first.count < len(h.targets) && !first.isBlank() && slices.Max(h.targets[first.count:]) == unnamed {
		h.targets = h.targets[:first.count]
	}
	order := slices.DeleteFunc(slices.Sorted(slices.Values(h.targets)), func(target int) bool { return target < 0 })
	for _, target := range order {
		h.columns = append(h.columns, c.Columns[target])
	}
	h.blankIsNull = blankIsNull(h.columns)
	for i, target := range h.targets {
		if target >= 0 {
			h.targets[i], _ = slices.BinarySearch(order, target)
		}
	}
}

func blankIsNull(columns []contract.Column) bool {
	return !slices.ContainsFunc(columns, func(c contract.Column) bool {
		// In a column of any other type, "" is a null that does not look blank.
		return c.Required || len(columns) > 1 && c.Type.Kind != scalar.String && c.Type.Kind != scalar.Binary
	})
}

// dataAbove makes sure that what is skipped as a title could not be a row.
func (h *header) dataAbove(above []byte, how conventions) []contract.Violation {
	if len(above) == 0 {
		return nil
	}
	t := newTable(h.columns, how)
	for line := int64(1); len(above) > 0; line, above = line+t.row.breaks, above[t.row.size:] {
		t.row.split(above, h.delimiter, len(h.targets))
		if t.row.count == len(h.targets) && !excelHint.Match(above[:t.row.size]) && t.looksLikeData(h.targets) {
			return []contract.Violation{{Rule: contract.RuleRow, Detail: fmt.Sprintf(
				"line %d is above the header and could be a row of data; remove it, or move it below the header", line)}}
		}
	}
	return nil
}

// looksLikeData trusts the types where it can. Among strings, a title fills one cell.
func (t *table) looksLikeData(targets []int) bool {
	filled, misfits := 0, 0
	for i, at := range t.row.cells {
		text := cell.Trim(t.row.value(at, &t.scratch))
		if len(text) == 0 || targets[i] < 0 {
			continue
		}
		filled++
		if c := t.root.children[targets[i]]; !c.holdsBytes() {
			if t.convert(c, text, cell.Local) == nil {
				return true
			}
			misfits++
		}
	}
	return misfits == 0 && filled >= min(2, len(t.root.children))
}
