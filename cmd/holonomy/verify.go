package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/cmd/internal/console"
)

func (c *cli) verifyLakeCommand() *cobra.Command {
	var opts app.VerifyOptions
	var contractFile, policyFile fileFlag
	var asJSON bool
	command := &cobra.Command{
		Use:   "verify URI",
		Short: "Show how a lake is protected, and find what falls short of the rules",
		Long: `Show which master keys protect which columns of every dataset below URI, from the
files' footers. The exit code is 7 if there is a finding, and 5 if a file is damaged.`,
		Example: `  holonomy verify s3://lake/
  holonomy verify s3://lake/ --key-id hr-2024`,
		Args: console.Takes("URI"),
		RunE: c.withEngine(func(ctx context.Context, engine *app.Engine, args []string) (err error) {
			opts.Contract, err = loadFlag(ctx, contractFile, app.LoadContract)
			if err != nil {
				return err
			}
			opts.Policy, err = loadFlag(ctx, policyFile, app.LoadPolicy)
			if err != nil {
				return err
			}
			report, err := engine.Verify(ctx, args[0], opts)
			switch {
			case report == nil:
			case asJSON:
				return cmp.Or(err, console.JSON(c.stdout, report))
			default:
				c.printVerified(report, opts.KeyID)
			}
			return err
		}),
	}
	flags := command.Flags()
	opts.Progress = progressBar()
	contractFile.contract(flags)
	policyFile.policy(flags)
	callerFlags(flags, &opts.Purpose, &opts.UserContext)
	flags.BoolVar(&opts.Deep, "deep", false, "read every file whole, and authenticate every page")
	flags.BoolVar(&opts.NoVerify, "no-verify", false, "use no key, and take each footer at its word")
	flags.StringVar(&opts.KeyID, "key-id", "", "list each file that still needs the master key `ID`, as a finding")
	flags.BoolVar(&asJSON, "json", false, "print the report as JSON")
	return command
}

func (c *cli) printVerified(report *app.VerifyReport, keyID string) {
	for _, d := range report.Datasets {
		c.printVerifiedDataset(d)
	}
	var needKey int64
	for _, f := range report.Findings {
		console.Say(c.stdout, "FINDING %s: %s", f.URI, strings.TrimPrefix(f.Detail, "reading "+f.URI+": "))
		if f.Kind == "needs_key" {
			needKey++
		}
	}
	if needKey > 0 {
		console.Say(c.stderr, "Key %s is still needed by %s; 'holonomy encrypt --replace-key %[1]s=NEW' retires it",
			keyID, count(needKey, "file"))
	}
	if len(report.Findings) > 0 {
		return
	}
	console.Say(c.stderr, "Verified %s in %s, with no finding", count(int64(report.Files), "file"),
		count(int64(len(report.Datasets)), "dataset"))
	if keyID != "" {
		console.Say(c.stderr, "None of them needs key %s", keyID)
	}
}

func (c *cli) printVerifiedDataset(d app.VerifiedDataset) {
	kind := ""
	if d.TableVersion != nil {
		kind = fmt.Sprintf(" (Delta table, version %d)", *d.TableVersion)
	} else if d.QuarantineOf != "" {
		kind = fmt.Sprintf(" (quarantine of %s)", d.QuarantineOf)
	}
	console.Say(c.stdout, "%s%s", d.URI, kind)
	console.Say(c.stdout, "  contract:  %s", cmp.Or(strings.Join(d.Contracts, ", "), "none"))
	console.Say(c.stdout, "  files:     %d (%s, %s)", d.Files, count(d.Rows, "row"), count(d.Bytes, "byte"))
	sayUse := func(what, keyID string, files int) {
		if files > 0 {
			console.Say(c.stdout, "  %s (key %s, in %s)", what, keyID, count(int64(files), "file"))
		}
	}
	for _, use := range d.Keys {
		if len(use.Columns) > 0 {
			sayUse("encrypted: "+strings.Join(use.Columns, ", "), use.KeyID, use.Files)
		}
	}
	if len(d.Plaintext) > 0 {
		console.Say(c.stdout, "  plaintext: %s", strings.Join(d.Plaintext, ", "))
	}
	for _, use := range d.Keys {
		sayUse("footer:    plaintext, signed", use.KeyID, use.SignedFooters)
		sayUse("footer:    encrypted", use.KeyID, use.EncryptedFooters)
	}
}
