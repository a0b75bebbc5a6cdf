// Package console is what the commands print in the same way: errors with their
// hints and exit codes, warnings, and the table of a run.
package console

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/app/batch"
	"github.com/holonomy-go/holonomy/cmd/internal/render"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/drift"
	"github.com/holonomy-go/holonomy/internal/remedy"
	"github.com/holonomy-go/holonomy/ports"
)

const (
	exitFailure = 1 + iota
	exitUsage
	exitViolation
	exitDenied
	exitDamaged
	exitDrift
	exitFindings
)

// These end a command with the exit code for drift.
var (
	ErrDrift    = errors.New("the files' schemas differ")
	ErrBreaking = app.ErrBreaking
)

// Report prints an error and the next steps, and returns the exit code.
func Report(w io.Writer, program string, hints Hints, err error, interrupted bool) int {
	if err == nil || errors.Is(err, errReaderGone) {
		return 0
	}
	message, steps := hints.arrange(err.Error(), remedy.Of(err))
	code, general := explain(err)
	if interrupted {
		code = exitFailure
		message = "interrupted: " + message
	} else if step := hints.word(general); step != "" {
		steps = append(steps, step)
	}
	Say(w, "%s: %s", program, message)
	sayHints(w, steps)
	return code
}

func sayHints(w io.Writer, hints []string) {
	for _, hint := range hints {
		Say(w, "hint: %s", hint)
	}
}

// explain returns what follows from an error's kind.
func explain(err error) (code int, hint wording) {
	if _, ok := errors.AsType[*contract.ViolationError](err); ok {
		const mend = "mend the data or the contract"
		return exitViolation, wording{
			text:   mend + "; 'holonomy validate' checks a whole file and writes nothing",
			offers: "validate", otherwise: mend,
		}
	}
	_, conflict := errors.AsType[*drift.ConflictError](err)
	switch {
	case conflict, errors.Is(err, ErrDrift), errors.Is(err, ErrBreaking):
		return exitDrift, wording{}
	case errors.Is(err, contract.ErrNoContract):
		const generate = "generate one to edit: holonomy inspect SOURCE -g -o " + contract.FileName
		return exitUsage, wording{
			flag: "contract", text: "pass --contract FILE, or " + generate,
			inJob: "say contract: FILE in the job, or " + generate, otherwise: generate,
		}
	case errors.Is(err, app.ErrWouldDecrypt):
		const mark = `mark them "encrypt": true in the contract`
		return exitUsage, wording{
			flag: "decrypt", text: mark + " or, if plaintext is what you want, name them in --decrypt", otherwise: mark,
		}
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return exitFailure, wording{text: "free some space on that disk, or use another"}
	case errors.Is(err, ports.ErrDenied) && (errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS)):
		return exitDenied, wording{text: "check this user's permissions on that path and its directory, or use another"}
	case errors.Is(err, ports.ErrDenied):
		return exitDenied, wording{}
	case errors.Is(err, app.ErrUnprotected):
		return exitDamaged, wording{
			text: "if the rule is newer than the file, 'holonomy encrypt' brings its dataset up to date; " +
				"if not, find out who replaced the file",
		}
	case errors.Is(err, app.ErrFindings):
		return exitFindings, wording{}
	case errors.Is(err, app.ErrTable):
		return exitUsage, wording{
			flag: "as-files", text: "name a single file, or say --as-files to read every file anyway",
			inJob:     "name a single file, or say as_files: true to read every file anyway",
			otherwise: "name a single file",
		}
	case errors.Is(err, ports.ErrCorrupt):
		return exitDamaged, wording{text: "do not trust this file; restore it, or write it again from its source"}
	case errors.Is(err, ports.ErrInvalid):
		return exitUsage, wording{}
	case errors.Is(err, ports.ErrExists):
		return exitFailure, wording{
			flag: "no-clobber", text: "choose another target, or leave out --no-clobber to replace it",
			otherwise: "choose another target",
		}
	case errors.Is(err, ports.ErrChanged):
		return exitFailure, wording{text: "run the command again"}
	}
	return exitFailure, wording{}
}

// errReaderGone means that whoever reads stdout has had enough, as head does.
var errReaderGone = fmt.Errorf("the output was %w", app.ErrClosed)

// UnlessReaderGone turns a broken pipe into an error that [Report] takes for success.
func UnlessReaderGone(err error) error {
	if errors.Is(err, syscall.EPIPE) {
		return errReaderGone
	}
	return err
}

// Say prints lines for a person. They may hold names from a file, so anything
// that could steer a terminal is escaped.
func Say(w io.Writer, format string, args ...any) {
	lines := strings.Split(fmt.Sprintf(format, args...), "\n")
	for i := range lines {
		lines[i] = render.Escape(lines[i])
	}
	_, _ = io.WriteString(w, strings.Join(lines, "\n")+"\n") // there is nowhere else to report to
}

// Warnings returns a logger that prints warnings as plain lines, each with its hint at its end.
func Warnings(w io.Writer, hints Hints) *slog.Logger { return slog.New(warnings{w, hints}) }

type warnings struct {
	w     io.Writer
	hints Hints
}

func (warnings) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }
func (h warnings) WithAttrs([]slog.Attr) slog.Handler             { return h }
func (h warnings) WithGroup(string) slog.Handler                  { return h }

func (h warnings) Handle(_ context.Context, r slog.Record) error {
	line := "WARNING: " + r.Message
	r.Attrs(func(a slog.Attr) bool {
		if remedies, ok := a.Value.Any().(remedy.Set); ok {
			line = reword(line, h.hints.For(remedies))
		} else {
			line += " " + a.String()
		}
		return true
	})
	Say(h.w, "%s", line)
	return nil
}

// Failed says why a source was not loaded, with a job file's names for the options that may help.
func Failed(w io.Writer, source, reason string, remedies remedy.Set) {
	reason, hints := JobHints().arrange(reason, remedies)
	Say(w, "FAILED %s: %s", source, reason)
	sayHints(w, hints)
}

// Tabulate prints a row for each job.
func Tabulate(w io.Writer, jobs []batch.Totals) error {
	header := []string{"Job", "Loaded", "Skipped", "Failed", "Rows Read", "Written", "Quarantined"}
	hasSuppressed := slices.ContainsFunc(jobs, func(t batch.Totals) bool { return t.RowsSuppressed > 0 })
	if hasSuppressed {
		header = append(header, "Suppressed")
	}
	hasRemoved := slices.ContainsFunc(jobs, func(t batch.Totals) bool { return t.Removed > 0 })
	if hasRemoved {
		header = append(header, "Sources Removed")
	}
	var rows [][]string
	for _, t := range jobs {
		row := []string{t.Job}
		for _, n := range []int64{t.Loaded, t.Skipped, t.Failed, t.RowsRead, t.RowsWritten, t.RowsQuarantined} {
			row = append(row, strconv.FormatInt(n, 10))
		}
		if hasSuppressed {
			row = append(row, strconv.FormatInt(t.RowsSuppressed, 10))
		}
		if hasRemoved {
			row = append(row, strconv.FormatInt(t.Removed, 10))
		}
		rows = append(rows, row)
	}
	return render.Table(w, header, rows)
}
