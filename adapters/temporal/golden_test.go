package temporal

import (
	"encoding/json"
	"log/slog"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
)

// A replayingWorker takes a worker's workflows under their real names. A replay runs no activity.
type replayingWorker struct{ worker.WorkflowReplayer }

func (replayingWorker) RegisterActivityWithOptions(any, activity.RegisterOptions) {}

// A real server recorded these histories. Never rewrite one.
func TestReleasedHistoriesReplay(t *testing.T) {
	replayer := replayingWorker{worker.NewWorkflowReplayer()}
	new(activities).register(replayer)
	logger := log.NewStructuredLogger(slog.New(slog.DiscardHandler))
	for name, what := range map[string]string{
		"run1.json":     "the first release's run, which loaded two sources and failed a third",
		"run2.json":     "a run that renames a column",
		"encrypt1.json": "an encryption in two shares",
		"erase1.json":   "an erasure in two shares",
	} {
		if err := replayer.ReplayWorkflowHistoryFromJSONFile(logger, "testdata/"+name); err != nil {
			t.Errorf("%s, %s: %v", name, what, err)
		}
	}
}

// A worker must understand the submitter of an earlier release. The file has
// what that answered, and the key that was signalled to it. Never rewrite it.
func TestAReleasedSubmittersErasureOpens(t *testing.T) {
	var golden struct {
		Signal, Query string
		Key           []byte
		Page          secretPage
	}
	if err := json.Unmarshal(must(os.ReadFile("testdata/handover1.json")), &golden); err != nil {
		t.Fatal(err)
	}
	if golden.Signal != keySignal || golden.Query != pageQuery {
		t.Errorf("the submitter listens for %q and %q", golden.Signal, golden.Query)
	}
	secret := must(golden.Page.open(must(kem.NewPrivateKey(golden.Key)), 0))
	want := erasure{
		URI: "s3://lake/orders/", Where: "id = 7", Column: "email", Values: []string{"a@example.com", "\xff"},
		Suppress: true, DryRun: true, Purpose: "request", UserContext: "officer", Role: "owner",
	}
	if diff := cmp.Diff(want, must(decodeErasure(secret))); diff != "" {
		t.Error(diff)
	}
}
