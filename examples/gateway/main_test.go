//go:build unix

package main

import (
	"bufio"
	"context"
	"errors"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/holonomy-go/holonomy/internal/testenv"
)

const repository = "../.."

// programs holds what the page's "go run" commands would build.
var programs string

func TestMain(m *testing.M) {
	var err error
	programs, err = os.MkdirTemp("", "holonomy-trial-test")
	if err != nil {
		log.Fatal(err)
	}
	build := exec.CommandContext(context.Background(), "go", "build", "-o", programs, ".", repository+"/cmd/holonomy")
	code := 1
	if output, err := build.CombinedOutput(); err != nil {
		log.Printf("%v\n%s", err, output)
	} else {
		code = testenv.Run(m)
	}
	_ = os.RemoveAll(programs)
	os.Exit(code)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// TestTheWalk runs the first two commands of docs/reference/gateway.md, on a free port, and wants the output that is shown.
func TestTheWalk(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(repository, "docs", "reference", "gateway.md"))
	must(t, err)
	blocks := regexp.MustCompile("(?s)```\\w*\n(.*?)```").FindAllStringSubmatch(string(page), 3)
	built := regexp.MustCompile(`go run \./\w+/`)
	dir, scratch := t.TempDir(), t.TempDir()
	examples, err := filepath.Abs(filepath.Join(repository, "examples"))
	must(t, errors.Join(err, os.Symlink(examples, filepath.Join(dir, "examples"))))
	shell := func(line string) *exec.Cmd {
		command := exec.CommandContext(t.Context(), "sh", "-c", built.ReplaceAllString(line, `"$$PROGRAMS"/`))
		command.Dir, command.Stderr = dir, os.Stderr
		command.Env = append(os.Environ(), "PROGRAMS="+programs, "TMPDIR="+scratch)
		return command
	}

	trial := shell("exec " + strings.TrimSpace(blocks[0][1]) + " --listen 127.0.0.1:0")
	stdout, err := trial.StdoutPipe()
	must(t, errors.Join(err, trial.Start()))
	greeting, err := bufio.NewReader(stdout).ReadString('\n')
	must(t, err)
	address := regexp.MustCompile(`127\.0\.0\.1:\d+`)
	rows, err := shell(address.ReplaceAllString(blocks[1][1], address.FindString(greeting))).Output()
	if err != nil || string(rows) != blocks[2][1] {
		t.Errorf("got %v and\n%s", err, rows)
	}

	must(t, errors.Join(trial.Process.Signal(os.Interrupt), trial.Wait()))
	for place, want := range map[string]int{dir: 1, scratch: 0, os.Getenv("HOME"): 0} {
		if left, _ := os.ReadDir(place); len(left) != want {
			t.Errorf("the trial left %v in %s", left, place)
		}
	}
}
