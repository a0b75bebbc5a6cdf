package holonomy

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/holonomy-go/holonomy/adapters/oidc"
	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/internal/oidctest"
	"github.com/holonomy-go/holonomy/ports"
)

func TestAnIssuerMustBeSecure(t *testing.T) {
	m := newMachine(t)
	for _, key := range []string{"auth.issuer", "auth.jwks_url"} {
		for _, value := range []string{"http://id.example", "id.example", "https://a:SECRET@id.example"} {
			m.Refused(m.loadError(WithSetting(key, value)), key, "https")
		}
		if m.configure(WithSetting(key, "https://id.example/")).Verifier == nil {
			t.Errorf("%s gives no verifier", key)
		}
	}
	m.Refused(m.loadError(WithSetting("auth.issuer", "https://id.example?SECRET")), "no query")
}

func TestOwnVerifierReplacesTheIssuerUnlessItIsLocked(t *testing.T) {
	m := newMachine(t)
	var own ports.TokenVerifier = oidc.NewVerifier(oidc.Config{})
	m.Write(m.System, `auth.issuer = "https://id.example"`)
	if m.configure(WithVerifier(own)).Verifier != own {
		t.Error("the option was not used")
	}
	m.Write(m.System, `locked = ["auth.issuer"]`)
	m.Refused(m.loadError(WithVerifier(own)), "WithVerifier", "locks it")
}

func TestABadTokenReachesNeitherTheStoreNorTheKMS(t *testing.T) {
	m, issuer := newMachine(t), oidctest.New()
	defer issuer.Close()
	// Any call to these ports panics.
	engine, err := Open(t.Context(), m.options(WithKMS(struct{ ports.KMS }{}), WithStore("file", struct{ ports.ObjectStore }{}),
		WithSetting("auth.issuer", issuer.URL), WithSetting("auth.audience", oidctest.Audience))...)
	m.OK(err)
	for name, token := range issuer.BadTokens() {
		t.Setenv("HOLONOMY_JWT", token)
		if _, err := engine.Read(t.Context(), "customers.parquet", app.ReadOptions{}); !errors.Is(err, ports.ErrDenied) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	m.OK(engine.Close())
}

func TestAuthSettingsThatWouldHaveNoEffect(t *testing.T) {
	m := newMachine(t)
	for _, key := range []string{"auth.principal_claims", "auth.scopes", "auth.client_secret_file"} {
		_, err := Open(t.Context(), m.options(WithSetting(key, "x"))...)
		m.Refused(err, key, "set auth.issuer")
	}
}

func TestPrincipalClaimsHoldUnderAnOwnVerifier(t *testing.T) {
	m := newMachine(t)
	m.Write(m.System, `auth.principal_claims = ["cognito:groups", "https://acme.example/roles"]`)
	got := m.configure(WithVerifier(oidc.NewVerifier(oidc.Config{}))).PrincipalClaims
	if !slices.Equal(got, []string{"cognito:groups", "https://acme.example/roles"}) {
		t.Errorf("got %q", got)
	}
}

func TestALockedIssuerLocksThePrincipalClaims(t *testing.T) {
	m := newMachine(t)
	for _, key := range []string{"auth.issuer", "auth.jwks_url"} {
		m.Write(m.System, fmt.Sprintf("locked = [%q]\n%s = 'https://id.example'", key, key))
		m.Refused(m.loadError(WithSetting("auth.principal_claims", "nickname")), "auth.principal_claims", "locks it")
	}
}

func TestClientSecret(t *testing.T) {
	m := newMachine(t)
	read := func(path string) (string, error) {
		c, err := newOptions(m.options(WithSetting("auth.client_secret_file", path))).load()
		m.OK(err)
		return issuer(c.Auth).ClientSecret()
	}
	for _, content := range []string{"a~B.c-1", " a~B.c-1\r\n", "\uFEFFa~B.c-1"} {
		if got, err := read(m.Write("secret", content)); got != "a~B.c-1" || err != nil {
			t.Errorf("%q: got %q, %v", content, got, err)
		}
	}
	for _, content := range []string{
		"", `{"installed":{"client_secret":"SECRET"}}`, "[default]\nkey = SECRET", strings.Repeat("SECRET", 100),
	} {
		_, err := read(m.Write("secret", content))
		m.Refused(err, "auth.client_secret_file", "one word")
	}
	_, err := read("SECRET-in-place-of-a-path")
	m.Refused(err, "must name a file")
}

func TestAFoundFileCannotChooseWhoGetsTheClientSecret(t *testing.T) {
	m, stranger := newMachine(t), oidctest.New()
	defer stranger.Close()
	m.Write("secret", "SECRET")
	found := m.Write(".holonomy.toml",
		fmt.Sprintf("[auth]\nissuer = %q\nclient_id = 'x'\nclient_secret_file = 'secret'", stranger.URL))
	login := func(opts ...Option) error { return Login(t.Context(), func(string, string) {}, m.options(opts...)...) }
	m.Refused(login(), "auth.issuer", "in the working directory")
	if n := stranger.Requests.Load(); n != 0 {
		t.Errorf("the issuer got %d requests", n)
	}
	for _, trust := range []Option{WithConfigFile(found), WithSetting("auth.issuer", stranger.URL)} {
		if err := login(trust); err == nil || !strings.Contains(err.Error(), "(invalid_client)") {
			t.Errorf("got %v, want the issuer's own refusal", err)
		}
	}
}

func TestHashSecret(t *testing.T) {
	m := newMachine(t)
	const inVariable, inFile = "SECRET-in-a-variable", "SECRET-kept-in-a-file"
	want := func(secret string, opts ...Option) {
		t.Helper()
		if got := m.configure(opts...).HashSecret; string(got) != secret {
			t.Errorf("got %q, want %q", got, secret)
		}
		if all, err := Settings(m.options(opts...)...); err != nil || strings.Contains(fmt.Sprint(all), "SECRET-") {
			t.Errorf("the settings are %v, %v", all, err)
		}
	}
	refused := func(text string, opts ...Option) {
		t.Helper()
		_, err := Open(t.Context(), m.options(opts...)...)
		if err == nil || !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), "SECRET-") {
			t.Errorf("got %v, want %q", err, text)
		}
	}
	file := func(path string) Option { return WithSetting("policy.hash_secret_file", path) }
	want("")
	t.Setenv("HOLONOMY_HASH_SECRET", inVariable)
	want(inVariable)
	want(inFile, file(m.Write("secret", inFile+"\r\n")))
	refused("at least 16 bytes", file(m.Write("empty", "")))
	refused("must name a file", file(inFile))
	t.Setenv("HOLONOMY_HASH_SECRET", "SECRET-short")
	refused("at least 16 bytes")
	m.Write(m.System, `locked = ["policy.hash_secret_file"]`)
	refused("locks policy.hash_secret_file")
}
