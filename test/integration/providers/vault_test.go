//go:build integration && linux

package providers_test

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/vault/api"

	"github.com/holonomy-go/holonomy/adapters/kms/vault"
	"github.com/holonomy-go/holonomy/internal/kmstest"
	"github.com/holonomy-go/holonomy/ports"
)

// leastPolicy is the one in docs/reference/providers/vault.md, for every key.
const leastPolicy = `
path "transit/encrypt/*" { capabilities = ["update"] }
path "transit/decrypt/*" { capabilities = ["update"] }`

type object = map[string]any

func TestVault(t *testing.T) {
	t.Parallel()
	address := serve(t, "/v1/sys/health", "vault", "server", "-dev", "-dev-listen-address=127.0.0.1:PORT", "-dev-root-token-id=root", "-dev-no-store-token")
	admin := must(api.NewClient(&api.Config{Address: address}))
	admin.SetToken("root")
	// The server is healthy a moment before it has made its root token.
	await(t, "the root token", startTime, func() bool { _, err := admin.Auth().Token().LookupSelf(); return err == nil })
	put := func(path string, data object) *api.Secret { return must(admin.Logical().Write(path, data)) }
	audit := filepath.Join(t.TempDir(), "audit.log")
	put("sys/mounts/transit", object{"type": "transit", "config": object{"audit_non_hmac_request_keys": []string{"holonomy_context"}}})
	put("sys/audit/file", object{"type": "file", "options": object{"file_path": audit}})
	put("transit/keys/a", nil)
	put("transit/keys/b", nil)
	tokenFor := func(name, policy string) string {
		put("sys/policies/acl/"+name, object{"policy": policy})
		return put("auth/token/create", object{"policies": []string{name}}).Auth.ClientToken
	}
	least := tokenFor("least", leastPolicy)
	as := func(token string) ports.KMS { return must(vault.New(vault.Options{Endpoint: address, Token: token})) }
	wrapFails := func(t *testing.T, kms ports.KMS, keyID string, kind error, words string) {
		t.Helper()
		_, err := kms.Wrap(t.Context(), keyID, kmstest.Key, kmstest.Context)
		kmstest.Want(t, err, kind, words)
	}

	t.Run("write and read", provider{
		name: "vault", env: env{"VAULT_ADDR": address, "VAULT_TOKEN": least},
		rotate: func() { put("transit/keys/a/rotate", nil) }, log: func() string { return string(must(os.ReadFile(audit))) },
	}.writeAndRead)

	down := "http://" + kmstest.Down(t)
	t.Run("in process", suite(as("root"), must(vault.New(vault.Options{Endpoint: down, Token: "root"})), "a", "b"))
	at := func(url string) ports.KMS {
		return child(t, "vault", map[string]string{"endpoint": url}, env{"VAULT_TOKEN": least}).KMS()
	}
	t.Run("as a child", suite(at(address), at(down), "a", "b"))

	t.Run("one file under two services", func(t *testing.T) {
		u := newUser(t, env{"VAULT_ADDR": address, "VAULT_TOKEN": least, "HOLONOMY_KMS_ROUTES": "b=vault"})
		u.write("a.parquet")
		u.read("a.parquet")
		u.env["VAULT_TOKEN"] = "expired"
		u.run(0, "read", "a.parquet", "--columns", "email")
		u.run(4, "read", "a.parquet", "--columns", "salary")
	})
	t.Run("a mistyped name makes no key", func(t *testing.T) {
		wrapFails(t, as("root"), "aa", ports.ErrNotFound, "no transit key")
		wrapFails(t, as(least), "aa", ports.ErrDenied, "the key must exist")
		if keys := fmt.Sprint(must(admin.Logical().List("transit/keys")).Data["keys"]); keys != "[a b]" {
			t.Errorf("the keys are %s", keys)
		}
	})
	t.Run("a lake moves here from AWS KMS", func(t *testing.T) {
		put("transit/keys/new", nil)
		moveFromMoto(t, env{"VAULT_ADDR": address, "VAULT_TOKEN": least})
	})
	t.Run("any client reads a key with no context", func(t *testing.T) {
		answer := put("transit/decrypt/a", object{"ciphertext": kmstest.Wrap(t, as(least), "a", ports.KeyContext{})})
		if got := answer.Data["plaintext"]; got != base64.StdEncoding.EncodeToString(kmstest.Key) {
			t.Errorf("got %v", got)
		}
	})
	t.Run("refusals", func(t *testing.T) {
		wrapFails(t, as(kmstest.Token), "a", ports.ErrDenied, "expired")
		wrapFails(t, as(""), "a", ports.ErrDenied, "there is no token")
		wrapFails(t, as(tokenFor("reader", strings.Split(leastPolicy, "\n")[2])), "a", ports.ErrDenied, "transit/encrypt/a")
		wrapFails(t, must(vault.New(vault.Options{Endpoint: address, Token: "root", Mount: "absent"})), "a", ports.ErrInvalid, "no transit engine")
		put("transit/keys/rsa", object{"type": "rsa-2048"})
		wrapFails(t, as(least), "rsa", ports.ErrInvalid, "aes256-gcm96")
		put("transit/keys/derived", object{"derived": true})
		wrapFails(t, as(least), "derived", ports.ErrInvalid, "not derived")

		wrapped := kmstest.Wrap(t, as(least), "b", kmstest.Context)
		put("transit/keys/b/rotate", nil)
		put("transit/keys/b/config", object{"min_decryption_version": 2})
		_, err := as(least).Unwrap(t.Context(), "b", wrapped, kmstest.Context)
		kmstest.Want(t, err, ports.ErrDenied, "min_decryption_version")
	})
	t.Run("throttled, then sealed", func(t *testing.T) {
		put("sys/quotas/rate-limit/one", object{"path": "transit/", "rate": 1, "interval": "1h"})
		must(as(least).Wrap(t.Context(), "a", kmstest.Key, kmstest.Context))
		wrapFails(t, as(least), "a", ports.ErrThrottled, "fewer requests")
		put("sys/quotas/rate-limit/one", object{"path": "transit/", "rate": 1000})
		put("sys/seal", nil)
		wrapFails(t, as(least), "a", ports.ErrUnavailable, "sealed")
	})
}
