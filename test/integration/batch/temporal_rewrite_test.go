//go:build integration && linux

package batch_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"google.golang.org/protobuf/proto"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/test/internal/proxy"
)

func TestWorkersEncryptAndErase(t *testing.T) {
	c := newSite(t, directoryOnDisk).startTemporal()
	for _, kind := range []targetKind{directoryInStore, tableOnDisk} {
		t.Run(kind.name, func(t *testing.T) { newSite(t, kind).rewriteOnWorkers() })
	}

	var histories []byte
	listed := must(c.ListWorkflow(t.Context(), &workflowservice.ListWorkflowExecutionsRequest{}))
	for _, execution := range listed.Executions {
		histories = append(histories, wholeHistory(t, c, execution.Execution.WorkflowId)...)
	}
	for text, want := range map[string]bool{"holonomy.Hold": true, "/orders/country=DE/": true, marker: false} {
		if bytes.Contains(histories, []byte(text)) != want {
			t.Errorf("the histories hold %q: %t", text, !want)
		}
	}
}

func wholeHistory(t *testing.T, c client.Client, workflowID string) (all []byte) {
	events := c.GetWorkflowHistory(t.Context(), workflowID, "", false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
	for events.HasNext() {
		all = append(all, must(proto.Marshal(must(events.Next())))...)
	}
	return all
}

func (s *site) submitRewrite(command string, flags ...string) *process {
	args := []string{command, s.at("lake/orders/"), "--json", "--shares", "4", "--heartbeat-timeout", "3s"}
	return s.start("holonomy-temporal", append(args, flags...)...)
}

func (s *site) reportOf(submit *process) (report app.RewriteReport) {
	s.Helper()
	s.ok(json.Unmarshal([]byte(s.expect(0, submit)), &report))
	return report
}

func (s *site) rewriteOnWorkers() {
	const sources = 6
	for n := range sources {
		s.write(fmt.Sprintf("landing/%03d.csv", n), orders(n))
	}
	s.write("orders.json", strings.Replace(ordersJSON, `"pii"`, "", 1))
	s.run(0, "holonomy", "run", s.job("landing/", "lake"))
	want := s.rows("lake", sources)
	s.write("orders.json", ordersJSON)
	s.run(7, "holonomy", "verify", s.at("lake/orders/"), "--contract", "orders.json")

	worker := []string{"worker", "--allow-dir", s.dir}
	var doomed *process
	slow := proxy.Start(s.T, store.Address)
	if s.inStore {
		slow.SetDelay(300 * time.Millisecond)
		s.Setenv("AWS_ENDPOINT_URL", slow.URL)
		doomed = s.start("holonomy-temporal", worker...)
		s.Setenv("AWS_ENDPOINT_URL", "http://"+store.Address)
	}
	submit := s.submitRewrite("encrypt", "--contract", "orders.json")
	if s.inStore {
		s.await("the first worker to begin", submit, func() bool { return s.hasAudited("encrypt") })
		doomed.kill()
	}
	s.start("holonomy-temporal", worker...)
	if report := s.reportOf(submit); report.FilesRewritten == 0 {
		s.Errorf("got %+v", report)
	}
	s.run(0, "holonomy", "verify", s.at("lake/orders/"), "--contract", "orders.json", "--deep")
	s.sameRows("lake", want)

	// There are so many values that they take several pages.
	var values strings.Builder
	for n := range 30_000 {
		fmt.Fprintf(&values, "%s@nobody%d\n", marker, n)
	}
	s.write("values.txt", values.String()+marker+"@2\n")
	byValue := s.reportOf(s.submitRewrite("erase", "--column", "email", "--values", "values.txt"))
	byFilter := s.reportOf(s.submitRewrite("erase", "--where", "email = '"+marker+"@3'"))
	if byValue.RowsErased != sources || byFilter.RowsErased != sources || len(byFilter.Warnings) == 0 {
		s.Errorf("got %+v and %+v", byValue, byFilter)
	}
	want = slices.DeleteFunc(want, func(row string) bool {
		return strings.Contains(row, marker+`@2"`) || strings.Contains(row, marker+`@3"`)
	})
	got := append(s.read("lake/orders/"), s.read("lake/bad/")...)
	if slices.Sort(got); !slices.Equal(got, want) {
		s.Errorf("%d rows are left, want %d", len(got), len(want))
	}
	s.expect(2, s.submitRewrite("erase", "--where", "id = '"+marker+"'"))
}

func (s *site) hasAudited(action string) bool {
	log, _ := os.ReadFile(filepath.Join(s.dir, "audit.jsonl")) // the next look may find it
	return bytes.Contains(log, []byte(`"action":"`+action+`"`))
}
