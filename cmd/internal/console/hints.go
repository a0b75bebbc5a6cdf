package console

import (
	"cmp"
	"log/slog"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/holonomy-go/holonomy/internal/remedy"
)

// A wording is one next step, as each kind of command says it.
type wording struct {
	// flag, if set, is what a command must have to say text.
	flag, text string
	// inJob takes the place of text for a job. otherwise is for whoever can say neither.
	inJob, otherwise string
	// inline puts it in place of the end of an error's message, and not on a line below.
	inline bool
	// offers, if set, is the command that text sends the user to. That command itself says otherwise.
	offers string
}

// jobKeys are a job's names for the flags that say how to read a source.
var jobKeys = map[string]string{
	"format": "format", "delimiter": "delimiter", "encoding": "encoding", "date-format": "date_format",
	"decimal-mark": "decimal_mark", "null": "null_texts", "quoted-empty": "quoted_empty",
	"unquoted-empty": "unquoted_empty",
	"quote":          "quote", "escape": "escape", "epoch": "epoch", "century-start": "century_start",
	"no-header": "no_header", "rename": "rename", "ignore-column": "ignore_columns", "extra-columns": "extra_columns",
	"cast": "cast",
}

// option words a step for a flag and for its key in a job, either of which stands for the {} in text.
func option(flag, text string) wording {
	return wording{
		flag:  flag,
		text:  strings.ReplaceAll(text, "{}", "--"+flag),
		inJob: strings.ReplaceAll(text, "{}", jobKeys[flag]+":"),
	}
}

var wordings = map[remedy.Remedy]wording{
	remedy.Format:          option("format", "say {} csv, tsv, jsonl, arrow or parquet"),
	remedy.StreamFormat:    option("format", "name a file, or say {} csv, tsv, jsonl or arrow"),
	remedy.FormatJSONL:     option("format", "say {} jsonl"),
	remedy.FormatArrow:     option("format", "say {} arrow"),
	remedy.FormatParquet:   option("format", "say {} parquet"),
	remedy.Delimiter:       option("delimiter", "say {} with tab, or with the character that divides the cells"),
	remedy.DelimiterSpace:  option("delimiter", `say {} with that space (", ") to drop it, or without to keep it`),
	remedy.Encoding:        option("encoding", "say {} with a name such as utf-8, utf-16le or windows-1252"),
	remedy.EncodingUTF16:   option("encoding", "say {} with a name such as utf-16le"),
	remedy.EncodingLegacy:  option("encoding", "say {} with a name such as windows-1252"),
	remedy.DateFormat:      option("date-format", "say {} DMY or MDY"),
	remedy.DecimalMark:     option("decimal-mark", "say {} . or ,"),
	remedy.DecimalComma:    option("decimal-mark", "say {} ,"),
	remedy.GroupedDigits:   option("decimal-mark", "if it is a number, say {} . or ,"),
	remedy.NullWord:        option("null", "say {} with that word"),
	remedy.CorrectOrNull:   option("null", "correct it or, if it stands for a missing value, say {} with it"),
	remedy.QuotedEmpty:     option("quoted-empty", "say {} null or string"),
	remedy.QuotedEmptyText: option("quoted-empty", "say {} string to keep them as text, or null to agree"),
	remedy.QuotedEmptyNull: option("quoted-empty", "say {} null if they are missing values, or string to agree"),
	remedy.ConvertToParquet: {
		text:   "'holonomy inspect -g' drafts a contract for such a file, and 'holonomy write' converts it",
		inline: true,
	},

	remedy.Quote:           option("quote", "say {} double or none"),
	remedy.QuoteNone:       option("quote", "if quotes are ordinary characters in this file, say {} none"),
	remedy.Escape:          option("escape", "say {} backslash, postgresql, mysql, spark or none"),
	remedy.EscapeBackslash: option("escape", "if every backslash guards the character after it, say {} backslash"),
	remedy.EscapeDatabase:  option("escape", "say {} postgresql or mysql"),
	remedy.EscapeMySQL:     option("escape", "if MySQL wrote its bytes as they are, say {} mysql"),
	remedy.EscapeSpark:     option("escape", "if Spark wrote this file, say {} spark"),
	remedy.UnquotedEmpty:   option("unquoted-empty", "say {} null or string"),
	remedy.BlankRows:       option("unquoted-empty", "if they are rows of nulls, say {} null"),
	remedy.Epoch:           option("epoch", "if it counts from 1970, say {} s, ms, us or ns"),
	remedy.CenturyStart:    option("century-start", "say {} with the earliest year that it can be, such as 1950"),
	remedy.DateFormatYear:  option("date-format", "say {} DMY, MDY or YMD"),
	remedy.MaybeNull:       option("null", "if it means a missing value, say {} with that word"),
	remedy.DatabaseText: {
		flag:  "escape",
		text:  "if this is PostgreSQL's or MySQL's text format, say --quote none --escape backslash",
		inJob: "if this is PostgreSQL's or MySQL's text format, say quote: none and escape: backslash",
	},
	remedy.NoHeader: {
		flag:  "no-header",
		text:  "if the file has no header, say --no-header",
		inJob: "if the file has no header, say no_header: true",
	},
	remedy.NamePosition: {
		flag:  "rename",
		text:  "to name the column in cell N, say --rename '#N=NAME', or leave it out with --ignore-column '#N'",
		inJob: `to name the column in cell N, say rename: {"#N": NAME}, or leave it out with ignore_columns: ["#N"]`,
	},
	remedy.NameValue: {
		flag:  "rename",
		text:  "if that is a column's name, say --rename OLD=NEW with it",
		inJob: "if that is a column's name, say rename: {OLD: NEW} with it",
	},
	remedy.IgnorePosition: {
		flag:  "ignore-column",
		text:  "say --ignore-column '#N' to leave out cell N, or --extra-columns ignore for the last cells",
		inJob: `say ignore_columns: ["#N"] to leave out cell N, or extra_columns: ignore for the last cells`,
	},
	remedy.ShortHeader: {
		flag: "rename",
		text: "if each row starts with a row name, as R writes, say --rename '#0=NAME' or --ignore-column '#0'; " +
			"for a last cell with no name, give its position in place of 0",
		inJob: `if each row starts with a row name, as R writes, say rename: {"#0": NAME} or ignore_columns: ["#0"]; ` +
			"for a last cell with no name, give its position in place of 0",
	},
	remedy.ExtraColumn: {
		flag:  "extra-columns",
		text:  "say --rename OLD=NEW, --ignore-column NAME or --extra-columns ignore",
		inJob: "say rename: {OLD: NEW}, ignore_columns: [NAME] or extra_columns: ignore",
	},
	remedy.Cast: {
		flag:  "cast",
		text:  "say --cast to convert a column where no value changes",
		inJob: "say cast: true to convert a column where no value changes",
	},

	remedy.ChooseObject:  {text: "convert one with 'holonomy contract import FILE --object NAME'"},
	remedy.AllowBreaking: {flag: "allow-breaking", text: "if the change is meant, say --allow-breaking"},

	remedy.LogIn:         {text: "run 'holonomy auth login'"},
	remedy.LogInOrOut:    {text: "run 'holonomy auth login' again, or 'holonomy auth logout'"},
	remedy.Role:          {flag: "role", text: "choose one with --role"},
	remedy.SignPolicy:    {text: "sign it with 'holonomy policy sign'"},
	remedy.PublishPolicy: {text: "publish it with 'holonomy policy publish'"},
	remedy.AllowDir:      {text: "name the directory in 'holonomy-temporal worker --allow-dir'"},
	remedy.Sweep:         {text: "run 'holonomy sweep'"},
	remedy.Encrypt:       {text: "run 'holonomy encrypt' on the dataset"},
	remedy.NoVerify:      {flag: "no-verify", text: "if you are not meant to hold the keys, say --no-verify"},
}

