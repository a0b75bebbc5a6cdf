// Command holonomy-plugin-example is a whole KMS plugin. It derives each master
// key from the secret in EXAMPLE_SECRET, where a real one would call a service.
package main

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/base64"
	"os"

	"github.com/holonomy-go/holonomy/plugins"
	"github.com/holonomy-go/holonomy/ports"
)

func main() {
	plugins.Serve(plugins.Plugin{
		Name: "example", Version: "1.0.0", Summary: "Master keys derived from EXAMPLE_SECRET",
		KMS: func(context.Context, plugins.Settings) (ports.KMS, error) {
			// A plugin gets the variables that begin with its name.
			secret := os.Getenv("EXAMPLE_SECRET")
			if len(secret) < 32 {
				return nil, ports.Errorf(ports.ErrInvalid, "set EXAMPLE_SECRET to at least 32 random characters")
			}
			return kms{[]byte(secret)}, nil
		},
	})
}

type kms struct{ secret []byte }

func (k kms) masterKey(keyID string) (cipher.AEAD, error) {
	key, err := hkdf.Key(sha256.New, k.secret, nil, keyID, 32)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

func (k kms) Wrap(_ context.Context, keyID string, key []byte, bound ports.KeyContext) (string, error) {
	master, err := k.masterKey(keyID)
	if err != nil {
		return "", err
	}
	return base64.StdEncoding.EncodeToString(master.Seal(nil, nil, key, bound.Bytes())), nil
}

func (k kms) Unwrap(_ context.Context, keyID, wrapped string, bound ports.KeyContext) ([]byte, error) {
	master, err := k.masterKey(keyID)
	if err != nil {
		return nil, err
	}
	sealed, err := base64.StdEncoding.DecodeString(wrapped)
	if err != nil {
		return nil, ports.Errorf(ports.ErrDenied, "the wrapped key is not base64")
	}
	key, err := master.Open(nil, nil, sealed, bound.Bytes())
	if err != nil {
		return nil, ports.Errorf(ports.ErrDenied, "this secret did not wrap the key under %q, or the key was altered", keyID)
	}
	return key, nil
}
