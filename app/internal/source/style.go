package source

import (
	"bytes"
	"errors"
	"strings"

	"github.com/holonomy-go/holonomy/internal/remedy"
	"github.com/holonomy-go/holonomy/ports"
)

// An escaping says what a backslash in a cell is.
type escaping uint8

const (
	noEscapes escaping = iota
	// eitherEscapes reads both databases' escapes, and refuses the one on which they differ.
	eitherEscapes
	postgresEscapes
	mysqlEscapes
)

// A style is how a file guards the delimiters and line breaks in its cells. The zero value is RFC 4180's.
type style struct {
	noQuotes bool
	escaping escaping
	// sparkEscapes is set if a backslash escapes only in quotes, and there only a quote or a backslash.
	sparkEscapes bool
	// crIsText is set if only LF ends a line. MySQL does not escape CR in such a file.
	crIsText bool
}

// marks are all that is needed to cut a text into rows and cells.
type marks struct {
	style
	delimiter byte
}

func styleNamed(quote, escape string) (s style, err error) {
	switch strings.ToLower(quote) {
	case "", `"`, "double":
	case "none":
		s.noQuotes = true
	default:
		err := ports.Errorf(ports.ErrInvalid, "cells cannot be quoted with %q; give double or none", quote)
		return s, remedy.With(err, remedy.Quote)
	}
	switch strings.ToLower(escape) {
	case "", "none":
	case "backslash", `\`:
		s.escaping = eitherEscapes
	case "postgresql", "postgres":
		s.escaping = postgresEscapes
	case "mysql":
		s.escaping = mysqlEscapes
	case "spark":
		s.sparkEscapes = true
	default:
		err := ports.Errorf(ports.ErrInvalid,
			"unknown escape %q; give backslash, postgresql, mysql, spark or none", escape)
		return s, remedy.With(err, remedy.Escape)
	}
	return s, nil
}

// wholeRows returns the length of the rows that are sure to be complete.
func (m marks) wholeRows(text []byte) int {
	switch {
	case m.escaping != noEscapes, m.sparkEscapes:
		return m.wholeEscapedRows(text)
	case m.noQuotes:
		return wholeLines(text)
	}
	return wholeRows(text, m.delimiter)
}

func (m marks) wholeEscapedRows(text []byte) (whole int) {
	text = bytes.TrimSuffix(text, []byte("\r"))
	var row csvRow
	for {
		row.split(text[whole:], m, 0)
		if row.size == len(row.text) {
			return whole
		}
		whole += row.size
	}
}

// settleLineEnds lets the first row of a file with escapes say whether CR is text. It consumes nothing.
func (d *dialect) settleLineEnds(in *input) error {
	if d.style.escaping == noEscapes {
		return nil
	}
	for len(in.text) < quotingSample && !in.ended {
		if err := in.grow(); err != nil {
			return err
		}
	}
	sample := in.text[:min(len(in.text), quotingSample)]
	endsInLF, endsInCRLF := false, false
	for _, delimiter := range []byte(d.delimiters) {
		m := d.marks(delimiter)
		m.crIsText = true
		var row csvRow
		if row.split(sample, m, 0); row.size > len(row.text) {
			endsInLF = true
			endsInCRLF = endsInCRLF || bytes.HasSuffix(row.text, []byte("\r"))
		}
	}
	d.style.crIsText = endsInLF && !endsInCRLF
	return nil
}

// explain gives what is wrong with a row the options that could settle it.
func (m marks) explain(r *csvRow, broken string) error {
	err := errors.New(broken)
	if broken == neverClosed || broken == textAfterQuote {
		err = remedy.With(err, remedy.QuoteNone)
	}
	switch {
	case m.escaping != noEscapes, m.sparkEscapes:
	case bytes.Contains(r.text, []byte(`\"`)):
		err = remedy.With(err, remedy.EscapeSpark, remedy.EscapeBackslash)
	case bytes.Contains(r.text, []byte{'\\', m.delimiter}), bytes.HasSuffix(r.text, []byte(`\`)):
		err = remedy.With(err, remedy.EscapeBackslash)
	}
	return err
}
