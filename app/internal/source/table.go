package source

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/holonomy-go/holonomy/app/internal/schema"
	"github.com/holonomy-go/holonomy/app/internal/source/cell"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/scalar"
	"github.com/holonomy-go/holonomy/internal/charset"
	"github.com/holonomy-go/holonomy/internal/remedy"
)

// A few bytes of text can stand for thousands of nulls, so a batch is bounded by
// its weight in memory as well as by its text. At this weight a batch of
// nulls is still checked as one part, and each part has a cost for every column.
const (
	maxBatchText   = 4 << 20
	maxBatchWeight = 11 << 20
	maxRowWeight   = 256 << 20
	faultWeight    = 112
)

var (
	errHeavyRow  = errors.New("a row takes too much memory")
	errNotUTF8   = remedy.New("is not UTF-8; give the encoding, for example windows-1252", remedy.EncodingLegacy)
	errUndecoded = remedy.New("has bytes that are not in the encoding that was given; check that", remedy.Encoding)
	errNotNull   = errors.New("is not null, in a column of type null")
	errLooksNull = remedy.New("is a word for a missing value; give that word as a null text", remedy.NullWord)
)

// conventions are how a file spells its values.
type conventions struct {
	cells       cell.Parser
	nullTexts   []string
	quotedEmpty quotedEmpty
	// decoded means that a decoder has put U+FFFD for the bytes that it could not read.
	decoded  bool
	escaping escaping
	// emptyIsText means that an empty cell with no quotes is the empty string.
	emptyIsText bool
	mapping     *mapping
	// withholdsRows keeps a whole row's text out of its Faults, since it may hold a column that is left out.
	withholdsRows bool
}

// A place is a cell of a row that covers some lines. The zero value is nowhere.
type place struct {
	line, breaks int64
	column       string
}

// doubts has the first place of each kind at which rows may have been misread.
type doubts struct {
	quotedEmpty, strayQuote place
	extras                  extras
	// blankRow counts from 1, so that 0 is nowhere.
	blankRow int64
	keys     keyUse
}

// A table is a batch in the making. One goroutine uses it at a time.
type table struct {
	conventions
	root   *column // a struct, whose fields are the columns
	schema *arrow.Schema

	lines  []int64
	faults []Fault
	doubts doubts
	weight int
	clean  bool // no string in the block needs its encoding checked

	line      int64 // of the row in hand
	rowFaults int   // how many Faults came before it
	rowWeight int   // and how much weight

	row        csvRow
	scratch    []byte
	keyTargets map[string]int // nil unless a mapping applies to JSON's keys
}

func newTable(columns []contract.Column, how conventions) *table {
	root := contract.Column{Type: scalar.Type{Kind: scalar.Struct}, Children: columns}
	t := &table{conventions: how, root: newColumn(root, nil, schema.Type(root)), schema: schema.Arrow(columns)}
	if !how.mapping.isEmpty() {
		t.keyTargets = map[string]int{}
	}
	return t
}

func (t *table) begin(block []byte) {
	t.doubts = doubts{}
	// A longer block takes several batches, each of which would check all of it.
	// An escape can make any byte.
	t.clean = len(block) <= blockSize && t.escaping == noEscapes && t.checkEncoding(block) == nil
}

func (c *conventions) checkEncoding(text []byte) error {
	switch {
	case !utf8.Valid(text):
		return whyNotUTF8(text)
	case c.decoded && bytes.Contains(text, []byte("\ufffd")):
		return errUndecoded
	}
	return nil
}

func whyNotUTF8(text []byte) error {
	if bytes.Contains(text, []byte(charset.Half)) {
		return charset.ErrHalf
	}
	return errNotUTF8
}

func (t *table) beginRow(line int64) {
	t.line, t.rowFaults, t.rowWeight = line, len(t.faults), t.weight
}

// endRow follows the last value of a row.
func (t *table) endRow() {
	t.lines = append(t.lines, t.line)
	t.root.length = len(t.lines)
	t.weight += t.root.weight
}

// breakRow replaces what was read of a row with nulls.
func (t *table) breakRow(detail string, row []byte) {
	t.faults, t.weight = t.faults[:t.rowFaults], t.rowWeight
	t.fault("", contract.RuleRow, detail)
	t.keepRow(row)
	for _, c := range t.root.children {
		c.truncate(len(t.lines))
		c.padTo(len(t.lines) + 1)
	}
	t.endRow()
}

func (t *table) fault(column string, rule contract.Rule, detail string) {
	if t.weight <= maxRowWeight {
		t.faults = append(t.faults, Fault{Row: len(t.lines), Column: column, Rule: rule, Detail: detail})
		t.weight += faultWeight
	}
}

// keepCell gives one copy of a top-level cell's text to the Faults from first on.
func (t *table) keepCell(first int, c *column, text []byte) {
	kept := string(text)
	for i := first; i < len(t.faults); i++ {
		t.faults[i].Cell, t.faults[i].Text = c.name, kept
	}
}

