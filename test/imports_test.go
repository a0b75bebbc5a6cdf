// Package test holds the checks that span the whole repository.
package test

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"
)

const module = "github.com/holonomy-go/holonomy"

// A rule says what the packages in and below dir may import, besides the
// standard library, internal/remedy and each other. Each name stands for a whole
// tree, and one with no dot is a directory of this module.
type rule struct {
	dir     string
	allowed []string
}

var (
	anything  = []string{"*"}
	pluginAPI = []string{"ports", "github.com/hashicorp/go-plugin", "github.com/hashicorp/go-hclog", "google.golang.org/grpc", "google.golang.org/protobuf"}
	awsSDK    = []string{"github.com/aws/aws-sdk-go-v2", "github.com/aws/smithy-go"}
)

// The first rule that covers a package is its rule. A package with none is a breach.
var rules = []rule{
	{"ports", nil},
	{"domain/internal/document", []string{"internal/charset", "go.yaml.in/yaml/v3"}},
	{"domain", []string{"ports", "internal/charset"}},
	{"internal/access", []string{"domain", "ports", "internal/calendar", "internal/charset"}},
	{"internal/calendar", []string{"domain"}},
	{"app", []string{
		"domain", "ports", "internal/charset", "internal/disk", "internal/ipc", "internal/remote", "internal/dryrun",
		"internal/recycle", "internal/access", "internal/calendar",
		"github.com/apache/arrow-go", "github.com/google/flatbuffers",
		"github.com/klauspost/compress", "github.com/andybalholm/brotli", "github.com/pierrec/lz4",
		"github.com/cespare/xxhash",
		"golang.org/x/sync", "golang.org/x/text", "go.opentelemetry.io/otel",
	}},

	// An adapter that has an SDK gets a row of its own, above these three.
	{"adapters/storage/s3", append([]string{
		"ports", "adapters/internal/awscreds", "adapters/storage/internal/stall", "golang.org/x/sync",
	}, awsSDK...)},
	{"adapters/storage/internal/cloud", []string{"ports", "adapters/storage/internal/stall"}},
	{"adapters/kms/aws", append([]string{"ports", "adapters/internal/awscreds"}, awsSDK...)},
	{"adapters/internal/awscreds", append([]string{"ports"}, awsSDK...)},
	{"adapters/storage/gcs", []string{
		"ports", "adapters/internal/googlecreds", "adapters/storage/internal/cloud",
		"cloud.google.com/go/auth", "google.golang.org/api",
	}},
	{"adapters/storage/azure", []string{
		"ports", "adapters/storage/internal/cloud", "golang.org/x/sync", "github.com/Azure/azure-sdk-for-go/sdk",
	}},
	{"adapters/kms/gcp", []string{
		"ports", "adapters/internal/googlecreds",
		"cloud.google.com/go/kms", "cloud.google.com/go/auth", "github.com/googleapis/gax-go", "google.golang.org",
	}},
	{"adapters/kms/azure", []string{"ports", "github.com/Azure/azure-sdk-for-go/sdk"}},
	{"adapters/kms/vault", []string{"ports", "github.com/hashicorp/vault/api"}},
	{"adapters/kms/local", []string{"ports", "internal/dryrun"}},
	{"adapters/kms/*", []string{"ports"}},
	{"adapters/storage/*", []string{"ports"}},
	{"adapters/registry/*", []string{"ports"}},
	{"adapters/temporal", []string{"app", "domain", "ports", "go.temporal.io/sdk"}},
	{"adapters", anything},

	{"plugins", pluginAPI},
	{"test/contract", pluginAPI},
	{"internal/charset", []string{"golang.org/x/text"}},
	{"internal/ipc", []string{
		"domain", "ports", "github.com/apache/arrow-go", "github.com/google/flatbuffers",
		"github.com/klauspost/compress", "github.com/pierrec/lz4",
	}},
	{"internal/config", []string{
		"domain", "ports", "internal/charset", "adapters/oidc", "adapters/storage/s3", "plugins/host",
		"github.com/knadh/koanf", "github.com/agnivade/levenshtein",
	}},
	{"internal/remote", []string{"github.com/apache/arrow-go"}},
	{"internal/wire", []string{
		"app", "domain", "ports", "internal/access", "internal/ipc", "github.com/apache/arrow-go", "google.golang.org",
	}},
	{"internal/gatewayclient", []string{
		"ports", "internal/ipc", "internal/wire", "github.com/apache/arrow-go", "google.golang.org",
	}},
	{"internal/gateway", []string{
		"domain", "ports", "internal/access", "internal/config", "internal/remote", "internal/wire",
		"github.com/apache/arrow-go", "google.golang.org", "golang.org/x",
	}},
	{"internal/jobfile", []string{"app", "ports", "internal/config"}},
	{"internal/disk", []string{"ports"}},
	{"internal/recycle", []string{"github.com/apache/arrow-go"}},
	{"internal/remedy", nil},
	{"internal/dryrun", nil},
	{"internal/testenv", nil},
	{"internal/oidctest", nil},
	{"internal/tlstest", nil},
	{"internal/otlptest", []string{"go.opentelemetry.io/proto/otlp", "google.golang.org"}},
	{"internal/kmstest", []string{"ports", "cloud.google.com/go/kms", "google.golang.org"}},
	{"cmd", anything},
	{"examples", anything},
	{"test", anything},
	{".", anything},
}

