package azure

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/holonomy-go/holonomy/internal/kmstest"
	"github.com/holonomy-go/holonomy/internal/testenv"
	"github.com/holonomy-go/holonomy/ports"
	"github.com/holonomy-go/holonomy/test/contract"
)

func TestMain(m *testing.M) { os.Exit(testenv.Run(m)) }

type credential struct {
	token string
	err   error
}

func (c credential) GetToken(context.Context, policy.TokenRequestOptions) (azcore.AccessToken, error) {
	return azcore.AccessToken{Token: c.token, ExpiresOn: time.Now().Add(time.Hour)}, c.err
}

var (
	valid          = credential{token: kmstest.Token}
	someVersion    = strings.Repeat("0", 32)
	someCiphertext = encoding.EncodeToString(make([]byte, 256))
	someWrapped    = wrappedPrefix + someVersion + ":" + someCiphertext
	none           ports.KeyContext
)

func open(t *testing.T, opts Options) *KMS {
	t.Helper()
	k, err := New(opts)
	if err != nil {
		t.Fatal(err)
	}
	return k
}

func start(t *testing.T, names ...string) (*kmstest.KeyVault, *KMS) {
	vault := kmstest.StartKeyVault(t, names...)
	return vault, open(t, Options{vault.URL + "/", valid, vault.Client})
}

func TestContract(t *testing.T) {
	t.Parallel()
	_, k := start(t, "a", "b")
	contract.Run(t, contract.KMS(contract.KMSFixture{
		KMS: k, KeyID: "a", OtherKeyID: "b", MissingKeyID: "c", Unreachable: open(t, Options{Endpoint: "https://" + kmstest.Down(t), Credential: valid}),
	}))
}

func TestEachFormOfKeyIDSurvivesRotation(t *testing.T) {
	vault, k := start(t, "a")
	version := vault.Rotate(t, "a")
	type use struct {
		keyID string
		bound ports.KeyContext
	}
	wrapped := map[use]string{}
	for _, form := range []string{"a", "a/" + version, vault.URL + "/keys/a", vault.URL + "/keys/a/" + version} {
		for _, bound := range []ports.KeyContext{kmstest.Context, none} {
			wrapped[use{form, bound}] = kmstest.Wrap(t, k, form, bound)
		}
	}
	newer := vault.Rotate(t, "a")
	for u, text := range wrapped {
		before := len(vault.Log())
		kmstest.Unwrap(t, k, u.keyID, text, u.bound)
		if got := len(vault.Log()) - before; got != 1 && (u.bound != none || strings.HasSuffix(u.keyID, version)) {
			t.Errorf("%v: the version is known, yet there were %d requests", u, got)
		}
	}
	_, err := k.Unwrap(t.Context(), "a/"+newer, wrapped[use{"a", kmstest.Context}], kmstest.Context)
	kmstest.Want(t, err, ports.ErrCorrupt, "another key")
	_, err = k.Unwrap(t.Context(), "a", someCiphertext, none)
	kmstest.Want(t, err, ports.ErrCorrupt, "altered")
	unknownVersion := strings.Replace(kmstest.Wrap(t, k, "a", kmstest.Context), newer, someVersion, 1)
	_, err = k.Unwrap(t.Context(), "a", unknownVersion, kmstest.Context)
	kmstest.Want(t, err, ports.ErrCorrupt, "altered")
	_, err = k.Unwrap(t.Context(), "missing", unknownVersion, kmstest.Context)
	kmstest.Want(t, err, ports.ErrNotFound, "no key missing")
}

func TestOtherClientsShareKeysWithNoContext(t *testing.T) {
	vault, k := start(t, "a")
	ciphertext, _ := base64.RawURLEncoding.DecodeString(kmstest.Wrap(t, k, "a", none))
	if key, err := vault.Decrypt("a", ciphertext); err != nil || string(key) != string(kmstest.Key) {
		t.Fatalf("got %q and %v", key, err)
	}
	kmstest.Unwrap(t, k, "a", base64.StdEncoding.EncodeToString(ciphertext), none)
}

func TestAContextCannotBeCutOffOrPutOn(t *testing.T) {
	vault, k := start(t, "a")
	prefix := wrappedPrefix + vault.Rotate(t, "a") + ":"
	_, err := k.Unwrap(t.Context(), "a", strings.TrimPrefix(kmstest.Wrap(t, k, "a", kmstest.Context), prefix), none)
	kmstest.Want(t, err, ports.ErrCorrupt, "altered")
	if log := vault.Log(); !strings.Contains(log[1], "holonomy identity=zo%C3%AB%40example.com&purpose=etl&dataset=users") {
		t.Errorf("the context is missing from %s", log[1])
	}
	_, err = k.Unwrap(t.Context(), "a", prefix+kmstest.Wrap(t, k, "a", none), kmstest.Context)
	kmstest.Want(t, err, ports.ErrCorrupt, "altered")
	_, err = k.Wrap(t.Context(), "a", make([]byte, 64), none)
	kmstest.Want(t, err, ports.ErrInvalid, "16 to 32")
}

func TestOnlyDamageIsCalledDamage(t *testing.T) {
	_, k := start(t, "a")
	kmstest.OthersAreDenied(t, k, "azure", "a")
	wrapped := kmstest.Wrap(t, k, "a", kmstest.Context)
	for _, length := range []int{9, 20, 21, len(wrapped) - 4} {
		_, err := k.Unwrap(t.Context(), "a", wrapped[:length], kmstest.Context)
		kmstest.Want(t, err, ports.ErrCorrupt, "")
	}
}

