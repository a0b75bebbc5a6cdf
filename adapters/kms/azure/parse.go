package azure

import (
	"encoding/base64"
	"path"
	"regexp"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/security/keyvault/azkeys"

	"github.com/holonomy-go/holonomy/ports"
)

const (
	wrappedPrefix = "azure:v1:"
	versionText   = `[0-9a-f]{32}`
)

var (
	versionForm = regexp.MustCompile(`^` + versionText + `$`)
	keyForm     = regexp.MustCompile(`^(?:https://([A-Za-z0-9.:-]+)/keys/)?([A-Za-z0-9-]{1,127})(?:/(` + versionText + `))?/?$`)
	wrappedForm = regexp.MustCompile(`^(?:` + wrappedPrefix + `(` + versionText + `):)?([\w+/-]+)={0,2}$`)
	encoding    = base64.RawURLEncoding.Strict()
	// Other tools store the ciphertext in either alphabet.
	toURLAlphabet = strings.NewReplacer("+", "-", "/", "_")
)

// A masterKey is a key id that has been checked. An empty version is the current one.
type masterKey struct{ name, version string }

func (m masterKey) String() string { return path.Join(m.name, m.version) }

func canonicalHost(host string) string { return strings.TrimSuffix(strings.ToLower(host), ":443") }

func parseKeyID(text, host string) (masterKey, error) {
	m := keyForm.FindStringSubmatch(text)
	switch {
	case m == nil:
		return masterKey{}, ports.Errorf(ports.ErrInvalid, "%.200q is not a key of Key Vault; give a key's name, with or without /<version>, or its URL", text)
	case m[1] != "" && canonicalHost(m[1]) != host:
		return masterKey{}, ports.Errorf(ports.ErrInvalid, "the key is at %.200s, and the configured vault is %s; if that host is your vault, set kms.endpoint to it", m[1], host)
	}
	return masterKey{m[2], m[3]}, nil
}

// parseWrapped returns an empty version for a ciphertext that stands alone.
func parseWrapped(text string) (version string, ciphertext []byte, err error) {
	if m := wrappedForm.FindStringSubmatch(text); m != nil {
		// These are the sizes of RSA's ciphertexts, from 2048 to 4096 bits.
		if ciphertext, err = encoding.DecodeString(toURLAlphabet.Replace(m[2])); err == nil && len(ciphertext) >= 256 && len(ciphertext) <= 512 {
			return m[1], ciphertext, nil
		}
	}
	if strings.HasPrefix(text, wrappedPrefix) {
		return "", nil, ports.Errorf(ports.ErrCorrupt, "the wrapped key is damaged: its version or its size is wrong")
	}
	return "", nil, ports.Errorf(ports.ErrDenied,
		"the key was not wrapped by Key Vault; set kms.provider to the KMS that wrapped it")
}

// versionOf stands in for the SDK's method, which panics on an id that is not a key's.
func versionOf(id *azkeys.ID) string {
	if id == nil || !versionForm.MatchString(path.Base(string(*id))) {
		return ""
	}
	return path.Base(string(*id))
}
