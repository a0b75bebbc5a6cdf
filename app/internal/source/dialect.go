package source

import (
	"golang.org/x/text/encoding"

	"github.com/holonomy-go/holonomy/app/internal/source/cell"
)

// A dialect is [Options] that have been checked.
type dialect struct {
	conventions
	encoding   encoding.Encoding
	delimiters string
	spacing    spacing
}

func dialectOf(f Format, opts Options) (d dialect, err error) {
	if d.encoding, err = encodingNamed(opts.Encoding); err != nil {
		return d, err
	}
	d.nullTexts, d.decoded = opts.NullTexts, d.encoding != encoding.Nop
	if d.cells, err = cell.NewParser(opts.DateFormat, opts.DecimalMark); err != nil {
		return d, err
	}
	if d.quotedEmpty, err = quotedEmptyNamed(opts.QuotedEmpty); err != nil {
		return d, err
	}
	d.delimiters, d.spacing, err = delimitersFor(f, opts.Delimiter)
	return d, err
}

// adopt settles what the options left to the header and to the first rows, at which the input is.
func (d *dialect) adopt(h *header, in *input) (err error) {
	if h.spacing = d.spacing; h.delimiter == ';' {
		d.cells.Semicolons()
	}
	if d.quotedEmpty.guessed {
		d.quotedEmpty, err = guessQuotedEmpty(in, h, &d.conventions)
	}
	return err
}
