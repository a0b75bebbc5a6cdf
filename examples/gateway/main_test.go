package main

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/holonomy-go/holonomy/internal/testenv"
)

func TestMain(m *testing.M) { os.Exit(testenv.Run(m)) }

// The guides' suite reads from the trial, as docs/guides/query.md does.
func TestTheTrialGivesATokenAndLeavesNothing(t *testing.T) {
	dir, scratch := t.TempDir(), t.TempDir()
	t.Setenv("TMPDIR", scratch)
	t.Chdir("../..")
	tokenFile := filepath.Join(dir, "trial.token")
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	ended := make(chan error, 1)
	go func() { ended <- run(ctx, "127.0.0.1:0", tokenFile) }()

	for token := []byte(nil); len(token) == 0; token, _ = os.ReadFile(tokenFile) {
		select {
		case err := <-ended:
			t.Fatalf("the trial ended before it gave a token: %v", err)
		case <-time.After(10 * time.Millisecond):
		}
	}
	stop()
	if err := <-ended; err != nil {
		t.Error(err)
	}
	for _, place := range []string{dir, scratch, os.Getenv("HOME")} {
		if left, _ := os.ReadDir(place); len(left) > 0 {
			t.Errorf("the trial left %v in %s", left, place)
		}
	}
}
