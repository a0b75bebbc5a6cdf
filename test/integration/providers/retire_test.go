//go:build integration && linux

package providers_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	sdk "github.com/aws/aws-sdk-go-v2/service/kms"
)

const peopleJobs = `jobs:
  - {name: files, source: all.csv, target: lake/files/, contract: old.json, on_invalid: quarantine, quarantine: bad/}
  - {name: table, source: people.csv, target: lake/table/, contract: old.json, table: delta}`

// retire moves a directory, its quarantine and a table from the key "old" to the key "new", and has the old destroyed.
func (u user) retire(destroy func()) {
	u.env["HOLONOMY_KMS_KEY_ID"] = "old"
	u.save("old.json", strings.Replace(peopleContract, `"b"`, `"old"`, 1))
	u.save("people.csv", people)
	u.save("all.csv", people+"three,cy@example.com,300\n")
	u.run(0, "run", u.save("jobs.yaml", peopleJobs))
	u.run(0, "write", "people.csv", "stray.parquet", "--contract", "old.json")
	badRows, _ := u.run(0, "read", "bad/", "--format", "csv")
	if !strings.Contains(badRows, "cy@example.com") {
		u.Fatalf("the quarantine has %q", badRows)
	}
	u.run(7, "verify", "lake/", "--key-id", "old")

	u.env["HOLONOMY_KMS_KEY_ID"] = "new"
	u.run(0, "encrypt", "lake/", "--replace-key", "old=new")
	u.run(0, "verify", "lake/", "--key-id", "old")
	destroy()

	u.read("lake/files/")
	u.read("lake/table/")
	if got, _ := u.run(0, "read", "bad/", "--format", "csv"); got != badRows {
		u.Errorf("the quarantine has %q, and had %q", got, badRows)
	}
	u.run(0, "verify", "lake/", "--deep")
	// A file outside the lake shows that the key is truly gone.
	u.run(4, "read", "stray.parquet")
}

func TestRetiringALocalKey(t *testing.T) {
	keyring := t.TempDir()
	u := newUser(t, env{"HOLONOMY_KMS_PROVIDER": "local", "HOLONOMY_KMS_KEYRING": keyring})
	u.retire(func() { ok(t, os.Remove(must(filepath.Glob(filepath.Join(keyring, "old*")))[0])) })
}

// moveFromMoto deletes the key by resetting moto, which goes on decrypting under one that is scheduled for deletion.
func moveFromMoto(t *testing.T, vault env) {
	moto := serve(t, "/moto-api/", "moto_server", "-H", "127.0.0.1", "-p", "PORT")
	admin := sdk.New(sdk.Options{BaseEndpoint: &moto, Region: "us-east-1", Credentials: dummyCredentials})
	key := must(admin.CreateKey(t.Context(), &sdk.CreateKeyInput{})).KeyMetadata
	must(admin.CreateAlias(t.Context(), &sdk.CreateAliasInput{AliasName: new("alias/old"), TargetKeyId: key.KeyId}))
	u := newUser(t, vault.with(env{
		"AWS_ENDPOINT_URL": moto, "HOLONOMY_KMS_PROVIDER": "aws", "HOLONOMY_KMS_ROUTES": "new=vault",
	}))
	u.retire(func() {
		response, err := http.Post(moto+"/moto-api/reset", "", nil)
		ok(t, err)
		ok(t, response.Body.Close())
	})
}
