package source

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/holonomy-go/holonomy/app/internal/source/cell"
	"github.com/holonomy-go/holonomy/internal/charset"
	"github.com/holonomy-go/holonomy/internal/remedy"
	"github.com/holonomy-go/holonomy/ports"
)

// quotingSample is how many bytes of rows show how a file uses quotes. The rest
// cannot be waited for, since rows are passed on as they are read.
const quotingSample = 512 << 10

// A quotedEmpty says what "", or a quoted null text, is in a column that holds bytes.
type quotedEmpty struct {
	isNull bool
	// guessed is set if the file could mean the other, and no option has said.
	guessed bool
}

func quotedEmptyNamed(option string) (quotedEmpty, error) {
	switch strings.ToLower(option) {
	case "":
		return quotedEmpty{guessed: true}, nil
	case "null":
		return quotedEmpty{isNull: true}, nil
	case "string":
		return quotedEmpty{}, nil
	}
	err := ports.Errorf(ports.ErrInvalid, "a quoted empty cell cannot mean %q; give null or string", option)
	return quotedEmpty{}, remedy.With(err, remedy.QuotedEmpty)
}

func (q quotedEmpty) warning(line int64, column string) error {
	if q.isNull {
		doubt := fmt.Errorf(`the file quotes every cell, so "" and any quoted null text are read as null, `+
			"first on line %d, column %q; set quoted empty to string to keep them as text, or null to agree",
			line, column)
		return remedy.With(doubt, remedy.QuotedEmptyText)
	}
	doubt := fmt.Errorf(`"" and any quoted null text are kept as text, first on line %d, column %q, though the file `+
		"has quotes that it does not need; set quoted empty to null if they are missing values, or string to agree",
		line, column)
	return remedy.With(doubt, remedy.QuotedEmptyNull)
}

// spellsNull reports whether a cell with this text is null if it has no quotes.
func (c *conventions) spellsNull(text []byte) bool { return len(text) == 0 || c.isNullText(text) }

// A quoteUse is what some rows show of their writer's habits.
type quoteUse struct {
	bare     bool // a cell has no quotes
	needless bool // a cell has quotes that nothing in it calls for
	// tellsNull is set if a null has no quotes in a column that has some, so the writer
	// can tell it from "". A column of numbers, which never has any, shows nothing.
	tellsNull        bool
	bareNull, quoted map[int]bool // by column
}

func (u *quoteUse) observe(r *csvRow, targets []int, how *conventions) {
	if u.quoted == nil {
		u.quoted = map[int]bool{}
		u.bareNull = map[int]bool{}
	}
	for i, at := range r.cells {
		text := r.text[at.start:at.end]
		switch {
		case targets[i] < 0:
		case at.quoted:
			u.quoted[i] = true
			u.needless = u.needless || (!how.spellsNull(text) && !mayNeedQuotes(text, r.marks.delimiter))
			u.tellsNull = u.tellsNull || u.bareNull[i]
		case how.spellsNull(text):
			u.bare = true
			u.bareNull[i] = true
			u.tellsNull = u.tellsNull || u.quoted[i]
		default:
			u.bare = true
		}
	}
}

// mayNeedQuotes allows for writers that also guard spaces, the other usual delimiters and "sep=".
func mayNeedQuotes(text []byte, delimiter byte) bool {
	return bytes.ContainsAny(text, "\"\r\n,;\t|="+charset.Mark+string(delimiter)) || len(cell.Trim(text)) < len(text)
}

// guessQuotedEmpty looks at the header, and at the rows that the input starts with. It consumes nothing.
func guessQuotedEmpty(in *input, h *header, how *conventions) (quotedEmpty, error) {
	var names, values quoteUse
	var row csvRow
	if !h.assumed {
		row.split(h.text, h.marks, len(h.targets)-h.before)
		names.observe(&row, h.targets[h.before:], how)
	}

	for start := 0; start < quotingSample; {
		whole := len(in.text)
		if !in.ended {
			whole = h.wholeRows(in.text)
		}
		for ; start < min(whole, quotingSample); start += row.size {
			row.split(in.text[start:], h.marks, len(h.targets))
			if row.count == len(h.targets) && row.broken == "" {
				values.observe(&row, h.targets, how)
			}
			if values.tellsNull || names.bare && values.bare {
				return quotedEmpty{}, nil
			}
		}
		if in.ended || start >= quotingSample {
			break
		}
		err := in.grow()
		if errors.Is(err, errLongRow) { // it is reported, with its line, when the rows are read
			break
		} else if err != nil {
			return quotedEmpty{}, err
		}
	}
	if !names.needless && !values.needless {
		return quotedEmpty{}, nil
	}
	return quotedEmpty{isNull: !names.bare && !values.bare, guessed: true}, nil
}
