package main

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/domain/policy"
)

func TestPoliciesAndSigningKeysMayBeUTF16(t *testing.T) {
	keyFile, policyFile := filepath.Join(t.TempDir(), "key"), filepath.Join(t.TempDir(), "policy.json")
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	save := func(path string, text []byte) {
		encoded, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(text)
		check(err)
		check(os.WriteFile(path, encoded, 0o600))
	}
	public, err := createSigningKey(keyFile)
	check(err)
	pem, err := os.ReadFile(keyFile)
	check(err)
	save(keyFile, pem)
	private, err := readSigningKey(keyFile)
	check(err)

	save(policyFile, policy.Draft(nil))
	draft, err := app.LoadPolicy(policyFile)
	check(err)
	save(policyFile, draft.Sign(private))
	_, err = verifiedInFile(policyFile, public)
	check(err)
}