// root returns the part of dir that the rule names, or "" if it does not cover dir.
func (r rule) root(dir string) string {
	parts := strings.Split(dir, "/")
	start := path.Join(parts[:min(len(parts), strings.Count(r.dir, "/")+1)]...)
	if ok, _ := path.Match(r.dir, start); !ok {
		return ""
	}
	return start
}

func within(name, tree string) bool { return name == tree || strings.HasPrefix(name, tree+"/") }

func isOutside(name string) bool {
	first, _, _ := strings.Cut(name, "/")
	return strings.Contains(first, ".")
}

func mayImport(dir, imported string) bool {
	i := slices.IndexFunc(rules, func(r rule) bool { return r.root(dir) != "" })
	if i < 0 || imported == "C" {
		return false
	}
	if imported == module+"/internal/remedy" {
		return true
	}
	return !isOutside(imported) || slices.ContainsFunc(append([]string{rules[i].root(dir)}, rules[i].allowed...), func(tree string) bool {
		return tree == "*" || within(imported, tree) || within(imported, module+"/"+tree)
	})
}

// isBarred has the rules inside app, which hold although its row allows the import.
func isBarred(dir, imported string) bool {
	knowsEngine := imported == module+"/app" || within(imported, module+"/app/batch")
	return (within(dir, "app/internal") && knowsEngine) || (within(dir, "app") && within(imported, "os"))
}

// auditNames returns the audit log's types that a file mentions, under whatever name it imports ports.
func auditNames(file *ast.File) (names []string) {
	for node := range ast.Preorder(file) {
		name, ok := node.(*ast.Ident)
		if ok && (name.Name == "AuditRecord" || name.Name == "AuditSink") {
			names = append(names, name.Name)
		}
	}
	return names
}

func breachesIn(name string, file *ast.File) (found []string) {
	dir := path.Dir(name)
	for _, spec := range file.Imports {
		imported, _ := strconv.Unquote(spec.Path.Value)
		if !mayImport(dir, imported) || isBarred(dir, imported) {
			found = append(found, fmt.Sprintf("%s may not import %s", name, imported))
		}
	}
	if within(dir, "app/internal") {
		for _, audit := range auditNames(file) {
			found = append(found, fmt.Sprintf("%s may not use ports.%s; return what is to be recorded", name, audit))
		}
	}
	return found
}

// breaches reads the source, and does not ask the go command, so that the files
// of every platform and build tag count.
func breaches(t *testing.T, tree fs.FS) (found []string, files int) {
	t.Helper()
	err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "testdata"):
			return fs.SkipDir
		case entry.IsDir() || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		source, err := fs.ReadFile(tree, name)
		if err != nil {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		files++
		found = append(found, breachesIn(name, file)...)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return found, files
}

func TestImports(t *testing.T) {
	found, files := breaches(t, os.DirFS(".."))
	if files == 0 {
		t.Fatal("no source was found")
	}
	for _, breach := range found {
		t.Error(breach)
	}
}

func TestOnlyItsOwnCommandLinksTemporal(t *testing.T) {
	for program, want := range map[string]bool{module: false, module + "/cmd/holonomy": false, module + "/cmd/holonomy-temporal": true} {
		packages, err := exec.CommandContext(t.Context(), "go", "list", "-deps", program).CombinedOutput()
		if err != nil {
			t.Fatalf("%v\n%s", err, packages)
		}
		if got := strings.Contains(string(packages), "go.temporal.io/"); got != want {
			t.Errorf("%s links Temporal: %t, want %t", program, got, want)
		}
	}
}

