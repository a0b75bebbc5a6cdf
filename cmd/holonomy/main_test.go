package main

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/holonomy-go/holonomy/internal/testenv"
)

const repository = "../.."

type isolated struct{ m *testing.M }

func (i isolated) Run() int { return testenv.Run(i.m) }

// TestMain puts this binary on the PATH as holonomy.
func TestMain(m *testing.M) {
	// Under the race detector every command would otherwise idle for a second as it exits.
	_ = os.Setenv("GORACE", "atexit_sleep_ms=0 "+os.Getenv("GORACE"))
	testscript.Main(isolated{m}, map[string]func(){"holonomy": main})
}

// TestScripts runs each script in a directory of its own, with an empty home
// and a copy of the examples.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                filepath.Join("testdata", "script"),
		Cmds:               scriptCommands,
		RequireUniqueNames: true,
		Setup: func(env *testscript.Env) error {
			startIssuer(env)
			home := filepath.Join(env.WorkDir, "home")
			for name, value := range testenv.Variables(home) {
				env.Setenv(name, value)
			}
			if err := os.Mkdir(home, 0o700); err != nil {
				return err
			}
			return copyExamples(filepath.Join(repository, "examples"), env.WorkDir)
		},
	})
}

// copyExamples leaves out what the example job has written, if someone has run it.
func copyExamples(examples, dir string) error {
	copied := filepath.Join(dir, "examples")
	if err := os.CopyFS(copied, os.DirFS(examples)); err != nil {
		return err
	}
	return os.RemoveAll(filepath.Join(copied, "orders", "lake"))
}

func TestScriptsDoNotSeeTheExampleJobsOutput(t *testing.T) {
	used, fresh := t.TempDir(), t.TempDir()
	if err := copyExamples(filepath.Join(repository, "examples"), used); err != nil {
		t.Fatal(err)
	}
	before := filesIn(t, used)
	job := exec.CommandContext(t.Context(), "holonomy", "run", "examples/orders/jobs.yaml")
	job.Dir = used
	job.Env = append(os.Environ(), "HOLONOMY_KMS_KEYRING="+t.TempDir())
	if output, err := job.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	if err := copyExamples(filepath.Join(used, "examples"), fresh); err != nil {
		t.Fatal(err)
	}
	if after := filesIn(t, fresh); !slices.Equal(before, after) {
		t.Errorf("a script would start with %q, not %q", after, before)
	}
}

func filesIn(t *testing.T, dir string) (names []string) {
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, _ fs.DirEntry, err error) error {
		names = append(names, name)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return names
}
