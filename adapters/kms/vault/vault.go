// Package vault wraps keys with the transit engine of HashiCorp Vault.
//
// A key id is the name of a key in the configured engine. A wrapped key is the
// engine's ciphertext, vault:v<version>:<base64>. The context is its associated data.
package vault

import (
	"cmp"
	"context"
	"encoding/base64"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/vault/api"

	"github.com/holonomy-go/holonomy/ports"
)

const (
	callTimeout = 20 * time.Second

	// Vault makes a key that is missing, of the type in the request, if the token
	// may. Of a key that exists it ignores the type.
	noSuchType = "holonomy-makes-no-key"
	// witness carries the context, readable, to the audit log. Vault does not know
	// it, and by warning of that shows that it would warn of associated_data too.
	witness = "holonomy_context"

	pathPart = `\w(?:[\w.-]{0,250}\w)?`
)

var (
	keyForm     = regexp.MustCompile(`^` + pathPart + `$`)
	mountForm   = regexp.MustCompile(`^` + pathPart + `(?:/` + pathPart + `)*$`)
	wrappedForm = regexp.MustCompile(`^vault:v\d{1,9}:[A-Za-z0-9+/]{1,1000}={0,2}$`)
)

// Options configure a [KMS]. What is not set comes from the VAULT_* variables.
type Options struct {
	// Endpoint is the server's URL. It can be http:// only for loopback, or if VAULT_ADDR is the same.
	Endpoint string
	// Mount is the engine's path: "transit" by default.
	Mount     string
	Namespace string
	// The token is Token, or else the content of TokenFile, or else VAULT_TOKEN,
	// or else the content of ~/.vault-token. A file is read for each call, so that
	// Vault Agent can renew it.
	Token, TokenFile string
}

// A KMS is a [ports.KMS] for one transit engine.
type KMS struct {
	client  *api.Client
	token   func() (string, error)
	mount   string
	timeout time.Duration
}

// New makes no request.
func New(opts Options) (*KMS, error) {
	mount := cmp.Or(strings.Trim(opts.Mount, "/"), "transit")
	if !mountForm.MatchString(mount) {
		return nil, ports.Errorf(ports.ErrInvalid, "%.200q is not the path of a transit engine; correct the plugin's mount", mount)
	}
	client, err := newClient(opts)
	if err != nil {
		return nil, err
	}
	return &KMS{client, tokenSource(opts), mount, callTimeout}, nil
}

// Wrap implements [ports.KMS]. It never makes a key.
func (k *KMS) Wrap(ctx context.Context, keyID string, key []byte, bound ports.KeyContext) (string, error) {
	wrapped, err := k.call(ctx, encrypt, keyID, map[string]any{"plaintext": key, "type": noSuchType}, bound)
	if err == nil && !wrappedForm.MatchString(wrapped) {
		return "", k.notTransit()
	}
	return wrapped, err
}

// Unwrap implements [ports.KMS].
func (k *KMS) Unwrap(ctx context.Context, keyID, wrapped string, bound ports.KeyContext) ([]byte, error) {
	if !strings.HasPrefix(wrapped, "vault:") {
		return nil, ports.Errorf(ports.ErrDenied,
			"the key was not wrapped by Vault; set kms.provider to the KMS that wrapped it")
	}
	if !wrappedForm.MatchString(wrapped) {
		return nil, ports.Errorf(ports.ErrCorrupt, "the wrapped key is damaged: it is not in the form that Vault gives")
	}
	text, err := k.call(ctx, decrypt, keyID, map[string]any{"ciphertext": wrapped}, bound)
	if err != nil {
		return nil, err
	}
	key, err := base64.StdEncoding.DecodeString(text)
	if err != nil || len(key) == 0 {
		return nil, k.notTransit()
	}
	return key, nil
}

// An operation is an endpoint of the engine, and the field that holds its result.
type operation struct{ name, result string }

var encrypt, decrypt = operation{"encrypt", "ciphertext"}, operation{"decrypt", "plaintext"}

func (k *KMS) call(ctx context.Context, op operation, keyID string, request map[string]any, bound ports.KeyContext) (string, error) {
	if !keyForm.MatchString(keyID) {
		return "", ports.Errorf(ports.ErrInvalid, "%.200q is not the name of a transit key; give the name alone, and the engine's path as the plugin's mount", keyID)
	}
	token, err := k.token()
	if err != nil {
		return "", err
	}
	k.client.SetToken(token)
	hasContext := bound != ports.KeyContext{}
	if hasContext {
		// The parameter named "context" would be ignored, except by a derived key.
		request["associated_data"] = bound.Bytes()
		request[witness] = "identity=" + url.QueryEscape(bound.Identity) + "&purpose=" + url.QueryEscape(bound.Purpose) + "&dataset=" + url.QueryEscape(bound.Dataset)
	}
	limited, cancel := context.WithTimeout(ctx, k.timeout)
	defer cancel()
	answer, err := k.client.Logical().WriteWithContext(limited, k.path(op, keyID), request)
	if err != nil {
		return "", k.failure(ctx, op, keyID, err)
	}
	if answer == nil || answer.Data == nil {
		return "", k.notTransit()
	}
	ignored := func(parameter string) bool {
		return slices.ContainsFunc(answer.Warnings, func(warning string) bool { return strings.Contains(warning, parameter) })
	}
	if hasContext && (ignored("associated_data") || op == encrypt && !ignored(witness)) {
		return "", ports.Errorf(ports.ErrInvalid, "the Vault at %s does not show that it binds the context (associated_data); upgrade it, or set kms.bind_context = false", k.client.Address())
	}
	result, _ := answer.Data[op.result].(string)
	return result, nil
}

func (k *KMS) path(op operation, keyID string) string { return k.mount + "/" + op.name + "/" + keyID }
