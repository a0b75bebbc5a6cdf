package main

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/cmd/internal/console"
	"github.com/holonomy-go/holonomy/cmd/internal/render"
	"github.com/holonomy-go/holonomy/internal/config"
	"github.com/holonomy-go/holonomy/ports"
)

func (c *cli) tableCommand() *cobra.Command {
	return group("table", "Look after Delta Lake tables",
		c.convertCommand(), c.historyCommand(), c.restoreCommand(), c.compactCommand(), c.vacuumCommand())
}

// tableFlags adds what every command that changes a table takes.
func tableFlags(command *cobra.Command, opts *app.TableOptions, asJSON *bool) {
	opts.Progress = progressBar()
	callerFlags(command.Flags(), &opts.Purpose, &opts.UserContext)
	command.Flags().BoolVar(asJSON, "json", false, "print the result as JSON on standard output")
}

// reportChange prints what was done, which may be something even along with an error.
func (c *cli) reportChange(change *app.TableChange, err error, asJSON bool) error {
	switch {
	case change == nil:
	case asJSON:
		return cmp.Or(err, console.JSON(c.stdout, change))
	default:
		console.Say(c.stderr, "%s is at version %d: %s added, %s removed", change.URI, change.Version,
			count(int64(change.FilesAdded), "file"), count(int64(change.FilesRemoved), "file"))
	}
	return err
}

func (c *cli) convertCommand() *cobra.Command {
	var opts app.TableOptions
	var asJSON bool
	command := &cobra.Command{
		Use:   "convert URI",
		Short: "Turn a directory into a Delta table, in place",
		Long: `Turn a directory of Parquet files into a Delta table, without copying data. Its
jobs go on where they were; stop them while this runs. Other engines can read the
table, and cannot write it.`,
		Example: `  holonomy table convert s3://lake/orders/`,
		Args:    console.Takes("URI"),
		RunE: c.withEngine(func(ctx context.Context, engine *app.Engine, args []string) error {
			change, err := engine.ConvertTable(ctx, args[0], opts)
			return c.reportChange(change, err, asJSON)
		}),
	}
	tableFlags(command, &opts, &asJSON)
	return command
}

func (c *cli) historyCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:     "history URI",
		Short:   "Show each version of a Delta table, who made it and why",
		Example: `  holonomy table history s3://lake/orders/`,
		Args:    console.Takes("URI"),
		RunE: c.withEngine(func(ctx context.Context, engine *app.Engine, args []string) error {
			history, err := engine.TableHistory(ctx, args[0])
			if err != nil {
				return err
			}
			if asJSON {
				return console.JSON(c.stdout, history)
			}
			var rows [][]string
			for _, v := range history {
				rows = append(rows, []string{
					strconv.FormatInt(v.Version, 10), v.Time.Format(time.RFC3339), v.Operation,
					cmp.Or(v.Identity, v.Engine), v.Purpose, strconv.Itoa(v.FilesAdded), strconv.Itoa(v.FilesRemoved),
				})
			}
			header := []string{"Version", "Time", "Operation", "By", "Purpose", "Files Added", "Removed"}
			return console.UnlessReaderGone(render.Table(c.stdout, header, rows))
		}),
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return command
}

func (c *cli) restoreCommand() *cobra.Command {
	var opts app.TableOptions
	var asJSON bool
	var version *int64
	command := &cobra.Command{
		Use:   "restore URI --to-version N",
		Short: "Go back to an older version of a Delta table, as a new commit",
		Long: `Go back to an older version of a Delta table, as a new commit. The next run of a
job loads again whatever was loaded since then, so mend or remove a bad source first.`,
		Example: `  holonomy table restore s3://lake/orders/ --to-version 41 --purpose bad-export`,
		Args:    console.Takes("URI"),
		RunE: c.withEngine(func(ctx context.Context, engine *app.Engine, args []string) error {
			if version == nil {
				return ports.Errorf(ports.ErrInvalid, "say --to-version N; 'holonomy table history' lists the versions")
			}
			change, err := engine.RestoreTable(ctx, args[0], *version, opts)
			return c.reportChange(change, err, asJSON)
		}),
	}
	versionFlag(command.Flags(), "to-version", &version, "the version `N` to go back to")
	tableFlags(command, &opts, &asJSON)
	return command
}

func (c *cli) compactCommand() *cobra.Command {
	var opts app.CompactOptions
	var asJSON bool
	command := &cobra.Command{
		Use:   "compact URI",
		Short: "Merge the small files of each partition of a Delta table",
		Long: `Merge the small files of each partition of a Delta table. Every column stays under
its master key. The old files stay for older versions, until a vacuum.`,
		Example: `  holonomy table compact s3://lake/orders/`,
		Args:    console.Takes("URI"),
		RunE: c.withEngine(func(ctx context.Context, engine *app.Engine, args []string) error {
			change, err := engine.CompactTable(ctx, args[0], opts)
			return c.reportChange(change, err, asJSON)
		}),
	}
	command.Flags().Func("file-size", "the `SIZE` up to which files are merged (default 256MiB)",
		func(text string) (err error) {
			opts.FileBytes, err = config.SizeInBytes(text)
			return err
		})
	tableFlags(command, &opts.TableOptions, &asJSON)
	return command
}

func (c *cli) vacuumCommand() *cobra.Command {
	var opts app.VacuumOptions
	var asJSON bool
	command := &cobra.Command{
		Use:   "vacuum URI",
		Short: "Remove the files that no recent version of a Delta table needs",
		Long: `Remove the files that no recent version of a Delta table needs. Older versions can
then be neither read nor restored. The files of a running job are never taken.`,
		Example: `  holonomy table vacuum s3://lake/orders/ --dry-run
  holonomy table vacuum s3://lake/orders/ --older-than 720h`,
		Args: console.Takes("URI"),
		RunE: c.withEngine(func(ctx context.Context, engine *app.Engine, args []string) error {
			result, err := engine.VacuumTable(ctx, args[0], opts)
			if err != nil {
				return err
			}
			if asJSON {
				return console.JSON(c.stdout, result)
			}
			verb := "Removed"
			if opts.DryRun {
				verb = "Would remove"
				for _, file := range result.Files {
					console.Say(c.stdout, "%s", file)
				}
			}
			console.Say(c.stderr, "%s %s (%s)", verb, count(int64(len(result.Files)), "file"),
				count(result.Bytes, "byte"))
			return nil
		}),
	}
	flags := command.Flags()
	opts.OlderThan = flags.Duration("older-than", 168*time.Hour, "keep every version of this last `DURATION`")
	flags.BoolVar(&opts.DryRun, "dry-run", false, "list what would be removed, and remove nothing")
	tableFlags(command, &opts.TableOptions, &asJSON)
	return command
}
