//go:build integration && linux

// Package release_test gives today's command what the released one stored, and the
// released plugins. test/integration/run builds both, and puts weed on the PATH.
package release_test

import (
	"bytes"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/holonomy-go/holonomy/internal/testenv"
	"github.com/holonomy-go/holonomy/test/internal/seaweed"
)

const today = "holonomy"

var (
	releasedBin = os.Getenv("RELEASED_BIN")
	released    = filepath.Join(releasedBin, "holonomy")
	server      *seaweed.Server
)

func TestMain(m *testing.M) {
	if releasedBin == "" {
		log.Fatal("RELEASED_BIN is not set; run test/integration/run release")
	}
	var err error
	if server, err = seaweed.Start("landing", "lake"); err != nil {
		log.Fatal(err)
	}
	code := testenv.Run(m)
	if err := server.Stop(); err != nil {
		log.Fatal(err)
	}
	os.Exit(code)
}

// A site is one test's directory and settings.
type site struct {
	*testing.T
	dir string
}

func newSite(t *testing.T) *site {
	s := &site{t, t.TempDir()}
	t.Setenv("HOLONOMY_KMS_PROVIDER", "local")
	t.Setenv("HOLONOMY_KMS_KEYRING", filepath.Join(s.dir, "keyring"))
	t.Setenv("HOLONOMY_AUDIT_FILE", filepath.Join(s.dir, "audit.jsonl"))
	t.Setenv("HOLONOMY_STORAGE_ENDPOINT", "http://"+server.Address)
	t.Setenv("HOLONOMY_STORAGE_R2_ENDPOINT", "http://"+server.Address)
	s.write("orders.json", `{"name": "orders", "columns": [{"name": "id", "type": "int64", "required": true},
		{"name": "country", "type": "string"}, {"name": "email", "type": "string", "regex": "@", "tags": ["pii"]}]}`)
	return s
}

func (s *site) ok(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) write(name, text string) {
	s.Helper()
	path := filepath.Join(s.dir, name)
	s.ok(os.MkdirAll(filepath.Dir(path), 0o700))
	s.ok(os.WriteFile(path, []byte(text), 0o600))
}

func (s *site) command(program string, args ...string) *exec.Cmd {
	command := exec.CommandContext(s.Context(), program, args...)
	command.Dir = s.dir
	return command
}

// run wants the exit code 0, and returns the standard output.
func (s *site) run(program string, args ...string) string {
	s.Helper()
	var stderr bytes.Buffer
	command := s.command(program, args...)
	command.Stderr = &stderr
	stdout, err := command.Output()
	if err != nil {
		s.Fatalf("%v: %v\n%s", command.Args, err, &stderr)
	}
	return string(stdout)
}

// wantRows reads some columns with today's command, and compares the rows in any order.
func (s *site) wantRows(location, columns string, want []string) {
	s.Helper()
	got := strings.Fields(s.run(today, "read", location, "--columns", columns, "--format", "csv"))[1:]
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))); diff != "" {
		s.Fatalf("%s, -want +got:\n%s", location, diff)
	}
}
