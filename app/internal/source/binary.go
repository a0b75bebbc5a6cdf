package source

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"errors"

	"github.com/holonomy-go/holonomy/internal/remedy"
)

var (
	errBase64   = errors.New("is not base64")
	errHex      = errors.New(`starts with \x, but pairs of hexadecimal digits do not follow`)
	errRawBytes = remedy.New("is not base64; if MySQL wrote its bytes as they are, give mysql as the escape",
		remedy.EscapeMySQL)
)

// appendBinary appends the bytes that a text spells in base64, or as PostgreSQL's \x and hexadecimal digits.
func (c *conventions) appendBinary(data, text []byte) ([]byte, error) {
	if c.escaping == mysqlEscapes {
		return append(data, text...), nil
	}
	if digits, isHex := bytes.CutPrefix(text, []byte(`\x`)); isHex {
		data, err := hex.AppendDecode(data, digits)
		if err != nil {
			return nil, errHex
		}
		return data, nil
	}
	data, err := base64.StdEncoding.AppendDecode(data, text)
	switch {
	case err == nil:
		return data, nil
	case c.escaping == eitherEscapes:
		return nil, errRawBytes
	}
	return nil, errBase64
}
