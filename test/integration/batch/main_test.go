//go:build integration && linux

// Package batch_test kills runs and workers in the middle of a job. The holonomy
// commands, weed and temporal must be on the PATH: test/integration/run sees to that.
package batch_test

import (
	"bytes"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/holonomy-go/holonomy/internal/testenv"
	"github.com/holonomy-go/holonomy/test/internal/seaweed"
)

var store *seaweed.Server

func TestMain(m *testing.M) {
	var err error
	store, err = seaweed.Start(bucket)
	if err != nil {
		log.Fatal(err)
	}
	code := testenv.Run(m)
	if err := store.Stop(); err != nil {
		log.Fatal(err)
	}
	os.Exit(code)
}

const (
	// marker is in every row, good or bad.
	marker      = "zqmarker"
	rowsEach    = 50
	badRowsEach = 2

	ordersJSON = `{"name": "orders", "columns": [{"name": "id", "type": "int64", "required": true}, {"name": "country", "type": "string"},
		{"name": "email", "type": "string", "regex": "@", "tags": ["pii"]}]}`
)

// A site is one test's directory and settings.
type site struct {
	*testing.T
	dir string
	targetKind
}

func newSite(t *testing.T, kind targetKind) *site {
	s := &site{t, t.TempDir(), kind}
	t.Setenv("AWS_ENDPOINT_URL", "http://"+store.Address)
	t.Setenv("HOLONOMY_KMS_PROVIDER", "local")
	t.Setenv("HOLONOMY_KMS_KEYRING", filepath.Join(s.dir, "keyring"))
	t.Setenv("HOLONOMY_AUDIT_FILE", filepath.Join(s.dir, "audit.jsonl"))
	s.write("orders.json", ordersJSON)
	return s
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (s *site) ok(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) write(name, text string) {
	s.Helper()
	s.ok(os.MkdirAll(filepath.Dir(filepath.Join(s.dir, name)), 0o700))
	s.ok(os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o600))
}

// orders returns the nth landing file. One of its rows breaks a rule, and one cannot be read.
func orders(n int) string {
	text := fmt.Sprintf("id,country,email\n%d,DE,%s\n%s%d,FR,a@b\n", n*rowsEach, marker, marker, n)
	for i := badRowsEach; i < rowsEach; i++ {
		text += fmt.Sprintf("%d,%s,%s@%d\n", n*rowsEach+i, []string{"DE", "FR", "a/b", "", "日本"}[(n+i%3)%5], marker, i)
	}
	return text
}

// job writes a job file, whose output goes below root, and returns its name. Each extra is a key with its value.
func (s *site) job(source, root string, extras ...string) string {
	name := root + ".yaml"
	keys := append([]string{"on_invalid: quarantine"}, extras...)
	if s.isTable {
		keys = append(keys, "table: delta")
	}
	s.write(name, fmt.Sprintf(`jobs: [{name: orders, source: %q, target: "%s/orders/", contract: orders.json,
  partition_by: [country], quarantine: "%[2]s/bad/", %s}]`, source, s.at(root), strings.Join(keys, ", ")))
	return name
}

// A process's output may be read once it has exited.
type process struct {
	*exec.Cmd
	stdout, stderr bytes.Buffer
	exited         chan struct{}
}

func (s *site) start(program string, args ...string) *process {
	s.Helper()
	p := &process{Cmd: exec.Command(program, args...), exited: make(chan struct{})}
	p.Dir, p.Stdout, p.Stderr, p.SysProcAttr = s.dir, &p.stdout, &p.stderr, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := p.Start(); err != nil {
		s.Fatalf("%v; test/integration/run installs it", err)
	}
	go func() {
		_ = p.Wait() // ProcessState has the result
		close(p.exited)
	}()
	s.Cleanup(p.kill)
	return p
}

func (p *process) kill() {
	_ = p.Process.Kill() // it may have exited
	<-p.exited
}

func (p *process) running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// expect waits for an exit code, and returns the standard output.
func (s *site) expect(code int, p *process) string {
	s.Helper()
	select {
	case <-p.exited:
	case <-time.After(3 * time.Minute):
		p.kill()
	}
	if p.ProcessState.ExitCode() != code {
		s.Fatalf("%v: %v, want exit code %d\n%s", p.Args, p.ProcessState, code, &p.stderr)
	}
	return p.stdout.String()
}

func (s *site) run(code int, program string, args ...string) string {
	s.Helper()
	return s.expect(code, s.start(program, args...))
}

func (s *site) read(dataset string, flags ...string) (rows []string) {
	s.Helper()
	args := append([]string{"read", s.at(dataset), "--format", "jsonl"}, flags...)
	return slices.Collect(strings.Lines(s.run(0, "holonomy", args...)))
}

// rows returns the sorted rows of the dataset and of the quarantine, having checked how many there are.
func (s *site) rows(root string, sources int) (all []string) {
	s.Helper()
	for dir, each := range map[string]int{"/orders/": rowsEach - badRowsEach, "/bad/": badRowsEach} {
		lines := s.read(root + dir)
		if len(lines) != sources*each {
			s.Fatalf("%s has %d rows, want %d", root+dir, len(lines), sources*each)
		}
		all = append(all, lines...)
	}
	slices.Sort(all)
	return all
}

func (s *site) sameRows(root string, want []string) {
	s.Helper()
	for i, row := range s.rows(root, len(want)/rowsEach) {
		if row != want[i] {
			s.Fatalf("%s has %s where an undisturbed run has %s", root, row, want[i])
		}
	}
}
