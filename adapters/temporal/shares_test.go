package temporal

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/workflow"

	"github.com/holonomy-go/holonomy"
	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/app/batch"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/policy"
	"github.com/holonomy-go/holonomy/internal/remedy"
	"github.com/holonomy-go/holonomy/ports"
)

const lakeFiles = 12

func usersWith(emailTags string) *contract.Contract {
	return must(contract.Parse([]byte(`{"name": "users", "columns": [{"name": "id", "type": "int64"},
		{"name": "email", "type": "string", "tags": [` + emailTags + `]}]}`)))
}

// loadLake has a job write plaintext files to lake/, of which each has MARKER in a row, and bad rows to bad/.
func loadLake(t *testing.T) (engine *app.Engine, dir string) {
	t.Helper()
	dir = t.TempDir()
	for n := range lakeFiles {
		text := fmt.Sprintf("id,email\n%d,MARKER\n%d,b@x\n", n, n)
		if n == 0 {
			text += "x,MARKER\n"
		}
		if err := os.WriteFile(filepath.Join(dir, fmt.Sprint(n, ".csv")), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	engine = must(holonomy.Open(t.Context()))
	t.Cleanup(func() { _ = engine.Close() })
	job := batch.Job{
		Name: "users", Dir: dir, Source: "*.csv", Target: "lake/", Quarantine: "bad/", MaxInvalid: 0.5,
		Contract: usersWith(""),
	}
	if _, _, err := execute(t, must(newActivities(engine, []string{dir})), job); err != nil {
		t.Fatal(err)
	}
	return engine, dir
}

func rewrite(a *activities, workflowName string, input any) (*app.RewriteReport, error) {
	env := newSuite().NewTestWorkflowEnvironment()
	env.SetTestTimeout(time.Minute)
	a.register(env)
	env.RegisterWorkflowWithOptions(holder(nil), workflow.RegisterOptions{Name: holderName})
	env.ExecuteWorkflow(workflowName, input)
	return concludeAs[app.RewriteReport](env.GetWorkflowResult)
}

func TestTheSharesOfAnEncryptionAddUp(t *testing.T) {
	engine, dir := loadLake(t)
	a := must(newActivities(engine, []string{dir}))
	opts := app.EncryptOptions{Contract: usersWith(`"pii"`)}
	input := encryptRun{division{Shares: 3}, name(dir + "/lake/"), opts}
	report, err := rewrite(a, encryptName, input)
	if err != nil || report.FilesRewritten+report.FilesUnchanged != lakeFiles+1 || report.FilesRewritten < lakeFiles {
		t.Fatalf("got %+v and %v", report, err)
	}
	if _, err := engine.Verify(t.Context(), dir+"/lake/", app.VerifyOptions{Contract: opts.Contract}); err != nil {
		t.Error(err)
	}

	damaged := report.Rewritten[len(report.Rewritten)-1].URI
	if err := os.Truncate(must(ports.ParseLocation(damaged, "")).FilePath(), 20); err != nil {
		t.Fatal(err)
	}
	report, err = rewrite(a, encryptName, input)
	if !errors.Is(err, ports.ErrCorrupt) || report.FilesFailed != 1 || report.Failed[0].URI != damaged {
		t.Fatalf("got %+v and %v, want one damaged file", report, err)
	}
	if report.FilesRewritten != 0 || report.FilesUnchanged != lakeFiles {
		t.Errorf("got %+v, want the others left alone", report)
	}
}

func eraseIn(a *activities, uri string, opts app.EraseOptions) (*app.RewriteReport, error) {
	a.fetch = func(context.Context, string) ([]byte, error) { return encodeErasure(uri, opts) }
	return rewrite(a, eraseName, eraseRun{division{Shares: 3}, "holder"})
}

func TestTheSharesOfAnErasureAddUp(t *testing.T) {
	engine, dir := loadLake(t)
	a := must(newActivities(engine, []string{dir}))
	for _, want := range []int64{lakeFiles + 1, 0} {
		report, err := eraseIn(a, dir+"/lake/", app.EraseOptions{Where: "email = 'MARKER'"})
		if err != nil || report.RowsErased != want || len(report.Rewritten) != int(want) {
			t.Fatalf("got %+v and %v, want %d rows from as many files", report, err, want)
		}
		text := string(must(json.Marshal(report)))
		if strings.Contains(text, "MARKER") || strings.Count(text, "a later load can bring the rows back") != 1 {
			t.Errorf("the report has a value, or not one warning of the sources: %s", text)
		}
	}
	for _, where := range []string{"id = 'MARKER'", "email = 'MARKER", "email = MARKER@x", "email 'MARKER'"} {
		report, err := eraseIn(a, dir+"/lake/", app.EraseOptions{Where: where})
		if report != nil || !errors.Is(err, ports.ErrInvalid) || strings.Contains(err.Error(), "MARKER") {
			t.Errorf("%s: got %+v and %v, want a refusal with no value", where, report, err)
		}
	}
}

func TestAWorkerRewritesOnlyWhatItAllows(t *testing.T) {
	engine, dir := loadLake(t)
	for allowed, refused := range map[string]string{"/bad": "/lake", "/lake": "/bad"} {
		a := must(newActivities(engine, []string{dir + allowed}))
		report, err := eraseIn(a, dir+"/lake/", app.EraseOptions{Column: "email", Values: []string{"MARKER"}})
		if !errors.Is(err, ports.ErrInvalid) || !slices.Contains(remedy.Of(err).List(), remedy.AllowDir) {
			t.Errorf("with only %s allowed: got %v", allowed, err)
		}
		text := fmt.Sprint(report, err)
		if !strings.Contains(text, dir+refused) || (report != nil && report.RowsErased > 0) {
			t.Errorf("with only %s allowed: got %s", allowed, text)
		}
	}
}

func TestTheLastShareWaitsAndALostOneIsSaid(t *testing.T) {
	env := newSuite().NewTestWorkflowEnvironment()
	env.RegisterWorkflowWithOptions(runEncrypt, workflow.RegisterOptions{Name: encryptName})
	ended := make(chan int, 3)
	work := func(ctx context.Context, _ encryptRun, s share) (shareResult, error) {
		return attendShare(ctx, s, func() (*app.RewriteReport, error) {
			if s.Index == 2 && len(ended) != 2 {
				t.Error("the last share began before the others had ended")
			}
			ended <- s.Index
			if s.Index == 1 {
				return nil, ports.Errorf(ports.ErrDenied, "no key\nMARKER")
			}
			return &app.RewriteReport{
				Rewritten: make([]app.RewrittenFile, 2*maxListed), FilesRewritten: 2 * maxListed,
				Failed: []app.FailedFile{{URI: "s3://lake/", Error: "a partition\nMARKER"}}, FilesFailed: 1,
			}, app.ErrFindings
		})
	}
	env.RegisterActivityWithOptions(work, activity.RegisterOptions{Name: encryptShareName})
	env.ExecuteWorkflow(encryptName, encryptRun{Division: division{Shares: 3}})
	report, err := concludeAs[app.RewriteReport](env.GetWorkflowResult)
	if !errors.Is(err, ports.ErrDenied) || !strings.Contains(err.Error(), "lacks a part of the files: no key") {
		t.Fatalf("got %v", err)
	}
	if report.FilesRewritten != 4*maxListed || len(report.Rewritten) != maxListed || report.FilesFailed != 1 {
		t.Errorf("got %d files, %d listed, %d failed", report.FilesRewritten, len(report.Rewritten), report.FilesFailed)
	}
	if text := fmt.Sprint(report.Failed, err); strings.Contains(text, "MARKER") {
		t.Errorf("a second line is in the history: %s", text)
	}
}

func TestWhatWorkersWouldNotHonourIsNotSubmitted(t *testing.T) {
	for cause, opts := range map[string]app.EraseOptions{
		"own policy":   {RewriteOptions: app.RewriteOptions{Policy: &policy.Policy{}}},
		"1 to 64":      {RewriteOptions: app.RewriteOptions{Shares: 65}},
		"own identity": {Token: "t"},
	} {
		_, err := Erase(t.Context(), nil, "s3://lake/", opts, SubmitOptions{})
		if !errors.Is(err, ports.ErrInvalid) || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
	_, err := Encrypt(t.Context(), nil, "s3://user:secret@lake/", app.EncryptOptions{}, SubmitOptions{})
	if !errors.Is(err, ports.ErrInvalid) {
		t.Errorf("got %v for a location with a credential", err)
	}
}

// A relay reaches a holder that the test environment runs, and keeps its answers.
type relay struct {
	signal func(name string, arg any)
	query  func(name string, args ...any) (converter.EncodedValue, error)
	seen   []byte
}

func (r *relay) SignalWorkflow(_ context.Context, _, _, name string, arg any) error {
	r.signal(name, arg)
	return nil
}

func (r *relay) QueryWorkflow(_ context.Context, _, _, name string, args ...any) (converter.EncodedValue, error) {
	answer, err := r.query(name, args...)
	if err != nil {
		return nil, err
	}
	var p secretPage
	err = answer.Get(&p)
	r.seen = append(r.seen, p.Sealed...)
	return answer, err
}

func TestASecretGoesSealedAndOnlyToWhoSignals(t *testing.T) {
	for _, size := range []int{8, secretPageBytes, 2*secretPageBytes + 8} {
		secret := bytes.Repeat([]byte("a MARKER"), size/8)
		env := newSuite().NewTestWorkflowEnvironment()
		env.RegisterWorkflowWithOptions(holder(secret), workflow.RegisterOptions{Name: holderName})
		// The environment delivers a signal only between callbacks.
		signalled, delivered := make(chan any), make(chan bool)
		worker := &relay{query: env.QueryWorkflow, signal: func(_ string, key any) {
			signalled <- key
			<-delivered
		}}
		var got []byte
		fetched := make(chan error)
		go func() {
			var err error
			got, err = fetchSecret(t.Context(), worker, "holder")
			fetched <- err
		}()
		env.RegisterDelayedCallback(func() { env.SignalWorkflow(keySignal, <-signalled) }, time.Second)
		env.RegisterDelayedCallback(func() {
			close(delivered)
			if err := <-fetched; err != nil {
				t.Error(err)
			}
			reader := &relay{query: env.QueryWorkflow, signal: func(string, any) {}}
			if _, err := fetchSecret(t.Context(), reader, "holder"); err == nil {
				t.Error("a query alone got the secret")
			}
		}, time.Minute)
		env.SetWorkflowRunTimeout(time.Hour)
		env.ExecuteWorkflow(holderName)
		if !bytes.Equal(got, secret) || bytes.Contains(worker.seen, []byte("MARKER")) {
			t.Errorf("of %d bytes, %d arrived, or they were not sealed", size, len(got))
		}
	}
}
