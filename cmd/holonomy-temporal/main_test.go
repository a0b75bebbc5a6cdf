package main

import (
	"net"
	"os"
	"strings"
	"testing"

	"github.com/holonomy-go/holonomy/internal/testenv"
)

func TestMain(m *testing.M) { os.Exit(testenv.Run(m)) }

func TestRefusals(t *testing.T) {
	t.Chdir(t.TempDir())
	const jobs = "jobs: [{name: a, source: 's3://in/', target: 's3://out/'}]\n"
	for name, text := range map[string]string{"jobs.yaml": jobs, "configured.yaml": jobs + "kms: {provider: local}", "worker.yaml": "kms: {provider: local}"} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	// This server hangs up on everyone.
	server, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = server.Close() }()
	go func() {
		for connection, err := server.Accept(); err == nil; connection, err = server.Accept() {
			_ = connection.Close()
		}
	}()
	t.Setenv("TEMPORAL_ADDRESS", server.Addr().String())
	for _, c := range []struct {
		args string
		code int
		want string
	}{
		{"submit", 2, "JOBFILE is missing\nrun 'holonomy-temporal submit --help'"},
		{"submit --help", 0, "--json  "},
		{"version", 0, "holonomy-temporal "},
		{"submit absent.yaml", 2, "cannot be read"},
		{"submit configured.yaml", 2, "sets kms.provider, but workers take no configuration"},
		{"submit jobs.yaml --heartbeat-timeout 0", 2, "at least 1s"},
		{"submit jobs.yaml --task-queue=", 2, "needs a name"},
		{"submit jobs.yaml --job b", 2, `no job "b"`},
		{"submit jobs.yaml --reload-source s3://other/a.csv", 2, "not a source"},
		{"submit jobs.yaml --dry-run", 2, "no dry run"},
		{"submit jobs.yaml --policy p.json", 2, "take no policy"},
		{"submit jobs.yaml", 1, "connecting to Temporal at " + server.Addr().String()},
		{"encrypt", 2, "URI is missing"},
		{"encrypt s3://lake/ --contract absent.json", 2, "absent.json"},
		{"encrypt s3://lake/", 1, "connecting to Temporal"},
		{"erase s3://lake/", 2, "say which rows go"},
		{"erase s3://lake/ --column email --values absent.txt", 2, "cannot be opened"},
		{"worker", 2, "needs kms.provider"},
		{"worker --concurrency 0", 2, "at least 1"},
		{"worker --config worker.yaml", 1, "connecting to Temporal"},
	} {
		var output strings.Builder
		if code := execute(t.Context(), strings.Fields(c.args), &output, &output); code != c.code || !strings.Contains(output.String(), c.want) {
			t.Errorf("%s: got %d and %q, want %d and %q", c.args, code, &output, c.code, c.want)
		}
	}
}
