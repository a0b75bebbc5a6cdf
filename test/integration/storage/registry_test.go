//go:build integration && unix

package storage_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/holonomy-go/holonomy"
	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/ports"
	"github.com/holonomy-go/holonomy/test/internal/proxy"
	"github.com/holonomy-go/holonomy/test/internal/seaweed"
)

func TestTheRegistryAndThePolicyComeFromABucket(t *testing.T) {
	l := newLake(t)
	t.Setenv("HOLONOMY_POLICY_BUCKET", "s3://rules/"+l.prefix)
	must(server.Client.PutObject(t.Context(), &s3.PutObjectInput{
		Bucket: new("rules"), Key: new(l.prefix + "holonomy_master_policy.json"),
		Body: strings.NewReader(`{"version": "1.0", "encryption": {"required_tags": ["pii"], "keys": {"pii": "central"}}}`),
	}))
	e := l.open()
	write := func(uri string) *app.WriteResult { return must(e.Write(t.Context(), eventBatch(0, 1), uri, events)) }
	if got := write(l.uri("a")); got.Contract != "events" || got.Encrypted[1].KeyID != "central" {
		t.Errorf("got %+v", got)
	}
	l.proxy.Take()
	write(l.uri("a"))
	if got := l.proxy.Take().Requests; len(got) != looksOfAWrite+1 {
		t.Errorf("a second write made %+v", got)
	}

	must(e.PublishContract(t.Context(), must(contract.Parse([]byte(strings.Replace(eventsJSON, "events", "governed", 1)))), l.uri("")))
	for _, uri := range []string{l.uri("a"), l.proxy.URL + "/lake/" + l.prefix + "d/b", "r2://lake/" + l.prefix + "c"} {
		if got := write(uri); got.Contract != "governed" {
			t.Errorf("%s: got %+v", uri, got)
		}
	}
	if output := l.run(0, "contract", "get", l.uri("d/b")); !strings.Contains(output, "governed") {
		t.Error(output)
	}
}

func TestARegistryThatFailsIsNotAnEmptyOne(t *testing.T) {
	l := newLake(t)
	target := filepath.Join(l.dir, "a.parquet")
	write := func(e *app.Engine) error { return writeEvents(t.Context(), e, target, 0, 1, events) }
	l.is(write(l.open(holonomy.WithSetting("policy.central_bucket", "absent"))), ports.ErrInvalid, `bucket "absent"`)

	t.Setenv("HOLONOMY_POLICY_BUCKET", "rules")
	e := l.open()
	l.proxy.SetRule(failing("GET", proxy.Reset))
	l.is(write(e), ports.ErrUnavailable, "registry")
	l.proxy.SetRule(nil)

	t.Setenv("AWS_ACCESS_KEY_ID", seaweed.Stranger)
	l.is(write(l.open()), ports.ErrDenied, "s3:ListBucket")

	_, err := os.Stat(target)
	l.is(err, os.ErrNotExist)
	l.ok(write(e)) // the outage was not cached
}

func TestRivalPublishersKeepEveryVersion(t *testing.T) {
	const rivals = 4
	l := newLake(t)
	t.Setenv("HOLONOMY_POLICY_BUCKET", "s3://rules/"+l.prefix)
	kept := make([]string, rivals)
	var all sync.WaitGroup
	for i := range rivals {
		e, c := l.open(), must(contract.Parse([]byte(eventsJSON)))
		c.Version = fmt.Sprint(i)
		all.Go(func() {
			published, err := e.PublishContractWith(t.Context(), c, app.PublishOptions{Target: l.uri("")})
			if err != nil {
				t.Error(err)
			}
			kept[i] = published.Kept
		})
	}
	all.Wait()
	versions := map[string]bool{}
	for _, name := range kept { // that of the first is empty
		versions[name] = true
	}
	listed := must(l.open().Contracts(t.Context()))
	if len(versions) != rivals || len(listed) != 1 || listed[0].Target != l.uri("") {
		t.Errorf("kept %q, and listed %+v", kept, listed)
	}
}
