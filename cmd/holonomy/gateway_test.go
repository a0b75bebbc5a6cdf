//go:build unix

package main

import (
	"bufio"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/holonomy-go/holonomy/internal/oidctest"
	"github.com/holonomy-go/holonomy/internal/tlstest"
)

func TestReadingFromAGatewayWithTLS(t *testing.T) {
	enterWorkspace(t)
	issuer := oidctest.New()
	defer issuer.Close()
	settings := fmt.Sprintf("kms.keyring = 'keys'\npolicy.central_bucket = './registry'\n"+
		"auth.issuer = %q\nauth.audience = %q\n[serve.datasets]\n'my.Numbers' = 'n.parquet'\n",
		issuer.URL, oidctest.Audience)
	for name, text := range map[string]string{
		"gateway.toml": settings, "n.csv": "n\n1\n2\n3\n4\n",
		"policy.json": `{"version": "1.0", "principals": {
			"analyst": {"column_masks": {"n": "PLAINTEXT"}, "sampling_cap": 2}}}`,
	} {
		must(t, os.WriteFile(name, []byte(text), 0o600))
	}
	_, err := tlstest.Write("cert.pem", "key.pem")
	must(t, err)
	want := func(code int, stdout, stderr string, args ...string) {
		t.Helper()
		command, said := holonomyCommand(t, args...)
		printed, _ := command.Output()
		got := command.ProcessState.ExitCode()
		if got != code || string(printed) != stdout || !strings.Contains(said.String(), stderr) {
			t.Errorf("%q: got %v, %q and %q", args, command.ProcessState, printed, said)
		}
	}
	want(0, "", "", "--config", "gateway.toml", "policy", "publish", "policy.json")
	want(0, "", "", "--config", "gateway.toml", "write", "n.csv", "n.parquet")
	t.Setenv("HOLONOMY_AUDIT_FILE", "file://"+t.TempDir()+"/")
	serve, log := holonomyCommand(t, "--config", "gateway.toml", "serve", "--listen", "127.0.0.1:0",
		"--tls-cert", "cert.pem", "--tls-key", "key.pem")
	stdout, err := serve.StdoutPipe()
	must(t, err)
	must(t, serve.Start())
	url, err := bufio.NewReader(stdout).ReadString('\n')
	must(t, err)
	numbers := strings.TrimSpace(url) + "/my.Numbers"

	t.Setenv("HOLONOMY_JWT", issuer.Token("RS256", nil))
	read := []string{"read", numbers, "--tls-ca", "cert.pem", "--format", "csv"}
	want(0, "n\n2\n3\n", "at most 2 rows", append(read, "--where", "n > 1")...)
	want(0, "n\n1\n", "", append(read, "--limit", "1", "--columns", "n", "--role", "analyst", "--purpose", "p")...)
	want(0, "n\n", "", append(read, "--where", "n > 9")...)
	want(2, "", `no column "m"`, append(read, "--columns", "m")...)
	want(2, "", "no column", append(read, "--columns", os.Getenv("HOLONOMY_JWT"))...)
	want(4, "", `role "admin"`, append(read, "--role", "admin")...)
	want(2, "", "is not trusted: x509: certificate signed by unknown authority", "read", numbers)
	want(1, "", "check the URL's scheme", "read", strings.Replace(numbers, "grpc+tls", "grpc", 1))
	t.Setenv("HOLONOMY_JWT", issuer.BadTokens()["expired"])
	want(4, "", "has expired", append(read, "-o", "out.csv")...)
	if _, err := os.Stat("out.csv"); err == nil {
		t.Error("a refused read made its output")
	}

	must(t, serve.Process.Signal(syscall.SIGTERM))
	if err := serve.Wait(); err != nil {
		t.Errorf("got %v and %q", err, log)
	}

	verify, said := holonomyCommand(t, "audit", "verify")
	if err := verify.Run(); err != nil || !strings.Contains(said.String(), "in 1 chain") {
		t.Errorf("got %v and %q", err, said)
	}
	list, _ := holonomyCommand(t, "audit", "log", "--json")
	trail, err := list.Output()
	if err != nil || strings.Count(string(trail), `"n": "clear"`) != 3 || strings.Contains(string(trail), "eyJ") {
		t.Errorf("got %v and %s", err, trail)
	}
}
