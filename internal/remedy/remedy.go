// Package remedy names what would settle an error, a violation or a warning, so
// that a command can word it with its own flags, or with the keys of a job.
//
// A message outside cmd/ names no flag and no command. It gives the cause, and
// after its last "; " the next step, in words that suit a caller in Go or Python:
//
//	remedy.New("is an ambiguous date; give the date format, DMY or MDY", remedy.DateFormat)
//
// A new remedy is a constant here and a row in cmd/internal/console/hints.go.
package remedy

import (
	"errors"
	"slices"
	"strings"
)

// A Remedy is one next step. Its value is sent by plugins and kept in Temporal's histories, so it does not change.
type Remedy string

// How to read a source.
const (
	Format           Remedy = "format"
	StreamFormat     Remedy = "stream_format"
	FormatJSONL      Remedy = "format_jsonl"
	FormatArrow      Remedy = "format_arrow"
	FormatParquet    Remedy = "format_parquet"
	Delimiter        Remedy = "delimiter"
	DelimiterSpace   Remedy = "delimiter_space"
	Encoding         Remedy = "encoding"
	EncodingUTF16    Remedy = "encoding_utf16"
	EncodingLegacy   Remedy = "encoding_legacy"
	DateFormat       Remedy = "date_format"
	DecimalMark      Remedy = "decimal_mark"
	DecimalComma     Remedy = "decimal_comma"
	GroupedDigits    Remedy = "grouped_digits"
	NullWord         Remedy = "null_word"
	CorrectOrNull    Remedy = "correct_or_null"
	QuotedEmpty      Remedy = "quoted_empty"
	QuotedEmptyText  Remedy = "quoted_empty_text"
	QuotedEmptyNull  Remedy = "quoted_empty_null"
	ConvertToParquet Remedy = "convert_to_parquet"
)

// How to read text as databases and data frames export it.
const (
	Quote           Remedy = "quote"
	QuoteNone       Remedy = "quote_none"
	Escape          Remedy = "escape"
	EscapeBackslash Remedy = "escape_backslash"
	EscapeDatabase  Remedy = "escape_database"
	EscapeMySQL     Remedy = "escape_mysql"
	EscapeSpark     Remedy = "escape_spark"
	DatabaseText    Remedy = "database_text"
	UnquotedEmpty   Remedy = "unquoted_empty"
	BlankRows       Remedy = "blank_rows"
	NoHeader        Remedy = "no_header"
	Epoch           Remedy = "epoch"
	CenturyStart    Remedy = "century_start"
	DateFormatYear  Remedy = "date_format_year"
	MaybeNull       Remedy = "maybe_null"
	NamePosition    Remedy = "name_position"
	NameValue       Remedy = "name_value"
	IgnorePosition  Remedy = "ignore_position"
	ShortHeader     Remedy = "short_header"
	ExtraColumn     Remedy = "extra_column"
)

// Cast converts typed input.
const Cast Remedy = "cast"

// Who may do what, and housekeeping.
const (
	LogIn         Remedy = "log_in"
	LogInOrOut    Remedy = "log_in_or_out"
	Role          Remedy = "role"
	SignPolicy    Remedy = "sign_policy"
	PublishPolicy Remedy = "publish_policy"
	AllowDir      Remedy = "allow_dir"
	Sweep         Remedy = "sweep"
	Encrypt       Remedy = "encrypt"
	NoVerify      Remedy = "no_verify"
)

// Which contract, and whether it may be published.
const (
	ChooseObject  Remedy = "choose_object"
	AllowBreaking Remedy = "allow_breaking"
)

// LogKey is the attribute of a logged warning that holds its [Set].
const LogKey = "remedies"

// A Set is remedies in the order in which they were found, with spaces between.
// It is a string so that a struct that holds one can be compared.
type Set string

// List returns the remedies. Those from another process may be unknown to this one.
func (s Set) List() []Remedy {
	var list []Remedy
	for name := range strings.FieldsSeq(string(s)) {
		list = append(list, Remedy(name))
	}
	return list
}

// Union returns s, followed by what only other has.
func (s Set) Union(other Set) Set {
	if s == "" {
		return other
	}
	for _, r := range other.List() {
		if !slices.Contains(s.List(), r) {
			s += " " + Set(r)
		}
	}
	return s
}

// New returns an error with this text, which r would settle.
func New(text string, r Remedy) error { return With(errors.New(text), r) }

// With returns err, with the same text and kinds, carrying the remedies too.
func With(err error, remedies ...Remedy) error {
	if err == nil || len(remedies) == 0 {
		return err
	}
	var set Set
	for _, r := range remedies {
		set = set.Union(Set(r))
	}
	return &remedied{err, set.Union(Of(err))}
}

type remedied struct {
	error
	remedies Set
}

func (e *remedied) Unwrap() error { return e.error }
func (e *remedied) Remedies() Set { return e.remedies }

// Of returns the remedies in err's tree. An error with a Remedies method answers for all that it wraps.
func Of(err error) Set {
	switch e := err.(type) { //nolint:errorlint // this is the walk of the tree
	case interface{ Remedies() Set }:
		return e.Remedies()
	case interface{ Unwrap() error }:
		return Of(e.Unwrap())
	case interface{ Unwrap() []error }:
		var set Set
		for _, inner := range e.Unwrap() {
			set = set.Union(Of(inner))
		}
		return set
	}
	return ""
}
