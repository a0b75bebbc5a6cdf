package app_test

import (
	"testing"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/ports"
)

func TestAWriteTakesAToken(t *testing.T) {
	for name, c := range map[string]struct {
		verifier         ports.TokenVerifier
		token            string
		verified, denied bool
	}{
		"verified":    {verifier: signedOK{}, token: token("etl"), verified: true},
		"no verifier": {token: token("etl") + "x"},
		"forged":      {verifier: signedOK{}, token: token("etl") + "x", denied: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, func(config *app.Config) { config.Verifier = c.verifier })
			opts := app.WriteOptions{Contract: users, Token: c.token}
			result, err := w.Write(t.Context(), batchOf(users, userRows), w.path("f"), opts)
			if c.denied {
				expectError(t, err, ports.ErrDenied)
				if w.count("kms.")+w.count("store.") > 0 {
					t.Errorf("a refused write called %q", w.calls)
				}
			} else if err != nil || result.Identity != "reader" {
				t.Fatalf("got %+v, %v", result, err)
			}
			if len(w.records) == 0 {
				t.Error("nothing was audited")
			}
			for _, record := range w.records {
				if record.Action != "write" || record.Identity != "reader" || record.Verified != c.verified {
					t.Errorf("got %+v", record)
				}
			}
		})
	}
}