func TestOnlyTheirPluginsLinkTheSDKsOfGoogleAndAzure(t *testing.T) {
	owners := map[string]string{
		"google.golang.org/api/": module + "/cmd/holonomy-plugin-gcp",
		"cloud.google.com/":      module + "/cmd/holonomy-plugin-gcp",
		"github.com/Azure/":      module + "/cmd/holonomy-plugin-azure",
	}
	for _, dir := range []string{"", "/cmd/holonomy", "/cmd/holonomy-plugin-gcp", "/cmd/holonomy-plugin-azure"} {
		program := module + dir
		packages, err := exec.CommandContext(t.Context(), "go", "list", "-deps", program).CombinedOutput()
		if err != nil {
			t.Fatalf("%v\n%s", err, packages)
		}
		for tree, owner := range owners {
			if got := strings.Contains(string(packages), tree); got != (program == owner) {
				t.Errorf("%s links %s: %t", program, tree, got)
			}
		}
	}
}

func TestTheLibraryLinksNoTelemetrySDK(t *testing.T) {
	packages, err := exec.CommandContext(t.Context(), "go", "list", "-deps", module).CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, packages)
	}
	for _, tree := range []string{"go.opentelemetry.io/otel/sdk", "go.opentelemetry.io/otel/exporters"} {
		if strings.Contains(string(packages), tree) {
			t.Errorf("the library links %s, which is for the commands alone", tree)
		}
	}
}

func TestAuditingBelowTheEngineIsCaught(t *testing.T) {
	for _, name := range []string{"AuditRecord", "AuditSink"} {
		source := fmt.Appendf(nil, "package a\nimport p %q\nvar _ p.%s", module+"/ports", name)
		for file, want := range map[string]int{"app/a.go": 0, "app/internal/x/a.go": 1} {
			found, _ := breaches(t, fstest.MapFS{file: {Data: source}})
			if len(found) != want {
				t.Errorf("%s using %s: got %q", file, name, found)
			}
		}
	}
}

func TestABreachIsCaught(t *testing.T) {
	const arrow = "github.com/apache/arrow-go/v18/arrow"
	for _, c := range []struct {
		file, imported string
		breach         bool
	}{
		{"ports/a.go", "context", false},
		{"ports/a.go", module + "/domain/contract", true},
		{"ports/a_windows.go", "golang.org/x/sys/windows", true},
		{"domain/policy/a.go", module + "/domain/contract", false},
		{"domain/policy/a.go", arrow, true},
		{"domain/policy/a_test.go", arrow, false},
		{"app/internal/x/a.go", arrow, false},
		{"app/internal/x/a.go", module + "/app", true},
		{"app/internal/x/y/a.go", module + "/app/batch", true},
		{"app/internal/x/a.go", module + "/app/internal/y", false},
		{"app/batch/a.go", module + "/app", false},
		{"app/a.go", "os", true},
		{"app/batch/a.go", "os/exec", true},
		{"app/internal/x/a.go", "os", true},
		{"app/a_test.go", "os", false},
		{"internal/config/a.go", module + "/app", true},
		{"app/a.go", module, true},
		{"app/a.go", module + "/adapters/storage/file", true},
		{"app/a.go", module + "/portside", true},
		{"app/batch/a.go", "github.com/knadh/koanf/v2", true},
		{"adapters/storage/s3/a.go", "github.com/aws/smithy-go/logging", false},
		{"adapters/storage/file/a.go", "github.com/aws/smithy-go/logging", true},
		{"adapters/storage/file/a.go", module + "/adapters/storage/s3", true},
		{"adapters/kms/local/a.go", module + "/domain/dek", true},
		{"adapters/temporal/a.go", "go.temporal.io/sdk/workflow", false},
		{"adapters/temporal/a.go", module, true},
		{"app/batch/a.go", "go.temporal.io/sdk/activity", true},
		{"plugins/host/a.go", "google.golang.org/grpc/codes", false},
		{"plugins/a.go", arrow, true},
		{"test/contract/a.go", module + "/app", true},
		{"a.go", module + "/adapters/kms/local", false},
		{"cmd/holonomy/a.go", "C", true},
		{"unlisted/a.go", "fmt", true},
	} {
		found, _ := breaches(t, fstest.MapFS{c.file: {Data: fmt.Appendf(nil, "package a\nimport %q", c.imported)}})
		if (len(found) > 0) != c.breach {
			t.Errorf("%s importing %s: got %q, want a breach: %t", c.file, c.imported, found, c.breach)
		}
	}
}
