package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holonomy-go/holonomy/adapters/audit"
	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/cmd/internal/console"
	"github.com/holonomy-go/holonomy/internal/charset"
	"github.com/holonomy-go/holonomy/ports"
)

// An auditVerification is the command audit verify, with its flags.
type auditVerification struct {
	*cli
	head      string
	headsFile fileFlag
	since     console.Span
	asJSON    bool
}

func (c *cli) verifyCommand() *cobra.Command {
	v := &auditVerification{cli: c}
	command := &cobra.Command{
		Use:   "verify [LOG]",
		Short: "Check the audit log's hash chains, and print their heads",
		Long: `Check the audit log's hash chains, and print their heads. LOG defaults to audit.file.
A file has one chain. A prefix in an object store has one for each process.

A chain cannot show that its end was cut off, or that all of it was removed or
rewritten. Keep the heads somewhere else, and pass them to a later check.`,
		Example: `  holonomy audit verify
  holonomy audit verify --head "$(cat head.txt)"
  holonomy audit verify s3://audit/holonomy/ --heads yesterday.txt > today.txt`,
		Args: cobra.MaximumNArgs(1),
		RunE: c.run(func(ctx context.Context, args []string) error {
			place, err := c.findAuditLog(args)
			if err != nil {
				return err
			}
			if place.file != "" {
				return v.verifyFile(ctx, place.file)
			}
			return c.useEngine(ctx, func(engine *app.Engine) error { return v.verifyPrefix(ctx, engine, place) })
		}),
	}
	flags := command.Flags()
	flags.StringVar(&v.head, "head", "", "an earlier head `HASH`, which must still be in the log")
	v.headsFile.register(flags, "heads", "for a prefix, a `FILE` of the heads that an earlier check printed")
	spanFlag(flags, "since", &v.since, "for a prefix whose old objects expire, check only from this `TIME` on")
	flags.BoolVar(&v.asJSON, "json", false, "print JSON")
	return command
}

func (v *auditVerification) verifyFile(ctx context.Context, path string) error {
	if v.headsFile.set || !v.since.Start.IsZero() {
		return ports.Errorf(ports.ErrInvalid,
			"--heads and --since are for a prefix, and %s is a file; check all of it, with --head for its head", path)
	}
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	summary, err := unlessInterrupted(ctx, func() (audit.Summary, error) { return audit.Verify(f, v.head) })
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if len(summary.Torn) > 0 {
		console.Say(v.stderr, "WARNING: lines %v are incomplete, as after a crash or a full disk", summary.Torn)
	}
	if v.asJSON {
		return console.JSON(v.stdout, summary)
	}
	records := count(int64(summary.Records), "record")
	console.Say(v.stderr, "The chain of %s in %s is intact. Its head is:", records, path)
	_, err = fmt.Fprintln(v.stdout, summary.Head)
	return err
}

func (v *auditVerification) verifyPrefix(ctx context.Context, engine *app.Engine, place auditPlace) error {
	if len(strings.Fields(v.head)) > 1 {
		return ports.Errorf(ports.ErrInvalid,
			"--head takes one hash, and %s has a head for each chain; name the file of them with --heads", place.prefix)
	}
	log, err := place.openPrefix(engine)
	if err != nil {
		return err
	}
	opts := audit.VerifyOptions{Since: v.since.Start, Progress: progressBar()}
	earlier, err := loadFlag(ctx, v.headsFile, loadHeads)
	if err != nil {
		return err
	}
	if earlier != nil {
		opts.Heads = *earlier
	}
	if v.head != "" {
		opts.Heads = append(opts.Heads, audit.Head{Hash: v.head})
	}
	summary, err := log.Verify(ctx, opts)
	if err != nil {
		return err
	}
	if summary.Others > 0 {
		console.Say(v.stderr, "WARNING: objects there that are not part of the log: %d", summary.Others)
	}
	if v.asJSON {
		return console.JSON(v.stdout, summary)
	}
	console.Say(v.stderr, "The log in %s is intact, with %s in %s. The heads are:", place.prefix,
		count(int64(summary.Records), "record"), count(int64(len(summary.Heads)), "chain"))
	out := bufio.NewWriter(v.stdout)
	for _, head := range summary.Heads {
		_, _ = fmt.Fprintln(out, head.Hash, head.Piece) // Flush has the error
	}
	return console.UnlessReaderGone(out.Flush())
}

func loadHeads(path string) (*[]audit.Head, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	heads, err := parseHeads(data)
	if err != nil {
		return nil, ports.Errorf(ports.ErrInvalid,
			"%s: %w; give what an earlier check printed, without --json", path, err)
	}
	return &heads, nil
}

var headLine = regexp.MustCompile(`^\s*([0-9a-fA-F]{64})(?:\s+(\S+))?\s*$`)

// parseHeads refuses an empty file, as a shell makes of one that is also the command's output.
func parseHeads(data []byte) (heads []audit.Head, _ error) {
	data, err := charset.Decode(data)
	if err != nil {
		return nil, err
	}
	for i, line := range strings.Split(string(data), "\n") {
		if strings.TrimSpace(line) == "" {
			continue
		}
		parts := headLine.FindStringSubmatch(line)
		if parts == nil {
			return nil, fmt.Errorf("line %d is not a head", i+1)
		}
		heads = append(heads, audit.Head{Hash: parts[1], Piece: parts[2]})
	}
	if heads == nil {
		return nil, errors.New("it has no head")
	}
	return heads, nil
}