func TestErrorKinds(t *testing.T) {
	coded := func(code string) string { return fmt.Sprintf(`{"error":{"code":%q,"message":"its words"}}`, code) }
	for _, c := range []struct {
		status   int
		body     string
		kind     error
		words    string
		requests int
	}{
		{404, coded("KeyNotFound"), ports.ErrNotFound, "has no key a", 1},
		{404, "<html>" + string(kmstest.Key), ports.ErrInvalid, "kms.endpoint", 1},
		{403, coded("Forbidden"), ports.ErrDenied, "its words); the key must be enabled, and this needs the permission to wrap", 1},
		{400, coded("BadParameter"), ports.ErrInvalid, "RSA", 1},
		{429, coded("Throttled"), ports.ErrThrottled, "try again", 4},
		{503, "", ports.ErrUnavailable, "try again", 4},
		{200, `{"kid":"nonsense","value":"AAAA"}`, ports.ErrInvalid, "version", 1},
	} {
		t.Run(fmt.Sprintf("%d %.30s", c.status, c.body), func(t *testing.T) {
			t.Parallel()
			vault, k := start(t)
			vault.Answer(100, c.status, c.body)
			_, err := k.Wrap(t.Context(), "a", kmstest.Key, kmstest.Context)
			kmstest.Want(t, err, c.kind, c.words)
			if got := len(vault.Log()); got != c.requests {
				t.Errorf("got %d requests, want %d", got, c.requests)
			}
		})
	}
}

// The first request has no body, since it only asks where to get a token.
func TestAPassingFaultIsRetried(t *testing.T) {
	vault, k := start(t, "a")
	vault.Answer(1, 503, "")
	kmstest.Wrap(t, k, "a", kmstest.Context)
}

func TestASilentServiceIsGivenUp(t *testing.T) {
	k := open(t, Options{Endpoint: "https://" + kmstest.Silent(t), Credential: valid})
	k.timeout = 50 * time.Millisecond
	_, err := k.Wrap(t.Context(), "a", kmstest.Key, kmstest.Context)
	kmstest.Want(t, err, ports.ErrUnavailable, "network")
}

func TestCredentialsThatFail(t *testing.T) {
	answered := func(status int, body string) credential {
		return credential{err: &azidentity.AuthenticationFailedError{RawResponse: &http.Response{StatusCode: status, Body: io.NopCloser(strings.NewReader(body))}}}
	}
	for _, c := range []struct {
		credential
		kind  error
		words string
	}{
		{credential{token: "expired"}, ports.ErrDenied, "refused the token"},
		{credential{err: errors.New("no credential is configured")}, ports.ErrDenied, "az login"},
		{answered(200, `{"access_token":"`+kmstest.Token), ports.ErrDenied, "az login"},
		{answered(503, ""), ports.ErrUnavailable, "issues Azure tokens"},
	} {
		vault := kmstest.StartKeyVault(t)
		_, err := open(t, Options{vault.URL, c.credential, vault.Client}).Wrap(t.Context(), "a", kmstest.Key, kmstest.Context)
		kmstest.Want(t, err, c.kind, c.words)
	}
}

func TestHostileNamesMakeNoRequest(t *testing.T) {
	vault, k := start(t)
	other := kmstest.StartKeyVault(t)
	for _, id := range []string{
		"", "..", "a\n", "a/..", "a/versions", "a%2f..", other.URL + "/keys/a", vault.URL + "/secrets/a", vault.URL + "/keys/a?x",
		vault.URL + "@" + strings.TrimPrefix(other.URL, "https://") + "/keys/a", strings.Replace(vault.URL, "https", "http", 1) + "/keys/a",
	} {
		_, err := k.Wrap(t.Context(), id, kmstest.Key, kmstest.Context)
		kmstest.Want(t, err, ports.ErrInvalid, "")
		_, err = k.Unwrap(t.Context(), id, someWrapped, kmstest.Context)
		kmstest.Want(t, err, ports.ErrInvalid, "")
	}
	for _, version := range []string{"", "../b/" + someVersion, other.URL + "/keys/a/" + someVersion} {
		_, err := k.Unwrap(t.Context(), "a", wrappedPrefix+version+":"+someCiphertext, kmstest.Context)
		kmstest.Want(t, err, ports.ErrCorrupt, "damaged")
	}
	if log := append(vault.Log(), other.Log()...); len(log) > 0 {
		t.Errorf("a vault got %q", log)
	}
}

func TestTheEndpointMustBeAVaultsURL(t *testing.T) {
	for _, endpoint := range []string{"", "name", "http://vault.example", "https://vault.example/keys/a", "https://u:" + kmstest.Token + "@vault.example"} {
		_, err := New(Options{Endpoint: endpoint, Credential: valid})
		kmstest.Want(t, err, ports.ErrInvalid, "HOLONOMY_KMS_ENDPOINT")
	}
}

func FuzzParseKeyID(f *testing.F) {
	for _, seed := range []string{"a", "a/" + someVersion, "https://V.example:443/keys/a/"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		master, err := parseKeyID(text, "v.example")
		if err != nil {
			return
		}
		parts := master.name + master.version
		if u, err := url.Parse(text); err != nil || u.Host != "" && !strings.EqualFold(u.Hostname(), "v.example") || url.PathEscape(parts) != parts || strings.Contains(parts, ".") {
			t.Errorf("%q became %q", text, master)
		}
	})
}

func FuzzParseWrapped(f *testing.F) {
	f.Add(someWrapped)
	f.Add(someCiphertext + "==")
	f.Fuzz(func(t *testing.T, text string) {
		version, ciphertext, err := parseWrapped(text)
		if err == nil && (strings.Trim(version, "0123456789abcdef") != "" || !strings.Contains(toURLAlphabet.Replace(text), encoding.EncodeToString(ciphertext))) {
			t.Errorf("%q became %q and %x", text, version, ciphertext)
		}
	})
}
