//go:build integration && linux

package release_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

func TestFiles(t *testing.T) {
	s := newSite(t)
	s.write("all.json", `{"name": "all", "columns": [
		{"name": "id", "type": "int64", "required": true}, {"name": "name", "type": "string", "tags": ["pii"]},
		{"name": "price", "type": "decimal(18,2)", "tags": ["pii"]}, {"name": "day", "type": "date32"},
		{"name": "at", "type": "timestamp_us", "timezone": "UTC"}, {"name": "local", "type": "timestamp_ms"},
		{"name": "time", "type": "time_us"}, {"name": "ok", "type": "boolean"}, {"name": "share", "type": "float64"}]}`)
	s.write("all.csv", "id,name,price,day,at,local,time,ok,share\n"+
		"1,Zoë,-12.50,2026-01-31,2026-01-31T10:00:00Z,2026-01-31T11:00:00,13:45:00,true,0.25\n2,\"\",,,,,,,\n")
	for _, footer := range []string{"plaintext", "encrypted"} {
		t.Setenv("HOLONOMY_ENCRYPTION_FOOTER", footer)
		for _, codec := range []string{"snappy", "zstd", "gzip", "none"} {
			file := footer + "-" + codec + ".parquet"
			s.run(released, "write", "all.csv", file, "--contract", "all.json", "--compression", codec)
			want := s.run(released, "read", file, "--format", "jsonl")
			if got := s.run(today, "read", file, "--format", "jsonl"); got != want || !strings.Contains(got, "Zoë") {
				t.Errorf("%s: got\n%swant\n%s", file, got, want)
			}
			s.wantRows(file, "id,name", []string{"1,Zoë", `2,""`})
		}
	}
	s.run(today, "audit", "verify") // of a chain that both have added to
}

// Today's files have page indexes, Bloom filters and encodings that the release never wrote.
func TestTheReleaseReadsTodaysFiles(t *testing.T) {
	s := newSite(t)
	s.write("people.json", `{"name": "people", "columns": [{"name": "id", "type": "int64", "lookup": true},
		{"name": "email", "type": "string", "tags": ["pii"], "lookup": true}, {"name": "share", "type": "float64"}]}`)
	var rows strings.Builder
	for id := range 100_000 {
		fmt.Fprintf(&rows, "%d,%d@example.org,%d.5\n", id, id*7919, id)
	}
	whole := "id,email,share\n" + rows.String()
	s.write("people.csv", whole)
	expect := func(file, want string) {
		t.Helper()
		if got := s.run(released, "read", file, "--format", "csv"); got != want {
			t.Errorf("%s: the release read %d bytes that differ from the %d wanted", file, len(got), len(want))
		}
	}
	for _, footer := range []string{"plaintext", "encrypted"} {
		t.Setenv("HOLONOMY_ENCRYPTION_FOOTER", footer)
		file := footer + "/people.parquet"
		s.run(today, "write", "people.csv", file, "--contract", "people.json")
		expect(file, whole)
		s.run(today, "encrypt", file, "--contract", "people.json", "--replace-key", "default=next")
		expect(file, whole)
		s.run(today, "erase", file, "--where", "id = 1")
		expect(file, strings.Replace(whole, "\n1,7919@example.org,1.5\n", "\n", 1))
	}
}

func TestARegistryWithASignedPolicy(t *testing.T) {
	s := newSite(t)
	s.write("in.csv", "id,country,email\n1,DE,a@b\n")
	s.write("policy.json", `{"sequence": 3, "encryption": {"required_tags": ["pii"]}}`)
	t.Setenv("HOLONOMY_POLICY_BUCKET", filepath.Join(s.dir, "registry"))
	t.Setenv("HOLONOMY_PUBLIC_KEY", strings.TrimSpace(s.run(released, "policy", "keygen", "-o", "policy.key")))
	s.run(released, "policy", "sign", "policy.json", "--key", "policy.key", "-o", "signed.json")
	s.run(released, "policy", "publish", "signed.json")
	s.run(released, "contract", "publish", "orders.json", "--target", "orders/")
	s.run(released, "write", "in.csv", "orders/old.parquet")

	s.run(today, "policy", "verify")
	s.run(today, "write", "in.csv", "orders/new.parquet")
	s.wantRows("orders/", "id,email", []string{"1,a@b", "1,a@b"})
}

func TestAKMSPlugin(t *testing.T) {
	s := newSite(t)
	s.write("in.csv", "id,country,email\n1,DE,a@b\n")
	t.Setenv("HOLONOMY_PLUGIN_DIR", releasedBin)
	t.Setenv("HOLONOMY_KMS_PROVIDER", "example")
	t.Setenv("HOLONOMY_KMS_KEY_ID", "main")
	t.Setenv("EXAMPLE_SECRET", strings.Repeat("s", 32))
	s.run(released, "write", "in.csv", "orders/old.parquet", "--contract", "orders.json")
	s.run(today, "write", "in.csv", "orders/new.parquet", "--contract", "orders.json")
	s.wantRows("orders/", "id,email", []string{"1,a@b", "1,a@b"})
}

func TestAStorageAndRegistryPlugin(t *testing.T) {
	s := newSite(t)
	const root = "s3://lake/plugin"
	t.Setenv("HOLONOMY_PLUGIN_DIR", releasedBin)
	t.Setenv("HOLONOMY_STORAGE_PROVIDER", "aws")
	t.Setenv("HOLONOMY_REGISTRY_PROVIDER", "aws")
	t.Setenv("HOLONOMY_POLICY_BUCKET", root+"/registry")
	s.write("landing/1.csv", orders(1))
	s.run(today, "contract", "publish", "orders.json", "--target", root+"/single/")
	s.write("in.csv", "id,country,email\n1,DE,a@b\n")
	s.run(today, "write", "in.csv", root+"/single/a.parquet")
	s.wantRows(root+"/single/", "id,email", []string{"1,a@b"})

	s.wantStatus(s.job("landing/*.csv", root), "loaded")
	s.wantOrders(root, 1)
}
