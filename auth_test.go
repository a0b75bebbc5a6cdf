package holonomy

import (
	"errors"
	"fmt"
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
