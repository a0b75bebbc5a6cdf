package main

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"io/fs"
	"os"

	"github.com/holonomy-go/holonomy/internal/charset"
	"github.com/holonomy-go/holonomy/ports"
)

// createSigningKey writes PKCS #8 in PEM, as OpenSSL does.
func createSigningKey(path string) (ed25519.PublicKey, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(private)
	if err != nil {
		return nil, err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil, ports.Errorf(ports.ErrInvalid, "%s exists, and a key never replaces a file; choose another name", path)
	} else if err != nil {
		return nil, err
	}
	if err := errors.Join(pem.Encode(f, &pem.Block{Type: "PRIVATE KEY", Bytes: der}), f.Sync(), f.Close()); err != nil {
		return nil, errors.Join(err, os.Remove(path))
	}
	return public, nil
}

// readSigningKey never quotes path, where people paste the key itself.
func readSigningKey(path string) (ed25519.PrivateKey, error) {
	const next = "--key must name a file made by 'holonomy policy keygen'"
	if path == "" {
		return nil, ports.Errorf(ports.ErrInvalid, "there is no private key; %s", next)
	}
	data, err := os.ReadFile(path)
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, ports.Errorf(ports.ErrInvalid, "the private key cannot be read: %w; %s", e.Err, next)
	}
	text, _ := charset.Decode(data) // what cannot be decoded holds no key
	if block, _ := pem.Decode(text); block != nil {
		parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
		if key, ok := parsed.(ed25519.PrivateKey); ok {
			return key, nil
		}
	}
	return nil, ports.Errorf(ports.ErrInvalid, "the key's file holds no unencrypted Ed25519 private key in PEM; %s", next)
}

func parsePublicKey(text string) (ed25519.PublicKey, error) {
	key, err := hex.DecodeString(text)
	if err != nil || len(key) != ed25519.PublicKeySize {
		return nil, ports.Errorf(ports.ErrInvalid, "a public key of 64 hexadecimal digits is needed; pass --public-key, or set policy.public_key")
	}
	return key, nil
}
