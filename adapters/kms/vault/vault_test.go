package vault

import (
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/holonomy-go/holonomy/internal/kmstest"
	"github.com/holonomy-go/holonomy/internal/testenv"
	"github.com/holonomy-go/holonomy/ports"
	"github.com/holonomy-go/holonomy/test/contract"
)

const someWrapped = "vault:v1:AAAA"

func TestMain(m *testing.M) { os.Exit(testenv.Run(m)) }

func open(t *testing.T, opts Options) *KMS {
	t.Helper()
	k, err := New(opts)
	if err != nil {
		t.Fatal(err)
	}
	return k
}

func start(t *testing.T) (*kmstest.Service, *KMS) {
	service := kmstest.Transit(t, "a", "b")
	return service, open(t, Options{Endpoint: service.URL, Token: kmstest.Token})
}

func TestContract(t *testing.T) {
	t.Parallel()
	_, k := start(t)
	contract.Run(t, contract.KMS(contract.KMSFixture{
		KMS: k, KeyID: "a", OtherKeyID: "b", MissingKeyID: "c", Unreachable: open(t, Options{Endpoint: "http://" + kmstest.Down(t), Token: kmstest.Token}),
	}))
}

func TestAMistypedNameMakesNoKey(t *testing.T) {
	_, k := start(t)
	_, err := k.Wrap(t.Context(), "aa", kmstest.Key, kmstest.Context)
	kmstest.Want(t, err, ports.ErrNotFound, "vault write -f transit/keys/aa")
	_, err = k.Unwrap(t.Context(), "aa", someWrapped, kmstest.Context)
	kmstest.Want(t, err, ports.ErrNotFound, "no transit key")
}

func TestADroppedContextIsAnError(t *testing.T) {
	for name, warnings := range map[string]string{
		"a Vault that warns of it":      `["Endpoint ignored these unrecognized parameters: [associated_data holonomy_context]"]`,
		"a Vault that warns of nothing": `null`,
	} {
		t.Run(name, func(t *testing.T) {
			service, k := start(t)
			service.Answer(2, 200, `{"data":{"ciphertext":"`+someWrapped+`"},"warnings":`+warnings+`}`)
			_, err := k.Wrap(t.Context(), "a", kmstest.Key, kmstest.Context)
			kmstest.Want(t, err, ports.ErrInvalid, "kms.bind_context")
			if wrapped, err := k.Wrap(t.Context(), "a", kmstest.Key, ports.KeyContext{}); wrapped != someWrapped || err != nil {
				t.Errorf("with no context, got %q and %v", wrapped, err)
			}
			if log := service.Log(); strings.Contains(log[1], "associated_data") {
				t.Errorf("there is a context in %s", log[1])
			}
		})
	}
}

func TestOnlyDamageIsCalledDamage(t *testing.T) {
	_, k := start(t)
	kmstest.OthersAreDenied(t, k, "vault", "a")
	wrapped := kmstest.Wrap(t, k, "a", kmstest.Context)
	for _, length := range []int{9, 20, 21, len(wrapped) - 4} {
		_, err := k.Unwrap(t.Context(), "a", wrapped[:length], kmstest.Context)
		kmstest.Want(t, err, ports.ErrCorrupt, "")
	}
}

func TestErrorKinds(t *testing.T) {
	said := func(words string) string { return fmt.Sprintf(`{"errors":[%q]}`, words) }
	for _, c := range []struct {
		status   int
		body     string
		kind     error
		words    string
		requests int
	}{
		{403, said("1 error occurred:\n\t* permission denied\n\n"), ports.ErrDenied, `"update" on transit/decrypt/a`, 1},
		{400, said("ciphertext or signature version is disallowed by policy (too old)"), ports.ErrDenied, "min_decryption_version", 1},
		{400, said("invalid ciphertext: version is too new"), ports.ErrCorrupt, "altered", 1},
		{400, said("missing 'context' for key derivation"), ports.ErrInvalid, "not derived", 1},
		{404, said("no handler for route"), ports.ErrInvalid, "mount", 1},
		{404, "", ports.ErrInvalid, "mount", 1},
		{204, "", ports.ErrInvalid, "mount", 1},
		{200, `{"data":{}}`, ports.ErrInvalid, "mount", 1},
		{400, "<html>X-Vault-Token: " + kmstest.Token, ports.ErrInvalid, "HTTP 400", 1},
		{429, said("rate limit quota exceeded"), ports.ErrThrottled, "try again", 4},
		{503, said("Vault is sealed"), ports.ErrUnavailable, "sealed", 4},
	} {
		t.Run(fmt.Sprintf("%d %.30s", c.status, c.body), func(t *testing.T) {
			t.Parallel()
			service, k := start(t)
			service.Answer(100, c.status, c.body)
			_, err := k.Unwrap(t.Context(), "a", someWrapped, kmstest.Context)
			kmstest.Want(t, err, c.kind, c.words)
			if got := len(service.Log()); got != c.requests {
				t.Errorf("got %d requests, want %d", got, c.requests)
			}
		})
	}
}

