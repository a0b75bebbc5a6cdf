package temporal

import (
	"log/slog"
	"testing"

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
