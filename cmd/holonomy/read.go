package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/spf13/cobra"

	"github.com/holonomy-go/holonomy/adapters/storage/file"
	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/cmd/internal/console"
	"github.com/holonomy-go/holonomy/cmd/internal/render"
	"github.com/holonomy-go/holonomy/internal/gatewayclient"
	"github.com/holonomy-go/holonomy/internal/recycle"
	"github.com/holonomy-go/holonomy/ports"
)

func (c *cli) readCommand() *cobra.Command {
	var (
		opts           app.ReadOptions
		style          render.Options
		policyFile     fileFlag
		format, output string
		caFile         string
		limit          int64
		stats          bool
	)
	command := &cobra.Command{
		Use:   "read SOURCE",
		Short: "Verify and decrypt a Parquet file or a dataset, and print its rows",
		Example: `  holonomy read customers.parquet --columns id,email --limit 10
  holonomy read s3://lake/customers/ --where "country = 'DE'" -o customers.csv
  holonomy read grpc+tls://lake.example:8815/orders --limit 10`,
		Args: console.Takes("SOURCE"),
	}
	flags := command.Flags()
	printRows := func(ctx context.Context, rows array.RecordReader) (n int64, err error) {
		err = c.output(ctx, file.NewPrivate(), output, func(w io.Writer) (err error) {
			n, err = render.Rows(w, format, rows, style)
			return err
		})
		return n, err
	}
	fromFiles := c.withEngine(func(ctx context.Context, engine *app.Engine, args []string) (err error) {
		if flags.Changed("tls-ca") {
			return ports.Errorf(ports.ErrInvalid, "--tls-ca is only for a gateway, whose URL begins with grpc+tls://")
		}
		if opts.Policy, err = loadFlag(ctx, policyFile, app.LoadPolicy); err != nil {
			return err
		}
		if sameFile(args[0], output) {
			return errOutputIsSource
		}
		rows, err := engine.Read(ctx, args[0], opts)
		if err != nil {
			return err
		}
		defer rows.Release()
		n, err := printRows(ctx, rows)
		if s := rows.Stats(); stats && err == nil {
			console.Say(c.stderr, "Read %s from %s (%d skipped) in %s: %s, %s, %s", count(n, "row"), count(s.RowGroups, "row group"), s.RowGroupsSkipped, count(int64(s.Files), "file"),
				count(s.Requests, "request"), count(s.Bytes, "byte"), count(s.KMSCalls, "KMS call"))
		}
		return err
	})
	command.RunE = c.run(func(ctx context.Context, args []string) (err error) {
		if format, err = outputFormat(format, output); err != nil {
			return err
		}
		if flags.Changed("where") && opts.Where == "" { // as an unset shell variable gives
			return ports.Errorf(ports.ErrInvalid, "--where is empty; give a condition, or leave the flag out")
		}
		if flags.Changed("limit") {
			opts.Limit = &limit
		}
		if format == "arrow" { // whose writer keeps nothing of a batch
			command.SetContext(recycle.Asking(ctx))
		}
		if !gatewayclient.IsURL(args[0]) {
			return fromFiles(command, args)
		}
		rows, err := c.readGateway(ctx, args[0], opts, caFile, flags)
		if err != nil {
			return err
		}
		defer rows.Release()
		_, err = printRows(ctx, rows)
		return err
	})
	flags.StringSliceVar(&opts.Columns, "columns", nil, "the `COLUMNS` to read, separated by commas (default: all)")
	flags.StringVar(&opts.Where, "where", "", "keep the rows that meet an SQL `CONDITION`")
	flags.Int64Var(&limit, "limit", 0, "stop after `N` rows")
	policyFile.policy(flags)
	callerFlags(flags, &opts.Purpose, &opts.UserContext)
	roleFlag(flags, &opts.Role)
	tableSourceFlags(flags, &opts.AtVersion, &opts.AsFiles)
	flags.BoolVar(&opts.NullOnDenied, "null-on-denied", false, "read a column whose key the KMS denies as nulls, with a warning")
	flags.BoolVar(&opts.NoVerify, "no-verify", false, "read only plaintext columns, with no key and no check of the footer's signature")
	flags.StringVar(&format, "format", "", "the output's `FORMAT`: table, csv, jsonl or arrow (default: by the extension of -o, else table)")
	flags.BoolVar(&style.EscapeFormulas, "escape-formulas", false, "in CSV, keep spreadsheets from running cells as formulas")
	flags.StringVarP(&output, "output", "o", "", "write to `FILE`, whole or not at all")
	flags.BoolVar(&stats, "stats", false, "report requests, bytes and KMS calls")
	flags.StringVar(&caFile, "tls-ca", "", "for a gateway, trust only the authorities in this PEM `FILE`")
	return command
}

func outputFormat(format, output string) (string, error) {
	extension := strings.ToLower(filepath.Ext(output))
	if format == "" && extension == ".parquet" {
		return "", ports.Errorf(ports.ErrInvalid, "read does not make Parquet; use 'holonomy write SOURCE %s'", output)
	}
	byExtension := map[string]string{".csv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl", ".arrow": "arrow", ".arrows": "arrow"}
	format = cmp.Or(strings.ToLower(format), byExtension[extension], "table")
	if !slices.Contains([]string{"table", "csv", "jsonl", "arrow"}, format) {
		return "", ports.Errorf(ports.ErrInvalid, "unknown format %q; use table, csv, jsonl or arrow", format)
	}
	return format, nil
}

var errOutputIsSource = ports.Errorf(ports.ErrInvalid, "-o names the source itself; choose another file")

func sameFile(a, b string) bool {
	x, y := statLocal(a), statLocal(b)
	return x != nil && y != nil && os.SameFile(x, y)
}

// statLocal returns nil unless a path or a URI names a local file that exists.
func statLocal(uri string) os.FileInfo {
	at, err := ports.ParseLocation(uri, "")
	if err != nil || at.Scheme != "file" {
		return nil
	}
	info, _ := os.Stat(at.FilePath())
	return info
}

func isStdout(path string) bool {
	stdout, err := os.Stdout.Stat()
	return path == "" || path == "-" || (err == nil && os.SameFile(stdout, statLocal(path)))
}

// output gives write the standard output or, if path is set, a file that appears only if write succeeds.
func (c *cli) output(ctx context.Context, store *file.Store, path string, write func(io.Writer) error) error {
	if isStdout(path) {
		return console.UnlessReaderGone(write(c.stdout))
	}
	if isDevice(path) {
		f, err := unlessInterrupted(ctx, func() (*os.File, error) { return os.OpenFile(path, os.O_WRONLY, 0) })
		if err != nil {
			return err
		}
		return console.UnlessReaderGone(errors.Join(write(&stream{ctx: ctx, w: f}), f.Close()))
	}
	at, err := ports.ParseLocation(path, "")
	if err != nil {
		return err
	}
	if at.Scheme != "file" {
		return ports.Errorf(ports.ErrInvalid, "-o takes a local file, and %s is not one", at)
	}
	upload, err := store.Create(ctx, at, ports.CreateOptions{})
	if err != nil {
		return err
	}
	if err = write(upload); err == nil {
		err = upload.Commit()
	}
	return errors.Join(err, upload.Abort())
}
