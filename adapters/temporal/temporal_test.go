package temporal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/log"
	sdk "go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/workflow"

	"github.com/holonomy-go/holonomy"
	"github.com/holonomy-go/holonomy/app/batch"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/internal/remedy"
	"github.com/holonomy-go/holonomy/internal/testenv"
	"github.com/holonomy-go/holonomy/ports"
)

func TestMain(m *testing.M) { os.Exit(testenv.Run(m)) }

var remote = batch.Job{Name: "orders", Source: "s3://landing/", Target: "s3://lake/orders/"}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newSuite() *testsuite.WorkflowTestSuite {
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(log.NewStructuredLogger(slog.New(slog.DiscardHandler)))
	return &suite
}

// execute follows a run through every continue-as-new, and returns how many pages it took.
func execute(t *testing.T, a *activities, jobs ...batch.Job) (summary *Summary, pages int, err error) {
	t.Helper()
	for r := (run{Jobs: jobs}); ; {
		env := newSuite().NewTestWorkflowEnvironment()
		env.SetTestTimeout(time.Minute)
		a.register(env)
		env.ExecuteWorkflow(runName, r)
		pages++
		next, ok := errors.AsType[*workflow.ContinueAsNewError](env.GetWorkflowError())
		if !ok {
			summary, err = conclude(env.GetWorkflowResult)
			return summary, pages, err
		}
		r = run{}
		if err := converter.GetDefaultDataConverter().FromPayloads(next.Input, &r); err != nil {
			t.Fatal(err)
		}
	}
}

func fake(sources []string, load func(source string) error) *activities {
	return &activities{
		plan: func(context.Context, batch.Job) ([]string, error) { return sources, nil },
		load: func(_ context.Context, _ batch.Job, source string) (batch.Outcome, error) {
			return batch.Outcome{Status: batch.Loaded, RowsRead: 3, RowsWritten: 2, RowsQuarantined: 1}, load(source)
		},
	}
}

func numbered(n int, padding string) (sources []string) {
	for i := range n {
		sources = append(sources, fmt.Sprintf("s3://landing/%s%06d.csv", padding, i))
	}
	return sources
}

