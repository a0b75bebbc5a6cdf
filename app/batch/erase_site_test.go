package batch_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/holonomy-go/holonomy/adapters/audit"
	"github.com/holonomy-go/holonomy/adapters/storage/file"
	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/ports"
)

const (
	// ann is the person who is erased. She sorts first, so that statistics would show her.
	ann          = "aa-marker@example.org"
	annsFilter   = "email = '" + ann + "'"
	erasedSecret = "0123456789abcdef"
)

// An erasureSite has a job with the columns id, k and email, and keeps all that its Engine says.
type erasureSite struct {
	*site
	said *transcript
}

// A transcript has audit records, warnings, reports and errors.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *transcript) has(text string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.Contains(t.text.String(), text)
}

// The kinds of target, by a job's Table.
var erasureTargets = map[string]string{"a directory": "", "a table": "delta"}

func inEachTarget(t *testing.T, test func(s erasureSite)) {
	for name, table := range erasureTargets {
		t.Run(name, func(t *testing.T) { test(newErasureSite(t, table)) })
	}
}

func newErasureSite(t *testing.T, table string) erasureSite {
	s := newTableSite(t)
	s.setUpForErasure(table)
	return s.forErasure()
}

func (s *site) setUpForErasure(table string) {
	s.job.Table = table
	s.job.MaxInvalid = 1
	s.job.Source = "in/*"
	s.setColumns(`{"name": "email", "type": "string", "tags": ["pii"]}`)
}

// forErasure returns the site as a process has it that knows the hash secret.
func (s *site) forErasure() erasureSite { return s.withSecret(erasedSecret) }

func (s *site) withSecret(secret string) erasureSite {
	store := s.ObjectStore
	if intercepted, ok := store.(interceptedStore); ok {
		store = interceptedReplacer{intercepted}
	}
	said := &transcript{}
	engine := must(app.New(app.Config{
		KMS: s.KMS, KeyID: "default", Stores: map[string]ports.ObjectStore{"file": store}, HashSecret: []byte(secret),
		Audit: audit.NewStream(said), Logger: slog.New(slog.NewTextHandler(said, nil)),
	}))
	s.Cleanup(func() { _ = engine.Close() })
	return erasureSite{&site{T: s.T, ObjectStore: s.ObjectStore, KMS: s.KMS, engine: engine, job: s.job}, said}
}

type interceptedReplacer struct{ interceptedStore }

func (s interceptedReplacer) CreateReplacement(
	ctx context.Context, at ports.Location, version string,
) (ports.Upload, error) {
	upload, err := file.New().CreateReplacement(ctx, at, version)
	return interceptedUpload{upload, s.interceptedStore, at}, err
}

// before returns a process in which something happens just before its first call that isChosen.
func (s erasureSite) before(isChosen func(storeCall) bool, meanwhile func()) erasureSite {
	var once sync.Once
	return s.intercepted(func(call storeCall, do func() error) error {
		if isChosen(call) {
			once.Do(meanwhile)
		}
		return do()
	}).forErasure()
}

// dyingAt returns a process whose first call that isChosen fails, as does every later one.
func (s erasureSite) dyingAt(isChosen func(storeCall) bool) erasureSite {
	var mu sync.Mutex
	isDead := false
	return s.intercepted(func(call storeCall, do func() error) error {
		mu.Lock()
		defer mu.Unlock()
		isDead = isDead || isChosen(call)
		if isDead {
			return errDead
		}
		return do()
	}).forErasure()
}

func callOf(method, inPath string) func(storeCall) bool {
	return func(call storeCall) bool { return call.method == method && strings.Contains(call.at.Path, inPath) }
}

// deliver makes a source, in whose rows ANN stands for her address.
func (s erasureSite) deliver(name string, rows ...string) {
	if strings.HasSuffix(name, ".csv") {
		rows = append([]string{"id,k,email"}, rows...)
	}
	text := strings.ReplaceAll(strings.Join(rows, "\n")+"\n", "ANN", ann)
	s.ok(os.MkdirAll(s.path("in"), 0o700))
	s.ok(os.WriteFile(s.path("in/"+name), []byte(text), 0o600))
}

// loadPeople leaves ann with the ids 1 and 4, and in two bad rows.
func (s erasureSite) loadPeople() {
	s.deliver("a.csv", "1,x,ANN", "2,x,bob@example.org", "3,x,", "8,x,ANN,extra", ",x,ANN", ",x,cy@example.org")
	s.deliver("b.csv", "4,y,ANN", "5,x,jo"+ann)
	s.runs("loaded 3+3;loaded 2+0;")
}

func (s erasureSite) erase(opts app.EraseOptions) (*app.RewriteReport, error) {
	report, err := s.engine.Erase(s.Context(), s.path("out"), opts)
	_, _ = fmt.Fprintf(s.said, "%s %v\n", must(json.Marshal(report)), err)
	return report, err
}

func (s erasureSite) erases(opts app.EraseOptions, rows int64) *app.RewriteReport {
	s.Helper()
	report, err := s.erase(opts)
	if err != nil || report.RowsErased != rows {
		s.Fatalf("got %+v and %v, want %d rows erased", report, err, rows)
	}
	return report
}

// stored returns every file of the target and the quarantine.
func (s erasureSite) stored() map[string]string {
	files := map[string]string{}
	s.ok(fs.WalkDir(os.DirFS(s.job.Dir), ".", func(name string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() && !strings.HasPrefix(name, "in/") {
			files[name] = string(must(os.ReadFile(s.path(name))))
		}
		return err
	}))
	return files
}

// holders returns the files that show ann to someone with every key. It fails if a file is half done.
func (s erasureSite) holders() (names []string) {
	s.Helper()
	for name, content := range s.stored() {
		if strings.HasPrefix(content, "PAR") {
			content += s.decoded(name, content)
		}
		if strings.Contains(strings.ReplaceAll(content, "joaa-marker", ""), "aa-marker") {
			names = append(names, name)
		}
	}
	return names
}

// decoded reads a copy, since a file that is hidden or inside a table is not read by itself.
func (s erasureSite) decoded(name, content string) string {
	s.Helper()
	copied := filepath.Join(s.job.Dir, "..", "copy.parquet")
	s.ok(os.WriteFile(copied, []byte(content), 0o600))
	rows, err := s.engine.Read(s.Context(), copied, app.ReadOptions{})
	if err != nil {
		s.Fatalf("%s: %v", name, err)
	}
	defer rows.Release()
	var text strings.Builder
	for rows.Next() {
		s.ok(array.RecordToJSON(rows.RecordBatch(), &text))
	}
	s.ok(rows.Err())
	return text.String()
}

func (s erasureSite) hasForgottenAnn() {
	s.Helper()
	if names := s.holders(); names != nil {
		s.Errorf("she is still in %q", names)
	}
	if s.said.has("aa-marker") {
		s.Errorf("she is named in\n%s", &s.said.text)
	}
}

// badLines returns the lines that the quarantine's rows had in their sources, in order, as "2 3".
func (s erasureSite) badLines() string {
	return strings.NewReplacer(`{"_line":`, "", "}", "").Replace(strings.Join(s.rows("bad", "_line"), " "))
}

func (s erasureSite) isLeftWith(ids, badLines string) {
	s.Helper()
	if s.ids("out") != ids || s.badLines() != badLines {
		s.Errorf("the target has the ids [%s] and the quarantine the lines [%s], want [%s] and [%s]",
			s.ids("out"), s.badLines(), ids, badLines)
	}
}
