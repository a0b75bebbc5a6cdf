//go:build integration && linux

package providers_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/holonomy-go/holonomy/internal/kmstest"
)

// An account is a user whose S3 and KMS are behind gates.
type account struct {
	user
	s3, kms *gate
}

func (l lake) account(t *testing.T, judge func(*http.Request) string) account {
	a := account{s3: startGate(t, l.url, judge), kms: startGate(t, kmstest.AWS(t, "a", "b").URL, judge)}
	a.user = newUser(t, env{
		"AWS_ENDPOINT_URL_S3": a.s3.url, "AWS_ENDPOINT_URL_KMS": a.kms.url,
		"HOLONOMY_KMS_PROVIDER": "aws", "HOLONOMY_KMS_KEY_ID": "a",
	})
	a.save("people.json", peopleContract)
	a.save("people.csv", people)
	return a
}

func (u user) job(source, target, more string) string {
	const form = `jobs: [{name: people, source: %q, target: %q, contract: people.json, %s}]`
	return u.save("jobs.yaml", fmt.Sprintf(form, source, target, more))
}

// briefCredentials is a credential_process whose token is the time of its own expiry.
const briefCredentials = `#!/bin/sh
end=$(date -u -d '+3 seconds' +%Y-%m-%dT%H:%M:%S.%NZ)
printf '{"Version": 1, "AccessKeyId": "k", "SecretAccessKey": "s", "SessionToken": "%s", "Expiration": "%s"}' $end $end
`

// judgeExpiry acts as if each request had been half a second on its way.
func judgeExpiry(r *http.Request) string {
	time.Sleep(10 * time.Millisecond) // so that the job outlasts a token on any machine
	end, err := time.Parse(time.RFC3339Nano, r.Header.Get("X-Amz-Security-Token"))
	if err != nil || time.Until(end) < 500*time.Millisecond {
		return "ExpiredToken"
	}
	return ""
}

func (l lake) credentialsExpire(t *testing.T) {
	a := l.account(t, judgeExpiry)
	delete(a.env, "AWS_ACCESS_KEY_ID")
	delete(a.env, "AWS_SECRET_ACCESS_KEY")
	a.env["PATH"] = "/usr/bin:/bin"
	a.env["AWS_CONFIG_FILE"] = a.save("config", "[default]\ncredential_process = "+a.save("issue", briefCredentials))
	a.env["HOLONOMY_KMS_CACHE_TTL"] = "1s"
	want := []string{"id,email,salary"}
	for i := range 100 {
		want = append(want, fmt.Sprintf("%d,p%[1]d@example.com,%[1]d", i))
		a.save(fmt.Sprintf("in-%d.csv", i), want[0]+"\n"+want[i+1])
	}
	target := in("brief/").String()
	report, _ := a.run(0, "run", a.job("in-*.csv", target, ""), "--json")
	if loaded := strings.Count(report, `"loaded"`); loaded != 100 {
		t.Errorf("%d sources were loaded", loaded)
	}
	for name, g := range map[string]*gate{"S3": a.s3, "KMS": a.kms} {
		tokens, refused := g.seen()
		t.Logf("%s saw %d tokens, and refused %d requests", name, len(tokens), len(refused))
		if name == "S3" && len(tokens) < 2 {
			t.Error("the job did not outlast a token")
		}
	}
	rows, _ := a.run(0, "read", target, "--format", "csv")
	got := slices.Sorted(strings.FieldsSeq(rows))
	slices.Sort(want)
	if !slices.Equal(got, want) {
		t.Errorf("read %q", got)
	}
}

func judgeHeaders(r *http.Request) string {
	if r.Header.Get("X-Amz-Target") != "" {
		return ""
	}
	beginsObject := actionOf(r) == "PutObject" && !r.URL.Query().Has("uploadId")
	hasSSE := r.Header.Get(sseHeader) == "aws:kms" && r.Header.Get(sseKeyHeader) == "alias/bucket"
	if beginsObject != hasSSE || r.Header.Get("X-Amz-Request-Payer") != "requester" {
		return "AccessDenied"
	}
	return ""
}

func (l lake) headersAreDemanded(t *testing.T) {
	for _, provider := range []string{"builtin", "aws"} {
		a := l.account(t, judgeHeaders)
		a.env["HOLONOMY_STORAGE_PROVIDER"] = provider
		target := in("headers-" + provider + "/").String()
		job := a.job("people.csv", target, "")
		a.isDenied("storage.requester_pays", "run", job)
		a.env["HOLONOMY_STORAGE_REQUESTER_PAYS"] = "true"
		a.isDenied("storage.sse", "run", job)
		a.env["HOLONOMY_STORAGE_SSE"] = "aws:kms"
		a.env["HOLONOMY_STORAGE_SSE_KMS_KEY_ID"] = "alias/bucket"
		a.run(0, "run", job)
		a.read(target)
	}
}

