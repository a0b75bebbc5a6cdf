package console

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/text/encoding"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/internal/charset"
	"github.com/holonomy-go/holonomy/ports"
)

// KeyFlags adds the flags of encrypt that change keys.
func KeyFlags(flags *pflag.FlagSet, opts *app.EncryptOptions) {
	opts.ReplaceKeys = map[string]string{}
	flags.BoolVar(&opts.Force, "force", false, "give every encrypted file fresh data keys, under the same master keys")
	flags.Func("replace-key", "put what is under one master key under another: `OLD=NEW` (may be repeated)",
		func(pair string) error {
			old, next, _ := strings.Cut(pair, "=")
			if old == "" || next == "" || opts.ReplaceKeys[old] != "" {
				return errors.New("write OLD=NEW, once for each old key")
			}
			opts.ReplaceKeys[old] = next
			return nil
		})
}

// SubjectFlags adds the flags of erase that say which rows go.
func SubjectFlags(command *cobra.Command, opts *app.EraseOptions, valuesFile *string) {
	flags := command.Flags()
	flags.StringVar(&opts.Where, "where", "", "erase the rows for which the SQL `CONDITION` is true")
	flags.StringVar(&opts.Column, "column", "", "erase the rows whose column `NAME` holds one of --values")
	flags.StringVar(valuesFile, "values", "", "a `FILE` with one value on each line, or - for standard input")
	flags.BoolVar(&opts.Suppress, "suppress", false, "have later loads of the dataset drop those values too")
	command.PreRunE = func(*cobra.Command, []string) error {
		hasColumn, hasValues := opts.Column != "", *valuesFile != ""
		if hasColumn != hasValues || hasColumn == (opts.Where != "") {
			return ports.Errorf(ports.ErrInvalid, "say which rows go, with either --where CONDITION or "+
				"both --column NAME and --values FILE")
		}
		return nil
	}
}

// ReadValues returns the lines of a file, or of stdin for "-", or nil for "".
func ReadValues(name string, stdin io.Reader) ([]string, error) {
	if name == "" {
		return nil, nil
	}
	if name == "-" {
		return readLines(stdin, "standard input")
	}
	f, err := os.Open(name)
	if err != nil { // the name is left out, since it may be a value that was typed in place of a file
		return nil, ports.Errorf(ports.ErrInvalid, "--values takes a file with one value on each line, and that "+
			"file cannot be opened: %w", errors.Unwrap(err))
	}
	defer func() { _ = f.Close() }()
	return readLines(f, name)
}

func readLines(r io.Reader, name string) (values []string, err error) {
	const mostBytes = 256 << 20
	text, err := io.ReadAll(io.LimitReader(charset.NewReader(r, encoding.Nop), mostBytes+1))
	if err != nil || len(text) > mostBytes {
		err = cmp.Or(err, fmt.Errorf("they have more than the limit of %d MiB", mostBytes>>20))
		return nil, ports.Errorf(ports.ErrInvalid, "the values in %s cannot be read: %w", name, err)
	}
	for line := range strings.SplitSeq(lineEnds.Replace(string(text)), "\n") {
		if !utf8.ValidString(line) || strings.ContainsRune(line, 0) {
			return nil, ports.Errorf(ports.ErrInvalid, "line %d of %s is not UTF-8, and so would match no row; "+
				"save the file as UTF-8", len(values)+1, name)
		}
		if len(values) == mostLines {
			return nil, ports.Errorf(ports.ErrInvalid, "%s has more than the limit of a million values; split it", name)
		}
		values = append(values, line)
	}
	return values, nil
}

// mostLines leaves room for a blank line after each of a million values.
const mostLines = 2_000_001

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// A Receipt prints what encrypt or erase did.
type Receipt struct {
	Stdout, Stderr io.Writer
	AsJSON, Erases bool
}

// Print takes a report, which may be nil, and the error that came with it. It returns the command's error.
func (r Receipt) Print(report *app.RewriteReport, err error) error {
	if report == nil {
		return err
	}
	if r.AsJSON {
		return cmp.Or(err, JSON(r.Stdout, report))
	}
	out := bufio.NewWriter(r.Stdout)
	for _, f := range report.Rewritten {
		if r.Erases {
			Say(out, "%s: %s", f.URI, Count(f.RowsErased, "row"))
		} else if report.DryRun {
			Say(out, "%s", f.URI)
		}
	}
	printErr := UnlessReaderGone(out.Flush())
	const mostShown = 20
	for _, f := range report.Failed[:min(len(report.Failed), mostShown)] {
		Say(r.Stderr, "FAILED %s: %s", f.URI, strings.TrimPrefix(f.Error, "reading "+f.URI+": "))
	}
	if more := report.FilesFailed - mostShown; more > 0 {
		Say(r.Stderr, "FAILED: %d more, which --json lists", more)
	}
	r.summarize(report)
	return cmp.Or(err, printErr)
}

func (r Receipt) summarize(report *app.RewriteReport) {
	tense := func(done, planned string) string {
		if report.DryRun {
			return planned
		}
		return done
	}
	files := Count(int64(report.FilesRewritten), "file")
	others := Count(int64(report.FilesUnchanged), "file")
	if r.Erases {
		Say(r.Stderr, "%s %s from %s; %s held none", tense("Erased", "Would erase"), Count(report.RowsErased, "row"),
			files, others)
	} else {
		Say(r.Stderr, "%s %s; %s met the rules already", tense("Encrypted", "Would encrypt"), files, others)
	}
	if n := int64(report.ValuesSuppressed); n > 0 {
		Say(r.Stderr, "Later loads %s drop %s", tense("will", "would"), Count(n, "value"))
	}
	for _, table := range report.HistoryRemoved {
		Say(r.Stderr, "The history of %s %s: no older version can be read or restored", table,
			tense("is gone", "would go"))
	}
}

// Count gives a number with its noun, in the plural unless it is 1.
func Count(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
