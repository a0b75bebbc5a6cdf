// Package configtest gives a test a machine with no configuration.
package configtest

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/holonomy-go/holonomy/ports"
)

// A Machine is an empty home, working directory and system directory.
type Machine struct {
	*testing.T
	// Root holds the rest. System is the path of the system's file.
	Root, Work, System string
}

// NewMachine changes to the working directory, and empties the variables that Holonomy reads.
func NewMachine(t *testing.T) Machine {
	root := t.TempDir()
	m := Machine{t, root, filepath.Join(root, "work"), filepath.Join(root, "etc", "config.toml")}
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if strings.HasPrefix(name, "HOLONOMY_") || strings.HasPrefix(name, "XDG_") {
			t.Setenv(name, "")
		}
	}
	for _, name := range []string{"HOME", "USERPROFILE", "AppData", "LocalAppData"} {
		t.Setenv(name, filepath.Join(root, "home"))
	}
	m.OK(os.Mkdir(m.Work, 0o700))
	t.Chdir(m.Work)
	return m
}

// OK ends the test on an error.
func (m Machine) OK(err error) {
	m.Helper()
	if err != nil {
		m.Fatal(err)
	}
}

// Refused wants a [ports.ErrInvalid] that says each part, and does not say SECRET.
func (m Machine) Refused(err error, parts ...string) {
	m.Helper()
	for _, part := range parts {
		says := errors.Is(err, ports.ErrInvalid) && strings.Contains(err.Error(), part)
		if !says || strings.Contains(err.Error(), "SECRET") {
			m.Errorf("got %v, want it refused with %q", err, part)
		}
	}
}

// Write makes a file, and returns its absolute path.
func (m Machine) Write(path, content string) string {
	m.Helper()
	path, err := filepath.Abs(path)
	m.OK(errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)))
	return path
}