func (u user) isDenied(words string, args ...string) {
	u.Helper()
	if _, stderr := u.run(4, args...); !strings.Contains(stderr, words) {
		u.Errorf("%v does not say %q: %s", args, words, stderr)
	}
}

func (a account) allow(actions string) {
	for _, g := range []*gate{a.s3, a.kms} {
		g.setJudge(func(r *http.Request) string {
			if !slices.Contains(strings.Fields(actions), actionOf(r)) {
				return "AccessDenied"
			}
			return ""
		})
	}
}

// leastPolicies runs each command with only the actions that docs/reference/providers/aws.md gives it.
func (l lake) leastPolicies(t *testing.T) {
	const (
		read    = "GetObject ListBucket "
		write   = read + "PutObject AbortMultipartUpload "
		change  = write + "DeleteObject "
		rewrite = change + "Encrypt Decrypt "
	)
	a := l.account(t, nil)
	under := func(actions string, args ...string) {
		t.Helper()
		a.allow(actions)
		a.run(0, args...)
	}
	file, dir, table := in("least/a.parquet").String(), in("least/dir/").String(), in("least/table/").String()

	a.allow(write + "Encrypt")
	a.isDenied("s3:DeleteObject", "run", a.job("people.csv", dir, ""))
	if objects, _ := l.stored(t, "least/"); objects != 0 {
		t.Errorf("a job that may not delete left %d objects", objects)
	}
	under(change+"Encrypt", "run", a.job("people.csv", dir, ""))
	under(write+"Encrypt", "write", "people.csv", file, "--contract", "people.json")
	under(write+"Encrypt", "run", a.job("people.csv", table, "table: delta"))
	under(write+"Encrypt", "write", "people.csv", table, "--contract", "people.json")
	under(read+"Decrypt", "read", dir)
	under(read+"Decrypt", "verify", dir, "--deep")
	under(read, "inspect", dir)
	under(read, "table", "history", table)
	under(write+"Encrypt Decrypt", "table", "compact", table)
	under(write, "table", "restore", table, "--to-version", "1")
	under(change, "table", "vacuum", table)
	under(rewrite, "encrypt", dir, "--force")
	under(rewrite, "erase", dir, "--column", "id", "--values", a.save("ids.txt", "1\n"))
	under(write+"Decrypt", "table", "convert", dir)

	must(l.Client.CreateMultipartUpload(t.Context(), &sdk.CreateMultipartUploadInput{
		Bucket: new("lake"), Key: new("least/open"),
	}))
	under("ListBucketMultipartUploads ListMultipartUploadParts AbortMultipartUpload",
		"sweep", in("least/").String(), "--older-than", "0")
	if _, uploads := l.stored(t, "least/"); uploads != 0 {
		t.Errorf("the sweep left %d uploads", uploads)
	}

	a.env["HOLONOMY_POLICY_BUCKET"] = in("least-rules/").String()
	under(write, "contract", "publish", "people.json", "--target", dir)
	under(read, "contract", "get", dir)
}

func TestADatasetOutlivesTheMoveOfItsAlias(t *testing.T) {
	t.Parallel()
	service := kmstest.AWS(t, "a", "b", "next")
	u := newUser(t, env{
		"AWS_ENDPOINT_URL_KMS": service.URL, "HOLONOMY_KMS_PROVIDER": "aws", "HOLONOMY_KMS_KEY_ID": "a",
	})
	readsWhole := func() {
		t.Helper()
		_, rows, _ := strings.Cut(people, "\n")
		if got, _ := u.run(0, "read", "lake/", "--format", "csv"); got != people+rows {
			t.Errorf("read %q", got)
		}
	}
	u.write("lake/before.parquet")
	u.write("stray.parquet")
	service.MoveAlias("a", 2)
	u.write("lake/after.parquet")
	readsWhole()

	// The old key is retired as the docs say.
	u.run(0, "encrypt", "lake/", "--force", "--contract", "people.json")
	service.Deny(0)
	u.run(0, "verify", "lake/", "--deep")
	readsWhole()
	u.isDenied("now names another key", "read", "stray.parquet")
}
