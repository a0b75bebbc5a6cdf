package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/holonomy-go/holonomy/internal/testenv"
)

// goEnv is taken before TestMain empties HOME, below which the go command has its caches.
var goEnv = os.Environ()

// TestTheExamplePlugin builds it as a module of its own, as its author would, and uses it.
func TestTheExamplePlugin(t *testing.T) {
	root, _ := filepath.Abs(repository)
	read := func(name string) []byte {
		content, err := os.ReadFile(filepath.Join(root, name))
		if err != nil {
			t.Fatal(err)
		}
		return content
	}
	source, module := read("examples/holonomy-plugin-example/main.go"), t.TempDir()
	if lines := bytes.Count(source, []byte("\n")); lines >= 80 {
		t.Errorf("the example has %d lines", lines)
	}
	// With this module's requirements, nothing needs to be looked up.
	const ours = "github.com/holonomy-go/holonomy"
	goMod := strings.Replace(string(read("go.mod")), "module "+ours, "module example.com/holonomy-plugin-example", 1) +
		"\nrequire " + ours + " v0.0.0\nreplace " + ours + " => " + root + "\n"
	for name, content := range map[string][]byte{"main.go": source, "go.mod": []byte(goMod), "go.sum": read("go.sum")} {
		if err := os.WriteFile(filepath.Join(module, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	run := func(args ...string) []byte {
		cmd := exec.CommandContext(t.Context(), "go", args...)
		cmd.Dir, cmd.Env = module, append(goEnv, "GOWORK=off")
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("go %s: %v\n%s", args, err, out)
		}
		return out
	}
	run("build", ".")
	if heavy := regexp.MustCompile(`apache/arrow|aws-sdk|cloud\.google\.com|Azure/|hashicorp/vault`).Find(run("list", "-deps")); heavy != nil {
		t.Errorf("the example compiles %s", heavy)
	}
	testscript.Run(t, testscript.Params{
		Files: []string{filepath.Join("testdata", "plugin.txtar")},
		Cmds:  scriptCommands,
		Setup: func(env *testscript.Env) error {
			for name, value := range testenv.Variables(env.WorkDir) {
				env.Setenv(name, value)
			}
			env.Setenv("PLUGINS", module)
			env.Setenv("TMPDIR", os.TempDir()) // a socket's path must be short
			return copyExamples(filepath.Join(root, "examples"), env.WorkDir)
		},
	})
}
