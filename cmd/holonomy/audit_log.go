package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/cmd/internal/console"
	"github.com/holonomy-go/holonomy/cmd/internal/render"
	"github.com/holonomy-go/holonomy/ports"
)

func (c *cli) auditLogCommand() *cobra.Command {
	var query app.AuditQuery
	var since, until console.Span
	var asJSON bool
	command := &cobra.Command{
		Use:   "log [LOG]",
		Short: "Show who did what, one operation a line",
		Long: `Show who did what, one operation a line. LOG is a file or a prefix, and defaults to
audit.file. This does not check the chains: 'holonomy audit verify' does.

A TIME is a year, a month, a day or a moment (2026-11, 2026-11-30, '2026-11-30 14:00'),
a name (today, yesterday, 'last week', 'this month') or how long ago (12h, 30d). It is
in UTC unless it has a zone. --until includes all of the day or the month that it names.`,
		Example: `  holonomy audit log --action read --column email --since 'last month' --until 'last month'
  holonomy audit log --identity ana --target s3://lake/orders/ --since 7d --json`,
		Args: cobra.MaximumNArgs(1),
		RunE: c.withEngine(func(ctx context.Context, engine *app.Engine, args []string) error {
			if strings.Contains(query.Target, "*") { // which would find the reads of a directory, and not of its files
				return ports.Errorf(ports.ErrInvalid, "--target takes no pattern; name the directory")
			}
			place, err := c.findAuditLog(args)
			if err != nil {
				return err
			}
			query.Log, err = place.open(engine)
			if err != nil {
				return err
			}
			query.Since = since.Start
			query.Until = until.End
			return c.printAuditLog(ctx, engine, query, asJSON)
		}),
	}
	flags := command.Flags()
	spanFlag(flags, "since", &since, "only from this `TIME` on")
	spanFlag(flags, "until", &until, "only up to this `TIME`")
	textFlag(flags, "identity", &query.Identity, "only what this `IDENTITY` did")
	textFlag(flags, "target", &query.Target, "only what concerned this `URI`, or something below it")
	textFlag(flags, "column", &query.Column, "only what concerned this `COLUMN`")
	textFlag(flags, "action", &query.Action, "only this `ACTION`, such as read, write or erase")
	flags.BoolVar(&asJSON, "json", false, "print JSON")
	return command
}

func (c *cli) printAuditLog(ctx context.Context, engine *app.Engine, query app.AuditQuery, asJSON bool) error {
	list := &console.JSONList{W: c.stdout}
	table := render.NewPager(c.stdout, auditHeader)
	var found int64
	err := engine.AuditLog(ctx, query, func(entry app.AuditEntry) error {
		found++
		if asJSON {
			return list.Add(entry)
		}
		return console.UnlessReaderGone(table.Add(auditRow(entry, query.Column)))
	})
	if err != nil && !errors.Is(err, ports.ErrCorrupt) {
		return err
	}
	if found == 0 && err == nil {
		if err := checkUnanswered(query); err != nil {
			return err
		}
	}
	if asJSON {
		return cmp.Or(list.Close(), err)
	}
	if found > 0 {
		err = cmp.Or(console.UnlessReaderGone(table.Close()), err)
	}
	console.Say(c.stderr, "%s%s", count(found, "operation"), describePeriod(query))
	return err
}

// checkUnanswered keeps a mistyped question from passing for one whose answer is nobody.
func checkUnanswered(query app.AuditQuery) error {
	if query.Action != "" && !slices.Contains(actions, strings.ToLower(query.Action)) {
		return ports.Errorf(ports.ErrInvalid, "there is no action %q; use one of %s",
			query.Action, strings.Join(actions, ", "))
	}
	if strings.ContainsAny(query.Column, ",*") {
		return ports.Errorf(ports.ErrInvalid,
			"no operation has a column %q; --column takes one name, and no list or pattern", query.Column)
	}
	return nil
}

var actions = []string{
	"read", "write", "describe", "wrap", "unwrap", "publish", "verify", "encrypt", "erase", "count",
	"sweep", "convert", "restore", "compact", "vacuum", "rewrite", "recover", "unload",
}

func describePeriod(query app.AuditQuery) (text string) {
	if !query.Since.IsZero() {
		text += " from " + query.Since.Format(time.RFC3339)
	}
	if !query.Until.IsZero() {
		text += " before " + query.Until.Format(time.RFC3339)
	}
	return text
}

var auditHeader = []string{"Time", "Identity", "Action", "Target", "Columns", "Rows", "Outcome", "Purpose"}

func auditRow(e app.AuditEntry, asked string) []string {
	identity := clip(e.Identity)
	if e.Principal != "" {
		identity += " as " + clip(e.Principal)
	}
	outcome := e.Outcome
	rows := strconv.FormatInt(e.Rows, 10)
	if outcome == ports.OutcomeIntent {
		outcome = "unknown"
		rows = ""
	}
	if e.Rows == 0 && e.FileCount > 0 { // it worked on whole files
		rows = ""
	}
	return []string{
		e.Time.UTC().Format(time.RFC3339), identity, clip(auditAction(e)), clip(e.Target),
		clip(auditColumns(e, asked)), rows, clip(outcome), clip(e.Purpose),
	}
}

// auditAction adds the keys that an encryption replaced.
func auditAction(e app.AuditEntry) string {
	var changes []string
	for _, retired := range slices.Sorted(maps.Keys(e.ReplacedKeys)) {
		changes = append(changes, retired+" to "+e.ReplacedKeys[retired])
	}
	if changes == nil {
		return e.Action
	}
	return fmt.Sprintf("%s (key %s)", e.Action, strings.Join(changes, ", "))
}

// auditColumns says how a read gave the column that was asked about, or else lists the first few.
func auditColumns(e app.AuditEntry, asked string) string {
	const mostColumns = 6
	names := e.Columns
	if asked != "" && len(e.Shown) == 0 {
		return asked
	}
	if asked != "" {
		names = slices.Sorted(maps.Keys(e.Shown))
	}
	var cells []string
	for _, name := range names[:min(len(names), mostColumns)] {
		if how := e.Shown[name]; how != "" && (how != "clear" || asked != "") {
			name += " (" + how + ")"
		}
		cells = append(cells, name)
	}
	if len(names) > mostColumns {
		cells = append(cells, fmt.Sprintf("and %d more", len(names)-mostColumns))
	}
	return strings.Join(cells, ", ")
}

// clip keeps one caller's long text from widening every row.
func clip(text string) string {
	const mostCharacters = 200
	if short := fmt.Sprintf("%.*s", mostCharacters, text); len(short) < len(text) {
		return short + "..."
	}
	return text
}
