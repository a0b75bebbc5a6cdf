package main

import (
	"context"
	"errors"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/ports"
)

func callerFlags(flags *pflag.FlagSet, purpose, userContext *string) {
	flags.StringVar(purpose, "purpose", "", "`TEXT` that says why this is done, for the audit log and the KMS")
	flags.StringVar(userContext, "user-context", "", "the `NAME` of who does it, unless the ambient token has a subject")
}

func roleFlag(flags *pflag.FlagSet, role *string) {
	flags.StringVar(role, "role", "", "read as this `PRINCIPAL` of the policy, if the token holds several")
}

func sourceFlags(flags *pflag.FlagSet, src *app.Source) {
	flags.StringVar(&src.Format, "format", "", "the source's `FORMAT`: csv, tsv, jsonl, arrow or parquet (default: by extension)")
	flags.StringVar(&src.Delimiter, "delimiter", "", "the `CHARACTER` that separates CSV cells (default: whichever fits the header)")
	flags.StringVar(&src.Encoding, "encoding", "", "the text's `ENCODING`, such as windows-1252 (default: UTF-8)")
	flags.StringVar(&src.DateFormat, "date-format", "", "the `ORDER` of 03/04/2026: DMY, MDY or YMD")
	flags.StringVar(&src.DecimalMark, "decimal-mark", "", "the decimal `MARK`, which settles 1,234: \".\" or \",\"")
	flags.StringArrayVar(&src.NullTexts, "null", nil, "a `TEXT` that means null, such as NA (repeatable)")
	flags.StringVar(&src.QuotedEmpty, "quoted-empty", "",
		"the `MEANING` of \"\" in CSV: null or string (default: null if every cell is quoted)")
	exportFlags(flags, src)
	columnFlags(flags, src)
	tableSourceFlags(flags, &src.AtVersion, &src.AsFiles)
}

func exportFlags(flags *pflag.FlagSet, src *app.Source) {
	flags.StringVar(&src.Quote, "quote", "", "the `KIND` of quotes round CSV cells: double or none (default: double)")
	flags.StringVar(&src.Escape, "escape", "",
		"the `KIND` of escapes in CSV cells: backslash, postgresql, mysql, spark or none (default: none)")
	flags.StringVar(&src.UnquotedEmpty, "unquoted-empty", "",
		"the `MEANING` of an empty CSV cell: null or string (default: null, unless escapes make \\N the null)")
	flags.BoolVar(&src.NoHeader, "no-header", false, "the file has no header: its columns are the contract's, in order")
	flags.StringVar(&src.Epoch, "epoch", "",
		"the `UNIT` that a number in a timestamp column counts from 1970: s, ms, us or ns")
	flags.IntVar(&src.CenturyStart, "century-start", 0,
		"the earliest `YEAR` that two digits stand for: with 1950, 50 is 1950 and 49 is 2049")
}

func columnFlags(flags *pflag.FlagSet, src *app.Source) {
	flags.Func("rename", "give a column of the source its name in the contract, as `OLD=NEW` (repeatable)",
		func(pair string) error { return addRename(src, pair) })
	flags.StringArrayVar(&src.IgnoreColumns, "ignore-column", nil, "leave out the source's column `NAME` (repeatable)")
	flags.StringVar(&src.ExtraColumns, "extra-columns", "",
		"the `ACTION` on a column that is not in the contract: fail or ignore (default: fail)")
	flags.BoolVar(&src.Cast, "cast", false, "convert Arrow or Parquet to the contract's types, where no value changes")
}

// addRename cuts at the last =, since a source's names are the ones that its user cannot choose.
func addRename(src *app.Source, pair string) error {
	at := strings.LastIndex(pair, "=")
	if at < 0 {
		return errors.New("it must be OLD=NEW")
	}
	old := pair[:at]
	if _, taken := src.Rename[old]; taken {
		return errors.New("that column is renamed twice")
	}
	if src.Rename == nil {
		src.Rename = map[string]string{}
	}
	src.Rename[old] = pair[at+1:]
	return nil
}

func versionFlag(flags *pflag.FlagSet, name string, version **int64, usage string) {
	flags.Func(name, usage, func(text string) error {
		n, err := strconv.ParseInt(text, 10, 64)
		if err != nil || n < 0 {
			return errors.New("it must be a whole number from 0")
		}
		*version = &n
		return nil
	})
}

func tableSourceFlags(flags *pflag.FlagSet, version **int64, asFiles *bool) {
	versionFlag(flags, "at-version", version, "read version `N` of a Delta table (default: the newest)")
	flags.BoolVar(asFiles, "as-files", false, "read every file of a Delta, Iceberg or Hudi table, deleted rows too")
}

// openSource points src at an argument. Standard input and pipes, which no store
// can read, are opened here, and stay open until the process ends.
func (c *cli) openSource(ctx context.Context, src *app.Source, arg string) error {
	src.URI = arg
	if arg == "-" {
		src.URI, src.Reader = "standard input", c.stdin
	} else if isDevice(arg) {
		f, err := unlessInterrupted(ctx, func() (*os.File, error) { return os.Open(arg) })
		if err != nil {
			return err
		}
		src.Reader = f
	}
	return nil
}

func isDevice(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir() && !info.Mode().IsRegular()
}

// A fileFlag is a flag that names a document.
type fileFlag struct {
	name, path string
	set        bool
}

func (f *fileFlag) register(flags *pflag.FlagSet, name, usage string) {
	f.name = name
	flags.Func(name, usage, func(path string) error {
		f.path, f.set = path, true
		return nil
	})
}

func (f *fileFlag) contract(flags *pflag.FlagSet) {
	f.register(flags, "contract", "the contract's `FILE`, unless the registry has one (default: .holonomy_contract.json)")
}

func (f *fileFlag) policy(flags *pflag.FlagSet) {
	f.register(flags, "policy", "the policy's `FILE`, unless the registry has one")
}

// loadFlag returns nil if the flag was not given. An empty path, which an unset
// shell variable gives, must not pass for no policy.
func loadFlag[T any](ctx context.Context, f fileFlag, load func(string) (*T, error)) (*T, error) {
	if !f.set {
		return nil, nil
	}
	if f.path == "" {
		return nil, ports.Errorf(ports.ErrInvalid, "--%s is empty; name a file, or leave the flag out", f.name)
	}
	return unlessInterrupted(ctx, func() (*T, error) { return load(f.path) })
}