// keepRow gives one copy of the row in hand to those of its Faults that have no cell.
func (t *table) keepRow(text []byte) {
	if t.withholdsRows {
		return
	}
	var kept string
	for i := t.rowFaults; i < len(t.faults); i++ {
		if f := &t.faults[i]; f.Cell == "" {
			if kept == "" {
				kept = string(text)
			}
			f.Text = kept
		}
	}
}

// refuse adds a null in place of a value.
func (t *table) refuse(c *column, detail string) {
	c.addNull()
	t.fault(c.path, contract.RuleValue, detail)
}

// refuseFor is refuse for a reason that may have a remedy.
func (t *table) refuseFor(c *column, why error) {
	first := len(t.faults)
	t.refuse(c, why.Error())
	t.offerRemedies(first, why)
}

// breakRowFor is breakRow for a reason that may have a remedy.
func (t *table) breakRowFor(why error, row []byte) {
	first := t.rowFaults
	t.breakRow(why.Error(), row)
	t.offerRemedies(first, why)
}

// offerRemedies gives those of why to the Faults from first on.
func (t *table) offerRemedies(first int, why error) {
	for i := first; i < len(t.faults); i++ {
		t.faults[i].Remedies = remedy.Of(why)
	}
}

func (c *conventions) isNullText(text []byte) bool {
	for _, null := range c.nullTexts {
		if string(text) == null {
			return true
		}
	}
	return false
}

func (c *column) holdsBytes() bool { return c.Kind == scalar.String || c.Kind == scalar.Binary }

// add adds the value that a text spells, or else a null and a Fault.
func (t *table) add(c *column, text []byte, syntax cell.Syntax) {
	err := t.convert(c, text, syntax)
	if err == nil {
		return
	}
	if syntax == cell.Local && t.escaping == noEscapes && string(text) == escapedNull {
		err = errEscapedNull
	} else if syntax == cell.Local && cell.LooksNull(text) {
		err = errLooksNull
	} else if c.Kind != scalar.String && !errors.Is(err, errRawBytes) && !utf8.Valid(text) {
		err = whyNotUTF8(text)
	}
	t.refuseFor(c, err)
}

// convert adds a value, or returns why it added nothing.
func (t *table) convert(c *column, text []byte, syntax cell.Syntax) (err error) {
	var word uint64
	var units int64
	switch c.Kind {
	case scalar.String:
		if !t.clean {
			err = t.checkEncoding(text)
		}
		if err == nil {
			c.addBytes(text)
		}
		return err
	case scalar.Binary:
		data, err := t.appendBinary(c.data, text)
		if err != nil {
			return err
		}
		c.data = data
		c.endAt(len(data))
		return nil
	case scalar.UUID:
		id, err := cell.UUID(text)
		if err == nil {
			c.data, c.length = append(c.data, id[:]...), c.length+1
		}
		return err
	case scalar.Decimal:
		wide, err := t.cells.Decimal(text, syntax, int(c.Precision), int(c.Scale))
		if err == nil {
			for _, word := range wide[:c.width/8] {
				c.data = binary.LittleEndian.AppendUint64(c.data, word)
			}
			c.length++
		}
		return err
	case scalar.List, scalar.Struct, scalar.Map:
		if array, ok := asPostgresArray(text); ok && c.Kind == scalar.List {
			return t.postgresArray(c, array)
		}
		return t.embeddedJSON(c, text)
	case scalar.Null:
		return errNotNull
	case scalar.Boolean:
		var b bool
		if b, err = cell.Bool(text); b {
			word = 1
		}
	case scalar.Float16, scalar.Float32, scalar.Float64:
		word, err = t.cells.Float(text, syntax, 8*c.width)
	case scalar.Date32:
		units, err = t.cells.Date32(text)
	case scalar.Date64:
		units, err = t.cells.Date64(text)
	case scalar.Time:
		units, err = cell.Time(text, c.Unit)
	case scalar.Timestamp:
		units, err = t.cells.Instant(text, syntax, c.Unit, c.zone)
	default:
		word, err = t.cells.Integer(text, syntax, c.below, c.above)
	}
	if err == nil {
		c.addWord(word | uint64(units))
	}
	return err
}

// finish returns the batch, and empties the table.
func (t *table) finish(mem memory.Allocator) Batch {
	data := t.root.finish(mem)
	defer data.Release()
	columns := make([]arrow.Array, len(t.root.children))
	for i, child := range data.Children() {
		columns[i] = array.MakeFromData(child)
		defer columns[i].Release()
	}
	batch := Batch{Rows: array.NewRecordBatch(t.schema, columns, int64(len(t.lines))), Lines: slices.Clone(t.lines), Faults: t.faults}
	t.lines, t.faults, t.weight, t.scratch = t.lines[:0], nil, 0, emptied(t.scratch[:0])
	t.row = csvRow{cells: make([]csvCell, 0, len(t.row.cells))} // lets go of the block
	return batch
}