func TestAPassingFaultIsRetried(t *testing.T) {
	service, k := start(t)
	service.Answer(1, 503, "")
	kmstest.Wrap(t, k, "a", kmstest.Context)
}

func TestASilentServiceIsGivenUp(t *testing.T) {
	k := open(t, Options{Endpoint: "http://" + kmstest.Silent(t), Token: kmstest.Token})
	k.timeout = 50 * time.Millisecond
	_, err := k.Wrap(t.Context(), "a", kmstest.Key, kmstest.Context)
	kmstest.Want(t, err, ports.ErrUnavailable, "network")
}

func TestWhereTheTokenComesFrom(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	t.Setenv("VAULT_ADDR", kmstest.Transit(t, "a").URL)
	t.Setenv("VAULT_WRAP_TTL", "1m")
	refused := func(k *KMS, words string) {
		t.Helper()
		_, err := k.Wrap(t.Context(), "a", kmstest.Key, kmstest.Context)
		kmstest.Want(t, err, ports.ErrDenied, words)
	}
	file := filepath.Join(home, ".vault-token")
	save := func(token string) {
		if err := os.WriteFile(file, []byte(token+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	k := open(t, Options{})
	refused(k, "there is no token")
	refused(open(t, Options{TokenFile: file}), "token_file")
	save(kmstest.Token + "\nand more")
	refused(k, "characters")
	save("old")
	refused(k, "expired")
	save(kmstest.Token)
	kmstest.Wrap(t, k, "a", kmstest.Context)

	t.Setenv("VAULT_TOKEN", "old")
	refused(open(t, Options{}), "expired")
	kmstest.Wrap(t, open(t, Options{TokenFile: file}), "a", kmstest.Context)
}

func TestHostileKeyIDsMakeNoRequest(t *testing.T) {
	service, k := start(t)
	for _, id := range []string{"", ".", "..", "a\n", "a/", "../keys/a/rotate", "../../sys/seal", "a%2f..", "a?x", service.URL} {
		_, err := k.Wrap(t.Context(), id, kmstest.Key, kmstest.Context)
		kmstest.Want(t, err, ports.ErrInvalid, "name alone")
		_, err = k.Unwrap(t.Context(), id, someWrapped, kmstest.Context)
		kmstest.Want(t, err, ports.ErrInvalid, "name alone")
	}
	if log := service.Log(); len(log) > 0 {
		t.Errorf("the service got %q", log)
	}
}

// New makes no request, so these hosts are never looked up.
func TestSettings(t *testing.T) {
	for _, c := range []struct {
		Options
		variable, value, refusal string
	}{
		{Options{}, "VAULT_ADDR", "", "VAULT_ADDR"},
		{Options{}, "VAULT_ADDR", "http://vault.example", ""},
		{Options{}, "VAULT_AGENT_ADDR", "unix:///agent.sock", ""},
		{Options{Endpoint: "http://vault.example"}, "VAULT_ADDR", "http://other.example", "unencrypted"},
		{Options{Endpoint: "https://u:" + kmstest.Token + "@vault.example"}, "VAULT_ADDR", "", "plain"},
		{Options{Endpoint: "https://vault.example"}, "VAULT_CACERT", "absent.pem", "absent.pem"},
		{Options{Mount: "/team/transit/"}, "VAULT_ADDR", "https://vault.example", ""},
		{Options{Mount: "transit/.."}, "VAULT_ADDR", "https://vault.example", "mount"},
	} {
		t.Run(c.variable, func(t *testing.T) {
			t.Setenv(c.variable, c.value)
			if _, err := New(c.Options); c.refusal != "" {
				kmstest.Want(t, err, ports.ErrInvalid, c.refusal)
			} else if err != nil {
				t.Error(err)
			}
		})
	}
}

func FuzzKeyID(f *testing.F) {
	for _, seed := range []string{"a", "a.b-c_d", "a..b", "../a"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, id string) {
		at := (&KMS{mount: "transit"}).path(decrypt, id)
		if keyForm.MatchString(id) && (path.Dir(path.Clean(at)) != "transit/decrypt" || url.PathEscape(id) != id) {
			t.Errorf("%q leads to %s", id, at)
		}
	})
}
