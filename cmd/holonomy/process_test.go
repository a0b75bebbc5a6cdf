//go:build unix

package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// These tests need pipes that stay open, which a script cannot hold.

// enterWorkspace moves to a directory that holds a contract, and returns the audit log's path.
func enterWorkspace(t *testing.T) string {
	t.Helper()
	log := filepath.Join(t.TempDir(), "audit.jsonl")
	t.Setenv("HOLONOMY_AUDIT_FILE", log)
	t.Chdir(t.TempDir())
	must(t, os.WriteFile(".holonomy_contract.json", []byte(`{"name": "n", "columns": [{"name": "n", "type": "int64", "encrypt": true}]}`), 0o600))
	return log
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func holonomyCommand(t *testing.T, args ...string) (*exec.Cmd, *bytes.Buffer) {
	command, stderr := exec.CommandContext(t.Context(), "holonomy", args...), new(bytes.Buffer)
	command.Stderr = stderr
	return command, stderr
}

func wantLastOutcome(t *testing.T, log, outcome string) {
	t.Helper()
	records, err := os.ReadFile(log)
	must(t, err)
	lines := strings.Split(strings.TrimSpace(string(records)), "\n")
	if last := lines[len(lines)-1]; !strings.Contains(last, `"outcome":"`+outcome+`"`) {
		t.Errorf("the last audit record is %s, want the outcome %s", last, outcome)
	}
}

func temporaryFiles(t *testing.T) []string {
	t.Helper()
	names, err := filepath.Glob(".holonomy-*")
	must(t, err)
	return names
}

func TestSignalDuringAWriteFromASilentPipe(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		t.Run(signal.String(), func(t *testing.T) {
			log := enterWorkspace(t)
			must(t, os.WriteFile("out.parquet", []byte("what was there"), 0o600))
			write, stderr := holonomyCommand(t, "write", "-", "out.parquet", "--format", "csv")
			pipe, err := write.StdinPipe()
			must(t, err)
			_, err = io.WriteString(pipe, "n\n1\n")
			must(t, err)
			must(t, write.Start())
			exited := make(chan error, 1)
			go func() { exited <- write.Wait() }()
			for len(temporaryFiles(t)) == 0 {
				select {
				case err := <-exited:
					t.Fatalf("the write ended with its input still open: %v\n%s", err, stderr)
				case <-time.After(5 * time.Millisecond):
				}
			}

			must(t, write.Process.Signal(signal))

			if err := <-exited; write.ProcessState.ExitCode() != 1 || !strings.Contains(stderr.String(), "interrupted") {
				t.Errorf("got %v and %q, want exit status 1 and the word interrupted", err, stderr)
			}
			if left := temporaryFiles(t); len(left) > 0 {
				t.Errorf("it left %v", left)
			}
			if target, err := os.ReadFile("out.parquet"); string(target) != "what was there" {
				t.Errorf("the target became %q, %v", target, err)
			}
			wantLastOutcome(t, log, "aborted")
		})
	}
}

// writeNumbers makes a file with many more rows than a pipe and a read's queues hold.
func writeNumbers(t *testing.T, path string) {
	t.Helper()
	rows := []byte("n\n")
	for n := range 500_000 {
		rows = fmt.Appendln(rows, n)
	}
	write, stderr := holonomyCommand(t, "write", "-", path, "--format", "csv")
	write.Stdin = bytes.NewReader(rows)
	if err := write.Run(); err != nil {
		t.Fatalf("%v\n%s", err, stderr)
	}
}

func TestReadIntoHead(t *testing.T) {
	log := enterWorkspace(t)
	writeNumbers(t, "numbers.parquet")
	for _, format := range []string{"table", "csv", "jsonl", "arrow"} {
		t.Run(format, func(t *testing.T) {
			read, stderr := holonomyCommand(t, "read", "numbers.parquet", "--format", format)
			pipe, err := read.StdoutPipe()
			must(t, err)
			must(t, read.Start())
			_, err = bufio.NewReader(pipe).ReadByte()
			must(t, err)

			must(t, pipe.Close())

			if err := read.Wait(); err != nil || stderr.Len() > 0 {
				t.Errorf("got %v and %q, want a quiet success", err, stderr)
			}
			wantLastOutcome(t, log, "aborted")
		})
	}
}

func TestSignalWhileAPipeIsStuck(t *testing.T) {
	log := enterWorkspace(t)
	writeNumbers(t, "numbers.parquet")
	// Each gets a pipe that takes no more of its output, or that never ends its input.
	for _, line := range []string{
		"read numbers.parquet --format csv", "read numbers.parquet -o /dev/fd/3", "kms wrap", "validate - --contract /dev/stdin", "audit verify /dev/stdin",
	} {
		t.Run(line, func(t *testing.T) {
			r, w, err := os.Pipe()
			must(t, err)
			defer func() { _, _ = r.Close(), w.Close() }()
			command, stderr := holonomyCommand(t, strings.Fields(line)...)
			reads := strings.HasPrefix(line, "read")
			switch {
			case !reads:
				command.Stdin = r
			case strings.Contains(line, "-o"):
				command.ExtraFiles = []*os.File{w}
			default:
				command.Stdout = w
			}
			must(t, command.Start())
			if reads {
				_, err = r.Read(make([]byte, 1))
				time.Sleep(100 * time.Millisecond) // for the pipe to fill
			} else {
				_, err = w.Write(bytes.Repeat([]byte(" "), 256<<10)) // more than it holds, so the command has begun to read
			}
			must(t, err)

			must(t, command.Process.Signal(syscall.SIGTERM))

			defer time.AfterFunc(30*time.Second, func() { _ = command.Process.Kill() }).Stop()
			if err := command.Wait(); command.ProcessState.ExitCode() != 1 || !strings.Contains(stderr.String(), "interrupted") {
				t.Errorf("got %v and %q, want exit status 1 and the word interrupted", err, stderr)
			}
			if reads {
				wantLastOutcome(t, log, "aborted")
			}
		})
	}
}

func TestOutputToAFullDisk(t *testing.T) {
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	if err != nil {
		t.Skip(err)
	}
	defer func() { _ = full.Close() }()
	for _, line := range []string{"config show", "--help", "completion bash"} {
		command, stderr := holonomyCommand(t, strings.Fields(line)...)
		command.Stdout = full
		if err := command.Run(); command.ProcessState.ExitCode() != 1 || !strings.Contains(stderr.String(), "free some space") {
			t.Errorf("%s: got %v and %q, want exit status 1 and the next step", line, err, stderr)
		}
	}

	write, stderr := holonomyCommand(t, "write", "../../examples/customers.csv", t.TempDir()+"/a.parquet",
		"--contract", "../../examples/customers.json", "--json")
	write.Stdout = full
	if err := write.Run(); err == nil || !strings.Contains(stderr.String(), "Wrote 8 rows") {
		t.Errorf("got %v and %q, which must say that the rows are written", err, stderr)
	}
}
