package oidc

import (
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/holonomy-go/holonomy/internal/oidctest"
	"github.com/holonomy-go/holonomy/internal/remedy"
	"github.com/holonomy-go/holonomy/ports"
)

func newLogin(t *testing.T) (*oidctest.Server, *Login) {
	t.Parallel() // the device flow waits a second before each poll
	s := newServer(t)
	return s, NewLogin(Config{Issuer: s.URL, Audience: oidctest.Audience}, filepath.Join(t.TempDir(), "logins"))
}

func start(t *testing.T, l *Login) {
	t.Helper()
	var shown string
	err := l.Start(t.Context(), oidctest.ClientID, func(page, code string) { shown = page + " " + code })
	if err != nil || shown != l.config.Issuer+"/activate "+oidctest.UserCode {
		t.Fatalf("got %v after showing %q", err, shown)
	}
}

func token(t *testing.T, l *Login) string {
	t.Helper()
	found, err := l.Token(t.Context())
	if err != nil {
		t.Error(err)
	}
	return found
}

func TestLoginAndLogout(t *testing.T) {
	s, l := newLogin(t)
	if token(t, l) != "" || s.Requests.Load() != 0 {
		t.Error("there is a token, or a request, before any login")
	}
	s.Pending.Store(1)
	start(t, l)
	before := s.Requests.Load()
	found := token(t, l)
	if s.Requests.Load() != before {
		t.Error("a fresh token took a request")
	}
	accepts(t, NewVerifier(l.config), found)
	for _, path := range []string{l.path, filepath.Dir(l.path)} {
		if info, err := os.Stat(path); err != nil || runtime.GOOS != "windows" && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s is not private: %v", path, err)
		}
	}
	for _, want := range []bool{true, false} {
		if was, err := l.End(t.Context()); was != want || err != nil || token(t, l) != "" {
			t.Errorf("logging out: got %t, %v, want %t and no token", was, err, want)
		}
	}
}

func TestRacingReadersRefreshOnce(t *testing.T) {
	s, l := newLogin(t)
	s.Brief.Store(true)
	s.Opaque.Store(true)
	start(t, l)
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() { accepts(t, NewVerifier(l.config), token(t, NewLogin(l.config, filepath.Dir(l.path)))) })
	}
	wg.Wait()
	if n := s.Refreshes.Load(); n != 1 {
		t.Errorf("%d refreshes", n)
	}
	// The issuer takes only the refresh token that it gave last.
	before := token(t, l)
	l.config.Now = func() time.Time { return time.Now().Add(time.Hour - 29*time.Second) }
	if token(t, l) == before {
		t.Error("there was no second refresh")
	}
}

func TestAFailedRefresh(t *testing.T) {
	s, l := newLogin(t)
	start(t, l)
	first, now := token(t, l), time.Now().Add(time.Hour-29*time.Second)
	l.config.Now = func() time.Time { return now }
	s.Down.Store(true)
	if token(t, l) != first {
		t.Error("an outage took away a token that is still valid")
	}
	now = now.Add(time.Hour)
	_, err := l.Token(t.Context())
	wantError(t, err, ports.ErrUnavailable, "503")

	s.Down.Store(false)
	s.Redirecting.Store(true)
	_, err = l.Token(t.Context())
	wantError(t, err, ports.ErrUnavailable, "307")
	if s.Refreshes.Load() != 0 {
		t.Error("the refresh token followed a redirect")
	}

	s.Redirecting.Store(false)
	s.Refusing.Store(true)
	_, err = l.Token(t.Context())
	wantError(t, err, ports.ErrDenied, "(invalid_grant); log in again")
	if got := remedy.Of(err); got != remedy.Set(remedy.LogInOrOut) {
		t.Errorf("got the remedies %q", got)
	}
}

func TestALoginStaysWithItsIssuer(t *testing.T) {
	s, l := newLogin(t)
	s.Brief.Store(true)
	start(t, l)
	other, dir := newServer(t), filepath.Dir(l.path)
	elsewhere := NewLogin(Config{Issuer: other.URL}, dir)
	if token(t, elsewhere) != "" {
		t.Error("the login is used for another issuer")
	}
	if token(t, NewLogin(Config{Issuer: s.URL, JWKSURL: other.URL}, dir)) == "" || s.Refreshes.Load() != 1 {
		t.Error("its own issuer did not refresh it")
	}
	if err := os.Rename(l.path, elsewhere.path); err != nil {
		t.Fatal(err)
	}
	_, err := elsewhere.Token(t.Context())
	wantError(t, err, ports.ErrDenied, "does not hold a login")
	if n := other.Requests.Load(); n != 0 {
		t.Errorf("the other issuer got %d requests", n)
	}
}

func TestAFailedLoginStoresNothing(t *testing.T) {
	s, l := newLogin(t)
	quiet := func(string, string) {}
	wantError(t, l.Start(t.Context(), "stranger", quiet), ports.ErrDenied, "auth.client_id")
	l.config.Audience = "other"
	wantError(t, l.Start(t.Context(), oidctest.ClientID, quiet), ports.ErrDenied, "another audience")
	s.Refusing.Store(true)
	wantError(t, l.Start(t.Context(), oidctest.ClientID, quiet), ports.ErrDenied, "refused to log you in")
	if token(t, l) != "" {
		t.Error("a token was stored")
	}
}
