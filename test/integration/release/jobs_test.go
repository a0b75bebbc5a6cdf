//go:build integration && linux

package release_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/holonomy-go/holonomy/test/internal/proxy"
)

// orders returns a landing file with two good rows and a bad one, whose ids begin with n.
func orders(n int) string {
	return fmt.Sprintf("id,country,email\n%[1]d1,DE,a@b\n%[1]d2,,c@d\n%[1]d3,FR,bad\n", n)
}

// wantOrders wants each row of those landing files once, in the dataset or in the quarantine.
func (s *site) wantOrders(root string, numbers ...int) {
	s.Helper()
	var good, bad []string
	for _, n := range numbers {
		good = append(good, fmt.Sprintf("%d1,DE,a@b", n), fmt.Sprintf("%d2,,c@d", n))
		bad = append(bad, fmt.Sprintf("%d3,bad", n))
	}
	s.wantRows(root+"/orders/", "id,country,email", good)
	s.wantRows(root+"/bad/", "id,email", bad)
}

// job writes a job file, whose output goes below root, and returns its name.
func (s *site) job(source, root string) string {
	s.write("jobs.yaml", fmt.Sprintf(`jobs: [{name: orders, source: %q, target: "%s/orders/", contract: orders.json,
  partition_by: [country], on_change: replace, on_invalid: quarantine, quarantine: "%[2]s/bad/"}]`, source, root))
	return "jobs.yaml"
}

// wantStatus runs a job of one source with today's command.
func (s *site) wantStatus(job, want string) {
	s.Helper()
	var report struct{ Sources []struct{ Status string } }
	output := s.run(today, "run", job, "--json")
	s.ok(json.Unmarshal([]byte(output), &report))
	if len(report.Sources) != 1 || report.Sources[0].Status != want {
		s.Fatalf("want one source that is %s:\n%s", want, output)
	}
}

// land stores the same landing file on the disk and in the bucket.
func (s *site) land(text string) {
	s.write("landing/x.csv", text)
	object := &s3.PutObjectInput{Bucket: new("landing"), Key: new("x.csv"), Body: strings.NewReader(text)}
	_, err := server.Client.PutObject(s.Context(), object)
	s.ok(err)
}

func TestAFinishedJob(t *testing.T) {
	for name, c := range map[string]struct{ source, root string }{
		"relative": {"landing/*.csv", "lake"},
		"absolute": {"DIR/landing/x.csv", "lake"},
		"from s3":  {"s3://landing/*.csv", "lake"},
		"from r2":  {"r2://landing/x.csv", "lake"},
		"from URL": {"http://" + server.Address + "/landing/x.csv", "lake"},
		"in s3":    {"s3://landing/x.csv", "s3://lake/finished"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			job := s.job(strings.Replace(c.source, "DIR", s.dir, 1), c.root)
			s.land(orders(1))
			s.run(released, "run", job)
			s.wantStatus(job, "skipped")
			s.wantOrders(c.root, 1)

			s.land(orders(2))
			s.wantStatus(job, "replaced")
			s.wantOrders(c.root, 2)
		})
	}
}

// The released command replaces a source, and is killed before each of its writes in turn.
func TestAJobInterruptedInAnObjectStore(t *testing.T) {
	s := newSite(t)
	between := proxy.Start(t, server.Address)
	t.Setenv("HOLONOMY_STORAGE_ENDPOINT", between.URL)
	for allowed := int32(0); ; allowed++ {
		root := fmt.Sprint("s3://lake/interrupted", allowed)
		job := s.job("s3://landing/x.csv", root)
		s.land(orders(1))
		s.run(released, "run", job)
		s.land(orders(2))
		killed := s.killAfterWrites(between, allowed, job)
		s.run(today, "run", job)
		s.wantOrders(root, 2)
		if !killed {
			t.Logf("it was killed at %d steps", allowed)
			if allowed < 5 {
				t.Error("a load has more steps than that")
			}
			return
		}
	}
}

// killAfterWrites reports whether the released command wanted more writes than were allowed.
func (s *site) killAfterWrites(between *proxy.Proxy, allowed int32, job string) bool {
	var writes atomic.Int32
	stalled, exited := make(chan struct{}), make(chan error, 1)
	between.SetRule(func(r *http.Request) proxy.Fault {
		if r.Method == http.MethodGet || r.Method == http.MethodHead {
			return proxy.Pass
		}
		n := writes.Add(1)
		if n <= allowed {
			return proxy.Pass
		}
		if n == allowed+1 {
			close(stalled)
		}
		return proxy.Stall
	})
	defer between.SetRule(nil)
	command := s.command(released, "run", job)
	s.ok(command.Start())
	go func() { exited <- command.Wait() }()
	select {
	case err := <-exited:
		s.ok(err)
		return false
	case <-stalled:
		s.ok(command.Process.Kill())
		<-exited
		return true
	}
}

func TestAJobInterruptedOnADisk(t *testing.T) {
	s := newSite(t)
	var numbers []int
	for n := 1; n <= 100; n++ {
		s.write(fmt.Sprintf("landing/%d.csv", n), orders(n))
		numbers = append(numbers, n)
	}
	recorded := func() int {
		records, _ := filepath.Glob(filepath.Join(s.dir, "lake/orders/_holonomy/state/*/*.json"))
		return len(records)
	}
	job := s.job("landing/*.csv", "lake")
	command := s.command(released, "run", job)
	s.ok(command.Start())
	for deadline := time.Now().Add(time.Minute); recorded() < 3 && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	s.ok(command.Process.Kill())
	_ = command.Wait() // it was killed
	if n := recorded(); n < 3 || n == len(numbers) {
		t.Fatalf("the job was not interrupted: it recorded %d sources", n)
	}
	s.run(today, "run", job)
	s.wantOrders("lake", numbers...)
}
