// Package config turns files, variables and options into one [Config].
//
// A new key is a field of Config, a row in keys.go and a row in docs/reference/configuration.md.
package config

import (
	"crypto/ed25519"
	"errors"
	"time"
)

// The providers that are no plugins, and the audit file that is no file.
const (
	LocalKMS = "local"
	BuiltIn  = "builtin"
	Stderr   = "-"
)

// A Config has the value of every key. One that is not set, and has no default, is zero.
type Config struct {
	KMS      KMS
	Write    Write
	Read     Read
	Storage  Storage
	Registry Registry
	Policy   Policy
	Auth     Auth
	Audit    Audit
	Plugins  Plugins
	Serve    Serve

	// settings are the keys as text, with nothing hidden, in the order in which they are shown.
	settings []Setting
}

// A Sourced value knows where it was set, so that whoever cannot honour it can say so.
type Sourced[T any] struct {
	Value   T
	setting Setting
}

// Invalid refuses the value, and names its key and its source.
func (s Sourced[T]) Invalid(err error) error { return s.setting.invalid(err) }

// IsDefault reports whether nobody chose the value.
func (s Sourced[T]) IsDefault() bool { return s.setting.Source == fromDefault }

// KMS has the keys kms.*.
type KMS struct {
	Provider, Endpoint Sourced[string]
	// Routes has the provider for each key id or pattern.
	Routes             map[string]string
	KeyID, FooterKeyID string
	Keyring            string
	CacheTTL           time.Duration
	BindContext        bool
}

// Check refuses settings that would have no effect.
func (k KMS) Check() error {
	if k.Provider.Value == LocalKMS && k.Endpoint.Value != "" {
		return k.Endpoint.Invalid(errors.New("the local KMS has no endpoint; set kms.provider, or remove the setting"))
	}
	return nil
}

// Write has the keys write.* and encryption.footer.
type Write struct {
	EncryptFooter       bool
	Compression         string
	RowGroupBytes       int64
	CompatibleEncodings bool
}

// Read has the keys read.*.
type Read struct{ MaxRequests int }

// Storage has the keys storage.*.
type Storage struct {
	Provider string
	// Routes has the provider for each URI scheme.
	Routes                          Sourced[map[string]string]
	Endpoint, R2Endpoint, R2Profile string
	AllowHTTP                       bool
	PartBytes                       int64
	Timeout                         time.Duration
	SSE, SSEKMSKeyID                string
	RequesterPays                   bool
}

// Registry has the keys registry.* and policy.central_bucket.
type Registry struct {
	Provider string
	CacheTTL time.Duration
	Bucket   Sourced[string]

	RefuseBreaking bool
}

// Policy has the other keys policy.*.
type Policy struct {
	PublicKey      ed25519.PublicKey
	hashSecretFile Sourced[string]
}

// Auth has the keys auth.*.
type Auth struct {
	CredentialFile, JWKSURL    string
	Issuer, Audience, ClientID Sourced[string]
	Scopes, PrincipalClaims    Sourced[[]string]
	clientSecretFile           Sourced[string]
	issuerWasFound             bool
}

// Audit has the keys audit.*.
type Audit struct {
	// File is a path, the URI of a prefix, or [Stderr].
	File Sourced[string]
}

// Plugins has the keys that all plugins share. [Config.Plugin] adds a plugin's own.
type Plugins struct {
	Dirs    []string
	Timeout time.Duration
}
