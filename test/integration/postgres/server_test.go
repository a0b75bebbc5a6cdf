//go:build integration && linux

// Package postgres_test loads what a real PostgreSQL's COPY writes.
// test/integration/run puts the server's programs and the command on the PATH.
package postgres_test

import (
	"bytes"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/holonomy-go/holonomy/internal/testenv"
)

func TestMain(m *testing.M) { os.Exit(testenv.Run(m)) }

// A server is a PostgreSQL on a loopback port, which lasts as long as its test.
type server struct {
	bin, dir, port string
	owner          *syscall.Credential // nil unless the test runs as root, which PostgreSQL refuses to be
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func output(t *testing.T, command *exec.Cmd) []byte {
	t.Helper()
	var stderr bytes.Buffer
	command.Stderr = &stderr
	out, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, &stderr)
	}
	return out
}

func startServer(t *testing.T) *server {
	program, err := exec.LookPath("postgres")
	if err != nil {
		t.Fatal("postgres is not on the PATH; run test/integration/run postgres")
	}
	dir, err := os.MkdirTemp("", "holonomy-postgres") //nolint:usetesting // no other user can enter t.TempDir
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	s := &server{bin: filepath.Dir(program), dir: dir, port: freePort(t)}
	if os.Geteuid() == 0 {
		s.handToNobody(t)
	}
	output(t, s.command("initdb", "--no-sync", "--auth=trust", "-U", "test", "-E", "UTF8", "--locale=C", "data"))

	var log bytes.Buffer
	running := s.command("postgres", "-D", "data", "-h", "127.0.0.1", "-p", s.port, "-k", "", "-F")
	running.Stderr = &log
	must(t, running.Start())
	t.Cleanup(func() {
		_ = running.Process.Signal(syscall.SIGINT)
		_ = running.Wait()
		if t.Failed() {
			t.Log(&log)
		}
	})
	deadline := time.Now().Add(time.Minute)
	for s.command("pg_isready", "-h", "127.0.0.1", "-p", s.port, "-U", "test", "-d", "postgres").Run() != nil {
		if time.Now().After(deadline) {
			t.Fatal("PostgreSQL did not start")
		}
		time.Sleep(50 * time.Millisecond)
	}
	return s
}

func (s *server) handToNobody(t *testing.T) {
	nobody, err := user.Lookup("nobody")
	must(t, err)
	uid, err := strconv.Atoi(nobody.Uid)
	must(t, err)
	gid, err := strconv.Atoi(nobody.Gid)
	must(t, err)
	must(t, os.Chown(s.dir, uid, gid))
	s.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	if err := s.command("postgres", "--version").Run(); err != nil {
		t.Fatalf("the user nobody cannot run the programs in %s: %v; run test/integration/run postgres", s.bin, err)
	}
}

func freePort(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, listener.Close())
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

// command has an environment of its own, so that no PG variable of the user's counts.
func (s *server) command(name string, args ...string) *exec.Cmd {
	command := exec.Command(filepath.Join(s.bin, name), args...)
	command.Dir = s.dir
	command.Env = []string{"HOME=" + s.dir, "PATH=/usr/bin:/bin", "PGCLIENTENCODING=UTF8"}
	command.SysProcAttr = &syscall.SysProcAttr{Credential: s.owner, Pdeathsig: syscall.SIGKILL}
	return command
}

// run returns what some statements print.
func (s *server) run(t *testing.T, sql string) []byte {
	t.Helper()
	psql := s.command("psql", "-X", "-q", "-v", "ON_ERROR_STOP=1", "-h", "127.0.0.1", "-p", s.port, "postgres", "test")
	psql.Stdin = strings.NewReader(sql)
	return output(t, psql)
}