func TestAJobIsLoadedOnceAndItsErrorsHoldNoValue(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{"a.csv": "id,email\n1,a@x\n2,b@x\n", "b.csv": "id,email,MARKER\n1,a@x,1\n", "c.csv": "id,email\n3,c@x\nMARKER,d@x\n", "d.csv": "MARKER,MARKER\n"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	engine := must(holonomy.Open(t.Context()))
	t.Cleanup(func() { _ = engine.Close() })
	job := batch.Job{
		Name: "users", Dir: dir, Source: "*.csv", Target: "lake/", Quarantine: "bad/", MaxInvalid: 0.5,
		Contract: must(contract.Parse([]byte(`{"name": "users", "columns": [{"name": "id", "type": "int64"}, {"name": "email", "type": "string", "tags": ["pii"]}]}`))),
	}
	for _, want := range []batch.Totals{{Job: "users", Loaded: 2, Failed: 2, RowsRead: 4, RowsWritten: 3, RowsQuarantined: 1}, {Job: "users", Skipped: 2, Failed: 2}} {
		summary, _, err := execute(t, must(newActivities(engine, []string{dir})), job)
		if _, ok := errors.AsType[*contract.ViolationError](err); !ok || err.Error() != "2 of 4 sources failed" {
			t.Fatalf("got %v, want a violation", err)
		}
		if diff := cmp.Diff([]batch.Totals{want}, summary.Jobs); diff != "" {
			t.Error(diff)
		}
		if text := string(must(json.Marshal(summary))); strings.Contains(text, "MARKER") || !strings.Contains(text, "not in the contract") {
			t.Errorf("the summary has a value, or lacks the cause: %s", text)
		}
	}
}

func TestOnlyWhatCanPassIsRetried(t *testing.T) {
	for _, c := range []struct {
		err      error
		attempts int32
	}{
		{&contract.ViolationError{}, 1},
		{batch.ErrSourceChanged, 1},
		{ports.ErrDenied, 1},
		{ports.ErrInvalid, 1},
		{ports.ErrCorrupt, 1},
		{ports.ErrNotFound, 1},
		{errors.New("unknown"), 1},
		{errors.Join(ports.ErrUnavailable, ports.ErrDenied), 1},
		{ports.ErrUnavailable, 3},
		{ports.ErrThrottled, 3},
		{ports.ErrChanged, 3},
		{context.DeadlineExceeded, 3},
	} {
		var attempts atomic.Int32
		_, _, err := execute(t, fake(numbered(1, ""), func(string) error {
			if attempts.Add(1) == 3 {
				return nil
			}
			return fmt.Errorf("loading: %w", c.err)
		}), remote)
		if attempts.Load() != c.attempts || (err == nil) != (c.attempts == 3) {
			t.Errorf("%v: got %d attempts and %v, want %d", c.err, attempts.Load(), err, c.attempts)
		}
	}
	summary, _, err := execute(t, fake(numbered(1, ""), func(string) error { return ports.ErrUnavailable }), remote)
	if !errors.Is(err, ports.ErrUnavailable) || summary.Jobs[0].Failed != 1 {
		t.Errorf("an outage that lasts: got %+v and %v", summary, err)
	}
}

func TestAnErrorKeepsItsKindAndOneShortLine(t *testing.T) {
	for _, k := range kinds {
		name, text := describe(forHistory(ports.Errorf(k.err, "\xff%s\nstderr", strings.Repeat("é", maxText))))
		if name != k.name || len(text) > maxText || !k.has(restore(name, text)) {
			t.Errorf("%s came back as %s, with %d bytes", k.name, name, len(text))
		}
	}
	if _, text := describe(forHistory(errors.New("the plugin died\nits stderr"))); text != "the plugin died" {
		t.Errorf("got %q", text)
	}
}

func TestRemediesReachWhoeverSubmits(t *testing.T) {
	job := batch.Job{Name: "a", Source: "s3://in/*", Target: "s3://out/"}
	report := &contract.ViolationError{Violations: []contract.Violation{
		{Column: "a", Remedies: remedy.Set(remedy.DateFormat)}, {Column: "b", Remedies: remedy.Set(remedy.NullWord)},
	}}
	summary, _, _ := execute(t, fake([]string{"s3://in/a"}, func(string) error { return report }), job)
	if got := summary.Failures[0].Remedies; got != "date_format null_word" {
		t.Errorf("a source has the remedies %q", got)
	}

	job.Source = filepath.Join(t.TempDir(), "a.csv")
	summary, _, err := execute(t, fake(nil, nil), job)
	if summary != nil || remedy.Of(err) != remedy.Set(remedy.AllowDir) {
		t.Errorf("got %v, and %v with the remedies %q", summary, err, remedy.Of(err))
	}
}

func TestPagesCoverEverySourceOnce(t *testing.T) {
	sources := numbered(pageSources+150, "\xff\"é\\")
	var mu sync.Mutex
	var seen []string
	a := fake(sources, func(source string) error {
		mu.Lock()
		defer mu.Unlock()
		if seen = append(seen, source); source >= sources[pageSources-50] {
			return ports.Errorf(ports.ErrDenied, "no")
		}
		return nil
	})
	plan, listings := a.plan, 0
	a.plan = func(ctx context.Context, job batch.Job) ([]string, error) { listings++; return plan(ctx, job) }
	summary, pages, err := execute(t, a, remote)
	if slices.Sort(seen); !slices.Equal(seen, sources) || pages != 2 || listings != 1 {
		t.Errorf("got %d loads of %d sources, %d pages and %d listings", len(seen), len(sources), pages, listings)
	}
	if !errors.Is(err, ports.ErrDenied) || summary.Jobs[0] != (batch.Totals{Job: "orders", Loaded: 950, Failed: 200, RowsRead: 2850, RowsWritten: 1900, RowsQuarantined: 950}) {
		t.Errorf("got %+v and %v", summary.Jobs, err)
	}
	if len(summary.Failures) != maxFailures || !strings.HasSuffix(summary.Failures[0].Source, "000950.csv") {
		t.Errorf("got %d failures, from %+v", len(summary.Failures), summary.Failures[0])
	}
}

func TestPagesAreBounded(t *testing.T) {
	for _, c := range []struct{ sources, nameBytes, jobBytes int }{{100_000, 30, 600}, {10_000, 1000, 600}, {1000, 30, maxJobBytes}} {
		sources, after, total := numbered(c.sources, strings.Repeat("x", c.nameBytes)), "", 0
		for more := true; more; {
			p := cut(sources, after, c.jobBytes)
			n, size := len(p.Sources), encodedSize(p)
			if n > pageSources || size > 300<<10 || n*c.jobBytes+2*size > 5<<20 || p.AtOnce*c.jobBytes+size > 3<<20 {
				t.Fatalf("%+v: a page has %d sources in %d bytes, %d at once", c, n, size, p.AtOnce)
			}
			after, more, total = string(p.Sources[n-1]), p.More, total+n
		}
		if total != c.sources {
			t.Errorf("%+v: got %d sources", c, total)
		}
	}
	large := remote
	large.Purpose = strings.Repeat("x", maxJobBytes)
	for _, jobs := range [][]batch.Job{nil, {large}} {
		if _, err := Submit(t.Context(), nil, jobs, SubmitOptions{}); !errors.Is(err, ports.ErrInvalid) {
			t.Errorf("submitting %d jobs: got %v", len(jobs), err)
		}
		if _, _, err := execute(t, fake(nil, nil), jobs...); !errors.Is(err, ports.ErrInvalid) {
			t.Errorf("running %d jobs: got %v", len(jobs), err)
		}
	}
}

func TestEveryJobIsPlannedFirst(t *testing.T) {
	var loads atomic.Int32
	a, second := fake(numbered(2, ""), func(string) error { loads.Add(1); return nil }), remote
	second.Name, second.Target = "second", "http://127.0.0.1/lake/"
	if summary, _, err := execute(t, a, remote, second); !errors.Is(err, ports.ErrInvalid) || !strings.Contains(err.Error(), `job "second"`) || summary != nil || loads.Load() > 0 {
		t.Errorf("got %+v, %v and %d loads", summary, err, loads.Load())
	}
	second.Target = "s3://lake/second/"
	if summary, _, err := execute(t, a, remote, second); err != nil || summary.Jobs[0].Loaded != 2 || summary.Jobs[1].Loaded != 2 {
		t.Errorf("got %+v and %v", summary, err)
	}
}

func TestAWorkerRefusesOtherHostsAndItsOwnFiles(t *testing.T) {
	dir := t.TempDir()
	a := fake(nil, func(string) error { return nil })
	a.dirs = must(newActivities(nil, []string{filepath.Join(dir, "shared")})).dirs
	env := newSuite().NewTestActivityEnvironment()
	env.RegisterActivityWithOptions(a.loadSource, activity.RegisterOptions{Name: loadName})
	for uri, allowed := range map[string]bool{
		"r2://lake/a": true, "shared": true, "shared/a/*.csv": true,
		"http://127.0.0.1/lake/a": false, "HTTPS://127.0.0.1/lake/a": false,
		"keyring": false, "shared2/a": false, "shared/../keyring": false, "file://" + filepath.ToSlash(dir) + "/shared/%2e%2e/keyring": false,
	} {
		for i := range 3 {
			job := remote
			job.Dir, *[]*string{&job.Source, &job.Target, &job.Quarantine}[i] = dir, uri
			_, err := env.ExecuteActivity(loadName, job, name(job.Source))
			failure, _ := errors.AsType[*sdk.ApplicationError](err)
			if (err == nil) != allowed || err != nil && failure.Type() != "invalid" {
				t.Errorf("%s in place %d: got %v", uri, i, err)
			}
		}
	}
}

func TestALongLoadSendsHeartbeats(t *testing.T) {
	beat := make(chan struct{})
	env := newSuite().NewTestWorkflowEnvironment()
	env.SetTestTimeout(time.Minute)
	once := sync.OnceFunc(func() { close(beat) })
	env.SetOnActivityHeartbeatListener(func(*activity.Info, converter.EncodedValues) { once() })
	fake(numbered(1, ""), func(string) error { <-beat; return nil }).register(env)
	env.ExecuteWorkflow(runName, run{Jobs: []batch.Job{remote}, HeartbeatTimeout: 2 * time.Second})
	if err := env.GetWorkflowError(); err != nil {
		t.Fatal(err)
	}
}
