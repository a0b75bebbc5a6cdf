package policy

import (
	"crypto/ed25519"
	"encoding/hex"
	"encoding/json"
	"time"

	"github.com/holonomy-go/holonomy/internal/remedy"
	"github.com/holonomy-go/holonomy/ports"
)

// Sequence orders the versions of a policy.
func (p *Policy) Sequence() int64 { return p.sequence }

// Signed reports whether the policy has a signature, right or wrong.
func (p *Policy) Signed() bool { return p.signature != "" }

// Expired reports whether the policy's time is over.
func (p *Policy) Expired(now time.Time) bool { return !p.expires.IsZero() && !now.Before(p.expires) }

// Document returns the bytes that the policy was parsed from.
func (p *Policy) Document() []byte { return []byte(p.document) }

// Sign returns the policy as a signed document, in place of any signature that it has.
func (p *Policy) Sign(key ed25519.PrivateKey) []byte {
	signature := hex.EncodeToString(ed25519.Sign(key, []byte(p.payload)))
	document, _ := json.MarshalIndent(envelopeJSON{p.payload, signature}, "", "  ") // strings always encode
	return append(document, '\n')
}

// Verify returns [ports.ErrDenied] unless the policy is signed with key and has not expired.
func (p *Policy) Verify(key ed25519.PublicKey, now time.Time) error {
	signature, err := hex.DecodeString(p.signature)
	switch {
	case !p.Signed():
		return remedy.With(ports.Errorf(ports.ErrDenied, "the policy is not signed; sign it"), remedy.SignPolicy)
	case err != nil || len(key) != ed25519.PublicKeySize || !ed25519.Verify(key, []byte(p.payload), signature):
		return ports.Errorf(ports.ErrDenied, "the policy's signature does not verify: it has been altered, or was signed with another key")
	case p.Expired(now):
		return ports.Errorf(ports.ErrDenied, "the policy expired at %s; publish a new one", p.expires.Format(time.RFC3339))
	}
	return nil
}
