// Package kmstest has key services for tests. They listen on loopback, speak
// their originals' protocols and do real cryptography.
package kmstest

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/holonomy-go/holonomy/ports"
)

// Token is the credential that the services accept. Like Key, it must be in no error.
const Token = "eyJ0.the-secret-token"

// Key and Context are something to wrap.
var (
	Key     = []byte("a key that must never be quoted!")
	Context = ports.KeyContext{Identity: "zoë@example.com", Purpose: "etl", Dataset: "users"}
)

// Want checks that err has this kind and no other, says the words, and holds no secret.
func Want(t testing.TB, err, kind error, words string) {
	t.Helper()
	if err == nil {
		t.Fatalf("got no error, want %q", kind)
	}
	for _, k := range []error{ports.ErrNotFound, ports.ErrDenied, ports.ErrThrottled, ports.ErrUnavailable, ports.ErrInvalid, ports.ErrCorrupt} {
		if errors.Is(err, k) != errors.Is(kind, k) {
			t.Fatalf("want only the kind %q, got: %v", kind, err)
		}
	}
	if !strings.Contains(err.Error(), words) {
		t.Errorf("%q does not say %q", err, words)
	}
	for _, secret := range []string{Token, string(Key), base64.RawStdEncoding.EncodeToString(Key)} {
		if strings.Contains(err.Error(), secret) {
			t.Errorf("%q holds a secret", err)
		}
	}
}

// Wrap wraps Key, and checks that it comes back.
func Wrap(t testing.TB, kms ports.KMS, keyID string, bound ports.KeyContext) string {
	t.Helper()
	wrapped, err := kms.Wrap(t.Context(), keyID, Key, bound)
	if err != nil {
		t.Fatalf("wrapping under %s: %v", keyID, err)
	}
	Unwrap(t, kms, keyID, wrapped, bound)
	return wrapped
}

// Unwrap checks that wrapped holds Key.
func Unwrap(t testing.TB, kms ports.KMS, keyID, wrapped string, bound ports.KeyContext) {
	t.Helper()
	if got, err := kms.Unwrap(t.Context(), keyID, wrapped, bound); err != nil || !bytes.Equal(got, Key) {
		t.Fatalf("unwrapping under %s gave %q and %v", keyID, got, err)
	}
}

// OthersAreDenied checks that kms, which is the named provider, does not take
// the wrapped keys of the other providers for damage.
func OthersAreDenied(t testing.TB, kms ports.KMS, provider, keyID string) {
	t.Helper()
	filler := strings.Repeat("A", 96)
	for other, wrapped := range map[string]string{
		"local": "local:v1:0123456789abcdef:" + filler,
		"vault": "vault:v1:" + filler,
		"azure": "azure:v1:" + strings.Repeat("0", 32) + ":" + filler,
		"aws":   "AQICAHgA" + filler,
		"gcp":   "CiQA" + filler,
	} {
		if other != provider {
			_, err := kms.Unwrap(t.Context(), keyID, wrapped, Context)
			Want(t, err, ports.ErrDenied, "kms.provider")
		}
	}
}

// Down returns the host and port of a service that hangs up on every connection.
func Down(t testing.TB) string { return listen(t, func(net.Conn) {}) }

// Silent is [Down] for a service that never answers.
func Silent(t testing.TB) string {
	return listen(t, func(c net.Conn) { _, _ = io.Copy(io.Discard, c) })
}

func listen(t testing.TB, serve func(net.Conn)) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	go func() {
		for c, err := l.Accept(); err == nil; c, err = l.Accept() {
			go func() {
				serve(c)
				_ = c.Close()
			}()
		}
	}()
	return l.Addr().String()
}

// NewAEAD returns AES-GCM with a new key. It makes its own nonces.
func NewAEAD() cipher.AEAD {
	key := make([]byte, 32)
	rand.Read(key)
	block, _ := aes.NewCipher(key)                 // the size is right
	aead, _ := cipher.NewGCMWithRandomNonce(block) // and the cipher is AES
	return aead
}

// A Service is the part that the HTTP services share.
type Service struct {
	URL string

	mu     sync.Mutex
	log    []string
	faults int
	status int
	body   string
}

// Answer has the next n requests get this answer in place of their own.
func (s *Service) Answer(n, status int, body string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults, s.status, s.body = n, status, body
}

// Log has a line for each request: its path, its User-Agent and its body.
func (s *Service) Log() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.log)
}

// ClearLog forgets the requests so far.
func (s *Service) ClearLog() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.log = nil
}

// handler serves one request at a time.
func (s *Service) handler(serve func(h http.Header, r *http.Request, body []byte) (status int, answer any)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a cut body fails as JSON
		s.mu.Lock()
		defer s.mu.Unlock()
		s.log = append(s.log, r.URL.Path+" "+r.UserAgent()+" "+string(body))
		w.Header().Set("Content-Type", "application/json")
		if s.faults > 0 {
			s.faults--
			w.WriteHeader(s.status)
			_, _ = io.WriteString(w, s.body)
			return
		}
		status, answer := serve(w.Header(), r, body)
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(answer)
	})
}

type object = map[string]any
