package access

import (
	"crypto/ed25519"
	"encoding/hex"
	"encoding/json"
	"time"

	"github.com/holonomy-go/holonomy/domain/policy"
	"github.com/holonomy-go/holonomy/internal/charset"
	"github.com/holonomy-go/holonomy/internal/remedy"
)

// Trust checks the policy that is to apply, which may be nil, against the public
// key, which may be nil too. With a key, the caller must also ask [NotOlder].
func Trust(p *policy.Policy, key ed25519.PublicKey, now time.Time) (warning string, err error) {
	switch {
	case key == nil && p != nil && p.Expired(now):
		return "the policy has expired; it still applies, because policy.public_key is not set", nil
	case key == nil:
		return "", nil
	case p == nil:
		err := denied("policy.public_key is set, and there is no policy; put a signed one in the registry")
		return "", remedy.With(err, remedy.PublishPolicy)
	}
	return "", p.Verify(key, now)
}

// NotOlder refuses a policy with a lower sequence than one that has been seen.
func NotOlder(p *policy.Policy, seen int64) error {
	if p.Sequence() < seen {
		return denied("the policy has sequence %d, and %d has been seen: it is an old one; "+
			"publish one with a higher sequence", p.Sequence(), seen)
	}
	return nil
}

// MayReplace refuses a policy that is older than the published one. Of that it reads
// only the signature and the sequence, so one from a later release still counts. One
// that is damaged or forged must not stand in the way of its cure.
func MayReplace(published []byte, p *policy.Policy, key ed25519.PublicKey) (warning string, err error) {
	sequence, isValid := sequenceOf(published, key)
	if !isValid {
		return "the policy that is being replaced is damaged or not rightly signed, so its sequence does not count", nil
	}
	return "", NotOlder(p, sequence)
}

func sequenceOf(published []byte, key ed25519.PublicKey) (sequence int64, isValid bool) {
	var outer, inner struct {
		Payload, Signature string
		Sequence           int64
	}
	text, err := charset.Decode(published)
	if err != nil || json.Unmarshal(text, &outer) != nil {
		return 0, false
	}
	if outer.Payload == "" {
		return outer.Sequence, key == nil
	}
	signature, _ := hex.DecodeString(outer.Signature) // what is not hexadecimal does not verify
	if key != nil && !ed25519.Verify(key, []byte(outer.Payload), signature) {
		return 0, false
	}
	err = json.Unmarshal([]byte(outer.Payload), &inner)
	return inner.Sequence, err == nil
}
