package main

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

var scriptCommands = map[string]func(*testscript.TestScript, bool, []string){
	"fails":  scriptCommand("CODE PROGRAM [ARGUMENT...]", 2, fails),
	"flip":   scriptCommand("FROM TO OFFSET|TEXT", 3, flip),
	"cut":    scriptCommand("FROM TO OFFSET", 3, cut),
	"readme": scriptCommand("N", 1, readme),

	"issuer":  scriptCommand("up|down|brief, or requests|refreshes N", 1, issuer),
	"private": scriptCommand("FILE", 1, private),
	"setfrom": scriptCommand("VARIABLE FILE", 2, setFrom),
}

func scriptCommand(usage string, least int, run func(*testscript.TestScript, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated || len(args) < least {
			ts.Fatalf("this command takes %s, and cannot be negated", usage)
		}
		run(ts, args)
	}
}

// fails runs a program, which must exit with exactly the given code, must not
// panic, and must not add, change or remove anything outside the home directory.
func fails(ts *testscript.TestScript, args []string) {
	before := snapshot(ts)
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("got %v, want exit status %s", err, args[0])
	}
	if strings.Contains(ts.ReadFile("stderr"), "panic") {
		ts.Fatalf("it panicked")
	}
	if !maps.Equal(before, snapshot(ts)) {
		ts.Fatalf("it failed, and yet changed the working directory")
	}
}

func snapshot(ts *testscript.TestScript) map[string]string {
	contents := map[string]string{}
	ts.Check(filepath.WalkDir(ts.Getenv("WORK"), func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case path == ts.Getenv("HOME"):
			return fs.SkipDir
		case entry.Type().IsRegular():
			contents[path] = ts.ReadFile(path)
		default:
			contents[path] = entry.Type().String()
		}
		return nil
	}))
	return contents
}

// flip copies a file with one bit changed.
func flip(ts *testscript.TestScript, args []string) {
	data := []byte(ts.ReadFile(args[0]))
	data[position(ts, data, args[2])] ^= 1
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), data, 0o600))
}

// cut copies the start of a file.
func cut(ts *testscript.TestScript, args []string) {
	data := []byte(ts.ReadFile(args[0]))
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), data[:position(ts, data, args[2])], 0o600))
}

// position reads an offset, which counts from the end if it is negative, or else
// finds the last byte of a text's first occurrence.
func position(ts *testscript.TestScript, data []byte, where string) int {
	if offset, err := strconv.Atoi(where); err == nil && offset < 0 {
		return len(data) + offset
	} else if err == nil {
		return offset
	}
	start := bytes.Index(data, []byte(where))
	if start < 0 {
		ts.Fatalf("the file does not hold %q", where)
	}
	return start + len(where) - 1
}

var commandAndOutput = regexp.MustCompile("(?m)^go run \\./cmd/holonomy (.*)\n```\n\n```text\n([^`]*)")

// readme runs the README's nth "go run" line, with the binary that is already built.
// It must print the lines that follow there, in which "..." stands for any text.
func readme(ts *testscript.TestScript, args []string) {
	text, err := os.ReadFile(filepath.Join(repository, "README.md"))
	ts.Check(err)
	n, err := strconv.Atoi(args[0])
	ts.Check(err)
	page := strings.ReplaceAll(string(text), "\r", "")
	commands := commandAndOutput.FindAllStringSubmatch(page, -1)
	if n < 1 || n > len(commands) {
		ts.Fatalf("the README has %d such commands", len(commands))
	}
	arguments, shown := commands[n-1][1], commands[n-1][2]
	ts.Check(ts.Exec("holonomy", strings.Fields(arguments)...))
	printed := ts.ReadFile("stderr") + ts.ReadFile("stdout")
	pattern := strings.ReplaceAll(regexp.QuoteMeta(shown), `\.\.\.`, ".*")
	if !regexp.MustCompile("(?s)^" + pattern + "$").MatchString(printed) {
		ts.Fatalf("it printed\n%s\nand the README shows\n%s", printed, shown)
	}
}
