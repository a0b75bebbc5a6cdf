//go:build integration && unix

package storage_test

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/holonomy-go/holonomy/test/internal/proxy"
)

func (l *lake) file(name, text string) {
	l.Helper()
	l.ok(os.WriteFile(filepath.Join(l.dir, name), []byte(text), 0o600))
}

// job writes a job file, whose target is the directory notes.
func (l *lake) job(source, more string) string {
	l.file("notes.json", `{"name": "notes",
  "columns": [{"name": "id", "type": "int64"}, {"name": "text", "type": "string"}]}`)
	l.file("jobs.yaml", fmt.Sprintf(`jobs: [{name: notes, source: %q, target: %q, contract: notes.json,
  on_change: replace, compression: none, file_size: 1GiB, %s}]`, source, l.uri("notes/"), more))
	return "jobs.yaml"
}

func (l *lake) hasIDs(want string) {
	l.Helper()
	got := l.run(0, "read", l.uri("notes/"), "--columns", "id", "--format", "csv")
	if got = strings.Join(strings.Fields(got), " "); got != "id "+want {
		l.Errorf("got %.60s, want id %s", got, want)
	}
}

func TestAJobsLastMoveIsOvertakenByAReplacement(t *testing.T) {
	// A file of over 256 MiB is moved in parts.
	for kind, rows := range map[string]int{"PUT": 1, "complete": 2700} {
		t.Run(kind, func(t *testing.T) {
			l := newLake(t)
			t.Setenv("HOLONOMY_STORAGE_TIMEOUT", "5m")
			text, filler := bytes.NewBufferString("id,text\n"), strings.Repeat("x", 100_000)
			for i := range rows {
				fmt.Fprintf(text, "%d,%d%s\n", i, i, filler)
			}
			l.file("in.csv", text.String())
			job := l.job("in.csv", "")

			held, release, ended := make(chan struct{}), make(chan struct{}), make(chan error, 1)
			letGo := sync.OnceFunc(func() { close(release) })
			defer letGo()
			var once sync.Once
			l.proxy.SetRule(func(r *http.Request) proxy.Fault {
				first := false
				if proxy.KindOf(r) == kind && strings.HasSuffix(r.URL.Path, ".parquet") {
					once.Do(func() { first = true })
				}
				if first {
					close(held)
					<-release
				}
				return proxy.Pass
			})
			slow, output := l.command("run", job)
			go func() { ended <- slow.Run() }()
			select {
			case <-held:
			case err := <-ended:
				t.Fatalf("no move was held: %v\n%s", err, output)
			}
			l.file("in.csv", "id,text\n-1,new\n")
			l.run(0, "run", job)
			letGo()
			if err := <-ended; err != nil {
				t.Errorf("the slow run: %v\n%s", err, output)
			}
			l.hasIDs("-1")
			if report := l.run(0, "run", job, "--json"); !strings.Contains(report, `"skipped"`) {
				t.Errorf("the rerun gave %s", report)
			}
		})
	}
}

func TestAJobOnAStoreThatIgnoresConditions(t *testing.T) {
	l := newLake(t)
	// The header is signed, so it cannot be taken out. With its object gone, it has no effect.
	l.proxy.SetRule(func(r *http.Request) proxy.Fault {
		if r.Header.Get("If-None-Match") != "" {
			key := strings.TrimPrefix(r.URL.Path, "/lake/")
			must(server.Client.DeleteObject(r.Context(), &s3.DeleteObjectInput{Bucket: new("lake"), Key: &key}))
		}
		return proxy.Pass
	})
	l.file("in.csv", "id,text\n1,a\n")
	if output := l.run(2, "run", l.job("in.csv", "")); !strings.Contains(output, "one_run_at_a_time") {
		t.Errorf("got %s", output)
	}
	if objects, _ := l.stored(); objects != nil {
		t.Errorf("the refused job left %v", objects)
	}
	l.run(0, "run", l.job("in.csv", "one_run_at_a_time: true"))
	l.hasIDs("1")
}

func TestAJobKnowsItsSourceByItsEndpoint(t *testing.T) {
	l := newLake(t)
	land := func(text string) {
		input := &s3.PutObjectInput{Bucket: new("lake"), Key: new(l.prefix + "in.csv"), Body: strings.NewReader(text)}
		must(server.Client.PutObject(t.Context(), input))
	}
	land("id,text\n1,a\n")
	l.run(0, "run", l.job(l.uri("in.csv"), ""))
	land("id,text\n2,a\n")
	l.run(0, "run", l.job(l.proxy.URL+"/lake/"+l.prefix+"in.csv", ""))
	l.hasIDs("2")

	// Another port stands for another server.
	l.run(0, "run", l.job("http://"+server.Address+"/lake/"+l.prefix+"in.csv", ""))
	l.hasIDs("2 2")
}
