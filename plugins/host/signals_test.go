//go:build unix

package host_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/holonomy-go/holonomy/internal/remedy"
	"github.com/holonomy-go/holonomy/ports"
)

func entries(dir string) int { return len(must(os.ReadDir(dir))) }

func TestAnUploadDiesWithItsPlugin(t *testing.T) {
	for signal, says := range map[syscall.Signal]string{syscall.SIGKILL: "crashed", syscall.SIGTERM: "", syscall.SIGSTOP: "stopped answering"} {
		t.Run(signal.String(), func(t *testing.T) {
			dir := t.TempDir()
			opts := options("plugin", dir)
			opts.Timeout = 6 * time.Second
			p, at := open(t, opts), location(filepath.Join(dir, "f"))
			upload := must(p.Storage().Create(t.Context(), at, ports.CreateOptions{}))
			if err := syscall.Kill(must(strconv.Atoi(must(order(t.Context(), p, "pid")))), signal); err != nil {
				t.Fatal(err)
			}
			var err error
			for err == nil {
				_, err = upload.Write(make([]byte, 1<<20))
				time.Sleep(time.Millisecond)
			}
			expectError(t, err, ports.ErrUnavailable, says)
			if abortErr := upload.Abort(); signal != syscall.SIGTERM {
				expectError(t, abortErr, ports.ErrUnavailable, "a sweep clears it")
				if got := remedy.Of(abortErr); got != remedy.Set(remedy.Sweep) {
					t.Errorf("got the remedies %q", got)
				}
			} else if abortErr != nil || entries(dir) != 0 {
				t.Errorf("got %v, with %d files left", abortErr, entries(dir))
			}
			if _, statErr := os.Stat(at.FilePath()); upload.Commit() == nil || statErr == nil {
				t.Error("the upload went on")
			}
		})
	}
}

func TestAPluginOutlivesNoHost(t *testing.T) {
	dir := t.TempDir()
	cmd := exec.Command(must(os.Executable()), dir)
	cmd.Env, cmd.Stdin = append(os.Environ(), "TEST_ROLE=host"), strings.NewReader("rows for the host")
	stdout := must(cmd.StdoutPipe())
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	var pid int
	var eaten string
	if _, err := fmt.Fscanf(stdout, "%d %q\n", &pid, &eaten); err != nil || eaten != "" || entries(dir) != 1 {
		t.Errorf("got %v; the plugin read %q, and there are %d files", err, eaten, entries(dir))
	}
	_ = cmd.Process.Kill()
	_ = cmd.Wait()
	// With nobody to reap it, it may linger as a zombie.
	alive := func() bool {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		return syscall.Kill(pid, 0) == nil && !strings.Contains(string(stat), ") Z ")
	}
	for giveUp := time.Now().Add(time.Minute); alive() && time.Now().Before(giveUp); {
		time.Sleep(10 * time.Millisecond)
	}
	if alive() || entries(dir) != 0 {
		t.Errorf("alive: %t, with %d files left", alive(), entries(dir))
	}
}
