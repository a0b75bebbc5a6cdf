// Package charset turns bytes into UTF-8 text. It is the one place that acts on
// a byte order mark, which Windows editors and shells write, often before UTF-16.
package charset

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// Mark is the byte order mark in UTF-8.
	Mark = "\ufeff"
	// Half stands in the text for half of a UTF-16 character, such as a lone
	// surrogate. It is not valid UTF-8, so it cannot pass for a value.
	Half = "\xed\xa0\x80"

	replacement = "\ufffd"
)

// ErrHalf describes a text that holds [Half].
var ErrHalf = errors.New("has half of a UTF-16 character; export or save the file again")

// NewReader decodes r as its byte order mark says, and as unmarked if it has none.
func NewReader(r io.Reader, unmarked encoding.Encoding) io.Reader {
	return transform.NewReader(r, &decoder{Transformer: unicode.BOMOverride(unmarked.NewDecoder())})
}

// Decode is [NewReader] for a whole document, which is UTF-8 if it has no mark.
func Decode(data []byte) ([]byte, error) {
	text, err := io.ReadAll(NewReader(bytes.NewReader(data), encoding.Nop))
	if bytes.Contains(text, []byte(Half)) {
		return nil, ErrHalf
	}
	return text, err
}

// A decoder tells the U+FFFD that the library puts for broken UTF-16 from one that was in the input.
type decoder struct {
	transform.Transformer
	started bool
	spelled string // U+FFFD in the input, if that is UTF-16
}

var replacementAfter = map[string]string{"\xff\xfe": "\xfd\xff", "\xfe\xff": "\xff\xfd"}

func (d *decoder) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	written, read, err = d.Transformer.Transform(dst, src, atEOF)
	if !d.started && read > 0 {
		d.started = true
		d.spelled = replacementAfter[string(src[:min(read, 2)])]
	}
	if text := dst[:written]; d.spelled != "" && bytes.Contains(text, []byte(replacement)) {
		genuine := 0
		for unit := range slices.Chunk(src[:read], 2) {
			if string(unit) == d.spelled {
				genuine++
			}
		}
		// If both kinds are this close together, all are taken for broken.
		if bytes.Count(text, []byte(replacement)) > genuine {
			copy(text, bytes.ReplaceAll(text, []byte(replacement), []byte(Half)))
		}
	}
	return written, read, err
}
