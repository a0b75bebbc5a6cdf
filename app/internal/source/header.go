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
	"github.com/holonomy-go/holonomy/internal/remedy"
	"github.com/holonomy-go/holonomy/ports"
)

// headerRows is how far down a file its header is looked for.
const headerRows = 100

// What a header cell is, if it is not the position of a column.
const (
	unknown = -1
	unnamed = -2
	ignored = -3
)

// maxShownName is the longest unknown name that a message shows.
const maxShownName = 200

// A header is the row that names the columns, or a row that might.
type header struct {
	marks
	text       []byte
	start, end int   // where it is in the input, with its line break
	line       int64 // the one after it
	// targets has a column for each cell: one of the contract's at first, and of
	// columns once the header is accepted.
	targets        []int
	labels         []label
	named, matched int
	// firstLine is where it starts, and rivalLine where a different row does that matches as well.
	firstLine, rivalLine int64
	// assumed is set if the file has no header, and the contract stands in for one.
	assumed bool
	// before counts the targets that come before the header's first cell.
	before int
	// isShort is set if the first row has one cell more, as R writes its row names.
	isShort bool
	extras  extras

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
		whole:   h.wholeRows,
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
func (d *dialect) readHeader(in *input, c *contract.Contract) (*header, error) {
	h, err := d.seekHeader(in, namesOf(c.Columns))
	if err != nil {
		return nil, err
	}
	violations := exceptSupplied(h.settle(in.text, c, d.mapping), d.supplied)
	if len(violations) == 0 {
		h.accept(c)
		violations = h.dataAbove(in.text[:h.start], d.conventions)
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
func (d *dialect) seekHeader(in *input, names names) (*header, error) {
	for {
		delimiters := hinted(in.text, d.delimiters)
		h, settled := d.findHeader(in, names, delimiters)
		if settled {
			return h, nil
		}
		if err := in.grow(); errors.Is(err, errLongRow) && h != nil {
			return h, nil
		} else if err != nil {
			return nil, located(err, 1+countBreaks(in.text[:d.marks(delimiters[0]).wholeRows(in.text)]))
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
func (d *dialect) findHeader(in *input, names names, delimiters string) (best *header, settled bool) {
	var row csvRow
	starts, lines := make([]int, len(delimiters)), make([]int64, len(delimiters))
	whole := make([]int, len(delimiters))
	for i := range whole {
		whole[i] = d.marks(delimiters[i]).wholeRows(in.text)
	}
	settled = true
	for range headerRows {
		perfect := false
		for i, delimiter := range []byte(delimiters) {
			rest := in.text[starts[i]:]
			if len(rest) > 0 {
				row.split(rest, d.marks(delimiter), contract.MaxColumns+1)
			}
			// A row counts once the next is complete too, because settle looks at that.
			if len(rest) == 0 || !in.ended && starts[i]+row.size >= whole[i] {
				settled, starts[i] = settled && in.ended, len(in.text)
				continue
			}
			h := &header{marks: row.marks, start: starts[i], end: starts[i] + row.size, firstLine: lines[i] + 1}
			lines[i] += row.breaks
			starts[i], h.line = h.end, lines[i]+1
			switch h.match(&row, names, d.mapping); {
			case h.matched == 0:
			case best == nil || h.matched > best.matched:
				best = h
				perfect = h.matched == h.named && h.matched >= min(2, len(names.exact))
				// Where extra cells are no fault, only a row that has none rules out a better one.
				perfect = perfect && (!d.mapping.ignoresExtra || h.matched == len(h.targets) && h.matched > 1)
			case h.matched == best.matched && h.delimiter == best.delimiter && !bytes.Equal(h.text, best.text):
				best.rivalLine = cmp.Or(best.rivalLine, h.firstLine)
			}
		}
		if perfect {
			return best, true
		}
	}
	return best, settled
}

// match counts the cells that the contract or a rule knows by name.
func (h *header) match(row *csvRow, names names, m *mapping) {
	if row.broken != "" {
		return
	}
	h.text, h.labels = row.text, m.ofRow(row)
	for i, l := range h.labels {
		target := l.target(names)
		h.targets = append(h.targets, target)
		switch {
		case l.placed && names.find(row.value(row.cells[i], new([]byte))) < 0, target == unnamed:
		case target != unknown || l.ruled:
			h.named, h.matched = h.named+1, h.matched+1
		default:
			h.named++
		}
	}
}

// settle fits the header, which may be nil, to the first row and the rules, and returns what is wrong with it.
func (h *header) settle(input []byte, c *contract.Contract, m *mapping) []contract.Violation {
	if h == nil {
		why := noHeader(input, c)
		return []contract.Violation{{Rule: contract.RuleMissingColumn, Detail: why.Error(), Remedies: remedy.Of(why)}}
	}
	h.fitTo(h.firstRow(input[h.end:]), namesOf(c.Columns), m)
	if m.ignoresExtra {
		if found := h.leaveOutExtras(c); found != nil {
			return found
		}
	}
	return h.violations(c)
}

// firstRow counts the cells of the first row that is not an empty line.
func (m marks) firstRow(rows []byte) *csvRow {
	var first csvRow
	first.split(bytes.TrimLeft(rows, "\r\n"), m, 0)
	return &first
}

// fitTo lets the first row say whether empty cells pad the header alone, or whether
// the header lacks cells, so that a later row which differs is still noticed.
func (h *header) fitTo(first *csvRow, columns names, m *mapping) {
	if first.isBlank() {
		return
	}
	if first.count < len(h.targets) && !slices.ContainsFunc(h.labels[first.count:], label.isNamed) {
		h.targets, h.labels = h.targets[:first.count], h.labels[:first.count]
	}
	before, after := m.beyond(len(h.targets), first.count)
	h.before = len(before)
	h.labels, h.targets = slices.Concat(before, h.labels, after), nil
	for _, l := range h.labels {
		h.targets = append(h.targets, l.target(columns))
	}
	h.isShort = first.count == len(h.targets)+1
}

// accept turns a header that has no violations into the layout of the rows.
func (h *header) accept(c *contract.Contract) {
	h.text, h.labels = bytes.Clone(h.text), nil
	h.spaced = bytes.Count(h.text, []byte{h.delimiter, ' '}) >= max(h.named-1, 1)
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

// dataAbove makes sure that what is skipped as a title could not be a row.
func (h *header) dataAbove(above []byte, how conventions) []contract.Violation {
	if len(above) == 0 {
		return nil
	}
	t := newTable(h.columns, how)
	for line := int64(1); len(above) > 0; line, above = line+t.row.breaks, above[t.row.size:] {
		t.row.split(above, h.marks, len(h.targets))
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