// Hints words next steps for one command. The zero value names no flag of its own and no key.
type Hints struct {
	command string
	flags   *pflag.FlagSet
	job     bool
}

// FlagHints names the flags that command has.
func FlagHints(command *cobra.Command) Hints {
	return Hints{command: command.Name(), flags: command.Flags()}
}

// JobHints names the keys of a job file.
func JobHints() Hints { return Hints{job: true} }

// word returns "" if the command has nothing to add.
func (h Hints) word(w wording) string {
	switch {
	case w.offers != "" && w.offers == h.command:
		return w.otherwise
	case w.flag == "":
		return w.text
	case h.job:
		return cmp.Or(w.inJob, w.otherwise)
	case h.flags != nil && h.flags.Lookup(w.flag) != nil:
		return w.text
	}
	return w.otherwise
}

// For words the remedies, but for those that the command cannot offer or does not know.
func (h Hints) For(remedies remedy.Set) []string {
	var hints []string
	for _, r := range remedies.List() {
		hint := h.word(wordings[r])
		if hint != "" && !slices.Contains(hints, hint) {
			hints = append(hints, hint)
		}
	}
	return hints
}

// ReplaceAttr words the remedies in a structured log. It is for [slog.HandlerOptions].
func (h Hints) ReplaceAttr(_ []string, a slog.Attr) slog.Attr {
	if remedies, ok := a.Value.Any().(remedy.Set); ok {
		return slog.String("hint", strings.Join(h.For(remedies), "; "))
	}
	return a
}

// reword puts hints in place of the library's words for the next step, with which a message ends.
func reword(message string, hints []string) string {
	if len(hints) == 0 {
		return message
	}
	if end := strings.LastIndex(message, "; "); end >= 0 {
		message = message[:end]
	}
	return message + "; " + strings.Join(hints, "; ")
}

// arrange returns an error's message, and the hints to print below it.
func (h Hints) arrange(message string, remedies remedy.Set) (string, []string) {
	hints := h.For(remedies)
	list := remedies.List()
	if len(list) == 1 && wordings[list[0]].inline {
		return reword(message, hints), nil
	}
	return message, hints
}
