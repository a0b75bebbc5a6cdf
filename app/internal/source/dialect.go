package source

import (
	"slices"
	"strings"

	"golang.org/x/text/encoding"

	"github.com/holonomy-go/holonomy/app/internal/source/cell"
	"github.com/holonomy-go/holonomy/internal/remedy"
	"github.com/holonomy-go/holonomy/ports"
)

// A dialect is [Options] that have been checked.
type dialect struct {
	conventions
	encoding   encoding.Encoding
	delimiters string
	spacing    spacing
	style      style
	noHeader   bool
	// keepsBlankRows is set if an option has said what an empty cell means, and so what a row of them does.
	keepsBlankRows bool
	// supplied and inPath are as in [Options].
	supplied, inPath []string
}

func dialectOf(f Format, opts Options) (d dialect, err error) {
	if d.encoding, err = encodingNamed(opts.Encoding); err != nil {
		return d, err
	}
	d.nullTexts, d.decoded = opts.NullTexts, d.encoding != encoding.Nop
	d.supplied, d.inPath = opts.Supplied, opts.InPath
	if d.cells, err = parserOf(opts); err != nil {
		return d, err
	}
	if d.quotedEmpty, err = quotedEmptyNamed(opts.QuotedEmpty); err != nil {
		return d, err
	}
	if d.mapping, err = mappingOf(opts.Names); err != nil {
		return d, err
	}
	if d.style, err = styleNamed(opts.Quote, opts.Escape); err != nil {
		return d, err
	}
	if d.delimiters, d.spacing, err = delimitersFor(f, opts.Delimiter); err != nil {
		return d, err
	}
	if f == JSONL {
		d.withholdsRows = d.mapping.leavesOut()
		return d, nil
	}
	if err := d.adoptEscapes(); err != nil {
		return d, err
	}
	if err := d.adoptUnquotedEmpty(opts.UnquotedEmpty); err != nil {
		return d, err
	}
	if d.noHeader = opts.NoHeader; d.noHeader {
		err = d.mapping.goByPosition()
	}
	return d, err
}

func parserOf(opts Options) (cell.Parser, error) {
	p, err := cell.NewParser(opts.DateFormat, opts.DecimalMark)
	if err != nil {
		return p, err
	}
	if err := p.SetEpoch(opts.Epoch); err != nil {
		return p, err
	}
	err = p.SetCenturyStart(opts.CenturyStart)
	return p, err
}

// adoptEscapes follows the databases, which write null as \N and so can write the empty string as nothing.
func (d *dialect) adoptEscapes() error {
	if d.escaping = d.style.escaping; d.escaping == noEscapes {
		return nil
	}
	if strings.Contains(d.delimiters, `\`) {
		err := ports.Errorf(ports.ErrInvalid, "a backslash cannot both escape and divide cells; give another delimiter")
		return remedy.With(err, remedy.Delimiter)
	}
	d.emptyIsText = (d.style.noQuotes || slices.Contains(d.nullTexts, escapedNull)) && !slices.Contains(d.nullTexts, "")
	d.nullTexts = append(slices.Clone(d.nullTexts), escapedNull)
	d.quotedEmpty.guessed = false
	return nil
}

func (d *dialect) adoptUnquotedEmpty(option string) error {
	switch strings.ToLower(option) {
	case "":
	case "null":
		d.emptyIsText = false
	case "string":
		d.emptyIsText, d.quotedEmpty.guessed = true, false
	default:
		err := ports.Errorf(ports.ErrInvalid, "an unquoted empty cell cannot mean %q; give null or string", option)
		return remedy.With(err, remedy.UnquotedEmpty)
	}
	d.keepsBlankRows = option != "" || d.emptyIsText
	return nil
}

func (d *dialect) marks(delimiter byte) marks { return marks{style: d.style, delimiter: delimiter} }

// adopt settles what the options left to the header and to the first rows, at which the input is.
func (d *dialect) adopt(h *header, in *input) (err error) {
	if h.spacing = d.spacing; h.delimiter == ';' {
		d.cells.Semicolons()
	}
	h.blankIsNull = h.blankIsNull || d.keepsBlankRows
	d.withholdsRows = slices.Contains(h.targets, ignored) || d.mapping.ignoresExtra
	if d.quotedEmpty.guessed {
		d.quotedEmpty, err = guessQuotedEmpty(in, h, &d.conventions)
	}
	return err
}
